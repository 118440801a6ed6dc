"""BudgetedPSRL and StructuredPSRL: posterior sampling that steers by what was really spent.

They are one loop with two posteriors. Each episode draws a model, and solves its occupancy LP for
the budgets that :mod:`~cmdp.learners.feedback` sets. The plan is for a window of steps from the
present state. It puts the budgets first and the reward second, and it needs no scale, so neither
the units nor the size of any entry matter. No regret bound is proved for these learners.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cmdp._arrays import Floats
from cmdp._inputs.scalars import between
from cmdp._inputs.simulator import require_dice
from cmdp.learners import Episode
from cmdp.learners.feedback import steer
from cmdp.model import Task
from cmdp.posterior.caution import LogPlan, cautious_plan
from cmdp.posterior.change import forget_if_changed
from cmdp.posterior.dice import Dice
from cmdp.posterior.interface import Posterior
from cmdp.posterior.payoffs import affordable
from cmdp.posterior.rows import Rows
from cmdp.posterior.window import plan_window
from cmdp.run import Run

DEEPEST_CUT = 0.9  # of the way from a budget down to the least entry of its table


@dataclass(frozen=True)
class _SteeredSampling:
    """The loop. A subclass says which posterior it draws from."""

    margin: float = 0.5

    def __post_init__(self) -> None:
        between("margin", self.margin, -np.inf)

    def posterior(self, task: Task, run: Run) -> Posterior:
        """Where the models are drawn from."""
        raise NotImplementedError

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        posterior = self.posterior(task, run)
        limited = np.append(True, task.budgets < np.inf)
        budgets = task.budgets[limited[1:]]
        best = run.remember("best state", np.array(run.state))
        while True:
            # 1. Forget what no longer holds, and set the budgets by the debt.
            forget_if_changed(task, run)
            aim = steer(task, run, self.margin)
            # 2. Draw a model.
            kernel, means, drawn = posterior.hopeful(int(best), least=1 / aim.steps)
            means = means[limited]
            # 3. Leave out an action that savings and a window of least spending could not pay for.
            spare = np.maximum(budgets - means[1:, task.allowed].min(axis=1), 0)
            room = np.maximum(-aim.debt, 0) + aim.window * spare
            allowed = affordable(means[1:], task.allowed, room)
            # 4. Plan, with no aim so low that it would chase a cost's last trace at any price.
            aims = np.maximum(aim.budgets, budgets - DEEPEST_CUT * spare)
            plan = plan_window(
                kernel, means, allowed, aims, spare, run.state, aim.reach, run.memory
            )
            best[...] = plan.values.argmax()
            # 5. Play.
            steps, visits = posterior.lasts(aim.steps)
            notes = {"debt": aim.debt, "budgets": aims, **drawn}
            yield Episode(plan.policy, min(steps, aim.window / 4), stop_after=visits, notes=notes)

    def policy_to_keep(self, task: Task, run: Run, policy: Floats) -> LogPlan | Floats:
        """What :func:`~cmdp.plan_from_log` makes of the run's counts, vouched for or not."""
        return cautious_plan(self.posterior(task, run)) if run.visits.any() else policy


@dataclass(frozen=True)
class BudgetedPSRL(_SteeredSampling):
    """The recommended learner. It steers so as to stay within every budget at all times.

    It needs neither a horizon nor the tables of rewards and costs, and it notices when the system
    changes. Its notes for :func:`~cmdp.trace` are the ``debt`` (M,) and the ``budgets`` (M,)
    planned for, of the limited costs.

    Args:
        margin: Standard deviations of the remaining cost to hold in reserve as the horizon nears.
            More buys less final violation with reward; a negative margin does the reverse.
        sharpness: Multiplies the parameters of the kernel's posterior. Above 1, draws stray less
            from its mean.

    Example:
        >>> results = cmdp.simulate(cmdp.envs.two_state(), cmdp.BudgetedPSRL(), 10_000)
        >>> abs(results.cost_regret[0, -1, 0]) < 25  # the optimal policy's own spread is about 50
        np.True_
    """

    sharpness: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        between("sharpness", self.sharpness, 0)

    def posterior(self, task: Task, run: Run) -> Posterior:
        """The posterior over the rows of the transition table."""
        return Rows(task, run, self.sharpness)


@dataclass(frozen=True)
class StructuredPSRL(_SteeredSampling):
    """The same learner for a model made by :meth:`~cmdp.CMDP.from_simulator`.

    It is told which dice the step function rolls and what follows from each face, but never their
    odds. Its notes for :func:`~cmdp.trace` also have the ``odds`` drawn, die after die in the order
    of ``task.structure.dice``.

    Args:
        margin: Standard deviations of the remaining cost to hold in reserve near the horizon.

    Example:
        >>> def step(queue, send, draw):
        ...     change = draw("arrival", 0.4) - (send and draw("channel", 0.9))
        ...     return min(max(queue + change, 0), 9), -send, {"queue": queue}
        >>> model = cmdp.CMDP.from_simulator(step, 0, [0, 1], budgets={"queue": 2})
        >>> results = cmdp.simulate(model, cmdp.StructuredPSRL(), 10_000)
        >>> abs(results.cost_regret[0, -1, 0]) / 10_000 < 0.05  # the mean queue is close to 2
        np.True_
    """

    model_free: ClassVar[bool] = True  # it counts outcomes, and needs no (S, A, S) table

    def posterior(self, task: Task, run: Run) -> Posterior:
        """The posterior over the dice."""
        require_dice(task.structure)
        return Dice(task, run)
