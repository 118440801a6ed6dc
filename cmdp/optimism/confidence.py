r"""Confidence sets for transitions, and the inner maximum :math:`\max_p p \cdot h` over them.

A learner comes here in every episode, and on small tables a compiled loop is quicker than NumPy.
Compiled code trusts its shapes, so every public function checks them first.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import compiled, inlined

# A row's entries sum to 1 only to a few roundings. Handing out less would open paths by accident.
ROW_ROUNDING = 1e-15

# A kernel that was computed from a set's own bounds may miss them by this much.
MEMBERSHIP = 1e-12

# A power that should be whole, such as 1e5 ** 0.2, can come out just above it, and be rounded up.
POWER_ROUNDING = 1e-9


class Box(NamedTuple):
    """The kernels p with ``low <= p <= high``, entry by entry. Both are (S, A, S)."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, centre: ArrayLike, radius: ArrayLike) -> "Box":
        """The kernels within ``radius``, a number, (S, A) or (S, A, S), of ``centre``."""
        centre, radius = with_axes("centre", centre), np.asarray(radius, float, "C")
        shape, pairs = centre.shape, centre.shape[:2]
        box = cls(np.empty(shape), np.empty(shape))
        widths = radius if radius.ndim else np.full(pairs, radius)
        fits = widths.shape in (pairs, (*pairs, 1), shape)
        if fits and _widen(centre, widths.reshape(*pairs, -1), *box):
            return box
        raise ValueError(
            f"radius must be >= 0, and a number or of shape {pairs} or {shape}; "
            f"got shape {radius.shape} with least entry {radius.min(initial=np.inf)}"
        )

    def contains(self, kernel: ArrayLike) -> bool:
        """Whether ``kernel`` (S, A, S) is in the set."""
        p = shaped("kernel", kernel, np.shape(self.low))
        return bool(np.maximum(self.low - p, p - self.high).max() <= MEMBERSHIP)


@compiled
def _widen(centre: Floats, radius: Floats, low: Floats, high: Floats) -> bool:
    """Set the bounds, within [0, 1], and say whether every radius is >= 0.

    The radius has one entry for each pair, or for each entry of the centre.
    """
    valid, stride = True, int(radius.shape[2] > 1)
    for s, a in np.ndindex(centre.shape[:2]):
        for j in range(centre.shape[2]):
            width = radius[s, a, j * stride]
            valid &= width >= 0
            low[s, a, j] = max(centre[s, a, j] - width, 0.0)
            high[s, a, j] = min(centre[s, a, j] + width, 1.0)
    return valid


class Ball(NamedTuple):
    """The kernels whose rows are within L1 distance ``radius`` (S, A) of ``centre`` (S, A, S)."""

    centre: Floats
    radius: Floats

    def contains(self, kernel: ArrayLike) -> bool:
        """Whether ``kernel`` (S, A, S) is in the set."""
        p = shaped("kernel", kernel, np.shape(self.centre))
        return bool((np.abs(p - self.centre).sum(axis=2) - self.radius).max() <= MEMBERSHIP)


def estimate(counts: ArrayLike) -> Floats:
    """(S, A, S): the observed frequencies of the next states; uniform where a pair is untried."""
    rows = with_axes("counts", counts).copy()
    _normalise(rows)
    return rows


@compiled
def _normalise(rows: Floats) -> None:
    for s, a in np.ndindex(rows.shape[:2]):
        total = rows[s, a].sum()
        for j in range(rows.shape[2]):
            rows[s, a, j] = rows[s, a, j] / total if total else 1 / rows.shape[2]


def episode_length(horizon: float, alpha: float = 1 / 3) -> int:
    r""":math:`L = \lceil T^\alpha \rceil`."""
    return math.ceil(horizon**alpha - POWER_ROUNDING)


def radius(visits: ArrayLike, horizon: float, states: int, actions: int, b: float = 2) -> Floats:
    r""":math:`\epsilon = \sqrt{2 \log(T^b S A) / \max(1, N)}`, for each count N in ``visits``."""
    level = b * math.log(horizon) + math.log(states * actions)
    return np.sqrt(2 * level / np.maximum(visits, 1.0))


def bernstein_box(counts: Floats, level: float) -> Box:
    """The box around the estimate whose radius has the shape of Bernstein's inequality."""
    p = estimate(counts)
    return Box.around(p, _bernstein_radius(counts, p, level))


