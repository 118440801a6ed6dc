r"""The optimum of the occupancy LP, as a mixture of a few policies.

Without the budgets, the LP's vertices are the deterministic policies. So a small LP mixes the
policies found so far, its multipliers :math:`\lambda` price the costs, and policy iteration on
:math:`r - \lambda \cdot c` looks for a better one (Dantzig-Wolfe decomposition). When there is
none, the mixture is optimal. Each policy is evaluated from the start state, so the answer is right
for multichain models too, where the plain LP is not.

With many budgets and few states, it is quicker to start from the whole LP, as HiGHS solves it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Mask
from cmdp._engine.chains.markov import one_hot
from cmdp._engine.mixing import best_shares
from cmdp._engine.planning.gain import Search, Vertex
from cmdp._engine.planning.problem import Problem
from cmdp._engine.tolerances import (
    BUDGET_ROUNDING,
    COST_ROUNDING,
    OPTIMALITY,
    ROUNDING,
    SAME_AVERAGE,
)

_SECANT = 0.75  # its part in a trial price; the mixture's own makes the rest, and widens the search


@dataclass(frozen=True, eq=False)
class Mixture:
    """The best mixture within the budgets or, if there is none, the one that comes closest.

    Attributes:
        vertices: Its J policies, by falling share.
        shares: (J,).
        weights: (K,) the problem's goal, less the price of each cost.
        search: It holds a policy that is optimal for ``weights``, if the budgets can be met.
    """

    problem: Problem
    search: Search
    vertices: list[Vertex]
    shares: Floats
    weights: Floats

    @property
    def averages(self) -> Floats:
        """(K,): the average of each signal, less its offset."""
        return self.shares @ [vertex.averages for vertex in self.vertices]

    @property
    def sizes(self) -> Floats:
        """(K,): the size of each signal."""
        return self.shares @ [vertex.sizes for vertex in self.vertices]

    @property
    def means(self) -> Floats:
        """(K,): the average of each signal."""
        return self.averages + self.problem.offsets

    @property
    def multipliers(self) -> Floats:
        """(M,): the price of each cost."""
        return (self.problem.goal - self.weights)[1:]

    @property
    def feasible(self) -> bool:
        """Whether it meets the budgets."""
        return self.problem.affords(self.averages, self.sizes, BUDGET_ROUNDING)

    def occupancy(self, shares: Floats | None = None) -> Floats:
        """(R,): the share of time on each row, perhaps for other ``shares`` of the vertices."""
        occupancy = np.zeros(len(self.problem.choices.owner))
        for vertex, share in zip(
            self.vertices, self.shares if shares is None else shares, strict=True
        ):
            occupancy[vertex.used] += share * vertex.mass
        return occupancy

    def is_matched(self, averages: Floats, sizes: Floats, share: float) -> bool:
        """Whether ``averages`` do as well and keep the budgets, to within ``share``."""
        goal = self.problem.goal
        slack = share * self.problem.scale(0, (np.abs(goal) * self.sizes).max())
        return bool(goal @ (self.averages - averages) <= slack) and self.problem.affords(
            averages, sizes, share
        )

    def towards(self, goal: Floats) -> "Mixture":
        """The best mixture within the same budgets for another ``goal`` (K,), from this one."""
        problem = self.problem.but(goal=goal)
        if not problem.limited.size:
            return Mixture(problem, self.search, [self.search.best(goal)], np.ones(1), goal)
        at_same_prices = goal + self.weights - self.problem.goal
        return _Master(problem, self.search, list(self.vertices), at_same_prices).solve()

    def least_costs(self) -> Floats:
        """(M,): the least average of each cost, taken alone."""
        least = self.problem.offsets.copy()
        for k in range(1, len(least)):
            weights = -one_hot(k, len(least))
            if len(least) > 2:  # with one cost, the search for a mixture has just found its least
                self.search.begin(weights)
            least[k] += self.search.best(weights).averages[k]
        return least[1:]


def best_mixture(problem: Problem, usable: Mask | None = None, direct: bool = True) -> Mixture:
    """Solve the LP over the ``usable`` rows. Without ``direct``, each vertex is deterministic."""
    usable = np.ones(len(problem.choices.owner), bool) if usable is None else usable
    search = Search(problem.choices, problem.signals, problem.start, usable)
    weights = problem.weights(1, 0)
    search.begin(weights)
    if not problem.limited.size:
        return Mixture(problem, search, [search.best(weights)], np.ones(1), weights)
    first = search.vertex(weights)
    guess = _solve_directly(problem, search) if direct and _direct_is_quicker(problem) else None
    if guess is None:
        return _Master(problem, search, [first], weights).solve()
    vertex, weights = guess
    master = _Master(problem, search, [vertex, first], weights)
    return master.mixture(weights) if master.is_optimal_at(weights) else master.solve()


def mixed(problem: Problem, averages: Floats, budgets: Floats) -> tuple[Floats, Floats, bool]:
    """The best shares (J,) for policies with the ``averages`` (J, K), and the weights (K,).

    If no mixture keeps the ``budgets``, its greatest relative excess is made least instead, and the
    goal has no weight. That is the same LP, with one more policy that is under every budget by one
    unit, and is to be used as little as possible.
    """
    units = problem.units
    gains = np.column_stack([averages @ problem.goal, averages[:, problem.limited] - budgets])
    # The search starts from the least bad policy, since a penalty would drown the others' digits.
    order = np.argsort(-(gains[:, 1:] / units).max(axis=1, initial=-np.inf))
    limits = units, 0 * units, np.inf * units
    shares, weights = best_shares(gains[order], *limits)
    if not weights[0]:
        gains[:, 0] = 0
        shares, weights = best_shares(np.vstack([gains[order], np.append(-1, -units)]), *limits)
        weights[0] = 0
    shares = shares[np.argsort(order)]
    return shares / shares.sum(), problem.weights(weights[0], weights[1:]), bool(weights[0])


def best_alone(problem: Problem, weights: Floats) -> Vertex:
    """The best policy for the signals' sum with ``weights`` (K,), with no budgets."""
    return best_mixture(problem.but(goal=weights, limited=problem.limited[:0])).vertices[0]


