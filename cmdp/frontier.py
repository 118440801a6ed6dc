r"""What a budget buys: the best reward, as a function of one budget.

Every policy is a point: its average cost and its average reward. Mixing policies fills in the lines
between their points, so the best reward is a concave curve of straight pieces. Its corners are the
policies that are best for :math:`r - \lambda c` at some price :math:`\lambda`.

Given two points of the curve, take the slope of their chord as the price. The best policy at that
price is the point that lies highest above the chord. If it is on the chord, the curve is straight
there. If not, it divides the stretch in two (Aneja and Nair, 1979).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cmdp import _wording
from cmdp._arrays import Floats
from cmdp._engine.jobs import question
from cmdp._engine.tolerances import ROUNDING, SAME_AVERAGE
from cmdp.chains import cost_weights, limited_per
from cmdp.model import CMDP
from cmdp.planning import best_per, solve_lp, units


@dataclass(frozen=True, eq=False, repr=False)
class Frontier:
    """The best reward against one budget. ``np.interp(b, budgets, rewards)`` reads it at ``b``.

    Attributes:
        budgets: The corners, rising. One end is the tightest budget that can be met, and at the
            other the budget stops binding.
        rewards: The best reward at each.
        labels: What the budgets and the rewards measure, as text.
    """

    budgets: Floats
    rewards: Floats
    labels: tuple[str, str]

    def __repr__(self) -> str:
        n = len(self.budgets)
        ends = (f"{self.rewards[i] + 0:.6g} at {self.budgets[i] + 0:.6g}" for i in (0, -1))
        return f"Frontier({n:,} corner{'s' * (n > 1)}, from {' to '.join(ends)})"


class Point(NamedTuple):
    """The averages (cost, reward) of a policy, and by how much rounding may have moved each."""

    at: Floats
    error: Floats


@question
def frontier(
    model: CMDP,
    cost: Any = 0,
    tolerance: float = 1e-6,
    *,
    discount: float | None = None,
    per: Any = None,
) -> Frontier:
    """The reward that :func:`solve` finds at every value of one budget. The others stay in force.

    Args:
        model: Its limit on ``cost`` says which way the budget points, and whether it is a ratio.
        cost: A cost's name or number.
        tolerance: Corners are left out while the curve stays within this share of its range of
            rewards. With 0 they are all found.
        discount: As for :func:`solve`.
        per: As for :func:`solve`.

    Raises:
        InfeasibleError: No policy meets the other budgets.
        ValueError: The budget is a ratio, and its denominator depends on the policy. Such a curve
            is not made of straight pieces.

    Example:
        >>> cmdp.frontier(cmdp.envs.two_state())  # the reward is the cost, from 1/2 to 8/13
        Frontier(2 corners, from 0.5 at 0.5 to 0.615385 at 0.615385)
    """
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and less than 1; got {tolerance!r}")
    k = model.limits.number(cost)
    name, limit = model.cost_names[k], model.limits.each[k]
    free = limited_per(model.with_budgets({name: np.inf}), per, discount)
    if per is not None and model.limits.number(per) == k:
        raise ValueError(f"the curve is per {name!r}, so it must be against another cost")
    optimum = solve_lp(free, discount, per)

    def best(weights: Floats, axes: Floats) -> Point:
        """The policy with the greatest weighted sum of ``axes``, which are sums of the signals."""
        nonlocal optimum
        optimum = best_per(free, per, optimum, weights @ axes)
        unit = units(free, per, optimum)
        rounding = SAME_AVERAGE * optimum.sizes + ROUNDING * np.abs(optimum.means)
        return Point(axes @ optimum.means / unit, np.abs(axes) @ rounding / unit)

    scale = limit.sign  # a limit from below is a budget on the cost's negative
    if limit.per is not None:
        below = cost_weights(free, limit.per)[None]
        least, most = best(-np.ones(1), below), best(np.ones(1), below)
        if not (least.at > 0 and most.at - least.at <= most.error):
            raise ValueError(
                f"{limit.per!r} averages from {least.at[0]:.6g} to {most.at[0]:.6g}, depending on "
                f"the policy, so the curve against {name!r} per {limit.per!r} has no straight "
                f"pieces: call solve at the levels of interest, or pass per={limit.per!r}"
            )
        scale *= most.at[0]
    axes = np.array([cost_weights(free, k) / scale, np.eye(1 + model.n_costs)[0]])
    costs, rewards = corners(partial(best, axes=axes), tolerance)[:: limit.sign].T
    model._check_budgets(
        ({name: replace(limit, level=limit.sign * c)} for c in costs), discount, per
    )
    labels = _wording.curve_labels(model, k, per)
    return Frontier(limit.sign * costs + 0, rewards, labels)


def corners(best: Callable[[Floats], Point], tolerance: float) -> Floats:
    """(N, 2) by rising cost, given the ``best`` point for weights on the cost and the reward.

    The two end pieces are found whatever the tolerance, so that the ends are exact.
    """
    ahead = [best(np.array([0.0, 1.0]))]  # the points still to be joined, with the next one last
    found = [best(np.array([-1.0, 0.0]))]
    while ahead:
        left, right = found[-1], ahead[-1]
        spent, gained = step = right.at - left.at
        spends, gains = step > left.error + right.error
        if not gains:
            ahead.pop()
        elif not spends:
            found[-1] = ahead.pop()
        else:
            weights = np.array([-gained / spent, 1.0])
            middle = best(weights)
            rounding = np.abs(weights) @ (left.error + middle.error)
            is_end = len(found) == 1 or len(ahead) == 1
            allowed = 0 if is_end else tolerance * (ahead[0].at - found[0].at)[1]
            if weights @ (middle.at - left.at) > max(rounding, allowed):
                ahead.append(middle)
                continue
            if len(found) > 1 and weights @ (left.at - found[-2].at) <= rounding:
                found.pop()  # it lies within a straight piece
            found.append(ahead.pop())
    return np.array([point.at for point in found])
