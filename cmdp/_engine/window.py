r"""The best plan for the next n steps or so, found from the last one.

A restart from the present state with probability 1 / (n + 1) is the same as a discount of
:math:`\gamma = n / (n + 1)`, so every policy has one finite value, whatever the kernel. The budgets
come first: if they can't be met, they are raised by as little as will do. Reward comes second.

A small LP mixes the deterministic policies found so far, its multipliers price the costs, and one
step of policy iteration adds a better policy, until there is none. The search begins at the last
plan's policy, with the multipliers held near the last plan's. Every tolerance is a share of what
the mixture collects, so the tables need no scale.

To evaluate a policy, the discount is taken as a move to an end state, so the chains' own methods
serve. A chain is eliminated exactly where that is cheap, as it is for a queue, in one compiled
call. It is iterated otherwise, so a small model never waits for the iteration to compile.
"""

from typing import Any, NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.elimination import (
    CHEAP,
    Factors,
    eliminate,
    factorise,
    solve_totals,
    solve_visits,
)
from cmdp._engine.chains.iteration import bicgstab, guide, multiply
from cmdp._engine.chains.moves import Moves
from cmdp._engine.compiling import compiled
from cmdp._engine.mixing import best_shares

ACCURACY = 1e-7  # the residual left in an equation, as a share of its signal's size
ROUNDING = 1e-15  # and as a share of its largest term
LONG_ROW = 20  # moves: with so many, a chain mixes quickly, and its iteration needs no guide
DROPS = [1e-3, 5e-5, 1e-6]  # in turn, the share of a row below which a guide omits a new move
PATIENCE = 60  # iterations: by then a finer guide is cheaper than going on

TOLERANCE = 10 * ACCURACY  # of a plan, so that the noise in its values is no progress
NOISE = 1e-14  # the share of a value that is rounding
SPREADS = (1.2, 1.5, 2, 4, 16, 256, np.inf)  # the factors by which a multiplier may move, in turn
SWEEPS = 4  # of value iteration, which spare a third of the policies on a long queue
MAX_POLICIES = 200  # then the best mixture so far is played, and the next plan carries on


class WindowPlan(NamedTuple):
    """A plan for a window.

    Attributes:
        policy: (S, A) SR of the occupancy, and greedy in the states that it does not visit.
        occupancy: (S, A) summing to 1.
        multipliers: (M,).
        values: (S,) the priced reward to be had from each state, less a constant.
    """

    policy: Floats
    occupancy: Floats
    multipliers: Floats
    values: Floats


def plan_window(
    kernel: tuple[Ints, Ints, Floats],
    signals: Floats,
    allowed: Mask,
    budgets: Floats,
    units: Floats,
    state: int,
    window: float,
    memory: dict[str, Floats],
) -> WindowPlan:
    """The best plan from ``state``, with a restart there about every ``window`` steps.

    Args:
        kernel: A sparse (S*A, S) array's ``(indptr, indices, data)``, in any order in a row.
        signals: (1 + M, S, A) the reward and the costs, in any units.
        allowed: (S, A).
        budgets: (M,) finite. They need not be feasible.
        units: (M,) amounts of the costs that weigh the same, if budgets must be raised; 0 for 1.
        state: The present state.
        window: n.
        memory: Holds the warm start, in two arrays of fixed size.
    """
    greedy = memory.setdefault("last plan's actions", np.zeros(len(allowed), int))
    last = memory.setdefault("last plan's prices", np.zeros(len(budgets)))
    pure = np.eye(allowed.shape[1])
    if np.count_nonzero(barred := pure.take(greedy, axis=0) > allowed):
        np.copyto(greedy, allowed.argmax(axis=1), where=barred.any(axis=1))
    first, columns, chances = kernel
    rows = np.asarray(first, np.uint32), np.asarray(columns, np.uint32), chances[None]
    origins = np.concatenate([signals[:1, state, greedy[state]], budgets])
    signals = np.subtract(signals, origins[:, None, None], order="C")
    discount, start = window / (window + 1), np.zeros(len(allowed))
    start[state] = 1
    evaluate = Evaluator(start, discount, signals)

    units = units + (units == 0)
    found: dict[bytes, tuple[Floats, Floats]] = {}  # each policy, and its time (S,) in each state
    sizes: list[Floats] = []
    room = np.zeros((4, *signals.shape[:2]))  # for the values of each signal under each policy
    raised = np.zeros(len(signals))  # what has been added to the budgets, after 0 for the reward
    ceiling = np.where(last > 0, last, np.inf)  # a multiplier of zero has no size to stay near
    spreads = iter(SPREADS)
    spread, settled = next(spreads), False
    while True:
        if not settled:
            policy, j = pure.take(greedy, axis=0), len(found)
            if j == len(room):
                room = np.concatenate([room, room])
            found[greedy.tobytes()] = policy, evaluate(rows, policy)[0]
            room[j] = evaluate.values
            sizes.append(evaluate.sizes.copy())
        values, low, high = room[: len(found)], last / spread, ceiling * spread
        gains = (1 - discount) * values[:, :, state]
        shares, weights = best_shares(gains - raised, units, low, high)
        size = shares.dot(sizes)
        scale = weights.dot(size)
        best, gained = _improve(rows, signals, allowed, discount, values, weights, greedy, scale)
        settled = gained <= TOLERANCE * scale or greedy.tobytes() in found
        settled |= len(found) == MAX_POLICIES
        if _held_back(weights.tolist(), low.tolist(), high.tolist()):
            spread = next(spreads)
        elif settled and weights[0]:
            break
        elif settled:
            spent = shares @ gains
            raised[1:] = np.maximum(raised, spent + TOLERANCE * (size + np.abs(spent)))[1:]
    last[:] = weights[1:]

    occupancy = np.zeros(allowed.shape)
    for share, (policy, time) in zip(shares.tolist(), found.values(), strict=True):
        if share:
            occupancy += (share * time)[:, None] * policy
    mass = occupancy.sum(axis=1, keepdims=True)
    policy = np.divide(occupancy, mass, out=pure.take(greedy, axis=0), where=mass > ACCURACY)
    return WindowPlan(policy, occupancy, weights[1:], best)


