"""Dictionaries, ``P`` tables, pandas objects and tables with named columns, as one list."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.jobs import progress_bar
from cmdp._inputs.labels import (
    Labels,
    Pairs,
    has_keys,
    items,
    labels_met,
    plain,
    read_labels,
    refuse_repeats,
    spelling,
)
from cmdp._inputs.scalars import is_pandas, numbers

KEYS = ("state", "action", "next_state")
COLUMNS = (*KEYS, "probability", "reward")
FROM_FILE = (
    "If it came from a file, give read_csv the separator, as in sep=';', decimal commas, as in "
    "decimal=',', and the rows above the header, as in skiprows=1"
)
LARGEST_GAP = 0.05  # a row this near to 1 is renormalised, if it was printed to a few decimals
NO_ROW = "give an end state a self-loop, or a move back to the start"


class Outcomes(NamedTuple):
    """The O things that can happen. A state offers the actions that have an outcome.

    Attributes:
        rows: (O,) the state and action of each, as ``s*A + a``.
        successors: (O,) the next state.
        chances: (O,) the probability, not yet checked.
        payoffs: (O,) the reward and then each cost, or none if they come in tables of their own.
    """

    pairs: Pairs
    rows: Ints
    successors: Ints
    chances: Floats
    payoffs: Any = ()


def from_columns(columns: Any, states: Any, actions: Any) -> Outcomes:
    """From the columns state, action, next state and probability, and any payoffs after them."""
    sources, moves, targets, *values = columns
    pairs = Pairs(_labels("state", states, sources, targets), _labels("action", actions, moves))
    rows, successors = pairs.places("transitions", (sources, moves, targets))
    chances, *payoffs = numbers("the probabilities, rewards and costs", values)
    return Outcomes(pairs, rows, successors, chances, payoffs)


def _labels(kind: str, given: Any, keys: Any, more: Any = ()) -> Labels:
    """The labels given; or else those met, if none is blank or another's misspelling."""
    if given is not None:
        return read_labels(f"{kind}s", given)
    remedy = f"If that is meant, list all the {kind}s, as {kind}s=[...]"
    spelt: dict[Any, Any] = {}
    for label in map(plain, dict.fromkeys([*keys, *more])):
        # NaN differs from itself, and pandas' NA can't tell.
        if (label == label) is not True or spelling(label) == "":
            raise ValueError(
                f"transitions have a blank {kind}, {label!r}: mend or drop that row. {remedy}"
            )
        if (first := spelt.setdefault(spelling(label), label)) != label:
            raise ValueError(
                f"transitions name both {kind} {first!r} and {kind} {label!r}: write them alike "
                f"(read_csv leaves headings as text, even numbers). {remedy}"
            )
    for label in set(more) - set(keys):
        raise ValueError(
            f"transitions lead to {label!r}, which has no row: {NO_ROW}. The keys are the state, "
            "the action and the next state, and CMDP.from_table takes them as columns"
        )
    return labels_met(keys)


class Columns(dict[Any, Any]):
    """A table's columns by heading. One of ``names`` may be there with other capitals or spaces."""

    def __init__(self, what: str, table: Any, names: Any) -> None:
        self.what = what
        if isinstance(table, np.ndarray) and table.dtype.names:
            table = {name: table[name] for name in table.dtype.names}
        if not has_keys(table):
            raise ValueError(
                f"{what} must be a data frame, as from pandas.read_csv, or a dictionary of "
                f"columns; got a {type(table).__name__}"
            )
        if is_pandas(table):
            table = table.dropna(how="all")
        proper = {spelling(name): name for name in names}
        headings = [key if key in names else proper.get(spelling(key), key) for key in table]
        refuse_repeats(f"{what}'s header", headings)
        self.update(zip(headings, (table[key] for key in table), strict=True))

    def cells(self, name: Any, remedy: str = "") -> Any:
        """One column, with an entry for each row."""
        if name not in self:
            raise ValueError(
                f"{self.what} has no column {name!r}; it has {list(self)}. Rename one, or bring it "
                f"out of the index with reset_index(){remedy}. {FROM_FILE}"
            )
        column = self[name]
        if isinstance(column, Mapping) or not hasattr(column, "__len__"):
            raise ValueError(
                f"{self.what}'s column {name!r} is a {type(column).__name__}: give a list with an "
                'entry for each row, as frame.to_dict("list") does, or the data frame itself'
            )
        if len(column) != len(self["state"]):
            raise ValueError(f"{self.what}'s columns 'state' and {name!r} differ in length")
        return column.tolist() if hasattr(column, "tolist") else column


