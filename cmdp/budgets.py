r"""Budgets as people state them, and the linear limits that they come to.

Planners and learners know one kind of limit: a cost's long-run average is at most its budget. The
others are of that kind too, for another cost. With :math:`\bar c` for the average of :math:`c`,

.. math::

    \bar c \ge b \iff \overline{-c} \le -b, \qquad
    \bar c \,/\, \bar d \le b \iff \overline{c - b\,d} \le 0 \quad (\bar d > 0).

So the costs that planners and learners see are a matrix times the user's. The matrix has an
inverse, which brings the results back to the user's terms.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cmdp._arrays import Floats
from cmdp._inputs.labels import (
    Labels,
    Numbering,
    has_keys,
    in_order,
    is_keyed,
    labels_met,
    listed,
    plain,
)
from cmdp._inputs.scalars import numbers


@dataclass(frozen=True)
class Limit:
    """``sign`` times a cost's average, or its ratio to that of ``per``, is at most sign * level."""

    level: float
    sign: int = 1
    per: Hashable = None

    def __str__(self) -> str:
        per = "" if self.per is None else f" per {self.per}"
        return f"at {'most' if self.sign > 0 else 'least'} {self.level:.9g}{per}"

    def __repr__(self) -> str:
        level = round(self.level, 9)
        per = "" if self.per is None else f", per={self.per!r}"
        if self.sign < 0:
            return f"at_least({level}{per})"
        return f"at_most({level}{per})" if per else str(level)


def at_most(level: float, per: Hashable = None) -> Limit:
    """A budget on a cost's long-run average, or on its ratio to the average of the cost ``per``.

    A bare number is ``at_most`` that number. A cost that only ``per`` names needs no budget.

    Example:
        >>> print(cmdp.at_most(0.02, per="calls"))
        at most 0.02 per calls
    """
    return _limit(level, 1, per)


def at_least(level: float, per: Hashable = None) -> Limit:
    """The same as :func:`at_most`, from below: a service level, an uptime or a throughput.

    Example:
        >>> {"filled": cmdp.at_least(0.95, per="demand")}
        {'filled': at_least(0.95, per='demand')}
    """
    return _limit(level, -1, per)


def _limit(level: Any, sign: int, per: Hashable) -> Limit:
    number = plain(level)
    if not isinstance(number, Real) or not sign * float(number) > -np.inf:
        raise ValueError(
            "budgets must be numbers, at_least(number) or at_most(number), one for each cost, "
            f"with inf for no limit; got {level!r}"
        )
    return Limit(float(number), sign, per)