@compiled
def _bernstein_radius(counts: Floats, p: Floats, level: float) -> Floats:
    widths = np.empty(p.shape)
    for s, a in np.ndindex(p.shape[:2]):
        w = level / max(counts[s, a].sum(), 1.0)
        for j, q in enumerate(p[s, a]):
            widths[s, a, j] = math.sqrt(2 * q * (1 - q) * w) + w
    return widths


def inner_maximum(plausible: Box | Ball, values: ArrayLike) -> Floats:
    """(S, A, S): for each pair, the plausible row p with the greatest ``p @ values``.

    Rank the states by value. In a box, give each its least probability, and hand out the rest to
    the best states first. In a ball, move half the radius to the best state from the worst ones.

    Example:
        >>> ball = cmdp.Ball(np.array([[[0.5, 0.3, 0.2]]]), np.array([[0.4]]))
        >>> cmdp.inner_maximum(ball, np.array([0.0, 1.0, 2.0]))
        array([[[0.3, 0.3, 0.4]]])
    """
    low, high, lifts = set_bounds(plausible)
    order = np.argsort(-shaped("values", values, low.shape[2:]), kind="stable")
    return _best_rows(low, high, lifts, order)


@compiled
def _best_rows(low: Floats, high: Floats, lifts: Floats, order: Ints) -> Floats:
    rows = np.empty(low.shape)
    for (s, a), lift in np.ndenumerate(lifts):
        best_row(low, high, s, a, lift, order, rows[s, a])
    return rows


@inlined
def best_row(
    low: Floats, high: Floats, s: int, a: int, lift: float, order: Ints, row: Floats
) -> None:
    """Give each state its least probability, then hand out the rest in this ``order``.

    The first state may pass its upper bound by ``lift``. The values matter only through their
    order, so one sort serves every pair.
    """
    spare = 1.0
    for j in range(len(row)):
        row[j] = low[s, a, j]
        spare -= row[j]
    for place in range(len(row)):
        if spare <= ROW_ROUNDING:
            break
        j = order[place]
        extra = min(spare, high[s, a, j] - row[j] + lift)
        row[j] += extra
        spare, lift = spare - extra, 0.0


@inlined
def rank(values: Floats, order: Ints) -> None:
    """Sort the states in ``order`` by falling value. Insertion is quick on a nearly sorted list."""
    for i in range(1, len(order)):
        state, place = order[i], i
        while place and values[order[place - 1]] < values[state]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = state


def set_bounds(plausible: Any) -> tuple[Floats, Floats, Floats]:
    """The bounds (S, A, S) and the lifts (S, A) with which :func:`best_row` searches a set.

    A ball's best row lies between 0 and its centre, but for the best state's half of the radius.
    """
    if isinstance(plausible, Ball):
        centre, radius = with_axes("the ball's centre", plausible.centre), plausible.radius
        pairs = centre.shape[:2]
        radius = radius if np.ndim(radius) else np.full(pairs, radius)
        return np.zeros(centre.shape), centre, shaped("the ball's radius", radius, pairs) / 2
    shape = with_axes("the set", getattr(plausible, "low", plausible)).shape
    return *box_bounds(plausible, shape), np.zeros(shape[:2])


def box_bounds(box: Any, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The bounds of a box, which must have this shape."""
    if not isinstance(box, Box):
        raise ValueError(
            f"expected a cmdp.Box; got {type(box).__name__}. A known kernel p is Box(p, p)"
        )
    return shaped("the box's low", box.low, shape), shaped("the box's high", box.high, shape)


def shaped(name: str, value: Any, shape: tuple[int, ...], kind: type = float) -> Floats:
    """``value`` as an array, which must have this shape. One that already fits is not copied."""
    array: Floats = np.asarray(value, kind, "C")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}")
    return array


def with_axes(name: str, value: Any, axes: str = "SAS") -> Floats:
    """``value`` as an array of floats, with an axis for each letter."""
    array = np.asarray(value, float, "C")
    if array.ndim != len(axes) or array.size == 0:
        raise ValueError(
            f"{name} has shape {array.shape}; expected ({', '.join(axes)}). "
            "For a chain, which has one action, pass x[:, None]"
        )
    return array
