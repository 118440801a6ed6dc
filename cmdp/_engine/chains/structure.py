"""What the graph of possible moves decides alone, whatever the probabilities."""

from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.moves import HALT, Choices, Moves
from cmdp._engine.compiling import compiled


class Components(NamedTuple):
    """The sets of states that can all reach each other.

    Attributes:
        label: (S,) each state's set. No move leads to a set with a greater number.
        closed: For each set, whether no move leaves it.
    """

    label: Ints
    closed: Mask

    @classmethod
    def of(cls, moves: Moves) -> "Components":
        """The components of a chain."""
        n = moves.n_rows
        return cls(*_tarjan(moves.first, moves.to, np.full(n, -1), np.ones(n, bool)))

    def numbered(self, kept: Mask) -> Ints:
        """(S,): each state's set, counting only those ``kept``; -1 in the others."""
        return (kept * kept.cumsum() - 1)[self.label]


def downstream_order(moves: Moves, label: Ints) -> Ints:
    """The states, one component after another in the direction of the moves.

    Within a component the order is kept, but hubs come last: to remove early a state that most
    others lead to, such as the start under a discount, would link all of those to each other.
    """
    n = len(label)
    is_hub = np.bincount(moves.to, minlength=n) > 10 + 4 * int(n**0.5)
    return np.sort((is_hub - 2 * label << 32) + np.arange(n)) & 0xFFFFFFFF  # a quick stable argsort


def end_components(choices: Choices, usable: Mask) -> tuple[Ints, Mask]:
    """The largest sets of states that a policy of ``usable`` rows can stay in and cross for ever.

    Returns:
        The number of each state's set (S,), or -1, and the rows (R,) that stay within it.
    """
    inside, moves = usable.copy(), choices.moves
    while True:
        components = Components.of(choices.mix(inside))
        if components.closed.all():
            has_rows = np.bincount(components.label, choices.by_state(inside)) > 0
            return components.numbered(has_rows), inside
        _strike_leaving(moves.first, moves.to, choices.owner, components.label, inside)
        _avoid(choices, inside, choices.by_state(inside) == 0)


def distances(choices: Choices, usable: Mask, target: Mask) -> Floats:
    """(S,): the fewest moves to ``target`` by ``usable`` rows, with luck; ``inf`` if none leads."""
    once = np.ones(len(target))
    return _spread(*choices.entering, choices.owner, usable.copy(), once, target)


def reached_from(moves: Moves, start: Mask) -> Mask:
    """(S,): the states that a chain can reach from the states ``start``."""
    states, once = np.arange(len(start)), np.ones(len(start))
    return _spread(moves.first.astype(np.int64), moves.to, states, once > 0, once, start) < np.inf


def head_for(choices: Choices, usable: Mask, target: Mask) -> tuple[Ints, Mask]:
    """Head for the states ``target``, so as to arrive with probability 1 wherever that can be done.

    Returns:
        A row for each state (S,), which is HALT at the target and where arrival is not certain, and
        the rows (R,) that keep it certain.
    """
    safe = usable & ~target[choices.owner]
    while True:
        hops = distances(choices, safe, target)
        if not _avoid(choices, safe, np.isinf(hops)):
            return _closer_rows(choices.first, *choices.moves, safe, hops), safe


def actions_of(rows: Ints, allowed: Mask) -> Ints:
    """The actions (..., S) of deterministic policies. HALT becomes the first one allowed."""
    return np.where(rows == HALT, allowed.argmax(axis=1), np.nonzero(allowed)[1][rows])


def _avoid(choices: Choices, usable: Mask, dead: Mask) -> bool:
    """Strike off any rows that may lead to a dead state. A state left with none is dead too."""
    before = np.count_nonzero(usable)
    if dead.any():
        _spread(*choices.entering, choices.owner, usable, choices.by_state(usable), dead)
    return bool(np.count_nonzero(usable) < before)


@compiled
def _tarjan(first: Ints, to: Ints, label: Ints, closed: Mask) -> tuple[Ints, Mask]:
    """Tarjan's search. SciPy's does not promise the order of its labels."""
    n = len(first) - 1
    found_at, reaches = np.zeros(n, np.uint32), np.empty(n, np.uint32)
    path, waiting = np.empty(n, np.uint32), np.empty(n, np.uint32)
    next_move = first.copy()
    found = components = waiting_count = 0
    for root in range(n):
        if found_at[root]:
            continue
        path[0], depth = root, 0
        while depth >= 0:
            s = path[depth]
            if not found_at[s]:
                found += 1
                found_at[s] = reaches[s] = found
                waiting[waiting_count] = s
                waiting_count += 1
            q = next_move[s]
            while q < first[s + 1] and found_at[to[q]]:
                if label[to[q]] < 0:
                    reaches[s] = min(reaches[s], reaches[to[q]])
                q += np.uint32(1)
            next_move[s] = q
            if q < first[s + 1]:
                depth += 1
                path[depth] = to[q]
                continue
            depth -= 1
            if reaches[s] == found_at[s]:
                while label[s] < 0:
                    waiting_count -= 1
                    label[waiting[waiting_count]] = components
                components += 1
    for s in range(n):
        for q in range(first[s], first[s + 1]):
            if label[to[q]] != label[s]:
                closed[label[s]] = False
    return label, closed[:components]


@compiled
def _strike_leaving(first: Ints, to: Ints, owner: Ints, label: Ints, usable: Mask) -> None:
    for row in range(len(owner)):
        for q in range(first[row], first[row + 1]):
            if label[to[q]] != label[owner[row]]:
                usable[row] = False


@compiled
def _spread(
    starts: Ints, entering: Ints, owner: Ints, usable: Mask, needed: Floats, target: Mask
) -> Floats:
    """Search back from ``target``, striking off each usable row that enters a state found.

    A state is found once it has lost ``needed`` rows. Return the round in which each was found.
    """
    hops, queue = np.full(len(target), np.inf), np.empty(len(target), np.int64)
    done = count = 0
    for s in range(len(target)):
        if target[s]:
            hops[s], queue[count] = 0, s
            count += 1
    while done < count:
        s = queue[done]
        done += 1
        for q in range(starts[s], starts[s + 1]):
            row = entering[q]
            if usable[row]:
                usable[row], before = False, owner[row]
                needed[before] -= 1
                if needed[before] == 0 and hops[before] == np.inf:
                    hops[before], queue[count] = hops[s] + 1, before
                    count += 1
    return hops


@compiled
def _closer_rows(
    first_row: Ints, first: Ints, to: Ints, chance: Floats, usable: Mask, hops: Floats
) -> Ints:
    """Among the rows that may come a move closer, the one that comes closest on average."""
    rows = np.full(len(hops), HALT)
    for s in range(len(hops)):
        least = np.inf
        for row in range(first_row[s], first_row[s + 1]):
            closer, drift = False, 0.0
            for q in range(first[row], first[row + 1]):
                closer |= hops[to[q]] < hops[s]
                drift += chance[q] * (hops[to[q]] - hops[s])
            if usable[row] and closer and drift < least:
                rows[s], least = row, drift
    return rows
