"""Trips between the closed classes that share an end component, so that one run sees them all.

A round trip has an occupancy that balances the flows, as the optimum does. So any blend of the two
is the stationary law of its own SR policy. The trips get as much of the time as the tolerance
allows, since the more there are, the sooner a run settles.
"""

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.chains.moves import best_of, in_turn
from cmdp._engine.planning.lp import Mixture, mixed
from cmdp._engine.planning.policy_iteration import cheapest_way
from cmdp._engine.tolerances import NO_MASS, TRAVEL_LOSS

_HURRY = 1e-4  # the charge for a step of a trip, as a share of the reward: it only breaks ties
_MOST_TRAVEL = 0.5  # the share of time on trips, where they lose nothing


def with_trips(mixture: Mixture) -> tuple[Floats, Floats] | None:
    """The occupancy (R,) with trips, and the shares (J,) that pay for them within the budgets.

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
    return np.where(usable, loss + _HURRY * unit * burden, np.inf)