@progress_bar(None, "reading the table")
def from_table(table: Any, costs: Labels, states: Any, actions: Any) -> tuple[Outcomes, Labels]:
    """The outcomes in a table's rows, and the costs: those named, then other columns of numbers."""
    names = [*COLUMNS, *costs]
    columns = Columns("the table", table, names)
    if not is_pandas(table) and any(map(has_keys, columns.values())):
        raise ValueError("the table's columns have labels of their own: pass pd.DataFrame(table)")
    names += [
        heading
        for heading, column in columns.items()
        if heading not in names
        and not str(heading).startswith("Unnamed: ")  # pandas' name for a blank heading
        and np.asarray(column).dtype.kind in "biuf"
        and np.isfinite(column).all()
    ]
    cells = list(map(columns.cells, names))
    cells[: len(KEYS)] = (list(map(_label, column)) for column in cells[: len(KEYS)])
    if not cells[0]:
        raise ValueError("the table must have at least one row")
    return from_columns(cells, states, actions), names[len(COLUMNS) :]


def _label(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip()
    return np.nan if cell is None else cell


@progress_bar(None, "reading the table")
def from_keys(table: Any, states: Any, actions: Any) -> Outcomes:
    """From probabilities by state, action and next state, or from a table like Gymnasium's P."""
    if lists_outcomes(table):
        listed = from_p_table(table, states, actions)
        for row in listed.rows[listed.payoffs.pop() > 0]:
            raise ValueError(
                f"transitions are done at {listed.pairs.place(row)}, and a model never is: pass "
                f"the environment to cmdp.from_gymnasium, or {NO_ROW}"
            )
        return listed
    *keys, chances = flatten("transitions", table)
    if len(keys) == 2 and "action" not in level_names(table):  # a plain chain has one action
        keys.insert(1, [0] * len(chances))
    if len(keys) != 3:
        raise ValueError(
            "transitions with labels must give a probability for each state, action and next "
            "state, as in {state: {action: {next state: probability}}}"
        )
    return from_columns([*keys, chances], states, actions)


def lists_outcomes(table: Any) -> bool:
    """Whether ``table[s][a]`` is a list of tuples."""
    for _ in KEYS:
        if not isinstance(table, Mapping | list | tuple) or not table:
            return False
        table = next(items(table))[1]
    return isinstance(table, list | tuple)


def from_p_table(table: Any, states: Any, actions: Any) -> Outcomes:
    """From a table like Gymnasium's P. The payoffs are the reward, and whether an episode ends."""
    rows = []
    for state, row in items(table):
        for action, outcomes in items(row):
            try:
                rows += [(state, action, plain(to), p, r, done) for p, to, r, done in outcomes]
            except (TypeError, ValueError):
                raise ValueError(
                    f"the table holds {outcomes!r:.200} at state {state!r}, action {action!r}; "
                    "expected (probability, next state, reward, done) for each outcome"
                ) from None
    return from_columns(zip(*rows, strict=True), states, actions)


def flatten(name: str, value: Any, states: Labels | None = None) -> list[Any]:
    """A column for each level of keys in ``value``, and a last one for the numbers under them.

    The levels come in the order state, action, next state, unless pandas names them otherwise. A
    first key that is a tuple, and is no state, holds several levels, as in a ``MultiIndex``.
    Without ``states``, the numbers are the probabilities of transitions.
    """
    rows = list(_entries(value))
    known = {row[-2] for row in rows if len(row) > 2} if states is None else set(states)
    if all(isinstance(row[0], tuple) and row[0] not in known for row in rows):
        rows = [(*row[0], *row[1:]) for row in rows]
    if len(set(map(len, rows))) != 1:
        raise ValueError(f"{name} must have the same kind of keys throughout: state, then action")
    refuse_repeats(name, (row[:-1] for row in rows))
    *keys, cells = zip(*rows, strict=True)
    levels, values = level_names(value), numbers(name, cells)
    if len(levels) == len(keys) <= len(KEYS):
        named = {key: levels.index(key) for key in KEYS if levels.count(key) == 1}
        others = [k for k in range(len(keys)) if k not in named.values()]
        order = [
            named[key] if key in named else others.pop(0) for key in KEYS if key in named or others
        ]
        for one, other in combinations([k for k in order if levels[k] not in (None, *KEYS)], 2):
            told = states is None and other == order[-1] and not _could_be_next(one, keys, values)
            if not told and set(keys[one]) & set(keys[other]):
                raise ValueError(
                    f"{name} has the levels {levels}, and nothing shows which is which: name them "
                    "'state', 'action' and 'next_state' as they apply, with rename_axis"
                )
        keys = [keys[k] for k in order]
    return [*keys, values]


def _could_be_next(level: int, keys: list[Any], chances: Floats) -> bool:
    """Whether the probabilities sum to about 1 over this level, as they do over the next state."""
    sums: dict[Any, float] = defaultdict(float)
    for rest, chance in zip(
        zip(*keys[:level], *keys[level + 1 :], strict=True), chances, strict=True
    ):
        sums[rest] += chance
    return np.allclose(list(sums.values()), 1, LARGEST_GAP)


def level_names(value: Any) -> list[Any]:
    """What pandas calls each level of keys."""
    return [spelling(level) for axis in getattr(value, "axes", ()) for level in axis.names]


def _entries(value: Any, *keys: Any) -> Iterator[tuple[Any, ...]]:
    for key, part in items(value):
        if np.iterable(part) and not isinstance(part, str):
            yield from _entries(part, *keys, key)
        else:
            yield *keys, key, part
