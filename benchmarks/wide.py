"""Everything else that users call, at a usual size and at ten times that size."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import cmdp
from benchmarks.families import sparse_model
from benchmarks.logs import logged
from benchmarks.timing import header, ours, row, show, timed

LINK = cmdp.envs.wireless()
LEARNERS = [
    cmdp.UCRL2,
    cmdp.UCRLCMDP,
    cmdp.ActorCritic,
    cmdp.PSConRL,
    cmdp.PrimalDualUCRL,
    cmdp.BudgetedPSRL,
    cmdp.QuotaUCRL,
]


class EachStep:
    """The least that a user's learner can do at every step: it measures the loop around it."""

    def episodes(self, task: cmdp.Task, run: cmdp.Run) -> Iterator[cmdp.Episode]:
        policy = task.uniform_policy
        while True:
            yield cmdp.Episode(policy, steps=1)


def link(buffer: int) -> cmdp.CMDP:
    def step(queue: int, send: int, draw: Any) -> tuple[int, int, dict[str, int]]:
        arrived = draw("arrivals", [0.65, 0.2, 0.1, 0.05])
        delivered = send and draw("channel", 0.9)
        return min(max(queue + arrived - delivered, 0), buffer), -send, {"queue": queue}

    return cmdp.CMDP.from_simulator(step, 0, [0, 1], {"queue": 3})


def as_table(model: cmdp.CMDP) -> dict[str, np.ndarray]:
    """The columns of a model with one cost, with a row for each outcome."""
    kernel = model.kernel.tocoo()
    state, action = np.divmod(kernel.row, model.n_actions)
    reward, cost = model.signals[:, state, action]
    moves = {"state": state, "action": action, "next_state": kernel.col}
    return moves | {"probability": kernel.data, "reward": reward, "cost": cost}


def with_hours(model: cmdp.CMDP, budget: Any) -> cmdp.CMDP:
    """The model with steps of unequal length, and another budget for its one cost."""
    hours = np.random.default_rng(1).uniform(0.5, 1.5, model.allowed.shape)
    costs = {"cost": model.costs[0], "hours": hours}
    return cmdp.CMDP(model.kernel, model.rewards, costs, {"cost": budget, "hours": np.inf})


def drive(task: cmdp.Task, learner: cmdp.Learner, steps: int) -> None:
    """A user's loop around a system that takes no time."""
    agent = cmdp.Agent(task, learner)
    for _ in range(steps):
        agent.act(0)
        agent.observe(0, 0.0, 0.0)


def reload(agent: cmdp.Agent, learner: cmdp.Learner) -> None:
    with TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.npz"))
        cmdp.Agent.load(Path(folder, "agent.npz"), agent.task, learner)


def draw(plot: Callable[[Any], Any], subject: Any) -> None:
    plot(subject).savefig(BytesIO())
    plt.close("all")


def store(results: cmdp.Results) -> None:
    with TemporaryDirectory() as folder:
        results.save(Path(folder, "run.npz"))
        cmdp.Results.load(Path(folder, "run.npz"))


