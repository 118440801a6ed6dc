"""From a step function to its structure, by following every face of every die that it rolls.

A face of probability zero is never followed. It is the user's way to say "impossible", and it
often is what bounds the states, as in ``draw(("failure", age), age / 10)``. Apart from which
faces are possible, nothing in the structure depends on the odds.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, is_dataclass
from functools import cached_property
from itertools import chain, islice
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints
from cmdp._engine.jobs import progress_bar
from cmdp._inputs.labels import Labels, Pairs, has_keys, plain, read_labels
from cmdp._inputs.outcomes import Outcomes
from cmdp._inputs.scalars import numbers
from cmdp._inputs.transitions import FLOAT32_GAP, ROUNDED_ZERO

MAX_STATES = 250_000
MAX_DRAWS = 200  # in one step; a loop that rolls until it succeeds passes any limit
MAX_PATHS_OF_A_PAIR = 100_000
MAX_PATHS = 10_000_000  # about a minute, and under 1 GB
MAX_LABEL = 1_000  # characters; states that grow for ever would fill the memory before MAX_STATES
LEAST_CALLS = 3_000  # a small model is replayed this often, to catch randomness that seldom shows
SAME_LAW = 1e-9  # two ways to compute a probability differ by less than this share of it

NOT_DETERMINISTIC = (
    "it is not deterministic: the same draws gave two results. Take all randomness from `draw`, "
    "keep all memory in the state, and use states that compare by value"
)

Result = tuple[Any, ...]  # (next state, reward, each cost), or () if the action is not offered
Path = tuple[list[int], Result]  # the faces rolled, and what came of them


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """The outcomes of every state and action, and the rolls of the dice that lead to them.

    An *outcome* is a distinct (pair, next state, reward, costs), and outcomes are sorted in that
    order. A *throw* is the set of faces that come up in one step, with repeats. An *event* is the
    set of throws behind an outcome, such as "the queue grew by one", which many states share. There
    are O outcomes, E events, R throws, and D dice with F faces in all. A face of probability zero
    is no face.

    Attributes:
        shape: (S, A).
        first: (S*A + 1,) where the outcomes of pair ``s*A + a`` begin.
        pairs: (O,) each outcome's pair.
        successors: (O,) each outcome's next state.
        signals: (O, 1 + M) each outcome's reward and costs.
        dice: The D names.
        die_of: (F,) the die that each face belongs to. A die's faces are adjacent, in order.
        throws: Sparse (R, F), how often each face comes up in each throw.
        events: Sparse (E, R), in how many orders each throw belongs to each event.
        event_of: (O,) each outcome's event.
    """

    shape: tuple[int, int]
    first: Ints
    pairs: Ints
    successors: Ints
    signals: Floats
    dice: tuple[Hashable, ...]
    die_of: Ints
    throws: sparse.csr_array
    events: sparse.csr_array
    event_of: Ints

    def __repr__(self) -> str:
        return f"Structure(outcomes={len(self.successors)}, dice={len(self.dice)})"

    @property
    def even_odds(self) -> Floats:
        """(F,) the odds of fair dice."""
        return 1 / np.bincount(self.die_of)[self.die_of]

    def throw_chances(self, odds: Floats) -> Floats:
        """(R,) the product of each throw's odds, if the faces have these positive odds (F,)."""
        return np.exp(self.throws @ np.log(odds))

    def chances(self, odds: Floats) -> Floats:
        """(O,) each outcome's probability, if the faces have these positive odds (F,)."""
        return (self.events @ self.throw_chances(odds))[self.event_of]

    def means(self, chances: Floats) -> Floats:
        """(1 + M, S, A) the mean reward and costs. Those that depend on no die are exact."""
        anchors, deviations = self._anchored
        means = anchors.copy()
        for mean, deviation in zip(means, deviations, strict=True):
            if deviation.any():
                mean += np.bincount(self.pairs, chances * deviation, len(mean))
        return means.reshape(-1, *self.shape)

    @property
    def noisy(self) -> bool:
        """Whether the reward or a cost of some state and action depends on the dice."""
        return bool(self._anchored[1].any())

    @cached_property
    def _anchored(self) -> tuple[Floats, Floats]:
        """Each pair's first payoffs (1 + M, S*A), and each outcome's less those (1 + M, O)."""
        anchors = np.zeros((self.signals.shape[1], len(self.first) - 1))
        anchors[:, self.pairs] = self.signals[self.first[self.pairs]].T
        return anchors, np.ascontiguousarray(self.signals.T - anchors[:, self.pairs])

    def outcome(self, pair: int, successor: int, signals: Sequence[float]) -> int | None:
        """The outcome that was observed, or ``None`` if ``pair`` cannot lead to ``successor``.

        Measured payoffs seldom equal stated ones. So among the outcomes with that successor this
        is the one whose reward and costs are nearest, each in units of its span.
        """
        successors = self.successors.data
        end = self.first.item(pair + 1)
        begin = bisect_left(successors, successor, self.first.item(pair), end)
        end = bisect_right(successors, successor, begin, end)
        if begin == end:
            return None
        if begin + 1 == end:
            return begin
        gaps = (self.signals[begin:end] - signals) / self._spans
        return begin + int(np.vecdot(gaps, gaps).argmin())

    @cached_property
    def _spans(self) -> Floats:
        spans = np.ptp(self.signals, axis=0)
        return np.where(spans > 0, spans, 1.0)


