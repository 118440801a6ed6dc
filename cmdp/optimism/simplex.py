r"""The optimistic LP, by the simplex method with columns generated on demand.

The LP has S + M rows: total mass (in place of state 0's balance, which the others imply), the flow
balance of each other state, and the budgets. A column is a pair together with one corner of that
pair's box. There are too many to list, but given the duals :math:`(g, h, \lambda)` a pair's best
corner is the inner maximum, with reduced cost

.. math:: r(s, a) - \lambda \cdot c(s, a) + \max_p p \cdot h - h(s) - g.

A basis is remembered as its pairs and the rankings that chose their corners, so that it can start
the next solve after the boxes have moved. Nearly reducible models can upset the pivoting, so every
answer is certified by its residual and its duality gap, or else reported as ``UNSURE``.
"""

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import compiled, inlined
from cmdp.optimism.confidence import best_row, rank

OPTIMAL, INFEASIBLE, UNSURE = 0, 1, 2

# A unit column that must end at zero. The pairs are numbered next, then slacks, then overdrafts.
ARTIFICIAL = -1

_CANDIDATES = 32  # columns to price before taking the best so far

# The tolerances are for rewards and costs that span about 1. A basic value may pass zero by
# OVERSHOOT in one pivot, so that the ratio test can prefer a large pivot; ten such passes still
# count as feasible.
OVERSHOOT = 1e-10
FEASIBLE = 10 * OVERSHOOT

# Dividing by a smaller pivot would leave under half the digits of the inverse.
LEAST_PIVOT = 1e-9

# A remembered column is dropped unless it is this far from depending on the others, since a warm
# start is worth less than a well-conditioned basis.
INDEPENDENT = 1e-7

# A column enters if it gains more than this, plus the rounding of a sum of biases.
LEAST_GAIN = 1e-10
BIAS_ROUNDING = 1e-14

# The residual and the duality gap of an answer that is accepted: ten times FEASIBLE.
CERTIFIED = 1e-8

# Mass below this in a basic solution is a rounded zero, and must not decide a policy.
ROUNDED_MASS = 1e-13


@compiled
def simplex(
    low: Floats,
    high: Floats,
    objective: Floats,
    costs: Floats,
    budgets: Floats,
    basis: Ints,
    rankings: Ints,
    mass: Floats,
    duals: Floats,
    occupancy: Floats,
) -> int:
    """Maximise from the remembered ``basis``, which is updated in place.

    Args:
        low: (S, A, S) the boxes' lower bounds.
        high: (S, A, S) their upper bounds.
        objective: (S*A + 2M,) for the pairs, the slacks and the overdrafts; -inf bars a column.
        costs: (M, S*A + 2M) the same columns' entries in the budgets' rows.
        budgets: (M,).
        basis: (S + M,) the basic columns.
        rankings: (S + M, S) the ranking behind each basic pair's corner.
        mass: (S + M,) receives the values of the basic columns.
        duals: (S + M,) receives g, then h(1) to h(S - 1), then the multipliers.
        occupancy: (S, A) zeros, to which the solution is added.
    """
    (S, A), n = occupancy.shape, len(basis)
    target = np.zeros(n)
    target[0] = 1
    for i, budget in enumerate(budgets):
        target[S + i] = min(budget, 2 * costs[i].max())  # any limit above every cost is no limit
    columns, inverse = _restore(low, high, costs, target, basis, rankings)
    x, order = inverse[n], rankings[0].copy()
    worth, column, direction, h = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(S)
    resume = 0
    for _ in range(200 + 60 * n):  # far more pivots than a solve takes, unless it cycles
        feasible = _basic_worth(objective, basis, x, worth)
        for j in range(n):
            dual = 0.0
            for i in range(n):
                dual += inverse[j, i] * worth[i]
            duals[j] = dual
        for j in range(1, S):
            h[j] = duals[j]
        rank(h, order)
        entering, resume = _price(
            low, high, objective, costs, duals, h, order, column[:S], feasible, resume
        )
        if entering < 0:
            break
        _express(low, high, costs, entering, order, inverse, column, direction)
        leaving = _ratio_test(basis, x, direction)
        if leaving < 0:
            break
        _pivot(inverse, columns, rankings, leaving, direction, column, order)
        basis[leaving] = entering
    if entering >= 0 or not _certified(columns, x, worth, duals, target):
        return UNSURE
    for i, k in enumerate(basis):
        mass[i] = x[i]
        if 0 <= k < S * A and x[i] > ROUNDED_MASS:
            occupancy[divmod(k, A)] += x[i]
    return OPTIMAL if feasible else INFEASIBLE


@inlined
def _express(
    low: Floats,
    high: Floats,
    costs: Floats,
    k: int,
    order: Ints,
    inverse: Floats,
    column: Floats,
    direction: Floats,
) -> None:
    """Set ``column`` to column k, and ``direction`` to the same in terms of the basis."""
    column[:] = direction[:] = 0
    S, A, _ = low.shape
    s, a = divmod(k, A)
    if s < S:
        best_row(low, high, s, a, 0.0, order, column[:S])
        for j in range(S):
            column[j] = (j == s) - column[j]
        column[0] = 1
    for i in range(len(costs)):
        column[S + i] = costs[i, k]
    for j in range(len(column)):
        entry = column[j]
        if entry != 0:
            for i in range(len(column)):
                direction[i] += entry * inverse[j, i]


