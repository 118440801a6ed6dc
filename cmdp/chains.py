r"""What a fixed policy earns, in periodic and multichain models too.

A policy :math:`\pi` turns the model into a Markov chain, with
:math:`P(s' \mid s) = \sum_a \pi(a \mid s)\, p(s' \mid s, a)`. The chain ends up in one of its
closed classes, and there follows that class's stationary law. The *gain* :math:`g` of a signal
:math:`f` is its long-run average, and the *bias* :math:`h` is the total by which it runs ahead of
the gain. They solve the Poisson equation :math:`g + h = f + Ph`.

The first three functions are those equations, for a chain with one closed class. The others solve
them for any chain, on sparse tables, and without losing a small probability to rounding.

A discount :math:`\gamma` needs no theory of its own. If each step returns to the start with
probability :math:`1 - \gamma`, then a long-run average is :math:`1 - \gamma` times the discounted
sum.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cmdp import _wording
from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.moves import Choices
from cmdp._engine.chains.structure import actions_of
from cmdp._engine.jobs import question
from cmdp._engine.planning.policy_iteration import cheapest_way, longest_way
from cmdp._engine.planning.problem import Problem
from cmdp._inputs.labels import read_targets
from cmdp._inputs.scalars import read_discount
from cmdp.budgets import Limits
from cmdp.model import CMDP

DIAMETER_LIMIT = 2_000  # states; the diameter takes one shortest-path problem for each


def transition_matrix(model: CMDP, policy: Floats) -> Floats:
    """(S, S): the chain P that ``policy`` (S, A) makes of the model."""
    return np.einsum("sa,saj->sj", policy, model.transitions)


def solve_stationary(P: Floats) -> Floats:
    """(S,): the distribution d with d P = d."""
    S = len(P)
    # With d P = d and sum(d) = 1, each entry of d (I - P + 1) is 1.
    return np.linalg.solve((np.eye(S) - P + 1).T, np.ones(S))


def solve_poisson(P: Floats, f: Floats) -> tuple[float, Floats]:
    """The gain g and the bias h (S,) of ``f`` (S,): g + h = f + P h, and h averages to 0."""
    d = solve_stationary(P)
    g = d @ f
    # Adding d to each row adds d h = 0 to each equation, and leaves only that solution.
    return float(g), np.linalg.solve(np.eye(len(P)) - P + d, f - g)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Long-run averages.

    Attributes:
        reward: The average reward.
        costs: (M,) the average costs. For a cost that is limited ``per`` another, their ratio.
        occupancy: (S, A) the share of time spent on each state and action.
    """

    reward: float
    costs: Floats
    occupancy: Floats

    def __repr__(self) -> str:
        return _wording.summary(self)


def average_problem(model: CMDP, discount: float | None = None) -> Problem:
    """The model's tables for the engine, with a restart in place of a ``discount``."""
    levels = np.zeros((model.n_costs,) * 2)
    for i, per in model.limits.ratios.items():
        levels[i] = np.abs(
            model.limits.weights[i, per] * cost_weights(model, model.cost_names[per])[1:]
        )
    tables = model.kernel, model.allowed, model.signals, model.budgets
    problem = Problem(*tables, model.initial, levels)
    return problem if discount is None else problem.discounted(read_discount(discount))


def cost_weights(model: CMDP, cost: Any) -> Floats:
    """(1 + M,): a cost as the user measures it, as a weighted sum of ``model.signals``."""
    return np.append(0, model.limits.stated(np.eye(model.n_costs))[:, model.limits.number(cost)])


def limited_per(model: CMDP, per: Any, discount: float | None) -> CMDP:
    """The model with each other cost's limit taken per unit of ``per``, unless it is a ratio."""
    if per is None:
        return model
    if discount is not None:
        raise ValueError("give discount or per, not both: a discount counts steps as equally long")
    k, names = model.limits.number(per), model.cost_names
    if model.stated.costs[k].min() < 0:
        raise ValueError(f"per must name a cost that is never negative, unlike {names[k]!r}")
    each = [
        replace(limit, per=names[k]) if limit.per is None and i != k else limit
        for i, limit in enumerate(model.limits.each)
    ]
    return model.with_budgets(Limits(names, each))


def averages(model: CMDP, occupancy: Floats, per: Any = None) -> tuple[float, Floats, Floats]:
    r"""An evaluation's fields: :math:`\mu \cdot r`, each :math:`\mu \cdot c_i`, and the time."""
    means = (model.signals * occupancy).sum(axis=(1, 2))
    if per is not None:
        occupancy = occupancy * model.stated.costs[model.limits.number(per)]
        if not occupancy.any():
            raise ValueError(_wording.NO_UNITS.format(per))
        means[0] /= occupancy.sum()
        occupancy /= occupancy.sum()
    return float(means[0]), model.limits.report(means[1:]), occupancy


