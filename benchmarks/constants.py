"""What BudgetedPSRL loses when one of its constants is changed, or one of its rules is left out.

Run `python -m benchmarks constants`. The models are those that it was designed on, and no others.
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

import cmdp
from benchmarks.timing import header, row
from cmdp.learners import budgeted_psrl
from cmdp.posterior import prior, rows

RUNS = 6


def models():
    """The models of the suite that have their own kind of difficulty, and four awkward ones."""
    moves = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    set_up = cmdp.CMDP(moves, [[0.1, -10_000], [1, 0]], np.array([[0.2, 0], [0.2, 0]]), 0.3)
    kinds = ("two states", "wireless", "two-limit link", "Marsrover 4x4", "random, 1 cost")
    return {name: cmdp.envs.suite()[name] for name in kinds} | {
        "long link": (cmdp.envs.wireless(50, 3), 100_000),
        "set-up price": (set_up, 100_000),
        "state out of reach": (cmdp.CMDP(np.eye(2)[[[0, 0], [0, 0]]], [[0, 0.5], [1, 1]]), 100_000),
        "huge cost": (cmdp.CMDP(np.ones((1, 3, 1)), [[0, 1, 2]], [[0, 0.2, 1e4]], 0.5), 10_000),
    }


def changes():
    """Each change, with the learner that it applies to."""
    plain, hopeful, steer = cmdp.BudgetedPSRL(), rows.Rows.hopeful, budgeted_psrl.steer

    def near(*arguments):
        aim = steer(*arguments)
        return aim._replace(reach=aim.window)

    def any_chance(self, best, least):
        return hopeful(self, best, 0.0)

    def any_state(self, best, least):
        return hopeful(self, self.run.rng.integers(self.task.n_states), least)

    return {
        "none": (nullcontext(), plain),
        "sharpness 1": (nullcontext(), cmdp.BudgetedPSRL(sharpness=1)),
        "alpha always 1": (patch.object(rows, "imagined_weight", lambda rng: 1.0), plain),
        "alpha up to 0.3": (patch.object(prior, "GREATEST_WEIGHT", 0.3), plain),
        "no copied moves": (patch.object(prior, "regularity", lambda *_: 1e-9), plain),
        "any state for the best": (patch.object(rows.Rows, "hopeful", any_state), plain),
        "tiny imagined chances kept": (patch.object(rows.Rows, "hopeful", any_chance), plain),
        "window 5 sqrt(t)": (patch.object(budgeted_psrl, "WINDOW", 5), plain),
        "window 45 sqrt(t)": (patch.object(budgeted_psrl, "WINDOW", 45), plain),
        "no reserve": (patch.object(budgeted_psrl, "RESERVE", 0), plain),
        "margin 0": (nullcontext(), cmdp.BudgetedPSRL(margin=0)),
        "episodes of 4 sqrt(t)": (patch.object(budgeted_psrl, "EPISODE", 4), plain),
        "never past the window": (patch.object(budgeted_psrl, "steer", near), plain),
        "aims with no floor": (patch.object(budgeted_psrl, "DEEPEST_CUT", 1e9), plain),
        "no rule on large costs": (
            patch.object(budgeted_psrl, "affordable", lambda *x: x[1]),
            plain,
        ),
    }


def main():
    chosen, first = models(), None
    header("Change", "Final violation", "Peak", "Shortfall", "Worst hit", "Its shortfall")
    for name, (change, learner) in changes().items():
        with change:
            found = [cmdp.simulate(model, learner, T, RUNS) for model, T in chosen.values()]
        scores = [
            [x.violation, (x.peak_violation / x.spans[1:]).sum(1), x.shortfall] for x in found
        ]
        means = np.mean(scores, axis=2).clip(min=1)
        first = means if first is None else first
        worst = (means / first)[:, 2].argmax()
        cells = (f"{mean:.1f}" for mean in gmean(means))
        row(name, *cells, list(chosen)[worst], f"{first[worst, 2]:.0f} to {means[worst, 2]:.0f}")
