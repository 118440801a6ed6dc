r"""The rewards, costs and budgets as the published learners see them: mapped onto [0, 1].

A task's tables are used for as long as the observed means agree with them. Without tables, or once
they are refuted, the observed means take their place. Each table is then mapped onto [0, 1] by its
span, as the papers and the theorems assume.

An optimist moves each observed mean towards the best possible value, by

.. math:: \sqrt{2 \hat\sigma^2 w} + d\, w, \qquad w = \log(t + 3) / \max(1, N(s, a)),

where d is the distance to that value. This has the shape of Bernstein's inequality; its constants
carry no guarantee.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats, Mask
from cmdp._inputs.scalars import per_cost
from cmdp.model import Task
from cmdp.planning import sr
from cmdp.posterior.payoffs import Payoffs, moments
from cmdp.run import Run

BLINDING = 1e4  # a difference this far below the span takes 1e8 steps to show in a regret
SAME = 1e-11  # entries that differ by a smaller share of their size differ only by rounding


class Tables(NamedTuple):
    """A task on the learner's scale, without its unlimited costs. A ``Planner`` takes one.

    Attributes:
        rewards: (S, A).
        costs: (M, S, A).
        budgets: (M,).
        allowed: (S, A).
        origins: (1 + M,) the values, in the user's units, of the reward and costs that map to 0.
        spans: (1 + M,) the user's units in one of the learner's.
        uniform_policy: (S, A) uniform on the allowed actions.
    """

    rewards: Floats
    costs: Floats
    budgets: Floats
    allowed: Mask
    origins: Floats
    spans: Floats
    uniform_policy: Floats


class Signals:
    """Reads the reward and the limited costs of a run. It remembers nothing, so it resumes freely.

    Its methods return *tables*: a record of the scaled ``rewards`` (S, A), ``costs`` (M, S, A) and
    ``budgets`` (M,), with ``allowed`` and ``uniform_policy``. A :class:`Planner` takes one. A value
    x in the user's units is ``(x - origins) / spans`` there.

    Args:
        task: With or without tables.
        run: The run so far, which is read afresh at each call.
        tighten: Lower the budgets by this much: a number or (M,), in the user's units.

    Attributes:
        rows: (1 + M,) the places of the reward and the limited costs among the task's signals.
        budgets: (M,) in the user's units.

    Raises:
        ValueError: A table's worst entry is over 10,000 times as far from its best as the median of
            its distinct entries is, so that the rest could not be told apart on this scale.
    """

    def __init__(self, task: Task, run: Run, *, tighten: ArrayLike = 0.0) -> None:
        self.task = task
        self.run = run
        self._limited = task.budgets < np.inf
        self.rows = np.flatnonzero(np.append(True, self._limited))
        self._all_budgets = task.budgets - per_cost("tighten", tighten, task.n_costs)
        self.budgets = self._all_budgets[self._limited]
        self._payoffs = Payoffs(task, run)
        if self._payoffs.is_table:
            table = self._payoffs.stated[0, self.rows]
            _refuse_blinding(task, table, self.rows)
            self._stated = self.scaled(table, task.allowed)

    def overspent(self) -> Floats:
        """(M,): what was really spent beyond each budget so far, in the user's units."""
        return self.run.debt(self._all_budgets)[self._limited]

    def observed(self) -> tuple[Floats, Floats]:
        """The means and the variances (1 + M, S, A) that were observed, in the user's units.

        An untried pair has no variance, and its table's value, or else the best that it could pay.
        """
        means, variances = moments(self.run)
        stated = _best(self._payoffs.stated)
        guess = np.where(np.isfinite(stated), stated, _best(self.run.ranges.T[..., None, None]))
        return np.where(self.run.visits > 0, means, guess)[self.rows], variances[self.rows]

    def estimate(self) -> Tables:
        """The best guess of the tables. While they are trusted, it is the same object each time."""
        return self._stated if self._payoffs.ends() is None else self._estimate(*self.observed())

    def _estimate(self, means: Floats, variances: Floats) -> Tables:
        task, tried = self.task, self.run.visits > 0
        if not tried.any():
            return self.scaled(means, task.allowed)
        noise = np.sqrt(np.sort(variances[:, tried])[:, tried.sum() // 2])
        return self.scaled(means, task.allowed if task.known or task.structure else tried, noise)

    def optimistic(self) -> Tables:
        """The estimate, with the greatest plausible rewards and the least plausible costs."""
        ends, run = self._payoffs.ends(), self.run
        if ends is None:
            return self._stated
        means, variances = self.observed()
        tables = self._estimate(means, variances)
        spans, stated = tables.spans[:, None, None], _best(ends)[self.rows]
        seen = _best(run.ranges.T[..., None, None])[self.rows]
        # With no end stated, a value may be one span better than the best that was seen.
        d = np.where(np.isfinite(stated), abs(stated - means), abs(seen - means) + spans) / spans
        w = math.log(run.t + 3) / np.maximum(run.visits, 1.0)
        shift = np.minimum(np.sqrt(2 * variances * w) / spans + d * w, d)
        return tables._replace(rewards=tables.rewards + shift[0], costs=tables.costs - shift[1:])

    def scaled(self, means: Floats, seen: Mask, noise: Floats | float = 0.0) -> Tables:
        """``means`` (1 + M, S, A), with those ``seen`` on [0, 1]. No span is below the noise."""
        task = self.task
        origins = means[:, seen].min(axis=1)
        spans = np.maximum(means[:, seen].max(axis=1) - origins, noise)
        stated = np.ptp(task.ranges[self.rows], axis=1)
        stated = np.where((stated > SAME * np.abs(origins)) & (stated < np.inf), stated, 1.0)
        spans = np.where(spans > SAME * np.abs(origins), spans, stated)
        unit = np.where(task.allowed, (means - origins[:, None, None]) / spans[:, None, None], 0.0)
        budgets = np.minimum((self.budgets - origins[1:]) / spans[1:], 2.0)
        return Tables(unit[0], unit[1:], budgets, task.allowed, origins, spans, task.uniform_policy)


def _best(ends: Floats) -> Floats:
    """The greatest reward and the least costs, of the low and high ends (2, 1 + M, ...)."""
    return np.concatenate([ends[1, :1], ends[0, 1:]])


def _refuse_blinding(task: Task, tables: Floats, rows: Floats) -> None:
    for k, table in zip(rows, tables[:, task.allowed], strict=True):
        losses = np.sort(table if k else -table)
        distinct = np.append(True, np.diff(losses) > SAME * np.maximum(np.abs(losses[1:]), 0.1))
        distances = losses[distinct] - losses[0]
        median = distances[(len(distances) - 1) // 2]
        if distances[-1] > BLINDING * median > 0:
            name = f"cost {task.cost_names[k - 1]!r}" if k else "the reward"
            raise ValueError(
                f"{name} spans {distances[-1]:.3g}, and half of its values lie within {median:.3g} "
                "of the best. This learner maps each table onto [0, 1], where it could not tell "
                "those apart: rule out the extreme actions with `allowed`, or use BudgetedPSRL, "
                "which needs no scale"
            )


def average_policy(task: Task, run: Run, policy: Floats) -> Floats:
    """(S, A): SR of the run's own occupancy, which earns and spends about what the run did.

    It follows ``policy`` in the states that the run never saw.
    """
    return sr(run.played, policy)
