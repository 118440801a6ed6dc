"""The small LP that mixes a few policies, by the simplex method on a dense tableau.

It has one row for each budget and one for the total share. Its entries can differ by a factor of
1e24, as when a penalty of 1e12 meets a budget of 1e-12, and general solvers drop or refuse those.
Here an entry that cancels to rounding is set to zero, and every test is then against zero, so no
scale matters.
"""

import numpy as np

from cmdp._arrays import Floats
from cmdp._engine.compiling import compiled, helper
from cmdp._engine.tolerances import CANCELLED


@compiled
def best_shares(gains: Floats, units: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Mix J policies whose mean reward, and mean costs beyond the budgets, are ``gains``.

    Each unit over a budget is fined ``high`` (M,), and each unit under it is paid ``low`` (M,). An
    infinite fine comes first: such overspending, counted in ``units`` (M,), is made least. The
    search starts from the last policy.

    Returns:
        The shares (J,), and the weights (1 + M,) of the reward and of the costs at which no policy
        beats the mixture. The reward's is 1, or else 0 if an infinite fine can't be avoided.
    """
    J, M = len(gains), len(units)
    over, under, right = J, J + M, J + 2 * M  # where these columns begin
    tableau = np.zeros((M + 1, right + 1))  # the budgets, then the total share
    reward, overspending = np.zeros(right), np.zeros(right)  # of each column
    basis = np.zeros(M + 1, np.int64)
    tableau[M, right], basis[M] = 1, J - 1
    for j in range(J):
        reward[j], tableau[M, j] = gains[j, 0], 1
        for i in range(M):
            tableau[i, j] = gains[j, 1 + i]
    for i in range(M):
        tableau[i, over + i], tableau[i, under + i] = -1, 1
        reward[under + i] = low[i]
        if high[i] < np.inf:
            reward[over + i] = -high[i]
        else:
            overspending[over + i] = -1 / units[i]
        basis[i] = over + i if tableau[i, J - 1] > 0 else under + i
    for row in range(M, -1, -1):
        _pivot(tableau, row, basis[row])

    for _ in range(10 * tableau.size):  # a guard against cycling: every basis is a valid mixture
        kept = True
        for row in range(M + 1):
            kept &= overspending[basis[row]] * tableau[row, right] >= 0
        for row in range(M + 1):
            if kept and overspending[basis[row]]:  # it is 0, and would hide that budget's price
                basis[row] += M
                _pivot(tableau, row, basis[row])
        saved, earned = overspending.copy(), reward.copy()  # by one unit of each column
        for row in range(M + 1):
            _subtract(saved, overspending[basis[row]], tableau[row])
            _subtract(earned, reward[basis[row]], tableau[row])
        entering, most_saved, most_earned = -1, 0.0, 0.0
        for j in range(right):
            if saved[j] > most_saved or (saved[j] == most_saved and earned[j] > most_earned):
                entering, most_saved, most_earned = j, saved[j], earned[j]
        leaving, least = -1, np.inf
        for row in range(M + 1):
            speed = tableau[row, entering]
            if speed > 0 and tableau[row, right] / speed < least:
                leaving, least = row, tableau[row, right] / speed
        if entering < 0 or leaving < 0:
            break
        _pivot(tableau, leaving, entering)
        basis[leaving] = entering

    shares, weights = np.zeros(J), np.zeros(1 + M)
    weights[0] = kept
    for row in range(M + 1):
        if basis[row] < J:
            shares[basis[row]] = max(tableau[row, right], 0.0)
    for i in range(M):
        fined = high[i] < np.inf and earned[over + i] == 0
        price = high[i] if fined else low[i] - earned[under + i]
        weights[1 + i] = max(price if kept else -saved[under + i], 0.0)
    return shares, weights


@helper
def _pivot(tableau: Floats, row: int, column: int) -> None:
    pivot = tableau[row, column]
    for j in range(tableau.shape[1]):
        tableau[row, j] /= pivot
    for other in range(len(tableau)):
        if other != row:
            _subtract(tableau[other], tableau[other, column], tableau[row])


@helper
def _subtract(target: Floats, factor: float, row: Floats) -> None:
    for j in range(len(target)):
        left = target[j] - factor * row[j]
        target[j] = left if abs(left) > CANCELLED * abs(target[j]) else 0.0
