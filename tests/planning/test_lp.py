import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import cmdp
from benchmarks.families import sparse_model, tandem
from tests.samples import awkward_model, brute_force, earned_reward, plain_lp

pytestmark = pytest.mark.filterwarnings("ignore:this plan needs")


@pytest.mark.parametrize("seed", range(120))
def test_equals_brute_force(seed):
    model = awkward_model(seed, states=4)
    assert earned_reward(model) == approx(brute_force(model), abs=1e-7)


@pytest.mark.parametrize("seed", range(100))
def test_equals_storm(seed):
    pytest.importorskip("stormpy", reason="install the 'storm' extra for this oracle")
    from benchmarks import storm

    model = awkward_model(seed)
    # Storm takes a precision only for queries with a constraint, so add one that cannot bind.
    asked = model if model.n_costs else model.replace(costs=model.rewards, budgets=2)
    assert earned_reward(model) == approx(storm.load(asked, 1e-8)(), abs=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_relabelling_rescaling_and_loosening(seed):
    model = awkward_model(seed, costs=2)
    reward, order = earned_reward(model), np.random.default_rng(seed).permutation(model.n_states)
    relabelled = cmdp.CMDP(
        model.transitions[order][:, ::-1][..., order],
        model.rewards[order, ::-1],
        model.costs[::-1, order, ::-1],
        model.budgets[::-1],
        start=order.argmin(),
        allowed=model.allowed[order, ::-1],
    )
    assert earned_reward(relabelled) == approx(reward, abs=1e-8)
    rescaled = model.replace(
        rewards=1e6 * model.rewards - 5e6, costs=1e-6 * model.costs, budgets=1e-6 * model.budgets
    )
    if reward is None:
        assert earned_reward(rescaled) is None
    else:
        assert earned_reward(rescaled) == approx(1e6 * reward - 5e6, abs=0.01)
        assert earned_reward(model.replace(budgets=model.budgets + 0.03)) >= reward - 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_multipliers_are_prices_and_close_the_duality_gap(seed):
    model = cmdp.envs.random_ergodic(6, 3, 2, seed)
    plan = cmdp.solve(model)
    assert cmdp.dual_function(model, plan.multipliers) == approx(plan.reward, abs=1e-9)
    assert cmdp.dual_function(model, plan.multipliers + 0.1) > plan.reward
    for step, price in zip(1e-6 * np.eye(2), plan.multipliers, strict=True):
        looser = cmdp.solve(model.replace(budgets=model.budgets + step))
        assert (looser.reward - plan.reward) / 1e-6 == approx(price, abs=1e-5)


@pytest.mark.parametrize("costs", [0, 1, 3, 7, 40])
def test_iterative_path_equals_the_plain_lp(costs):
    model = cmdp.CMDP(*sparse_model(300, costs))
    found = plain_lp(model)
    assert earned_reward(model) == approx(-found.fun, abs=1e-8)
    assert cmdp.solve(model).multipliers == approx(-found.ineqlin.marginals, abs=1e-4)


def test_units_do_not_change_the_policy():
    model = cmdp.envs.wireless()
    scaled = model.replace(rewards=1e6 + model.rewards, costs=model.costs * 1e-6, budgets=4.5e-6)
    assert cmdp.solve(scaled).policy == approx(cmdp.solve(model).policy, abs=1e-8)
    assert cmdp.solve(scaled).multipliers == approx(1e6 * cmdp.solve(model).multipliers)


@pytest.mark.parametrize("seed", range(10))
def test_a_huge_penalty_acts_like_a_missing_action(seed):
    model = cmdp.envs.random_ergodic(8, 4, 1, seed)
    allowed = np.arange(4) != np.random.default_rng(seed).integers(4, size=(8, 1))
    penalised = model.replace(rewards=np.where(allowed, model.rewards, -1e9))
    assert earned_reward(penalised) == approx(
        earned_reward(model.replace(allowed=allowed)), abs=1e-6
    )


@pytest.mark.parametrize("penalty", [1e9, 1e12])
@pytest.mark.parametrize("seed", range(20))
def test_a_huge_cost_does_not_loosen_its_budget(seed, penalty):
    model = cmdp.envs.random_ergodic(4, 4, 1, seed)
    allowed = np.arange(4) != np.random.default_rng(seed).integers(4, size=(4, 1))
    model = model.replace(budgets=model.budgets + 0.02)
    penalised = model.replace(costs=np.where(allowed, model.costs, penalty))
    expected = earned_reward(model.replace(allowed=allowed))
    assert earned_reward(penalised) == approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="too much for double precision"):
        cmdp.solve(model.replace(costs=np.where(allowed, model.costs, penalty**2)))


