"""Transitions and starts in every accepted form, brought to a sparse kernel and a distribution."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Mask
from cmdp._inputs.labels import (
    Labels,
    Pairs,
    has_keys,
    is_keyed,
    listed,
    plain,
    positions,
    read_labels,
)
from cmdp._inputs.outcomes import LARGEST_GAP, NO_ROW, Outcomes, from_keys, lists_outcomes
from cmdp._inputs.scalars import numbers

DENSE_LIMIT = 20_000_000  # entries of one (S, A, S) table: 160 MB, and a learner holds several
ROUNDED_ZERO = 1e-12  # how far below 0 a probability such as 1 - p - q may come out
FLOAT32_GAP = 1e-6  # a few float32 roundings: a row this near to 1 is renormalised in silence
SMALL_GAP = 1e-4  # any row this near to 1 is renormalised, with a warning
PRINTED_DECIMALS = (2, 3, 4, 5)
FLOAT32_DECIMAL = 2e-7  # how far float32 moves a row of such decimals
RATES = (
    ". If these are a generator's rates, divide those off the diagonal by their row's sum q, give "
    "1/q as a cost such as 'hours', multiply what is paid per hour by it, and call "
    "solve(model, per='hours')"
)


def read_transitions(given: Any, states: Any, actions: Any) -> tuple[Any, Pairs, Outcomes | None]:
    """A sparse copy (S*A, S), not yet checked; the labels; and the outcomes, if they are listed."""
    if not isinstance(given, Outcomes) and (is_keyed(given) or lists_outcomes(given)):
        given = from_keys(given, states, actions)
    if isinstance(given, Outcomes):
        S, A = given.pairs.shape
        matrix = sparse.csr_array((given.chances, (given.rows, given.successors)), (S * A, S))
        return matrix, given.pairs, given
    matrix = read_array("transitions", given)
    shape = matrix.shape
    fits = len(shape) in (2, 3) and 0 not in shape
    if not fits or (shape[0] % shape[-1] if sparse.issparse(matrix) else shape[0] != shape[-1]):
        raise ValueError(
            f"transitions have shape {shape}; expected (S, A, S), or (S, S) for a chain. For "
            "(A, S, S), pass np.transpose(P, (1, 0, 2)). If sparse, expected (S*A, S), with row "
            "s*A + a: where a state lacks an action, add empty rows and give `allowed`"
        )
    rows, S = math.prod(shape[:-1]), shape[-1]
    if not sparse.issparse(matrix):  # SciPy's own conversion takes three times as long
        cells = np.flatnonzero(matrix != 0)
        first = cells.searchsorted(S * np.arange(rows + 1))
        matrix = sparse.csr_array((matrix.take(cells), cells % S, first), (rows, S))
    pairs = Pairs(read_labels("states", states, S), read_labels("actions", actions, rows // S))
    return matrix, pairs, None


def read_array(name: str, value: Any) -> Any:
    """A copy, dense or sparse. One sparse (S, S) matrix for each action becomes (S*A, S)."""
    if sparse.issparse(value):
        return sparse.csr_array(value, dtype=float, copy=True)
    is_list = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_
    if not is_list or not any(map(sparse.issparse, value)):
        return numbers(name, value)
    matrices = [sparse.csr_array(matrix, dtype=float) for matrix in value]
    shapes, S = {matrix.shape for matrix in matrices}, matrices[0].shape[0]
    if shapes != {(S, S)}:
        raise ValueError(f"{name} needs one (S, S) matrix for each action; got shapes {shapes}")
    order = np.arange(len(matrices) * S).reshape(-1, S).T.ravel()
    return sparse.vstack(matrices, "csr")[order]


def sums_to_one(rows: Any) -> Mask:
    """Which rows, dense or sparse, sum to 1 within what rounding their entries can explain."""
    gap = np.abs(rows @ np.ones(rows.shape[1]) - 1)
    explained = gap < SMALL_GAP
    doubtful = np.flatnonzero(~explained & (gap < LARGEST_GAP))
    if doubtful.size:
        rows = rows[doubtful]
        for decimals in PRINTED_DECIMALS:
            scale = 10.0**decimals
            printed = abs(np.rint(rows * scale) / scale - rows).sum(axis=1) < FLOAT32_DECIMAL
            rounding = 0.5 * (rows > 0).sum(axis=1) / scale - FLOAT32_DECIMAL
            explained[doubtful] |= printed & (gap[doubtful] < rounding)
    return explained


def warn_of_gap(what: str, total: float, *, depth: int) -> None:
    """Say that probabilities were renormalised, unless float32 explains their sum.

    The user's code is ``depth`` calls above the caller of this function.
    """
    if abs(total - 1) > FLOAT32_GAP:
        warnings.warn(f"{what} sum to {total:.7g}, and were renormalised", stacklevel=depth + 2)


def as_kernel(rows: sparse.csr_array, pairs: Pairs, allowed: Mask) -> sparse.csr_array:
    """Check and renormalise the allowed rows, and empty the others, all in place."""
    offered = allowed.ravel()
    rows.sum_duplicates()
    sizes, chances = np.diff(rows.indptr), rows.data
    chances[(~offered).repeat(sizes)] = 0
    for k in np.flatnonzero(~np.isfinite(chances) | (chances < -ROUNDED_ZERO)):
        raise ValueError(
            f"transitions at {pairs.place(rows.tocoo().row[k])} hold {chances[k]} for next state "
            f"{pairs.states[rows.indices[k]]!r}: a probability is finite and not negative"
            + (RATES if chances[k] < 0 else "")
        )
    chances[chances < 0] = 0
    sums = rows @ np.ones(rows.shape[1]) + ~offered
    worst = abs(sums - 1).argmax()
    if abs(sums[worst] - 1) > FLOAT32_GAP:
        for row in np.flatnonzero(offered & ~sums_to_one(rows)):
            remedy = "make each row sum to 1"
            if not sums[row]:
                remedy = f"mark a missing action in `allowed`, and {NO_ROW}"
            elif np.allclose(rows.sum(axis=0), allowed.shape[1], LARGEST_GAP):
                remedy += ". The columns do, so transpose: a row is the state that is left"
            raise ValueError(f"transitions at {pairs.place(row)} sum to {sums[row]:.6g}: {remedy}")
        warn_of_gap(f"transitions at {pairs.place(worst)}", sums[worst], depth=2)
    chances /= sums.repeat(sizes)
    rows.eliminate_zeros()
    rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32)
    for part in (rows.data, rows.indices, rows.indptr):
        part.flags.writeable = False
    return rows


def read_start(start: Any, states: Labels) -> Floats:
    """(S,): the first state's distribution, from a state, ``{state: probability}`` or (S,)."""
    law = np.zeros(len(states))
    if has_keys(start):
        places = positions("start", "state", states, start.keys())
        np.add.at(law, places, numbers("start", [chance for _, chance in start.items()]))
    elif isinstance(start, np.ndarray) and start.dtype.kind == "f" and start.shape == law.shape:
        law += start
    elif start is None or plain(start) in states:
        law[0 if start is None else states.index(plain(start))] = 1
        return law
    else:
        raise ValueError(
            f"start must be a state or {{state: chance}}, and there is no state {start!r:.200}: "
            f"the states are {listed(states)}"
        )
    if not (law.min() >= 0 and sums_to_one(law[None])):
        raise ValueError(f"start must give probabilities that sum to 1; got {start!r:.200}")
    warn_of_gap("the probabilities in start", law.sum(), depth=2)
    return law / law.sum()


def check_dense(task: Any, user: str) -> None:
    """Refuse a task that is too large for a dense (S, A, S) table."""
    entries = task.n_states**2 * task.n_actions
    if entries > DENSE_LIMIT:
        raise ValueError(
            f"{user} needs an (S, A, S) table of {entries:,} entries, and the limit is "
            f"{DENSE_LIMIT:,}: use a model with fewer states. solve and evaluate need no such table"
        )
