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
from cmdp._engine.chains.moves import best_of, in_turn
from cmdp._engine.chains.structure import Components, head_for, reached_from
from cmdp._engine.planning.bias import best_way_in, bias_optimal, excess_over_gain, keeps_gain
from cmdp._engine.planning.gain import Vertex
from cmdp._engine.planning.lp import Mixture, best_alone, best_mixture, mixed
from cmdp._engine.planning.policy_iteration import Policy, cheapest_way
from cmdp._engine.planning.problem import LongRun
from cmdp._engine.tolerances import LONG_SETTLING, NO_MASS, PLAN_ERROR, SAME_AVERAGE, TRAVEL_LOSS

_MUCH_SOONER = 100  # a slow policy gives way to a later, less exact one that is this much quicker
_TIED_SOLVES = 200  # at most, in search of a tied optimum that needs no memory,
_TIED_MOVES = 50_000  # and only so many that they hold this number of moves together
_GREATEST_LOSS = 1e6  # times the usual loss on the way in: enough to shun a row, and safe in an LP
_HURRY = 1e-3  # the charge for each step on the way in, which breaks ties
_TRIP_HURRY = 1e-4  # the same on a trip, as a share of the reward
_MOST_TRAVEL = 0.5  # the share of time on trips, where they lose nothing


class Candidate(NamedTuple):
    """The long run of SR(``flow``), for an occupancy (R,), with some policy off its support."""

    mixture: Mixture
    flow: Floats
    run: LongRun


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

    flows, linked = [mixture.occupancy()], _with_trips(mixture)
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
        A_eq=merge @ choices.net_outflow()[:, rows],
        b_eq=merge @ (start - choices.by_state(flow)),
    )
    if found.success:
        yield _played(mixture, flow, np.bincount(rows, found.x.clip(min=0), len(flow)))


def _with_trips(mixture: Mixture) -> tuple[Floats, Floats] | None:
    """The occupancy (R,) with trips, and the shares (J,) that pay for them within the budgets.

    A round trip between closed classes has an occupancy that balances the flows, as the optimum
    does. So any blend of the two is the stationary law of its own SR policy. The trips get as much
    of the time as the tolerance allows, since the more there are, the sooner a run settles.

    It is ``None`` if no end component has two places to visit.
    """
    problem, search = mixture.problem, mixture.search
    home = search.component[problem.choices.owner]
    stops = _stops(mixture)
    if not stops.size:
        return None
    tour = _round_trips(mixture, stops)
    toured = np.bincount(home[tour > 0], minlength=search.count) > 0
    changes = np.zeros((len(mixture.vertices), len(tour)))
    for change, vertex in zip(changes, mixture.vertices, strict=True):
        moved = vertex.mass * toured[home[vertex.used]]
        change += tour * np.bincount(home[vertex.used], moved, search.count)[home]
        change[vertex.used] -= moved
    averages = np.array([vertex.averages for vertex in mixture.vertices])
    effects, travel = changes @ problem.signals.T, _MOST_TRAVEL
    while travel > NO_MASS:
        blended = averages + travel * effects
        shares = mixed(problem, blended, problem.budgets)[0]
        if mixture.is_matched(shares @ blended, mixture.sizes, TRAVEL_LOSS):
            return mixture.occupancy(shares) + travel * shares @ changes, shares
        travel /= 8 if travel > TRAVEL_LOSS**2 else 1e6
    return None


def _stops(mixture: Mixture) -> Ints:
    """Each vertex's heaviest state in each end component, where the vertices differ in that."""
    search, heaviest = mixture.search, []
    for vertex in mixture.vertices:
        states = search.choices.owner[vertex.used]
        best = best_of(vertex.mass, search.component[states], search.count)
        heaviest.append(states[best[best >= 0]])
    stops = np.unique(np.concatenate(heaviest))
    return stops[np.bincount(search.component[stops])[search.component[stops]] > 1]


def _round_trips(mixture: Mixture, stops: Ints) -> Floats:
    """(R,): in each end component, the occupancy of the cheapest tour of its ``stops``."""
    choices, component = mixture.search.choices, mixture.search.component
    cost, uses = _trip_costs(mixture), np.zeros(len(choices.owner))
    turns = in_turn(stops, component[stops])
    for here, there in zip(turns, turns[1:] + turns[:1], strict=True):
        leaving, target = np.zeros(choices.n_states), np.zeros(choices.n_states, bool)
        leaving[here], target[there] = 1, True
        rows, chain = cheapest_way(choices, cost, target)[0]
        uses += choices.by_row(rows, chain.visits(leaving)[0])
    home = component[choices.owner] + 1
    return uses / np.maximum(np.bincount(home, uses), 1)[home]


def _trip_costs(mixture: Mixture) -> Floats:
    """(R,): what a row loses of the Lagrangian, plus a small charge for its time and its costs."""
    problem, search = mixture.problem, mixture.search
    home = search.component[problem.choices.owner]
    signal, occupancy = mixture.weights @ problem.signals, mixture.occupancy()
    mass = np.bincount(home + 1, occupancy)[home + 1]
    usable = search.inside & (mass > 0)
    loss = np.bincount(home + 1, occupancy * signal)[home + 1] / np.where(usable, mass, 1) - signal
    burden = np.ones(len(loss))
    for k, budget in zip(problem.limited, problem.budgets, strict=True):
        size = abs(budget) + mixture.sizes[k]
        if size > 0:
            burden += problem.signals[k].clip(min=0) / size
        else:
            usable &= problem.signals[k] <= 0
    unit = problem.scale(0, float(np.abs(mixture.weights) @ mixture.sizes))
    return np.where(usable, loss + _TRIP_HURRY * unit * burden, np.inf)
