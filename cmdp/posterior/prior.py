r"""BudgetedPSRL's prior for a row of the transition table: one imagined step.

Pretend that each pair was played :math:`\alpha` more times than it was, and that those plays landed
by a distribution B. With N the counts of the real steps, the row is drawn from

.. math:: \text{Dirichlet}\big(\text{sharpness} \cdot (N + \alpha B)\big).

So an untried row is wholly imagined, and a row tried 100 times is about 1% imagined. Call
:math:`s' - s` a step's *move*. Then

.. math:: B = \rho\, (\text{the action's moves, wherever it was tried})
          + (1 - \rho)\, (\tfrac12\, \text{the best state} + \tfrac12\, \text{any state}).

- Copied moves let the rows inform one another. If sending has shortened a queue by one wherever it
  was tried, it probably does so at a length not yet seen, and nobody need go there to find out.
- The best state is the one that the last plan valued most. The hope of landing there makes a seldom
  tried action worth trying.
- Any state keeps every landing possible.
- The *regularity* :math:`\rho` is the share of the steps seen that look like copies. It is near 1
  on a queue, and near 0 if the states' numbers mean nothing.
- The weight :math:`\alpha = 3 U^2`, with U uniform, is drawn afresh for each plan. Where it is
  small, an untried row is nearly deterministic, as many real ones are.

With :math:`\rho = 0.8`, an action not yet tried in this state copies a move 8 times in 10, reaches
the best state once, and lands anywhere once. :func:`imagined_weight` draws :math:`\alpha`,
:func:`imagined_step` makes B, and :func:`draw_rows` draws the rows. ``Rows.hopeful`` calls the
three in turn. The learner supplies ``best``, ``sharpness`` (2 by default) and ``least`` (1 over the
steps that the episode is to last).
"""

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import compiled, helper
from cmdp.posterior import Kernel
from cmdp.run import Run

GREATEST_WEIGHT = 3.0  # of the imagined step, in observations; its mean is then 1
COPIES = 4  # moves that stand for all of an action's moves, which keeps a row sparse
LANDINGS = 2  # states that stand for any state
FITTING_ROUNDS = 10  # of expectation maximisation, which by then has two digits

Seen = tuple[Ints, Ints, Floats]  # each step's pair s*A + a, in order, its next state and its count


def steps_seen(run: Run) -> Seen:
    """The distinct steps in ``run.counts``."""
    places = (run.counts.ravel() > 0).nonzero()[0]
    return places // len(run.counts), places % len(run.counts), run.counts.ravel()[places]


def imagined_weight(rng: np.random.Generator) -> float:
    """A draw of alpha."""
    return GREATEST_WEIGHT * (1 - rng.random()) ** 2


def imagined_step(
    seen: Seen, visits: Floats, best: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """B, as the K states (S*A, K) on which it may land, the ``best`` first, and their chances."""
    S, A = visits.shape
    rho = regularity(seen, S, A)
    landings = np.full((S * A, 1 + LANDINGS + COPIES), best)
    landings[:, 1:-COPIES] = S * rng.random((S * A, LANDINGS))  # any state
    landings[:, -COPIES:] = copied_steps(seen, visits, rng.random((S, A)))
    to_best, to_any, copied = (1 - rho) / 2, (1 - rho) / 2 / LANDINGS, rho / COPIES
    return landings, np.array([to_best] + [to_any] * LANDINGS + [copied] * COPIES)


@compiled
def regularity(seen: Seen, n_states: int, n_actions: int) -> float:
    """The share of the distinct steps seen that copy a move of the same action in another state.

    The others are taken to land on a state chosen uniformly. The share maximises the likelihood of
    each step given all the others, with one imagined step of each kind. Each round asks how likely
    each step is to be a copy, at the last round's share, and takes the average as the next.
    """
    distinct = len(seen[0])
    repeats = _tally_moves(seen, np.ones(distinct), n_states, n_actions)
    share = 0.5
    for _ in range(FITTING_ROUNDS):
        copies = 0.0
        for row in repeats:
            others = max(row.sum() - 1, 1)
            for times in row:
                if times > 1:
                    as_copy = share * (times - 1) / others
                    copies += times * as_copy / (as_copy + (1 - share) / n_states)
        share = (copies + 1) / (distinct + 2)
    return share


@compiled
def copied_steps(seen: Seen, visits: Floats, luck: Floats) -> Ints:
    """(S*A, COPIES): where evenly spaced quantiles of the action's moves lead from each state.

    Each tried state has an equal say, and ``luck`` (S, A), uniform on [0, 1), places the quantiles.
    An action never tried in any state stays put, and so does a move past either end.
    """
    S, A = visits.shape
    pairs, _, counts = seen
    frequencies = np.empty(len(counts))
    for q in range(len(counts)):
        frequencies[q] = counts[q] / visits[pairs[q] // A, pairs[q] % A]
    tally, landings = _tally_moves(seen, frequencies, S, A), np.empty((S * A, COPIES), np.int64)
    for a in range(A):
        below = np.cumsum(tally[a])
        for s in range(S):
            for k in range(COPIES):
                move = np.searchsorted(below, below[-1] * (k + luck[s, a]) / COPIES) - S
                landings[s * A + a, k] = s + move if 0 <= s + move < S else s
    return landings


@helper
def _tally_moves(seen: Seen, weights: Floats, n_states: int, n_actions: int) -> Floats:
    """(A, 2S): the total weight of the steps seen, at [action, S + move]."""
    pairs, successors, _ = seen
    tally = np.zeros((n_actions, 2 * n_states))
    for q in range(len(weights)):
        s, a = divmod(pairs[q], n_actions)
        tally[a, n_states + successors[q] - s] += weights[q]
    return tally


@compiled
def draw_rows(
    seen: Seen,
    landings: Ints,
    weights: Floats,
    sharpness: float,
    least: float,
    rng: np.random.Generator,
) -> Kernel:
    """Dirichlet rows, from the steps seen and from ``weights`` (K,) on the ``landings`` (S*A, K).

    A Dirichlet row is a row of gamma variables, normalised. A gamma of small shape k rounds to
    zero, so it is drawn as one of shape k + 1 times exp(-E / k), with E exponential. An imagined
    gamma is left out if it is below ``least`` times the sum of the row's entries before it. The
    best state comes first, so an untried row keeps it.
    """
    pairs, successors, counts = seen
    first = np.zeros(len(landings) + 1, np.uint32)
    columns = np.empty(len(counts) + landings.size, np.uint32)
    chances = np.empty(len(columns))
    exponents = np.empty(len(weights))
    q = end = 0
    for pair in range(len(landings)):
        total = 0.0
        while q < len(counts) and pairs[q] == pair:
            columns[end] = successors[q]
            chances[end] = rng.standard_gamma(sharpness * counts[q])
            total += chances[end]
            q, end = q + 1, end + 1
        for k in range(len(weights)):
            exponents[k] = -rng.standard_exponential() / (sharpness * weights[k])
        top = 0.0 if total else exponents.max()  # or all of an untried row could round to zero
        for k in range(len(weights)):
            gamma = rng.standard_gamma(sharpness * weights[k] + 1) * np.exp(exponents[k] - top)
            if gamma > least * total:
                columns[end] = landings[pair, k]
                chances[end] = gamma
                total += gamma
                end += 1
        for entry in range(first[pair], end):
            chances[entry] /= total
        first[pair + 1] = end
    return first, columns[:end], chances[:end]
