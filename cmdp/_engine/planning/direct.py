"""The whole LP at once, by HiGHS: the quicker way when there are many budgets and few states.

HiGHS's tolerances are absolute, and the plain LP ignores the start, so its answer is only a guess.
Its policy is evaluated exactly, and column generation accepts it or carries on from there.
"""

from functools import partial

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints
from cmdp._engine.chains.markov import one_hot
from cmdp._engine.chains.moves import Choices
from cmdp._engine.planning.gain import Search, Vertex
from cmdp._engine.planning.problem import Problem
from cmdp._engine.tolerances import ROUNDING


def is_quicker(problem: Problem) -> bool:
    """The LP takes about S pivots, and column generation about M squared policies for M budgets."""
    budgets = len(problem.limited)
    return budgets > 3 and problem.choices.n_states <= max(6 * budgets**2, 200)


def solve_directly(problem: Problem, search: Search) -> tuple[Vertex, Floats] | None:
    """SR of the plain LP's optimum, and its prices as weights (K,).

    If no policy meets the budgets, it minimises their greatest relative excess, and the goal has no
    weight.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    choices, units = problem.choices, problem.units
    signals = problem.signals[:, search.inside]
    outflow = net_outflow(choices)[:, search.inside]
    balance = sparse.block_array([[outflow, None], [np.ones_like(signals[:1]), np.zeros((1, 1))]])
    solve = partial(
        linprog,
        A_ub=np.column_stack([signals[problem.limited] / units[:, None], -np.ones(len(units))]),
        b_ub=problem.budgets / units,
        A_eq=balance,
        b_eq=one_hot(choices.n_states, choices.n_states + 1),
        options={"presolve": False},  # it finds little in dense budgets
    )
    reward, excess = np.append(problem.goal @ signals, 0), one_hot(-1, balance.shape[1])
    unit = problem.scale(0, np.median(np.abs(reward)))
    found = solve(-reward / unit, bounds=[(0, None)] * (len(reward) - 1) + [(0, 0)])
    goal = float(found.success)
    if not goal:
        found, unit = solve(excess), 1
    if not found.success:
        return None
    weights = problem.weights(goal, unit * (-found.ineqlin.marginals).clip(min=0) / units)
    flow = np.zeros(len(search.inside))
    flow[search.inside] = np.where(found.x > ROUNDING, found.x, 0)[:-1]
    policy = choices.in_proportion(flow, search.best(weights).policy())
    return Vertex.of(problem.run(policy)), weights


def net_outflow(choices: Choices) -> sparse.csc_array:
    """(S, R): what one use of each row takes from its own state, less what it gives to others."""
    moves, rows = choices.moves, choices.moves.sources
    states: Ints = np.concatenate([choices.owner[rows], moves.to])
    entries = np.concatenate([moves.chance, -moves.chance]), (states, np.tile(rows, 2))
    return sparse.csc_array(entries, (choices.n_states, moves.n_rows))
