r"""The box that the regret theorems cover: it holds the true kernel at all times.

An entry with estimate :math:`\hat p` from N plays may be any p with

.. math:: N \, \mathrm{kl}(\hat p, p) \le \log(4 S^2 A \sqrt N / \delta),

where kl is the Kullback-Leibler divergence between two coins.
"""

import math
from collections.abc import Iterator

import numpy as np

from cmdp._arrays import Floats
from cmdp._engine.compiling import compiled, inlined
from cmdp.optimism.confidence import Box, with_axes

_NEWTON_STEPS = 6  # enough for ten digits of the radius; stopping early only widens the interval


def likelihood_box(counts: Floats, delta: float) -> Box:
    """The box for ``counts`` (S, A, S). It ever misses the truth with chance at most ``delta / 2``.

    Example:
        >>> box = cmdp.likelihood_box([[[900, 100]], [[1000, 0]]], delta=0.05)
        >>> box.low[:, 0, 1].round(3), box.high[:, 0, 1].round(3)
        (array([0.064, 0.   ]), array([0.146, 0.009]))
    """
    return next(likelihood_boxes(with_axes("counts", counts), delta))


def likelihood_boxes(counts: Floats, delta: float) -> Iterator[Box]:
    """The box each time it is asked for, as ``counts`` grows. Only rows that grew are redone."""
    low, high, plays = np.zeros(counts.shape), np.ones(counts.shape), np.zeros(counts.shape[:2])
    while True:
        _update(counts, float(delta), plays, low, high)
        yield Box(low.copy(), high.copy())


@compiled
def _update(counts: Floats, delta: float, plays: Floats, low: Floats, high: Floats) -> None:
    for s, a in np.ndindex(plays.shape):
        total = counts[s, a].sum()
        if total > plays[s, a]:
            plays[s, a], N = total, max(total, 1.0)
            level = math.log(4 * counts.size * math.sqrt(N) / delta) / N
            for j, count in enumerate(counts[s, a]):
                low[s, a, j] = 1 - _greatest(1 - count / total, level)
                high[s, a, j] = _greatest(count / total, level)


@inlined
def _greatest(q: float, level: float) -> float:
    """The greatest p with kl(q, p) <= level, by Newton's method from above.

    In u = log((1 - q) / (1 - p)) the divergence is convex, so no step passes the root.
    """
    if q == 1:
        return 1.0
    if q == 0:
        return -math.expm1(-level)
    u = (level - q * math.log(q)) / (1 - q)
    radius = math.sqrt(2 * q * (1 - q) * level) + 2 * level
    if radius < 1 - q:
        u = min(u, -math.log1p(-radius / (1 - q)))
    for _ in range(_NEWTON_STEPS):
        gap = -(1 - q) * math.expm1(-u)  # p - q
        u -= ((1 - q) * u - q * math.log1p(gap / q) - level) * (q + gap) / gap
    return min(q - (1 - q) * math.expm1(-u), 1.0)
