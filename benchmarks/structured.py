"""StructuredPSRL beside its own feedback given the true odds.

Run `python -m benchmarks structured`. Every run has 100,000 steps.
"""

import resource
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import gmean

import cmdp
from benchmarks import systems
from benchmarks.timing import header, ours, row, show
from cmdp.posterior import Draw

HORIZON = 100_000
RUNS = 20

DESIGNED_ON = {
    "link, buffer 100": partial(systems.link, 100, 10),
    "two classes": systems.two_classes,
    "shop": systems.shop,
}
HELD_OUT = {
    "sensor": systems.sensor,
    "workshop": systems.workshop,
    "ward": systems.ward,
    "drone": systems.drone,
}
LARGE = {
    "link, budget 3": partial(systems.link, 4999, 3),
    "two classes": partial(systems.two_classes, 70),
    "drone": partial(systems.drone, 70),
}


@dataclass(frozen=True)
class TrueOdds(cmdp.StructuredPSRL):
    """The same planner and feedback, with nothing to learn."""

    chances: np.ndarray | None = None

    def posterior(self, task, run):
        dice, structure = super().posterior(task, run), task.structure
        kernel = structure.first, structure.successors, self.chances
        dice.hopeful = lambda best, least: Draw(kernel, structure.means(self.chances), {})
        return dice

    def policy_to_keep(self, task, run, policy):
        return policy


def scores(title: str, table: dict) -> list[float]:
    """Print a table. Return each system's shortfall as a ratio to that with the true odds."""
    print(f"\n**{title}**, {RUNS} runs\n")
    header("System", "States", "Budgets", "Structured", "True odds", "Violation")
    ratios = []
    for name, build in table.items():
        model = build()
        learned = cmdp.simulate(model, cmdp.StructuredPSRL(), HORIZON, RUNS)
        told = cmdp.simulate(model, TrueOdds(chances=model.chances), HORIZON, RUNS)
        shortfalls = [learned.shortfall, told.shortfall]
        cells = ["{:.0f} ± {:.0f}".format(*cmdp.mean_interval(runs)) for runs in shortfalls]
        row(name, model.n_states, model.n_costs, *cells, f"{learned.violation.mean():.1f}")
        ratios.append(learned.shortfall.mean() / told.shortfall.mean())
    return ratios


def long_queue() -> None:
    results = cmdp.simulate(systems.link(300, 3), cmdp.StructuredPSRL(), HORIZON, RUNS)
    queue = 3 + results.cost_regret[:, -1, 0].mean() / HORIZON
    print(
        f"\nBuffer 300, budget 3: mean queue {queue:.2f}, mean violation "
        f"{results.violation.mean():.1f}, greatest {results.violation.max():.1f}."
    )


def building() -> None:
    began = time.process_time()
    model = systems.link(99_999, 3)
    seconds = time.process_time() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{model.n_states:,} states built in {show(seconds)}, with a peak of {megabytes:.0f} MB.")


def whole_runs() -> None:
    print("\n**A whole run on about 5,000 states**\n")
    header("System", "States", "Run", "solve", "Ratio")
    for name, build in LARGE.items():
        model = build()
        solving = ours(partial(cmdp.solve, model)).seconds
        began = time.process_time()
        cmdp.simulate(model, cmdp.StructuredPSRL(), HORIZON)
        running = time.process_time() - began
        row(name, model.n_states, show(running), show(solving), f"{running / solving:.0f}")


def main() -> None:
    building()
    designed_on = scores("Shortfall on the systems used in the design", DESIGNED_ON)
    held_out = scores("Shortfall on the systems held out", HELD_OUT)
    print(
        f"\nThe shortfall is {gmean(designed_on + held_out):.2f} times that of the true odds as a "
        f"geometric mean, and {gmean(held_out):.2f} times on the systems held out."
    )
    long_queue()
    whole_runs()


if __name__ == "__main__":
    main()
