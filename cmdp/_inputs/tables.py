"""Rewards, costs, allowed actions and policies in every accepted form, brought to arrays."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints, Mask
from cmdp._inputs.labels import (
    Labels,
    Numbering,
    Pairs,
    has_keys,
    in_order,
    is_keyed,
    items,
    listed,
    plain,
    positions,
    spelling,
)
from cmdp._inputs.outcomes import NO_ROW, Outcomes, flatten, level_names
from cmdp._inputs.scalars import is_pandas, numbers
from cmdp._inputs.transitions import ROUNDED_ZERO, read_array, sums_to_one, warn_of_gap
from cmdp.budgets import Limits, read_limits

UNIT_PENALTY = 1e7  # scaled to [0, 1], the other entries would be within an LP's tolerance of 0
PENALTY_GAP = 1e-3  # entries this share of the way from the best to the worst are ordinary ones
NO_SPREAD = 1e-12  # ordinary entries this close differ only by rounding,
NO_RELATIVE_SPREAD = 1e-14  # as do those this close in proportion to their size
Table = Any  # a dense (S, A) array; or, with a value for each transition, (S, A, S) or sparse


def read_table(name: str, value: Any, pairs: Pairs) -> Table:
    """Copy one reward or cost: as (S, A), or else per transition, as (S, A, S) or (S*A, S)."""
    if isinstance(value, Paid):
        return Paid(read_table(name, value.means, pairs), value.ends)
    S, A = pairs.shape
    table = _from_keys(name, value, pairs) if is_keyed(value) else read_array(name, value)
    if table.shape == ((S * A, S) if sparse.issparse(table) else (S, A, S)):
        return table
    if table.shape == (S, S) and A == 1 < S:  # per transition of a plain chain
        return table[:, None]
    if table.shape not in ((S, A), (S, 1), (1, A), (S,), (A,)):
        raise ValueError(
            f"{name} has shape {table.shape}; expected (S, A) = {S, A}, (S,), (A,) or (S, A, S). "
            "For (A, S, S), pass np.transpose(x, (1, 0, 2)). Several costs need a budget each"
        )
    if sparse.issparse(table):
        table = table.toarray()
    if table.shape == (S,) == (A,) and np.ptp(table) > 0:
        raise ValueError(
            f"{name} is a vector of {S}, and there are {S} states and {A} actions. Say which is "
            f"meant: shape ({S}, 1) is per state, as in np.reshape(x, (-1, 1)), and (1, {A}) is "
            "per action. In a list of costs, give each cost such a shape"
        )
    return np.broadcast_to(table[:, None] if table.shape == (S,) else table, (S, A))


def _from_keys(name: str, value: Any, pairs: Pairs) -> Table:
    """From values under a state, an action, both, or both and the next state. A gap is NaN."""
    (S, A), (states, actions) = pairs.shape, pairs
    is_column = is_pandas(value) and value.shape[1:] == (1,)
    if is_column and spelling(value.columns[0]) not in map(spelling, actions):
        value = value.iloc[:, 0]  # its heading is only a title
    *keys, values = flatten(name, value, [*states, *actions] if len(value) == A else states)
    levels = level_names(value)
    if len(keys) > 3 or (len(keys) < 3 and "next_state" in levels):
        raise ValueError(
            f"{name} has {len(keys)} levels of keys: give the state, the action, both, or both "
            "and the next state"
        )
    if len(keys) == 1:
        given = dict(zip(keys[0], values, strict=True))
        fits_actions = given.keys() != set(states) and len(given) == A and given.keys() & {*actions}
        if "action" in levels or (fits_actions and "state" not in levels):
            return np.array([in_order(name, given, "action", actions)])
        vector = np.array(in_order(name, given, "state", states))
        by_state = is_column or "state" in levels or set(states) != set(actions)
        return vector[:, None] if by_state else vector
    rows, *successors = pairs.places(name, keys)
    if successors:
        return sparse.csr_array((values, (rows, *successors)), (S * A, S))
    table = np.full((S, A), np.nan)
    table.flat[rows] = values
    return table


class Paid(NamedTuple):
    """A table that came in a list of outcomes: its means (S, A), and its least and greatest."""

    means: Floats
    ends: Floats


def ends(values: Floats) -> Floats:
    """The least and the greatest along the last axis."""
    return np.array([values.min(axis=-1), values.max(axis=-1)]).T.copy()


def _paid(values: Floats, rows: Ints, chances: Floats, pairs: Pairs) -> Paid:
    """From a value for each outcome. The mean is exact where chance plays no part."""
    base = np.zeros(math.prod(pairs.shape))
    base[rows[::-1]] = values[::-1]
    with np.errstate(invalid="ignore"):  # what is not finite is refused later, by its place
        above = np.bincount(rows, chances * (values - base[rows]), len(base))
        means = base + above / np.bincount(rows, chances, len(base))
    return Paid(means.reshape(pairs.shape), ends(values))


def average(name: str, table: Any, pairs: Pairs, allowed: Mask, kernel: Any) -> Paid:
    """A table's means under ``kernel``, checked, and zero on the actions that are not allowed."""
    if not isinstance(table, Paid):
        if not sparse.issparse(table) and table.ndim == 2:
            table = Paid(table, ends(table[allowed]))
        elif kernel is None:
            raise ValueError(
                f"{name} has a value for each transition, which can't be averaged without the "
                f"transitions: give its means, as (S, A) = {pairs.shape}"
            )
        else:
            moves = kernel.tocoo()
            values = table.reshape(moves.shape)[moves.row, moves.col]
            table = _paid(values, moves.row, moves.data, pairs)
    means = np.where(allowed, table.means, 0.0)
    for row in np.flatnonzero(~np.isfinite(means)):
        raise ValueError(
            f"{name} is {means.flat[row]} at {pairs.place(row)}, or is missing there: give a "
            "finite number, or rule the action out with `allowed`"
        )
    return Paid(means, table.ends)


