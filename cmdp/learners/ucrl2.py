r"""UCRL2 (Jaksch, Ortner and Auer, 2010): optimism with no regard for costs.

With :math:`n = \max(1, N(s, a))` at time t, the plausible rewards and rows lie within

.. math:: \sqrt{7 \log(2SAt / \delta) / (2n)} \quad\text{and}\quad
          \sqrt{14 S \log(2At / \delta) / n}

of their estimates, the rows in L1 distance. As in the paper, a reward gets its bonus even when a
table states it. Observed rewards may span more than their means do, so they also get the radius of
:mod:`~cmdp.learners.signals`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmdp._inputs.scalars import between
from cmdp.learners import Episode
from cmdp.learners.signals import Signals
from cmdp.model import Task
from cmdp.optimism.confidence import Ball, estimate
from cmdp.optimism.evi import extended_value_iteration
from cmdp.run import Run


@dataclass(frozen=True)
class UCRL2:
    """Plays the best policy of the best plausible model until some count doubles.

    Its notes for :func:`~cmdp.trace` are ``radius`` (S, A) and the optimistic ``gain``, in [0, 1].
    It needs no horizon.

    Args:
        delta: The probability with which the confidence sets may fail.
    """

    delta: float = 0.05

    def __post_init__(self) -> None:
        between("delta", self.delta, 0, 1)

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        S, A = task.n_states, task.n_actions
        signals = Signals(task, run)
        while True:
            # 1. Estimate.
            t, N = run.visits.sum() + 1, np.maximum(run.visits, 1)
            radius = np.sqrt(14 * S * math.log(2 * A * t / self.delta) / N)
            ball = Ball(estimate(run.counts), radius)
            bonus = np.sqrt(3.5 * math.log(2 * S * A * t / self.delta) / N)
            means = signals.optimistic().rewards
            rewards = np.minimum(means + bonus, means.max(initial=1))
            # 2. Plan.
            gain, _, policy, _ = extended_value_iteration(
                rewards, ball, tolerance=t**-0.5, allowed=task.allowed
            )
            # 3. Act.
            notes = {"radius": radius, "gain": gain}
            yield Episode(policy, stop_before=run.visits + N, notes=notes)