def require_dice(structure: Structure | None) -> Structure:
    """A task's structure, if it has dice to learn."""
    if structure is None:
        raise ValueError(
            "StructuredPSRL learns the dice of a step function, and this task has none: build the "
            "model with CMDP.from_simulator and give it to simulate or to an Agent, or use "
            "BudgetedPSRL, which needs no structure"
        )
    if not structure.dice:
        raise ValueError(
            "this step function rolls no dice, so StructuredPSRL has nothing to learn: use "
            "cmdp.solve for the best policy, or BudgetedPSRL to learn without the step function"
        )
    return structure


class _Fault(Exception):
    """A step function broke its contract. :func:`tabulate` adds the state and action."""


def tabulate(
    step: Callable[..., Any], start: Any, actions: Any, cost_names: Labels
) -> tuple[Outcomes, Structure]:
    """The outcomes of ``step`` in the states that ``start`` can lead to, and their dice."""
    if not has_keys(start) and not (isinstance(start, Hashable) and plain(start) == start):
        raise ValueError(f"start must be hashable, such as a tuple; got {start!r:.200}")
    starts = read_labels("start", start.keys() if has_keys(start) else [start])
    if isinstance(actions, set | frozenset):  # whose order differs from one process to the next
        actions = sorted(actions, key=repr)
    stepper = _Stepper(step, cost_names)
    search = _Search(stepper, starts, tuple(read_labels("actions", actions)))
    try:
        with progress_bar(0, "state") as bar:
            search.explore(bar)
    except _Fault as fault:
        state, action = stepper.place
        message = f"step at state {state!r:.200}, action {action!r:.200}: {fault}"
        raise ValueError(message) from fault.__cause__
    return search.outcomes()


