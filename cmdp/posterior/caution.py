"""The best fixed policy that the counts of a log or a run can vouch for.

The candidates are the policy that was logged, plans for the mean model with the budgets moved by
the width of their bounds, and mixtures of those. Of the candidates whose upper bounds keep the
budgets, the one with the best lower bound on its reward is taken. If there is none, the safest is.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats
from cmdp._engine.mixing import best_shares
from cmdp._engine.window import plan_window
from cmdp._wording import PolicyTable
from cmdp.model import Task
from cmdp.planning import sr
from cmdp.posterior import Posterior
from cmdp.posterior.bounds import FOR_EVER, Bounds
from cmdp.posterior.payoffs import ROUNDING, affordable
from cmdp.run import Run

CONFIDENCE = 0.95
DOUBTS = (0, 3)  # how much worse a seldom tried pair is made to look
ROUNDS = 5  # of aiming, for each of those and for the mixtures
OVERSHOOT = 1.1  # an aim is moved by a little more than its miss, so as to land on the safe side
SAME = 1e-12  # numbers that differ by this share of their size differ only by rounding
WANDERING = 0.1  # of the plays in an unfamiliar state are at random, so that it is no trap


@dataclass(frozen=True, eq=False, repr=False)
class LogPlan:
    """A fixed policy, and what past steps say of its long-run averages.

    Costs are as their budgets state them, so that of a ratio is a ratio.

    Attributes:
        policy: (S, A) the probability of each action in each state.
        reward: The estimated average reward.
        costs: (M,) the estimated costs.
        reward_bounds: (2,) the lower and the upper bound. Each holds with the ``confidence``.
        cost_bounds: (M, 2) likewise.
        vouched: Whether the bounds keep every budget.
        occupancy: (S, A) the estimated share of time on each state and action.
        logged: (1 + M,) the average reward and the costs of the past steps.
        scarce: In words, what was tried too little for where the policy spends its time.
    """

    policy: Floats
    reward: float
    costs: Floats
    reward_bounds: Floats
    cost_bounds: Floats
    vouched: bool
    occupancy: Floats
    logged: Floats
    scarce: str
    confidence: float
    task: Task = field(kw_only=True)

    def table(self) -> PolicyTable:
        """Each state's action and share of time, by their labels, to print or to show."""
        return PolicyTable.of(self.task, self.policy, self.occupancy)

    def __repr__(self) -> str:
        names = ["reward", *(f"cost {name}" for name in self.task.cost_names)]
        limits = ["", *(str(x) if np.isfinite(x.level) else "" for x in self.task.limits.each)]
        estimates, bounds = [self.reward, *self.costs], [self.reward_bounds, *self.cost_bounds]
        rows: list[tuple[str, ...]] = [
            (name, f"{value:.4g}", f"{low:.4g} to {high:.4g}", f"{logged:.4g}", limit)
            for name, value, (low, high), logged, limit in zip(
                names, estimates, bounds, self.logged, limits, strict=True
            )
        ]
        table = PolicyTable(("", "expected", "bounds", "in the log", "budget"), rows)
        lines = [str(table), f"Each bound holds with confidence {self.confidence:g}."]
        if any(limits):
            lines[-1] += f" The bounds {'keep' if self.vouched else 'do not keep'} the budgets."
        if np.isinf(bounds).any():
            lines.append("A bound is infinite if a range is not stated, or a denominator may be 0.")
        return "\n".join([*lines, f"It would help most to log more of {self.scarce}."])


class _Candidate(NamedTuple):
    policy: Floats
    occupancy: Floats
    reward: float  # its lower bound
    excess: Floats  # of each limited cost's upper bound over its budget


def cautious_plan(posterior: Posterior, confidence: float = CONFIDENCE) -> LogPlan:
    """The best policy whose bounds keep the budgets, or else the safest that was found."""
    search = _Search(posterior, confidence)
    for doubt in DOUBTS:
        search.add_plans(doubt)
    if (search.best().excess > 0).any():
        search.add_frugal_plans()
    logged = posterior.run.visits / posterior.run.visits.sum()
    search.add_mixture(logged)
    search.add_mixture(logged + search.best().occupancy)
    search.add_mixtures()
    return judged(posterior, search.bounds, search.best().policy, confidence)


