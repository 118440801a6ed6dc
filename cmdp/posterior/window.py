r"""The best plan for the next n steps or so, found from the last one.

A restart from the present state with probability 1 / (n + 1) is the same as a discount of
:math:`\gamma = n / (n + 1)`, so every policy has one finite value, whatever the kernel. The budgets
come first: if they can't be met, they are raised by as little as will do. Reward comes second.

A small LP mixes the deterministic policies found so far, its multipliers price the costs, and one
step of policy iteration adds a better policy, until there is none. The search begins at the last
plan's policy, with the multipliers held near the last plan's. Every tolerance is a share of what
the mixture collects, so the tables need no scale.
"""

from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.compiling import compiled
from cmdp._engine.mixing import best_shares
from cmdp._engine.replanning.evaluation import ACCURACY, evaluate
from cmdp.planning import sr

TOLERANCE = 10 * ACCURACY  # of a plan, so that the noise in its values is no progress
NOISE = 1e-14  # the share of a value that is rounding
SPREADS = (1.2, 1.5, 2, 4, 16, 256, np.inf)  # the factors by which a multiplier may move, in turn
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
    states = np.arange(len(allowed))
    greedy = memory.setdefault("last plan's actions", allowed.argmax(axis=1))
    greedy[:] = np.where(allowed[states, greedy], greedy, allowed.argmax(axis=1))
    last_prices = memory.setdefault("last plan's prices", np.zeros(len(budgets)))
    kernel = (kernel[0].astype(np.uint32), kernel[1].astype(np.uint32), np.array(kernel[2], float))
    origins = np.append(signals[0, state, greedy[state]], budgets)
    signals = np.subtract(signals, origins[:, None, None], order="C")
    discount, start = window / (window + 1), (states == state).astype(float)
    pure = np.eye(allowed.shape[1])

    units = units + (units == 0)
    tried: set[bytes] = set()
    found: list[tuple[Ints, Floats]] = []  # each policy's actions, and its time in each state
    sizes: list[Floats] = []
    room = np.zeros((1, *signals.shape[:2]))  # for the values of each signal under each policy
    raised = np.zeros(len(signals))  # what has been added to the budgets, after 0 for the reward
    spreads = iter(SPREADS)
    low, high = _price_range(last_prices, next(spreads))
    settled = False
    while True:
        if not settled:
            tried.add(greedy.tobytes())
            if len(tried) > len(room):
                room = np.concatenate([room, room])
            values = room[: len(tried)]
            values[-1] = room[len(tried) - 2]
            time, size = evaluate(
                kernel, pure.take(greedy, axis=0), discount, start, signals, values[-1]
            )
            found.append((greedy.copy(), time))
            sizes.append(size)
        gains = (1 - discount) * values[:, :, state]
        shares, weights = best_shares(gains - raised, units, low, high)
        best, gained = _improve(kernel, signals, allowed, discount, values, weights, greedy)
        margins = TOLERANCE * (shares @ sizes)
        settled = gained <= weights @ margins or greedy.tobytes() in tried
        settled |= len(tried) == MAX_POLICIES
        if _held_back(weights, low, high):
            low, high = _price_range(last_prices, next(spreads))
        elif settled and weights[0]:
            break
        elif settled:
            spent = shares @ gains
            raised[1:] = np.maximum(raised, spent + margins + TOLERANCE * np.abs(spent))[1:]
    last_prices[:] = weights[1:]

    occupancy = np.zeros(allowed.shape)
    for j in shares.nonzero()[0]:
        occupancy[states, found[j][0]] += shares[j] * found[j][1]
    visited = occupancy.sum(axis=1, keepdims=True) > ACCURACY
    return WindowPlan(
        sr(occupancy * visited, pure.take(greedy, axis=0)), occupancy, weights[1:], best
    )


@compiled
def _price_range(last: Floats, spread: float) -> tuple[Floats, Floats]:
    """A multiplier of zero has no size to stay near, so it is free."""
    return last / spread, np.where(last > 0, last * spread, np.inf)


@compiled
def _held_back(weights: Floats, low: Floats, high: Floats) -> bool:
    """Whether the weights rest on a bound that the problem itself does not have."""
    for i in range(len(low)):
        if high[i] < np.inf and not (weights[0] and low[i] < weights[1 + i] < high[i]):
            return True
    return False


@compiled
def _improve(
    kernel: tuple[Ints, Ints, Floats],
    signals: Floats,
    allowed: Mask,
    discount: float,
    values: Floats,
    weights: Floats,
    greedy: Ints,
) -> tuple[Floats, float]:
    """Set ``greedy`` (S,) to a policy that is at least as good as each one found, in every state.

    Returns:
        The best priced value (S,) of those policies, and the most that one step adds to it.
    """
    first, columns, chances = kernel
    n_states, n_actions = allowed.shape
    best = np.full(n_states, -np.inf)
    for j in range(len(values)):
        for s in range(n_states):
            priced = weights[0] * values[j, 0, s]
            for k in range(1, len(weights)):
                priced -= weights[k] * values[j, k, s]
            best[s] = max(best[s], priced)
    gained = 0.0
    for s in range(n_states):
        top = -np.inf
        for a in range(n_actions):
            if not allowed[s, a]:
                continue
            ahead = 0.0
            for q in range(first[s * n_actions + a], first[s * n_actions + a + 1]):
                ahead += chances[q] * best[columns[q]]
            value = weights[0] * signals[0, s, a] + discount * ahead
            for k in range(1, len(weights)):
                value -= weights[k] * signals[k, s, a]
            if value > top:
                top = value
                greedy[s] = a
        gained = max(gained, top - best[s] - NOISE * abs(top))
    return best, gained
