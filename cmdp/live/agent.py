"""A learner in the user's own loop: ask it for an action, and tell it what happened."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cmdp._archive import FilePath, write_archive
from cmdp._arrays import Floats
from cmdp._engine.jobs import progress_bar, uninterrupted
from cmdp._inputs.labels import Numbering
from cmdp._inputs.scalars import whole
from cmdp._wording import broken_budgets, describe, unvouched
from cmdp.budgets import mixed_ranges
from cmdp.experiments.driver import (
    Driver,
    choose,
    no_update,
    record,
    streams,
    tallies_of,
    with_update,
)
from cmdp.learners import Learner
from cmdp.live import saving
from cmdp.live.observations import Observations, add_log
from cmdp.model import CMDP, Task
from cmdp.planning import InfeasibleError
from cmdp.run import Run


class Agent:
    """A learner that takes one step at a time. Call :meth:`act` and :meth:`observe` in turn.

    A call that is refused changes nothing that was learned, and the agent stays usable. After
    Ctrl-C in :meth:`observe`, the step has counted wholly or not at all, and ``steps`` says which.

    Args:
        task: A ``Task``, or a model. Of a model the agent never reads the transitions or the odds.
        learner: For example ``cmdp.BudgetedPSRL()``.
        horizon: The number of steps that it will take, or ``None`` to go on for ever.
        seed: A whole number.
        log: Past transitions to learn from. A data frame, record array or dictionary has the
            columns ``state``, ``action``, ``next_state``, ``reward``, and one for each cost under
            its name (or ``cost``, or ``costs``). A tuple has those columns in that order. What was
            spent in the log does not count against the budgets. :ref:`ch-inputs` has the details.

    Example:
        >>> agent = cmdp.Agent(cmdp.Task.unknown(2, 2, budgets=0.5), cmdp.BudgetedPSRL())
        >>> action = agent.act(0)
        >>> agent.observe(next_state=1, reward=1.0, costs=0.25)
        >>> agent.steps, agent.earned, agent.spent
        (1, 1.0, array([0.25]))
    """

    def __init__(
        self,
        task: Task,
        learner: Learner,
        horizon: float | None = None,
        seed: int = 0,
        log: Any = None,
    ) -> None:
        self._prepare(task, learner, None if horizon is None else whole("horizon", horizon), seed)
        if log is not None:
            add_log(self.task, self._driver.run, log)
        self._driver.begin()

    def _prepare(self, task: Task, learner: Learner, horizon: int | None, seed: int) -> None:
        start, task = task.start if isinstance(task, CMDP) else 0, told(task)
        refuse_hopeless_budgets(task)
        own_seed, learner_seed = streams(seed, 0)
        self._driver = Driver(task, learner, horizon, start, learner_seed)
        self._own = saving.Own(np.random.default_rng(own_seed), [saving.limits_of(task)])
        self._state = Numbering("state", task.states)
        self._reader = Observations(task, self._driver.run)
        self._tallies = tallies_of(self._driver.run)
        self._payoffs = np.zeros((1, 1 + task.n_costs))

    def act(self, state: Hashable) -> Any:
        """The action to take in ``state``.

        If that is not the state last observed, the jump counts as a reset, and not as a transition.
        """
        driver, run, own = self._driver, self._driver.run, self._own
        if own.action is not None and not own.refused:
            raise ValueError(
                f"the agent is waiting to hear what {driver.task.actions[own.action]!r} led to: "
                "call observe(), or skip() if that is not known"
            )
        if run.t == run.horizon:
            raise ValueError(
                f"the agent has reached its horizon of {run.t:,} steps: play its policy_to_keep. "
                "An agent with horizon=None goes on for ever"
            )
        s = self._state(state)
        if run.t == 0 and s != run.state:  # the first plan was made for another first state
            run.memory.clear()
            driver.restart()
        run.state = s
        while True:
            while run.t >= driver.end:
                driver.begin()
            policy, allowed, stop_before, _ = driver.rules
            a = choose(s, own.rng.random(), policy, allowed, run.visits, stop_before)
            if a >= 0:
                break
            driver.stop(a)
        own.action = a
        own.refused = False
        return driver.task.actions[a]

    def observe(self, next_state: Hashable, reward: float | None = None, costs: Any = None) -> None:
        """Learn what the last action led to. If this is refused, mend it and call it again, or act.

        Args:
            next_state: The state that followed.
            reward: The reward received. If the task has tables, the default is the table's.
            costs: (M,), a number, or a dictionary by the costs' names; with the same default.
        """
        driver, run, own = self._driver, self._driver.run, self._own
        s, a = run.state, own.action
        if a is None:
            raise ValueError("there is no action to observe the outcome of: call act() first")
        own.refused = True
        following = self._state(next_state)
        outcome, payoffs = self._reader.read(s, a, following, reward, costs)
        self._payoffs[0] = payoffs
        if not run.t:
            self._reader.start_ranges(payoffs)
        step, (policy, _, _, stop_after) = (s, a, following, outcome, run.t + 1), driver.rules
        visits = run.visits.item(s, a) + 1
        over = visits >= stop_after.item(s, a)
        update, memory = driver.episode.update or (None, None)
        count = with_update(_count, update)
        try:
            count(step, self._payoffs, self._tallies, run.ranges, stop_after, policy, memory)
            self._move_on(step, over)
        except BaseException:
            if run.visits[s, a] == visits:
                self._move_on(step, over)
            raise

    def _move_on(self, step: tuple[int, ...], over: bool) -> None:
        """The rest of a step that has been counted. Doing it twice does no harm."""
        run = self._driver.run
        s, a, run.state, _, run.t = step
        run.last = s, a
        self._own.action = None
        if over:
            self._driver.end = run.t

    def skip(self) -> None:
        """Forget the last action, because its outcome is lost."""
        self._own.action = None

    def change_budgets(self, budgets: Any) -> None:
        """Keep other budgets from now on. What was learned stays, and so does the ``debt``.

        A cost that had no limit, or had one from the other side, starts with no debt.

        Args:
            budgets: As for the task. A dictionary changes only the budgets that it names.
        """
        task = self.task.with_budgets(budgets)
        refuse_hopeless_budgets(task)
        uninterrupted(self._change_task, task)

    def _change_task(self, task: Task) -> None:
        driver, run = self._driver, self._driver.run
        _carry_over(run, driver.task, task)
        driver.task, self._reader = task, Observations(task, run)
        driver.restart()
        if run.t != run.horizon:
            driver.begin()

    @property
    def task(self) -> Task:
        """What the learner is told, with the budgets in force."""
        return self._driver.task

    @property
    def steps(self) -> int:
        """The number of steps observed, apart from the log's."""
        return self._driver.run.t

    @property
    def visits(self) -> Floats:
        """(S, A) how often each pair was played in those steps."""
        return self._driver.run.played

    @property
    def earned(self) -> float:
        """The total reward of those steps."""
        return float(self._driver.run.paid[0])

    @property
    def spent(self) -> Floats:
        """(M,) their total costs, each as it was reported."""
        return self.task.limits.stated(self._driver.run.paid[1:])

    @property
    def debt(self) -> Floats:
        """(M,) by how much each total misses its budget. It is negative while a budget is kept.

        It is in the cost's own units: for a fill rate, the units still to be filled.
        """
        return self._driver.run.debt(self.task.budgets)

    @property
    def changes(self) -> list[int]:
        """The steps at which the learner noticed that the system had changed."""
        return list(self._driver.run.changes)

    @property
    def policy(self) -> Floats:
        """(S, A) the policy in force. It may be exploring, or repaying a debt."""
        return self._driver.rules.policy.copy()

    @property
    def policy_to_keep(self) -> Floats:
        """(S, A) the policy to go on with, if learning stops here.

        That of a posterior learner is the best that its counts vouch for, as in
        :func:`plan_from_log`. If there is none, it is the safest, and the printed agent says so.
        """
        return self._kept()[0]

    @property
    def vouched(self) -> bool | None:
        """Whether bounds vouch for ``policy_to_keep``, or ``None`` if the learner gives none."""
        return self._kept()[1]

    @progress_bar(None, "finding the policy to keep")
    def _kept(self) -> tuple[Floats, bool | None]:
        return self._driver.policy_to_keep()

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file at exactly ``path``. A failed write leaves any old file intact.

        A built-in learner goes on from it exactly as if it had never stopped. A generator's local
        variables cannot be saved: your own learner finishes its episode, and then starts afresh
        with all of ``run``, which includes the arrays from ``run.remember``.
        """
        write_archive(path, "agent", saving.FORMAT, saving.pack(self._driver, self._own))

    @classmethod
    def load(cls, path: FilePath, task: Task, learner: Learner) -> "Agent":
        """The agent that was saved for this task and this learner. Nothing is unpickled.

        If its budgets were changed, it goes on with the changed ones. ``task`` may have those, or
        the ones with which the agent was made or loaded before.
        """
        agent = cls.__new__(cls)
        agent.__setstate__((task, learner, saving.read(path), path))
        return agent

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self._driver.learner, saving.pack(self._driver, self._own), "the pickle"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        task, learner, stored, source = state
        self._prepare(task, learner, horizon=None, seed=0)
        saving.unpack(stored, source, self._driver, self._own)
        self._reader = Observations(self.task, self._driver.run)

    def __repr__(self) -> str:
        limits, steps = self.task.limits, max(self.steps, 1)
        paid = self._driver.run.paid / steps
        lines = [f"Agent({describe(self._driver.learner)}, steps={self.steps})"]
        lines.append(f"It has earned {paid[0]:.4g} a step.")
        for name, mean, limit in zip(
            limits.names, limits.report(paid[1:]), limits.each, strict=True
        ):
            verb, side = ("spent", "") if limit.sign > 0 else ("had", "at least ")
            unit = "a step" if limit.per is None else f"per {limit.per}"
            budget = f"; the budget is {side}{limit.level:g}" if np.isfinite(limit.level) else ""
            lines.append(f"Of cost {name} it has {verb} {mean:.4g} {unit}{budget}.")
        if self.changes:
            lines.append(f"It noticed a change in the system at the steps {self.changes}.")
        return "\n".join(lines) + self._verdict()

    def _verdict(self) -> str:
        """A line for each budget that was broken, and one if nothing vouches for the policy."""
        steps = max(self.steps, 1)
        broken = broken_budgets(self.debt[None], steps, self.task.cost_names, self.spent / steps)
        return broken + unvouched([self.vouched])


def told(task: Task) -> Task:
    """What may be read of a task or a model. Means that depend on dice would give the odds away."""
    if not isinstance(task, Task):
        raise ValueError(f"task must be a cmdp.Task or a cmdp.CMDP; got {type(task)}")
    if isinstance(task, CMDP):
        return task.task(task.structure is None or not task.structure.noisy)
    return task


def refuse_hopeless_budgets(task: Task) -> None:
    """Refuse a budget that no single step could keep."""
    gaps = task.ranges[1:, 0] - task.budgets
    for name, limit, gap in zip(task.cost_names, task.limits.each, gaps, strict=True):
        if gap > 0:
            raise InfeasibleError(
                f"no policy keeps cost {name!r} {limit}, as every step misses that by at least "
                f"{gap:g}: loosen the budget"
            )


def _carry_over(run: Run, old: Task, new: Task) -> None:
    """Make a run of the task ``old`` one of ``new``, with the same steps and the same debts.

    A cost that had no limit, or had one from the other side, starts with no debt. What a learner
    remembers is in terms of the limited linear costs, so it is dropped if those become others.
    """
    debt, limited = run.debt(old.budgets), np.isfinite(new.budgets)
    mixing = block_diag(1, new.limits.linear(old.limits.stated(np.eye(old.n_costs))))
    if (new.limits.weights != old.limits.weights).any():
        _mix(run, mixing)
        run.memory.clear()
    if (limited != np.isfinite(old.budgets)).any():
        run.memory.clear()
    kept = np.where(np.isfinite(debt) & (mixing.diagonal()[1:] > 0), debt, 0)
    run.carried += np.where(limited, kept - run.debt(new.budgets), 0)


def _mix(run: Run, mixing: Floats) -> None:
    """Restate the tallies as if each step had paid ``payoffs @ mixing``.

    The sums are exact. The spreads and ranges are upper bounds, by the triangle inequality, since
    a run does not hold how two costs vary together.
    """
    visits = run.visits.clip(min=1)[..., None]
    spreads = np.sqrt((run.squares - run.totals**2 / visits).clip(min=0))
    run.totals[:] = run.totals @ mixing
    run.squares[:] = (spreads @ abs(mixing)) ** 2 + run.totals**2 / visits
    run.logged_payoffs[:] = run.logged_payoffs @ mixing
    run.ranges[:] = mixed_ranges(mixing.T, run.ranges)


def _count(
    step: Any,
    payoffs: Floats,
    tallies: Any,
    ranges: Floats,
    stop_after: Floats,
    policy: Floats,
    memory: Any,
) -> None:
    """All that an observed step does to arrays, as one compiled call that Ctrl-C cannot split."""
    s, a, following, outcome, t = step
    if outcome >= 0:
        tallies[-1][outcome] += 1
    record(s, a, following, payoffs, 0, tallies, stop_after)
    for k, payoff in enumerate(payoffs[0]):
        ranges[k] = min(ranges[k, 0], payoff), max(ranges[k, 1], payoff)
    no_update(s, a, following, t, policy, memory)
