import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import cmdp
from tests.loops import inventory

gymnasium = pytest.importorskip("gymnasium")
wrappers = gymnasium.wrappers

# Taxi's version depends on Gymnasium's.
pytestmark = pytest.mark.filterwarnings("ignore:.*latest versioned")

LAKE = gymnasium.make("FrozenLake-v1", max_episode_steps=-1)
TILES = LAKE.unwrapped.desc.ravel()
HOLE = (TILES == b"H").astype(float)
FALLS = np.tile(HOLE, (16, 4, 1))
BEST, CAREFUL = 0.0179739, 0.00466667


def reward(model):
    return cmdp.solve(model).reward


def play(env, policy, steps, counts_steps=False):
    """The mean reward of a policy in the real environment, and each step's next state."""
    rng, rewards, seen = np.random.default_rng(0), [], []
    (state, _), t = env.reset(seed=0), 0
    for draw in rng.random(steps):
        row = policy[state + env.observation_space.n * t * counts_steps]
        state, paid, terminated, truncated, _ = env.step(int(row.cumsum().searchsorted(draw)))
        rewards.append(paid)
        seen.append(state)
        (state, _), t = (env.reset(), 0) if terminated or truncated else ((state, 0), t + 1)
    return np.mean(rewards), np.array(seen)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi"])
def test_the_plan_earns_its_reward_in_the_real_environment(name):
    env = gymnasium.make(name, max_episode_steps=10**6)
    plan = cmdp.solve(cmdp.from_gymnasium(env))
    assert play(env, plan.policy, 15_000)[0] == approx(plan.reward, rel=0.15)


def test_repeated_successors_are_added_and_terminal_steps_restart():
    lake = cmdp.from_gymnasium(LAKE)
    assert lake.transitions[0, 0, [0, 4]] == approx([2 / 3, 1 / 3])
    assert (lake.transitions[14, 2, 0], lake.rewards[14, 2]) == approx((1 / 3, 1 / 3))
    assert reward(lake) == approx(BEST, rel=1e-5)
    assert reward(
        cmdp.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    ) == approx(1 / 6)


@pytest.mark.parametrize(
    ("costs", "budget"),
    [
        (FALLS, 0.001),
        (HOLE, 0.001),
        (HOLE + 0.01, 0.011),
        (FALLS + 0.01, 0.011),
        (np.tile(HOLE[:, None], 4), 0.001),
        ({"falls": HOLE}, {"falls": 0.001}),
        ([HOLE, [0, 1, 0, 1]], [0.001, np.inf]),
    ],
)
def test_costs_of_terminal_states_count(costs, budget):
    assert reward(cmdp.from_gymnasium(LAKE, costs, budget)) == approx(CAREFUL)
    stored = pickle.loads(pickle.dumps(cmdp.from_gymnasium(LAKE).replace(start=0)))
    model = stored.replace(costs=costs, budgets=budget)
    assert reward(model) == approx(CAREFUL)
    assert reward(model.replace(costs=2 * model.costs, budgets=2 * model.budgets)) == approx(
        CAREFUL
    )


def test_the_real_lake_sees_the_planned_falls():
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=-1)
    plan = cmdp.solve(cmdp.from_gymnasium(env, HOLE, 0.004))
    assert HOLE[play(env, plan.policy, 30_000)[1]].mean() == approx(0.004, rel=0.25)


def test_a_cost_that_spares_terminal_states_is_charged_where_the_step_starts():
    top = (np.arange(16) < 4).astype(float)
    assert cmdp.from_gymnasium(LAKE, top, 1).costs[0] == approx(np.tile(top[:, None], 4))


@pytest.mark.parametrize("costs", [HOLE[:, None] + [0, 0, 0, 2], HOLE[:, None] * [1, 0, 0, 0]])
def test_costs_for_the_actions_of_a_terminal_state_are_refused(costs):
    with pytest.raises(ValueError, match=r"terminal state 5.*\(S, A, S\)"):
        cmdp.from_gymnasium(LAKE, costs, 1)


def test_rewards_of_terminal_states_count():
    by_tile = np.select([TILES == b"G", TILES == b"H"], [1, -0.5], -0.02)
    for rewards in (by_tile, np.tile(by_tile, (16, 4, 1))):
        model = cmdp.from_gymnasium(LAKE).replace(rewards=rewards)
        assert reward(model) == approx(-0.00410774, rel=1e-5)


@pytest.mark.parametrize("slippery", [False, True])
def test_a_task_whose_best_average_never_ends_an_episode_is_refused(slippery):
    with pytest.raises(ValueError, match=r"restart=False.*end_reward"):
        cmdp.from_gymnasium(gymnasium.make("CliffWalking-v1", is_slippery=slippery))


