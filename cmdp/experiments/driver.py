"""Playing a learner's episodes, in a simulation or in the user's loop.

A :class:`Driver` asks for the episodes. Whoever takes the steps calls :func:`choose` for each
action, and :func:`record` for what it led to.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.compiling import compiled_for, inlined
from cmdp._engine.jobs import uninterrupted
from cmdp._inputs.scalars import whole
from cmdp._inputs.transitions import check_dense
from cmdp.learners import Episode, Learner
from cmdp.model import Task
from cmdp.posterior.caution import LogPlan
from cmdp.run import Run

POLICY_TOLERANCE = 1e-6  # a policy's row may miss 1 by what float32 rounding explains
IDLE_LIMIT = 1000  # so many episodes in a row without a step are a learner's mistake
GO_ON, STOP, INVALID = 0, -1, -2


class Rules(NamedTuple):
    """An episode's policy and its limits on the visits, each (S, A). No limit is ``inf``."""

    policy: Floats
    allowed: Mask
    stop_before: Floats
    stop_after: Floats


class Driver:
    """One run of ``learner`` on ``task``. Whoever takes the steps calls :meth:`begin` at ``end``.

    Attributes:
        run: What the learner sees.
        episode: The episode under way.
        rules: Its policy and limits, checked.
        end: The time at which it is over.
    """

    def __init__(
        self,
        task: Task,
        learner: Learner,
        horizon: int | None,
        state: int,
        seed: np.random.SeedSequence,
    ) -> None:
        self.task = task
        self.learner = learner
        self.run = Run(task, horizon, seed, state, needs_counts(learner, task))
        self.unlimited = np.full(task.allowed.shape, np.inf)
        self.adopt(Episode(task.uniform_policy))
        self.restart()

    def restart(self) -> None:
        """End the episode, and take the next from a new generator."""
        self.episodes: Iterator[Episode] | None = None
        self.end: float = self.run.t

    def begin(self) -> None:
        """Ask the learner for its next episode."""
        uninterrupted(self._begin)

    def _begin(self) -> None:
        episodes = self.episodes or _checked(self.learner.episodes(self.task, self.run), self.run)
        self.episodes = None  # a generator that raises is dead, and the next call makes a new one
        self.adopt(next(episodes))
        self.episodes = episodes

    def adopt(self, episode: Episode) -> None:
        """Make ``episode`` the one under way."""
        allowed = self.task.allowed
        policy: Any = episode.policy
        if not (isinstance(policy, np.ndarray) and policy.shape == allowed.shape):
            policy = self.task.check_policy(policy)
        policy = np.array(policy, float, order="C", copy=None if policy.flags.writeable else True)
        before = _visit_limit(episode.stop_before, self.unlimited)
        after = _visit_limit(episode.stop_after, self.unlimited)
        self.episode = episode
        self.rules = Rules(policy, allowed, before, after)
        self.end = math.inf if episode.steps is None else self.run.t + episode.steps

    def stop(self, code: int) -> None:
        """End the episode for the reason that the step loop gave."""
        if code == INVALID:
            s = self.run.state
            raise ValueError(
                f"the learner's policy is {self.rules.policy[s]} at state {self.task.states[s]!r}, "
                f"step {self.run.t}: give probabilities that sum to 1 over the allowed actions"
            )
        self.end = self.run.t

    def policy_to_keep(self) -> tuple[Floats, bool | None]:
        """The policy (S, A) that the learner would leave now, and whether it is vouched for.

        That is ``None`` if the learner gives no bounds.
        """
        kept = self.rules.policy.copy()
        if hasattr(self.learner, "policy_to_keep"):
            kept = uninterrupted(self.learner.policy_to_keep, self.task, self.run, kept)
        if isinstance(kept, LogPlan):
            return kept.policy, kept.vouched
        return self.task.check_policy(kept), None


