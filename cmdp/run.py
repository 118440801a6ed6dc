"""The record of a run: the counts and sums from which everything is learned."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats
from cmdp.model import Task


class Run:
    """What has happened so far. A learner reads it, in any order, and does not change it.

    Most learners need only the attributes down to ``totals``. The statistics, from ``visits`` to
    ``outcomes``, hold what there is to learn from: a log's steps too, but not those that were
    forgotten when the system changed. ``t``, ``played``, ``paid`` and ``debt`` count the learner's
    own steps, all of them.

    Attributes:
        t: The number of steps taken.
        horizon: The number of steps T that the run will last, or ``None`` if it has no end.
        state: The current state.
        last: The state and action of the latest step, once one has been taken.
        rng: The learner's own random numbers.
        visits: (S, A) how often each pair was played.
        counts: (S, A, S) how often each pair led to each state. Empty for a ``model_free`` learner.
        totals: (S, A, 1 + M) the sum of the rewards, and of each cost, observed at each pair.
        squares: (S, A, 1 + M) the sums of their squares.
        ranges: (1 + M, 2) the least and greatest reward and costs, as told or observed.
        outcomes: How often each outcome of ``task.structure`` was seen; empty if there is none.
        memory: The arrays that the learner has asked to ``remember``.
        changes: The steps at which the learner noticed that the system had changed.
    """

    def __init__(
        self, task: Task, horizon: int | None, seed: Any, state: int, counts: bool
    ) -> None:
        S, A = task.allowed.shape
        self.t = 0
        self.horizon = horizon
        self.state = state
        self.last = 0, 0
        self.rng = np.random.default_rng(seed)
        self.visits = np.zeros((S, A))
        self.counts = np.zeros((S, A, S) if counts else (0, 0, 0))
        self.totals = np.zeros((S, A, 1 + task.n_costs))
        self.squares = self.totals.copy()
        self.ranges = np.where(np.isfinite(task.ranges), task.ranges, 0.0)
        self.outcomes = np.zeros(0)
        if structure := task.structure:  # one step can pay more than any mean
            self.ranges = np.c_[structure.signals.min(axis=0), structure.signals.max(axis=0)]
            self.outcomes = np.zeros(len(structure.successors))
        self.memory: dict[str, Floats] = {}
        self.changes: list[int] = []
        # What separates the statistics from the learner's own accounts: the visits and payoffs of
        # a log, less those forgotten, and what changes of the budgets have added to the debt.
        self.logged_visits = self.visits.copy()
        self.logged_payoffs = np.zeros(1 + task.n_costs)
        self.carried = np.zeros(task.n_costs)

    @property
    def played(self) -> Floats:
        """(S, A) how often the learner itself played each pair."""
        return self.visits - self.logged_visits

    @property
    def paid(self) -> Floats:
        """(1 + M,) the total reward and the total costs of the learner's own steps."""
        return np.einsum("sak->k", self.totals) - self.logged_payoffs

    @property
    def doubled(self) -> Floats:
        """(S, A) a ``stop_after`` that ends an episode once some count has more than doubled."""
        return 2 * self.visits + 1

    def debt(self, budgets: Floats) -> Floats:
        """(M,) what the learner's own steps have spent beyond the ``budgets`` (M,) in force."""
        return self.paid[1:] + self.carried - (self.t * budgets if self.t else 0)

    def remember(self, name: str, initial: ArrayLike) -> Floats:
        """The array kept under ``name``, at first a copy of ``initial``.

        Change it in place, as in ``x += 1`` or ``x[...] = 0``: ``x = x + 1`` makes a new array that
        the run does not hold. Unless ``initial`` is a NumPy array, the entries are floats.
        """
        if name not in self.memory:
            dtype = initial.dtype if isinstance(initial, np.ndarray) else float
            self.memory[name] = np.array(initial, dtype, order="C")
        return self.memory[name]

    def needs_horizon(self, learner: object) -> int:
        """The horizon, for a learner that cannot do without one."""
        if self.horizon is None:
            raise ValueError(
                f"{type(learner).__name__} needs a horizon: give the agent one, "
                "or use BudgetedPSRL, which needs none"
            )
        return self.horizon
