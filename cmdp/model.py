"""What a problem is: a task, and a constrained Markov decision process.

In state s, action a earns the reward r(s, a), spends c_i(s, a) of each of M costs, and leads to
state s' with probability p(s' | s, a). The problem is to maximise the long-run average reward,
while the long-run average of each cost c_i stays within its budget.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cmdp._arrays import Floats, Mask
from cmdp._inputs import outcomes, tables
from cmdp._inputs.labels import Pairs, has_keys, read_labels
from cmdp._inputs.scalars import numbers
from cmdp._inputs.simulator import tabulate
from cmdp._inputs.tables import UNIT_PENALTY, read_policy, refuse_penalties
from cmdp._inputs.transitions import as_kernel, check_dense, read_start, read_transitions
from cmdp.budgets import Limits, mixed_ranges, read_limits


class Task:
    """What a learner is told of a problem with S states, A actions and M costs.

    That is never the transitions. :meth:`unknown` leaves out the rewards and costs too.

    Every budget here is an upper limit on an average. One that was given from below, or on a ratio,
    has become that for another cost, and :attr:`stated` has the user's own.

    Attributes:
        states: The S labels, in the order of the tables' rows; ``range(S)`` if none were given.
        actions: The A labels, likewise.
        allowed: (S, A), true where the state offers the action.
        limits: The budgets as they were given, and the way to and from the user's terms.
    """

    states: Sequence[Any]
    actions: Sequence[Any]
    allowed: Mask
    limits: Limits
    # The rest are in the user's terms.
    _means: Floats | None  # (1 + M, S, A)
    _extremes: Floats  # (1 + M, 2) of what one step can pay
    _structure: Any = None

    def __init__(
        self, rewards: Any, costs: Any = None, budgets: Any = None, allowed: Any = None
    ) -> None:
        shape = numbers("rewards and allowed", rewards if allowed is None else allowed).shape
        if len(shape) != 2 or 0 in shape:
            raise ValueError(f"give `allowed`, or else rewards, with shape (S, A); got {shape}")
        pairs = Pairs(*map(range, shape))
        self._read(pairs, tables.read_allowed(allowed, pairs), rewards, costs, budgets)

    @staticmethod
    def unknown(
        states: int | Sequence[Hashable],
        actions: int | Sequence[Hashable],
        budgets: Any,
        reward_range: ArrayLike | None = (0, 1),
        cost_range: Any = (0, 1),
        allowed: Any = None,
    ) -> "Task":
        """A task whose rewards and costs must be learned from what is observed.

        Args:
            states: Their number, or their labels.
            actions: Their number, or their labels.
            budgets: As for :class:`CMDP`.
            reward_range: The least and greatest reward of one step, or ``None`` if not known.
            cost_range: The same for all costs, or one for each, as (M, 2) or by name.
            allowed: As for :class:`CMDP`.

        Example:
            >>> cmdp.Task.unknown(7, ["wait", "send"], {"queue": 4.5}, (-1, 0), (0, 6))
            Task(states=7, actions=2, budgets={'queue': 4.5}, known=False)
        """
        pairs = Pairs(read_labels("states", states), read_labels("actions", actions))
        limits = read_limits(budgets)
        return Task.__new__(Task)._hold(
            **pairs._asdict(),
            allowed=tables.read_allowed(allowed, pairs),
            limits=limits,
            _means=None,
            _extremes=tables.read_ranges(reward_range, cost_range, limits),
        )

    @property
    def n_states(self) -> int:
        """S."""
        return len(self.states)

    @property
    def n_actions(self) -> int:
        """A."""
        return len(self.actions)

    @property
    def n_costs(self) -> int:
        """M, which may be 0."""
        return len(self.budgets)

    @property
    def cost_names(self) -> Sequence[Any]:
        """The M names; ``range(M)`` if none were given."""
        return self.limits.names

    @property
    def budgets(self) -> Floats:
        """(M,) upper limits on the long-run average costs. ``inf`` is no limit."""
        return self.limits.bounds

    @property
    def known(self) -> bool:
        """Whether the task has tables of the mean rewards and costs."""
        return self._means is not None

    @cached_property
    def signals(self) -> Floats:
        """(1 + M, S, A) the mean reward, then each mean cost."""
        if self._means is None:
            raise ValueError(
                "this task has no tables of rewards and costs (task.known is False): estimate "
                "them from run.totals, the sums of what was observed at each state and action"
            )
        return _frozen(self._linear(self._means))

    @property
    def rewards(self) -> Floats:
        """(S, A) r(s, a)."""
        return self.signals[0]

    @property
    def costs(self) -> Floats:
        """(M, S, A) c_i(s, a)."""
        return self.signals[1:]

    @cached_property
    def structure(self) -> Any:
        """The outcomes of a step function, without their odds, or ``None``."""
        if self._structure is None or self.limits.plain:
            return self._structure
        return replace(self._structure, signals=self._linear(self._structure.signals.T).T.copy())

    @cached_property
    def ranges(self) -> Floats:
        """(1 + M, 2) the least and greatest value of the reward and of each cost.

        They are the tables', or else those of one step, which are infinite where not known.
        """
        if self.known:
            return _frozen(tables.ends(self.signals[:, self.allowed]))
        if self.structure is not None:
            return _frozen(tables.ends(self.structure.signals.T))
        reward, costs = np.split(self._extremes, [1])
        return _frozen(np.r_[reward, mixed_ranges(self.limits.weights, costs)])

    @property
    def spans(self) -> Floats:
        """(1 + M,) max minus min of the reward and of each cost; 1 for a constant."""
        least, greatest = self.ranges.T
        return np.where(greatest > least, greatest - least, 1.0)

    @property
    def uniform_policy(self) -> Floats:
        """(S, A) equal probabilities on each state's allowed actions."""
        return self.allowed / self.allowed.sum(axis=1, keepdims=True)

    @cached_property
    def unit(self) -> "Task":
        """The same task with the reward and costs mapped onto [0, 1], less unlimited costs."""
        refuse_penalties(self, UNIT_PENALTY, "a scale of 0 to 1")
        least, spans = self.ranges[:, 0], self.spans
        signals = (self.signals - least[:, None, None]) / spans[:, None, None]
        budgets = (self.budgets - least[1:]) / spans[1:]
        limited = np.isfinite(budgets)
        return Task(signals[0], signals[1:][limited], budgets[limited].clip(max=2), self.allowed)

    @cached_property
    def stated(self) -> Self:
        """The same with no limits, so that its costs are those that the user gave."""
        return self.with_budgets([np.inf] * self.n_costs)

    def with_budgets(self, budgets: Any) -> Self:
        """The same with other budgets. A dictionary changes only those that it names."""
        return self._with(limits=self.limits.changed(budgets))

    def check_policy(self, policy: Any) -> Floats:
        """Return ``policy`` as (S, A) probabilities. One action for each state also does."""
        return read_policy(policy, Pairs(self.states, self.actions), self.allowed)

    def _linear(self, stated: Floats) -> Floats:
        """The reward and the linear costs, from the user's, along the first axis."""
        if self.limits.plain:
            return stated
        return np.concatenate([stated[:1], self.limits.linear(stated[1:].T).T]).copy()

    def _read(
        self, pairs: Pairs, allowed: Mask, rewards: Any, costs: Any, budgets: Any, **fields: Any
    ) -> None:
        """Read the reward and the costs, and hold them with the other ``fields``."""
        if rewards is None:
            raise ValueError(f"rewards is missing: give a table of shape (S, A) = {pairs.shape}")
        costs, limits = tables.split_costs(costs, budgets, pairs)
        read, paid = [], []
        for name, given in {"rewards": rewards, **costs}.items():
            read.append(tables.read_table(name, given, pairs))
            paid.append(tables.average(name, read[-1], pairs, allowed, fields.get("kernel")))
        means, extremes = map(np.array, zip(*paid, strict=True))
        self._hold(
            **pairs._asdict(),
            allowed=allowed,
            limits=limits,
            **fields,
            _tables=read,
            _means=means,
            _extremes=extremes,
        )

    def _hold(self, **fields: Any) -> Self:
        vars(self).update({name: _frozen(value) for name, value in fields.items()})
        if self.limits.ratios:
            self.limits.refuse_negative(self.stated.ranges[1:, 0])
        return self

    def _with(self, **changes: Any) -> Self:
        """A copy with some fields changed, and without what was worked out from them."""
        kind = type(self)
        fields = {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }
        return kind.__new__(kind)._hold(**fields | changes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"tasks and models are immutable: use model.replace({name}=...)")

    def __repr__(self) -> str:
        return f"Task({self._sizes()}, known={self.known})"

    def _sizes(self) -> str:
        return f"states={self.n_states}, actions={self.n_actions}, budgets={self.limits}"


