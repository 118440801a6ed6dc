"""The checks of the steps that a user reports to an agent, one at a time or as a log."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.jobs import progress_bar
from cmdp._inputs.labels import Labels, Numbering
from cmdp._inputs.outcomes import FROM_FILE, Columns
from cmdp._inputs.tables import ends

COLUMNS = ("state", "action", "next_state", "reward", "costs")  # a tuple has them in this order
REMEMBERED = 20_000  # distinct steps whose outcome need not be looked for again
RANGE_SLACK = 1e-6  # the share of a stated range by which float32 rounding may overshoot it


class Observations:
    """Reads what steps paid and where they led. It changes nothing of the run but its ranges.

    Attributes:
        task: The task in the user's own terms, in which steps are reported.
        limits: What turns the user's costs into the linear ones that a run holds.
        accepted: The range of each payoff that may be reported: as stated, or all finite numbers.
    """

    def __init__(self, task: Any, run: Any) -> None:
        self.task, self.limits, self.run = task.stated, task.limits, run
        self.untold = np.isinf(task.ranges)
        ranges = self.task.ranges
        slack = RANGE_SLACK * np.nan_to_num(np.diff(ranges), posinf=0)
        if task.known or task.structure:  # what is measured may differ from a mean
            slack += np.inf
        self.accepted = np.nan_to_num(ranges + slack * [-1, 1]).tolist()
        self.outcome = lru_cache(REMEMBERED)(partial(_outcome, self.task))

    def read(self, s: int, a: int, following: int, reward: Any, costs: Any) -> tuple[int, Any]:
        """A step's outcome, or -1, and its linear payoffs. The tables give what isn't reported."""
        task, names = self.task, self.limits.names
        if reward is None or (costs is None and names):
            if not task.known:
                raise ValueError(
                    "this task has no tables, so each step needs its reward and its costs"
                )
            mean, *means = task.signals[:, s, a].tolist()
            reward, costs = mean if reward is None else reward, means if costs is None else costs
        values = () if costs is None else listed_costs(costs, names)
        try:
            payoffs = [float(reward), *map(float, values)]
        except (TypeError, ValueError):
            raise ValueError(
                f"the reward and each cost must be one number; got {reward!r} and {costs!r}"
            ) from None
        self.check(payoffs)
        outcome = self.outcome(s, a, following, *payoffs) if task.structure else -1
        if not self.limits.plain:
            payoffs[1:] = self.limits.weights.dot(payoffs[1:]).tolist()
        return outcome, payoffs

    def check(self, payoffs: Any) -> None:
        """Refuse a reward or a cost that cannot be."""
        for k, (low, high) in enumerate(self.accepted):
            if not low <= (payoff := payoffs[k]) <= high:
                name = f"cost {self.limits.names[k - 1]!r}" if k else "the reward"
                least, greatest = self.task.ranges[k]
                raise ValueError(
                    f"{name} is {payoff:g}, outside its stated range of {least:g} to "
                    f"{greatest:g}: state a wider range, or None to have it worked out"
                    if math.isfinite(payoff)
                    else f"{name} is {payoff}: it must be a finite number"
                )

    def start_ranges(self, payoffs: Any) -> None:
        """Let a run's first linear payoffs set the ends of its ranges that are not told."""
        if not self.run.visits.any():
            np.copyto(self.run.ranges.T, payoffs, where=self.untold.T)


def _outcome(task: Any, s: int, a: int, following: int, *payoffs: float) -> int:
    """The number of a step's outcome in the task's structure."""
    outcome = task.structure.outcome(s * task.n_actions + a, following, payoffs)
    if outcome is None:
        raise ValueError(
            f"the step function says that action {task.actions[a]!r} cannot lead from state "
            f"{task.states[s]!r} to {task.states[following]!r}, and it did: mend the function"
        )
    return outcome