@question
def evaluate(
    model: CMDP, policy: Any, discount: float | None = None, *, per: Any = None
) -> Evaluation:
    """The exact long-run averages of ``policy`` (S, A), from the model's start.

    With a ``discount``, they are (1 - discount) times the expected discounted sums. With ``per``,
    they are per unit of that cost, as in :func:`solve`.

    Example:
        >>> cmdp.evaluate(cmdp.envs.two_state(), [[0, 1], [0, 1]])  # 8/13
        Evaluation(reward=0.615385, costs=[0.615385], occupancy=<array (2, 2)>)
    """
    model, policy = limited_per(model, per, discount), model.check_policy(policy)
    problem = average_problem(model, discount)
    occupancy = problem.shares(problem.follow(policy).occupancy)
    model._check_play(policy, occupancy, discount)
    _wording.warn_of_noise(model, problem, policy, occupancy)
    return Evaluation(*averages(model, occupancy, per))


@question
def values(model: CMDP, policy: Any, discount: float) -> Floats:
    r"""(S,): the expected discounted sum of rewards from each state, :math:`v = r + \gamma P v`.

    Example:
        >>> cmdp.values(cmdp.envs.two_state(), [0, 0], discount=0.9)
        array([4.5, 5.5])
    """
    policy, problem = model.check_policy(policy), average_problem(model, read_discount(discount))
    model._check_play(policy, None, discount)
    restart = np.arange(model.n_states + 1) == model.n_states
    until_restart = problem.follow(policy).chain.halted(restart)
    return until_restart.totals(np.append((policy * model.rewards).sum(axis=1), 0))[:-1]


def stationary_law(model: CMDP, policy: Any) -> Floats:
    """(S,): the long-run share of time in each state, from the model's start.

    Example:
        >>> 13 * cmdp.stationary_law(cmdp.envs.two_state(), [1, 1])
        array([5., 8.])
    """
    return evaluate(model, policy).occupancy.sum(axis=1)


@question
def bias(model: CMDP, policy: Any, signal: Any = None) -> Floats:
    """(S,): the bias of the reward, or of ``signal`` (S, A). It averages to 0 in the long run.

    Example:
        >>> 169 * cmdp.bias(cmdp.envs.two_state(), [1, 1])
        array([-80.,  50.])
    """
    policy = model.check_policy(policy)
    table = model.rewards if signal is None else model.mean("signal", signal)
    chain = average_problem(model).follow(policy).chain
    earned = (policy * table).sum(axis=1)
    return chain.bias(earned - chain.gains(earned))


@question
def hitting_times(model: CMDP, target: Any, policy: Any = None) -> Floats:
    """(S,): the mean number of steps to ``target`` under ``policy``, or under the fastest one.

    The target is a state, or a list or set of states of which any will do. The time is 0 there, and
    ``inf`` where arrival is not certain or takes over 1e305 steps.

    Example:
        >>> cmdp.hitting_times(cmdp.envs.two_state(), target=1)  # 1 / 0.8
        array([1.25, 0.  ])
    """
    goal = read_targets(target, model.states)
    choices = Choices.of(model.kernel, model.allowed)
    if policy is not None:
        choices = choices.fixed(model.check_policy(policy)[model.allowed])
    return cheapest_way(choices, 1.0, goal)[1]


@question
def diameter(model: CMDP) -> float:
    """The longest of the least mean travel times between two states, for up to 2,000 states.

    Example:
        >>> cmdp.diameter(cmdp.envs.two_state())
        2.0
    """
    if model.n_states > DIAMETER_LIMIT:
        raise ValueError(
            f"diameter is limited to {DIAMETER_LIMIT:,} states, and this model has "
            f"{model.n_states:,}: use hitting_times for the targets that matter"
        )
    choices, targets = Choices.of(model.kernel, model.allowed), np.eye(model.n_states, dtype=bool)
    return float(max(cheapest_way(choices, 1.0, target)[1].max() for target in targets))


def fastest(kernel: sparse.csr_array, allowed: Mask, target: Mask) -> tuple[Ints, Floats]:
    """The actions (S,) that reach ``target`` soonest on average, and the mean times (S,)."""
    policy, times = cheapest_way(Choices.of(kernel, allowed), 1.0, target)
    return actions_of(policy.rows, allowed), times


def slowest(kernel: sparse.csr_array, allowed: Mask, target: Mask) -> tuple[Ints, Floats]:
    """The actions (S,) that put off ``target`` longest, and the mean times (S,)."""
    policy, times = longest_way(Choices.of(kernel, allowed), target)
    return actions_of(policy.rows, allowed), times