def _direct_is_quicker(problem: Problem) -> bool:
    """The LP takes about S pivots, and column generation about M squared policies for M budgets."""
    budgets = len(problem.limited)
    return budgets > 3 and problem.choices.n_states <= max(6 * budgets**2, 200)


def _solve_directly(problem: Problem, search: Search) -> tuple[Vertex, Floats] | None:
    """SR of the plain LP's optimum, and its prices as weights (K,).

    If no policy meets the budgets, it minimises their greatest relative excess, and the goal has no
    weight. HiGHS's tolerances are absolute, and the plain LP ignores the start, so this is only a
    guess. Its policy is evaluated exactly, and the search accepts it or carries on from there.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    choices, units = problem.choices, problem.units
    signals = problem.signals[:, search.inside]
    outflow = choices.net_outflow()[:, search.inside]
    balance = sparse.block_array([[outflow, None], [np.ones_like(signals[:1]), np.zeros((1, 1))]])
    solve = partial(
        linprog,
        A_ub=np.column_stack([signals[problem.limited] / units[:, None], -np.ones(len(units))]),
        b_ub=problem.budgets / units,
        A_eq=balance,
        b_eq=one_hot(choices.n_states, choices.n_states + 1),
        options={"presolve": False},  # it finds little in dense budgets
    )
    reward, excess = np.append(problem.goal @ signals, 0), one_hot(-1, balance.shape[1])
    unit = problem.scale(0, np.median(np.abs(reward)))
    found = solve(-reward / unit, bounds=[(0, None)] * (len(reward) - 1) + [(0, 0)])
    goal = float(found.success)
    if not goal:
        found, unit = solve(excess), 1
    if not found.success:
        return None
    weights = problem.weights(goal, unit * (-found.ineqlin.marginals).clip(min=0) / units)
    flow = np.zeros(len(search.inside))
    flow[search.inside] = np.where(found.x > ROUNDING, found.x, 0)[:-1]
    policy = choices.in_proportion(flow, search.best(weights).policy())
    return Vertex.of(problem.run(policy)), weights


class _Master:
    """The vertices found so far, and their best mixture: first for the budgets, then the reward.

    The first ``vertices`` are taken to be best ``at`` those weights (K,).
    """

    def __init__(
        self, problem: Problem, search: Search, vertices: list[Vertex], at: Floats
    ) -> None:
        self.problem, self.search, self.vertices = problem, search, vertices
        self.averages = np.array([vertex.averages for vertex in vertices])
        self.sizes = np.array([vertex.sizes for vertex in vertices])
        self.found_at = np.tile(at, (len(vertices), 1))
        self.seems_smooth = search.choices.hints.law is not None
        self.budgets = problem.budgets
        self._mix()

    def solve(self) -> Mixture:
        """Add vertices while they help.

        Where the budgets leave no room, rounding may decide whether they are kept, or make their
        prices steep. They are then loosened by as much as rounding, and the search goes on.
        """
        for share in (ROUNDING, COST_ROUNDING / 2, 0):  # within what a budget may be passed by
            while (self.kept or not self.meets_budgets()) and self.add_better():
                pass
            found, rewards = self.mixture(self.weights), self.sizes @ np.abs(self.problem.goal)
            steep = ROUNDING * np.abs(self.weights) @ found.sizes > SAME_AVERAGE * rewards.max()
            if (self.kept and not steep) or not (share and found.feasible):
                break
            spent, room = np.array([found.averages, share * found.sizes])[:, self.problem.limited]
            self.budgets = np.maximum(self.budgets, spent) + room
            self._mix()
        return found

    def mixture(self, weights: Floats) -> Mixture:
        used = np.argsort(-self.shares)[: np.count_nonzero(self.shares)]
        vertices = [self.vertices[j] for j in used]
        return Mixture(self.problem, self.search, vertices, self.shares[used], weights)

    def meets_budgets(self) -> bool:
        return self.problem.affords(self.shares @ self.averages, self.shares @ self.sizes, 0)

    def add_better(self) -> bool:
        """Add a vertex that improves the mixture, if there is one."""
        weights, size = self.weights, self.shares @ self.sizes
        if not weights.any():
            return False
        bar = (self.averages @ weights - OPTIMALITY * self.sizes @ np.abs(weights)).max()
        for tried, vertex in self._offers():
            margin = 2 * OPTIMALITY * np.abs(weights) @ (size + vertex.sizes)
            if vertex.averages @ weights > bar + margin:
                self.vertices.append(vertex)
                self.found_at = np.vstack([self.found_at, tried])
                self.averages = np.vstack([self.averages, vertex.averages])
                self.sizes = np.vstack([self.sizes, vertex.sizes])
                self._mix()
                return True
        return False

    def _offers(self) -> Iterator[tuple[Floats, Vertex]]:
        """Vertices, with the weights that led to them. The last is optimal for the mixture's own.

        The mixture's prices close in slowly, as in bisection. In a large and well-connected model
        the costs vary almost smoothly with the prices, so the shares that interpolate the budgets
        also interpolate better prices, as in the secant method. Those come first, until they fail.
        """
        if self.seems_smooth and self.weights[0] and self.found_at[self.shares > 0, 0].all():
            trial = _SECANT * self.shares @ self.found_at + (1 - _SECANT) * self.weights
            yield trial, next(self.search.climb(trial))
            self.seems_smooth = False
        for vertex in self.search.climb(self.weights):
            yield self.weights, vertex

    def is_optimal_at(self, weights: Floats) -> bool:
        """Whether the dual function at ``weights`` shows that no other vertex is needed."""
        problem, prices = self.problem, -weights[self.problem.limited]
        dual = self.search.best(weights).averages @ weights + prices @ problem.budgets
        averages, sizes = self.shares @ self.averages, self.shares @ self.sizes
        error = SAME_AVERAGE * np.abs(weights) @ sizes
        if weights[0] == 0:
            return bool(dual < -error and dual + prices @ problem.overspent(averages) <= error)
        affords = problem.affords(averages, sizes, SAME_AVERAGE)
        return affords and bool(averages @ problem.goal >= dual - error)

    def _mix(self) -> None:
        self.shares, self.weights, self.kept = mixed(self.problem, self.averages, self.budgets)
