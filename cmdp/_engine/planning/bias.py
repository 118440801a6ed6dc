r"""Among the policies with the best gain, one that does best on the way there.

First keep only the actions that lose no gain, and solve :math:`g + h = \max (f + Ph)` over those.
A policy that attains this maximum everywhere has the bias :math:`h` less its long-run average. So
minimising that average is one more gain problem (Veinott, 1966). If it raises the bias, other
actions may now attain the maximum, so the two steps take turns until it does not.
"""

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.moves import played
from cmdp._engine.compiling import compiled
from cmdp._engine.planning.gain import Search
from cmdp._engine.planning.policy_iteration import (
    Goal,
    Policy,
    Progress,
    best_totals,
    margins,
    shortfalls,
)
from cmdp._engine.tolerances import OPTIMALITY, SAME_AVERAGE


def bias_optimal(search: Search, weights: Floats, among_ties: bool = True) -> Policy:
    """A policy with the greatest bias in every state, once ``search`` has the best gain.

    Without ``among_ties`` it is only the best way in to the closed classes that it has.
    """
    choices, policy = search.choices, search.policy()
    goal = excess_over_gain(
        search, policy, weights, search.usable & keeps_gain(search, policy, weights)
    )
    progress, bias = Progress(), search.bias
    while True:
        policy, bias = best_totals(choices, policy, goal, bias)
        if not among_ties:
            return policy
        tied = (shortfalls(choices, goal, bias) <= 0) | (choices.by_row(policy.rows) > 0)
        if np.count_nonzero(tied) == choices.n_states or progress.stalled(policy.rows, bias):
            return policy
        among_tied = Search(choices, -bias[choices.owner][None], search.start, tied)
        if np.count_nonzero(among_tied.inside) == np.count_nonzero(policy.chain.label >= 0):
            return policy  # there are no other closed classes to be had
        among_tied.begin(np.ones(1))
        among_tied.best(np.ones(1))
        policy = among_tied.policy()
        if (among_tied.gains <= SAME_AVERAGE * among_tied.sizes).all():
            return policy


def best_way_in(search: Search, policy: Policy, weights: Floats) -> Policy:
    """``policy`` with a greater bias for ``weights``, but the same gain for each single signal."""
    choices = search.choices
    usable = search.usable & (policy.chain.label < 0)[choices.owner]
    for single in np.eye(len(weights)):
        usable &= keeps_gain(search, policy, single)
    return best_totals(choices, policy, excess_over_gain(search, policy, weights, usable))[0]


def keeps_gain(search: Search, policy: Policy, weights: Floats) -> Mask:
    """(R,): the rows after which the policy's gain for ``weights`` is on average what it was.

    Each move is compared by itself, so that a loss counts however small its probability.
    """
    choices = search.choices
    if policy.chain.n_classes == 1:
        return np.ones(len(choices.owner), bool)
    return _keeps(*choices.moves, choices.owner, *_gains_and_sizes(search, policy, weights))


@compiled
def _keeps(
    first: Ints, to: Ints, chance: Floats, owner: Ints, gains: Floats, sizes: Floats
) -> Mask:
    keeps = np.zeros(len(owner), np.bool_)
    for row, s in enumerate(owner):
        net = gross = 0.0
        for q in range(first[row], first[row + 1]):
            change = gains[to[q]] - gains[s]
            if abs(change) > OPTIMALITY * (sizes[to[q]] + sizes[s]):
                net += chance[q] * change
                gross += chance[q] * abs(change)
        keeps[row] = abs(net) <= SAME_AVERAGE * gross
    return keeps


def _gains_and_sizes(search: Search, policy: Policy, weights: Floats) -> tuple[Floats, Floats]:
    """(S,) twice: the policy's gain for the weighted signals, and for their absolute values."""
    rows, chain = policy
    earned = played(search.signals, rows)
    signal, magnitude = weights @ earned, np.abs(weights) @ np.abs(earned)
    up, down = (chain.gains(magnitude + sign * signal) / 2 for sign in (1, -1))  # often one is 0
    return up - down, up + down


def excess_over_gain(
    search: Search, policy: Policy, weights: Floats, usable: Mask | bool = True
) -> Goal:
    """The total of the weighted signals less the policy's gain, over its and the usable rows."""
    choices = search.choices
    gains, sizes = _gains_and_sizes(search, policy, weights)
    usable = usable | (choices.by_row(policy.rows) > 0)
    excess = np.where(usable, weights @ search.signals - gains[choices.owner], -np.inf)
    return Goal(excess, margins(np.abs(weights) @ search.magnitudes, sizes[choices.owner]))
