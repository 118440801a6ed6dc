"""The learners, one to a file, and here the protocol that they follow, with its simplest case.

A learner is any object with a generator method ``episodes(task, run)``. It yields an
:class:`Episode`, which is played; then it resumes with ``run`` brought up to date. What it learns
lives in the run or in local variables, never on ``self``, so one learner can serve many runs.

A saved agent holds the run but not the local variables, and goes on with a new generator. So the
built-in learners keep all that outlasts an episode in arrays from :meth:`Run.remember`.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import ArrayLike

from cmdp._arrays import Floats
from cmdp.model import Task
from cmdp.run import Run


class Episode(NamedTuple):
    """A policy, and when to stop playing it. With no limit, it is played to the horizon.

    Attributes:
        policy: (S, A) probabilities.
        steps: Stop after this many steps.
        stop_before: (S, A) stop in a state where the policy may play a pair with this many visits.
        stop_after: (S, A) stop as soon as a pair reaches this many visits.
        notes: Anything that :func:`~cmdp.trace` should show of this episode.
        update: ``(function, memory)``, to learn at every step at compiled speed. Numba compiles
            ``function(state, action, next_state, t, policy, memory)``, which may change the policy
            and the arrays in the tuple ``memory``.
    """

    policy: ArrayLike
    steps: float | None = None
    stop_before: Floats | None = None
    stop_after: Floats | None = None
    notes: Mapping[str, Any] | None = None
    update: tuple[Callable[..., None], Any] | None = None


class Learner(Protocol):
    """Anything that can be given to :func:`~cmdp.simulate`, :func:`~cmdp.learn` or an agent.

    Two more members are optional, and nothing else is ever read.

    - A method ``policy_to_keep(task, run, policy)`` returns the (S, A) policy to go on with if the
      run stops now, or a :class:`LogPlan` that holds it. By default that is ``policy``, the one in
      force.
    - An attribute ``model_free = True`` says that the learner never reads ``run.counts``. That
      (S, A, S) table is then left empty, and its limit on the size of a task is lifted.
    """

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """Yield episodes for as long as they are asked for."""


@dataclass(frozen=True, eq=False)
class FixedPolicy:
    """Plays ``policy``, as (S, A) probabilities or an action for each state, and learns nothing."""

    policy: ArrayLike
    model_free = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "policy", deepcopy(self.policy))

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """One endless episode."""
        yield Episode(task.check_policy(self.policy))
