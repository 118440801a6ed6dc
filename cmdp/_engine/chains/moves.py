"""The two sparse records that the engine works on: moves, and the choices between them.

Neither holds the probability of staying in a state. It is implied, and it is never computed as
1 minus the rest, which would lose a small probability of leaving.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.compiling import compiled
from cmdp._engine.tolerances import LEAST_CHANCE, NO_MASS

HALT = -1  # in place of a row: stay for ever, and earn nothing


class Moves(NamedTuple):
    """Row i goes to ``to[q]`` with ``chance[q]``, for q from ``first[i]`` up to ``first[i + 1]``.

    A row may name a state twice. Indices are unsigned, which spares compiled code a test of each.
    """

    first: Ints
    to: Ints
    chance: Floats

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.first) - 1

    @property
    def sources(self) -> Ints:
        """The row of each move."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.first))

    @property
    def leave(self) -> Floats:
        """Each row's chance of moving; 1 if it has no moves, since a chain ends there."""
        leave = self.ahead(np.ones(self.n_rows))
        return leave + (leave == 0)

    def ahead(self, values: Floats) -> Floats:
        """For each row, the sum over its moves of the chance times the value of where it leads."""
        return sum_ahead(*self, values)

    def arranged(self, states: Ints) -> "Moves":
        """The chain on ``states``, which it never leaves, numbered in that order."""
        names, places = np.zeros(self.n_rows, int), np.arange(len(states))
        names[states] = places
        return self.select(states, names, places)

    def before(self, row: int) -> "Moves":
        """With no moves from ``row`` on."""
        end = self.first[row]
        return Moves(np.minimum(self.first, end), self.to[:end], self.chance[:end])

    def only(self, kept: Mask) -> "Moves":
        """Without the moves that are not ``kept``."""
        first = np.append(0, kept.cumsum())[self.first]
        return Moves(first.astype(np.uint32), self.to[kept], self.chance[kept])

    def select(
        self, rows: Ints, names: Ints, homes: Ints, weights: Floats | None = None
    ) -> "Moves":
        """Copy ``rows``, times ``weights``, with each state j renamed ``names[j]``.

        A move is left out if its new name is the row's entry in ``homes``.
        """
        weights = np.ones(len(rows)) if weights is None else weights
        return Moves(*_select(*self, rows, names, homes, weights))


