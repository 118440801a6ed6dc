"""What a planner found: its frontier, and its policy over the variables that make up a state."""

import dataclasses
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints, Mask
from cmdp.frontier import Frontier
from cmdp.planning import Plan
from cmdp.plots import AS_TEXT, new_axes
from cmdp.posterior.caution import LogPlan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What stays legible on a phone.
MOST_TICKS = 8
MOST_ROWS = 20
MOST_NOTES = 16  # probabilities written beside their rings
MOST_DOTS = 60  # on a line; more would run together
MOST_CHARACTERS = 24
MOST_CELLS = 1_000_000  # of a heat map; states that need more lie on no grid
VISIBLE = 1e-6  # an action with a smaller probability is not marked as a random choice
PALE = 0.3  # the opacity of a state where the plan spends no time


class Variable(NamedTuple):
    """One part of the states' labels."""

    name: str
    values: list[Any]  # the distinct ones, sorted if they are numbers
    places: Ints  # (S,) each state's place among them


def plot_frontier(curve: Frontier, ax: Any = None, **style: Any) -> "Figure":
    """The best reward against the budget, with a dot at each corner unless there are over 60.

    Args:
        curve: From :func:`~cmdp.frontier`.
        ax: The axes to draw on. By default a new figure is made.
        style: For the line, such as ``label`` or ``color``.
    """
    if not isinstance(curve, Frontier):
        raise TypeError(f"plot_frontier takes what frontier returns; got {type(curve).__name__}")
    ax = ax or new_axes()
    ax.plot(curve.budgets, curve.rewards, "o-" if len(curve.budgets) <= MOST_DOTS else "-", **style)
    ax.set_xlabel(curve.labels[0], **AS_TEXT)
    ax.set_ylabel(curve.labels[1], **AS_TEXT)
    return ax.figure


