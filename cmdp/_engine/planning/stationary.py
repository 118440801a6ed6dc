r"""One stationary policy that earns what a mixture earns: checked, and quick if possible.

In a unichain model :math:`SR(\mu)` does, which plays each action in proportion to its occupancy.
Otherwise :math:`SR(\mu)` can have several closed classes, and each must get its share of the time:
by a random choice on the way in, or by rare trips between them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Ints, Mask
from cmdp._engine.chains.markov import Chain
from cmdp._engine.chains.structure import Components, head_for, reached_from
from cmdp._engine.planning.bias import best_way_in, bias_optimal, excess_over_gain, keeps_gain
from cmdp._engine.planning.direct import net_outflow
from cmdp._engine.planning.gain import Vertex
from cmdp._engine.planning.lp import Mixture, best_alone, best_mixture
from cmdp._engine.planning.policy_iteration import Policy
from cmdp._engine.planning.problem import LongRun
from cmdp._engine.planning.trips import with_trips
from cmdp._engine.tolerances import LONG_SETTLING, NO_MASS, PLAN_ERROR, SAME_AVERAGE

_MUCH_SOONER = 100  # a slow policy gives way to a later, less exact one that is this much quicker
_TIED_SOLVES = 200  # at most, in search of a tied optimum that needs no memory,
_TIED_MOVES = 50_000  # and only so many that they hold this number of moves together
_GREATEST_LOSS = 1e6  # times the usual loss on the way in: enough to shun a row, and safe in an LP
_HURRY = 1e-3  # the charge for each step on the way in, which breaks ties


class Candidate(NamedTuple):
    """The long run of SR(``flow``), for an occupancy (R,), with some policy off its support."""

    mixture: Mixture
    flow: Floats
    run: LongRun


def _candidates(mixture: Mixture) -> Iterator[Candidate]:
    """Stationary policies for a mixture, those that do best on the way first."""
    problem, search = mixture.problem, mixture.search
    alone = len(mixture.vertices) == 1

    @cache
    def best() -> LongRun:
        rows, chain = bias_optimal(search, mixture.weights, among_ties=alone)
        return problem.run(problem.choices.by_row(rows), chain)

    if alone and mixture.is_matched(best().averages, best().sizes, SAME_AVERAGE):
        yield Candidate(mixture, best().occupancy, best())
    yield from _entered_at_best(mixture, mixture.occupancy(), best)

    runs = [_polished(mixture, vertex.policy()) for vertex in mixture.vertices]
    mixture = replace(mixture, vertices=[Vertex.of(run) for run in runs])
    yield _entered_on_average(mixture, mixture.occupancy(), mixture.shares)
    yield from (Candidate(mixture, run.occupancy, run) for run in runs)

    flows, linked = [mixture.occupancy()], with_trips(mixture)
    if linked is not None:
        yield from _entered_at_best(mixture, linked[0], best)
        yield _entered_on_average(mixture, *linked)
        flows.append(linked[0])
    for flow in flows:
        yield from _routed(mixture, flow)


def _polished(mixture: Mixture, policy: Floats) -> LongRun:
    """A vertex's ``policy`` (R,) with the best way in to the same averages, and an exact law.

    If the vertices keep to places far apart, SR's division of the time depends on the rare states.
    """
    choices, rows = mixture.problem.choices, np.flatnonzero(policy)
    run = mixture.problem.run(policy)
    if len(rows) == choices.n_states:
        rows, chain = best_way_in(mixture.search, Policy(rows, run.chain), mixture.weights)
        run = mixture.problem.run(choices.by_row(rows), chain)
    run.chain.sharpen()
    return run


def _played(mixture: Mixture, flow: Floats, uses: Floats) -> Candidate:
    """SR(flow), SR(uses) on the way to it, and the first vertex's policy everywhere else."""
    problem, in_proportion = mixture.problem, mixture.problem.choices.in_proportion
    way_in = in_proportion(uses, mixture.vertices[0].policy())
    return Candidate(mixture, flow, problem.run(in_proportion(flow, way_in)))


def _support(mixture: Mixture, flow: Floats) -> Mask:
    return mixture.problem.choices.by_state(flow) > NO_MASS


def _entered_at_best(
    mixture: Mixture, flow: Floats, best: Callable[[], LongRun]
) -> Iterator[Candidate]:
    """SR(flow) with the ``best`` way in, unless the way in must draw lots between components."""
    search, support = mixture.search, _support(mixture, flow)
    home = search.component[search.choices.owner]
    ends = [np.bincount(home[v.used], v.mass, search.count) for v in mixture.vertices]
    if np.ptp(ends, axis=0).max() <= PLAN_ERROR:
        yield _played(mixture, flow, flow if support.all() else best().policy)


def _entered_on_average(mixture: Mixture, flow: Floats, shares: Floats) -> Candidate:
    """SR(flow), entered as the vertices enter it on average."""
    choices, uses = mixture.problem.choices, np.zeros(len(flow))
    for share, vertex in zip(shares, mixture.vertices, strict=True):
        outside = vertex.policy() * ~_support(mixture, flow)[choices.owner]
        visits = Chain(choices.mix(outside), choices.hints).visits(mixture.problem.start)[0]
        uses += share * visits[choices.owner] * outside
    return _played(mixture, flow, uses)


