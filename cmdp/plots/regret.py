"""Regret curves, as means over runs with their confidence intervals."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats, Ints
from cmdp.experiments.results import Results
from cmdp.plots import AS_TEXT, COLOURS, new_axes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL_CHARACTERS = 18  # at the book's type size, what fits beside a panel,
LEGEND_CHARACTERS = 40  # and across the figure
LEGEND_ROW = 0.28  # inches
MEAN = "mean regret"  # marks these lines among any others on the axes
DASHES = ["-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3))]


def mean_interval(samples: ArrayLike) -> tuple[Floats, Floats]:
    """The mean over the first axis, and the half-width of its 95% Student confidence interval.

    Example:
        >>> np.round(cmdp.mean_interval([1, 2, 3]), 3)
        array([2.   , 2.484])
    """
    from scipy.special import stdtrit

    values = np.asarray(samples, float)
    mean, n = values.mean(axis=0), len(values)
    if n == 1:
        return mean, mean * np.nan
    return mean, stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(n)


def plot_regret(
    results: Mapping[str, Results] | Results,
    per_step: bool = False,
    *,
    loglog: bool = False,
    peak: bool = False,
    ax: Any = None,
) -> "Figure":
    """One panel for the reward regret and one for each limited cost's regret.

    Lines are means over the runs, and bands are 95% confidence intervals of those means.

    Args:
        results: Results under their labels, from models with the same number of costs.
        per_step: Divide the regret by t, and draw t on a logarithmic axis.
        loglog: Make both axes logarithmic, so that regret of order t^a has slope a. A line is
            left out wherever its mean is not positive.
        peak: Draw the largest cost regret so far, which ends at ``peak_violation``.
        ax: Axes to draw on: one for each panel, with ``None`` to leave that panel out. A single
            one gets the reward's panel.
    """
    if not isinstance(per_step, int | np.bool_):
        raise TypeError('to draw several results, label them: plot_regret({"a": a, "b": b})')
    if isinstance(results, Results):
        results = {_kind(results): results}
    if len({result.cost_regret.shape[2] for result in results.values()}) != 1:
        raise ValueError("results must hold at least one entry, all with the same number of costs")
    curves = [_curves(result, per_step, peak) for result in results.values()]
    shown = np.flatnonzero(np.any([np.isfinite(curve[0, 0]) for curve in curves], axis=0))
    panels = _panels(shown, ax)
    axes = list(panels.values())
    styles = _styles(results, drawn=[line for line in axes[0].lines if line.get_gid() == MEAN])
    for k, axis in panels.items():
        if not loglog:
            axis.axhline(0, color="black", linewidth=0.6)
        for result, curve, style in zip(results.values(), curves, styles, strict=True):
            _draw_mean(axis, result.times, curve[..., k], style, loglog)
        if loglog:
            _log_scale(axis)
        if per_step or loglog:
            axis.set_xscale("log")
        else:
            axis.locator_params(axis="x", nbins=5)
        axis.set_ylabel(_title(next(iter(results.values())), k, per_step, peak), **AS_TEXT)
    for axis in axes[-1:] if ax is None else axes:
        axis.set_xlabel("step t")
    _legend(axes[0], outside=ax is None)
    return axes[0].figure


def _curves(result: Results, per_step: bool, peak: bool) -> Floats:
    """(runs, K, 1 + M) what each panel shows of each run. A cost with no limit has no line."""
    costs = result.peaks if peak else result.cost_regret
    limited = np.isfinite(result.cost_regret)
    curves = np.dstack([result.reward_regret, np.where(limited, costs, np.nan)])
    return curves / result.times[:, None] if per_step else curves


def _panels(shown: Ints, ax: Any) -> dict[int, Any]:
    """The axes for each signal that is drawn."""
    if ax is None:
        ax = new_axes(1.0 + 2.3 * len(shown), len(shown))
    if not np.iterable(ax):
        return {0: ax}
    axes = np.array(ax, object).ravel()
    if len(axes) != len(shown) or all(axis is None for axis in axes):
        raise ValueError(
            f"ax must hold {len(shown)} axes, for the reward and each limited cost, with None for "
            f"a panel to leave out; got {len(axes)}"
        )
    return {int(k): axis for k, axis in zip(shown, axes, strict=True) if axis is not None}


def _draw_mean(axis: Any, times: Ints, runs: Floats, style: dict[str, Any], loglog: bool) -> None:
    mean, half = mean_interval(runs)
    if loglog:
        mean = np.where(mean > 0, mean, np.nan)
    axis.plot(times, mean, gid=MEAN, **style)
    axis.fill_between(times, mean - half, mean + half, color=style["color"], alpha=0.2, linewidth=0)


def _log_scale(axis: Any) -> None:
    """A logarithmic scale that fits the lines, however near to zero their bands come."""
    values = np.concatenate([[], *(line.get_ydata() for line in axis.lines)])
    values = values[values > 0]
    axis.set_ylim((values.min() / 2, values.max() * 2) if values.size else (1, 10))
    axis.set_yscale("log")
    if not values.size:
        axis.text(0.5, 0.5, "never above zero", ha="center", transform=axis.transAxes)


def _title(result: Results, k: int, per_step: bool, peak: bool) -> str:
    """The label of signal k's panel, in lines that are no longer than the panel is high."""
    n_costs, name = result.cost_regret.shape[2], "reward"
    if k:
        name = str(result.settings.get("cost_names", range(n_costs))[k - 1])
    if name == str(k - 1):
        name = "cost" if n_costs == 1 else f"cost {name}"
    title = f"peak {name} regret" if peak and k > 0 else f"{name} regret"
    return fill(title, PANEL_CHARACTERS) + ("\nper step" if per_step else "")


def _legend(axis: Any, outside: bool) -> None:
    """Name all that is labelled on ``axis``. Matplotlib itself would skip a label like "_a"."""
    means = [line for line in axis.lines if line.get_gid() == MEAN]
    lines = list(dict.fromkeys(means + axis.get_legend_handles_labels()[0]))
    labels = [line.get_label() for line in lines]
    if outside:
        figure = axis.figure
        columns = 2 if max(map(len, labels)) <= LEGEND_CHARACTERS // 2 else 1
        labels = [fill(label, LEGEND_CHARACTERS) for label in labels]
        legend = figure.legend(lines, labels, loc="outside upper center", ncols=columns)
        rows = sum(label.count("\n") + 1 for label in labels) / columns
        figure.set_figheight(figure.get_figheight() + LEGEND_ROW * max(rows - 2, 0))
    else:
        legend = axis.legend(lines, labels)
    for text in legend.get_texts():
        text.set(**AS_TEXT)


def _kind(results: Results) -> str:
    """The learner's class name, from its repr."""
    return results.settings["learner"].split("(")[0].split(" ")[0].split(".")[-1]


def _styles(results: Mapping[str, Results], drawn: list[Any]) -> list[dict[str, Any]]:
    """A colour for each kind of learner, and dashes to tell apart the lines of one colour."""
    kinds = [_kind(result) for result in results.values()]
    spare = cycle(["#000000", *(colour for kind, colour in COLOURS.items() if kind not in kinds)])
    palette = {kind: COLOURS.get(kind) or next(spare) for kind in dict.fromkeys(kinds)}
    used, styles = [line.get_color() for line in drawn], []
    for label, kind in zip(results, kinds, strict=True):
        dashes = DASHES[used.count(palette[kind]) % len(DASHES)]
        styles.append({"color": palette[kind], "linestyle": dashes, "label": str(label)})
        used.append(palette[kind])
    return styles