def listed_payoffs(listed: Outcomes, allowed: Mask) -> list[Paid]:
    """The reward and the costs that a list of outcomes holds, if any."""
    can = (listed.chances > 0) & allowed.ravel()[listed.rows]
    return [
        _paid(x[can], listed.rows[can], listed.chances[can], listed.pairs) for x in listed.payoffs
    ]


def read_allowed(allowed: Any, pairs: Pairs) -> Mask:
    """(S, A) booleans, from those or from ``{state: [actions]}``. ``None`` allows everything."""
    if allowed is None:
        return np.ones(pairs.shape, bool)
    if isinstance(allowed, Mapping):
        allowed = _flags(allowed, len(pairs.actions))
    if is_keyed(allowed):
        allowed = np.nan_to_num(read_table("allowed", allowed, pairs))
    table = numbers("allowed", allowed)
    if table.shape not in (pairs.shape, (1, len(pairs.actions))) or not (table**2 == table).all():
        raise ValueError(
            f"allowed must be booleans of shape {pairs.shape}; got shape {table.shape}, "
            f"with values {np.unique(table)[:4]}"
        )
    for s in np.flatnonzero(~table.any(axis=1)):
        raise ValueError(
            f"state {pairs.states[s]!r} has no allowed action: set one entry of allowed[{s}] to "
            f"True, and {NO_ROW}"
        )
    return np.ones(pairs.shape) == table


def _flags(allowed: Mapping[Any, Any], n_actions: int) -> Mapping[Any, Any]:
    """``{state: {action: True}}``, if ``allowed`` lists actions and not booleans."""
    rows = allowed.values()
    for row in rows:
        if has_keys(row) or not np.iterable(row) or any(type(plain(x)) is bool for x in row):
            return allowed
    if n_actions > 1 and all(
        isinstance(row, list | tuple | np.ndarray) and len(row) == n_actions and {*row} <= {0, 1}
        for row in rows
    ):
        raise ValueError(
            "allowed gives each state a list of 0s and 1s, which may be actions or flags: give "
            "sets of actions, or lists of True and False"
        )
    return {state: dict.fromkeys(row, True) for state, row in allowed.items()}


def split_costs(costs: Any, budgets: Any, pairs: Pairs) -> tuple[dict[str, Any], Limits]:
    """Each cost's table as it was given, under its name in messages; and the limits on them."""
    limits = read_limits(budgets)
    if _is_by_name(costs, budgets, limits.names, pairs):
        limits = read_limits(budgets, tuple(costs.keys()))
        costs = [costs[name] for name in limits.names]
    elif costs is None:
        costs = []
    elif not np.iterable(costs) or has_keys(costs) or _is_one_table(costs, budgets, limits, pairs):
        costs = [costs]
    costs = list(costs)
    if len(costs) != len(limits.names):
        raise ValueError(
            f"the budgets are {limits}: give one table of costs for each, as a list, a dictionary "
            f"by name or (M, S, A), with (S, A) = {pairs.shape}. A budget of inf is no limit"
        )
    return dict(zip(map("costs[{!r}]".format, limits.names), costs, strict=True)), limits


def _is_by_name(costs: Any, budgets: Any, names: Labels, pairs: Pairs) -> bool:
    """Whether the keys of ``costs`` name costs, as against the states or actions of one table."""
    if not has_keys(costs):
        return False
    keys = set(costs.keys())
    if keys == set(names) and (has_keys(budgets) or keys != {0}):
        return True
    named = isinstance(costs, Mapping) and all(isinstance(key, str) for key in keys)
    return named and not keys & {*pairs.states, *pairs.actions}


