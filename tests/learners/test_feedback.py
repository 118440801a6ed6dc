"""The budget feedback, on a system that costs what it is asked to, plus an error."""

import numpy as np
import pytest

import cmdp
from cmdp.learners.budgeted_psrl import steer
from cmdp.run import Run

TASK = cmdp.Task.unknown(1, 1, [0.5, np.inf], cost_range=None)


def obedient(horizon, steps, bias=0.0, noise=0.0, margin=0.5):
    """The time, the debt and the steering before each episode, and the final debt."""
    run = Run(TASK, horizon, 0, 0, counts=False)
    rng = np.random.default_rng(0)
    history, last, squares = [], 0, np.zeros(1)
    while run.t < steps:
        debt = run.debt(TASK.budgets)[:1]
        squares, last = squares + run.t * (debt - last) ** 2, debt
        aim = steer(TASK.budgets[:1], debt, squares, run, margin)
        history.append((run.t, run.paid[1] - 0.5 * run.t, aim))
        run.totals[0, 0, 1] += rng.normal(aim.budgets[0] + bias, noise, aim.steps).sum()
        run.t += aim.steps
    return history, run.paid[1] - 0.5 * run.t


def test_with_no_error_it_asks_for_the_budget_itself():
    history, debt = obedient(5000, 5000)
    assert all(aim.budgets.tolist() == [0.5] for _, _, aim in history)
    assert debt == 0


def test_the_debt_is_what_was_observed():
    model = cmdp.envs.wireless()
    for shot in cmdp.trace(model, cmdp.BudgetedPSRL(), 2000):
        spent = (shot.visits * model.costs[0]).sum()
        assert shot.notes["debt"] == pytest.approx([spent - shot.t * model.budgets[0]])


@pytest.mark.parametrize("horizon", [None, 100_000])
def test_a_steady_error_leaves_a_debt_of_at_most_one_window(horizon):
    for t, debt, _ in obedient(horizon, 100_000, bias=0.01)[0]:
        assert debt <= 0.01 * (15 * np.sqrt(t) + 10)  # with no feedback, 0.01 t


@pytest.mark.parametrize("horizon", [None, 1_000_000])
def test_noise_stays_below_the_line(horizon):
    history, _ = obedient(horizon, 1_000_000, noise=1)
    debts = np.array([debt for t, debt, _ in history if 1000 < t < 980_000])
    assert (debts > 0).mean() < 0.01
    assert debts.min() > -2000  # with no feedback, the standard deviation reaches 1,000


def test_the_reserve_is_spent_by_the_horizon():
    assert abs(obedient(100_000, 100_000, noise=1)[1]) < 5
    assert obedient(None, 100_000, noise=1)[1] < -30


def test_no_episode_or_window_passes_the_horizon():
    for t, _, aim in obedient(3000, 3000, noise=1)[0]:
        assert 1 <= aim.steps <= aim.window <= aim.reach <= 3000 - t