class CMDP(Task):
    """Maximise the long-run average reward, with each long-run average cost within its budget.

    Dictionaries and pandas objects are read by their labels. :ref:`ch-inputs` lists every form.

    Args:
        transitions: (S, A, S); or a list of one SciPy sparse (S, S) matrix for each action; or one
            sparse matrix (S*A, S) with row ``s*A + a``.
        rewards: (S, A); per state, (S, 1); per action, (1, A); or per transition, as
            ``transitions``. A bare vector will do unless S = A.
        costs: (M, S, A); or a list or dictionary of M tables like ``rewards``; or one such table.
        budgets: A list of M, one alone, or a dictionary by the costs' names. Each is an upper limit
            on an average, or comes from :func:`~cmdp.at_least` or :func:`~cmdp.at_most`.
        start: The first state, or ``{state: probability}``. By default it is ``states[0]``.
        allowed: (S, A), false where a state lacks an action. Data given there are ignored.
        states: Labels for the states, in the order of the tables.
        actions: Labels for the actions, likewise.

    Attributes:
        kernel: The transitions as a sparse (S*A, S) array, however they were given.
        initial: (S,) the distribution of the first state.
        chances: The probability of each outcome in ``structure``, or ``None``.

    Example:
        >>> cmdp.CMDP([[[0.2, 0.8]], [[0.5, 0.5]]], rewards=[0, 1], costs=[0, 2], budgets=1.5)
        CMDP(states=2, actions=1, budgets=[1.5], start=0)
    """

    kernel: sparse.csr_array
    initial: Floats
    chances: Floats | None = None
    _tables: list[tables.Table]  # the reward and costs, to average again under new transitions

    def __init__(
        self,
        transitions: Any,
        rewards: Any = None,
        costs: Any = None,
        budgets: Any = None,
        start: Any = None,
        allowed: Any = None,
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
    ) -> None:
        matrix, pairs, listed = read_transitions(transitions, states, actions)
        if allowed is None and listed:
            allowed = np.bincount(listed.rows, minlength=matrix.shape[0]).reshape(pairs.shape) > 0
        allowed = tables.read_allowed(allowed, pairs)
        kernel = as_kernel(matrix, pairs, allowed)
        if listed and (paid := tables.listed_payoffs(listed, allowed)):
            rewards, costs = paid[0] if rewards is None else rewards, paid[1:] or costs
        initial = read_start(start, pairs.states)
        self._read(pairs, allowed, rewards, costs, budgets, kernel=kernel, initial=initial)

    @classmethod
    def from_table(
        cls,
        frame: Any,
        budgets: Mapping[Any, Any] | None = None,
        start: Any = None,
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
    ) -> Self:
        """The model in a table with a row for each outcome, as a spreadsheet would hold it.

        Args:
            frame: A data frame, or a dictionary of columns: ``state``, ``action``, ``next_state``,
                ``probability``, ``reward``, and each cost that the budgets name. Any other column
                of numbers is a cost with no limit. A state offers the actions that it has rows for.
            budgets: The budget of each cost, by name.
            start: As for :class:`CMDP`.
            states: The labels in the order wanted. By default they come as the table has them.
            actions: Likewise.

        Example:
            >>> table = {
            ...     "state": ["good", "good", "worn", "worn"],
            ...     "action": ["run", "run", "run", "fix"],
            ...     "next_state": ["good", "worn", "worn", "good"],
            ...     "probability": [0.7, 0.3, 1, 1],
            ...     "reward": [10, 6, 3, -4],
            ...     "repairs": [0, 0, 0, 1],
            ... }
            >>> cmdp.CMDP.from_table(table, {"repairs": 0.1})
            CMDP(states=2, actions=2, budgets={'repairs': 0.1}, start='good')
        """
        limits = _by_name(budgets)
        listed, names = outcomes.from_table(frame, limits.names, states, actions)
        return cls(listed, budgets=dict.fromkeys(names, np.inf) | limits.by_name, start=start)

    @classmethod
    def from_simulator(
        cls,
        step: Callable[..., Any],
        start: Any,
        actions: Sequence[Hashable],
        budgets: Mapping[Any, Any] | None = None,
    ) -> Self:
        """The exact model of a step function, on the states that ``start`` can lead to.

        Every outcome of every die is followed, and nothing is sampled.

        Args:
            step: ``step(state, action, draw)`` returns the next state, the reward and
                ``{cost name: value}``, or ``None`` if the state lacks that action.
                ``draw(name, law)`` rolls a die: a list of probabilities gives an index, and one
                probability gives true or false. One name is one die, and rolls are independent.
            start: The first state, or ``{state: probability}``. States are any hashable values.
            actions: All the actions, which are hashable too.
            budgets: The budget of each cost, by name.

        Example:
            >>> def step(queue, send, draw):
            ...     arrived = draw("arrival", 0.4)
            ...     delivered = send and draw("channel", 0.9)
            ...     return min(max(queue + arrived - delivered, 0), 9), -send, {"queue": queue}
            >>> cmdp.CMDP.from_simulator(step, start=0, actions=[0, 1], budgets={"queue": 2})
            CMDP(states=10, actions=2, budgets={'queue': 2.0}, start=0)
        """
        limits = _by_name(budgets)
        listed, structure = tabulate(step, start, actions, limits.names)
        model = cls(listed, budgets=limits, start=start if has_keys(start) else {start: 1})
        return model._with(_structure=structure, chances=listed.chances)

    @cached_property
    def start(self) -> int:
        """The position of the first state in ``states``, or of the likeliest if it is random."""
        return int(self.initial.argmax())

    @cached_property
    def transitions(self) -> Floats:
        """(S, A, S) p(s' | s, a) as a dense array, for up to 20 million entries."""
        check_dense(self, "model.transitions (model.kernel is the sparse form)")
        return _frozen(self.kernel.toarray().reshape(self.n_states, self.n_actions, self.n_states))

    def mean(self, name: str, table: Any) -> Floats:
        """(S, A) the mean of a table in any form of ``rewards``. Errors call it ``name``."""
        pairs = Pairs(self.states, self.actions)
        given = tables.read_table(name, table, pairs)
        return tables.average(name, given, pairs, self.allowed, self.kernel)[0]

    def task(self, known: bool = True) -> Task:
        """What a learner may be told: the labels and the structure, but no probability.

        If ``known`` is false the task has no tables of means, so nothing in it depends on the
        odds. Its ranges then cover every value that a step can pay.
        """
        fields = {name: getattr(self, name) for name in Task.__annotations__}
        return Task.__new__(Task)._hold(**fields | ({} if known else {"_means": None}))

    def replace(self, **changes: Any) -> "CMDP":
        """A copy with some arguments changed, as in ``model.replace(budgets=2)``.

        Labels are kept, and so is a step function's structure unless a table changes.
        """
        start: Any = self.initial
        if has_keys(changes.get("transitions")):  # which may have the states in another order
            start = {self.states[s]: start[s] for s in np.flatnonzero(start).tolist()}
        arguments = {
            "transitions": self.kernel,
            "rewards": self._tables[0],
            "costs": self._tables[1:],
            "budgets": self.limits,
            "start": start,
            "allowed": None if self.allowed.all() else self.allowed,
            "states": None if self.states == range(self.n_states) else self.states,
            "actions": None if self.actions == range(self.n_actions) else self.actions,
        }
        budgets: Any = changes.get("budgets")
        if has_keys(budgets):
            renamed = (
                self.cost_names == range(self.n_costs) and dict(budgets).keys() - self.cost_names
            )
            same_costs = "costs" not in changes and not renamed
        else:
            same_costs = read_limits(budgets).names == range(self.n_costs)
        if same_costs and not has_keys(changes.get("costs")):
            changes["budgets"] = self.limits.changed(budgets)
        model = CMDP(**arguments | changes)
        if changes.keys() <= {"budgets", "start", "states", "actions"}:
            return model._with(_structure=self._structure, chances=self.chances)
        return model

    # A model that leaves out part of a system, such as a time limit, overrides these three.

    def _check_play(self, policy: Floats, occupancy: Any, discount: float | None) -> None:
        """Refuse a policy that would feel what is left out."""

    def _check_budgets(self, each: Any, discount: float | None, per: Any) -> None:
        """Refuse budgets whose plans would feel what is left out."""

    def _playable(self, plan: Any) -> Any:
        """An optimal plan that would not feel what is left out, given any optimal plan."""
        return plan

    def __repr__(self) -> str:
        start = self.states[self.start]
        shown = repr(start) if self.initial.max() == 1 else "random"
        return f"CMDP({self._sizes()}, start={shown})"


def _by_name(budgets: Any) -> Limits:
    if budgets is not None and not has_keys(budgets):
        raise ValueError(
            f"budgets must map cost names to limits, as in {{'queue': 10}}; got {budgets!r}"
        )
    return read_limits(budgets)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value
