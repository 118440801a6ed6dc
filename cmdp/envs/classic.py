"""The report's two examples, RiverSwim and random models.

The numbers of the wireless link follow the experiment of Singh, Gupta and Shroff from memory, and
have not been checked against their paper.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cmdp._inputs.scalars import numbers, whole
from cmdp._inputs.transitions import sums_to_one, warn_of_gap
from cmdp.envs.operations import halfway
from cmdp.model import CMDP
from cmdp.planning import solve

ARRIVALS = (0.65, 0.2, 0.1, 0.05)
MAX_DRAWS = 1000  # how long to search for a random model whose budgets all bind
LEAST_ROOM = 0.005  # between a budget and the greedy cost, so that a learner has some slack


def two_state(a: float = 0.8, budget: float = 0.55) -> CMDP:
    """The report's Figure 1. State 1 earns 1 and costs 1; state 0 earns and costs nothing.

    In state 0, action 1 moves up with probability ``a``. Every other move is a fair coin.
    """
    transitions = [[[0.5, 0.5], [1 - a, a]], [[0.5, 0.5], [0.5, 0.5]]]
    return CMDP(transitions, rewards=[[0], [1]], costs=[[0], [1]], budgets=budget)


def riverswim(states: int = 6) -> CMDP:
    """RiverSwim as in Osband, Russo and Van Roy (2013), with no costs.

    Action 0 drifts left, and earns 0.005 in the first state. Action 1 swims right against the
    current, and earns 1 in the last.
    """
    S = whole("states", states, least=2)
    swim = np.tile([0.05, 0.6, 0.35], (S, 1))  # to the left, nowhere, to the right
    swim[0] = 0, 0.4, 0.6
    swim[-1] = 0.4, 0.6, 0
    right = sparse.diags_array([swim[1:, 0], swim[:, 1], swim[:-1, 2]], offsets=[-1, 0, 1])
    here = np.arange(S)
    left = sparse.coo_array((np.ones(S), (here, np.maximum(here - 1, 0))), shape=(S, S))
    rewards = np.zeros((S, 2))
    rewards[0, 0] = 0.005
    rewards[-1, 1] = 1
    return CMDP([left, right], rewards)


def random_ergodic(states: int = 5, actions: int = 3, costs: int = 1, seed: int = 0) -> CMDP:
    """Flat Dirichlet rows, uniform rewards, and costs that are half the reward and half noise.

    Each budget lies midway between that cost under two policies: the best for the reward, and the
    one with the least total cost. Draws are repeated until the problem is strictly feasible and
    every budget binds.
    """
    S, M = whole("states", states), whole("costs", costs, least=0)
    A = whole("actions", actions, least=2 if M else 1)
    rng = np.random.default_rng(seed)
    for _ in range(MAX_DRAWS):
        kernel, rewards = rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A))
        free = CMDP(kernel, rewards, (rewards + rng.random((M, S, A))) / 2, [np.inf] * M)
        model = halfway(free)
        room = solve(free).costs - model.budgets
        if (room > LEAST_ROOM).all() and (solve(model).multipliers > 0).all():
            return model
    raise ValueError(f"no draw made all {M} budgets bind: use more states or fewer costs")


def wireless(
    buffer: int = 6,
    budget: float = 4.5,
    arrivals: Sequence[float] = ARRIVALS,
    powers: Sequence[float] = (0, 1),
    delivery: Sequence[float] = (0, 0.9),
    drop_budget: float | None = None,
) -> CMDP:
    """A queue Q' = min(max(Q + arrivals - departures, 0), B) that starts empty.

    The reward is minus the power, and the cost is the queue's length.

    Args:
        buffer: B, the most packets that can wait.
        budget: The limit on the mean queue length.
        arrivals: The probabilities that 0, 1, 2, ... packets arrive in a step.
        powers: The power that each action uses.
        delivery: The probability that each action delivers one packet.
        drop_budget: If given, a second limit, on the mean number of packets dropped in a step.

    Example:
        >>> round(cmdp.solve(cmdp.envs.wireless()).reward, 9)
        -0.193992607
    """
    B, law = whole("buffer", buffer), numbers("arrivals", arrivals)
    power, success = numbers("powers", powers), numbers("delivery", delivery)
    if law.ndim != 1 or not (law >= 0).all() or not sums_to_one(law[None])[0]:
        raise ValueError(f"arrivals must be probabilities that sum to 1; got {law}")
    warn_of_gap("arrivals", law.sum(), depth=1)
    are_chances = ((success >= 0) & (success <= 1)).all()
    if power.ndim != 1 or power.shape != success.shape or not are_chances:
        raise ValueError(f"delivery must give a probability for each of {power}; got {success}")
    queue, action, arrived, sent = np.indices((B + 1, len(power), len(law), 2))
    chance = law[arrived] / law.sum() * np.where(sent, success[action], 1 - success[action])
    after = queue + arrived - sent
    pair = queue * len(power) + action
    kernel = sparse.coo_array(
        (chance.ravel(), (pair.ravel(), after.clip(0, B).ravel())), (pair.max() + 1, B + 1)
    )
    costs = [queue[..., 0, 0], (chance * (after - B).clip(min=0)).sum(axis=(2, 3))]
    budgets = [budget] if drop_budget is None else [budget, drop_budget]
    rewards = 0 - power[None]  # -power would print as -0.0
    return CMDP(kernel, rewards, np.array(costs[: len(budgets)]), budgets)


def two_constraint_link(budget: float = 2.0, drop_budget: float = 0.02) -> CMDP:
    """The link with three sending powers, and limits on both the queue and the dropped packets.

    Powers 0.4, 1 and 2 deliver with probabilities 0.5, 0.8 and 0.95. Both default budgets bind.
    """
    return wireless(6, budget, ARRIVALS, (0, 0.4, 1, 2), (0, 0.5, 0.8, 0.95), drop_budget)
