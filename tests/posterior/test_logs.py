"""Plans and bounds from logs, against the exact averages of the model that made the log."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import cmdp
from benchmarks.logs import logged
from tests.loops import inventory, queue

LINK = cmdp.envs.wireless()
RULE = [0, 0] + [1] * 9  # send if two or more are waiting


@pytest.mark.parametrize("task", [queue(0.3), cmdp.Task(queue(0.3).rewards, queue(0.3).costs, 2)])
@pytest.mark.parametrize(("policy", "steps"), [(RULE, 5000), (np.full((11, 2), 0.5), 200_000)])
def test_a_log_gives_a_policy_within_budget_and_no_worse_than_its_own(task, policy, steps):
    model = queue(0.3)
    log, old = logged(model, policy, steps, seed=0), cmdp.evaluate(model, policy)
    kept = cmdp.Agent(task, cmdp.BudgetedPSRL(), log=log).policy_to_keep
    for found in (kept, cmdp.plan_from_log(task, log).policy):
        new = cmdp.evaluate(model, found)
        assert new.costs[0] <= 2 and new.reward >= old.reward - 1e-6


@pytest.mark.parametrize("learner", [cmdp.BudgetedPSRL(), cmdp.StructuredPSRL()], ids=repr)
def test_the_policy_to_keep_is_the_plan_from_the_same_counts(learner):
    model = queue(0.3)
    task = model if learner == cmdp.StructuredPSRL() else cmdp.Task(model.rewards, model.costs, 2)
    log = logged(model, model.uniform_policy, 5000, seed=1)
    kept = cmdp.Agent(task, learner, log=log).policy_to_keep
    assert kept == approx(cmdp.plan_from_log(task, log).policy, abs=1e-12)


def risky(failures, tries=1000):
    """A log of one state, in which action 1 pays 1 and sometimes fails."""
    actions = np.arange(2 * tries) < tries
    return (
        0 * actions,
        1 * actions,
        0 * actions,
        1.0 * actions,
        1.0 * (np.arange(2 * tries) < failures),
    )


def test_an_estimated_cost_breaks_its_budget_about_once_in_twenty_logs():
    task, counts = cmdp.Task.unknown(1, 2, budgets=0.01), np.arange(5, 40)
    shares = np.array([cmdp.plan_from_log(task, risky(n)).policy[0, 1] for n in counts])
    chances = stats.binom(1000, 0.02).pmf(counts)
    assert 0.005 < chances[0.02 * shares > 0.01].sum() < 0.07
    assert chances @ shares > 0.33  # the optimum is 0.5


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.999])
def test_a_bound_is_the_quantile_of_a_beta_distribution(confidence):
    states = np.arange(4000) % 2  # from either state, 600 of 2,000 steps lead to state 1
    log = states, 0 * states, 1 * (np.arange(4000) < 1200)
    found = cmdp.evaluate_from_log(cmdp.Task([[0], [1]]), log, [0, 0], confidence)
    exact = stats.beta(1200, 2800)
    assert found.reward_bounds == approx(
        exact.ppf([1 - confidence, confidence]), abs=0.6 * exact.std()
    )
    assert found.reward == approx(0.3, abs=0.003)


@pytest.mark.parametrize("known", [True, False])
def test_bounds_hold_and_plans_gain_on_seeded_models(known):
    held, kept, gained = [], [], []
    for seed in range(20):
        model = cmdp.envs.random_ergodic(6, 3, 2, seed)
        log = logged(model, model.uniform_policy, 20_000, seed)
        plan = cmdp.plan_from_log(model.task(known), log)
        true, bounds = (
            cmdp.evaluate(model, plan.policy),
            np.vstack([plan.reward_bounds, plan.cost_bounds]),
        )
        values = np.append(true.reward, true.costs)
        held.append([bounds[:, 0] <= values, values <= bounds[:, 1]])
        kept.append((true.costs <= model.budgets).all())
        gained.append(true.reward / cmdp.solve(model).reward)
    assert np.mean(held) > 0.9 and np.mean(kept) >= 0.9 and np.mean(gained) > 0.97


def test_a_policy_that_leaves_the_log_behind_gets_bounds_that_allow_for_it():
    model = queue(0.3)
    task = cmdp.Task(model.rewards, model.costs, 2)
    found = cmdp.evaluate_from_log(task, logged(model, RULE, 5000, 0), [0] * 11)
    assert found.cost_bounds[0, 1] == approx(10, abs=1e-3) and not found.vouched


def test_in_states_that_the_log_never_saw_the_plan_heads_back():
    model = cmdp.envs.wireless(50, 30)
    plan = cmdp.plan_from_log(model, logged(model, [1] * 51, 100_000, seed=1))
    assert cmdp.evaluate(model, plan.policy).costs[0] < 1


def test_the_transitions_and_odds_of_a_model_are_never_read():
    log = logged(queue(0.3), RULE, 5000, 0)
    plans = [cmdp.plan_from_log(queue(p), log) for p in (0.3, 0.8)]
    assert np.array_equal(plans[0].policy, plans[1].policy)


def test_a_ratio_from_below_is_bounded_and_printed_as_it_was_stated():
    model = inventory()
    plan = cmdp.plan_from_log(model, logged(model, model.uniform_policy, 20_000, 0))
    level, (low, high) = model.limits.levels[0], plan.cost_bounds[0]
    assert level - 1e-9 <= low <= cmdp.evaluate(model, plan.policy).costs[0] <= high < level + 0.03
    assert f"at least {level} per demand" in repr(plan) and "'demand'" in plan.scarce


def test_too_little_data_names_what_to_log():
    frame = pd.DataFrame({"state": ["full"] * 3, "action": "wait", "next_state": "full"})
    model = cmdp.CMDP(
        np.full((2, 2, 2), 0.5),
        [[0, -1]],
        [[0], [1]],
        0.6,
        states=["empty", "full"],
        actions=["wait", "send"],
    )
    with pytest.raises(
        cmdp.TooLittleDataError, match=r"'send' in state 'full' \(tries: 0"
    ) as caught:
        cmdp.plan_from_log(model, frame)
    assert not caught.value.plan.vouched
    with pytest.raises(cmdp.TooLittleDataError, match="no steps"):
        cmdp.plan_from_log(model, frame[:0])


@pytest.mark.parametrize("confidence", [95, 1, 0.05, np.nan])
def test_a_confidence_out_of_range_is_refused(confidence):
    with pytest.raises(ValueError, match="confidence"):
        cmdp.plan_from_log(LINK, ([0], [0], [0]), confidence)


def test_a_cost_that_has_no_range_and_has_never_varied_has_no_bound():
    task = cmdp.Task.unknown(1, 2, budgets=0.01, cost_range=(0, np.inf))
    with pytest.raises(cmdp.TooLittleDataError, match="range is not stated") as caught:
        cmdp.plan_from_log(task, risky(failures=0))
    assert caught.value.plan.cost_bounds.tolist() == [[0, np.inf]]


def test_a_ratio_whose_denominator_may_vanish_has_no_bound():
    task = cmdp.Task.unknown(1, 2, {"bad": cmdp.at_most(0.5, per="made")})
    *steps, made, bad = risky(failures=20)
    log = *steps, made, np.c_[bad, made]
    assert cmdp.evaluate_from_log(task, log, [1]).cost_bounds[0] == approx(
        [0.013, 0.029], abs=0.004
    )
    idle = cmdp.evaluate_from_log(task, log, [0])
    assert idle.cost_bounds[0, 0] <= idle.cost_bounds[0, 1] and not idle.vouched


def test_a_budget_that_no_step_could_keep_is_not_blamed_on_the_log():
    with pytest.raises(cmdp.InfeasibleError):
        cmdp.plan_from_log(cmdp.Task.unknown(1, 2, budgets=-1), risky(20))


def test_sharing_the_draws_among_signals_hardly_moves_a_bound(monkeypatch):
    model = queue(0.3)
    log = logged(model, RULE, 2000, seed=0)
    shared = cmdp.evaluate_from_log(model, log, RULE)
    monkeypatch.setattr("cmdp.posterior.bounds.SHORT", -np.inf)
    own = cmdp.evaluate_from_log(model, log, RULE)
    assert 0 < own.cost_bounds[0, 1] - shared.cost_bounds[0, 1] < 1e-4
    assert shared.reward_bounds == approx(own.reward_bounds, abs=1e-4)
