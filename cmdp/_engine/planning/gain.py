"""The deterministic policy with the best gain for a weighted sum of signals, in any model.

Every run ends up in an end component. So find the best gain inside each, by policy iteration, and
then decide which of them to settle in and which to pass through.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.moves import HALT, Choices, Moves, best_of, played
from cmdp._engine.chains.structure import distances, end_components, head_for
from cmdp._engine.planning.policy_iteration import (
    Goal,
    Policy,
    Progress,
    best_totals,
    first_guess,
    improved,
    margins,
)
from cmdp._engine.planning.problem import LongRun
from cmdp._engine.tolerances import OPTIMALITY, ROUNDING

_PLAIN_STEPS = 6  # most searches are over by then
_FIRST_LEAP = 16  # moves, about as far as a plain step reaches


class Vertex(NamedTuple):
    """A policy's long run from the start.

    Attributes:
        averages: (K,) the long-run average of each signal.
        sizes: (K,) the same for their absolute values.
        used: The rows that are played in the long run.
        mass: The share of time on each of those.
        policy: Makes the policy, as probabilities (R,). Few vertices are ever asked for it.
    """

    averages: Floats
    sizes: Floats
    used: Ints
    mass: Floats
    policy: Callable[[], Floats]

    @classmethod
    def of(cls, run: LongRun) -> "Vertex":
        """From a policy that has been evaluated."""
        used = np.flatnonzero(run.occupancy)
        return cls(run.averages, run.sizes, used, run.occupancy[used], run.policy.copy)


class _Appraisal(NamedTuple):
    """A policy's gain and size in each end component, its bias (S,), and the goal that they set."""

    gains: Floats
    sizes: Floats
    bias: Floats
    goal: Goal


class Junctions(NamedTuple):
    """The model with each end component shrunk to one node, where one may stop for good.

    To stop in component m is to move to node m, which has no rows. No policy can circle for ever.

    Attributes:
        node: (S,) each state's node.
        origin: The model's row for each of these rows, or HALT for a stop.
        stops: The row that stops in each component.
    """

    choices: Choices
    node: Ints
    origin: Ints
    stops: Ints

    @classmethod
    def of(cls, model: Choices, usable: Mask, component: Ints, inside: Mask) -> "Junctions":
        """From the end components of the ``usable`` rows."""
        states, count = model.n_states, int(component.max()) + 1
        heads = best_of(np.zeros(states), component, count)
        head = np.where(component >= 0, heads[component], np.arange(states))
        node = count + np.unique(head, return_inverse=True)[1]
        first, to, chance = model.moves
        with_stops = Moves(
            np.concatenate([first, first[-1] + np.arange(1, count + 1, dtype=np.uint32)]),
            np.concatenate([to, np.arange(states, states + count, dtype=np.uint32)]),
            np.concatenate([chance, np.ones(count)]),
        )
        exits = np.flatnonzero(usable & ~inside)
        rows = np.concatenate([len(inside) + np.arange(count), exits])
        owner = np.concatenate([node[heads], node[model.owner[exits]]])
        order = np.argsort(owner, kind="stable")
        rows, owner, nodes = rows[order], owner[order], int(node.max()) + 1
        moves = with_stops.select(rows, np.concatenate([node, np.arange(count)]), owner)
        moves.chance[:] /= moves.ahead(np.ones(nodes))[moves.sources]  # time does not matter here
        origin = np.where(rows < len(inside), rows, HALT)
        return cls(Choices(moves, owner, nodes), node, origin, np.argsort(order)[:count])