def jobs(scale: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    arguments = sparse_model(5000 * scale, seed=1)
    model, queue = cmdp.CMDP(*arguments), cmdp.envs.wireless(1000 * scale, 500 * scale)
    yield "`CMDP`, 5,000 random states", partial(cmdp.CMDP, *arguments)
    yield "`solve`, the same", partial(cmdp.solve, model)
    yield "`evaluate`, the same", partial(cmdp.evaluate, model, model.uniform_policy)
    yield "`bias`, the same", partial(cmdp.bias, model, model.uniform_policy)
    yield "`hitting_times`, the same", partial(cmdp.hitting_times, model, 0)
    yield "`values` at 0.99, the same", partial(cmdp.values, model, model.uniform_policy, 0.99)
    yield "`from_table`, the same", partial(cmdp.CMDP.from_table, as_table(model), {"cost": 0.5})
    ratio = with_hours(model, cmdp.at_most(0.5, per="hours"))
    yield "`solve` with a budget on a ratio, the same", partial(cmdp.solve, ratio)
    yield "`solve` per hour, the same", partial(cmdp.solve, with_hours(model, 0.5), per="hours")
    smaller = cmdp.CMDP(*sparse_model(100 * scale, seed=1))
    yield "`frontier`, 100 random states", partial(cmdp.frontier, smaller)
    curve = cmdp.frontier(smaller)
    yield "`plot_frontier` to PNG, the same", partial(draw, cmdp.plot_frontier, curve)
    yield "`solve`, wireless with a buffer of 1,000", partial(cmdp.solve, queue)
    yield "`solve` with a discount of 0.99, the same", partial(cmdp.solve, queue, discount=0.99)
    yield "`from_simulator`, a buffer of 1,000", partial(link, 1000 * scale)
    plan = cmdp.solve(link(1000 * scale))
    yield "its plan's `table`, as text", lambda: str(plan.table())
    yield "`plot_policy` to PNG, the same", partial(draw, cmdp.plot_policy, plan)
    structured = link(100 * scale), cmdp.StructuredPSRL(), 1e5
    yield "`StructuredPSRL`, a buffer of 100 (T = 1e5)", partial(cmdp.simulate, *structured)
    dense = cmdp.envs.random_ergodic(10 * scale, 4, 2, seed=1)
    yield "`solve`, 10 dense states", partial(cmdp.solve, dense)
    yield "`diameter`, the same", partial(cmdp.diameter, dense)
    for name, system, steps in [
        ("10 dense states (1e5 rows)", dense, 10**5),
        ("a step function, 1e4 rows (11 states)", link(10), 10**4 * scale),
    ]:
        log, policy = logged(system, system.uniform_policy, steps, seed=1), system.uniform_policy
        yield f"`plan_from_log`, {name}", partial(cmdp.plan_from_log, system, log)
        yield "`evaluate_from_log`, the same", partial(cmdp.evaluate_from_log, system, log, policy)
    for kind in LEARNERS:
        name = f"`{kind.__name__}`"
        yield f"{name}, wireless, T = 1e5", partial(cmdp.simulate, LINK, kind(), 1e5 * scale)
        yield f"{name}, 10 dense states (T = 1e5)", partial(cmdp.simulate, dense, kind(), 1e5)
    steps = 1e4 * scale
    yield "a learner at each step, T = 1e4", partial(cmdp.simulate, LINK, EachStep(), steps)
    live = cmdp.to_gymnasium(LINK), cmdp.BudgetedPSRL(), steps
    yield "`learn`, T = 1e4", partial(cmdp.learn, *live, LINK.rewards, LINK.costs, LINK.budgets)
    yield "the same with no tables", partial(cmdp.learn, *live, budgets=LINK.budgets)
    agent = cmdp.Agent(
        dense, cmdp.BudgetedPSRL(), log=logged(dense, dense.uniform_policy, 10**4, 1)
    )
    yield "an agent's `save` and `load`, 10 dense states", partial(reload, agent, live[1])
    yield "its `change_budgets`, the same", partial(agent.change_budgets, 1.1 * dense.budgets)
    many = partial(cmdp.simulate, LINK, cmdp.FixedPolicy(LINK.uniform_policy), 1e4, 100 * scale)
    results = many()
    yield "`simulate`, 100 runs of a fixed policy (T = 1e4)", many
    yield "`save` and `load`, the same", partial(store, results)
    yield "`table`, the same", results.table
    yield "`plot_regret` to PNG, the same", partial(draw, cmdp.plot_regret, results)


def main() -> None:
    warnings.filterwarnings("ignore", "this plan needs about")  # as long queues do
    header("Work", "Time", "At 10 times the size", "Growth")
    for (name, usual), (_, larger) in zip(jobs(1), jobs(10), strict=True):
        small, large = ours(usual).seconds, timed(larger).seconds  # its code is loaded by then
        row(name, show(small), show(large), f"{large / small:.1f}")
    print()
    header("`act` and `observe`", "Microseconds a step")
    fixed, steps = cmdp.FixedPolicy([0] * 7), 100_000
    for name, task, learner in [
        ("between plans", LINK.task(known=False), fixed),
        ("between plans, with a step function", link(6), fixed),
        ("`ActorCritic`, which updates at each step", LINK, cmdp.ActorCritic()),
        ("`BudgetedPSRL` with its plans, over 1e5 steps", LINK, cmdp.BudgetedPSRL()),
    ]:
        row(name, f"{1e6 * ours(partial(drive, task, learner, steps)).seconds / steps:.1f}")
