"""The checks of plain numbers."""

from numbers import Real
from typing import Any

import numpy as np

from cmdp._arrays import Floats


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return ``value`` as an integer; ``1e5`` counts as one."""
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not real or value < least or not float(value).is_integer():
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}")
    return int(value)


def between(name: str, value: Any, low: float, high: float = np.inf) -> None:
    """Refuse a setting outside the open interval from ``low`` to ``high``."""
    if not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"greater than {low}" + (f" and less than {high}" if high < np.inf else "")
        raise ValueError(f"{name} must be a finite number {bounds}; got {value!r}")


def is_pandas(value: Any) -> bool:
    """Whether ``value`` is a Series or a DataFrame."""
    return hasattr(value, "axes") and hasattr(value, "iloc")


def numbers(name: str, value: Any) -> Floats:
    """Copy ``value`` into a float64 array. An entry that is masked becomes NaN."""
    if is_pandas(value):
        if any(set(axis) != set(range(len(axis))) for axis in value.axes):
            raise ValueError(
                f"{name} has the labels {list(value.index[:3])}, where only the numbers 0, 1, 2, "
                "... say which entry is which: pass a plain array, in order"
            )
        value = value.to_numpy()[np.ix_(*(axis.argsort() for axis in value.axes))]
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(float), np.nan)
        return np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} can't be read as numbers: {_why(value, error)}") from None


def _why(value: Any, error: Exception) -> str:
    """Where nested lists differ in length, if they do."""
    level = {"": value}
    while level and all(isinstance(part, list | tuple | np.ndarray) for part in level.values()):
        places = sorted(level, key=lambda place: len(level[place]))
        least, most = places[0], places[-1]
        if len(level[least]) < len(level[most]):
            return (
                f"entry {least} has {len(level[least])} items, and {most} has {len(level[most])}. "
                "Pad them with zeros, and mark the actions that a state lacks in `allowed`"
            )
        level = {f"{place}[{k}]": x for place, part in level.items() for k, x in enumerate(part)}
    return (
        f"{error}. If it came from a file, check read_csv's decimal=',' and index_col. A model's "
        "table with a row for each outcome goes to CMDP.from_table"
    )


def read_discount(discount: Any) -> float:
    """A number from 0 up to, but not including, 1."""
    if isinstance(discount, bool) or not isinstance(discount, Real) or not 0 <= float(discount) < 1:
        raise ValueError(
            f"discount must be at least 0 and less than 1; got {discount!r}. For the long-run "
            "average, call solve or evaluate without one"
        )
    return float(discount)


def per_cost(name: str, value: Any, n_costs: int) -> Floats:
    """A learner's setting that is one finite number, or one for each cost."""
    amounts = numbers(name, value)
    if amounts.shape not in ((), (n_costs,)) or not np.isfinite(amounts).all():
        raise ValueError(f"{name} must be one finite number or {n_costs}; got {amounts}")
    return amounts
