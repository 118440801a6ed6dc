r"""BudgetedPSRL and StructuredPSRL: posterior sampling that steers by what was really spent.

They are one loop with two posteriors. Each episode draws a model, and solves its occupancy LP for
budgets that repay what was really overspent. The plan is for a window of steps from the
present state. It puts the budgets first and the reward second, and it needs no scale, so neither
the units nor the size of any entry matter. No regret bound is proved for these learners.

The debt :math:`Z_i` is the observed cost so far, less the budget for as many steps. Each episode
plans to clear it, and to build a reserve, within a window of n steps:

.. math:: b_i = c_i^{ub} - (Z_i + z \sigma_i \sqrt{n}) / n.

Here :math:`\sigma_i^2` is the variance that the debt gains per step, so the reserve is z standard
deviations of the window's cost. The window grows like :math:`\sqrt{t}` and ends at the horizon, if
there is one. Savings beyond the reserve are not urgent, and are spread over all the steps left.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats
from cmdp._engine.window import plan_window
from cmdp._inputs.scalars import between
from cmdp._inputs.simulator import require_dice
from cmdp.learners import Episode
from cmdp.model import Task
from cmdp.posterior import Posterior
from cmdp.posterior.caution import LogPlan, cautious_plan
from cmdp.posterior.change import forget_if_changed
from cmdp.posterior.dice import Dice
from cmdp.posterior.payoffs import affordable
from cmdp.posterior.rows import Rows
from cmdp.run import Run

WINDOW = 15  # the window's length, over sqrt(t): a shorter one repays sooner, and loses more reward
FIRST_WINDOW = 10  # steps, added so that the first plans look ahead at all
EPISODE = 2  # a plan's length, over sqrt(t), and at most a quarter of the window
RESERVE = 3.0  # z, until the window reaches the horizon
LASTING_RESERVE = 2.0  # z with no horizon: smaller, since this reserve is never spent
DEEPEST_CUT = 0.9  # of the way from a budget down to the least entry of its table


class Steering(NamedTuple):
    """What the next episode should aim for. The costs are the limited ones, in the user's units.

    Attributes:
        budgets: (M,) the budgets to plan for.
        window: The number of steps n within which a debt is to be repaid.
        reach: The furthest that a plan may look: n, or the steps left if nothing is owed.
        steps: How long to play the plan.
    """

    budgets: Floats
    window: float
    reach: float
    steps: int


def steer(budgets: Floats, debt: Floats, squares: Floats, run: Run, margin: float) -> Steering:
    """The aim at the run's present time. ``margin`` is z once the window reaches the horizon.

    ``squares`` (M,) sums the squared changes of the ``debt``. Each is weighted by its time, so that
    the shocks of early exploration fade.
    """
    total_weight = (run.t + 1) ** 2 / 2  # of the steps so far: about 1 + 2 + ... + t
    window = WINDOW * math.sqrt(run.t) + FIRST_WINDOW
    z, leisure = LASTING_RESERVE, window  # savings are spent over the steps of leisure
    if run.horizon is not None:
        leisure = max(run.horizon - run.t, 1)
        z, window = (RESERVE, window) if window < leisure else (margin, leisure)
    owed = debt + z * np.sqrt(squares / total_weight * window)
    periods = np.where(owed > 0, window, leisure)
    steps = math.ceil(min(EPISODE * math.sqrt(run.t + 1), window / 4))
    return Steering(budgets - owed / periods, window, min([leisure, *periods.tolist()]), steps)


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
        limited = np.flatnonzero(task.budgets < np.inf)
        rows, budgets = np.append(0, 1 + limited), task.budgets[limited]
        best = run.remember("best state", np.array(run.state))
        last_debt = run.remember("last debt", run.debt(task.budgets)[limited])
        squares = run.remember("squared changes of debt", np.zeros(len(budgets)))
        while True:
            # 1. Forget what no longer holds, and set the budgets by the debt.
            forget_if_changed(task, run)
            debt = run.debt(task.budgets)[limited]
            squares += run.t * (debt - last_debt) ** 2
            last_debt[:] = debt
            aim = steer(budgets, debt, squares, run, self.margin)
            # 2. Draw a model.
            kernel, means, drawn = posterior.hopeful(int(best), least=1 / aim.steps)
            means = means.take(rows, axis=0)
            # 3. Leave out an action that savings and a window of least spending could not pay for.
            least = means[1:].min((1, 2), where=task.allowed, initial=np.inf)
            spare = np.maximum(budgets - least, 0)
            room = np.maximum(-debt, 0) + aim.window * spare
            allowed = affordable(means[1:], task.allowed, room)
            # 4. Plan, with no aim so low that it would chase a cost's last trace at any price.
            aims = np.maximum(aim.budgets, budgets - DEEPEST_CUT * spare)
            plan = plan_window(
                kernel, means, allowed, aims, spare, run.state, aim.reach, run.memory
            )
            best[...] = plan.values.argmax()
            # 5. Play.
            steps, visits = posterior.lasts(aim.steps)
            notes = {"debt": debt, "budgets": aims, **drawn}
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

    model_free = True  # it counts outcomes, and needs no (S, A, S) table

    def posterior(self, task: Task, run: Run) -> Posterior:
        """The posterior over the dice."""
        require_dice(task.structure)
        return Dice(task, run)
