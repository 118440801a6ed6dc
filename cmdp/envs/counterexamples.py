"""Models that show why the theorems need their factors and assumptions, and can promise no more."""

import math

import numpy as np
from scipy import sparse

from cmdp._inputs.scalars import whole
from cmdp.model import CMDP


def slow_pair() -> tuple[CMDP, CMDP, float]:
    """Two slow chains, and a radius within which both lie of their midpoint.

    Their rows differ by 0.005 and their gains by 0.25, so Lemma 4 needs the span of the bias.
    """
    true = CMDP([[[0.99, 0.01]], [[0.01, 0.99]]], rewards=[0, 1])
    return true, true.replace(transitions=[[[0.985, 0.015]], [[0.005, 0.995]]]), 0.0025


def wide_pair() -> tuple[CMDP, CMDP, float]:
    """Two chains that mix in one step, and a radius within which both lie of their midpoint.

    Their entries differ by 0.1 and their gains by 0.2, so Lemma 4 needs the number of states.
    """
    true = CMDP(np.full((4, 1, 4), 0.25), rewards=[0, 0, 1, 1])
    return true, true.replace(transitions=np.tile([0.15, 0.15, 0.35, 0.35], (4, 1, 1))), 0.05


def slow_machine() -> CMDP:
    """A machine that works in state 0 and is under repair, at cost 1, in state 1.

    Resting (action 0) breaks it with probability 0.01. Running (action 1) earns 1 and breaks it
    with probability 0.03. A repair ends with probability 0.03. The budget is 0.42. With a radius of
    0.005 the optimistic plan overspends by 0.08, so Lemma 5 needs the factors of Lemma 4.
    """
    transitions = [[[0.99, 0.01], [0.97, 0.03]], [[0.03, 0.97], [0.03, 0.97]]]
    return CMDP(transitions, rewards=[[0, 1], [0, 0]], costs=[[0], [1]], budgets=0.42)


def mirage() -> CMDP:
    """A unichain model on which UCRL-CMDP has regret T/4, so Theorem 1 needs irreducibility.

    Every move leads to state 0, where the actions earn 0 and 1/2. State 1 would earn 1.
    """
    return CMDP(np.tile([1, 0], (2, 2, 1)), rewards=[[0.0, 0.5], [1.0, 1.0]])


def two_loops(budget: float = 0.5) -> CMDP:
    """Two states, in which action 0 stays and action 1 moves to the other. Nothing is random.

    Staying in state 0 earns 1 and costs 1. Staying in state 1 earns and costs nothing. A move earns
    nothing and costs 1. The optimum equals the budget, and shares its time between the two loops,
    which no stationary policy can do without paying for moves.

    Example:
        >>> cmdp.simulate(cmdp.envs.two_loops(), cmdp.FixedPolicy([0, 0]), 100).cost_regret[0, -1]
        array([50.])
    """
    transitions = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    return CMDP(transitions, rewards=[[1, 0], [0, 0]], costs=[[1, 1], [0, 1]], budgets=budget)


def lower_bound(
    actions: int = 10, diameter: float = 10, horizon: float = 10_000, best: int = 0
) -> CMDP:
    """Model number ``best`` of the family behind Theorem 2, built for the given horizon T.

    State 0 earns and costs nothing. It moves up with probability d = 1/D, plus
    e = sqrt(dA/T)/3 under action ``best``. State 1 moves down with probability d; there action 0
    earns 1 and costs 1, and the others earn 3/4 for free. The budget is 1/4.
    """
    A = whole("actions", actions, least=10)
    if not (diameter >= 4 and horizon >= 2 * diameter * A and whole("best", best, least=0) < A):
        raise ValueError(
            "the family needs diameter >= 4, horizon >= 2 * diameter * actions and best < actions; "
            f"got {diameter=}, {horizon=}, {actions=}, {best=}"
        )
    d = 1 / diameter
    up = np.array([[d] * A, [1 - d] * A])
    up[0, int(best)] += math.sqrt(d * A / horizon) / 3
    costs = np.zeros((2, A))
    costs[1, 0] = 1
    rewards = np.zeros((2, A))
    rewards[1] = 0.75
    rewards[1, 0] = 1
    return CMDP(np.stack([1 - up, up], axis=2), rewards, costs, 0.25)


def lower_bound_any_size(
    states: int = 4, actions: int = 10, diameter: float = 20, horizon: float = 10_000, best: int = 0
) -> CMDP:
    """Model number ``best`` of the family that forces a priced regret of 0.018 sqrt(DSAT).

    State 2x + b is place x with bit b. The first ceil(A/2) actions keep the place, and the other
    B = floor(A/2), numbered i from 0, lead to place (Bx + i) mod S/2. The bit flips with chance
    d = 8/(7D). Of the k = (S/2) ceil(A/2) pairs that keep the place and have bit 0, number ``best``
    flips it with chance d(1 + e), where e = sqrt(k/(dT))/2. Bit 0 earns and costs nothing. With
    bit 1, action 0 earns 1 and costs 1, and the others earn 3/4 for free. The budget is 1/4.

    Args:
        states: S, even and at least 4.
        actions: A, at least 10.
        diameter: D, at least 20 max(1, log_A S). The model's own lies between 7D/8 and D.
        horizon: T, at least DSA.
        best: From 0 to k - 1. It means action ``best % ceil(A/2)`` at place ``best // ceil(A/2)``.

    Example:
        >>> cmdp.solve(cmdp.envs.lower_bound_any_size(states=6)).multipliers
        array([0.25])
    """
    S, A = whole("states", states, least=4), whole("actions", actions, least=10)
    places, moving, keeping = S // 2, A // 2, A - A // 2
    best, k = whole("best", best, least=0), places * keeping
    least = 20 * max(1, math.log(S) / math.log(A))
    if not (S % 2 == 0 and least <= diameter <= horizon / (S * A) < math.inf and best < k):
        raise ValueError(
            f"the family needs an even number of states, diameter >= {least:g}, a finite horizon "
            f">= diameter * states * actions, and best < {k}; "
            f"got {states=}, {actions=}, {diameter=}, {horizon=}, {best=}"
        )
    d = 8 / (7 * diameter)
    place, bit, action = np.indices((places, 2, A))
    flip = np.full(place.shape, d)
    flip[best // keeping, 0, best % keeping] *= 1 + math.sqrt(k / (d * horizon)) / 2
    following = np.where(action < keeping, place, (moving * place + action - keeping) % places)
    successors = np.stack([2 * following + bit, 2 * following + 1 - bit], axis=-1)
    chances = np.stack([1 - flip, flip], axis=-1)
    entries = np.repeat(np.arange(S * A), 2), successors.ravel()
    kernel = sparse.coo_array((chances.ravel(), entries), shape=(S * A, S))
    costs = np.where(action == 0, bit, 0)
    rewards = 0.75 * bit + 0.25 * costs
    return CMDP(kernel, rewards.reshape(S, A), costs.reshape(S, A), 0.25)