def _held_back(weights: list[float], low: list[float], high: list[float]) -> bool:
    """Whether the weights rest on a bound that the problem itself does not have."""
    bounds = zip(low, weights[1:], high, strict=True)
    return any(b < np.inf and not (weights[0] and a < price < b) for a, price, b in bounds)


@compiled
def _improve(
    kernel: tuple[Ints, Ints, Floats],
    signals: Floats,
    allowed: Mask,
    discount: float,
    values: Floats,
    weights: Floats,
    greedy: Ints,
    scale: float,
) -> tuple[Floats, float]:
    """Set ``greedy`` (S,) to a policy that is at least as good as each one found, in every state.

    If a step gains more than the ``scale`` of what is collected, the policies are far from the
    best, and sweeps back and forth carry the news further before the next one is chosen.

    Returns:
        The best priced value (S,) of those policies, and the most that one step adds to it.
    """
    first, columns, chances = kernel
    n_states, n_actions = allowed.shape
    best, priced = np.empty(n_states), np.empty(n_states)
    for j in range(len(values)):
        for s in range(n_states):
            priced[s] = weights[0] * values[j, 0, s]
        for k in range(1, len(weights)):
            for s in range(n_states):
                priced[s] -= weights[k] * values[j, k, s]
        for s in range(n_states):
            best[s] = max(best[s], priced[s]) if j else priced[s]
    gained = 0.0
    for sweep in range(1 + SWEEPS):
        for i in range(n_states):
            s, top = i if sweep % 2 else n_states - 1 - i, -np.inf
            for a in range(n_actions):
                if not allowed[s, a]:
                    continue
                ahead, pair = 0.0, s * n_actions + a
                for q in range(first[pair], first[pair + 1]):
                    ahead += chances[0, q] * best[columns[q]]
                value = weights[0] * signals[0, s, a] + discount * ahead
                for k in range(1, len(weights)):
                    value -= weights[k] * signals[k, s, a]
                if value > top:
                    top = value
                    greedy[s] = a
            if sweep:
                best[s] = top
            else:
                gained = max(gained, top - best[s] - NOISE * abs(top))
        if gained <= scale:
            break
    return best, gained