def listed_costs(costs: Any, names: Sequence[Any]) -> Sequence[Any]:
    """One step's costs, given as (M,), as a number or by name, in the order of ``names``."""
    if isinstance(costs, np.ndarray):
        costs = costs.tolist()
    elif hasattr(costs, "keys"):
        if set(costs.keys()) != set(names):
            raise ValueError(f"the costs must be named {list(names)}; got {list(costs.keys())}")
        return [costs[name] for name in names]
    values = costs if isinstance(costs, (list, tuple)) else [costs]
    if len(values) != len(names):
        raise ValueError(f"there are {len(names)} budgets, and the costs given are {costs!r}")
    return values


@progress_bar(None, "reading the log")
def add_log(task: Any, run: Any, log: Any) -> None:
    """Count the steps of ``log`` in a new ``run``, as knowledge and not as spending."""
    if isinstance(log, tuple) and len(log) <= len(COLUMNS):
        log = dict(zip(COLUMNS, log, strict=False))
    columns = Columns("the log", log, [*COLUMNS, "cost", *task.cost_names])
    reader = Observations(task, run)
    s = _numbered(columns, "state", task.states)
    a = _numbered(columns, "action", task.actions)
    following = _numbered(columns, "next_state", task.states)
    if not len(s):
        return
    for row in np.flatnonzero(~task.allowed[s, a]):
        raise ValueError(
            f"row {row} of the log: state {task.states[s[row]]!r} has no action "
            f"{task.actions[a[row]]!r}"
        )
    payoffs = _payoffs(columns, task.stated, s, a)
    for row in (*payoffs.argmin(axis=0), *payoffs.argmax(axis=0)):  # the rest lie between these
        try:
            reader.check(payoffs[row])
        except ValueError as error:
            raise ValueError(f"row {row} of the log: {error}") from None
    if task.structure is not None:
        steps = zip(s.tolist(), a.tolist(), following.tolist(), *payoffs.T.tolist(), strict=True)
        np.add.at(run.outcomes, _each(lambda step: reader.outcome(*step), steps, "next_state"), 1)
    payoffs[:, 1:] = task.limits.linear(payoffs[:, 1:])
    reader.start_ranges(payoffs[0])
    run.ranges[:] = ends(np.c_[run.ranges, payoffs.T])
    np.add.at(run.visits, (s, a), 1)
    np.add.at(run.totals, (s, a), payoffs)
    np.add.at(run.squares, (s, a), payoffs**2)
    if run.counts.size:
        np.add.at(run.counts, (s, a, following), 1)
    run.logged_visits[:] = run.visits
    run.logged_payoffs[:] = run.paid


def _each(read: Callable[[Any], Any], cells: Any, name: Any) -> list[Any]:
    values: list[Any] = []
    try:
        for cell in cells:
            values.append(read(cell))
    except (TypeError, ValueError) as error:
        cause = f"{error}. {FROM_FILE}"
        if cell is None or (isinstance(cell, float) and np.isnan(cell)):
            cause = "the cell is blank, so fill it in or drop the row"
        raise ValueError(f"row {len(values)} of the log, column {name!r}: {cause}") from None
    return values


def _numbered(columns: Columns, name: str, labels: Labels) -> Ints:
    """A column's labels as numbers. A file holds a label such as (0, 1) as its text."""
    number = Numbering(name.removeprefix("next_"), labels)
    texts = {str(label): k for k, label in enumerate(labels)}
    if len(texts) == len(labels):
        number.numbers = texts | number.numbers
    return np.array(_each(number.__call__, columns.cells(name), name), int)


def _payoffs(columns: Columns, task: Any, s: Ints, a: Ints) -> Floats:
    """(rows, 1 + M). The tables stand in for a column only if no other could be meant for it."""
    names = ["reward", *task.cost_names]
    joint = min(columns.keys() & {"cost", "costs"}, default=None)
    if joint and not columns.keys() >= set(names[1:]):
        rows = _each(partial(listed_costs, names=names[1:]), columns.cells(joint), joint)
        columns.update({name: [row[i] for row in rows] for i, name in enumerate(names[1:])})
    tables_do = task.known and columns.keys() <= {*COLUMNS, "cost", *names}
    remedy = "; or, to use a task's table in its place, drop the columns that aren't read"
    return np.transpose(
        [
            task.signals[k, s, a]
            if tables_do and name not in columns
            else _each(float, columns.cells(name, remedy), name)
            for k, name in enumerate(names)
        ]
    )