def _routed(mixture: Mixture, flow: Floats) -> Iterator[Candidate]:
    """SR(flow), with a way in that gives each closed class its mass, if there is one.

    An LP finds the expected uses of each row on the way (Hordijk and Kallenberg, 1979). Only rows
    that lose no gain, and from which the support is sure to be met, can serve.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    search, weights, policy = mixture.search, mixture.weights, mixture.search.policy()
    choices, start = search.choices, search.start
    usable = search.usable & keeps_gain(search, policy, weights)
    usable = head_for(choices, usable, _support(mixture, flow))[1]
    rows = np.flatnonzero(usable & reached_from(choices.mix(usable), start > 0)[choices.owner])
    if not rows.size:
        return
    label = Components.of(choices.mix(flow)).label
    merge = sparse.csr_array((np.ones(len(label)), (label, np.arange(len(label)))))
    loss = -excess_over_gain(search, policy, weights).excess[rows]
    if loss.any():
        loss /= np.median(np.abs(loss[loss != 0]))  # HiGHS needs a scale
    found = linprog(
        loss.clip(min=0, max=_GREATEST_LOSS) + _HURRY,
        A_eq=merge @ net_outflow(choices)[:, rows],
        b_eq=merge @ (start - choices.by_state(flow)),
    )
    if found.success:
        yield _played(mixture, flow, np.bincount(rows, found.x.clip(min=0), len(flow)))


class Play(NamedTuple):
    """The policy SR(``flow``), which follows ``elsewhere`` where that has no mass. All are (S, A).

    Attributes:
        occupancy: The optimum's, if the policy's differs from it only by rare trips; else its own.
        long_settling: Its settling time if that is long, or else 0.
    """

    flow: Floats
    elsewhere: Floats
    occupancy: Floats
    long_settling: float


def stationary_play(optimum: Mixture) -> Play | None:
    """A stationary policy that earns the ``optimum`` and keeps the budgets, to within PLAN_ERROR.

    It is the first one found that settles quickly, or else one of the quickest.
    """
    found, settling_time = None, np.inf
    for mixture in _tied_with(optimum):
        for candidate in _candidates(mixture):
            run = candidate.run
            if optimum.is_matched(run.averages, run.sizes, PLAN_ERROR):
                if not run.is_slow:
                    return _play(candidate)
                if found is None or run.settling_time < settling_time / _MUCH_SOONER:
                    found, settling_time = _play(candidate), run.settling_time
        if found is not None:
            # Under a discount, a gain within the tolerance is not worth a long wait.
            impatient = optimum.problem.discounted(1 - 10 / LONG_SETTLING)
            run = optimum.problem.run(best_alone(impatient, optimum.weights).policy()[:-1])
            serves = optimum.is_matched(run.averages, run.sizes, PLAN_ERROR) and not run.is_slow
            return _play(Candidate(optimum, run.occupancy, run)) if serves else found
    return None


def deterministic(optimum: Mixture) -> tuple[Ints, Floats]:
    """The optimum as deterministic policies (J, S), and their shares (J,)."""
    policies = np.array([vertex.policy() for vertex in optimum.vertices])
    if not np.isin(policies, (0, 1)).all():
        return deterministic(best_mixture(optimum.problem, direct=False))
    actions = [optimum.problem.table(policy).argmax(axis=1) for policy in policies]
    return np.array(actions), optimum.shares


def _play(candidate: Candidate) -> Play:
    mixture, flow, run = candidate
    table, occupancy = mixture.problem.table, mixture.occupancy()
    same_averages = np.abs(run.averages - mixture.averages) <= PLAN_ERROR * mixture.sizes
    if not same_averages.all() or np.abs(run.occupancy - occupancy).sum() > 10 * PLAN_ERROR:
        occupancy = run.occupancy
    return Play(
        table(flow),
        table(run.policy),
        mixture.problem.shares(occupancy),
        run.is_slow and run.settling_time,
    )


def _tied_with(optimum: Mixture) -> Iterator[Mixture]:
    """``optimum``, and then the optima that avoid a row that divides one."""
    yield optimum
    problem, waiting = optimum.problem, [optimum]
    tried: set[bytes] = set()
    solves = min(_TIED_SOLVES, _TIED_MOVES // (1 + len(problem.choices.moves.to)))
    for mixture in waiting:
        used = np.sum([vertex.policy() for vertex in mixture.vertices], axis=0) > 0
        divided = problem.choices.by_state(used)[problem.choices.owner] > 1
        for row in np.flatnonzero(used & divided):
            usable = mixture.search.usable.copy()
            usable[row] = False
            if len(tried) >= solves:
                return
            if usable.tobytes() not in tried:
                tried.add(usable.tobytes())
                other = best_mixture(problem, usable)
                if optimum.is_matched(other.averages, other.sizes, SAME_AVERAGE):
                    waiting.append(other)
                    yield other
