"""The long run of one Markov chain, which may be periodic and have many closed classes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.elimination import (
    CHEAP,
    SMALL,
    WORK_LIMIT,
    Factors,
    factorise,
    sparse_order,
)
from cmdp._engine.chains.iteration import Iteration, UnsettledError, wander
from cmdp._engine.chains.moves import HALT, Hints, Moves, best_of
from cmdp._engine.chains.structure import Components, downstream_order
from cmdp._engine.compiling import compiled
from cmdp._engine.tolerances import (
    GREATEST_TOTAL,
    LAW_RESIDUAL,
    LIGHT_ANCHOR,
    LONGEST_ITERATED,
    RARE_SIGNAL,
    TAIL_RESIDUAL,
    TIME_RESIDUAL,
)

# The guides to iteration, from the cheapest: the share of a row below which a new move is left out,
# and the iterations allowed. The first suits chains that mix quickly, and the others grids.
_GUIDES = ((np.inf, 50), (3e-3, 60), (3e-4, 60))
_WALK = 3  # steps for each state of a class, in search of its anchor


class Chain:
    """A chain on S states. Everything is computed when it is first asked for.

    Each closed class has an *anchor*, a state that is visited about as often as any. A question is
    answered in two passages: the way in to the classes, and the way round them to their anchors.

    Attributes:
        label: (S,) each state's closed class, from 0 up to ``n_classes``; -1 if it is transient.
    """

    def __init__(self, moves: Moves, hints: Hints | None = None) -> None:
        self.moves, self.hints = moves, hints or Hints()
        components = Components.of(moves)
        self.label = components.numbered(components.closed)
        self.n_classes = int(self.label.max()) + 1
        order, self._closed = downstream_order(moves, components.label), self.label >= 0
        self._circulating = order[(self._closed & (moves.first[1:] > moves.first[:-1]))[order]]
        self._iterated = False
        self._way_in = _Passage(moves, order, self._closed, False, self.hints)
        last = np.zeros(self.n_classes + 1, int)
        last[self.label[order]] = order
        self._anchor_at(last[:-1])

    def halted(self, stop: Mask) -> "Chain":
        """The same chain, except that it stays for ever in the states ``stop``."""
        states = np.arange(len(stop))
        return Chain(self.moves.select(np.where(stop, HALT, states), states, states))

    @cached_property
    def law(self) -> Floats:
        """(S,): each state's stationary probability within its closed class."""
        if self._circulating.size and self._way_round.cheap is None:
            self._iterated = True
            last = np.zeros(len(self.label)) if self.hints.law is None else self.hints.law
            steps = _WALK * np.bincount(self.label[self._circulating], minlength=self.n_classes)
            self._anchor_by(wander(*self.moves, self._heaviest(last), steps))
            self.hints.law = self._find_law(LAW_RESIDUAL)
            return self.hints.law
        return self._find_law(0.0)

    @cached_property
    def anchors(self) -> Ints:
        """The anchor of each closed class."""
        if self._circulating.size:
            self._anchor_by(self.law)
        return self._anchors

    def sharpen(self, signals: Floats | None = None) -> None:
        """Make the law exact in its rare states too.

        Given ``signals`` (K, S), that is done only if one of them lies in those states.
        """
        law = self.law
        if not self._iterated:
            return
        if signals is not None:
            sizes = np.abs(signals) * self._closed
            if (sizes @ law >= RARE_SIGNAL * sizes.max(axis=1)).all():
                return
        self.law = self._find_law(TAIL_RESIDUAL)

    def means(self, signal: Floats) -> Floats:
        """(K, classes): the long-run average of ``signal`` (K, S) in each closed class."""
        return _means(self.label, self.law, signal, np.zeros((len(signal), self.n_classes)))

    def gains(self, signal: Floats) -> Floats:
        """(S,): the long-run average of ``signal`` (S,) from each state."""
        [means] = self.means(signal[None])
        if means.min() == means.max():
            return np.full(len(signal), means[0])
        return self.final(means)

    def final(self, values: Floats) -> Floats:
        """(S,): the mean, from each state, of the value of the class in which the chain ends."""
        return self._entered(np.zeros(len(self.label)), values[self.label])

    def totals(
        self, signal: Floats, error: Floats | float = 0.0, guess: Floats | None = None
    ) -> Floats:
        """(S,): the expected sum of ``signal`` (S,) before the arrival at an anchor.

        A signal within ``error`` of it will do. A sum too great for a float is infinite if the
        signal has one sign, and capped otherwise.
        """
        inside = np.zeros(len(signal))
        guess = inside if guess is None else guess
        if self._circulating.size:
            circling = signal.copy()
            circling[self.anchors] = 0
            anchored = guess - guess[self.anchors][self.label]
            inside = self._way_round.ask("totals", circling, error, anchored)
        return self._entered(signal, inside, error, guess)

    def bias(
        self, excess: Floats, error: Floats | float = 0.0, guess: Floats | None = None
    ) -> Floats:
        """(S,): the total of ``excess`` (S,), a signal less its gain. It averages to 0."""
        totals = self.totals(excess, error, guess)
        if not self._circulating.size:
            return totals
        return totals - self.gains(totals)

    def rough_times(self) -> Floats:
        """(S,): the mean number of steps to an anchor, to within TIME_RESIDUAL."""
        found = self.hints.times.get(True)  # by the last iteration round the classes, if any
        return self.totals(np.ones(len(self.label)), TIME_RESIDUAL, found)

    def visits(self, entering: Floats) -> tuple[Floats, Floats]:
        """From the initial law ``entering`` (S,): the expected visits to each transient state (S,),
        and the probability of ending in each closed class."""
        if entering[~self._closed].any():
            entering = self._way_in.ask("visits", entering)
        return np.where(self._closed, 0, entering), np.bincount(self.label + 1, entering)[1:]

    def limit(self, start: Floats) -> Floats:
        """(S,): the long-run share of time in each state, from the initial law ``start``."""
        if self.n_classes == 1:
            return self.law
        return self.law * self.visits(start)[1][self.label]

    def _entered(
        self,
        signal: Floats,
        inside: Floats,
        error: Floats | float = 0.0,
        guess: Floats | None = None,
    ) -> Floats:
        """``inside`` in the classes; elsewhere its mean on arrival, plus ``signal`` until then."""
        if self._closed.all():
            return inside
        right = np.where(self._closed, inside.clip(-GREATEST_TOTAL, GREATEST_TOTAL), signal)
        guess = right if guess is None else np.where(self._closed, right, guess)
        return np.where(self._closed, inside, self._way_in.ask("totals", right, error, guess))

    def _find_law(self, error: float) -> Floats:
        law, states = 1.0 * self._closed, self._circulating
        if states.size:
            label = self.label[states]
            weights = self._way_round.ask("law", self.label, error)[states]
            law[states] = weights / np.bincount(label, weights)[label]
        return law

    def _heaviest(self, weights: Floats) -> Ints:
        return best_of(weights, self.label, self.n_classes)

    def _anchor_by(self, weights: Floats) -> None:
        heaviest = self._heaviest(weights)
        if (weights[self._anchors] < LIGHT_ANCHOR * weights[heaviest]).any():
            self._anchor_at(heaviest)

    def _anchor_at(self, anchors: Ints) -> None:
        ends = np.zeros(len(self.label), bool)
        ends[anchors], self._anchors = True, anchors
        self._way_round = _Passage(self.moves, self._circulating, ends, True, self.hints)


