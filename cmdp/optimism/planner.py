r"""The optimistic step: one LP over occupancies and plausible kernels together.

.. math:: \max_{\mu,\ p' \in \text{box}} r \cdot \mu \quad\text{such that}\quad
          c_i \cdot \mu \le c_i^{ub}, \quad \mu \text{ is stationary for } p'.

:mod:`~cmdp.optimism.lifted` writes it out in full. A learner solves it thousands of times for boxes
that barely move, so the planner starts each solve from the last.
"""

from typing import Any

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import compiled
from cmdp._engine.tolerances import NO_MASS
from cmdp.optimism.confidence import Box, best_row, box_bounds, inner_maximum, shaped
from cmdp.optimism.lifted import HIGHS_ZERO, checked_tables, lifted_program
from cmdp.optimism.simplex import ARTIFICIAL, INFEASIBLE, OVERSHOOT, UNSURE, simplex

# A price on costs that picks the cheapest optimum: far above the 1e-8 to which an answer is
# checked, yet too small to see.
TIE_BREAKING_PRICE = 1e-6

_LINPROG_INFEASIBLE = 2
_OTHER_SIZE = "the planner's warm start is for a task of another size"


class Planner:
    """Solves the optimistic LP for a sequence of boxes, each from the last solution.

    A known kernel p is the box ``Box(p, p)``, which gives the plain occupancy LP. The optimum is
    over all stationary occupancies, wherever a run starts. Its constraints and its duality gap are
    checked to 1e-8.

    Args:
        task: Its ``rewards``, ``costs``, ``budgets`` and ``allowed``, with rewards and costs that
            span about 1, as in ``task.unit``.
        thrift: A price on every cost: the objective is the reward less ``thrift`` times the sum of
            the costs. A tiny value, such as 1e-6, picks the cheapest of several optima.
        fine: The price of overspending: the reward lost for each unit by which a budget is
            exceeded. The default, ``inf``, makes the budgets hard limits.
        memory: Where to keep the warm start. Given ``run.memory``, it is saved with the run, and a
            new planner on that memory goes on exactly as this one would.

    Attributes:
        budgets: (M,) may be changed in place between solves.
    """

    def __init__(
        self, task: Any, thrift: float = 0.0, fine: float = np.inf, memory: Any = None
    ) -> None:
        self.thrift, self.fine = thrift, fine
        self._box: Box | None = None
        self._size = np.shape(task.costs)
        self._load(task)
        M, S, A = self._size
        # All that one solve passes to the next is the simplex method's basis, in three arrays.
        memory = {} if memory is None else memory
        ranking = np.argsort(-self._offered.max(axis=1), kind="stable")
        self._basis = memory.setdefault("planner_basis", self._greedy_basis())
        self._rankings = memory.setdefault("planner_rankings", np.tile(ranking, (S + M, 1)))
        self._duals = memory.setdefault("planner_duals", np.zeros(S + M))
        self._mass = np.zeros(S + M)
        if not (
            self._basis.shape == self._duals.shape == (S + M,)
            and self._rankings.shape == (S + M, S)
            and ARTIFICIAL <= self._basis.min() <= self._basis.max() < S * A + 2 * M
            and (np.sort(self._rankings) == np.arange(S)).all()
        ):
            raise ValueError(_OTHER_SIZE)

    def _load(self, task: Any) -> None:
        rewards, costs, budgets = checked_tables(
            task.rewards, task.costs, task.budgets, task.allowed
        )
        if costs.shape != self._size:
            raise ValueError(_OTHER_SIZE)
        self.task, self.budgets, M = task, budgets, len(budgets)
        self._offered = rewards - self.thrift * costs.sum(axis=0)
        # The pairs are followed by each budget's slack, and then by its overdraft.
        self._objective = np.append(self._offered, [0] * M + [-self.fine] * M)
        self._costs = np.hstack([costs.reshape(M, rewards.size), np.eye(M), -np.eye(M)])

    def _greedy_basis(self) -> Ints:
        M, S, A = self._size
        return np.append(np.arange(S) * A + self._offered.argmax(axis=1), S * A + np.arange(M))

    def solve(self, box: Box, task: Any = None) -> Floats | None:
        """The optimal occupancy (S, A), or ``None`` if the budgets cannot be met.

        A new ``task``, of the same size, replaces the rewards, costs and budgets from now on.
        """
        if task is not None and task is not self.task:
            self._load(task)
        M, S, A = self._size
        self._bounds, budgets = box_bounds(box, (S, A, S)), shaped("budgets", self.budgets, (M,))
        self._box, mu = box, np.zeros((S, A))
        self._rescued: Floats | None = None
        problem = *self._bounds, self._objective, self._costs, budgets
        for from_scratch in (False, False, True, False):  # each attempt inverts its basis afresh
            if from_scratch:
                self._basis[:] = self._greedy_basis()
            status = simplex(*problem, self._basis, self._rankings, self._mass, self._duals, mu)
            if status != UNSURE:
                return None if status == INFEASIBLE else mu
        return self._rescue(budgets)

    def _rescue(self, budgets: Floats) -> Floats | None:
        """Solve the lifted LP, for want of a certified answer."""
        from scipy.optimize import linprog  # slow to import, and seldom needed

        M, S, A = self._size
        costs = self._costs[:, : S * A]
        program = lifted_program(*self._bounds, self._offered, costs, budgets, self.fine)
        found = linprog(**program, options={"primal_feasibility_tolerance": OVERSHOOT})
        if found.status == _LINPROG_INFEASIBLE:
            return None
        if not found.success:
            raise RuntimeError(f"the optimistic LP could not be solved: {found.message}")
        h = found.eqlin.marginals[S * A : -1]
        self._duals[:] = np.append(h - h[0], -found.ineqlin.marginals[:M])
        mu, z, _ = np.split(found.x.clip(min=0), [S * A, S * A * (1 + S)])
        self._rescued = z.reshape(S, A, S) * (mu.reshape(S, A, 1) > HIGHS_ZERO)
        return mu.reshape(S, A)

    @property
    def multipliers(self) -> Floats:
        """(M,) the prices of the budgets in the last solve."""
        return np.maximum(self._duals[self._size[1] :], 0.0)

    @property
    def bias(self) -> Floats:
        """(S,) the duals h of flow balance in the last solve, with h(0) = 0."""
        return np.append(0, self._duals[1 : self._size[1]])  # state 0's row holds the total mass

    def transitions(self, box: Box) -> Floats:
        """(S, A, S): the kernel chosen in ``box``; the inner maximum for unused pairs."""
        if box is not self._box:
            raise ValueError("only the latest solve's kernel is kept: ask for it before the next")
        kernel, z = inner_maximum(box, self.bias), self._rescued
        if z is None:
            z = _flows(*self._bounds, self._basis, self._rankings, self._mass)
        mu = z.sum(axis=2, keepdims=True)
        np.divide(z, mu, out=kernel, where=mu > NO_MASS)
        return kernel.clip(*box)  # which rounding may have left


@compiled
def _flows(low: Floats, high: Floats, basis: Ints, rankings: Ints, mass: Floats) -> Floats:
    """(S, A, S): the share of steps from each pair to each state."""
    S, A, _ = low.shape
    z, corner = np.zeros(low.shape), np.zeros(S)
    for i, k in enumerate(basis):
        s, a = divmod(k, A)
        if 0 <= s < S and mass[i] > 0:
            best_row(low, high, s, a, 0.0, rankings[i], corner)
            for j in range(S):
                z[s, a, j] += mass[i] * corner[j]
    return z
