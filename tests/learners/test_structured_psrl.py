"""StructuredPSRL: its posterior, what it may know, and how it keeps budgets."""

import numpy as np
import pytest

import cmdp
from benchmarks import systems
from cmdp import StructuredPSRL
from cmdp.posterior.dice import Dice
from cmdp.run import Run

ARRIVALS = [0.65, 0.2, 0.1, 0.05]


def link_step(buffer, arrivals=ARRIVALS, channel=0.9):
    def step(queue, send, draw):
        change = draw("arrivals", arrivals) - (send and draw("channel", channel))
        return (
            min(max(queue + change, 0), buffer),
            -send,
            {"queue": queue, "lost": queue + change > buffer},
        )

    return step


def link(buffer, budget, lost=np.inf, **odds):
    budgets = {"queue": budget, "lost": lost}
    return cmdp.CMDP.from_simulator(link_step(buffer, **odds), 0, [0, 1], budgets)


def drive(agent, step, steps, measure=lambda costs: costs, between=lambda agent: agent):
    """Let an agent run a step function. Return it, and its actions."""
    rng = np.random.default_rng(1)

    def draw(name, law):
        return (
            rng.random() < law
            if np.isscalar(law)
            else int(np.searchsorted(np.cumsum(law), rng.random()))
        )

    state, actions = 0, []
    for _ in range(steps):
        actions.append(agent.act(state))
        state, reward, costs = step(state, actions[-1], draw)
        agent.observe(state, reward, measure(costs))
        agent = between(agent)
    return agent, actions


def test_gibbs_draws_the_posterior_that_a_grid_gives():
    def step(state, action, draw):  # only a total is seen, and one die is rolled twice
        return 0, draw("p", 0.5) + draw("p", 0.5) + draw("q", 0.5)

    model = cmdp.CMDP.from_simulator(step, 0, [0])
    run = Run(model, None, 0, 0, counts=False)
    run.outcomes[:] = seen = np.array([1.0, 3, 12, 2])
    p, q = np.meshgrid(*[(np.arange(400) + 0.5) / 400] * 2)
    twice = np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2, 0 * p])
    totals = twice * (1 - q) + np.roll(twice, 1, axis=0) * q
    density = np.prod(totals ** seen[:, None, None], axis=0)
    density /= density.sum()

    draws = Dice(model, run).gibbs(model.structure.even_odds, 10_000, 1, run.rng)
    p_drawn, q_drawn = draws[:, 1], draws[:, 3]
    assert p_drawn.mean() == pytest.approx((density * p).sum(), abs=0.02)
    assert q_drawn.mean() == pytest.approx((density * q).sum(), abs=0.04)
    assert (p_drawn * q_drawn).mean() == pytest.approx((density * p * q).sum(), abs=0.015)


def test_a_die_that_has_been_rolled_without_effect_keeps_its_prior():
    def step(state, insured, draw):
        return int(draw("coin", 0.5)), -1000 * draw("claim", 0.001) * (1 - insured) - 2 * insured

    model = cmdp.CMDP.from_simulator(step, 0, [0, 1])
    run = Run(model, None, 0, 0, counts=False)
    run.outcomes[model.structure.pairs % 2 == 1] = 1e5
    draws = Dice(model, run).gibbs(model.structure.even_odds, 1000, 1, run.rng)
    assert draws.std(axis=0) == pytest.approx([0, 0, 12**-0.5, 12**-0.5], abs=0.02)


def test_it_learns_the_odds_of_dice_that_it_never_sees():
    *_, last = cmdp.trace(link(20, 3), StructuredPSRL(), 30_000)
    assert last.notes["odds"] == pytest.approx([*ARRIVALS, 0.1, 0.9], abs=0.02)


def test_a_buffer_of_50_runs_at_its_budget_of_3():
    results = cmdp.simulate(link(50, 3), StructuredPSRL(), 1e5, runs=4)
    assert results.cost_regret[:, -1, 0] / 1e5 + 3 == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("buffer", [50, 300])
def test_a_long_queue_keeps_its_budget_and_leaves_a_safe_policy(buffer):
    model = link(buffer, 3)
    results = cmdp.simulate(model, StructuredPSRL(), 1e5, runs=3)
    assert results.violation.mean() < 40
    assert results.reward_regret[:, -1].mean() < 0.02 * 1e5
    for policy in results.policies:
        kept = cmdp.evaluate(model, policy)
        assert kept.costs[0] < 3.05
        assert kept.reward > -0.7


def test_a_budget_holds_on_a_cost_that_depends_on_the_dice():
    model = link(10, 4, lost=0.03)
    assert cmdp.solve(model).multipliers[1] > 0
    results = cmdp.simulate(model, StructuredPSRL(), 30_000, runs=3)
    assert results.violation.max() < 10
    assert results.shortfall.mean() < 0.02 * 30_000