def test_the_cliff_is_crossed_by_the_shortest_path():
    cliff = gymnasium.make("CliffWalking-v1")
    assert cmdp.solve(cmdp.from_gymnasium(cliff, end_reward=1)).occupancy[35, 2] == approx(1 / 13)
    assert reward(cmdp.from_gymnasium(cliff, end_reward=0)) == approx(-1)
    once = cmdp.from_gymnasium(cliff, restart=False)
    assert once.states[48] == "end" and reward(once) == 0
    assert cmdp.hitting_times(once, "end")[36] == approx(13)


def test_one_episode_of_the_lake_succeeds_fourteen_times_in_seventeen():
    lake, value = cmdp.from_gymnasium(LAKE, restart=False), np.zeros(17)
    for _ in range(3000):
        value = (lake.rewards + lake.transitions @ value).max(axis=1)
    assert value[0] == approx(14 / 17)


def test_one_discounted_episode_has_the_value_of_the_table_itself():
    table, value = LAKE.unwrapped.P, np.zeros(16)
    for _ in range(300):
        value = [
            max(
                sum(p * (r + 0.9 * value[to] * (not done)) for p, to, r, done in row)
                for row in table[s].values()
            )
            for s in range(16)
        ]
    plan = cmdp.solve(cmdp.from_gymnasium(LAKE, restart=False), discount=0.9)
    assert plan.reward / 0.1 == approx(value[0])


def test_reward_wrappers_are_applied_in_order():
    scaled = wrappers.TransformReward(LAKE, lambda r: 10 * r)
    assert reward(cmdp.from_gymnasium(scaled)) == approx(10 * BEST, rel=1e-5)
    clipped = wrappers.RecordEpisodeStatistics(wrappers.ClipReward(scaled, 0, 2))
    assert reward(cmdp.from_gymnasium(clipped)) == approx(2 * BEST, rel=1e-5)


def test_a_reward_that_looks_at_the_environment_is_refused_and_leaves_it_whole():
    holder = SimpleNamespace(lake=LAKE.unwrapped)
    env = wrappers.TransformReward(LAKE, lambda r: r - holder.lake.s)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="depend on the reward alone"):
        cmdp.from_gymnasium(env)
    state, paid, *_ = env.step(1)
    assert paid == -state


def test_taxi_starts_anywhere():
    taxi = gymnasium.make("Taxi")
    table, value = taxi.unwrapped.P, np.zeros(500)
    for _ in range(30):
        value = [
            max(r + 0.9 * value[to] * (not done) for [(_, to, r, done)] in table[s].values())
            for s in range(500)
        ]
    plan = cmdp.solve(cmdp.from_gymnasium(taxi, restart=False), discount=0.9)
    assert plan.reward / 0.1 == approx(taxi.unwrapped.initial_state_distrib @ value)
    assert plan.reward / 0.1 == approx(-1.263323)


def test_a_time_limit_is_left_out_only_if_the_plan_does_not_feel_it():
    small, large = (gymnasium.make("FrozenLake-v1", map_name=name) for name in ("4x4", "8x8"))
    roomy = gymnasium.make("FrozenLake-v1", max_episode_steps=400)
    assert reward(cmdp.from_gymnasium(roomy)) == approx(BEST, rel=1e-5)
    assert reward(cmdp.from_gymnasium(large, time_limit=True)) == approx(0.009639, abs=1e-6)
    for model, discount in (
        (cmdp.from_gymnasium(large), None),  # its plan claims 0.0106 and earns 0.0091
        (cmdp.from_gymnasium(small, HOLE, 0.001), None),  # 0.00467 and 0.00451
        (cmdp.from_gymnasium(small, HOLE, 1).with_budgets(0.001), None),
        (cmdp.from_gymnasium(small).replace(costs=HOLE, budgets=0.001), None),
        (cmdp.from_gymnasium(small, restart=False), None),  # the goal with chance 0.82, and 0.74
        (cmdp.from_gymnasium(small, restart=False), 0.99),
    ):
        with pytest.raises(ValueError, match=r"after 100 steps.*time_limit=True"):
            cmdp.solve(model, discount=discount)


