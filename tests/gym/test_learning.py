import pickle

import numpy as np
import pytest
from pytest import approx

import cmdp
from tests.loops import inventory

gymnasium = pytest.importorskip("gymnasium")
LINK = cmdp.envs.wireless()


class Corridor(gymnasium.Env):
    """Cells 10 to 13, with no table. Action 0 waits, action -1 walks on, and cell 13 ends it."""

    observation_space = gymnasium.spaces.Discrete(4, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.cell = 10
        return self.cell, {}

    def step(self, action):
        self.cell -= action
        return self.cell, float(self.cell == 13), self.cell == 13, False, {}


class Changed(gymnasium.Wrapper):
    """Passes what each step returns through ``change``."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def step(self, action):
        return self.change(*self.env.step(action))


@pytest.mark.filterwarnings("error")
def test_learning_within_a_budget_from_tables():
    rewards, walking = [[0, 0], [0, 0], [1, 0], [0, 0]], [[1, 0]] * 4
    learned = cmdp.learn(Corridor(), cmdp.BudgetedPSRL(), 2e4, rewards, walking, 0.6)
    assert (learned.paid[-1], learned.costs[-1, 0]) == approx((0.2, 0.6), abs=0.02)


def test_a_time_limit_is_not_learned_as_a_transition():
    class Walk:
        def episodes(self, task, run):
            self.counts = run.counts
            yield cmdp.Episode([0] * 4)

    cmdp.learn(gymnasium.wrappers.TimeLimit(Corridor(), 2), walk := Walk(), 10)
    assert np.argwhere(walk.counts).tolist() == [[0, 0, 1], [1, 0, 2]]


@pytest.mark.parametrize("step_cost", [0, 0.01])
def test_a_terminal_state_costs_what_it_does_in_the_model(step_cost):
    lake = gymnasium.make("FrozenLake-v1", max_episode_steps=10**6)
    costs = (lake.unwrapped.desc.ravel() == b"H") + step_cost
    model = cmdp.from_gymnasium(lake, costs, 1)
    learned = cmdp.learn(lake, cmdp.FixedPolicy(model.uniform_policy), 2e4, None, costs, 1)
    expected = cmdp.evaluate(model, model.uniform_policy).costs
    assert learned.costs[-1] == approx(expected, abs=0.005) and expected > 0.1


@pytest.mark.parametrize("rewards", [None, LINK.rewards])
def test_reported_costs_need_no_table(rewards):
    learned = cmdp.learn(cmdp.to_gymnasium(LINK), cmdp.BudgetedPSRL(), 2e4, rewards, budgets=4.5)
    assert 4.2 < learned.costs[-1, 0] < 4.51 and learned.reward[-1] > -0.26  # the best is -0.194


def test_noisy_payoffs_by_name_with_ranges_worked_out():
    rng = np.random.default_rng(0)

    def noisy(state, reward, terminated, truncated, info):
        queue = 100 + 10 * (info["cost"][0] + rng.normal())
        return state, reward + rng.normal(0, 0.3), False, False, {"cost": {"queue": queue}}

    env = Changed(cmdp.to_gymnasium(LINK), noisy)
    learned = cmdp.learn(env, cmdp.BudgetedPSRL(), 2e4, budgets={"queue": 145})
    assert 141 < learned.costs[-1, 0] < 145.2 and learned.reward[-1] > -0.28


def test_reported_costs_count_before_a_wrong_table():
    env, zeros = cmdp.to_gymnasium(LINK), np.zeros((7, 2))
    learned = cmdp.learn(env, cmdp.BudgetedPSRL(), 1e4, LINK.rewards, zeros, 4.5)
    assert learned.costs[-1, 0] == approx(learned.visits.sum(axis=1) @ np.arange(7) / 1e4)
    assert 4 < learned.costs[-1, 0] < 4.55


def blackjack():
    def number(hand):
        return np.ravel_multi_index(hand, (32, 11, 2))

    space = gymnasium.spaces.Discrete(704)
    return gymnasium.wrappers.TransformObservation(gymnasium.make("Blackjack-v1"), number, space)


def test_unknown_rewards_are_learned_and_a_table_of_them_is_the_aim():
    with pytest.warns(UserWarning, match="gives 0 a step, but the environment paid -0"):
        blind = cmdp.learn(blackjack(), cmdp.ActorCritic(), 5000, np.zeros((704, 2)))
    assert blind.reward[-1] == 0 > blind.paid[-1]
    assert cmdp.learn(blackjack(), cmdp.ActorCritic(), 3e4).paid[-1] > blind.paid[-1] + 0.05


@pytest.mark.filterwarnings("ignore:.*latest versioned")  # Taxi's version depends on Gymnasium's
def test_no_masked_action_is_played():
    taxi = gymnasium.make("Taxi")
    learned = cmdp.learn(taxi, cmdp.ActorCritic(), 1000)
    masks = np.array([taxi.unwrapped.action_mask(s) for s in range(500)], bool)
    seen = learned.visits.any(axis=1)
    assert learned.visits[masks].sum() == 1000 and not learned.policy[seen][~masks[seen]].any()
    assert learned.paid[-1] >= -1  # a masked pick-up or drop-off pays -10


def test_a_step_of_six_values_has_its_cost_third():
    env = Changed(cmdp.to_gymnasium(LINK), lambda s, r, *_: (s, r, 0.75, False, False, {}))
    learned = cmdp.learn(env, cmdp.FixedPolicy([0] * 7), 10, budgets=0.5)
    assert learned.costs[-1] == [0.75]
    assert "budget of cost 0 was broken by 0.25 a step" in repr(learned)
    assert "broken" not in repr(cmdp.learn(env, cmdp.FixedPolicy([0] * 7), 10, budgets=0.75))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_the_steps_before_a_failure_are_kept(failure):
    left = iter(range(123, -1, -1))

    def fail(state, reward, *rest):
        if next(left):
            return state, reward, *rest
        if failure is KeyboardInterrupt:
            raise failure
        return state, 50.0, *rest

    env = Changed(cmdp.to_gymnasium(LINK), fail)
    with pytest.raises(failure) as caught:
        cmdp.learn(env, cmdp.BudgetedPSRL(), 1e7, budgets=4.5, reward_range=(-1, 0))
    partial = caught.value.partial
    assert partial.times[-1] == partial.visits.sum() == partial.agent.steps == 123
    assert partial.policy.sum(axis=1) == approx(1)


def test_what_cannot_be_learned_is_refused():
    env = cmdp.to_gymnasium(LINK)
    with pytest.raises(cmdp.InfeasibleError, match="every step misses"):
        cmdp.learn(env, cmdp.BudgetedPSRL(), 1e4, LINK.rewards, LINK.costs, -1)
    with pytest.raises(ValueError, match=r'no info\["cost"\]'):
        cmdp.learn(Corridor(), cmdp.BudgetedPSRL(), 10, budgets=1)
    with pytest.raises(ValueError, match="returned 4 values"):
        cmdp.learn(Changed(env, lambda s, r, *_: (s, r, False, {})), cmdp.UCRL2(), 10)
    with pytest.raises(ValueError, match="no observation 7: the observations are 0 to 6"):
        cmdp.learn(Changed(env, lambda s, *rest: (7, *rest)), cmdp.UCRL2(), 10)
    with pytest.raises(ValueError, match="Discrete observations"):
        cmdp.learn(gymnasium.make("CartPole-v1"), cmdp.UCRL2(), 10)


def test_named_budgets_meet_their_own_costs():
    model = cmdp.CMDP([[[1], [1]]], [[0, 1]], {"power": [[0, 1]], "heat": [[0, 0]]}, [0.2, 5])
    env = cmdp.to_gymnasium(model)
    learned = cmdp.learn(env, cmdp.BudgetedPSRL(), 2000, budgets={"heat": 5, "power": 0.2})
    assert learned.costs[-1] == approx([0, 0.2], abs=0.01)
    with pytest.raises(ValueError, match=r"must be named \['foo', 'bar'\]"):
        cmdp.learn(env, cmdp.BudgetedPSRL(), 10, budgets={"foo": 5, "bar": 0.2})


def test_tables_by_name_meet_their_own_budgets():
    costs = {"walks": [[1, 0]] * 4, "nothing": np.zeros((4, 2))}
    learned = cmdp.learn(
        Corridor(), cmdp.FixedPolicy([0] * 4), 9, None, costs, {"nothing": 0, "walks": 2}
    )
    assert (learned.agent.debt <= 0).all() and learned.agent.spent.sum() == 9


def test_a_fill_rate_is_kept_and_reported_as_one():
    env, budgets = cmdp.to_gymnasium(inventory()), {"filled": cmdp.at_least(0.9, per="demand")}
    learned = cmdp.learn(env, cmdp.BudgetedPSRL(), 2e4, budgets=budgets)
    assert 0.898 < learned.costs[-1, 0] < 0.93 and learned.costs[-1, 1] == approx(1.15, abs=0.03)
    assert "costs=[0." in repr(learned) == repr(pickle.loads(pickle.dumps(learned)))