def judged(posterior: Posterior, bounds: Bounds, policy: Floats, confidence: float) -> LogPlan:
    """``policy`` with all its bounds, in the user's terms."""
    task, run, limits = posterior.task, posterior.run, posterior.task.limits

    def stated(averages: Floats) -> Floats:
        return np.concatenate([averages[..., :1], limits.report(averages[..., 1:])], axis=-1)

    occupancy, averages = bounds.estimate(policy)
    ends, vouched, time = np.zeros((1 + task.n_costs, 2)), True, occupancy.sum(axis=1)
    # With no range stated, a signal that has never varied could turn out to be anything.
    unbounded = np.isinf(task.ranges) & (_deviations(run) == 0)[:, None]
    for k, sign in enumerate([1, *(limit.sign for limit in limits.each)]):
        for end, upward in enumerate((False, True)):
            rising = upward == (sign > 0)  # whether the linear signal goes up
            draws, adverse = bounds.draws(policy, k, rising)
            known = np.full(len(draws), not unbounded[k, int(rising)])
            if k - 1 in limits.ratios:
                known &= limits.stated(draws[:, 1:])[:, limits.ratios[k - 1]] > 0
            values = np.where(known, stated(draws)[:, k], np.inf if upward else -np.inf)
            ends[k, end] = bounds.quantile(values, upward)
            if k > 0 and rising and task.budgets[k - 1] < np.inf:
                excess = _excess(bounds, draws[:, k], task.budgets[k - 1])
                if excess > 0 or np.isinf(ends[k, end]):
                    vouched, time = False, adverse
    reward, *costs = np.clip(stated(averages), *ends.T)
    logged = stated(run.totals.sum(axis=(0, 1)) / run.visits.sum())
    found = policy, reward, np.array(costs), ends[0], ends[1:], vouched, occupancy
    return LogPlan(*found, logged, posterior.scarce(time), confidence, task=task)


def _deviations(run: Run) -> Floats:
    """(1 + M,): the standard deviation of each signal over all the steps."""
    means, squares = (x.sum(axis=(0, 1)) / run.visits.sum() for x in (run.totals, run.squares))
    return np.sqrt(np.where(squares - means**2 > ROUNDING * squares, squares - means**2, 0))


def _excess(bounds: Bounds, draws: Floats, budget: float) -> float:
    """How far a cost's upper bound passes its budget, beyond rounding."""
    return bounds.quantile(draws, True) - budget - SAME * np.abs(draws).max()


