r"""The posterior over the dice of a step function.

The step function's structure gives the kernel and the mean payoffs for any odds :math:`\theta` of
its dice, so only the odds are learned. The rolls are not observed,
so the posterior is drawn by Gibbs sampling. Guess the rolls behind each observed outcome from the
last odds, count how often each face f came up as :math:`N_f`, and draw each die again:

.. math:: \theta \sim \text{Dirichlet}(\alpha + N).

For bounds, :math:`\alpha = 1`, the uniform prior. To explore, it is drawn afresh as in
:mod:`~cmdp.posterior.prior`, so that some draws take a face not yet seen to be very rare.
"""

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.compiling import compiled
from cmdp._inputs.simulator import Structure
from cmdp.model import Task
from cmdp.posterior import Draw, Kernel, Sample
from cmdp.posterior.payoffs import ROUNDING, moments, refuted
from cmdp.posterior.prior import imagined_weight
from cmdp.run import Run

BURN_IN = 300  # sweeps to forget the first guess of the odds, when there are already counts
SPACING = 5  # sweeps between the draws of a sample, since successive ones are alike
LEAST_GAMMA = 1e-30  # a gamma of a tiny shape rounds to zero, which has no logarithm
OUTCOMES_A_STEP = 20  # a plan's work grows with the outcomes, so a large model plans less often


class Dice:
    """A :class:`~cmdp.posterior.Posterior`. It never reads the task's tables."""

    def __init__(self, task: Task, run: Run) -> None:
        self.task = task
        self.run = run
        self.structure: Structure = task.structure
        self.faces = telling_rolls(self.structure).T
        self.sampled = self.structure.even_odds[None]

    def hopeful(self, best: int, least: float) -> Draw:
        run, structure = self.run, self.structure
        sweeps = BURN_IN if "odds" not in run.memory and run.outcomes.any() else 1
        odds = run.remember("odds", structure.even_odds)
        odds[:] = self.gibbs(odds, sweeps, imagined_weight(run.rng), run.rng)[-1]
        chances = structure.chances(odds)
        unstated = self._unstated(np.arange(len(run.ranges)) == 0, (), run.rng)
        kernel = structure.first, structure.successors, chances
        return Draw(kernel, structure.means(chances) + unstated, {"odds": odds.copy()})

    def lasts(self, steps: float) -> tuple[float, None]:
        return max(steps / 2, min(len(self.run.outcomes) / OUTCOMES_A_STEP, self.run.t / 2)), None

    def sample(self, n: int) -> Sample:
        structure, rng = self.structure, np.random.default_rng(0)
        self.sampled = self.gibbs(structure.even_odds, BURN_IN + n * SPACING, 1, rng)[
            BURN_IN::SPACING
        ]
        weights = np.empty((n, len(structure.successors)), np.float32)
        means = np.empty((n, len(self.run.ranges), *structure.shape))
        for i, odds in enumerate(self.sampled):
            weights[i] = chances = structure.chances(odds)
            means[i] = structure.means(chances)
        low, high = (means + self._unstated(np.array([up]), (n,), rng) for up in (False, True))
        return Sample(structure.first, structure.successors, weights, low, high)

    def mean_kernel(self) -> Kernel:
        structure = self.structure
        return structure.first, structure.successors, structure.chances(self.sampled.mean(axis=0))

    def familiar(self) -> tuple[Mask, Mask]:
        return np.ones(self.task.n_states, bool), self.task.allowed

    def scarce(self, time: Floats) -> str:
        errors = self.sampled.std(axis=0)
        die = self.structure.dice[self.structure.die_of[errors.argmax()]]
        return f"the steps that roll the die {die!r} (odds known to {2 * errors.max():.2g})"

    def gibbs(self, odds: Floats, sweeps: int, alpha: float, rng: np.random.Generator) -> Floats:
        """(sweeps, F): the draws that follow ``odds``, which has an entry for each face."""
        structure, events, draws = self.structure, self.structure.events, []
        seen = np.bincount(structure.event_of, self.run.outcomes)
        for _ in range(sweeps):
            weights = events.data * structure.throw_chances(odds)[events.indices]
            counts = self.faces @ _deal(seen, events.indptr, weights, rng)
            odds = _normalised(rng.standard_gamma(alpha + counts) + LEAST_GAMMA, structure.die_of)
            draws.append(odds)
        return np.array(draws)

    def _unstated(self, upward: Mask, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """(*shape, 1 + M, S, A): by how much measured means exceed the step function's, or 0.

        One observation is imagined at each pair. It has the average excess of all pairs if that
        leans the way that ``upward`` (1 + M,) says, and otherwise none.
        """
        run, structure = self.run, self.structure
        stated = structure.means(run.outcomes / run.visits.clip(min=1).take(structure.pairs))
        wrong = refuted(np.array([stated, stated]), run)
        if not wrong.any():
            return np.zeros(1)
        means, variances = moments(run)
        excess = run.visits * (means - stated)
        usual = excess.sum(axis=(1, 2)) / run.visits.sum()
        imagined = np.where(upward == (usual > 0), usual, 0)[:, None, None]
        errors = np.sqrt(variances * (run.visits + 1)) * rng.standard_normal(shape + means.shape)
        return wrong[:, None, None] * (excess + imagined + errors) / (run.visits + 1)


def telling_rolls(structure: Structure) -> sparse.csr_array:
    """Sparse (T, F): the faces in each throw of each event, less the dice that it says nothing of.

    A *throw* is the faces that come up in one step, and an *event* is the throws that can lie
    behind one outcome. It says nothing of a die if its faces are as likely as ever, given the
    event. Guessing those rolls too would pin the odds to wherever the last guess had them.
    """
    events, die_of = structure.events, structure.die_of
    odds = _normalised(np.random.default_rng(0).uniform(1, 2, len(die_of)), die_of)  # any will do
    rolls = sparse.coo_array(events.multiply(structure.throw_chances(odds)) @ structure.throws)
    keys, group = np.unique(
        rolls.row.astype(int) * len(odds) + die_of[rolls.col], return_inverse=True
    )
    totals = np.bincount(group, rolls.data)
    gaps = np.bincount(group, np.abs(rolls.data / totals[group] - odds[rolls.col]))

    faces = sparse.coo_array(structure.throws[events.indices])
    event = np.repeat(np.arange(events.shape[0]), np.diff(events.indptr))[faces.row]
    faces.data = faces.data * np.isin(event * len(odds) + die_of[faces.col], keys[gaps > ROUNDING])
    return faces.tocsr()


def _normalised(weights: Floats, die_of: Ints) -> Floats:
    return weights / np.bincount(die_of, weights)[die_of]


@compiled
def _deal(counts: Floats, first: Ints, weights: Floats, rng: np.random.Generator) -> Floats:
    """(T,): deal each event's count out to its throws, at random by their ``weights`` (T,)."""
    dealt = np.zeros(len(weights))
    so_far = np.empty(len(weights))
    for event in range(len(counts)):
        left, begin, end, total = int(counts[event]), first[event], first[event + 1], 0.0
        for throw in range(begin, end if left else begin):
            so_far[throw] = total = total + weights[throw]
        for throw in range(end - 1, begin, -1):
            if left > 0 and weights[throw] > 0:
                dealt[throw] = rng.binomial(left, weights[throw] / so_far[throw])
                left -= int(dealt[throw])
        dealt[begin] = left
    return dealt
