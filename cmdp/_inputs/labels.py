"""The names of states, actions and costs, and the way from a name to its number.

Dictionaries and pandas objects are read by their labels, and never by position.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cmdp._arrays import Ints, Mask
from cmdp._inputs.scalars import is_pandas, whole

Labels = Any  # a range or a tuple, which NumPy's integers index too
SHOWN = 6  # labels that a message lists before it trails off


class Numbering:
    """Looks up the numbers of labels: ``Numbering("state", task.states)(label)``.

    Make it once; each look-up is then one access to a dictionary. A NumPy scalar counts as the
    number that it holds, and a list or an array as the tuple of its entries.
    """

    def __init__(self, kind: str, labels: Labels) -> None:
        self.kind = kind
        self.labels = labels
        self.numbers = {label: number for number, label in enumerate(labels)}

    def __call__(self, label: Any) -> int:
        try:
            return self.numbers[label]
        except (KeyError, TypeError):
            label = plain(label)
        if label not in self:
            raise ValueError(
                f"there is no {self.kind} {label!r}: the {self.kind}s are {listed(self.labels)}"
            )
        return self.numbers[label]

    def __contains__(self, label: Any) -> bool:
        try:
            return plain(label) in self.numbers
        except TypeError:  # what can't be hashed is no label
            return False


class Pairs(NamedTuple):
    """The labels of the S states and the A actions."""

    states: Labels
    actions: Labels

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.actions)

    def place(self, row: Any) -> str:
        """The pair in row ``s*A + a``, as a message names it."""
        s, a = divmod(row, len(self.actions))
        return f"state {self.states[s]!r}, action {self.actions[a]!r}"

    def places(self, name: str, keys: Any) -> list[Ints]:
        """The rows ``s*A + a`` of a column of states and one of actions, and any next states."""
        sources, moves, *targets = keys
        s, *successors = (positions(name, "state", self.states, x) for x in (sources, *targets))
        return [s * len(self.actions) + positions(name, "action", self.actions, moves), *successors]


def plain(label: Any) -> Any:
    """``label`` in Python's own types, with tuples for lists and arrays."""
    if isinstance(label, (np.ndarray, np.generic)):
        label = label.tolist()
    return tuple(map(plain, label)) if type(label) in (list, tuple) else label


def listed(labels: Labels) -> str:
    """The first few labels, for a message."""
    if isinstance(labels, range) and len(labels) > 2:
        return f"{labels[0]} to {labels[-1]}"
    shown = ", ".join(map(repr, labels[:SHOWN]))
    return f"{shown}, ... ({len(labels):,} in all)" if len(labels) > SHOWN else shown or "none"


def spelling(label: Any) -> Any:
    """What labels have in common if they differ only in capitals, spaces, or being text."""
    is_written = isinstance(label, str | int)
    return "_".join(str(label).casefold().split()) if is_written else label


def read_labels(name: str, given: Any, count: int | None = None) -> Labels:
    """Distinct labels, ``count`` of them if that is known. A number n stands for ``range(n)``."""
    if given is None and count is not None:
        return range(count)
    if isinstance(given, Real):
        given = range(whole(name, given))
    try:
        labels = given if isinstance(given, range) else tuple(map(plain, given))
        [(commonest, times)] = Counter(labels).most_common(1)
    except (TypeError, ValueError):
        times = 0
    if not times or isinstance(given, str | set | frozenset):
        raise ValueError(f"{name} must be a list of hashable labels, in order; got {given!r:.200}")
    if times > 1:
        raise ValueError(f"{name} must be distinct, and holds {commonest!r} more than once")
    if count not in (None, len(labels)):
        raise ValueError(f"{name} holds {len(labels)} labels, but the tables have {count} {name}")
    return labels


def labels_met(keys: Iterable[Any]) -> Labels:
    """The distinct keys: as a ``range`` if they are 0 to n - 1, else in the order first met."""
    labels = tuple(map(plain, dict.fromkeys(keys)))
    numbers = range(len(labels))
    return numbers if set(labels) == set(numbers) else labels


def has_keys(value: Any) -> bool:
    """Whether ``value`` is a dictionary or a pandas object."""
    return isinstance(value, Mapping) or is_pandas(value)


def is_keyed(value: Any) -> bool:
    """Whether ``value`` has keys, or is a list, at any depth, of things that have."""
    if not isinstance(value, list | tuple) or not value:
        return has_keys(value)
    return is_keyed(value[0]) or any(has_keys(part) for part in value if type(part) is not float)


def items(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each key with its value: a frame's rows, a dictionary's items, or a list's by position."""
    if hasattr(value, "iterrows"):
        return value.iterrows()
    return iter(value.items()) if has_keys(value) else enumerate(value)


def positions(name: str, kind: str, labels: Labels, keys: Any) -> Ints:
    """The number of each key among the labels of the states, the actions or the costs."""
    try:
        return np.fromiter(map(Numbering(kind, labels), keys), int)
    except ValueError as error:
        remedy = f". Pass a plain array, or give CMDP the labels in order, as {kind}s=[...]"
        unlabelled = isinstance(labels, range) and kind != "cost"
        raise ValueError(
            f"{name} is read by its labels, and {error}{remedy * unlabelled}"
        ) from None


def refuse_repeats(name: str, keys: Iterable[Any]) -> None:
    """Refuse two values under the same labels, which pandas permits."""
    for key, times in Counter(keys).most_common(1):
        if times > 1:
            raise ValueError(f"{name} has more than one value at {key!r}")


def in_order(name: str, value: Any, kind: str, labels: Labels) -> list[Any]:
    """The values of a dictionary or a pandas object, one for each label, in the labels' order."""
    refuse_repeats(name, (key for key, _ in items(value)))
    found = dict(items(value))
    positions(name, kind, labels, found)
    for label in labels:
        if label not in found:
            raise ValueError(f"{name} has no value for {kind} {label!r}")
    return [found[label] for label in labels]


def read_targets(target: Any, states: Labels) -> Mask:
    """(S,): one state's label, a collection of labels, or a mask of the states."""
    number, goal = Numbering("state", states), np.zeros(len(states), bool)
    is_one = target in number and not isinstance(target, list | np.ndarray)
    labels = [target] if is_one or isinstance(target, str) or not np.iterable(target) else [*target]
    if len(labels) == len(states) and all(isinstance(label, bool | np.bool_) for label in labels):
        goal[:] = in_order("target", target, "state", states) if has_keys(target) else labels
    elif isinstance(states[0], tuple) and labels and not any(label in number for label in labels):
        goal[number(target)] = True  # a tuple that is misspelt, or is written as a list
    else:
        goal[[number(label) for label in labels]] = True
    if not goal.any():
        raise ValueError("target holds no state: give a state, or a list of states")
    return goal