class _Stepper:
    """Calls the user's function with dice that roll as they are told, and checks what it returns.

    Attributes:
        dice: Under each name, the law as first written, its first and last face, and where it was.
        faces: Each face of each die, as (the die's name, the index drawn).
        script: The faces to roll, in order. When they run out, each die shows its first face.
        rolled: The faces rolled so far in this step.
    """

    def __init__(self, step: Callable[..., Any], cost_names: Labels) -> None:
        self.step = step
        self.cost_names = dict.fromkeys(cost_names).keys()
        self.dice: dict[Hashable, Any] = {}
        self.faces: list[Any] = []
        self.odds: list[float] = []
        self.last_faces: set[int] = set()

    def call(self, state: Hashable, action: Hashable, script: list[int]) -> Result:
        """One step, whose dice show the faces of ``script``."""
        self.place, self.script = (state, action), script
        self.rolled: list[int] = []
        try:
            returned = self.step(state, action, self.draw)
        except _Fault:
            raise
        except Exception as error:
            draws = [self.faces[face] for face in self.rolled]
            raise _Fault(f"it raised {error!r} after the draws {draws!r:.300}") from error
        match returned:
            case (successor, reward, costs) if type(costs) is dict or isinstance(costs, Mapping):
                pass
            case (successor, reward):
                costs = {}
            case None:
                return ()
            case _:
                raise _Fault(
                    "it must return (next_state, reward, {cost name: value}), or None if the "
                    f"state lacks the action; got {returned!r:.200}"
                )
        if costs.keys() != self.cost_names:
            raise _Fault(
                f"it returns the costs {list(costs)}, but the budgets name {list(self.cost_names)}."
                " Return every cost at every step, and give each a budget (inf for no limit)"
            )
        payoffs = [reward, *map(costs.__getitem__, self.cost_names)]
        try:
            hash(successor)
            if all(map(isfinite, payoffs)):
                return (successor, *map(float, payoffs))
        except (TypeError, OverflowError):
            pass
        raise _Fault(
            "the next state must be hashable, such as a tuple, and the reward and costs must be "
            f"finite numbers; got {returned!r:.200}"
        )

    def draw(self, name: Hashable, law: Any) -> int:
        """Roll a die: an index if ``law`` is a list of probabilities, true or false if just one."""
        if type(law) is tuple:
            law = list(law)
        elif hasattr(law, "tolist"):
            law = numbers(f"the law of die {name!r}", law).tolist()
        written, first, last, place = self.dice.get(name) or self._add(name, law)
        if law != written:
            new, old = _checked_law(name, law), _checked_law(name, written)
            if len(new) != len(old) or (abs(new - old) > SAME_LAW * old).any():
                raise _Fault(
                    f"die {name!r} has two laws: {law!r:.200} here, and {written!r:.200} at the "
                    f"state and action {place}. One name is one die, so put what the law depends "
                    f"on in the name, as in ({name!r}, action)"
                )
        position = len(self.rolled)
        if position == MAX_DRAWS:
            raise _Fault(
                f"its draws have no end (the limit is {MAX_DRAWS} in one step, and the last was "
                f"{name!r}). Bound the loop, or roll one die for the total"
            )
        face = self.script[position] if position < len(self.script) else first
        if not first <= face <= last:  # a move that is repeated elsewhere may roll other dice
            face = first
        self.rolled.append(face)
        index = self.faces[face][1]
        return index if type(law) is list else index == 1

    def _add(self, name: Hashable, written: Any) -> Any:
        law, first = _checked_law(name, written), len(self.faces)
        self.faces += [(name, index) for index in np.flatnonzero(law).tolist()]
        self.odds += law[law > 0].tolist()
        last = len(self.faces) - 1
        self.last_faces.add(last)
        return self.dice.setdefault(name, (np.array(written).tolist(), first, last, self.place))

    def paths(self, state: Hashable, action: Hashable) -> list[Path]:
        """Every way in which the dice can fall, in turn as on an odometer."""
        paths: list[Path] = []
        script: list[int] = []
        for _ in range(MAX_PATHS_OF_A_PAIR):
            result = self.call(state, action, script)
            if self.rolled[: len(script)] != script:
                raise _Fault(NOT_DETERMINISTIC)
            paths.append((self.rolled, result))
            script = self.rolled[:]
            while script and script[-1] in self.last_faces:
                script.pop()
            if not script:
                return paths
            script[-1] += 1
        raise _Fault(
            f"its draws can fall in over {MAX_PATHS_OF_A_PAIR:,} ways, which is the limit. "
            "Roll one die for a total, in place of many dice for its parts"
        )


def _checked_law(name: Hashable, given: Any) -> Floats:
    """The probability of each index. One probability p stands for [1 - p, p]."""
    law = np.array(given if isinstance(given, list | Real) else [], float)
    if law.ndim == 0:
        law = np.array([1 - law, law])
    if law.ndim != 1 or not ((law >= -ROUNDED_ZERO).all() and abs(law.sum() - 1) <= FLOAT32_GAP):
        raise _Fault(
            f"the law of die {name!r} must be one probability, or a list of probabilities that sum "
            f"to 1; got {given!r:.200}, whose sum is {law.sum():.9g}"
        )
    law = law.clip(min=0)
    return law / law.sum()


