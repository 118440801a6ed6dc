"""From a log of past steps to a fixed policy, with bounds on what it will earn and spend."""

from typing import Any

from cmdp._engine.jobs import progress_bar
from cmdp._inputs.transitions import check_dense
from cmdp.live.agent import refuse_hopeless_budgets, told
from cmdp.live.observations import add_log
from cmdp.model import Task
from cmdp.posterior import Posterior
from cmdp.posterior.bounds import Bounds
from cmdp.posterior.caution import CONFIDENCE, LogPlan, cautious_plan, judged
from cmdp.posterior.dice import Dice
from cmdp.posterior.rows import Rows
from cmdp.run import Run

GREATEST_CONFIDENCE = 0.999  # the draws that a bound takes grow as 2 / (1 - confidence)


class TooLittleDataError(ValueError):
    """The log vouches for no policy.

    Attributes:
        plan: The safest :class:`LogPlan` that was found, or ``None`` if the log is empty.
    """

    plan: LogPlan | None = None


@progress_bar(None, "planning from the log")
def plan_from_log(task: Task, log: Any, confidence: float = CONFIDENCE) -> LogPlan:
    """The best fixed policy that the log shows to keep the budgets.

    Without a step function, it plays only the actions that the log has tried, wherever it can.

    Args:
        task: A ``Task``, or a model, whose transitions and odds are never read. Given a step
            function's model, the log is used to learn its dice.
        log: Past steps, in any form that :class:`Agent` takes.
        confidence: The chance that each bound is to hold, from 0.5 to 0.999.

    Raises:
        TooLittleDataError: No policy was found whose bounds keep the budgets.

    Example:
        >>> task = cmdp.Task(rewards=[[0, 1]], costs=[[0, 1]], budgets=0.25)
        >>> plan = cmdp.plan_from_log(task, ([0, 0], [0, 1], [0, 0]))  # states, actions, successors
        >>> plan.policy.round(2)
        array([[0.75, 0.25]])
    """
    posterior = _posterior(task, log, confidence)
    refuse_hopeless_budgets(posterior.task)
    plan = cautious_plan(posterior, confidence)
    if not plan.vouched:
        failure = TooLittleDataError(
            "the log vouches for no policy that keeps the budgets: log more steps, or loosen the "
            f"budgets. The safest policy found is this error's .plan:\n{plan}"
        )
        failure.plan = plan
        raise failure
    return plan


@progress_bar(None, "judging the policy")
def evaluate_from_log(task: Task, log: Any, policy: Any, confidence: float = CONFIDENCE) -> LogPlan:
    """The same bounds as :func:`plan_from_log` gives, for any ``policy``.

    Without a step function, an action that the log never tried is taken to pay the worst that any
    could, so a policy that often plays one gets wide bounds.
    """
    posterior = _posterior(task, log, confidence)
    return judged(posterior, Bounds(posterior, confidence), task.check_policy(policy), confidence)


def _posterior(task: Task, log: Any, confidence: float) -> Posterior:
    if not 0.5 <= confidence <= GREATEST_CONFIDENCE:
        raise ValueError(f"confidence must be from 0.5 to {GREATEST_CONFIDENCE}; got {confidence}")
    task = told(task)
    has_dice = task.structure is not None and bool(task.structure.dice)
    if not has_dice:
        check_dense(task, "planning from a log")
    run = Run(task, None, 0, 0, counts=not has_dice)
    add_log(task, run, log)
    if not run.visits.any():
        raise TooLittleDataError("the log has no steps: log some of each action in each state")
    return Dice(task, run) if has_dice else Rows(task, run)
