"""The actor-critic, against a plain restatement of its update and against exact optima."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import brentq

import cmdp
from cmdp.learners.actor_critic import LADDER, SCHEDULES, project, rung


def nearest_law(point):
    shift = brentq(lambda x: (point - x).clip(min=0).sum() - 1, point.min() - 1, point.max())
    return (point - shift).clip(min=0)


def test_the_default_steps_meet_the_conditions_of_stochastic_approximation():
    early, late = np.transpose(SCHEDULES[cmdp.ActorCritic().schedule](np.array([10, 100])))
    critic, actor, price, _ = np.log10(early / late)
    assert 0.5 < critic < actor < price <= 1


def test_a_step_size_is_held_until_its_count_has_grown_by_a_hundredth():
    counts = np.r_[1:3000, LADDER[:-1], LADDER[200:-1] - 1].astype(int)
    rungs = np.array([rung(n) for n in counts])
    assert (LADDER[rungs] <= counts).all() and (counts < LADDER[rungs + 1]).all()
    assert (counts <= 1.01 * LADDER[rungs]).all()


def test_the_projection_is_the_nearest_law_on_the_allowed_actions():
    rng = np.random.default_rng(0)
    points, support = rng.normal(size=(200, 5)), 1.0 * (rng.random((200, 5)) < 0.7)
    support[:, 2] = 1
    for s, allowed in enumerate(support > 0):
        expected = np.zeros(5)
        expected[allowed] = nearest_law(points[s, allowed])
        project(points, support, s)
        np.testing.assert_allclose(points[s], expected, atol=1e-9)


def test_the_first_steps_follow_the_stated_update():
    model = cmdp.envs.random_ergodic(3, 3, costs=2)
    unit, shots = model.unit, list(cmdp.trace(model, cmdp.ActorCritic(), 9))  # a step an episode
    values, actor, prices = np.zeros(3), np.full((3, 3), 1 / 3), np.zeros(2)
    for t, (before, after) in enumerate(pairwise(shots), start=1):
        ((s, a),) = np.argwhere(after.visits > before.visits)
        excess = unit.costs[:, s, a] - unit.budgets
        d = unit.rewards[s, a] - prices @ excess + values[after.state] - values[s] - values[0]
        values[s] += d * after.visits[s].sum() ** -0.55
        actor[s] = nearest_law(actor[s] + np.eye(3)[a] * d * after.visits[s, a] ** -0.6)
        prices = np.maximum(prices + 3 * t**-0.7 * excess, 0)
        share = t ** (-1 / 3)
        np.testing.assert_allclose(after.policy[s], (1 - share) * actor[s] + share / 3, atol=1e-9)
        np.testing.assert_allclose(after.notes["multipliers"], prices, atol=1e-9)


@pytest.mark.parametrize("costs", [0, 1, 3])
def test_it_nears_the_optimum_of_an_ergodic_model(costs):
    results = cmdp.simulate(cmdp.envs.random_ergodic(costs=costs), cmdp.ActorCritic(), 5e5, 2)
    assert results.shortfall.mean() / 5e5 < 0.02


def test_the_logarithmic_multiplier_freezes_below_the_optimal_one():
    model = cmdp.envs.wireless()
    shots = cmdp.trace(model, cmdp.ActorCritic("logarithmic"), 1e6)
    prices = [shot.notes["multipliers"][0] for shot in shots if shot.t > 1e4]
    assert np.ptp(prices) < 0.02
    assert prices[-1] < 0.5 * cmdp.solve(model).multipliers[0] * model.spans[1]


def test_an_unknown_schedule_is_refused():
    with pytest.raises(ValueError, match="schedule must be one of"):
        cmdp.ActorCritic("constant")
