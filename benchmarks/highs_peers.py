"""Ways to solve the optimistic LP by HiGHS, cold and warm, as peers of ``cmdp.Planner``."""

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import cmdp
from cmdp.optimism.lifted import lifted_program


def quiet_highs() -> highspy.Highs:
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    return highs


def load(highs, worth, matrix, lower, upper, largest) -> None:
    """Pass HiGHS: minimise worth @ x, with lower <= matrix @ x <= upper and 0 <= x <= largest."""
    starts, indices, data = matrix
    n = len(worth)
    sizes = n, len(lower), len(data), 1, 1, 0.0  # by columns, minimising, with no offset
    limits = np.zeros(n), largest, lower, upper
    highs.passModel(*sizes, worth, *limits, starts, indices, data, np.zeros(n, np.int32))


class LiftedProgram:
    """The lifted LP, built once, so that a peer pays only for writing each box into it."""

    def __init__(self, task: cmdp.Task) -> None:
        entries = task.allowed.size * task.n_states
        first = 10.0 + np.abs(task.costs).max(initial=0)  # marks, above every true coefficient
        marks = first + np.arange(2 * entries).reshape(2, *task.allowed.shape, -1)
        rewards = np.where(task.allowed, task.rewards, -np.inf)
        costs = task.costs.reshape(task.n_costs, rewards.size)
        lp = lifted_program(*marks, rewards, costs, task.budgets, np.inf)
        self.matrix = sparse.vstack([lp["A_ub"], lp["A_eq"]], format="csc")
        self.places = np.flatnonzero(np.abs(self.matrix.data) >= first)
        self.sources = np.rint(np.abs(self.matrix.data[self.places]) - first).astype(int)
        self.worth, self.largest = lp["c"], lp["bounds"][:, 1].copy()
        self.lower = np.r_[np.full(len(lp["b_ub"]), -np.inf), lp["b_eq"]]
        self.upper = np.r_[lp["b_ub"], lp["b_eq"]]
        self.shape, self.inequalities = task.allowed.shape, len(lp["b_ub"])

    def write(self, box: cmdp.Box) -> None:
        self.matrix.data[self.places] = np.concatenate([box.low, -box.high]).ravel()[self.sources]

    def by_linprog(self, box: cmdp.Box) -> tuple[float, np.ndarray]:
        """The optimum and its occupancy, from a cold start."""
        self.write(box)
        matrix, k = self.matrix, self.inequalities
        bounds = np.c_[np.zeros(len(self.worth)), self.largest]
        found = linprog(self.worth, matrix[:k], self.upper[:k], matrix[k:], self.upper[k:], bounds)
        return -found.fun, self.occupancy(found.x)

    def occupancy(self, solution) -> np.ndarray:
        return np.maximum(solution[: self.shape[0] * self.shape[1]], 0).reshape(self.shape)


class LiftedHighs(LiftedProgram):
    """The lifted LP, with the last basis restored at each solve."""

    def __init__(self, task: cmdp.Task) -> None:
        super().__init__(task)
        self.highs, self.basis = quiet_highs(), None

    def solve(self, box: cmdp.Box) -> np.ndarray:
        self.write(box)
        matrix = self.matrix.indptr, self.matrix.indices, self.matrix.data
        load(self.highs, self.worth, matrix, self.lower, self.upper, self.largest)
        if self.basis is not None:
            self.highs.setBasis(self.basis)
        self.highs.run()
        self.basis = self.highs.getBasis()
        return self.occupancy(self.highs.getSolution().col_value)


class ColumnsHighs:
    """The planner's own method, column generation, with HiGHS to solve each small LP.

    It starts from the pairs that the last solution used, with their corners in the new box.
    """

    def __init__(self, task: cmdp.Task) -> None:
        self.task, self.highs, self.basis = task, quiet_highs(), None
        S, A, M = task.n_states, task.n_actions, task.n_costs
        self.leaving = np.eye(S).repeat(A, axis=0)
        self.fixed = np.c_[np.ones(S * A), task.costs.reshape(M, S * A).T]
        self.lower = np.r_[np.zeros(S), 1, np.full(M, -np.inf)]
        self.upper = np.r_[np.zeros(S), 1, task.budgets]
        self.pairs, self.values = np.arange(S * A), np.zeros((S * A, S))

    def columns(self, box: cmdp.Box, pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
        S = self.task.n_states
        low, high = box.low.reshape(-1, S)[pairs], box.high.reshape(-1, S)[pairs]
        place = np.arange(len(pairs))[:, None], np.argsort(-values, axis=1)
        room = (high - low)[place]
        low[place] += (1 - low.sum(axis=1)[:, None] - room.cumsum(axis=1) + room).clip(0, room)
        return np.hstack([self.leaving[pairs] - low, self.fixed[pairs]])

    def solve(self, box: cmdp.Box) -> np.ndarray:
        S, rewards, every = self.task.n_states, self.task.rewards.ravel(), len(self.fixed)
        pairs, values, height = self.pairs, self.values, len(self.lower)
        artificial = np.r_[np.eye(height), -np.eye(height)]  # dear columns that make it feasible
        table = np.r_[artificial, self.columns(box, pairs, values)]
        worth = np.r_[np.full(len(artificial), 1e4), -rewards[pairs]]
        matrix = by_columns(table)
        load(self.highs, worth, matrix, self.lower, self.upper, np.full(len(worth), np.inf))
        if self.basis is not None:
            self.highs.setBasis(self.basis)
        for _ in range(100):
            self.highs.run()
            solution = self.highs.getSolution()
            duals = np.array(solution.row_dual)
            bias = np.tile(-duals[:S], (every, 1))
            table = self.columns(box, np.arange(every), bias)
            new = np.flatnonzero(rewards + table @ duals > 2e-7)  # twice HiGHS's tolerance
            if not len(new):
                break
            starts, indices, data = by_columns(table[new])
            limits = np.zeros(len(new)), np.full(len(new), np.inf)
            self.highs.addCols(len(new), -rewards[new], *limits, len(data), starts, indices, data)
            pairs, values = np.r_[pairs, new], np.r_[values, bias[new]]
        self.basis = self.highs.getBasis()
        status = self.basis.col_status
        basic = np.array([one == highspy.HighsBasisStatus.kBasic for one in status])
        basic[: len(artificial)] = True
        self.basis.col_status = [one for one, kept in zip(status, basic, strict=True) if kept]
        self.pairs, self.values = pairs[basic[len(artificial) :]], values[basic[len(artificial) :]]
        mass = np.maximum(solution.col_value[len(artificial) :], 0)
        return np.bincount(pairs, mass[: len(pairs)], every).reshape(self.task.rewards.shape)


def by_columns(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sparse form of a matrix whose columns are the rows of ``table``."""
    columns, rows = table.nonzero()
    starts = columns.searchsorted(np.arange(len(table) + 1))
    return starts.astype(np.int32), rows.astype(np.int32), table[columns, rows]