@dataclass(eq=False)
class _Passage:
    """A chain on ``states``, which it never leaves, up to its arrival at one of the ``ends`` (S,).

    It is eliminated if that is cheap, or else iterated with ever finer guides, or else eliminated
    after all. If it ``returns``, each closed class has one end, whose own moves lead round again.
    """

    moves: Moves
    states: Ints
    ends: Mask
    returns: bool
    hints: Hints
    solver: Factors | Iteration | None = None

    @cached_property
    def cheap(self) -> Factors | None:
        """The factors in the given order, if the chain is small or that creates few new moves."""
        self._arrange(self.states)
        return factorise(self.arranged, limit=np.inf if len(self.states) <= SMALL else CHEAP)

    def ask(self, question: str, *given: Any) -> Floats:
        """(S,): the answer of the first solver that vouches for it. Arrays given are (S,) too."""
        while True:
            with suppress(UnsettledError):
                self.solver = self.solver or self.cheap or self._next_solver()
                local = (x[self.states] if isinstance(x, np.ndarray) else x for x in given)
                answer = np.zeros(len(self.ends))
                answer[self.states] = getattr(self.solver, question)(*local)
                return answer
            self.solver = None
            self.hints.guides[self.returns] += 1

    def _arrange(self, order: Ints) -> None:
        is_end = self.ends[order]
        self.states = order[is_end.argsort(kind="stable")]
        self.passing = len(order) - int(np.count_nonzero(is_end))
        moves = self.moves.arranged(self.states)
        self.arranged = moves if self.returns else moves.before(self.passing)

    def _next_solver(self) -> Factors | Iteration:
        guide = self.hints.guides[self.returns]
        if guide < len(_GUIDES):
            times = self.hints.times.setdefault(self.returns, np.zeros(len(self.ends)))
            solver = Iteration(self.arranged, self.passing, times[self.states], *_GUIDES[guide])
            times[self.states] = solver.times
            return solver
        self._arrange(self.states[sparse_order(self.arranged)])
        factors = factorise(self.arranged)
        if factors is None:
            raise ValueError(
                f"this chain of {len(self.states):,} states mixes too slowly to iterate, and is "
                f"too interconnected to eliminate within the limit of {WORK_LIMIT:.0e} operations"
            )
        ones = np.ones(len(self.states))
        mixes = factors.totals(ones, 0.0, ones).max() < LONGEST_ITERATED  # and so may the next one
        self.hints.guides[self.returns] = len(_GUIDES) - int(mixes)
        return factors


@compiled
def _means(label: Ints, law: Floats, signals: Floats, means: Floats) -> Floats:
    for k in range(len(signals)):
        for s in range(len(law)):
            if law[s]:
                means[k, label[s]] += law[s] * signals[k, s]
    return means


def one_hot(state: int, states: int) -> Floats:
    """(S,): the law that is sure of ``state``."""
    law = np.zeros(states)
    law[state] = 1
    return law
