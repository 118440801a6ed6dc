"""The checks of a user's learner, and of what it yields."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from cmdp._arrays import Floats
from cmdp._inputs.scalars import numbers
from cmdp._inputs.transitions import check_dense

IDLE_LIMIT = 1000  # so many episodes in a row without a step are a learner's mistake


class Episodes:
    """What a learner yields, each checked to be of the given ``kind`` and to get somewhere."""

    def __init__(self, yielded: Iterable[Any], kind: type) -> None:
        self.yielded = iter(yielded)
        self.kind = kind
        self.began = -1
        self.idle = 0

    def next(self, t: int) -> Any:
        """The episode that begins after t steps."""
        self.idle = self.idle + 1 if t == self.began else 0
        self.began = t
        if self.idle > IDLE_LIMIT:
            raise ValueError(
                f"the learner's episodes keep ending before their first step, at step {t}: "
                "give steps >= 1, and a stop_before above run.visits"
            )
        try:
            episode = next(self.yielded)
        except StopIteration:
            raise ValueError(
                f"the learner stopped yielding episodes at step {t}: "
                "yield them in a `while True` loop"
            ) from None
        if not isinstance(episode, self.kind):
            raise ValueError(f"episodes() must yield cmdp.Episode(...); got {type(episode)}")
        return episode


def invalid_policy(policy: Floats, task: Any, run: Any) -> ValueError:
    """The error for a policy that the step loop could not play in the run's present state."""
    return ValueError(
        f"the learner's policy is {policy[run.state]} at state {task.states[run.state]!r}, "
        f"step {run.t}: give probabilities that sum to 1 over the allowed actions"
    )


def needs_counts(learner: Any, task: Any) -> bool:
    """Whether ``learner`` needs the (S, A, S) counts. Refuse a non-learner, or too large a task."""
    if isinstance(learner, type) or not hasattr(learner, "episodes"):
        raise ValueError(
            "learner must be an object with a method episodes(task, run), such as "
            f"cmdp.BudgetedPSRL() with its brackets; got {learner!r}"
        )
    if getattr(learner, "model_free", False):
        return False
    check_dense(task, type(learner).__name__)
    return True


def per_cost(name: str, value: Any, n_costs: int) -> Floats:
    """A learner's setting that is one finite number, or one for each cost."""
    amounts = numbers(name, value)
    if amounts.shape not in ((), (n_costs,)) or not np.isfinite(amounts).all():
        raise ValueError(f"{name} must be one finite number or {n_costs}; got {amounts}")
    return amounts


def visit_limit(limit: Any, unlimited: Floats) -> Floats:
    """An episode's ``stop_before`` or ``stop_after`` as an (S, A) array like ``unlimited``."""
    if limit is None:
        return unlimited
    table = np.asarray(limit, float, "C")
    if table.shape != unlimited.shape:
        raise ValueError(
            f"stop_before and stop_after must have shape {unlimited.shape}; got {table.shape}"
        )
    return table


def describe(thing: Any) -> str:
    """The ``repr`` of ``thing``, less the memory addresses that differ between two programs."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(thing))