@dataclass
class Hints:
    """What the last of a model's chains found, to start the next one from."""

    law: Floats | None = None  # kept only if a chain was too dear to eliminate
    # For the way in to the closed classes, and for the way round them:
    guides: list[int] = field(default_factory=lambda: [0, 0])
    times: dict[bool, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Choices:
    """S states that choose among R rows of moves.

    A deterministic policy is a row (S,) for each state, or HALT. A random one is a probability (R,)
    for each row.

    Attributes:
        owner: (R,) the state that offers each row, in rising order.
    """

    moves: Moves
    owner: Ints
    n_states: int
    hints: Hints = field(default_factory=Hints)

    @classmethod
    def of(cls, kernel: sparse.csr_array, allowed: Mask) -> "Choices":
        """One row for each allowed pair of the ``kernel`` (S*A, S), in the same order."""
        states, actions = allowed.shape
        pairs = np.flatnonzero(allowed)
        first, to = kernel.indptr.astype(np.uint32), kernel.indices.astype(np.uint32)
        every = Moves(first, to, kernel.data.astype(float))
        owner = pairs // actions
        return cls(every.select(pairs, np.arange(states), owner), owner, states)

    @cached_property
    def first(self) -> Ints:
        """(S + 1,) where each state's rows begin."""
        return _starts(self.owner, self.n_states)

    @cached_property
    def entering(self) -> tuple[Ints, Ints]:
        """The rows that may lead to each state: where its list begins (S + 1,), and the lists."""
        first, to, chance = self.moves
        columns = sparse.csr_array((chance, to, first), (len(self.owner), self.n_states)).tocsc()
        return columns.indptr.astype(np.int64), columns.indices.astype(np.uint32)

    def follow(self, rows: Ints) -> Moves:
        """The chain of a deterministic policy."""
        states = np.arange(self.n_states)
        return self.moves.select(rows, states, states)

    def mix(self, policy: Floats | Mask) -> Moves:
        """The chain of a random policy. Given a mask, it has every move of the rows marked."""
        rows = np.flatnonzero(policy)
        owner, weights = self.owner[rows], policy[rows].astype(float)
        moves = self.moves.select(rows, np.arange(self.n_states), owner, weights)
        return Moves(moves.first[_starts(owner, self.n_states)], moves.to, moves.chance)

    def fixed(self, policy: Floats) -> "Choices":
        """The choices that are left once ``policy`` (R,) is fixed: one in each state."""
        return Choices(self.mix(policy), np.arange(self.n_states), self.n_states)

    def restarting(self, start: Floats, discount: float) -> "Choices":
        """With one more state, met with chance 1 - ``discount``, that leads to ``start`` (S,)."""
        (first, to, chance), hub, firsts = self.moves, self.n_states, np.flatnonzero(start)
        ends = first[1:].astype(int)
        to = np.append(np.insert(to, ends, hub), firsts)
        chance = np.append(np.insert(discount * chance, ends, 1 - discount), start[firsts])
        first = np.append(first + np.arange(len(first)), len(to))
        moves = Moves(first.astype(np.uint32), to.astype(np.uint32), chance)
        return Choices(moves, np.append(self.owner, hub), hub + 1)

    def net_outflow(self) -> sparse.csc_array:
        """(S, R): what one use of each row takes from its state, less what it gives to others."""
        moves, rows = self.moves, self.moves.sources
        states = np.concatenate([self.owner[rows], moves.to])
        entries = np.concatenate([moves.chance, -moves.chance]), (states, np.tile(rows, 2))
        return sparse.csc_array(entries, (self.n_states, moves.n_rows))

    def by_state(self, values: Floats | Mask) -> Floats:
        """(S,): the sum of ``values`` (R,) over each state's rows."""
        return np.bincount(self.owner, values, self.n_states)

    def in_proportion(self, flow: Floats, fallback: Floats) -> Floats:
        """(R,): SR(``flow``), which follows ``fallback`` in states with no mass."""
        mass = self.by_state(flow)[self.owner]
        return np.divide(flow, mass, out=fallback.copy(), where=mass > NO_MASS)

    def by_row(self, rows: Ints, values: Floats | float = 1.0) -> Floats:
        """(R,): ``values`` (S,) on the rows of a deterministic policy, and 0 on the others."""
        table = np.zeros(len(self.owner) + 1)  # the last entry takes HALT
        table[rows] = values
        return table[:-1]


def played(signal: Floats, rows: Ints) -> Floats:
    """(..., S): what each state earns of ``signal`` (..., R) under a deterministic policy."""
    return np.where(rows == HALT, 0.0, signal.take(rows, -1))


def best_of(values: Floats, group: Ints, groups: int) -> Ints:
    """The index of the greatest value in each group, or -1 if it is empty. Group -1 is ignored."""
    return _best_of(values, group, np.full(groups, -1))


def in_turn(items: Ints, group: Ints) -> list[Ints]:
    """The first item of each group, then the second, and so on. A group's last item repeats."""
    order = np.argsort(group, kind="stable")
    _, first, count = np.unique(group[order], return_index=True, return_counts=True)
    return [items[order[first + np.minimum(turn, count - 1)]] for turn in range(count.max())]


def _starts(keys: Ints, count: int) -> Ints:
    """(count + 1,): where each key would begin in a sorted list of ``keys``."""
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=count), out=starts[1:])
    return starts


@compiled
def sum_ahead(first: Ints, to: Ints, chance: Floats, values: Floats) -> Floats:
    """The product of a matrix of moves and a vector."""
    sums = np.empty(len(first) - 1)
    for i in range(len(sums)):
        total = 0.0
        for q in range(first[i], first[i + 1]):
            total += chance[q] * values[to[q]]
        sums[i] = total
    return sums


@compiled
def _select(
    first: Ints, to: Ints, chance: Floats, rows: Ints, names: Ints, homes: Ints, weights: Floats
) -> tuple[Ints, Ints, Floats]:
    room = np.int64(0)
    for row in rows:
        if row != HALT:
            room += np.int64(first[row + 1] - first[row])
    new_first = np.zeros(len(rows) + 1, np.uint32)
    new_to, new_chance = np.zeros(room, np.uint32), np.zeros(room)
    size = 0
    for i in range(len(rows)):
        if rows[i] != HALT:
            for q in range(first[rows[i]], first[rows[i] + 1]):
                if names[to[q]] != homes[i]:
                    new_to[size] = names[to[q]]
                    new_chance[size] = max(weights[i] * chance[q], LEAST_CHANCE)
                    size += 1
        new_first[i + 1] = size
    return new_first, new_to[:size], new_chance[:size]


@compiled
def _best_of(values: Floats, group: Ints, best: Ints) -> Ints:
    for i in range(len(values)):
        if group[i] >= 0 and (best[group[i]] < 0 or values[i] > values[best[group[i]]]):
            best[group[i]] = i
    return best