@pytest.mark.parametrize("scale", [1, 3, 0.7, 1e-6, 1e6])
@pytest.mark.parametrize("desc", [None, ["SFFH", "FHFF", "FFFF", "FHHG"]], ids=["plain", "turned"])
def test_of_two_best_policies_the_one_that_does_not_feel_the_limit_is_taken(desc, scale):
    env = wrappers.TransformReward(gymnasium.make("FrozenLake-v1", desc=desc), lambda r: scale * r)
    model, counted = cmdp.from_gymnasium(env), cmdp.from_gymnasium(env, time_limit=True)
    plan = cmdp.solve(model)
    assert plan.model is model and plan.reward == approx(scale * 11 / 612, rel=1e-9)
    really = cmdp.evaluate(counted, np.tile(plan.policy, (100, 1)))
    assert really.reward == approx(plan.reward, rel=1e-4)


def test_evaluations_and_curves_that_feel_a_time_limit_are_refused():
    lake = cmdp.from_gymnasium(gymnasium.make("FrozenLake-v1"), HOLE, np.inf)
    careful = cmdp.solve(cmdp.from_gymnasium(LAKE, HOLE, 0.001)).policy
    for ask in (
        lambda: cmdp.evaluate(lake, careful),
        lambda: cmdp.values(lake, careful, 0.99),
        lambda: cmdp.frontier(lake),
    ):
        with pytest.raises(ValueError, match=r"after 100 steps.*time_limit=True"):
            ask()
    assert cmdp.evaluate(lake, lake.uniform_policy).reward > 0
    firm = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert cmdp.frontier(cmdp.from_gymnasium(firm, HOLE, 1)).rewards == approx([1 / 6])


@pytest.mark.parametrize("restart", [False, True])
def test_a_discount_can_hide_the_time_limit(restart):
    env = gymnasium.make("FrozenLake-v1")
    left_out, counted = (
        cmdp.solve(cmdp.from_gymnasium(env, restart=restart, time_limit=limit), discount=0.9)
        for limit in (None, True)
    )
    assert left_out.reward == approx(counted.reward, rel=1e-3)


def test_a_share_of_games_is_a_ratio():
    costs = {"falls": HOLE, "games": HOLE + (TILES == b"G")}
    model = cmdp.from_gymnasium(LAKE, costs, {"falls": cmdp.at_most(0.18, per="games")})
    rewards, seen = play(LAKE, cmdp.solve(model).policy, 40_000)
    assert HOLE[seen].mean() / (HOLE[seen].mean() + rewards) == approx(0.18, abs=0.04)
    by_hand = cmdp.from_gymnasium(LAKE, HOLE - 0.18 * costs["games"], 0)
    assert reward(model) == approx(reward(by_hand)) and reward(model) < 0.99 * BEST


class Shifted(gymnasium.Env):
    """Numbered from 10 and from -1, with its table out of order. It starts in state 10."""

    observation_space = gymnasium.spaces.Discrete(2, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def __init__(self):
        self.initial_state_distrib = [1, 0]
        self.P = {s: {a: [(1, s, s + a, False)] for a in (0, -1)} for s in (11, 10)}


def test_the_spaces_order_the_states_and_the_actions():
    model = cmdp.from_gymnasium(Shifted())
    assert reward(model) == 10 and model.rewards.tolist() == [[9, 10], [10, 11]]


@pytest.mark.parametrize("call", [cmdp.from_gymnasium, lambda e: cmdp.learn(e, cmdp.UCRL2(), 9)])
def test_what_is_not_one_environment(call):
    for env in ("FrozenLake-v1", gymnasium.make_vec("FrozenLake-v1", 2), cmdp.envs.wireless()):
        with pytest.raises(ValueError, match=r"single environment.*gymnasium.make\(name\)"):
            call(env)


def test_a_long_time_limit_is_checked_too():
    class Slow(Shifted):
        """It earns 1 in its first step, and nothing after."""

        def __init__(self):
            self.initial_state_distrib = [1, 0]
            self.P = {s: {a: [(1, 11, s == 10, False)] for a in (0, -1)} for s in (10, 11)}

    with pytest.raises(ValueError, match="after 100000 steps"):
        reward(cmdp.from_gymnasium(wrappers.TimeLimit(Slow(), 100_000)))


def test_a_short_time_limit_is_counted_or_refused():
    hurried = gymnasium.make("FrozenLake-v1", max_episode_steps=5)
    with pytest.raises(ValueError, match=r"after 5 steps.*time_limit=True"):
        reward(cmdp.from_gymnasium(hurried))
    assert reward(cmdp.from_gymnasium(hurried, time_limit=True)) == 0
    assert reward(cmdp.from_gymnasium(hurried, time_limit=False)) == approx(BEST, rel=1e-5)


def test_a_plan_that_counts_the_steps_earns_its_reward():
    env = gymnasium.make("FrozenLake-v1", desc=["SF", "FG"], max_episode_steps=3)
    model = cmdp.from_gymnasium(env, [[0], [0], [0], [1]], np.inf, time_limit=True)
    plan = cmdp.solve(model)
    assert model.states[5] == (1, 1) and plan.costs == approx([plan.reward])
    assert play(env, plan.policy, 20_000, counts_steps=True)[0] == approx(plan.reward, rel=0.04)


class Windy(type(LAKE.unwrapped)):
    def step(self, action):
        return super().step(0)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: wrappers.StickyAction(LAKE, 0.5), "StickyAction"),
        (lambda: wrappers.NormalizeReward(LAKE), "NormalizeReward"),
        (lambda: wrappers.Autoreset(LAKE), "Autoreset"),
        (lambda: wrappers.TransformObservation(LAKE, lambda s: 15 - s, None), "TransformObs"),
        (lambda: wrappers.TransformReward(LAKE, np.random.default_rng(0).normal), "at random"),
        (lambda: gymnasium.make("Taxi", fickle_passenger=True), "fickle_passenger"),
        (Windy, "Windy has its own step"),
        (lambda: gymnasium.make("Blackjack-v1"), "no transition table"),
    ],
)
def test_what_the_table_does_not_show_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        cmdp.from_gymnasium(make())