@compiled
def _restore(
    low: Floats, high: Floats, costs: Floats, target: Floats, basis: Ints, rankings: Ints
) -> tuple[Floats, Floats]:
    """Pivot the remembered columns into an artificial basis, dropping any that are dependent.

    Row j of ``inverse`` is column j of the basis's inverse, and its last row is the solution.
    """
    n = len(basis)
    wanted, orders = basis.copy(), rankings.copy()
    columns, inverse = np.zeros((n, n)), np.zeros((n + 1, n))
    column, direction = np.zeros(n), np.zeros(n)
    for i in range(n):
        basis[i], columns[i, i], inverse[i, i], inverse[n, i] = ARTIFICIAL, 1, 1, target[i]
    for j in range(n):
        if wanted[j] != ARTIFICIAL:
            _express(low, high, costs, wanted[j], orders[j], inverse, column, direction)
            place, size = -1, INDEPENDENT
            for i in range(n):
                if basis[i] == ARTIFICIAL and abs(direction[i]) > size:
                    place, size = i, abs(direction[i])
            if place >= 0:
                _pivot(inverse, columns, rankings, place, direction, column, orders[j])
                basis[place] = wanted[j]
    return columns, inverse


@inlined
def _basic_worth(objective: Floats, basis: Ints, x: Floats, worth: Floats) -> bool:
    """Set the objective of the basic columns: the true one if feasible, else to become feasible."""
    feasible = True
    for i in range(len(x)):
        worth[i] = 0
        if x[i] < -FEASIBLE or (basis[i] == ARTIFICIAL and x[i] > FEASIBLE):
            worth[i], feasible = (1 if x[i] < 0 else -1), False
    if feasible:
        for i in range(len(x)):
            worth[i] = 0 if basis[i] == ARTIFICIAL else objective[basis[i]]
    return feasible


@inlined
def _price(
    low: Floats,
    high: Floats,
    objective: Floats,
    costs: Floats,
    duals: Floats,
    h: Floats,
    order: Ints,
    row: Floats,
    feasible: bool,
    k: int,
) -> tuple[int, int]:
    """The best of the next few improving columns after k, or -1; and where to resume."""
    S, A, _ = low.shape
    top = h[order[0]]
    entering, best = -1, LEAST_GAIN + BIAS_ROUNDING * (top - h[order[-1]])
    for tried in range(len(objective)):
        if entering >= 0 and tried >= _CANDIDATES:
            break
        k = k + 1 if k + 1 < len(objective) else 0
        if objective[k] == -np.inf:
            continue
        s, a = divmod(k, A)
        reduced = objective[k] if feasible else 0.0
        if s < S:
            reduced -= duals[0] + h[s]
        for i in range(len(costs)):
            reduced -= duals[S + i] * costs[i, k]
        if s < S and reduced + top > best:  # otherwise no row could make it the best
            best_row(low, high, s, a, 0.0, order, row)
            for j in range(S):
                reduced += row[j] * h[j]
        if reduced > best:
            entering, best = k, reduced
    return entering, k


@inlined
def _ratio_test(basis: Ints, x: Floats, direction: Floats) -> int:
    """Of the basic columns that reach zero about first, the one with the largest pivot (Harris)."""
    longest, leaving, size = np.inf, -1, LEAST_PIVOT
    for choosing in range(2):
        for i in range(len(x)):
            speed = abs(direction[i])
            distance = x[i] if direction[i] > 0 else -x[i]
            free_to_rise = direction[i] < 0 and basis[i] != ARTIFICIAL and x[i] >= -FEASIBLE
            if speed <= LEAST_PIVOT or free_to_rise or distance < -FEASIBLE:
                continue
            if not choosing:
                longest = min(longest, (max(distance, 0) + OVERSHOOT) / speed)
            elif distance / speed <= longest and speed > size:
                leaving, size = i, speed
    if leaving >= 0 and x[leaving] * direction[leaving] < 0:
        x[leaving] = 0  # never step backwards
    return leaving


@inlined
def _pivot(
    inverse: Floats,
    columns: Floats,
    rankings: Ints,
    place: int,
    direction: Floats,
    column: Floats,
    order: Ints,
) -> None:
    for j in range(len(inverse)):
        step = inverse[j, place] / direction[place]
        if step != 0:
            for i in range(len(direction)):
                inverse[j, i] -= step * direction[i]
            inverse[j, place] = step
    for i in range(len(column)):
        columns[place, i] = column[i]
    for j in range(len(order)):
        rankings[place, j] = order[j]


@inlined
def _certified(columns: Floats, x: Floats, worth: Floats, duals: Floats, target: Floats) -> bool:
    """Whether the solution meets the constraints and the dual bound, whatever the pivots did."""
    gap = 0.0
    for j in range(len(x)):
        residual = target[j]
        for i in range(len(x)):
            residual -= x[i] * columns[i, j]
        if not abs(residual) < CERTIFIED:
            return False
        gap += duals[j] * target[j] - worth[j] * x[j]
    return abs(gap) < CERTIFIED