class Search:
    """Finds vertices for ``signals`` (K, R). Each search starts where the last one ended.

    Attributes:
        component: (S,) each state's end component, or -1.
        inside: (R,) the rows that stay in theirs.
        within: The policy inside the components, with one closed class in each. It halts elsewhere.
        bias: (S,) its last bias, from which the next is sought.
    """

    within: Policy

    def __init__(self, choices: Choices, signals: Floats, start: Floats, usable: Mask) -> None:
        self.choices, self.signals, self.start, self.usable = choices, signals, start, usable
        self.magnitudes = np.abs(signals)
        self.component, self.inside = end_components(choices, usable)
        self.count = int(self.component.max()) + 1
        self._between: Policy | None = None

    @cached_property
    def junctions(self) -> Junctions:
        """The ways between the components."""
        return Junctions.of(self.choices, self.usable, self.component, self.inside)

    def begin(self, weights: Floats) -> None:
        """Start afresh, from a good guess for ``weights`` (K,)."""
        rows, self.bias = first_guess(self.choices, self._signal(weights))
        self._adopt(rows, weights)

    def climb(self, weights: Floats) -> Iterator[Vertex]:
        """Ever better vertices for ``weights`` (K,). The last is optimal from every state."""
        steps = 0
        for _ in self._improve(weights):
            steps += 1
            yield self.vertex(weights)
        if not steps:
            yield self.vertex(weights)

    def best(self, weights: Floats) -> Vertex:
        """The optimal vertex for ``weights`` (K,)."""
        for _ in self._improve(weights):
            pass
        return self.vertex(weights)

    def policy(self) -> Policy:
        """The policy of the last vertex."""
        if not self.component.any():  # every state is in component 0
            return self.within
        return Policy.of(self.choices, self._joined(self.within.rows, self._exits()))

    def _signal(self, weights: Floats) -> Floats:
        return np.where(self.inside, weights @ self.signals, -np.inf)

    def _improve(self, weights: Floats) -> Iterator[None]:
        """Policy iteration in all components at once.

        In a long queue a threshold may creep by a few states a step. So after the first steps, each
        change is also tried on the states around it, as far out as such leaps have paid.
        """
        signal, magnitude = self._signal(weights), np.abs(weights) @ self.magnitudes
        progress, reach, next_leap = Progress(), _FIRST_LEAP, _PLAIN_STEPS
        now = self._appraise(weights, signal, magnitude)
        for step in itertools.count():
            before = now
            if progress.stalled(self.within.rows, np.append(now.bias, now.gains)):
                return
            rows = improved(self.choices, self.within, now.goal, now.bias)
            if rows is None:
                return
            if step >= next_leap:
                self._adopt(self._leap(self.within.rows, rows, reach), weights)
                now = self._appraise(weights, signal, magnitude)
                if self._is_better(now, before):
                    reach *= 2
                    yield
                    continue
                if reach == _FIRST_LEAP:  # even the shortest leap failed
                    next_leap = 2 * step
                reach = max(reach // 4, _FIRST_LEAP)
            self._adopt(rows, weights)
            yield
            now = self._appraise(weights, signal, magnitude)

    def _appraise(self, weights: Floats, signal: Floats, magnitude: Floats) -> _Appraisal:
        home = self.component[self.choices.owner]
        gains, sizes = weights @ self.gains, np.abs(weights) @ self.sizes
        goal = Goal(signal - gains[home], margins(magnitude, sizes[home]))
        rows, chain = self.within
        self.bias = chain.totals(*goal.of(rows), self.bias)
        return _Appraisal(gains, sizes, self.bias, goal)

    def _leap(self, old: Ints, new: Ints, reach: int) -> Ints:
        """``new``, with its commonest change of action made in all states within ``reach`` too."""
        first, changed = self.choices.first, old != new
        changes = np.column_stack([old - first[:-1], new - first[:-1]])[changed]
        kinds, counts = np.unique(changes, axis=0, return_counts=True)
        dropped, taken = first[:-1] + kinds[counts.argmax()][:, None]
        near = distances(self.choices, self.inside, changed & (new == taken)) <= reach
        offered = (taken < first[1:]) & self.inside.take(taken, mode="clip")
        return np.where(near & offered & (new == dropped), taken, new)

    def _is_better(self, now: _Appraisal, before: _Appraisal) -> bool:
        """Whether each component has a greater gain, or the same and nowhere a lower bias."""
        core = self.component >= 0
        home, rise = self.component[core], (now.bias - before.bias)[core]
        rise -= rise[best_of(self.within.chain.law[core], home, self.count)][home]
        noise = OPTIMALITY * (np.abs(before.bias[core]) + now.sizes[home])
        gained, margin = now.gains - before.gains, ROUNDING * now.sizes
        kept = (gained >= -margin) & (np.bincount(home, rise < -noise) == 0)
        risen = (gained > margin).any() or (rise > noise).any()
        return bool(risen and (kept | (gained > margin)).all())

    def _adopt(self, rows: Ints, weights: Floats) -> None:
        """Evaluate ``rows``, led to the best closed class where a component has several."""
        self.within = Policy.of(self.choices, rows)
        chain, earned = self.within.chain, played(self.signals, rows)
        chain.sharpen(earned)
        means, home = chain.means(earned), self.component[chain.anchors]
        best = best_of(weights @ means, home, self.count)
        if np.count_nonzero(home >= 0) == self.count:
            self.gains, self.sizes = means[:, best], chain.means(np.abs(earned))[:, best]
            return
        worse = (chain.label >= 0) & (chain.label != best[self.component])
        misled = np.isfinite(distances(self.choices, self.choices.by_row(rows) > 0, worse))
        self._adopt(
            np.where(misled, head_for(self.choices, self.inside, ~misled)[0], rows), weights
        )

    def vertex(self, weights: Floats) -> Vertex:
        """The policy ``within``, with the exits that are best for ``weights`` (K,)."""
        rows, chain = self.within
        ends = np.ones(1) if self.count == 1 else self._choose_exits(weights)
        law = np.where(self.component >= 0, chain.law * ends[self.component], 0)
        visited = law.nonzero()[0]
        policy = partial(self._probabilities, rows, self._exits())
        return Vertex(self.gains @ ends, self.sizes @ ends, rows[visited], law[visited], policy)

    def _choose_exits(self, weights: Floats) -> Floats:
        """Stop in the best components. Return the probability of ending in each."""
        choices, node, _, stops = self.junctions
        if self._between is None:
            rows = np.where(np.arange(choices.n_states) < self.count, HALT, choices.first[:-1])
            self._between = Policy.of(choices, rows)
        prizes = np.zeros(len(choices.owner))
        prizes[stops] = weights @ self.gains
        margin = np.zeros(len(prizes))  # an exit that gains anything beyond rounding is taken
        self._between = best_totals(choices, self._between, Goal(prizes, margin))[0]
        chain = self._between.chain
        ends = chain.visits(np.bincount(node, self.start, choices.n_states))[1]
        return ends[chain.label[: self.count]]

    def _exits(self) -> Ints:
        """The rows by which the policy leaves states and components for good."""
        if self._between is None:
            return self._entrances
        rows = self.junctions.origin[self._between.rows[self.count :]]
        return rows[rows != HALT]

    @cached_property
    def _entrances(self) -> Ints:
        """Rows that lead from the other states into the one component."""
        core = self.component >= 0
        if core.all():
            return np.zeros(0, np.int64)
        return head_for(self.choices, self.usable, core)[0][~core]

    def _joined(self, within: Ints, exits: Ints) -> Ints:
        """(S,): the policy that takes ``exits``, and heads for them inside their components."""
        rows, doors = within.copy(), np.zeros(len(within), bool)
        doors[self.choices.owner[exits]] = True
        if (self.component[doors] >= 0).any():
            to_door = head_for(self.choices, self.inside, doors)[0]
            rows = np.where(to_door == HALT, rows, to_door)
        rows[self.choices.owner[exits]] = exits
        return rows

    def _probabilities(self, within: Ints, exits: Ints) -> Floats:
        return self.choices.by_row(self._joined(within, exits))
