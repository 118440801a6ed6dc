r"""QuotaUCRL: the optimistic LP, played as quotas and not as a stationary policy.

A phase turns the optimistic occupancy :math:`\mu` into a quota :math:`\lceil n \mu(s, a) \rceil` of
plays for each pair. The learner serves the quotas where it stands. Where none is left, it travels
to a state that has at least as many departures left as planned arrivals. The quotas alone would
earn the optimum within the budgets, so all regret comes from travel.

In a communicating model with diameter D, every regret at the horizon T is of order at most
:math:`D S \sqrt{A T \log T}`, with probability :math:`1 - \delta`.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cmdp._arrays import Floats, Mask
from cmdp._inputs.scalars import between
from cmdp.learners import Episode
from cmdp.learners.signals import Signals, Tables, average_policy
from cmdp.model import Task
from cmdp.optimism.confidence import Box
from cmdp.optimism.evi import OptimisticValues, extended_value_iteration
from cmdp.optimism.likelihood import likelihood_boxes
from cmdp.optimism.planner import Planner
from cmdp.planning import sr
from cmdp.run import Run

ROUNDING = 1e-12  # a share of n mu that is rounding error, and must not raise a quota by one
OVERSPEND_PRICE = 1e3  # with no feasible plan, overspending counts this much more than reward


@dataclass(frozen=True)
class QuotaUCRL:
    """Serves the optimistic occupancy as quotas, with optimistic journeys between them.

    It needs a horizon. Its theorem is for known tables. Without them it is optimistic about the
    rewards and costs too. The policy that it leaves plays each action as often as the run did.

    Its notes for :func:`~cmdp.trace` are the ``quotas`` (S, A) that are left. The first episode
    of a phase adds its ``occupancy``, ``kernel`` and length ``n``, and a journey adds its
    ``targets``, its ``box`` and the optimistic travel ``times``.

    Args:
        delta: The probability with which the regret bound may fail.
        anytime: Keep phases short. The regrets are then of order T^(2/3) at every step, and not
            of order sqrt(T) at the end alone.
    """

    delta: float = 0.05
    anytime: bool = False
    policy_to_keep = staticmethod(average_policy)

    def __post_init__(self) -> None:
        between("delta", self.delta, 0, 1)

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        T = run.needs_horizon(self)
        longest = T ** (2 / 3) if self.anytime else T
        signals = Signals(task, run)
        boxes = likelihood_boxes(run.counts, self.delta)
        phase, uniform = _Phase(run), task.uniform_policy
        while True:
            quotas = phase.quotas_left()
            plays = np.maximum(run.visits, 1)
            notes: dict[str, object] = {}
            # 1. Plan, if no quota is left.
            if not np.count_nonzero(quotas):
                box = next(boxes)
                mu, kernel = _plan(signals.optimistic(), box, phase.given_up())
                n = np.min(plays[mu > 0] / mu[mu > 0], initial=min(T - run.t, longest))
                quotas = phase.begin(np.ceil(n * mu * (1 - ROUNDING)), kernel)
                notes = {"occupancy": mu, "n": n, "kernel": kernel}
            notes["quotas"] = quotas
            # 2. Serve, if the current state is open.
            if np.count_nonzero(quotas[run.state]):
                policy = sr(quotas, uniform)
                yield Episode(policy, stop_before=phase.serve(), notes=notes)
                continue
            # 3. Travel otherwise.
            targets = phase.targets()
            box = next(boxes)
            route = _route(task.allowed, box, targets, T)
            if route is None:
                phase.give_up(targets)
                continue
            times = route.values.max() - route.values
            notes |= {"targets": targets, "box": box, "times": times}
            stop = run.visits + np.where(targets[:, None], 0, plays)
            yield Episode(route.policy, stop_before=stop, notes=notes)


class _Phase:
    """The quotas of the present phase, and the kernel that they were planned for."""

    def __init__(self, run: Run) -> None:
        self.visits = run.visits
        self.quotas = run.remember("quotas", np.zeros_like(run.visits))
        self.kernel = run.remember("kernel", np.zeros_like(run.counts))
        self.filled_at = run.remember("visits that fill the quotas", np.zeros_like(run.visits))
        self.given_up_at = run.remember("visits when given up", np.full(len(run.visits), -1.0))

    def begin(self, quotas: Floats, kernel: Floats) -> Floats:
        self.quotas[:] = quotas
        self.kernel[:] = kernel
        return quotas

    def serve(self) -> Floats:
        """(S, A): the visits at which the quotas are filled. Plays now lower the quotas."""
        self.filled_at[:] = self.visits + self.quotas
        return self.filled_at

    def quotas_left(self) -> Floats:
        """(S, A): the quotas, less the plays of a service that has just ended."""
        if np.count_nonzero(self.filled_at):
            self.quotas[:] = self.filled_at - self.visits
            self.filled_at[:] = 0
        return self.quotas.copy()

    def targets(self) -> Mask:
        """(S,): the open states whose surplus b is at least 0, or else, by rounding, greatest."""
        departures = self.quotas.sum(axis=1)
        arrivals = np.einsum("sa,say", self.quotas, self.kernel)
        surplus = np.where(departures > 0, departures - arrivals, -np.inf)
        return (departures > 0) & (surplus >= min(0, max(surplus.tolist())))

    def give_up(self, states: Mask) -> None:
        """Drop the quotas of ``states``, which seem out of reach, until they are next visited."""
        self.quotas[states] = 0
        self.given_up_at[states] = self.visits[states].sum(axis=1)

    def given_up(self) -> Mask:
        return self.given_up_at == self.visits.sum(axis=1)


def _plan(tables: Tables, box: Box, given_up: Mask) -> tuple[Floats, Floats]:
    """The optimistic occupancy and its kernel. A state that was given up is the worst of all."""
    rewards = np.where(given_up[:, None], tables.rewards.min() - 1, tables.rewards)
    costs = np.where(given_up[:, None], tables.costs.max(initial=1), tables.costs)
    for price in (np.inf, OVERSPEND_PRICE):
        planner = Planner(tables._replace(rewards=rewards, costs=costs), fine=price)
        mu = planner.solve(box)
        if mu is not None:
            return np.where(given_up[:, None], 0, mu), planner.transitions(box)
    raise RuntimeError("the optimistic LP has no solution, even at a price for overspending")


def _route(allowed: Mask, box: Box, targets: Mask, horizon: int) -> OptimisticValues | None:
    """The optimistic quickest route: every step loses 1 until a target, which is never left.

    The result is ``None`` if the iteration does not settle in about 2 sqrt(T) sweeps.
    """
    absorbing, ends = Box(box.low.copy(), box.high.copy()), targets.nonzero()[0]
    for bound in absorbing:
        bound[ends] = 0
        bound[ends, :, ends] = 1
    sweeps = 2 * math.isqrt(horizon) + 3
    rewards = targets[:, None] - np.ones(allowed.shape)
    with suppress(RuntimeError):
        return extended_value_iteration(
            rewards, absorbing, 1 / 2, allowed=allowed, damping=1, max_sweeps=sweeps
        )
    return None
