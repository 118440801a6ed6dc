"""The posterior over the rows of the transition table.

To explore, each row gets the hopeful imagined step of :mod:`~cmdp.posterior.prior`. For a bound, it
gets one imagined step to the worst state instead: that is the Bayesian bootstrap, made cautious.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from cmdp._arrays import Floats, Mask
from cmdp.model import Task
from cmdp.posterior import Draw, Kernel, Sample
from cmdp.posterior.payoffs import Payoffs
from cmdp.posterior.prior import (
    COPIES,
    copied_steps,
    draw_rows,
    imagined_step,
    imagined_weight,
    steps_seen,
)
from cmdp.run import Run

CAUTION = 0.5  # the weight of the imagined step in a bound, as in the prior of Jeffreys
NAMED = 3  # pairs, in saying what was tried too little


class Rows:
    """A :class:`~cmdp.posterior.Posterior`. ``sharpness`` narrows its hopeful draws."""

    def __init__(self, task: Task, run: Run, sharpness: float = 1.0) -> None:
        self.task = task
        self.run = run
        self.sharpness = float(sharpness)
        self.payoffs = Payoffs(task, run)

    def hopeful(self, best: int, least: float) -> Draw:
        run, seen = self.run, steps_seen(self.run)
        alpha = imagined_weight(run.rng)
        landings, B = imagined_step(seen, run.visits, best, run.rng)
        kernel = draw_rows(seen, landings, alpha * B, self.sharpness, least, run.rng)
        return Draw(kernel, self.hopeful_means(alpha), {})

    def hopeful_means(self, alpha: float) -> Floats:
        """(1 + M, S, A), if ``alpha`` imagined steps paid the best reward and the least costs."""
        run, ends = self.run, self.payoffs.ends()
        if ends is None:
            return self.payoffs.stated[0]
        shares = run.rng.beta(self.sharpness * alpha, self.sharpness * np.maximum(run.visits, 1))
        shares[run.visits == 0] = 1
        upward = np.arange(len(run.ranges)) == 0
        return self.payoffs.draw(ends, shares, upward, run.rng.pareto(1), run.rng)

    def lasts(self, steps: float) -> tuple[float, Floats]:
        return steps, self.run.doubled

    def sample(self, n: int) -> Sample:
        """An untried pair is all imagined, and pays the worst that any pair could."""
        pairs, successors, counts = steps_seen(self.run)
        visits, rng = self.run.visits, np.random.default_rng(0)
        starts = pairs.searchsorted(np.arange(visits.size))
        successors = np.insert(successors, starts, -1)
        counts = np.insert(counts, starts, CAUTION).astype(np.float32)
        first = np.append(starts + np.arange(visits.size), len(counts))
        weights = rng.standard_gamma(counts, (n, len(counts)), np.float32) + np.float32(1e-30)
        shares = weights[:, first[:-1]] / np.add.reduceat(weights, first[:-1], axis=1)
        shares, ends = shares.reshape(n, 1, *visits.shape), self.payoffs.ends()
        sides, untried = [], (visits == 0) & self.familiar()[0][:, None]
        for upward, extreme in ((False, np.min), (True, np.max)):
            means = self.payoffs.stated[0]
            if ends is not None:
                means = self.payoffs.draw(ends, shares, upward, 1, rng)
            worst = extreme(means[..., self.task.allowed], axis=-1)[..., None, None]
            sides.append(np.broadcast_to(np.where(untried, worst, means), (n, *means.shape[-3:])))
        return Sample(first, successors, weights, *sides)

    def mean_kernel(self) -> Kernel:
        """The frequencies seen. An untried pair makes the moves that its action made elsewhere."""
        pairs, successors, counts = seen = steps_seen(self.run)
        visits = self.run.visits
        untried = np.flatnonzero(visits == 0)
        copied = copied_steps(seen, visits, np.full(visits.shape, 0.5))[untried]
        frequencies = counts / visits.ravel()[pairs]
        chances = np.append(frequencies, np.full(copied.size, 1 / COPIES))
        places = np.append(pairs, untried.repeat(COPIES)), np.append(successors, copied)
        kernel = sparse.csr_array((chances, places), (visits.size, len(visits)))
        return kernel.indptr, kernel.indices, kernel.data

    def familiar(self) -> tuple[Mask, Mask]:
        """The states from which the steps seen lead to the most visited one, or all were tried."""
        pairs, successors, counts = steps_seen(self.run)
        visits, allowed = self.run.visits, self.task.allowed
        S, A = visits.shape
        backwards = sparse.csr_array((counts, (successors, pairs // A)), (S, S))
        known = (allowed & (visits == 0)).sum(axis=1) == 0
        known[breadth_first_order(backwards, visits.sum(axis=1).argmax())[0]] = True
        return known, allowed & (visits > 0)

    def scarce(self, time: Floats) -> str:
        task, visits = self.task, self.run.visits
        need = task.allowed * time[:, None] / (visits + 1)
        pairs = np.argsort(-need, axis=None, kind="stable")[: min(NAMED, (need > 0).sum())]
        return ", ".join(
            f"action {task.actions[a]!r} in state {task.states[s]!r} (tries: {visits[s, a]:,.0f})"
            for s, a in zip(*np.divmod(pairs, task.n_actions), strict=True)
        )
