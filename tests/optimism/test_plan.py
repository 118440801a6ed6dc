"""solve_optimistic, against a model that lists every corner of the box as an action."""

from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog

import cmdp
from tests.samples import awkward_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # these plans settle slowly


def best_over_all_corners(model, box):
    """The multichain LP of Hordijk and Kallenberg from the start, or None if it is infeasible."""
    S = model.n_states
    kernels = [cmdp.inner_maximum(box, values) for values in permutations(range(S))]
    states, actions = np.tile(np.nonzero(model.allowed), len(kernels))
    leaving = np.eye(S)[states].T
    net = leaving - np.concatenate([kernel[model.allowed] for kernel in kernels]).T
    signals = np.c_[model.signals[:, states, actions], np.zeros((1 + model.n_costs, len(states)))]
    balance = np.block([[net, np.zeros_like(net)], [leaving, net]])
    start = np.r_[np.zeros(S), np.eye(S)[model.start]]
    found = linprog(-signals[0], signals[1:], model.budgets, balance, start)
    return -found.fun if found.success else None


def earned(model, radius):
    """The plan, after checking that its policy earns it in a kernel of the box."""
    plan = cmdp.solve_optimistic(model, radius)
    assert cmdp.Box.around(model.transitions, radius).contains(plan.transitions)
    assert plan.transitions.sum(axis=2) == approx(model.allowed.astype(float))
    truth = cmdp.evaluate(model.replace(transitions=plan.transitions), plan.policy)
    assert truth.reward == approx(plan.reward, rel=2e-6, abs=1e-12)
    assert truth.costs == approx(plan.costs, rel=2e-6, abs=1e-12)
    assert (truth.costs <= model.budgets + 1e-6 * np.abs(model.budgets)).all()
    return plan


def case(seed):
    rng, model = np.random.default_rng(seed), awkward_model(seed, states=4, costs=seed % 3)
    shape = model.transitions.shape[: rng.choice([0, 2, 3])]
    radius = rng.choice([1e-3, 0.03, 0.3]) * rng.uniform(0.1, 1, shape) * (rng.random(shape) < 0.6)
    return model.replace(budgets=model.budgets - rng.choice([0, 0.1])), radius


@pytest.mark.parametrize("seed", range(90))
def test_it_is_the_optimum_from_the_start(seed):
    model, radius = case(seed)
    expected = best_over_all_corners(model, cmdp.Box.around(model.transitions, radius))
    if expected is None:
        with pytest.raises(cmdp.InfeasibleError):
            cmdp.solve_optimistic(model, radius)
        return
    try:
        reward = earned(model, radius).reward
    except cmdp.NeedsMemoryError as error:
        reward = error.reward
    assert reward == approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_multipliers_close_the_duality_gap(seed):
    model = cmdp.envs.random_ergodic(5, 3, 2, seed)
    model = model.replace(
        rewards=7 * model.rewards, costs=model.costs / 3, budgets=model.budgets / 3
    )
    plan = earned(model, 0.01)
    priced = model.rewards - np.tensordot(plan.multipliers, model.costs, 1)
    dual = cmdp.extended_value_iteration(priced, cmdp.Box.around(model.transitions, 0.01)).gain
    assert dual + plan.multipliers @ model.budgets == approx(plan.reward, abs=1e-7)


@pytest.mark.parametrize("model", [cmdp.envs.two_constraint_link(), cmdp.envs.wireless(40, 10)])
def test_radius_zero_is_solve(model):
    plan, plain = earned(model, 0), cmdp.solve(model)
    assert plan.policy == approx(plain.policy) and plan.multipliers == approx(plain.multipliers)


@pytest.mark.parametrize("radius", [1e-12, 1e-9, 1e-4])
def test_a_long_queue_earns_its_plan(radius):
    model = cmdp.envs.wireless(40, 10)
    plan = earned(model, radius)
    assert plan.reward > -0.475222 and plan.costs == approx([10])


@pytest.mark.parametrize(("radius", "reward"), [(0, 0.5), (1e-10, 0.55)])
def test_tiny_probabilities_count(radius, reward):
    model = cmdp.CMDP([[[1 - 1e-9, 1e-9]], [[1e-9, 1 - 1e-9]]], [1, 0])
    assert earned(model, radius).reward == approx(reward)


@pytest.mark.parametrize("penalty", [1e3, 1e5, 1e9, 1e12])
@pytest.mark.parametrize("place", ["reward", "cost"])
def test_a_useless_action_changes_nothing(penalty, place):
    link, copies, extra = cmdp.envs.wireless(), [0, 1, 0], np.array([0, 0, penalty])
    rewards, costs = link.rewards[:, copies], link.costs[0][:, copies]
    tables = (rewards - extra, costs) if place == "reward" else (rewards, costs + extra)
    model = cmdp.CMDP(link.transitions[:, copies], *tables, 4.5)
    assert earned(model, 1e-3).reward == approx(earned(link, 1e-3).reward)


def test_a_tiny_radius_does_not_force_a_leak():
    stay_or_leave = np.eye(3)[[[0, 1], [1, 1], [2, 2]]]
    model = cmdp.CMDP(stay_or_leave, [[1, 0], [0.9, 0.9], [0.7, 0.7]])
    assert earned(model, [[4e-12, 4e-12], [0, 0], [0, 0]]).reward == approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_the_exact_path_agrees_with_the_lp_on_larger_models(seed, monkeypatch):
    model = cmdp.envs.random_ergodic(20, 3, seed, seed)
    by_lp = earned(model, 0.02)
    monkeypatch.setattr("cmdp.optimism.plan._by_lp", lambda *arguments: None)
    assert earned(model, 0.02).reward == approx(by_lp.reward, abs=1e-7)


def test_a_tiny_budget_is_kept():
    model = cmdp.CMDP(np.eye(2)[[[0, 1], [1, 0]]], [[1, 0], [0, 0]], [[1, 1], [0, 1]], 1e-9)
    assert earned(model, 1e-3).reward == approx(1e-9, rel=1e-5, abs=0)


def test_an_infeasible_box_names_the_least_cost():
    with pytest.raises(cmdp.InfeasibleError, match=r"has the costs \[0.4\]"):
        cmdp.solve_optimistic(cmdp.envs.two_state(budget=0.3), 0.1)


@pytest.mark.parametrize("radius", [-0.1, np.nan, [0.1, 0.1, 0.1]])
def test_bad_radii(radius):
    with pytest.raises(ValueError, match="radius must be"):
        cmdp.solve_optimistic(cmdp.envs.two_state(), radius)


def test_both_paths_keep_names_and_ratios(monkeypatch):
    link = cmdp.envs.two_constraint_link()
    costs = {"queue": link.costs[0], "lost": link.costs[1], "steps": np.ones((7, 4))}
    budgets = {"queue": 2, "lost": cmdp.at_most(0.02, per="steps")}
    named = cmdp.CMDP(link.transitions, link.rewards, costs, budgets, actions=list("abcd"))
    expected, plan = earned(link, 1e-3).reward, cmdp.solve_optimistic(named, 1e-3)
    monkeypatch.setattr("cmdp.optimism.plan._by_lp", lambda *arguments: None)
    for found in plan, cmdp.solve_optimistic(named, 1e-3):
        assert found.reward == approx(expected) and list(found.actions) == list("abcd")
        assert list(found.model.cost_names) == list(costs)
