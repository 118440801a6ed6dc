"""The warm-started planner, against the lifted LP."""

import numpy as np
import pytest
from pytest import approx

import cmdp
from cmdp.optimism.simplex import UNSURE
from tests.samples import awkward_model


def lifted(box, task, **options):
    found = cmdp.lifted_lp(box, task.rewards, task.costs, task.budgets, task.allowed, **options)
    assert found.status in (0, 2)
    return -found.fun if found.success else None


def check(model, radius):
    box, planner = cmdp.Box.around(model.transitions, radius), cmdp.Planner(model)
    expected, occupancy = lifted(box, model), planner.solve(box)
    if expected is None:
        assert occupancy is None
        return
    reward, *costs = (model.signals * occupancy).sum(axis=(1, 2))
    assert reward == approx(expected, abs=1e-7)
    assert (costs <= model.budgets + 1e-8).all()
    kernel = planner.transitions(box)
    assert box.contains(kernel)
    assert kernel.sum(axis=2)[model.allowed] == approx(1)
    assert np.einsum("sa,saj->j", occupancy, kernel) == approx(occupancy.sum(axis=1), abs=1e-8)
    priced = model.rewards - np.tensordot(planner.multipliers, model.costs, 1)
    dual = lifted(box, model.replace(rewards=priced, costs=None, budgets=None))
    assert dual + planner.multipliers @ model.budgets == approx(expected, abs=1e-7)


def case(seed):
    rng, model = np.random.default_rng(seed), awkward_model(seed, costs=seed % 5)
    shape = model.transitions.shape[: rng.choice([0, 2, 3])]
    radius = rng.choice([0, 1e-3, 0.03, 0.3, 2.5]) * rng.random(shape) * (rng.random(shape) < 0.9)
    return model.replace(budgets=model.budgets - rng.choice([0, 0.1, 0.2])), radius


@pytest.mark.parametrize("seed", range(200))
def test_equals_the_lifted_lp(seed):
    check(*case(seed))


@pytest.mark.parametrize("seed", range(20))
def test_an_uncertified_answer_is_solved_again(seed, monkeypatch):
    monkeypatch.setattr("cmdp.optimism.planner.simplex", lambda *arguments: UNSURE)
    check(*case(seed))


@pytest.mark.parametrize("radius", [0, 1e-6, 1e-4, 0.1])
@pytest.mark.parametrize("model", [cmdp.envs.riverswim(30), cmdp.envs.marsrover()])
def test_slow_and_degenerate_models(model, radius):
    check(model, radius)


@pytest.mark.parametrize("model", [cmdp.envs.wireless(), cmdp.envs.two_constraint_link()])
def test_warm_starts_on_the_nearly_reducible_problems_of_a_real_run(model, monkeypatch):
    monkeypatch.delattr(cmdp.Planner, "_rescue")  # none is needed
    task, planner = model.unit, cmdp.Planner(model.unit)
    for k, shot in enumerate(cmdp.trace(model, cmdp.UCRLCMDP(), 1e6)):
        occupancy = planner.solve(shot.notes["box"])
        if k % 250 == 0:
            best = lifted(shot.notes["box"], task)
            assert (occupancy * task.rewards).sum() == approx(best, abs=1e-7)
            assert (shot.notes["occupancy"] * task.rewards).sum() == approx(best, abs=2e-6)


@pytest.mark.parametrize("seed", range(20))
def test_overspending_can_be_bought(seed):
    model = awkward_model(seed, costs=2).replace(budgets=[0.2, 0.3])
    box = cmdp.Box.around(model.transitions, 0.01)
    occupancy = cmdp.Planner(model, fine=3.0).solve(box)
    reward, *costs = (model.signals * occupancy).sum(axis=(1, 2))
    value = reward - 3 * (costs - model.budgets).clip(min=0).sum()
    assert value == approx(lifted(box, model, fine=3.0), abs=1e-7)


def test_tables_may_change_and_a_new_planner_on_the_same_memory_goes_on_exactly():
    tasks = [cmdp.envs.random_ergodic(5, 3, 2, seed) for seed in range(15)]
    unbroken, memory = cmdp.Planner(tasks[0]), {}
    for task in tasks:
        box = cmdp.Box.around(task.transitions, 0.3)  # wide, so that there are many optima
        occupancy = unbroken.solve(box, task)
        assert (occupancy * task.rewards).sum() == approx(lifted(box, task), abs=1e-7)
        memory = {name: array.copy() for name, array in memory.items()}
        resumed = cmdp.Planner(task, memory=memory)
        assert np.array_equal(resumed.solve(box), occupancy)
        assert np.array_equal(resumed.transitions(box), unbroken.transitions(box))


def test_an_infinite_budget_is_no_limit():
    model = cmdp.envs.two_state(budget=np.inf)
    box = cmdp.Box.around(model.transitions, 0)
    assert (cmdp.Planner(model).solve(box) * model.rewards).sum() == approx(8 / 13)
    assert lifted(box, model) == approx(8 / 13)


@pytest.mark.parametrize("radius", [0, 1e-10])
def test_the_lifted_lp_refuses_links_below_its_least_scale(radius):
    model = cmdp.CMDP([[[1 - 1e-9, 1e-9]], [[1e-9, 1 - 1e-9]]], [1, 0])
    with pytest.raises(ValueError, match="below 1e-07, the least scale"):
        lifted(cmdp.Box.around(model.transitions, radius), model)


@pytest.mark.parametrize("cost_unit", [1e-12, 1e-9, 1, 1e9])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_lifted_lp_takes_any_units(unit, cost_unit):
    model = cmdp.envs.two_state()
    box, tables = (
        cmdp.Box.around(model.transitions, 0),
        (unit * model.rewards, cost_unit * model.costs),
    )
    found = cmdp.lifted_lp(box, *tables, [0.55 * cost_unit], model.allowed)
    assert (-found.fun / unit, -found.ineqlin.marginals[0] * cost_unit / unit) == approx((0.55, 1))
    fined = cmdp.lifted_lp(box, *tables, [0.4 * cost_unit], model.allowed, 2 * unit / cost_unit)
    assert (-fined.fun / unit, fined.x[-1] / cost_unit) == approx((0.3, 0.1))


def test_the_lifted_lp_takes_tiny_probabilities_on_which_nothing_hinges():
    model = cmdp.CMDP([[[0, 1 - 1e-12, 1e-12]], [[0, 0, 1]], [[1, 0, 0]]], [1, 0, 0])
    assert lifted(cmdp.Box.around(model.transitions, 0), model) == approx(1 / 3)