def _checked(episodes: Iterable[Any], run: Run) -> Iterator[Episode]:
    """What a learner yields, each checked to be an episode and to get somewhere."""
    idle = 0
    for episode in episodes:
        if not isinstance(episode, Episode):
            raise ValueError(f"episodes() must yield cmdp.Episode(...); got {type(episode)}")
        began = run.t
        yield episode
        idle = idle + 1 if run.t == began else 0
        if idle > IDLE_LIMIT:
            raise ValueError(
                f"the learner's episodes keep ending before their first step, at step {run.t}: "
                "give steps >= 1, and a stop_before above run.visits"
            )
    raise ValueError(
        f"the learner stopped yielding episodes at step {run.t}: yield them in a `while True` loop"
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


def _visit_limit(limit: Any, unlimited: Floats) -> Floats:
    """An episode's ``stop_before`` or ``stop_after`` as an (S, A) array like ``unlimited``."""
    if limit is None:
        return unlimited
    table = np.asarray(limit, float, "C")
    if table.shape != unlimited.shape:
        raise ValueError(
            f"stop_before and stop_after must have shape {unlimited.shape}; got {table.shape}"
        )
    return table


@inlined
def choose(
    s: int, chance: float, policy: Floats, allowed: Mask, visits: Floats, stop_before: Floats
) -> int:
    """The action that ``chance``, uniform on [0, 1), picks in state s; or STOP, or INVALID."""
    action, total = INVALID, 0.0
    valid, stops = True, False
    for a in range(policy.shape[1]):
        probability = policy[s, a]
        if probability != 0:
            valid &= (probability >= -POLICY_TOLERANCE) & allowed[s, a]
            stops |= visits[s, a] >= stop_before[s, a]
            if total <= chance:
                action = a
            total += probability
    if not (valid and abs(total - 1) < POLICY_TOLERANCE):
        return INVALID
    return STOP if stops else action


@inlined
def record(
    s: int, a: int, following: int, payoffs: Floats, row: int, tallies: Any, stop_after: Floats
) -> int:
    """Count a step that paid ``payoffs[row]`` (1 + M,). Return STOP if it ends the episode."""
    visits, counts, totals, squares, _ = tallies
    visits[s, a] += 1
    counts[s, a, min(np.uint64(following), np.uint64(counts.shape[2] - 1))] += 1
    for k in range(payoffs.shape[1]):
        totals[s, a, k] += payoffs[row, k]
        squares[s, a, k] += payoffs[row, k] * payoffs[row, k]
    return STOP if visits[s, a] >= stop_after[s, a] else GO_ON


@cache
def with_update(loop: Any, update: Any) -> Callable[..., Any]:
    """Compile ``loop`` with an episode's ``update``, if any, in the place of :func:`no_update`."""
    plain = getattr(update, "py_func", update) or no_update  # it may be compiled already
    owner = plain.__module__ or ""
    return compiled_for(owner, loop, no_update=compiled_for(owner, plain))


def no_update(s: int, a: int, following: int, t: int, policy: Floats, memory: Any) -> None:
    """Most learners do nothing between two steps of an episode."""


def tallies_of(run: Run) -> tuple[Floats, ...]:
    """The arrays of ``run`` in which steps are recorded.

    A run without counts gets a dummy (S, A, 1) for them. A step that may skip an array takes five
    times as long, because Numba then counts the references to it.
    """
    counts = run.counts if run.counts.size else np.zeros((*run.visits.shape, 1))
    return run.visits, counts, run.totals, run.squares, run.outcomes


def checkpoints(horizon: int) -> Ints:
    """At most 200 times up to ``horizon``, dense enough for both linear and logarithmic axes."""
    decades = 10 ** (np.arange(100) / 8)
    times = np.concatenate([np.linspace(0, horizon, 101), decades[decades < horizon]])
    return np.unique(times.round().clip(min=1)).astype(np.int64)


def streams(seed: int, run: int) -> list[np.random.SeedSequence]:
    """The seeds of the environment and of the learner in run number ``run``."""
    return np.random.SeedSequence(whole("seed", seed, least=0), spawn_key=(run,)).spawn(2)
