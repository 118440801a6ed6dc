"""How plans and results are printed, and what is said when something is amiss."""

import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from html import escape
from typing import Any

import numpy as np

from cmdp._arrays import Floats
from cmdp._engine.planning import noise
from cmdp._engine.planning.lp import Mixture
from cmdp._engine.planning.problem import Problem
from cmdp._engine.tolerances import LONG_SETTLING, NOISE_PROBABILITY
from cmdp._inputs.labels import Pairs
from cmdp.model import CMDP, Task

ROUNDING = 1e-12  # overspending a step, as a share of the cost's size, that rounding can explain
_SHOWN_STATES = 60  # a longer table shows its two ends when it is merely echoed

NEEDS_MEMORY = (
    "the optimal reward is {:.9g}, but no stationary policy was found to earn it: the optimum must "
    "stay for ever in a set of states on some runs and leave it for good on others, which takes "
    "memory. Draw one of this error's .policies with the probabilities .shares and keep it, or add "
    "a first state in which that choice is made"
)

NO_UNITS = (
    "a policy that has no {0!r} in the long run has no reward per unit of it. To rule such "
    "policies out of a plan, give {0!r} a budget of cmdp.at_least(...)"
)


def summary(record: Any, settling_time: float = 0.0) -> str:
    """A record's name and fields, with arrays as their shapes, and a settling time that is long."""
    shown = [f"{f.name}={_short(getattr(record, f.name))}" for f in fields(record) if f.repr]
    if settling_time > LONG_SETTLING:
        shown.append(f"settling_time={settling_time:.2g} steps")
    return f"{type(record).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class PolicyTable:
    """Rows of text under a header. It prints in full, and a notebook shows it as a table."""

    header: tuple[str, ...]
    rows: list[tuple[str, ...]]

    @classmethod
    def of(cls, model: Task, policy: Floats, occupancy: Floats) -> "PolicyTable":
        """Each state, what the policy plays there, and the share of time spent in it."""
        rows: list[tuple[str, ...]] = [
            (_text(state), _played(model.actions, chances), f"{share:.3g}")
            for state, chances, share in zip(
                model.states, policy, occupancy.sum(axis=1), strict=True
            )
        ]
        return cls(("state", "action", "share of time"), rows)

    def __str__(self) -> str:
        return self._aligned(self.rows)

    def __repr__(self) -> str:
        return self._aligned(self._ends())

    def _repr_html_(self) -> str:
        def line(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line(row, "td") for row in self._ends())
        kind = "tex2jax_ignore mathjax_ignore"  # a label with dollar signs is no formula
        head = line(self.header, "th")
        return f'<table class="{kind}"><thead>{head}</thead><tbody>{body}</tbody></table>'

    def _ends(self) -> list[tuple[str, ...]]:
        if len(self.rows) <= _SHOWN_STATES:
            return self.rows
        half, gap = (
            _SHOWN_STATES // 2,
            f"({len(self.rows) - _SHOWN_STATES:,} more: print the table)",
        )
        return [*self.rows[:half], ("...", gap, "..."), *self.rows[-half:]]

    def _aligned(self, rows: list[tuple[str, ...]]) -> str:
        lines = [self.header, *rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def infeasible(model: CMDP, closest: Mixture) -> str:
    """Why no policy meets the budgets, and by how much."""
    if not model.limits.plain:
        return (
            f"no policy meets the budgets {model.limits!r}: the one that comes closest has "
            f"{_by_cost(model, model.limits.report(closest.means[1:]))}"
        )
    additions = np.zeros(model.n_costs)
    additions[closest.problem.limited - 1] = closest.problem.overspent(closest.averages)
    return (
        f"no policy meets the budgets {_by_cost(model, model.budgets)}: the least achievable value "
        f"of each cost, taken alone, is {_by_cost(model, closest.least_costs())}. To meet them "
        f"together it is enough to add {_by_cost(model, additions)}"
    )


def curve_labels(model: CMDP, k: int, per: Any) -> tuple[str, str]:
    """What the axes of the curve against budget k measure."""
    limit = model.limits.each[k]
    names = [f"cost {n}" if isinstance(n, int) else _text(n) for n in model.cost_names]
    unit, own_unit = (
        "step" if cost is None else names[model.limits.number(cost)] for cost in (per, limit.per)
    )
    side = "at most" if limit.sign > 0 else "at least"
    budget = f"{names[k]} per {unit if limit.per is None else own_unit}, {side}"
    return budget, f"best reward per {unit}"


def warn_if_slow(settling_time: float) -> None:
    """Warn of a plan whose averages no run of a usual length shows."""
    if settling_time > LONG_SETTLING:
        warnings.warn(
            f"this plan needs about {settling_time:.2g} steps to settle, because it relies on rare "
            "moves. Its averages are exact in the limit, but a shorter run can earn and spend very "
            "differently. To plan for about T steps, pass discount=1 - 1/T",
            stacklevel=4,
        )


def warn_of_noise(
    model: CMDP, problem: Problem, policy: Floats, occupancy: Floats, optimum: Mixture | None = None
) -> None:
    """Warn if the policy's averages, or the optimum, rest on what may be rounding errors."""
    if model.kernel.data.min() >= NOISE_PROBABILITY:
        return
    if noise.hinges(problem, policy, (model.signals * occupancy).sum(axis=(1, 2)), optimum):
        moves = model.kernel.tocoo()
        k = np.where(moves.data < NOISE_PROBABILITY, moves.data, 0).argmax()
        place = Pairs(model.states, model.actions).place(moves.row[k])
        warnings.warn(
            f"the answer hinges on probabilities below {NOISE_PROBABILITY:g}, such as "
            f"{moves.data[k]:.2g} from {place} to state "
            f"{model.states[moves.col[k]]!r}. Every positive probability counts in the long run: "
            "if these are rounding errors, set them to 0",
            stacklevel=4,
        )


def _short(value: Any) -> str:
    array = np.asarray(value)
    if array.ndim > 1:
        return f"<array {array.shape}>"
    text = ", ".join(f"{number + 0:.6g}" for number in array.flat)
    return f"[{text}]" if array.ndim else text


def _by_cost(model: CMDP, values: Floats) -> str:
    numbers = [f"{value + 0:.9g}" for value in values]
    if isinstance(model.cost_names, range):
        return f"[{', '.join(numbers)}]"
    named = (f"{name!r}: {n}" for name, n in zip(model.cost_names, numbers, strict=True))
    return "{" + ", ".join(named) + "}"


def _text(label: Hashable) -> str:
    """A label on one line, with no character that a terminal would act on."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def _played(actions: Sequence[Hashable], chances: Floats) -> str:
    used = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
    if len(used) == 1:
        return _text(actions[used[0]])
    return ", ".join(f"{_text(actions[a])} ({100 * chances[a]:.3g}%)" for a in used)


def broken_budgets(excess: Floats, steps: int, names: Iterable[Any], sizes: Floats) -> str:
    """A line for each budget that some run overspent, by the totals ``excess`` (runs, M)."""
    lines = ""
    for name, amounts, size in zip(names, excess.T, sizes, strict=True):
        broken = amounts > ROUNDING * abs(size) * steps
        if broken.any():
            runs = f" in {broken.sum()} of {len(broken)} runs," if len(broken) > 1 else ""
            most = "at most " if broken.sum() > 1 else ""
            lines += (
                f"\nThe budget of cost {name} was broken{runs} by {most}"
                f"{amounts.max() / steps:.3g} a step ({amounts.max():.4g} in all)."
            )
    return lines


def unvouched(vouched: list[bool | None]) -> str:
    """A line if some run left a policy whose bounds do not keep the budgets."""
    if False not in vouched:
        return ""
    runs = f" in {vouched.count(False)} of {len(vouched)} runs" if len(vouched) > 1 else ""
    return f"\nThe policy to keep is the safest found, but the data do not vouch for it{runs}."


def describe(thing: Any) -> str:
    """The ``repr`` of ``thing``, less the memory addresses that differ between two programs."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(thing))
