"""Making and solving a model, beside Storm, linprog, mdpsolver and pymdptoolbox."""

import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import mdpsolver
import mdptoolbox.mdp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import cmdp
from benchmarks import storm
from benchmarks.families import (
    HELD_OUT,
    QCOMP,
    Arguments,
    qcomp,
    queue,
    sparse_model,
    tandem,
    toy_text,
)
from benchmarks.timing import compare, header, limited, ours

AGREEMENT = 2e-6  # Storm and the value iterations work to 1e-6
INFEASIBLE = -np.inf  # the optimum, if no policy meets the budgets
LIMIT = 15  # seconds allowed to a peer


def wireless() -> Arguments:
    model = cmdp.envs.wireless()
    return model.transitions, model.rewards, model.costs, model.budgets


def solve(*arguments: Any) -> float:
    try:
        return cmdp.solve(cmdp.CMDP(*arguments)).reward
    except cmdp.InfeasibleError:
        return INFEASIBLE


def with_storm(model: cmdp.CMDP) -> Callable[[], float]:
    check = storm.load(model, 1e-6)
    return lambda: INFEASIBLE if (value := check()) is None else value


def with_linprog(model: cmdp.CMDP) -> Callable[[], float]:
    """The plain LP, which is right only for models with one end component."""
    program = cmdp.planning.occupancy_lp(model)
    return lambda: -linprog(**program).fun


def with_mdpsolver(rewards: list[Any], chances: list[Any], columns: list[Any]) -> list[int]:
    solver = mdpsolver.model()
    solver.mdp(rewards=rewards, tranMatProbs=chances, tranMatColumns=columns)
    solver.solve(criterion="average", tolerance=1e-6, parallel=False)
    return solver.getPolicy()


def with_toolbox(matrices: list[Any], rewards: np.ndarray) -> list[int]:
    with warnings.catch_warnings(action="ignore"):
        solver = mdptoolbox.mdp.RelativeValueIteration(matrices, rewards, epsilon=1e-6)
        solver.run()
    return solver.policy


def race(name: str, arguments: Arguments, *peers: str) -> float:
    """Print a row for each peer, and return the last ratio."""
    model, mine = cmdp.CMDP(*arguments), ours(partial(solve, *arguments))
    for peer in peers:
        theirs = limited({"Storm": with_storm, "`linprog`": with_linprog}[peer](model), LIMIT)
        if theirs.answer is not None and not np.isclose(theirs.answer, mine.answer, 0, AGREEMENT):
            raise AssertionError(f"{name}: cmdp finds {mine.answer}, and {peer} {theirs.answer}")
        compare(name, mine, peer, theirs)
    return theirs.seconds / mine.seconds


def race_without_costs(states: int) -> None:
    kernel, rewards, *_ = sparse_model(states, 0)
    model, mine = cmdp.CMDP(kernel, rewards), ours(partial(solve, kernel, rewards))
    rows = kernel.tolil()  # each peer gets its own layout for free
    lists = [part.reshape(states, -1).tolist() for part in (rows.data, rows.rows)]
    peers = {"mdpsolver": partial(with_mdpsolver, rewards.tolist(), *lists)}
    if states <= 1000:
        matrices = [sparse.csr_matrix(kernel[a::4]) for a in range(4)]
        peers["pymdptoolbox"] = partial(with_toolbox, matrices, rewards)
    for peer, work in peers.items():
        theirs = limited(work, LIMIT)
        if theirs.answer is not None:
            assert abs(cmdp.evaluate(model, theirs.answer).reward - mine.answer) < AGREEMENT
        compare(f"{states:,} random states, no costs", mine, peer, theirs)


def main() -> None:
    for title, files in ("QComp 2023", QCOMP), ("Held out", HELD_OUT):
        header(title, "cmdp", "Peer", "Its time", "Ratio")
        ratios = [race(name, arguments, "Storm") for name, arguments in qcomp(files)]
        print(f"\nThe geometric mean of these ratios is {geometric_mean(ratios):.3g}.\n")
    header("`CMDP` + `solve`", "cmdp", "Peer", "Its time", "Ratio")
    both = "Storm", "`linprog`"
    race("the wireless link, 7 states", wireless(), "`linprog`")
    race("FrozenLake 8x8, 1 cost", toy_text("FrozenLake8x8-v1", 2, 0.2), *both)
    race(
        "slippery CliffWalking, 1 cost",
        toy_text("CliffWalkingSlippery-v1", 0, 0.2, end_reward=0),
        *both,
    )
    race("Taxi, 1 cost", toy_text("Taxi-v4", 1, 0.1), *both)
    race("a slow queue, 10,000 states", queue(10_000), "`linprog`")
    race("three queues in tandem, 10,648 states", tandem(3, 22, 8), *both)
    race("two queues in tandem, 100,489 states", tandem(2, 317, 6), "Storm")
    for states in (1000, 10_000, 100_000):
        race(f"{states:,} random states, 1 cost", sparse_model(states), "Storm")
    race("1,000 random states, 3 costs", sparse_model(1000, 3), *both)
    for costs in (10, 100):
        race(f"150 random states, {costs} costs", sparse_model(150, costs), "`linprog`")
    for states in (1000, 10_000):
        race_without_costs(states)