class _Search:
    """The states and outcomes found so far. States are numbered in the order found."""

    def __init__(self, stepper: _Stepper, starts: Labels, actions: Labels) -> None:
        self.stepper, self.actions = stepper, actions
        self.states = list(starts)
        self.numbers = {state: number for number, state in enumerate(starts)}
        self.throws: dict[tuple[int, ...], int] = {}
        self.events: dict[tuple[int, ...], int] = {}
        self.found = array("d")  # each outcome's state, action, successor, payoffs and event
        self.n_paths = 0

    def explore(self, bar: Any) -> None:
        """Follow every path of every state that can be reached, and then do it again."""
        for s, _ in enumerate(self.states):  # which grows on the way
            known = len(self.found)
            for a, _ in enumerate(self.actions):
                self.found.extend(self._follow(s, a))
                if self.n_paths > MAX_PATHS:
                    raise _Fault(
                        f"the draws so far can fall in over {MAX_PATHS:,} ways, which is the "
                        "limit. Use fewer states, or fewer dice in a step"
                    )
            if len(self.found) == known:
                raise _Fault("it returns None for every action: give the state one, to start again")
            bar.update()
        for _ in range(1 + LEAST_CALLS // self.n_paths):
            before = iter(self.found)
            for s, a in np.ndindex(len(self.states), len(self.actions)):
                found = self._follow(s, a)
                if found != list(islice(before, len(found))):
                    raise _Fault(NOT_DETERMINISTIC)

    def _follow(self, s: int, a: int) -> list[float]:
        """The outcomes of a state and action, as ``found`` holds them."""
        paths = self.stepper.paths(self.states[s], self.actions[a])
        self.n_paths += len(paths)
        outcomes: dict[Result, list[int]] = {}
        for faces, result in paths:
            if bool(result) != bool(paths[0][1]):
                raise _Fault("it returns None for some draws only. Decide on None before any draw")
            if result:
                if result[0] not in self.numbers:
                    self._add_state(faces, result)
                outcomes.setdefault(result, []).append(_number(self.throws, faces))
        found: list[float] = []
        for (successor, *payoffs), throws in outcomes.items():
            found += s, a, self.numbers[successor], *payoffs, _number(self.events, throws)
        return found

    def _add_state(self, faces: list[int], result: Result) -> None:
        successor, count, stepper = plain(result[0]), len(self.states), self.stepper
        state, action = stepper.place
        _check_new_state(successor, count)
        if stepper.call(state, action, faces) != result:
            raise _Fault(NOT_DETERMINISTIC)
        self.numbers[successor] = count
        self.states.append(successor)
        if count.bit_count() == 1:  # repeat the move, since an endless counter shows quickly so
            seen = {successor}
            while (result := stepper.call(result[0], action, faces)) and result[0] not in seen:
                _check_new_state(result[0], len(seen))
                seen.add(result[0])
            stepper.place = state, action

    def outcomes(self) -> tuple[Outcomes, Structure]:
        """Renumber the states in sorted order, and put the outcomes in theirs."""
        states, stepper = self.states, self.stepper
        with suppress(TypeError):
            states = sorted(states)
        _refuse_twins(states)
        pairs = Pairs(tuple(states), self.actions)
        rank = np.argsort([self.numbers[state] for state in states])
        found = np.reshape(self.found, (-1, 5 + len(stepper.cost_names)))
        found[:, [0, 2]] = rank[found[:, [0, 2]].astype(int)]
        found = found[np.lexsort(found.T[::-1])]
        (s, a, successors), payoffs = found.T[:3].astype(int), found[:, 3:-1].copy()
        rows = s * len(self.actions) + a
        structure = Structure(
            shape=pairs.shape,
            first=rows.searchsorted(np.arange(np.prod(pairs.shape) + 1)),
            pairs=rows,
            successors=successors.copy(),
            signals=payoffs,
            dice=tuple(stepper.dice),
            die_of=np.searchsorted(sorted(stepper.last_faces), np.arange(len(stepper.odds))),
            throws=_tally(self.throws, len(stepper.odds)),
            events=_tally(self.events, len(self.throws)),
            event_of=found[:, -1].astype(np.int32),
        )
        chances = structure.chances(np.array(stepper.odds))
        return Outcomes(pairs, rows, successors, chances, payoffs.T), structure


def _check_new_state(state: Hashable, count: int) -> None:
    """Refuse the state that comes after ``count`` others, if it shows that they have no end."""
    text = repr(state)
    if "nan" in text and _rounded(state) != _rounded(state):
        raise _Fault(f"the next state {text:.200} holds a NaN")
    if count >= MAX_STATES or len(text) > MAX_LABEL:
        raise _Fault(
            f"the states seem to have no end: the next state {text:.200} passes the limit of "
            f"{MAX_STATES:,} states, or of {MAX_LABEL:,} characters in a label. Bound every "
            "counter, as in min(queue, 100), and round real numbers to a grid"
        )


def _rounded(label: Any) -> Any:
    """A label with its floats cut to the 12 digits that rounding errors leave alone."""
    if isinstance(label, tuple):
        return tuple(map(_rounded, label))
    if isinstance(label, float) and not label.is_integer():
        return float(f"{label:.12g}")
    return (type(label), _rounded(astuple(label))) if is_dataclass(label) else label  # type: ignore[arg-type]


def _refuse_twins(states: Labels) -> None:
    met: dict[Any, Any] = {}
    for state in states:
        if (twin := met.setdefault(_rounded(state), state)) is not state:
            raise ValueError(
                f"step reaches both {twin!r:.200} and {state!r:.200}, which differ only by "
                "rounding: count in whole numbers, or round each next state, as in round(x, 9)"
            )


def _number(known: dict[tuple[int, ...], int], members: list[int]) -> int:
    """The number of a set with repeats among those ``known``, to which it is added if new."""
    return known.setdefault(tuple(sorted(members)), len(known))


def _tally(sets: Collection[tuple[int, ...]], n_members: int) -> sparse.csr_array:
    """A sparse table of how often each member stands in each set."""
    rows = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
    columns = np.fromiter(chain.from_iterable(sets), int)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(sets), n_members))
