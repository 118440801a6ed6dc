r"""The optimistic problem written out as one LP.

The product :math:`z(s, a, s') = \mu(s, a) p'(s' \mid s, a)` makes every constraint linear: flow
balance, total mass 1, the budgets, and
:math:`\text{low} \cdot \mu \le z \le \text{high} \cdot \mu`.
With :math:`S^2 A` variables this is slow. It is the reference for :class:`~cmdp.Planner`, and takes
over whenever that cannot certify its answer.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cmdp._arrays import Floats, Mask
from cmdp.optimism.confidence import Box, box_bounds, shaped, with_axes

# HiGHS reads a coefficient of 1e-9 as zero, and its flows below that size are noise. Its answers
# can hinge on a probability only if that is well above both.
HIGHS_ZERO = 1e-9
HIGHS_LEAST_PROBABILITY = 1e-7

# A policy earns its plan if each average is right to this share of the amounts that it adds up.
EARNED = 1e-7


def lifted_lp(
    box: Box,
    rewards: Floats,
    costs: Floats,
    budgets: Floats,
    allowed: Mask,
    fine: float = np.inf,
    tolerance: float = 1e-10,
) -> Any:
    """Return ``scipy.optimize.linprog``'s result; the optimistic reward is ``-result.fun``.

    The variables are mu (S*A), z (S*A*S), and the amounts (M) by which the budgets are exceeded.
    The first M inequalities are the budgets.

    Args:
        box: The plausible kernels.
        rewards: (S, A).
        costs: (M, S, A).
        budgets: (M,).
        allowed: (S, A) the actions to consider.
        fine: The price of overspending: the reward lost for each unit by which a budget is
            exceeded. The default, ``inf``, makes the budgets hard limits.
        tolerance: For feasibility. At HiGHS's own default of 1e-7, the optimum of a slowly mixing
            model can be off by 1e-5.

    Raises:
        ValueError: Some states are joined only by probabilities below 1e-7, which HiGHS may read
            as zero, or a budget is too small beside its costs for HiGHS to keep it.
            :func:`~cmdp.solve_optimistic` has no such limits.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    rewards, costs, budgets = checked_tables(rewards, costs, budgets, allowed)
    M, S, A = costs.shape
    low, high = box_bounds(box, (S, A, S))
    if classes(high >= HIGHS_LEAST_PROBABILITY, rewards) > classes(high > 0, rewards):
        raise ValueError(
            f"some states are joined only by probabilities below {HIGHS_LEAST_PROBABILITY:g}, "
            "the least scale that lifted_lp resolves: use solve_optimistic"
        )
    # HiGHS's tolerances are absolute, so each table goes to it in units of its usual entry.
    unit, units = _usual(rewards), np.array([_usual(cost) for cost in costs])
    costs, budgets = costs.reshape(M, S * A) / units[:, None], budgets / units
    program = lifted_program(low, high, rewards / unit, costs, budgets, fine * units / unit)
    found = linprog(**program, options={"primal_feasibility_tolerance": tolerance})
    if not found.success:
        return found
    paid, excess = costs * found.x[: S * A], found.x[len(found.x) - M :]
    if (paid.sum(axis=1) - excess > budgets + EARNED * np.abs(paid).sum(axis=1)).any():
        raise ValueError("a budget is too small for lifted_lp to resolve: use solve_optimistic")
    found.fun *= unit
    excess *= units
    found.slack[:M] *= units
    found.eqlin.marginals *= unit
    found.ineqlin.marginals *= unit
    found.ineqlin.marginals[:M] /= units
    return found


def lifted_program(
    low: Floats, high: Floats, rewards: Floats, costs: Floats, budgets: Floats, fine: Any
) -> dict[str, Any]:
    """The LP as the arguments of ``linprog``. The costs are (M, S*A), and a reward may be -inf."""
    (S, A, _), M = low.shape, len(budgets)
    eye = sparse.eye_array
    row_sum = sparse.kron(eye(S * A), np.ones((1, S)))  # z summed over s'
    inflow = sparse.kron(np.ones((1, S * A)), eye(S))  # z summed over (s, a)
    outflow = sparse.kron(eye(S), np.ones((1, A)))  # mu summed over a
    # The three columns are mu, z and the overspending.
    equalities = [
        [-eye(S * A), row_sum, None],  # z sums to mu
        [-outflow, inflow, None],  # flow balance
        [np.ones((1, S * A)), None, np.zeros((1, M))],  # total mass
    ]
    inequalities = [
        [costs, None, -eye(M)],  # the budgets
        [-row_sum.T.multiply(high.reshape(-1, 1)), eye(S * A * S), None],  # z <= high mu
        [row_sum.T.multiply(low.reshape(-1, 1)), -eye(S * A * S), None],  # z >= low mu
    ]
    objective = np.r_[rewards.ravel(), np.zeros(S * A * S), np.full(M, -fine)]
    held_at_zero = np.isinf(objective)
    return {
        "c": np.where(held_at_zero, 0, -objective),
        "A_ub": sparse.block_array(inequalities),
        "b_ub": np.r_[budgets.clip(max=np.finfo(float).max), np.zeros(2 * S * A * S)],
        "A_eq": sparse.block_array(equalities),
        "b_eq": np.r_[np.zeros(S * A + S), 1],
        "bounds": np.c_[np.zeros(len(objective)), np.where(held_at_zero, 0, np.inf)],
    }


def checked_tables(rewards: Any, costs: Any, budgets: Any, allowed: Any) -> tuple[Floats, ...]:
    """The rewards, costs and budgets, checked to agree. A barred pair earns -inf at no cost."""
    rewards, budgets = with_axes("rewards", rewards, "SA"), np.array(budgets, float).ravel()
    costs = shaped("costs", costs, (len(budgets), *rewards.shape))
    allowed = shaped("allowed", allowed, rewards.shape, bool)
    return np.where(allowed, rewards, -np.inf), np.where(allowed, costs, 0), budgets


def classes(moves: Mask, rewards: Floats) -> int:
    """The number of communicating classes, with these ``moves`` (S, A, S) and no barred pair."""
    links = moves.any(axis=1, where=rewards[..., None] > -np.inf)
    return connected_components(links, connection="strong")[0]


def _usual(table: Floats) -> float:
    sizes = np.abs(table[np.isfinite(table) & (table != 0)])
    return np.median(sizes) if sizes.size else 1.0