def _is_one_table(costs: Any, budgets: Any, limits: Limits, pairs: Pairs) -> bool:
    """Whether ``costs`` is a table, and no list of them. Beside a bare budget, (1, A) is one."""
    if not isinstance(costs, list | tuple | np.ndarray) or len(costs) != 1:
        return len(limits.names) == 1
    [first] = costs
    is_row = type(first) is type(costs) and len(first) == pairs.shape[1] and np.isscalar(first[0])
    return not np.iterable(first) or (is_row and not np.iterable(budgets))


def read_ranges(reward_range: Any, cost_range: Any, limits: Limits) -> Floats:
    """(1 + M, 2): the least and greatest reward and costs, which are infinite where not known."""
    count = len(limits.names)
    if has_keys(cost_range):
        cost_range = in_order("cost_range", cost_range, "cost", limits.names)
    elif not np.iterable(cost_range) or not any(map(np.iterable, cost_range)):
        cost_range = [cost_range] * count
    if len(cost_range) != count:
        raise ValueError(
            f"cost_range holds {len(cost_range)} ranges, and there are {count} budgets"
        )
    ranges = [_read_range("cost_range", given) for given in cost_range]
    return np.array([_read_range("reward_range", reward_range), *ranges])


def _read_range(name: str, given: Any) -> Floats:
    ends = numbers(name, (-np.inf, np.inf) if given is None else given)
    if ends.shape != (2,) or not np.inf > ends[0] <= ends[1] > -np.inf:
        raise ValueError(f"{name} must be (least, greatest), or None if unknown; got {given!r}")
    return ends


def read_policy(policy: Any, pairs: Pairs, allowed: Mask) -> Floats:
    """(S, A) probabilities on the allowed actions."""
    S, A = pairs.shape
    table = given = _as_array(policy, pairs)
    if table.shape == (S,):
        table = 1.0 * (table[:, None] == np.arange(A))
    elif table.shape == (1, A):
        table = given = table.repeat(S, axis=0)
    if table.shape != (S, A):
        raise ValueError(
            f"policy has shape {table.shape}; expected probabilities (S, A) = {S, A}, "
            "or one action for each state"
        )
    misplaced = ~(table >= -ROUNDED_ZERO) | ((table > ROUNDED_ZERO) & ~allowed)
    for s in np.flatnonzero(misplaced.any(axis=1) | ~sums_to_one(table)):
        offered = [pairs.actions[a] for a in np.flatnonzero(allowed[s])]
        raise ValueError(
            f"policy is {given[s]} at state {pairs.states[s]!r}: give one of the allowed actions "
            f"({listed(offered)}), or probabilities on them that sum to 1"
        )
    table = table.clip(min=0) * allowed
    sums = table.sum(axis=1)
    s = np.abs(sums - 1).argmax()
    warn_of_gap(f"the policy's probabilities at state {pairs.states[s]!r}", sums[s], depth=2)
    return table / sums[:, None]


def _as_array(policy: Any, pairs: Pairs) -> Floats:
    """Probabilities, or each state's action as a number."""
    if not np.iterable(policy) or (isinstance(policy, np.ndarray) and policy.dtype.kind in "biuf"):
        return numbers("policy", policy)
    action, choices = Numbering("action", pairs.actions), [choice for _, choice in items(policy)]
    by_label = all(x in action for x in choices) or any(isinstance(x, str) for x in choices)
    if is_keyed(policy):
        if by_label or (set(dict(items(policy))) == set(pairs.states) and np.isscalar(choices[0])):
            choices = in_order("policy", policy, "state", pairs.states)
            return positions("policy", "action", pairs.actions, choices)
        return np.nan_to_num(read_table("policy", policy, pairs))
    if not by_label:
        return numbers("policy", policy)
    places = positions("policy", "action", pairs.actions, choices)
    if all(plain(x) in range(len(pairs.actions)) for x in choices) and (places != choices).any():
        raise ValueError(
            f"policy may list actions ({listed(pairs.actions)}) or their positions: give a "
            "dictionary {state: action}, or a NumPy array of positions"
        )
    return places


def refuse_penalties(task: Any, ratio: float, user: str) -> None:
    """Refuse a table whose worst entries are over ``ratio`` times the spread of the others."""
    tables = {"rewards": -task.rewards}
    for i in np.flatnonzero(task.budgets < np.inf):
        tables[f"costs[{task.cost_names[i]!r}]"] = task.costs[i]
    for name, table in tables.items():
        least = table[task.allowed].min()
        gaps = table[task.allowed] - least
        spread = gaps[gaps <= PENALTY_GAP * gaps.max()].max()
        if max(NO_SPREAD, NO_RELATIVE_SPREAD * abs(least)) < spread < gaps.max() / ratio:
            raise ValueError(
                f"{name} holds a penalty over {ratio:.0e} times the spread of its other "
                f"entries, too much for {user}: rule those actions out with `allowed`"
            )
