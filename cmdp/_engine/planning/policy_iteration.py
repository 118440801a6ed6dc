"""The improvement of a deterministic policy, and policy iteration for totals and times."""

from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.markov import Chain, one_hot
from cmdp._engine.chains.moves import HALT, Choices, best_of, played
from cmdp._engine.chains.structure import distances, end_components, head_for
from cmdp._engine.compiling import compiled
from cmdp._engine.tolerances import BLURRED, GREATEST_TOTAL, OPTIMALITY, ROUNDING

_SWEEPS = 16  # at most, after an evaluation; together they cost about as much as it did
_FIRST_SWEEPS = 60  # of value iteration, for a first policy
_STEADY = 4  # sweeps in a row that must leave that policy unchanged
_DAMPING = 0.9  # below 1, so that value iteration settles in periodic models too
_VIEWS = 8  # places from which blurred values are looked at again


class Policy(NamedTuple):
    """A row (S,) for each state, and the chain that results."""

    rows: Ints
    chain: Chain

    @classmethod
    def of(cls, choices: Choices, rows: Ints) -> "Policy":
        """The policy ``rows``."""
        return cls(rows, Chain(choices.follow(rows), choices.hints))


class Goal(NamedTuple):
    """What policy iteration maximises.

    Attributes:
        excess: (R,) the signal less its gain; ``-inf`` on rows that may not be used.
        margin: (R,) by how much each row must be better to be chosen.
    """

    excess: Floats
    margin: Floats

    def of(self, rows: Ints) -> tuple[Floats, Floats]:
        """(S,) twice: the excess under a policy, and how far from its equation a value may be."""
        return played(self.excess, rows), played(self.margin, rows) / 4


class Progress:
    """Notices when rounding keeps policy iteration going among tied policies."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self.values: Floats | None = None

    def stalled(self, rows: Ints, values: Floats) -> bool:
        """Whether this policy was met before, or its values are the last one's."""
        key, before = hash(rows.tobytes()), self.values
        repeated = key in self.seen
        self.seen.add(key)
        self.values = values
        if before is None:
            return False
        scale = np.abs(values)
        unchanged = (np.abs(values - before) <= ROUNDING * scale).all()
        return repeated or bool(unchanged and scale.max() < 1 / ROUNDING)


def first_guess(choices: Choices, signal: Floats) -> tuple[Ints, Floats]:
    """A good policy and its values, by value iteration on the finite part of ``signal``."""
    return _iterate_values(choices.first, *choices.moves, signal)


def best_totals(
    choices: Choices, policy: Policy, goal: Goal, values: Floats | None = None
) -> tuple[Policy, Floats]:
    """Improve ``policy``, whose gain for the goal is 0, until its bias (S,) can rise no further.

    ``values`` is a guess at that bias.
    """
    progress = Progress()
    while True:
        exact = policy.chain.bias(*goal.of(policy.rows), values)
        values = exact.clip(-GREATEST_TOTAL, GREATEST_TOTAL)
        rows = (
            None
            if progress.stalled(policy.rows, values)
            else improved(choices, policy, goal, values)
        )
        if rows is None:
            return policy, exact
        policy = Policy.of(choices, rows)


def cheapest_way(choices: Choices, cost: Floats | float, target: Mask) -> tuple[Policy, Floats]:
    """The policy with the least expected total of ``cost`` (R,) up to ``target``, and those totals.

    Every cycle must cost something, and a row that costs ``inf`` is never used. Where arrival is
    not certain the policy halts, and the total is ``inf``.
    """
    cost = np.broadcast_to(cost, choices.owner.shape)
    rows, safe = head_for(choices, cost < np.inf, target)
    return _optimise(choices, rows, np.where(safe, -cost, -np.inf), target)


def longest_way(choices: Choices, target: Mask) -> tuple[Policy, Floats]:
    """The policy that puts off ``target`` longest, and the mean times (S,).

    Where the target may be avoided for ever the time is ``inf``, and the policy halts.
    """
    away = ~target[choices.owner]
    refuges = end_components(choices, away)[0] >= 0
    usable = away & np.isinf(distances(choices, away, refuges))[choices.owner]
    rows = best_of(np.zeros(len(usable)), np.where(usable, choices.owner, -1), choices.n_states)
    policy, times = _optimise(choices, rows, np.where(usable, 1.0, -np.inf), target)
    return policy, np.abs(times)


def _optimise(choices: Choices, rows: Ints, signal: Floats, target: Mask) -> tuple[Policy, Floats]:
    """The best policy for ``signal`` (R,), and minus its totals."""
    policy, values = Policy.of(choices, rows), np.zeros(len(rows))
    if (rows != HALT).any():
        magnitude = np.where(np.isfinite(signal), np.abs(signal), np.inf)
        goal = Goal(signal, margins(magnitude))
        policy, values = best_totals(choices, policy, goal)
    endless = ((rows == HALT) & ~target) | (np.abs(values) >= GREATEST_TOTAL)
    return policy, np.where(endless, np.inf, 0 - values)


