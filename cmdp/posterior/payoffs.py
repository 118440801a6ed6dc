r"""The mean rewards and costs, as far as a run shows them.

A task confines each mean to an interval: a table's entry, the payoffs that a step function allows,
or the stated range. An interval that the observations refute is dropped. Within it, the mean of N
observations with mean :math:`\bar x` and standard deviation :math:`s` is drawn as

.. math:: \tilde x = \bar x + s\, \xi / \sqrt{N + 1} + w\, (x^* - \bar x).

Here :math:`\xi` is standard normal, and w is the random share of one imagined observation
:math:`x^*`, at one end of the interval. That term stands for the rare value not yet seen.
"""

import math
from typing import Any

import numpy as np

from cmdp._arrays import Floats, Mask
from cmdp._engine.compiling import compiled
from cmdp.model import Task
from cmdp.run import Run

ROUNDING = 1e-8  # a sum of n payoffs is off by up to n roundings: this share, for 1e8 steps


class Payoffs:
    """What a task says of its means, and what a run, read afresh at each call, adds to that.

    Attributes:
        stated: (2, 1 + M, S, A) the least and the greatest that the task allows each mean to be.
    """

    def __init__(self, task: Task, run: Run) -> None:
        self.run = run
        ends = np.tile(task.ranges.T[..., None], task.allowed.size)
        if task.known:
            ends[:] = task.signals.reshape(ends.shape[1:])
        elif task.structure is not None:
            offered = np.flatnonzero(task.allowed)
            for end, extreme in zip(ends, (np.minimum, np.maximum), strict=True):
                found = extreme.reduceat(task.structure.signals, task.structure.first[offered])
                end[:, offered] = found.T
        self.stated = ends.reshape(2, -1, *task.allowed.shape)
        self.is_table = np.array_equal(*self.stated[:, :, task.allowed])

    def ends(self) -> Floats | None:
        """The ``stated`` ends, less the refuted ones; or ``None`` if they give every mean."""
        wrong = refuted(self.stated, self.run)
        if self.is_table and not np.count_nonzero(wrong):
            return None
        return np.where(wrong[:, None, None], [[[[-np.inf]]], [[[np.inf]]]], self.stated)

    def draw(
        self, ends: Floats, shares: Floats, upward: Any, beyond: float, rng: np.random.Generator
    ) -> Floats:
        """Means (..., 1 + M, S, A) within ``ends``, for ``shares`` of an imagined observation.

        That is the greatest possible value of the signals marked ``upward`` (1 + M,), and the least
        of the others. With no end stated, it passes the extreme seen by ``beyond`` times as much as
        that passes the median of the means.
        """
        run = self.run
        means, variances = moments(run)
        median = np.median(means[:, (run.visits > 0) | ~run.visits.any()], axis=1)
        extreme = np.where(upward, run.ranges[:, 1], run.ranges[:, 0])
        gap = np.abs(extreme - median)
        for wider in (run.ranges[:, 1] - run.ranges[:, 0], 1):  # 1 if nothing has varied yet
            gap = np.where(gap > ROUNDING * np.abs(extreme), gap, wider)
        unbounded = extreme + beyond * np.where(upward, gap, -gap)
        imagined = np.where(np.reshape(upward, (-1, 1, 1)), ends[1], ends[0])
        imagined = np.where(np.isfinite(imagined), imagined, unbounded[:, None, None])

        noise = rng.standard_normal(np.broadcast_shapes(shares.shape, means.shape))
        errors = np.sqrt(variances / (run.visits + 1)) * noise
        return np.clip(means + errors + shares * (imagined - means), *ends)


def moments(run: Run) -> tuple[Floats, Floats]:
    """The observed means and variances (1 + M, S, A); zero where a pair is untried."""
    n = np.maximum(run.visits, 1.0)
    means = run.totals.transpose(2, 0, 1) / n
    second = run.squares.transpose(2, 0, 1) / n
    variances = second - means**2
    return means, np.where(variances > ROUNDING * second, variances, 0.0)


def refuted(ends: Floats, run: Run) -> Mask:
    """(1 + M,): whether some observed mean lies outside its ``ends`` by over Bernstein's bound."""
    return _refuted(ends, run.totals, run.squares, run.visits, run.ranges)


@compiled
def _refuted(ends: Floats, totals: Floats, squares: Floats, visits: Floats, ranges: Floats) -> Mask:
    S, A, K = totals.shape
    steps, found = 0.0, np.zeros(K, np.bool_)
    for s in range(S):
        for a in range(A):
            steps += visits[s, a]
    level = 2 * math.log(steps + 2) + math.log(S * A)
    for s in range(S):
        for a in range(A):
            for k in range(K if visits[s, a] else 0):
                n, total = visits[s, a], totals[s, a, k]
                miss = max(n * ends[0, k, s, a] - total, total - n * ends[1, k, s, a])
                miss -= (ranges[k, 1] - ranges[k, 0]) * level
                if miss > ROUNDING * abs(total):
                    found[k] |= miss * miss > 2 * (squares[s, a, k] - total * total / n) * level
    return found


def affordable(harms: Floats, allowed: Mask, room: Floats) -> Mask:
    """(S, A): the allowed actions whose ``harms`` (K, S, A) pass a state's least by at most room.

    A state with no such action keeps them all.
    """
    harms = np.where(allowed, harms, np.inf).T.copy()  # NumPy is slow along a short last axis
    within = (harms - harms.min(axis=0) <= room).all(axis=2) & allowed.T
    return np.where(within.any(axis=0), within, allowed.T).T.copy()
