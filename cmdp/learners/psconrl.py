"""PSConRL (Provodin, Kaptein and Pechenizkiy, 2024): plan for a draw from the posterior.

Each episode draws a kernel and plays SR(mu) for its occupancy LP. If that LP is infeasible, it
plays the draw's shortest path to the least visited state.

This package's own choices, which may depart from the paper:

- An episode ends when a pair's count has more than doubled, or when it is one step longer than
  the last. That is the rule of Ouyang, Gagrani, Nayyar and Jain (2017).
- The prior has a total weight, so that one default suits models of every size.
- Where mu is zero, the policy is greedy for the LP's duals instead of uniform.
- On reaching the least visited state, it plays that state's least tried action.
- Unknown rewards and costs are drawn too, as in :mod:`~cmdp.posterior.payoffs`.
- The policy that it leaves is not its last plan, but the best that its counts vouch for.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Mask
from cmdp._engine.compiling import compiled
from cmdp._inputs.scalars import between
from cmdp.chains import fastest
from cmdp.learners import Episode
from cmdp.learners.signals import Signals
from cmdp.model import Task
from cmdp.optimism.confidence import Box
from cmdp.optimism.planner import Planner
from cmdp.planning import sr
from cmdp.posterior.caution import LogPlan, cautious_plan
from cmdp.posterior.rows import Rows
from cmdp.run import Run

UNBROKEN_SHARE = 1e-6  # so much of a row is spread evenly, which keeps every state within reach
LEAST_MASS = 1e-200  # added to a row, since gammas of a tiny shape can all round to zero
STICKS_PER_WEIGHT = 8  # breaking a stick costs about so many gammas for each unit of prior weight


@dataclass(frozen=True)
class PSConRL:
    """Plays SR(mu) for a sampled kernel; heads for the least visited state if that is infeasible.

    Args:
        prior: The Dirichlet prior's weight in a row, in observations, spread evenly over the S
            next states.
    """

    prior: float = 0.5

    def __post_init__(self) -> None:
        between("prior", self.prior, 0)

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        signals, rows = Signals(task, run), Rows(task, run)
        tables, means, pure = signals.estimate(), np.zeros(0), np.eye(task.n_actions)
        planner = Planner(tables, memory=run.memory)
        began = run.remember("start of the last episode", 0)
        while True:
            # 1. Draw.
            kernel = draw_kernel(run.counts, float(self.prior), run.rng)
            last, means = means, rows.hopeful_means(self.prior)
            if not np.array_equal(means, last):
                tables = signals.scaled(means[signals.rows], task.allowed)
            # 2. Solve.
            occupancy = planner.solve(Box(kernel, kernel), tables)
            # 3. Explore, or take SR(mu).
            if occupancy is None:
                policy = _explore(task.allowed, kernel, run.visits)
            else:
                priced = tables.rewards - np.einsum("i,isa->sa", planner.multipliers, tables.costs)
                ahead = np.where(task.allowed, priced + kernel @ planner.bias, -np.inf)
                policy = sr(occupancy, pure.take(ahead.argmax(axis=1), axis=0))
            # 4. Play.
            last_length = run.t - int(began)
            began[...] = run.t
            notes = {"feasible": occupancy is not None}
            yield Episode(policy, last_length + 1, stop_after=run.doubled, notes=notes)

    def policy_to_keep(self, task: Task, run: Run, policy: Floats) -> LogPlan | Floats:
        """What :func:`~cmdp.plan_from_log` makes of the run's counts, vouched for or not."""
        return cautious_plan(Rows(task, run)) if run.visits.any() else policy


def _explore(allowed: Mask, kernel: Floats, visits: Floats) -> Floats:
    """(S, A): the fastest way under ``kernel`` to the least visited state."""
    n_states, n_actions = visits.shape
    target = visits.sum(axis=1).argmin()
    rows = sparse.csr_array(kernel.reshape(-1, n_states))
    actions = fastest(rows, allowed, np.arange(n_states) == target)[0]
    actions[target] = np.where(allowed[target], visits[target], np.inf).argmin()
    return np.eye(n_actions)[actions]


@compiled
def draw_kernel(counts: Floats, prior: float, rng: np.random.Generator) -> Floats:
    """(S, A, S): Dirichlet rows, with the parameters ``counts + prior / S``.

    A Dirichlet row is a row of gamma variables, normalised. When the prior is light, nearly all of
    its S small gammas are negligible, so their sum is drawn once and broken like a stick among a
    few random states. That has the same distribution, but for the last millionth of the row.
    """
    states = len(counts)
    kernel = np.zeros(counts.shape)
    light = STICKS_PER_WEIGHT * prior < states
    for s, a in np.ndindex(counts.shape[:2]):
        row = kernel[s, a]
        total = 0.0
        for j in range(states):
            shape = counts[s, a, j] + (0.0 if light else prior / states)
            if shape > 0:
                row[j] = rng.standard_gamma(shape)
                total += row[j]
        stick = rng.standard_gamma(prior) + LEAST_MASS if light else LEAST_MASS
        total += stick
        while stick > UNBROKEN_SHARE * total:
            rest = stick * math.exp(-rng.standard_exponential() / prior)
            row[int(rng.random() * states)] += stick - rest
            stick = rest
        for j in range(states):
            row[j] = (row[j] + stick / states) / total
    return kernel