def improved(choices: Choices, policy: Policy, goal: Goal, values: Floats) -> Ints | None:
    """A better policy than the one with the bias ``values`` (S,), or ``None`` if there is none.

    Behind a rare crossing the bias is so great that rounding blurs its differences. They are then
    found again, as totals up to a state on the far side.
    """
    seen_from, unresolved = values, np.ones(len(values), bool)
    for _ in range(_VIEWS):
        rows = policy.rows.copy()
        changed, blurred = _sweep(choices.first, *choices.moves, *goal, seen_from.copy(), rows)
        unresolved &= blurred
        if changed or not unresolved.any():
            return rows if changed else None
        chain = policy.chain
        weight = chain.law + chain.visits(unresolved / unresolved.sum())[0]
        viewpoint = int(np.where(unresolved, weight, -1).argmax())
        unresolved[viewpoint] = False
        seen_from = _relative_to(viewpoint, policy, goal, values)
    return None


def shortfalls(choices: Choices, goal: Goal, values: Floats) -> Floats:
    """(R,): by how much more than its margin and rounding each row falls short of ``values``."""
    moves = choices.moves
    leave, here = moves.ahead(np.ones(len(values))), values[choices.owner]
    advantage = goal.excess + (moves.ahead(values) - leave * here)
    rounding = ROUNDING * (moves.ahead(np.abs(values)) + leave * np.abs(here))
    return -advantage - goal.margin - rounding


def margins(magnitude: Floats, size: Floats | float = 0.0) -> Floats:
    """(R,): a goal's margins, from the terms of its signal and from their long-run ``size``."""
    return OPTIMALITY * (magnitude + size)


def _relative_to(viewpoint: int, policy: Policy, goal: Goal, values: Floats) -> Floats:
    """(S,): ``values`` less that of ``viewpoint``, without the subtraction near it."""
    stop = one_hot(viewpoint, len(values)) > 0
    stop[policy.chain.anchors] = True
    halted = policy.chain.halted(stop)
    ends = values[halted.anchors] - values[viewpoint]
    totals = halted.totals(np.where(stop, 0, played(goal.excess, policy.rows)))
    return totals.clip(-GREATEST_TOTAL, GREATEST_TOTAL) + halted.final(ends)


@compiled
def _sweep(
    first_row: Ints,
    first: Ints,
    to: Ints,
    chance: Floats,
    excess: Floats,
    margin: Floats,
    values: Floats,
    rows: Ints,
) -> tuple[bool, Mask]:
    """Switch ``rows`` to clearly better ones, and raise ``values`` to match, back and forth.

    A raised value is seen at once by the next state, so news travels far in one sweep. Values only
    rise, which keeps the new policy at least as good as the old.

    Returns:
        Whether any row changed, and the states (S,) in which rounding hid the best row.
    """
    n, one = len(rows), np.uint64(1)  # an unsigned index spares a test of its sign
    blurred, changes = np.zeros(n, np.bool_), 0
    for sweep in range(_SWEEPS):
        changes_before = changes
        for step in range(n):
            s = np.uint64(n - 1 - step if sweep % 2 else step)
            if rows[s] == HALT:
                continue
            here, own = values[s], np.uint64(rows[s])
            best, surely, perhaps, now = own, 0.0, -np.inf, 0.0
            for row in range(np.uint64(first_row[s]), np.uint64(first_row[s + one])):
                advantage, terms = excess[row], 0.0
                for q in range(first[row], first[row + one]):
                    advantage += chance[q] * (values[to[q]] - here)
                    terms += chance[q]
                rounding = ROUNDING * (2 * terms * abs(here) + abs(advantage - excess[row]))
                least = advantage - rounding - margin[row]
                if row == own:
                    now = advantage - rounding
                elif rounding > BLURRED * margin[row] > 0:
                    perhaps = max(perhaps, advantage + rounding)
                if least > surely:
                    best, surely = np.uint64(row), least
            if best != own and surely > now:
                rows[s] = best
                changes += 1
            values[s] = min(here + surely, GREATEST_TOTAL)
            blurred[s] = perhaps > 0
        if changes == changes_before:
            break
    return changes > 0, blurred


@compiled
def _iterate_values(
    first_row: Ints, first: Ints, to: Ints, chance: Floats, signal: Floats
) -> tuple[Ints, Floats]:
    n = len(first_row) - 1
    rows, values, updated = np.zeros(n, np.int64), np.zeros(n), np.zeros(n)
    steady = 0
    for _ in range(_FIRST_SWEEPS):
        steady += 1
        for s in range(n):
            here, best, greatest = values[s], HALT, -np.inf
            for row in range(first_row[s], first_row[s + 1]):
                advantage = signal[row]
                for q in range(first[row], first[row + 1]):
                    advantage += chance[q] * (values[to[q]] - here)
                if advantage > greatest:
                    best, greatest = row, advantage
            if best != rows[s]:
                rows[s], steady = best, 0
            if best != HALT:
                updated[s] = here + _DAMPING * greatest
        values, updated = updated, values
        if steady == _STEADY:
            break
    return rows, values