def plot_policy(plan: Plan | LogPlan, ax: Any = None) -> "Figure":
    """The action that a plan takes in each state.

    States that are one number give a line, and states of two variables a heat map. Both show the
    likeliest action, ring the states that choose at random, and are pale where the plan spends no
    time in the long run. Other states give a chart of the probabilities in the 20 most visited.
    The fields of a named tuple or a dataclass name the axes.

    Args:
        plan: From :func:`~cmdp.solve` or :func:`~cmdp.plan_from_log`.
        ax: The axes to draw on. By default a new figure is made.
    """
    if not isinstance(plan, Plan | LogPlan):
        raise TypeError(
            f"plot_policy takes what solve or plan_from_log returns; got {type(plan).__name__}"
        )
    task = plan.model if isinstance(plan, Plan) else plan.task
    policy, time = plan.policy, plan.occupancy.sum(axis=1)
    played = policy > VISIBLE
    mixed = played & (played.sum(axis=1, keepdims=True) > 1)
    match _variables(task.states):
        case [only] if _are_numbers(only.values):
            return _line(ax or new_axes(), only, task.actions, policy, time > 0, mixed)
        case [across, up] if len(across.values) * len(up.values) <= MOST_CELLS:
            return _map(ax or new_axes(), across, up, task.actions, policy, time > 0, mixed)
    rows = np.sort(np.argsort(-time, kind="stable")[:MOST_ROWS])
    ax = ax or new_axes(2 + 0.3 * len(rows))
    image = ax.imshow(policy[rows], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    cut = f"the {MOST_ROWS} most visited of {len(time):,} states"
    shown = [task.states[s] for s in rows]
    ax.grid(False)
    _label(ax.xaxis, "action", task.actions)
    _label(ax.yaxis, cut if len(time) > MOST_ROWS else "state", shown, most=MOST_ROWS)
    ax.figure.colorbar(image, ax=ax, label="probability")
    return ax.figure


def _variables(states: Sequence[Any]) -> list[Variable]:
    """The parts of the labels that vary. There are none if the labels differ in form."""
    parts = [_parts(state) for state in states]
    if any(part.keys() != parts[0].keys() for part in parts):
        return []
    variables = []
    for name in parts[0]:
        values = list(dict.fromkeys(part[name] for part in parts))
        if _are_numbers(values):
            values.sort()
        place = {value: k for k, value in enumerate(values)}
        variables.append(Variable(name, values, np.array([place[part[name]] for part in parts])))
    return [variable for variable in variables if len(variable.values) > 1]


def _parts(state: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    if isinstance(state, tuple):
        names = getattr(state, "_fields", [f"state[{k}]" for k in range(len(state))])
        return dict(zip(names, state, strict=True))
    return {"state": state}


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def _line(
    ax: Any, state: Variable, actions: Sequence[Any], policy: Floats, seen: Mask, mixed: Mask
) -> "Figure":
    x, order = np.array(state.values, float), state.places.argsort()
    likeliest = policy.argmax(axis=1)[order]
    style = {"color": "C0", "drawstyle": "steps-mid", "marker": "o" if len(x) <= MOST_DOTS else ""}
    ax.plot(x, likeliest, alpha=PALE, **style)
    ax.plot(x, np.where(seen[order], likeliest, np.nan), **style)
    points = np.argwhere(mixed)
    for s, a in points if len(points) <= MOST_NOTES else []:
        point = x[state.places[s]], a
        ax.annotate(f"{policy[s, a]:.2g}", point, (7, 7), textcoords="offset points")
    _ring(ax, x[state.places[points[:, 0]]], points[:, 1])
    ax.locator_params("x", steps=[1, 2, 5, 10], integer=not (x % 1).any())
    ax.set(xlabel=state.name, ylim=(-0.4, len(actions) - 0.5))
    _label(ax.yaxis, "action", actions)
    return ax.figure


def _map(
    ax: Any,
    across: Variable,
    up: Variable,
    actions: Sequence[Any],
    policy: Floats,
    seen: Mask,
    mixed: Mask,
) -> "Figure":
    from matplotlib import colormaps

    likeliest = np.full((len(up.values), len(across.values)), np.nan)
    opacity = np.ones_like(likeliest)
    likeliest[up.places, across.places] = policy.argmax(axis=1)
    opacity[up.places, across.places] = np.where(seen, 1, PALE)
    image = ax.imshow(
        likeliest,
        cmap=colormaps["viridis"].resampled(max(len(actions), 2)),
        vmin=-0.5,
        vmax=len(actions) - 0.5,
        alpha=opacity,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    ringed = mixed.any(axis=1)
    _ring(ax, across.places[ringed], up.places[ringed])
    ax.grid(False)
    _label(ax.xaxis, across.name, across.values)
    _label(ax.yaxis, up.name, up.values)
    _label(ax.figure.colorbar(image, ax=ax).ax.yaxis, "action", actions)
    return ax.figure


def _ring(ax: Any, x: Any, y: Any) -> None:
    ax.scatter(x, y, s=110, facecolors="white", edgecolors="#D55E00", linewidths=2, zorder=3)


def _label(axis: Any, name: str, labels: Sequence[Any], most: int = MOST_TICKS) -> None:
    """Write labels at positions 0, 1, 2, ..., or at a round spacing if there are too many."""
    from matplotlib.ticker import MaxNLocator

    spaced = MaxNLocator(most, steps=[1, 2, 5, 10], integer=True).tick_values(0, len(labels))
    ticks = [int(tick) for tick in spaced if tick < len(labels)]
    texts = [_text(labels[tick]) for tick in ticks]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > MOST_CHARACTERS
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_label_text(name)
    axis.set_ticks(ticks, texts, **AS_TEXT, **slant)


def _text(label: Any) -> str:
    if isinstance(label, tuple) or dataclasses.is_dataclass(label):
        text = ", ".join(_text(part) for part in _parts(label).values())
    else:
        text = f"{label:g}" if isinstance(label, float) else str(label)
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 1] + "…"