class Limits:
    """The limits on M costs. Its methods take arrays whose last axis is the costs.

    Attributes:
        names: The M names.
        each: The M limits, as stated.
        by_name: The same, in a dictionary.
        levels: (M,) their levels.
        weights: (M, M) each linear cost, as a sum of the user's.
        bounds: (M,) the budgets of the linear costs.
        ratios: The number of each ratio's denominator, under that of its numerator.
        plain: Whether the linear costs are the user's own.
    """

    def __init__(self, names: Labels, each: list[Limit]) -> None:
        self.names, self.each = names, tuple(each)
        self.by_name = dict(zip(names, each, strict=True))
        self.levels = np.array([limit.level for limit in each])
        self.ratios = {i: self.number(x.per) for i, x in enumerate(each) if x.per is not None}
        signs = np.array([limit.sign for limit in each], float)
        self.weights, self.bounds = np.diag(signs), signs * self.levels
        for i, per in self.ratios.items():
            if self.bounds[i] < np.inf:
                self.weights[i, per] -= self.bounds[i]
                self.bounds[i] = 0
        self.bounds.flags.writeable = False
        self.plain = not self.ratios and -1 not in signs.tolist()
        ends = list(self.ratios)
        for _ in each:
            ends = [self.ratios[i] for i in ends if i in self.ratios]
        if ends:
            raise ValueError(f"budgets take cost {names[ends[0]]!r} per itself, through `per`")

    def number(self, cost: Any) -> int:
        """The position of a cost, from its name or its number."""
        if cost not in self.names and cost in range(len(self.names)):
            return int(cost)
        return Numbering("cost", self.names)(cost)

    def linear(self, costs: Any) -> Floats:
        """The linear costs, from the user's."""
        return costs @ self.weights.T

    def stated(self, linear: Any) -> Floats:
        """The user's costs, from the linear ones."""
        return linear @ np.linalg.inv(self.weights).T

    def report(self, averages: Any) -> Floats:
        """What each limit speaks of, an average or a ratio of two, from the linear averages."""
        return self.divided(self.stated(averages))

    def divided(self, averages: Floats) -> Floats:
        """The same from the averages of the user's own costs, which keeps a 0 exact."""
        shown = averages.copy()
        with np.errstate(divide="ignore", invalid="ignore"):
            shown[..., list(self.ratios)] /= shown[..., list(self.ratios.values())]
        return shown

    def refuse_undefined(self, averages: Floats) -> None:
        """Refuse an optimum that meets a limit on a ratio only because the ratio is 0/0."""
        for i in np.flatnonzero(np.isnan(self.report(averages)) & (self.bounds < np.inf)):
            per = self.names[self.ratios[int(i)]]
            raise ValueError(
                f"the best policy meets the limit on {self.names[i]!r}, {self.each[i]}, only by "
                f"having no {per!r} in the long run, which makes the ratio 0/0. Say how much there "
                f"must be, as in budgets={{{per!r}: cmdp.at_least(...)}}"
            )

    def refuse_negative(self, least: Floats) -> None:
        """Refuse a denominator that is known to go below 0, which would turn its limit round."""
        for per in self.ratios.values():
            if -np.inf < least[per] < 0:
                raise ValueError(
                    f"a budget is per {self.names[per]!r}, which can be {least[per]:g}: the "
                    "denominator of a ratio must not be negative"
                )

    def changed(self, budgets: Any) -> "Limits":
        """Other limits on the same costs. A dictionary changes only those that it names."""
        if has_keys(budgets):
            budgets = self.by_name | dict(budgets)
        return read_limits(budgets, self.names)

    def __repr__(self) -> str:
        return repr(list(self.each) if isinstance(self.names, range) else self.by_name)


def mixed_ranges(weights: Floats, ranges: Floats) -> Floats:
    """(M, 2) the least and greatest of ``weights @ x``, for x within ``ranges``, finite or not."""
    weights = weights[..., None]
    return np.sort(weights * np.where(weights == 0, 0, ranges)).sum(axis=1)


def read_limits(budgets: Any, names: Labels | None = None) -> Limits:
    """From a budget, a list or a dictionary of them. ``names`` are the costs', if they have any."""
    if isinstance(budgets, Limits):
        budgets = budgets.each if isinstance(budgets.names, range) else budgets.by_name
    if not has_keys(budgets):
        row: Any = [] if budgets is None else np.atleast_1d(np.array(budgets, object))
        fits = names is not None and len(names) == len(row)
        budgets = dict(zip(names, row, strict=True) if names and fits else enumerate(row))
    given = {name: x if isinstance(x, Limit) else at_most(x) for name, x in budgets.items()}
    for limit in list(given.values()):
        if limit.per is not None:
            given.setdefault(limit.per, Limit(np.inf))
    names = labels_met(given) if names is None else names
    if set(given) != set(names):
        raise ValueError(
            f"budgets name {listed(tuple(given))}, but the costs are {listed(names)}: "
            "give one budget for each cost, and inf for no limit"
        )
    return Limits(names, [given[name] for name in names])


def read_prices(multipliers: Any, cost_names: Labels) -> Floats:
    """(M,): a price of at least 0 for each cost, in order or by name."""
    if is_keyed(multipliers):
        multipliers = in_order("multipliers", multipliers, "cost", cost_names)
    prices = np.atleast_1d(numbers("multipliers", multipliers))
    if prices.shape != (len(cost_names),) or not (np.isfinite(prices) & (prices >= 0)).all():
        raise ValueError(f"multipliers must be {len(cost_names)} numbers, each >= 0; got {prices}")
    return prices
