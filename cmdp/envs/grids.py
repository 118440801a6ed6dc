"""The grid worlds of Provodin, Kaptein and Pechenizkiy (2024).

The actions are up, right, down and left, and a blocked move stays put. Each step earns -1, except
that any action at the goal earns 0 and returns to the start.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cmdp.model import CMDP

MOVES = (-1, 1j, 1, -1j)  # a cell is the complex number row + column * 1j, so moves add
# Maps, row by row. S is the start, G the goal, P a pit, X the box and # a wall.
MARS_MAPS = {
    4: "..G. .P.P .PPP ..S.",
    8: "GPP..... .PP.PPP. ....PP.. PPPP.P.P PPPPP... PPPPPP.. ....P... .....S..",
}
MARS_BUDGETS = {4: 0.2, 8: 0.1}
BOX_MAP = ".S## .X.. #... ##.G"


def marsrover(size: int = 4, budget: float | None = None) -> CMDP:
    """Cross a 4x4 or 8x8 field, where a move into a pit costs 1. States are numbered by rows.

    The published budgets, 0.2 and 0.1, are the defaults.
    """
    if size not in MARS_MAPS:
        raise ValueError(f"size must be 4 or 8; got {size!r}")
    cells, places = _read(MARS_MAPS[size])

    def step(cell: complex, move: complex) -> tuple[complex, bool]:
        target = cell + move
        return (target, cells[target] == "P") if target in cells else (cell, False)

    limit = MARS_BUDGETS[size] if budget is None else budget
    return _grid(list(cells), places["S"], lambda cell: cell == places["G"], step, limit)


def box(budget: float = 0.6) -> CMDP:
    """Reach the goal past a box, which costs 1 a step while it is pushed against two walls."""
    cells, places = _read(BOX_MAP)

    def step(state: Any, move: complex) -> tuple[Any, bool]:
        agent, crate = state
        pushed = crate + move if agent + move == crate else crate
        if agent + move in cells and pushed in cells:
            agent, crate = agent + move, pushed
        return (agent, crate), sum(crate + side not in cells for side in MOVES) >= 2

    start = places["S"], places["X"]
    return _grid([start], start, lambda state: state[0] == places["G"], step, budget)


def _read(picture: str) -> tuple[dict[complex, str], dict[str, complex]]:
    """The mark on each cell that is no wall, and a cell with each mark."""
    rows = enumerate(picture.split())
    cells = {i + j * 1j: mark for i, row in rows for j, mark in enumerate(row) if mark != "#"}
    return cells, {mark: cell for cell, mark in cells.items()}


def _grid(states: list[Any], start: Any, at_goal: Callable, step: Callable, budget: float) -> CMDP:
    """The model on ``states`` and then on those that they lead to, in the order found."""
    successors, costs = [], []
    for state in states:  # the list grows as states are found
        for move in MOVES:
            following, cost = (start, False) if at_goal(state) else step(state, move)
            if following not in states:
                states.append(following)
            successors.append(states.index(following))
            costs.append(cost)
    shape = len(states), len(MOVES)
    transitions = np.eye(len(states))[np.reshape(successors, shape)]
    rewards = [[0 if at_goal(state) else -1] for state in states]
    return CMDP(transitions, rewards, np.reshape(costs, shape), budget, states.index(start))
