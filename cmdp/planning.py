r"""The best policy for a known model.

A policy's *occupancy* :math:`\mu(s, a)` is the share of time that it spends on each pair. Its
averages are linear in :math:`\mu`, so the best occupancy solves the report's linear program:

.. math::

    \max_{\mu \ge 0} \quad & \sum_{s, a} \mu(s, a)\, r(s, a) \\
    \text{subject to} \quad & \sum_{s, a} \mu(s, a)\, c_i(s, a) \le c_i^{ub} && \text{(budgets)} \\
    & \sum_a \mu(s, a) = \sum_{s', a} \mu(s', a)\, p(s \mid s', a) && \text{(flow balance)} \\
    & \sum_{s, a} \mu(s, a) = 1.

That is :func:`occupancy_lp`. The policy :math:`SR(\mu)` (:func:`sr`) then plays each action in
proportion to its occupancy. In a multichain model only the occupancies that can be reached from the
start count, and :func:`solve` sees to that.

Put a price :math:`\lambda_i \ge 0` on each cost, and an ordinary MDP is left, with the reward
:math:`r - \lambda \cdot c`. Its best gain, plus :math:`\lambda \cdot c^{ub}`, is the
:func:`dual_function`. That is never below the LP's optimum, and equals it at the plan's
``multipliers``. The engine solves the LP in this way: it mixes the policies that are best at some
prices, until the mixture meets the dual function.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cmdp import _wording
from cmdp._arrays import Floats, Ints
from cmdp._engine.jobs import question
from cmdp._engine.planning.lp import Mixture, best_alone, best_mixture
from cmdp._engine.planning.stationary import deterministic, stationary_play
from cmdp._engine.tolerances import GREATEST_PENALTY, NO_MASS, SAME_AVERAGE
from cmdp._inputs.tables import refuse_penalties
from cmdp.budgets import read_prices
from cmdp.chains import Evaluation, average_problem, averages, cost_weights, limited_per
from cmdp.model import CMDP


def occupancy_lp(model: CMDP) -> dict[str, Any]:
    """The report's LP, as the arguments of SciPy's ``linprog``, which minimises over mu >= 0.

    An action that is not allowed gets the upper bound 0. :func:`~cmdp.solve` does not call this.

    Example:
        >>> from scipy.optimize import linprog
        >>> found = linprog(**cmdp.planning.occupancy_lp(cmdp.envs.two_state()))
        >>> round(-found.fun, 9), -found.ineqlin.marginals  # the reward, and the multipliers
        (0.55, array([1.]))
    """
    S, A, limited = model.n_states, model.n_actions, model.budgets < np.inf
    outflow = sparse.kron(sparse.eye_array(S), np.ones((1, A)))  # mu(s, a) summed over a
    inflow = model.kernel.T  # mu(s', a) p(s | s', a) summed over s' and a
    return {
        "c": -model.rewards.ravel(),
        "A_ub": model.costs.reshape(-1, S * A)[limited],  # the budgets
        "b_ub": model.budgets[limited],
        "A_eq": sparse.vstack([outflow - inflow, np.ones((1, S * A))]),  # flow balance, total mass
        "b_eq": np.append(np.zeros(S), 1),
        "bounds": np.c_[np.zeros(S * A), np.where(model.allowed.ravel(), np.inf, 0)],
    }


def sr(occupancy: ArrayLike, fallback: ArrayLike) -> Floats:
    r"""(S, A): the policy :math:`SR(\mu)`, which follows ``fallback`` in states with no mass.

    .. math:: \pi(a \mid s) = \mu(s, a) \big/ \sum_{a'} \mu(s, a')

    Example:
        >>> cmdp.sr(np.array([[0.25, 0.75], [0, 0]]), fallback=np.full((2, 2), 0.5)).tolist()
        [[0.25, 0.75], [0.5, 0.5]]
    """
    occupancy, policy = np.asarray(occupancy, float), np.array(fallback, float, order="C")
    if policy.shape != occupancy.shape or policy.ndim != 2:
        raise ValueError(
            f"fallback has shape {policy.shape}, and occupancy {occupancy.shape}; expected (S, A)"
        )
    mass = occupancy.sum(axis=1, keepdims=True)
    return np.divide(occupancy, mass, out=policy, where=mass > NO_MASS)


class InfeasibleError(ValueError):
    """No policy meets the budgets."""


class NeedsMemoryError(ValueError):
    """The optimum cannot be played by a stationary policy.

    Attributes:
        reward: The optimal reward.
        policies: (J, S) deterministic policies. To earn ``reward``, draw one and keep it for ever.
        shares: (J,) the probability of drawing each.
    """

    reward: float
    policies: Ints
    shares: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Evaluation):
    """An optimal policy, with the ``reward``, ``costs`` and ``occupancy`` that it earns.

    Attributes:
        policy: (S, A) the probability of each action in each state.
        multipliers: (M,) the reward gained for each unit by which a limit is loosened.
        model: The model in which it earns them.
        discount: The discount that it was made for, or ``None``.
        per: The cost that its averages are per unit of, or ``None``.
    """

    policy: Floats
    multipliers: Floats
    model: CMDP = field(kw_only=True, repr=False)
    discount: float | None = field(default=None, kw_only=True, repr=False)
    per: Any = field(default=None, kw_only=True, repr=False)

    @property
    def states(self) -> Sequence[Hashable]:
        """The labels of the states."""
        return self.model.states

    @property
    def actions(self) -> Sequence[Hashable]:
        """The labels of the actions."""
        return self.model.actions

    @cached_property
    def settling_time(self) -> float:
        """About how many steps a run needs before it begins to show the plan's averages.

        After T steps, an expected average is off by about ``settling_time / T`` times the amount by
        which that reward or cost usually varies.
        """
        return average_problem(self.model, self.discount).follow(self.policy).settling_time

    def table(self) -> _wording.PolicyTable:
        """Each state's action and share of time, by their labels, to print or show in a notebook.

        Example:
            >>> print(cmdp.solve(cmdp.envs.two_state()).table())
            state  action            share of time
            0      0 (63%), 1 (37%)  0.45
            1      0                 0.55
        """
        return _wording.PolicyTable.of(self.model, self.policy, self.occupancy)

    def __repr__(self) -> str:
        return _wording.summary(self, self.settling_time)


@question
def solve(model: CMDP, discount: float | None = None, *, per: Any = None) -> Plan:
    """The best policy within the budgets, from the model's start.

    The policy is checked: it earns the plan's reward, and keeps each budget, to 1e-6 of their own
    size. Among equally good policies it is the one that does best on the way, as far as the budgets
    allow. A warning is given if it needs over a million steps to settle.

    With a ``discount``, the reward, costs and budgets are (1 - discount) times the expected
    discounted sums, so they are still amounts per step.

    ``per`` names a cost that measures the length of a step, such as its hours. The reward, the
    other costs and their budgets are then amounts per hour, and the occupancy is a share of the
    hours. A budget that is already a ratio stays that ratio.

    Raises:
        InfeasibleError: No policy meets the budgets.
        NeedsMemoryError: The optimum has no stationary policy.

    Example:
        >>> plan = cmdp.solve(cmdp.envs.two_state())
        >>> round(plan.reward, 9), plan.multipliers
        (0.55, array([1.]))
    """
    restated = limited_per(model, per, discount)
    optimum = solve_lp(restated, discount, per)
    unit = units(restated, per, optimum)
    play = stationary_play(optimum)  # one stationary policy that earns the same, if there is one
    if play is None:
        failure = NeedsMemoryError(_wording.NEEDS_MEMORY.format(optimum.means[0] / unit))
        failure.reward = float(optimum.means[0] / unit)
        failure.policies, failure.shares = deterministic(optimum)
        raise failure
    # The flow is the optimal occupancy, plus rare trips if that has parts that never meet. In the
    # states that it leaves out, play.elsewhere is the best way in.
    policy = sr(play.flow, fallback=play.elsewhere)
    if restated.limits.ratios:
        restated.limits.refuse_undefined((restated.costs * play.occupancy).sum(axis=(1, 2)))
    earned = averages(restated, play.occupancy, per)
    prices = prices_of_levels(restated, optimum.multipliers / unit, play.occupancy)
    plan = Plan(*earned, policy, prices, model=model, discount=discount, per=per)
    _wording.warn_of_noise(restated, optimum.problem, policy, play.occupancy, optimum)
    if discount is None:
        _wording.warn_if_slow(play.long_settling)
    return model._playable(plan)  # unchanged, unless the model leaves out a time limit


def solve_lp(model: CMDP, discount: float | None = None, per: Any = None) -> Mixture:
    """The LP's optimum as a mixture of a few policies, which attains it in every model.

    Its ``means`` (1 + M,) are the average reward and costs, and its ``multipliers`` the prices.
    """
    refuse_penalties(model, GREATEST_PENALTY, "double precision")
    optimum = best_mixture(average_problem(model, discount))
    if not optimum.feasible:
        raise InfeasibleError(_wording.infeasible(model, optimum))
    if per is None:
        return optimum
    goal, length = optimum.problem.goal, cost_weights(model, per)
    # The first ratio needs a policy that has some of that cost.
    return best_per(
        model, per, optimum if length @ optimum.means else optimum.towards(length), goal
    )


def best_per(model: CMDP, per: Any, optimum: Mixture, goal: Floats) -> Mixture:
    r"""The best mixture for a ``goal`` r, per unit of the cost d that ``per`` names, if any.

    A policy's ratio is above :math:`\rho` just when its average of :math:`r - \rho d` is positive.
    So maximise that average, take the new ratio as :math:`\rho`, and repeat (Dinkelbach, 1967).
    """
    if per is None:
        return optimum.towards(goal)
    while True:
        ratio = goal @ optimum.means / units(model, per, optimum)
        net = goal - ratio * cost_weights(model, per)
        optimum = optimum.towards(net)
        if net @ optimum.means <= SAME_AVERAGE * np.abs(net) @ np.abs(optimum.means):
            return optimum


def units(model: CMDP, per: Any, optimum: Mixture) -> float:
    """How much a step has on average of the cost ``per``, or 1 if that is ``None``."""
    amount = 1.0 if per is None else float(cost_weights(model, per) @ optimum.means)
    if amount <= 0:
        raise ValueError(_wording.NO_UNITS.format(per))
    return amount


def prices_of_levels(model: CMDP, prices: Floats, occupancy: Floats) -> Floats:
    """(M,): from the prices of the linear limits. A ratio's level counts once for each unit."""
    prices = prices.copy()
    for i, per in model.limits.ratios.items():
        prices[i] *= (model.stated.costs[per] * occupancy).sum()
    return prices


@question
def optimal_reward(model: CMDP) -> float:
    """The LP's optimum, whether or not a stationary policy earns it."""
    return float(solve_lp(model).means[0])


@question
def dual_function(model: CMDP, multipliers: Any) -> float:
    r"""The best long-run average of :math:`r + \lambda \cdot (c^{ub} - c)`, with no constraint.

    For a limit from below or on a ratio, c is the linear cost in ``model.costs``.

    Example:
        >>> round(cmdp.dual_function(cmdp.envs.two_state(), 1.0), 9)
        0.55
    """
    prices = read_prices(multipliers, model.cost_names)
    problem, weights = average_problem(model), np.append(1, -prices)
    priced_gain = float(weights @ (best_alone(problem, weights).averages + problem.offsets))
    charged = prices > 0  # an unlimited budget at no price adds nothing
    return priced_gain + float(prices[charged] @ model.budgets[charged])