class _Search:
    """Makes candidates, and keeps them in ``found``."""

    def __init__(self, posterior: Posterior, confidence: float) -> None:
        task, run = posterior.task, posterior.run
        self.bounds = Bounds(posterior, confidence)
        self.kernel = posterior.mean_kernel()
        self.visits = run.visits
        self.limited = 1 + np.flatnonzero(task.budgets < np.inf)
        self.budgets = task.budgets[self.limited - 1]
        self.found: list[_Candidate] = []

        rows = np.append(0, self.limited)
        self.deviations = _deviations(run)[rows]
        self.units = self.deviations[1:] + (self.deviations[1:] == 0)
        self.signs = np.where(rows > 0, 1, -1)[:, None, None]  # which way is worse
        harms = np.concatenate([-self.bounds.low[:1], self.bounds.high[self.limited]])

        # In an unfamiliar state, leave out an action that is far worse than any step seen. Count
        # the others as worse than any step elsewhere, so that the plan is to get back.
        familiar, usable = posterior.familiar()
        self.familiar = familiar[:, None]
        endured = harms[:, run.visits > 0].max(axis=1)[:, None, None]
        room = self.deviations * np.sqrt(run.visits.sum())
        blind = affordable(np.maximum(harms, endured), task.allowed, room)
        self.wandering = sr(blind, task.uniform_policy)
        self.usable = np.where(self.familiar, usable, blind)
        spans = np.ptp(harms[:, self.usable], axis=1)
        worst = harms[:, self.usable].max(axis=1) + spans + (spans == 0)
        self.harms = np.where(self.familiar, harms, worst[:, None, None])

    def add_plans(self, doubt: float) -> None:
        """Plans for the mean model, each aimed so that its bounds would just keep the budgets.

        A pair tried N times looks worse by ``doubt`` / sqrt(N + 1) standard deviations.
        """
        worse = doubt * self.deviations[:, None, None] / np.sqrt(self.visits + 1)
        means, state = self.signs * (self.harms + worse), int(self.bounds.start.argmax())
        memory: dict[str, Floats] = {}
        aims, stride = self.budgets, np.full(len(self.budgets), OVERSHOOT)
        too_high, low_enough = np.full((2, len(aims)), [[np.inf], [-np.inf]])
        for _ in range(ROUNDS if len(aims) else 1):
            problem = self.kernel, means, self.usable, aims, self.units
            plan = plan_window(*problem, state, FOR_EVER, memory)
            excess = self.add_plan(plan.policy)
            spent = np.tensordot(means[1:], plan.occupancy)
            too_high = np.where(excess > 0, spent, too_high)
            low_enough = np.where(excess > 0, low_enough, spent)
            aims = spent - np.where(excess > 0, stride, 1 / OVERSHOOT) * excess
            stride = np.where(excess > 0, 2 * stride, OVERSHOOT)
            outside = (low_enough < too_high) & ((aims < low_enough) | (aims > too_high))
            aims[outside] = (low_enough[outside] + too_high[outside]) / 2

    def add_frugal_plans(self) -> None:
        """Plans for the least of each cost and of all, from every state.

        A plan for a budget spends any slack, perhaps on a tiny chance of never coming back.
        """
        state, none = int(self.bounds.start.argmax()), np.zeros(0)
        costs = self.harms[1:] / self.units[:, None, None]
        for cost in (*costs, costs.sum(axis=0)):
            problem = self.kernel, -cost[None], self.usable, none, none
            self.add_plan(plan_window(*problem, state, FOR_EVER, {}).policy)

    def add_plan(self, policy: Floats) -> Floats:
        """Add ``policy``, with some wandering in the unfamiliar states."""
        elsewhere = (1 - WANDERING) * policy + WANDERING * self.wandering
        return self.add(np.where(self.familiar, policy, elsewhere))

    def add_mixtures(self) -> None:
        """The mixtures that would be best if bounds mixed linearly, aimed lower after each miss."""
        margins = np.zeros(len(self.budgets))
        for _ in range(ROUNDS):
            gains = np.array([[one.reward, *(one.excess + margins)] for one in self.found])
            shares = best_shares(gains, self.units, 0 * margins, margins + np.inf)[0]
            if np.count_nonzero(shares) == 1:
                break
            occupancy = np.tensordot(shares, [one.occupancy for one in self.found], 1)
            margins += OVERSHOOT * np.maximum(self.add_mixture(occupancy), 0)

    def add_mixture(self, occupancy: Floats) -> Floats:
        """Add the policy that plays in proportion to ``occupancy`` in the familiar states."""
        return self.add(sr(occupancy * self.familiar, self.best().policy))

    def add(self, policy: Floats) -> Floats:
        """Judge a policy, and return its excess."""
        for one in self.found:
            if np.array_equal(one.policy, policy):
                return one.excess
        bounds, pairs = self.bounds, zip(self.limited.tolist(), self.budgets, strict=True)
        excess = np.array(
            [_excess(bounds, bounds.draws(policy, k, True)[0][:, k], b) for k, b in pairs]
        )
        reward = bounds.quantile(bounds.draws(policy, 0, False)[0][:, 0], False)
        self.found.append(_Candidate(policy, bounds.estimate(policy)[0], reward, excess))
        return excess

    def best(self) -> _Candidate:
        """Safety comes first, and then the lower bound on the reward."""
        return min(
            self.found, key=lambda one: ((one.excess / self.units).max(initial=0), -one.reward)
        )