class Evaluator:
    """Evaluates one policy after another, and starts any iteration from the last answer.

    Args:
        start: (S,) the distribution of the first state.
        discount: Below 1.
        signals: (K, S, A).

    Attributes:
        values: (K, S) the discounted sums of the signals, under the last policy and kernel.
        sizes: (K,) each signal's mean distance from its own mean over that time. Each value solves
            its equation to a small share of that size, so an entry never paid blunts nothing.
    """

    def __init__(self, start: Floats, discount: float, signals: Floats) -> None:
        self.problem = start, discount, np.ascontiguousarray(signals)
        self.values, self.sizes = np.zeros(signals.shape[:2]), np.zeros(len(signals))
        self.drops: list[float] = []  # those left to try, once elimination has proved too dear
        self.visits = start

    def __call__(self, kernels: Any, policy: Floats) -> Floats:
        """(n, S): the discounted share of time in each state, under each of n similar kernels.

        ``kernels`` has the ``indptr`` and ``indices`` of a sparse (S*A, S) array, as ``uint32``,
        and a row of its ``data`` for each.
        """
        start = self.problem[0]
        time = np.empty((len(kernels[2]), len(start)))
        if not self.drops and _eliminate(
            kernels, policy, *self.problem, time, self.values, self.sizes
        ):
            return time
        self.factors: Any = None
        for i, shares in enumerate(time):
            *parts, paid = _chain(kernels, i, policy, *self.problem[1:])
            self.moves = Moves(*parts)
            self.leave = self.moves.leave
            self.visits = self._iterate(_ended(start), self.visits, ACCURACY, True).clip(min=0)
            shares[:] = self.visits / self.visits.sum()
        for k, right in enumerate(paid):
            size = self.sizes[k] = _size(shares, right)
            rounding = ROUNDING * (np.abs(right).max() + np.abs(self.values[k]).max())
            self.values[k] = self._iterate(right, self.values[k], ACCURACY * size + rounding, False)
        return time

    def _iterate(self, right: Floats, guess: Floats, accuracy: float, forward: bool) -> Floats:
        """Solve for the visits or the values. A guide serves until it fails; then a finer one."""
        chain, x = (self.moves, self.leave), _ended(guess)
        if not self.drops:
            self.drops = [np.inf] * (len(self.moves.to) > LONG_ROW * len(x)) + DROPS
        while True:
            self.factors = self.factors or factorise(self.moves, self.drops[0])
            residual = right - multiply(*chain, x, forward, -1.0)
            if np.abs(residual).max() <= accuracy:
                return guess
            allowed = np.full(len(x), accuracy)
            step, settled = bicgstab(*chain, self.factors, residual, allowed, forward, PATIENCE)
            if settled:
                return guess + step[:-1]
            self.drops, self.factors = self.drops[1:], None
            if not self.drops:
                exact = Factors(*eliminate(self.moves, 0.0, np.inf, np.inf)[0])
                return guide(*chain, exact, right, forward)[0][:-1]


def _ended(x: Floats) -> Floats:
    return np.concatenate([x, [0.0]])


@compiled
def _eliminate(
    kernels: Any,
    policy: Floats,
    start: Floats,
    discount: float,
    signals: Floats,
    time: Floats,
    values: Floats,
    sizes: Floats,
) -> bool:
    """Fill in the last three exactly, if that is cheap, and say whether it was."""
    n = len(start)
    for i in range(len(time)):
        first, to, chance, paid = _chain(kernels, i, policy, discount, signals)
        parts, exact = eliminate(Moves(first, to, chance), 0.0, CHEAP / 2, np.inf)
        if not exact:
            return False
        factors, visits = Factors(*parts), np.zeros(n + 1)
        for s in range(n):
            visits[s] = (1 - discount) * start[s]
        solve_visits(factors, visits)
        for s in range(n):
            time[i, s] = visits[s]
        for k in range(len(paid)):
            sizes[k] = _size(time[i], paid[k])
            solve_totals(factors, paid[k], np.inf)
            for s in range(n):
                values[k, s] = paid[k, s]
    return True


@compiled
def _chain(kernels: Any, i: int, policy: Floats, discount: float, signals: Floats) -> Any:
    """The fields of kernel i's moves, with the end as one more state, and what each state pays."""
    first, columns, row = kernels[0], kernels[1], kernels[2][i]
    n, n_actions = policy.shape
    starts, paid = np.zeros(n + 2, np.uint32), np.zeros((len(signals), n + 1))
    to, chance = np.empty(len(columns) + n, np.uint32), np.empty(len(columns) + n)
    end = np.uint64(0)  # unsigned indices are faster
    for s in range(n):
        for a in range(n_actions):
            share, pair = policy[s, a], s * n_actions + a
            if share == 0:
                continue
            for k in range(len(signals)):
                paid[k, s] += share * signals[k, s, a]
            for q in range(first[pair], first[pair + 1]):
                j, moving = columns[q], discount * share * row[q]
                to[end], chance[end] = j, moving
                end += np.uint64((moving > 0) & (j != s))
        to[end], chance[end] = n, 1 - discount
        end += np.uint64(1)
        starts[s + 1] = end
    starts[n + 1] = end
    return starts, to[:end], chance[:end], paid


@compiled
def _size(shares: Floats, paid: Floats) -> float:
    mean = size = 0.0
    for s in range(len(shares)):
        mean += shares[s] * paid[s]
    for s in range(len(shares)):
        size += shares[s] * abs(paid[s] - mean)
    return size