@pytest.mark.parametrize("loss_rate", [1e-6, 1e-9, 1e-12])
def test_a_tiny_budget_is_kept_to_many_digits(loss_rate):
    model = cmdp.envs.wireless(
        100, np.inf, powers=(0, 0.5, 1), delivery=(0, 0.7, 0.95), drop_budget=loss_rate
    )
    plan = cmdp.solve(model)
    assert cmdp.evaluate(model, plan.policy).costs[1] / loss_rate == approx(1, abs=1e-5)
    assert cmdp.dual_function(model, plan.multipliers) == approx(plan.reward, abs=1e-6)


def test_a_tiny_constant_cost_can_be_infeasible():
    with pytest.raises(cmdp.InfeasibleError):
        cmdp.solve(cmdp.CMDP([[[1], [1]]], [0, 1], [2e-9, 2e-9], 1e-9))


def test_degenerate_sizes_and_budgets():
    assert earned_reward(cmdp.CMDP([[[1], [1]]], [[1, 3]], [[0, 1]], 0.25)) == approx(1.5)
    assert earned_reward(cmdp.CMDP([[[1]]], [2], [1], 1)) == 2
    assert earned_reward(cmdp.envs.two_state(budget=0.5)) == approx(0.5)
    free = cmdp.solve(cmdp.envs.two_state(budget=np.inf))
    assert (free.reward, *free.multipliers) == approx((8 / 13, 0))


def test_infeasible_names_the_least_costs():
    with pytest.raises(cmdp.InfeasibleError, match=r"least achievable.*\[0\.809728787\]"):
        cmdp.solve(cmdp.envs.wireless(budget=0.8))
    with pytest.raises(cmdp.InfeasibleError, match=r"taken alone, is \[0, 0\]"):
        cmdp.solve(cmdp.CMDP([[[1], [1]]], [0], [[[0, 1]], [[1, 0]]], [0.4, 0.4]))


def test_a_large_sparse_model_is_never_made_dense():
    import tracemalloc

    arguments = sparse_model(10_000)
    cmdp.solve(cmdp.CMDP(*sparse_model(200)))  # compile before measuring
    tracemalloc.start()
    model = cmdp.CMDP(*arguments)
    plan = cmdp.solve(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # one dense (S, S) table would take 800 MB
    assert cmdp.evaluate(model, plan.policy).costs == approx([0.5], abs=1e-8)
    assert cmdp.dual_function(model, plan.multipliers) == approx(plan.reward, abs=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_many_budgets_equal_brute_force(seed):
    model = awkward_model(seed, states=4, costs=8)
    model = model.replace(budgets=model.budgets + 0.04 * (seed % 4))
    assert earned_reward(model) == approx(brute_force(model), abs=1e-7)


@pytest.mark.parametrize("seed", [*range(40), 95, 210, 249, 375, 395])
def test_budgets_that_leave_no_room_equal_the_plain_lp(seed):
    """Each pair belongs to a group, and the groups' shares of the time must add up to 1."""
    rng = np.random.default_rng(seed)
    S, A = rng.integers(2, 9), rng.integers(2, 7)
    model, G = cmdp.envs.random_ergodic(S, A, 1, seed), rng.integers(2, 9)
    group = rng.integers(G, size=(S, A)) if seed % 2 else np.tile(np.arange(A), (S, 1)) % G
    costs = 1.0 * (group == np.arange(G)[:, None, None])
    costs = costs if seed % 3 else np.r_[costs, -costs[:2]]
    policy = rng.dirichlet(np.ones(A), S) if seed % 5 else np.eye(A)[rng.integers(A, size=S)]
    budgets = (costs * cmdp.evaluate(model, policy).occupancy).sum(axis=(1, 2))
    model = cmdp.CMDP(model.transitions, model.rewards, costs, budgets)
    assert cmdp.solve(model).reward == approx(-plain_lp(model).fun, abs=1e-6)


def test_queues_in_tandem_equal_the_plain_lp():
    model = cmdp.CMDP(*tandem(2, 30, 6))
    found = plain_lp(model)
    assert earned_reward(model) == approx(-found.fun, abs=1e-5)  # HiGHS drops the law's tail


@pytest.mark.parametrize("levels", [60, 80])
def test_a_large_model_divides_its_time_between_two_distant_places(levels):
    """A walk drifts down or up. An unrelated chain beside it makes the model dear to eliminate."""
    height = np.linspace(0, 1, levels)
    down, up = (np.eye(levels)[(np.arange(levels) + d).clip(0, levels - 1)] for d in (-1, 1))
    walks = [sparse.csr_array(rise * up + (1 - rise) * down) for rise in (0.2, 0.8)]
    beside, heights = sparse_model(20, actions=1)[0], np.repeat(height, 20)
    large = cmdp.CMDP([sparse.kron(walk, beside) for walk in walks], heights**2, heights, 0.5)
    alone = cmdp.solve(cmdp.CMDP(walks, height**2, height, 0.5))
    earned = cmdp.evaluate(large, cmdp.solve(large).policy)
    assert earned.reward == approx(alone.reward, rel=1e-6)
    assert earned.costs == approx([0.5], rel=1e-6)