def test_a_bare_table_with_a_random_start():
    table = {0: {0: [(1.0, 1, 0, False)]}, 1: {0: [(1.0, 1, 1, True)]}}
    model = cmdp.from_gymnasium(SimpleNamespace(P=table, initial_state_distrib=[0.5, 0.5]))
    assert reward(model) == approx(1 / 1.5)


@pytest.mark.parametrize(
    ("outcome", "start", "message"),
    [
        ((1, 0, 0), [1], r"state 0, action 0; expected \(probability, next"),
        ((1, 0, 0, False), [0.5], "start must give probabilities"),
        ((1, 0, 0, False), [1, 0], "initial_state_distrib must be 1 prob"),
    ],
)
def test_a_malformed_table(outcome, start, message):
    with pytest.raises(ValueError, match=message):
        cmdp.from_gymnasium(SimpleNamespace(P=[[[outcome]]], initial_state_distrib=start))


def test_costs_can_be_any_table_and_can_be_taken_away():
    costs = np.random.default_rng(0).random((16, 4))
    model = cmdp.from_gymnasium(LAKE, costs, 1)
    assert (model.costs[0] == costs).all() and model.replace(costs=None, budgets=None).n_costs == 0


def gamble(purse, stake, draw):
    if stake > purse:
        return None
    won = draw("coin", 0.4)
    return (
        min(max(purse + (stake if won else -stake), 1), 3),
        stake * won,
        {"lost": stake * (not won)},
    )


GAMBLE = cmdp.CMDP.from_simulator(gamble, 1, [1, 2], {"lost": 0.7})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [cmdp.envs.two_constraint_link(), inventory(), GAMBLE])
def test_to_gymnasium_passes_the_checker_and_converts_back(model):
    from gymnasium.utils.env_checker import check_env

    env = cmdp.to_gymnasium(model)
    check_env(env)
    for given in (gymnasium.make(env.spec, render_mode=None), wrappers.ClipReward(env, -99, 99)):
        back = cmdp.from_gymnasium(given)
        assert back.transitions == approx(model.transitions)
        assert back.rewards == approx(model.rewards)
        assert back.costs == approx(model.costs) and back.budgets == approx(model.budgets)
        assert back.cost_names == model.cost_names


def test_a_step_function_pays_what_its_dice_give():
    env = cmdp.to_gymnasium(GAMBLE)
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(4000)]
    assert {(paid, *info["cost"]) for _, paid, _, _, info in steps} == {(1, 0), (0, 1)}
    assert np.mean([step[1] for step in steps]) == approx(0.4, abs=0.03)


def test_an_action_that_does_not_exist():
    with pytest.raises(ValueError, match=r"no action 0\.5"):
        cmdp.to_gymnasium(GAMBLE).step(0.5)


def test_an_environment_starts_at_random_and_pays_the_costs_as_stated():
    env = cmdp.to_gymnasium(inventory().replace(start={0: 0.25, 5: 0.75}))
    starts = [env.reset(seed=seed)[0] for seed in range(400)]
    assert set(starts) == {0, 5} and starts.count(0) == approx(100, abs=30)
    env.reset(seed=starts.index(5))
    assert env.step(1)[4]["cost"] == approx([0, 3])  # masked: nothing filled of the most demand
    filled, demand = env.step(0)[4]["cost"]
    assert filled == demand >= 0
