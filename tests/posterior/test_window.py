"""The warm-started planner, against the occupancy LP written out for SciPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import cmdp
from cmdp._engine.window import Evaluator, plan_window


def random_kernel(rng, states, actions, kind):
    """Rows of a few moves: to anywhere, to neighbours, to one state, or on with a rare reset."""
    width = 1 if kind == "deterministic" else 4
    here = np.repeat(np.arange(states), actions)[:, None]
    columns = rng.integers(states, size=(states * actions, width))
    if kind in ("near", "reset"):
        columns = (here + rng.integers(-2, 3, columns.shape)).clip(0, states - 1)
    weights = rng.dirichlet(np.full(width, 0.5), states * actions)
    if kind == "reset":
        columns[:, 0] = 0
        weights[:, 0] *= 0.05
        weights /= weights.sum(axis=1, keepdims=True)
    return np.arange(0, columns.size + 1, width), columns.ravel(), weights.ravel()


def flow_matrix(kernel, allowed, window):
    states, actions = allowed.shape
    moves = sparse.csr_array(kernel[::-1], (states * actions, states))
    leaving = sparse.kron(sparse.eye(states), np.ones((1, actions)))
    return (leaving - window / (window + 1) * moves.T).tocsr()


def lp_optimum(kernel, signals, allowed, budgets, state, window):
    """The best reward within the budgets, or None."""
    flow = flow_matrix(kernel, allowed, window)
    tables = signals.reshape(1 + len(budgets), -1)
    solution = linprog(  # in expected visits, since occupancies are too small for the tolerances
        -tables[0],
        A_ub=tables[1:],
        b_ub=budgets * (window + 1),
        A_eq=flow,
        b_eq=np.eye(len(allowed))[state],
        bounds=[(0, None if ok else 0) for ok in allowed.ravel()],
    )
    return -solution.fun / (window + 1) if solution.success else None


@pytest.mark.parametrize("kind", ["far", "near", "deterministic", "reset"])
@pytest.mark.parametrize("n_costs", [0, 1, 2, 4])
def test_the_policy_earns_the_optimum_from_any_warm_start(kind, n_costs):
    rng = np.random.default_rng(n_costs)
    for states in (1, 5, 40, 150):
        memory = {}
        for window in (1, 30, 1e4):
            allowed = rng.random((states, 3)) < 0.8
            allowed[np.arange(states), rng.integers(3, size=states)] = True
            kernel = random_kernel(rng, states, 3, kind)
            signals = rng.random((1 + n_costs, states, 3))
            budgets = rng.uniform(0.1, 0.7, n_costs)
            problem = (kernel, signals, allowed, budgets, rng.integers(states), window)
            plan = plan_window(*problem[:4], np.ones(n_costs), *problem[4:], memory)

            spread = sparse.block_diag(plan.policy[:, :, None]).toarray()
            restart = np.eye(states)[problem[4]] / (window + 1)
            occupancy = spread @ np.linalg.solve(
                flow_matrix(kernel, allowed, window) @ spread, restart
            )
            reward, *costs = signals.reshape(1 + n_costs, -1) @ occupancy
            assert not plan.policy[~allowed].any()
            assert plan.occupancy.ravel() == pytest.approx(occupancy, abs=1e-4)
            best = lp_optimum(*problem)
            if best is not None:
                assert (costs <= budgets + 1e-5).all()
                assert reward == pytest.approx(best, abs=1e-5 * (1 + plan.multipliers.sum()))
            else:  # nothing spends clearly less of the broken budgets, and no more of the others
                less = np.where(costs > budgets, np.subtract(costs, 1e-4), budgets)
                assert lp_optimum(kernel, signals, allowed, less, *problem[4:]) is None


def test_a_long_window_gives_the_long_run_plan():
    model = cmdp.envs.two_constraint_link()
    kernel = (model.kernel.indptr, model.kernel.indices, model.kernel.data)
    plan = plan_window(kernel, model.signals, model.allowed, model.budgets, np.ones(2), 0, 1e7, {})
    exact = cmdp.solve(model)
    assert plan.occupancy == pytest.approx(exact.occupancy, abs=1e-4)
    assert plan.multipliers == pytest.approx(exact.multipliers, rel=1e-3)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("tie", [0, 1e-5, 1e-12])
def test_no_unit_near_tie_or_huge_entry_changes_the_plan(unit, tie):
    link, copies = cmdp.envs.wireless(), [0, 1, 0, 0, 0]
    kernel = sparse.csr_array(link.transitions[:, copies].reshape(-1, 7))
    signals = (
        link.signals[:, :, copies] + np.array([[0, 0, -tie, -1e14, 0], [0, 0, 0, 0, 1e14]])[:, None]
    )
    signals[1] *= unit
    rows, allowed = (kernel.indptr, kernel.indices, kernel.data), np.ones((7, 5), bool)
    plan = plan_window(rows, signals, allowed, link.budgets * unit, np.ones(1), 0, 1e7, {})
    averages = np.tensordot(signals, plan.occupancy) / [1, unit]
    assert averages == pytest.approx([cmdp.solve(link).reward, 4.5], abs=1e-4)


def test_where_a_budget_cannot_be_met_the_reward_still_breaks_ties():
    kernel = np.arange(4), np.zeros(3, int), np.ones(3)
    signals = np.array([[[0.0, 1, 2]], [[1, 1, 2]]])
    plan = plan_window(kernel, signals, np.ones((1, 3), bool), np.zeros(1), np.ones(1), 0, 100, {})
    assert plan.policy[0] == pytest.approx([0, 1, 0], abs=1e-5)


@pytest.mark.parametrize("patience", [60, 1])  # with 1, every guide fails
@pytest.mark.parametrize(("states", "width"), [(8, 3), (200, 4), (120, 60)])
def test_values_and_times_match_a_dense_solve(states, width, patience, monkeypatch):
    monkeypatch.setattr("cmdp._engine.window.PATIENCE", patience)
    rng, discount = np.random.default_rng(states), 0.999
    first = np.arange(0, 2 * states * width + 1, width, np.uint32)
    columns = rng.integers(states, size=first[-1], dtype=np.uint32)
    chances = rng.dirichlet(np.ones(width), (3, 2 * states)).reshape(3, -1)
    start, signals = rng.dirichlet(np.ones(states)), rng.normal(size=(2, states, 2))
    evaluate = Evaluator(start, discount, signals)
    for policy in rng.dirichlet(np.ones(2), (2, states)):
        times = evaluate((first, columns, chances), policy)
        for time, row in zip(times, chances, strict=True):
            kernel = sparse.csr_array((row, columns, first), (2 * states, states)).toarray()
            P = np.einsum("sa,say->sy", policy, kernel.reshape(states, 2, states))
            inverse = np.linalg.inv(np.eye(states) - discount * P)
            assert time == pytest.approx((1 - discount) * start @ inverse, abs=1e-8)
        values = (signals * policy).sum(axis=2) @ inverse.T
        assert evaluate.values == pytest.approx(values, abs=1e-4)
    assert evaluate.drops or patience == 1 or states == 8  # the larger ones were iterated
