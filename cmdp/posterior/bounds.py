"""Bounds on what a fixed policy earns and spends, from draws of a posterior.

To bound one average on one side, the chain starts in the familiar state where that signal's bias is
worst, and each row's imagined step leads there too. On the way it may pass through the worst of
the unfamiliar states. Where nothing is imagined and the start hardly matters, the chain starts in
the most visited state. The bound is a quantile of the policy's long-run average over the draws. It
is Bayesian: how often it holds is measured, and not proved.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.window import Evaluator
from cmdp.posterior import Posterior

FOR_EVER = 1e7  # steps that stand for the long run, and leave the values nine digits
DISCOUNT = FOR_EVER / (FOR_EVER + 1)
DRAWS = 99  # the fifth worst of them is passed by a hundredth draw 5 times in 100
SHORT = 1000  # steps: a start that matters for no longer moves no average by 1e-4 of its size
BATCH = 4_000_000  # entries of the draws that are held in double precision at one time
LEAST_RANK = 2  # a high confidence takes more draws, so that no bound rests on the very worst


class Bounds:
    """Judges any number of policies by the same draws.

    The chance of error, 1 - ``confidence``, is divided among the limited costs, so that their
    bounds hold together.

    Attributes:
        low: (1 + M, S, A) the mean of the draws' payoffs, if what was imagined pays the least.
        high: The same, if it pays the most.
    """

    def __init__(self, posterior: Posterior, confidence: float) -> None:
        error = (1 - confidence) / max(np.isfinite(posterior.task.budgets).sum(), 1)
        n = max(DRAWS, math.ceil(LEAST_RANK / error) - 1)
        self.rank = math.floor((n + 1) * error + 1e-9)
        self.sample = sample = posterior.sample(n)
        self.low, self.high = sample.low.mean(axis=0), sample.high.mean(axis=0)

        visits = posterior.run.visits
        self.start = visits.sum(axis=1) / visits.sum()
        self.familiar = posterior.familiar()[0]
        self.first = sample.first.astype(np.uint32)
        self.pairs = np.repeat(np.arange(visits.size), np.diff(sample.first))
        self.tried = visits.ravel()[self.pairs] > 0
        self.own = self.pairs // posterior.task.n_actions
        weights = sample.weights.mean(axis=0, dtype=float, keepdims=True)
        self.staying = self.first, self._sent_to(self.own), _normalised(self.pairs, weights)
        self.question: Any = None
        self.weights = _normalised(self.pairs, sample.weights)

    def estimate(self, policy: Floats) -> tuple[Floats, Floats]:
        """The occupancy (S, A) and the averages (1 + M,), if each imagined step stays put."""
        means = (self.low + self.high) / 2
        occupancy = Evaluator(self.start, DISCOUNT, means[:0])(self.staying, policy).T * policy
        return occupancy, np.tensordot(means, occupancy)

    def draws(self, policy: Floats, k: int, upward: bool) -> tuple[Floats, Floats]:
        """The averages (n, 1 + M) where what was imagined raises or lowers signal k.

        With them comes the mean share of time (S,) in each state.
        """
        harm = self.high[k] if upward else -self.low[k]
        evaluate = Evaluator(self.start, DISCOUNT, harm[None])
        evaluate(self.staying, policy)
        values = evaluate.values[0]
        worst = np.where(self._reached(policy), values, -np.inf).argmax()
        places = np.append(worst, np.flatnonzero(~self.familiar))
        outside = places[(harm * policy).sum(axis=1)[places].argmax()]
        home, imagined = self.start.argmax(), self.sample.successors.min() < 0
        if not imagined and values[worst] - values[home] < SHORT * evaluate.sizes[0]:
            worst = outside = home  # one set of long runs then serves each signal
        time = self._long_runs(policy, worst, outside)
        occupancy = (time.repeat(policy.shape[1], axis=1) * policy.ravel())[:, None]
        means = self.sample.high if upward else self.sample.low
        return np.vecdot(means.reshape(*means.shape[:2], -1), occupancy), time.mean(axis=0)

    def _long_runs(self, policy: Floats, worst: Any, outside: Any) -> Floats:
        """(n, S): each draw's share of time in each state. The last answer is kept."""
        if self.question != (question := (policy.tobytes(), worst, outside)):
            columns = self._sent_to(np.where(self.tried, outside, worst))
            evaluate = Evaluator(1.0 * (np.arange(len(policy)) == worst), DISCOUNT, self.low[:0])
            batches = np.array_split(self.weights, min(1 + self.weights.size // BATCH, DRAWS))
            times = [evaluate((self.first, columns, x.astype(float)), policy) for x in batches]
            self.question, self.answer = question, np.vstack(times)
        return self.answer

    def quantile(self, values: Floats, upward: bool) -> float:
        """The upper or the lower bound that ``values`` (n,) give."""
        return np.sort(values)[-self.rank if upward else self.rank - 1]

    def _reached(self, policy: Floats) -> Mask:
        """(S,): the familiar states that the policy can reach from those seen, however seldom."""
        if self.start[self.familiar].all():
            return self.familiar
        played, S = policy.ravel()[self.pairs] > 0, len(policy)
        steps = self.own[played].astype(np.int32), self.staying[1][played].astype(np.int32)
        graph = sparse.csr_array((np.ones(played.sum()), steps), (S, S))
        distances = dijkstra(graph, indices=np.flatnonzero(self.start), min_only=True)
        return self.familiar & (distances < np.inf)

    def _sent_to(self, states: Any) -> Ints:
        successors = self.sample.successors.astype(np.int64)
        return np.where(successors < 0, states, successors).astype(np.uint32)


def _normalised(pairs: Ints, weights: Floats) -> Floats:
    """``weights`` (n, E), over the sum of each pair's, in place."""
    for row in weights:
        row /= np.bincount(pairs, row).take(pairs)
    return weights