def test_the_odds_written_in_the_step_function_are_never_read():
    placeholders = link(8, 3, arrivals=[0.25] * 4, channel=0.1)
    plays = [
        drive(cmdp.Agent(model, StructuredPSRL()), link_step(8), 1000)[1]
        for model in (link(8, 3), placeholders)
    ]
    assert plays[0] == plays[1]


def test_saving_and_looking_at_the_policy_to_keep_change_nothing(tmp_path):
    model = link(8, 3)

    def reload(agent):
        if agent.steps % 37:
            return agent
        assert agent.policy_to_keep.shape == (9, 2)
        agent.save(tmp_path / "agent")
        return cmdp.Agent.load(tmp_path / "agent", model, StructuredPSRL())

    _, unbroken = drive(cmdp.Agent(model, StructuredPSRL()), link_step(8), 500)
    _, broken = drive(cmdp.Agent(model, StructuredPSRL()), link_step(8), 500, between=reload)
    assert broken == unbroken


def test_the_budget_follows_measured_costs_that_the_step_function_understates():
    rng = np.random.default_rng(2)

    def measure(costs):
        return costs | {"queue": 1.2 * costs["queue"] + 0.5 + rng.normal()}

    model = link(6, 4)
    agent, _ = drive(cmdp.Agent(model, StructuredPSRL(), 20_000), link_step(6), 20_000, measure)
    assert 3.9 < agent.spent[0] / 20_000 < 4.005
    assert 1.2 * cmdp.evaluate(model, agent.policy_to_keep).costs[0] + 0.5 < 4.1


def test_a_log_alone_gives_a_policy_to_keep():
    model, rng = link(6, 3), np.random.default_rng(3)
    queues, sends = rng.integers(7, size=20_000), rng.integers(2, size=20_000)
    after = queues + rng.choice(4, 20_000, p=ARRIVALS) - sends * (rng.random(20_000) < 0.9)
    log = {"state": queues, "action": sends, "next_state": after.clip(0, 6), "reward": -sends}
    log |= {"queue": queues, "lost": after > 6}
    kept = cmdp.evaluate(model, cmdp.Agent(model, StructuredPSRL(), log=log).policy_to_keep)
    assert kept.costs[0] < 3
    assert kept.reward > cmdp.solve(link(6, 2.25)).reward  # it holds back under a quarter


def test_a_transition_that_the_structure_rules_out_is_reported():
    agent = cmdp.Agent(link(6, 3), StructuredPSRL())
    agent.act(0)
    with pytest.raises(ValueError, match="step function"):
        agent.observe(5, 0, {"queue": 0, "lost": 0})


def test_a_budget_that_cannot_be_kept_is_overspent_least():
    agent, actions = drive(cmdp.Agent(link(6, 0.1), StructuredPSRL()), link_step(6), 1000)
    assert np.mean(actions[100:]) == 1
    assert agent.policy_to_keep[:, 1] == pytest.approx(1, abs=1e-5)


def test_without_budgets_it_finds_the_best_arm():
    def step(state, arm, draw):
        return 0, draw(arm, {"a": 0.3, "b": 0.6, "c": 0.5}[arm])

    model = cmdp.CMDP.from_simulator(step, 0, ["a", "b", "c"])
    results = cmdp.simulate(model, StructuredPSRL(), 10_000, runs=3)
    assert results.visits[:, 0, 1].min() > 8500
    assert (results.policies[:, 0, 1] == 1).all()


def test_the_units_do_not_matter():
    def scaled(queue, send, draw):
        following, reward, costs = link_step(12)(queue, send, draw)
        return following, 1e-6 * reward + 5, costs | {"queue": 1e6 * costs["queue"] - 1e9}

    model = cmdp.CMDP.from_simulator(scaled, 0, [0, 1], {"queue": 3e6 - 1e9, "lost": np.inf})
    plain, other = (cmdp.simulate(m, StructuredPSRL(), 5000) for m in (link(12, 3), model))
    assert other.visits == pytest.approx(plain.visits, abs=5)


def test_without_dice_it_says_what_to_use():
    with pytest.raises(ValueError, match=r"from_simulator.*BudgetedPSRL"):
        cmdp.simulate(cmdp.envs.two_state(), StructuredPSRL(), 10)
    fixed = cmdp.CMDP.from_simulator(lambda state, action, draw: (action, state), 0, [0, 1])
    with pytest.raises(ValueError, match=r"no dice.*solve"):
        cmdp.simulate(fixed, StructuredPSRL(), 10)


def test_a_reserve_on_a_rare_cost_does_not_take_all_the_reward():
    model = systems.workshop()  # its scrap has a budget of 0.0002
    assert cmdp.simulate(model, StructuredPSRL(), 30_000, runs=4).shortfall.mean() < 1200
