r"""Noticing that the system has changed, by comparing old counts with new.

The run's tallies are kept at a few past times, the *marks*, spaced geometrically. A pair's
*signals* are its reward, each cost, and whether it led to each next state. If nothing has changed,
a signal's sum since a mark strays from its fair share by some D, with variance V, in steps of at
most b. The Bayes factor for a change, with Bernstein's allowance for rare large steps, is

.. math:: F = \sqrt{\frac{b^2}{b^2 + V}}\; \exp \frac{D^2}{2\,(b^2 + V + b\,|D| / 3)}.

Average F over a pair's signals, and let each pair have changed with probability 1/2. The evidence
is then the sum over pairs of :math:`\log((1 + F) / 2)`.
"""

import math

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import compiled, helper
from cmdp.model import Task
from cmdp.posterior.payoffs import ROUNDING
from cmdp.run import Run

ALARM = 10.0  # odds of 22,000 to one, since a run makes thousands of comparisons
ENTRIES_A_STEP = 20  # a look's work grows with the tallies, so a large model is looked at less
TALLIES = ("visits", "totals", "squares", "counts", "outcomes")


def forget_if_changed(task: Task, run: Run) -> None:
    """Drop the steps before a change from the run's statistics, or else add a mark.

    What the learner itself has played and paid stays as it is, and so its debt does.
    """
    times = run.memory.get("marks", np.zeros(0))
    entries = len(run.memory.get("places/counts", ())) + run.visits.size
    if len(times) and run.t - times[-1] < max(math.sqrt(run.t) / 2, entries / ENTRIES_A_STEP):
        return
    tried, steps, outcomes = (
        (x.ravel() > 0).nonzero()[0] for x in (run.visits, run.counts, run.outcomes)
    )
    payoffs = np.add.outer(len(run.ranges) * tried, np.arange(len(run.ranges))).ravel()
    places = dict(zip(TALLIES, (tried, payoffs, payoffs, steps, outcomes), strict=True))
    marks = {name: _with_present(run, name, places[name], len(times)) for name in TALLIES}
    times = np.concatenate([times, [run.t]])

    moves, pairs = marks["counts"], steps // task.n_states
    if not run.counts.size:
        moves, pairs = marks["outcomes"], task.structure.pairs[outcomes]
    sums = marks["visits"], marks["totals"], marks["squares"][-1]
    evidence = _evidence(*sums, run.ranges, moves, tried.searchsorted(pairs))
    if evidence.max() > ALARM:
        _forget(run, places, {name: marks[name][evidence.argmax()] for name in TALLIES})
        return

    # A mark goes once its neighbours are closer together than the later one is to the present.
    crowded = (times[2:] - times[:-2] < run.t - times[2:]).nonzero()[0]
    kept = (np.arange(len(times)) != (1 + crowded[0] if len(crowded) else -1)).nonzero()[0]
    run.memory["marks"] = times[kept]
    for name in TALLIES:
        run.memory[f"places/{name}"] = places[name]
        run.memory[f"marks/{name}"] = marks[name].take(kept, axis=0)


def _with_present(run: Run, name: str, places: Ints, n_marks: int) -> Floats:
    """A tally's entries at these flat ``places``, with a row for each mark and one for now."""
    rows = np.zeros((n_marks + 1, len(places)))
    if n_marks:
        before = run.memory[f"places/{name}"]
        columns = slice(None) if len(before) == len(places) else places.searchsorted(before)
        rows[:-1, columns] = run.memory[f"marks/{name}"]
    rows[-1] = getattr(run, name).take(places)
    return rows


def _forget(run: Run, places: dict[str, Ints], old: dict[str, Floats]) -> None:
    played, paid = run.played, run.paid
    for name in TALLIES:
        getattr(run, name).ravel()[places[name]] -= old[name]
    run.logged_visits += run.played - played
    run.logged_payoffs += run.paid - paid
    run.memory["marks"] = np.zeros(0)
    run.changes.append(run.t)


@compiled
def _evidence(
    visits: Floats, totals: Floats, squares: Floats, ranges: Floats, moves: Floats, pairs: Ints
) -> Floats:
    """(K,) for each mark, from the tallies of the tried pairs up to it. The last mark is now.

    ``moves`` counts each distinct step, and ``pairs`` says whose it is.
    """
    now, K = len(visits) - 1, len(ranges)
    evidence, signals = np.zeros(now + 1), np.zeros(visits.shape[1])
    for pair in pairs:
        signals[pair] += 1
    for mark in range(now):
        factors = np.zeros(len(signals))
        for c in range(len(squares)):
            pair, k = c // K, c % K
            counts = visits[mark, pair], visits[now, pair], totals[mark, c], totals[now, c]
            factors[pair] += _factor(*counts, squares[c], ranges[k, 1] - ranges[k, 0])
        for c in range(len(pairs)):
            pair = pairs[c]
            counts = visits[mark, pair], visits[now, pair], moves[mark, c], moves[now, c]
            factors[pair] += _factor(*counts, moves[now, c], 1.0)
        for pair in range(len(signals)):
            evidence[mark] += math.log((1 + factors[pair] / (K + signals[pair])) / 2)
    return evidence


@helper
def _factor(m: float, n: float, early: float, total: float, square: float, width: float) -> float:
    """F, for a signal whose first m of n steps sum to ``early``, and whose range has this width."""
    scatter = square - total * total / n
    if m == 0 or m == n or scatter <= ROUNDING * square:
        return 1.0
    D = abs(early - total * m / n)
    V = scatter * m * (n - m) / (n * (n - 1))
    b = min(width, math.sqrt(scatter))
    return b / math.sqrt(b * b + V) * math.exp(D * D / (2 * (b * b + V + b * D / 3)))
