"""Exact answers for any chain, by removing one state at a time.

Removing state k reroutes each move i -> k to where k would have led. The probability of leaving
k is found as the sum of its moves, never as 1 - p(k, k). Nothing is subtracted, so a probability
of 1e-12 keeps all its digits (Grassmann, Taksar and Heyman, 1985). A state left with no way out
is a *root*: each closed class has exactly one, its last state.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints
from cmdp._engine.chains.moves import Moves, best_of
from cmdp._engine.compiling import compiled, helper
from cmdp._engine.tolerances import GREATEST_TOTAL, LEAST_CHANCE, ROUNDING

WORK_LIMIT = 3e10  # multiplications
SMALL = 200  # states: so few are eliminated however they are linked
CHEAP = 40.0  # multiplications for each move, about the cost of one solution by iteration
_LOST = 0.05  # of the moves left out of a guide. The rest stay, so that slow drifts keep their pace
_RANGE = 256  # bits: a weight is a float times a power of 2**_RANGE, so that it cannot overflow
_UNIT = 2.0**_RANGE


class Factors(NamedTuple):
    """A chain with its states removed in order.

    Row i lists its moves into states removed before it, and then, from ``split[i]`` on, where it
    goes when it leaves for a later one. ``stay[i]`` is its mean number of visits until then. That
    is 1 for a state with no moves at all, where the chain ends, and 0 for any other root.
    """

    first: Ints
    split: Ints
    to: Ints
    weight: Floats
    stay: Floats

    def law(self, label: Ints, error: float) -> Floats:
        """Weights in proportion to the stationary law, within each closed class ``label``."""
        weights, powers = _weights(*self)
        top = powers[best_of(powers.astype(float), label, label.max() + 1)][label]
        return np.ldexp(weights, _RANGE * (powers - top))

    def totals(self, signal: Floats, error: Floats | float, guess: Floats) -> Floats:
        """The expected sum of ``signal`` up to a root. ``error`` and ``guess`` are not needed."""
        # A signal of both signs is capped, lest two infinities meet.
        cap = GREATEST_TOTAL if signal.min() < 0 < signal.max() else np.inf
        return solve_totals(self, signal, cap)

    def visits(self, entering: Floats) -> Floats:
        """The expected visits to each state, from the initial law ``entering``."""
        return solve_visits(self, entering)


def factorise(moves: Moves, drop: float = 0.0, limit: float = np.inf) -> Factors | None:
    """Remove every state, or give up once that takes over ``limit`` multiplications a move.

    A new move with less than the share ``drop`` of its row is left out, which makes the factors
    approximate. With ``inf`` there are no moves at all, but only each state's time to leave.
    """
    if drop == np.inf:
        empty = np.zeros(moves.n_rows + 1, np.uint64)
        return Factors(empty, empty, moves.to[:0], np.zeros(0), 1 / moves.leave)
    parts, finished = eliminate(moves, drop, limit, float(WORK_LIMIT))
    return Factors(*parts) if finished else None


def sparse_order(moves: Moves) -> Ints:
    """An order that creates few new moves: SuperLU's minimum degree, from a throw-away factor."""
    from scipy.sparse.linalg import spilu  # slow to import, and seldom needed

    n = moves.n_rows
    matrix = sparse.csr_array((moves.chance, moves.to.astype(int), moves.first.astype(int)), (n, n))
    pattern = (matrix + 3 * sparse.eye_array(n)).tocsc()
    factor = spilu(pattern, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A")
    return np.argsort(factor.perm_c)


@compiled
def eliminate(moves: Moves, drop: float, limit: float, work_limit: float) -> tuple[Any, bool]:
    """The work of :func:`factorise`: the fields of the factors, and whether they were finished.

    They come as a plain tuple. To hand back a named one, Numba runs Python code, and a Ctrl-C in
    there crashes the interpreter.
    """
    starts, targets, chances = moves
    n = len(starts) - 1
    first, split, stay = np.zeros(n + 1, np.uint64), np.zeros(n, np.uint64), np.zeros(n)
    to, weight = np.zeros(2 * len(targets) + n, np.uint32), np.zeros(2 * len(targets) + n)
    row, touched = np.zeros(n), np.zeros(n + 1, np.uint32)
    earlier = np.zeros(n + 1, np.uint32)  # a heap of the removed states that the row leads to
    lost = np.zeros(n)  # the share of each state's departures that was left out
    size, work = 0, np.int64(0)
    for i in range(n):
        if size + n > len(to):
            to, weight = np.concatenate((to, to)), np.concatenate((weight, weight))
        count, waiting, total = 0, 0, 0.0
        for q in range(starts[i], starts[i + 1]):
            j = targets[q]
            if row[j] == 0:
                touched[count] = j
                count += 1
                if j < i:
                    waiting = _push(earlier, waiting, j)
            row[j] += chances[q]
            total += chances[q]
        least = drop * total
        dropped = ROUNDING * least  # or what is lost would dwindle into slow, subnormal numbers
        while waiting:
            k = earlier[0]
            waiting = _pop(earlier, waiting)
            entering = row[k]
            to[size], weight[size] = k, entering
            size += 1
            work += np.int64(first[k + 1] - split[k])
            dropped += entering * lost[k]
            for q in range(split[k], first[k + 1]):
                j, chance = to[q], entering * weight[q]
                if row[j] > 0:
                    row[j] += chance
                elif chance < least and j != i:
                    dropped += _LOST * chance
                else:
                    row[j], touched[count] = max(chance, LEAST_CHANCE), j
                    count += 1
                    if j < i:
                        waiting = _push(earlier, waiting, j)
        split[i] = size
        leave = dropped
        for j in touched[:count]:
            if j > i:
                to[size], weight[size] = j, row[j]
                size += 1
                leave += row[j]
            row[j] = 0
        first[i + 1] = size
        if leave > 0:
            stay[i], lost[i] = 1 / leave, dropped / leave
            for q in range(split[i], first[i + 1]):
                weight[q] /= leave
        elif count == 0:
            stay[i] = 1
        if work > min(work_limit, limit * (starts[i + 1] + SMALL)):
            return (first, split, to, weight, stay), False
    return (first, split, to[:size].copy(), weight[:size].copy(), stay), True


@helper
def _push(heap: Ints, size: int, item: int) -> int:
    """Add to a heap that has its least item first, and return the new size.

    With ``heapq`` in its place, elimination takes twice as long.
    """
    place = size
    while place and heap[(place - 1) // 2] > item:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = item
    return size + 1


@helper
def _pop(heap: Ints, size: int) -> int:
    """Remove a heap's first item, and return the new size."""
    last, place = size - 1, 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += heap[child + 1] < heap[child]
        if heap[child] >= heap[last]:
            break
        heap[place], place = heap[child], child
    heap[place] = heap[last]
    return last


@compiled
def _weights(
    first: Ints, split: Ints, to: Ints, weight: Floats, stay: Floats
) -> tuple[Floats, Ints]:
    """The stationary law up to a factor for each class, as weights and powers of 2**_RANGE."""
    weights, powers = np.zeros(len(stay)), np.zeros(len(stay), np.int64)
    for i in range(len(stay) - 1, -1, -1):
        if stay[i] == 0:
            weights[i] = 1
        else:
            inflow, power = _rescaled(weights[i], powers[i])
            weights[i], powers[i] = _rescaled(inflow / _UNIT * stay[i], power + 1)
        for q in range(first[i], split[i]):
            k, flow, gap = to[q], weights[i] * weight[q], powers[i] - powers[to[q]]
            if gap == 0:
                weights[k] += flow
            elif weights[k] == 0:
                weights[k], powers[k] = flow, powers[i]
            elif gap > 0:
                weights[k], powers[k] = flow + weights[k] / _UNIT ** float(gap), powers[i]
            else:
                weights[k] += flow * _UNIT ** float(gap)
    return weights, powers


@helper
def _rescaled(weight: float, power: int) -> tuple[float, int]:
    """The same number, with a weight from 1 up to 2**_RANGE."""
    while weight >= _UNIT:
        weight, power = weight / _UNIT, power + 1
    while 0 < weight < 1:
        weight, power = weight * _UNIT, power - 1
    return weight, power


@compiled
def solve_totals(factors: Factors, values: Floats, cap: float) -> Floats:
    """Turn a signal into its totals, in place."""
    first, split, to, weight, stay = factors
    for i in range(len(stay)):
        total = values[i]
        for q in range(first[i], split[i]):
            total += weight[q] * values[to[q]]
        values[i] = min(max(total * stay[i], -cap), cap) if stay[i] > 0 else 0.0
    for i in range(len(stay) - 1, -1, -1):
        total = values[i]
        for q in range(split[i], first[i + 1]):
            total += weight[q] * values[to[q]]
        values[i] = total
    return values


@compiled
def solve_visits(factors: Factors, values: Floats) -> Floats:
    """Turn an initial law into its expected visits, in place."""
    first, split, to, weight, stay = factors
    for i in range(len(stay)):
        leaving = values[i]
        for q in range(split[i], first[i + 1]):
            values[to[q]] += leaving * weight[q]
    for i in range(len(stay) - 1, -1, -1):
        visits = values[i] = min(values[i] * stay[i], GREATEST_TOTAL)
        for q in range(first[i], split[i]):
            values[to[q]] += visits * weight[q]
    return values
