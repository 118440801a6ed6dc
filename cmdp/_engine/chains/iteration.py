"""Certified answers for large chains whose elimination would create too many new moves.

The equations are solved by BiCGSTAB (van der Vorst, 1992), guided by an elimination that leaves out
the small new moves. A small residual proves little by itself: a chain with two parts that barely
meet has one for any division of its mass. The error is at most the residual times the mean time
to an end, so those times are found first. Where they are too long, or the iteration stalls,
:class:`UnsettledError` is raised and exact elimination takes over.
"""

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.chains.elimination import Factors, factorise, solve_totals, solve_visits
from cmdp._engine.chains.moves import Moves
from cmdp._engine.compiling import compiled, helper
from cmdp._engine.tolerances import LONGEST_ITERATED, ROUNDING, TAIL_RESIDUAL, TIME_RESIDUAL

_PRIME = 2**31 - 1
_ROUNDS = 6  # each starts afresh from the true residual, and gains up to 13 digits


class UnsettledError(ArithmeticError):
    """Iteration cannot vouch for its answer."""


class Iteration:
    """Solves the equations of a chain that ends when it leaves its first ``passing`` states.

    Attributes:
        times: The mean number of steps to the end, to within TIME_RESIDUAL. A guess is given.
    """

    def __init__(
        self, moves: Moves, passing: int, times: Floats, drop: float, patience: int
    ) -> None:
        self.whole, self.passing, self.patience = moves, passing, patience
        self.moves = moves.before(passing)
        factors = factorise(self.moves, drop)
        if factors is None:
            raise UnsettledError
        self.factors, self.leave = factors, self.moves.leave
        self.returning = np.zeros(moves.n_rows)
        self.times = self.totals(np.ones(moves.n_rows), TIME_RESIDUAL, times)
        if not np.abs(self.times).max() < LONGEST_ITERATED:
            raise UnsettledError

    def law(self, label: Ints, error: float) -> Floats:
        """Weights in proportion to the stationary law, if each closed class ``label`` has one end.

        They are the visits that the chain pays from leaving that end until it returns.
        """
        at_end = 1.0 * (np.arange(len(label)) >= self.passing)
        entering = multiply(self.whole, 0 * at_end, at_end, True, 1.0)
        share = 1 / (1 + np.bincount(label, entering * self.times))[label]  # the end's, nearly
        error = min(error, ROUNDING * LONGEST_ITERATED / self.times.max()) / len(label)
        self.returning = self._solve(share * entering, error, self.returning, forward=True)
        return np.where(at_end, share, self.returning.clip(min=0))

    def totals(self, signal: Floats, error: Floats | float, guess: Floats) -> Floats:
        """The expected sum of a signal that is within ``error``, and rounding, of ``signal``."""
        error = np.maximum(error, TAIL_RESIDUAL * np.abs(signal).max())
        return self._solve(signal, error, guess if signal.any() else signal, forward=False)

    def visits(self, entering: Floats) -> Floats:
        """The expected visits to each state, from the initial law ``entering``."""
        error = TAIL_RESIDUAL * entering.sum()
        return self._solve(entering, error, 0 * entering, forward=True).clip(min=0)

    def _solve(self, right: Floats, error: Floats | float, guess: Floats, forward: bool) -> Floats:
        """Correct ``guess`` until each equation holds to ``error`` and its own rounding."""
        solution = guess
        for _ in range(_ROUNDS):
            product = multiply(self.moves, self.leave, solution, forward, -1.0)
            terms = multiply(self.moves, self.leave, np.abs(solution), forward, 1.0)
            residual, allowed = right - product, error + ROUNDING * terms
            if (np.abs(residual) <= allowed).all():
                return solution
            # What is only rounding in a large entry would drown the small ones.
            residual[np.abs(residual) <= ROUNDING / 20 * terms] = 0
            step, settled = bicgstab(
                self.moves, self.leave, self.factors, residual, allowed / 2, forward, self.patience
            )
            if not settled:
                break
            solution = solution + step
        raise UnsettledError


@compiled
def wander(first: Ints, to: Ints, chance: Floats, starts: Ints, steps: Ints) -> Floats:
    """The time that fixed, erratic walks spend in each state: enough to tell the heavy ones."""
    time, draw = np.zeros(len(first) - 1), 1
    for walk in range(len(starts)):
        s = starts[walk]
        for _ in range(steps[walk]):
            leave = 0.0
            for q in range(first[s], first[s + 1]):
                leave += chance[q]
            time[s] += 1 / leave
            draw = draw * 48271 % _PRIME  # Park and Miller's generator
            q, left = first[s], leave * draw / _PRIME
            while q + 1 < first[s + 1] and left > chance[q]:
                q, left = q + np.uint32(1), left - chance[q]
            s = np.int64(to[q])
    return time


@compiled
def multiply(moves: Moves, leave: Floats, x: Floats, forward: bool, sign: float) -> Floats:
    """x (I - P) if ``forward``, and otherwise (I - P) x. A ``sign`` of 1 adds the terms."""
    first, to, chance = moves
    product = np.zeros(len(x))
    for i in range(len(x)):
        total = 0.0
        if forward:
            moving = sign * x[i]
            for q in range(first[i], first[i + 1]):
                product[to[q]] += moving * chance[q]
        else:
            for q in range(first[i], first[i + 1]):
                total += chance[q] * x[to[q]]
        product[i] += leave[i] * x[i] + sign * total
    return product


@compiled
def bicgstab(
    moves: Moves,
    leave: Floats,
    factors: Factors,
    residual: Floats,
    allowed: Floats,
    forward: bool,
    patience: int,
) -> tuple[Floats, bool]:
    """The correction for ``residual``, and whether it is within ``allowed`` or gained 13 digits."""
    n = len(residual)
    step, direction, image, shadow = np.zeros(n), np.zeros(n), np.zeros(n), np.empty(n)
    floor = 0.0
    for i in range(n):
        shadow[i] = (i * i * 2654435761 + i * 40503) % 1009 - 503.5  # unrelated to any chain
        floor = max(floor, 10 * ROUNDING * abs(residual[i]))
    rho = alpha = omega = 1.0
    for _ in range(patience):
        overlap = np.dot(shadow, residual)
        beta, rho = overlap / rho * alpha / omega, overlap
        for i in range(n):
            direction[i] = residual[i] + beta * (direction[i] - omega * image[i])
        guided, image = guide(moves, leave, factors, direction, forward)
        alpha = rho / np.dot(shadow, image)
        if _advance(step, residual, alpha, guided, image, allowed, floor):
            return step, True
        guided, pushed = guide(moves, leave, factors, residual, forward)
        omega = np.dot(pushed, residual) / np.dot(pushed, pushed)
        if not np.isfinite(omega):
            break
        if _advance(step, residual, omega, guided, pushed, allowed, floor):
            return step, True
    return step, False


@compiled
def guide(
    moves: Moves, leave: Floats, factors: Factors, residual: Floats, forward: bool
) -> tuple[Floats, Floats]:
    """The correction that the approximate factors suggest, and what it does to the equations."""
    if not len(factors.to):
        guided = residual * factors.stay
    elif forward:
        guided = solve_visits(factors, residual.copy())
    else:
        guided = solve_totals(factors, residual.copy(), np.inf)
    return guided, multiply(moves, leave, guided, forward, -1.0)


@helper
def _advance(
    step: Floats,
    residual: Floats,
    length: float,
    guided: Floats,
    image: Floats,
    allowed: Floats,
    floor: float,
) -> bool:
    """Go ``length`` along ``guided``, and say whether that is far enough."""
    too_large = 0
    for i in range(len(step)):
        step[i] += length * guided[i]
        residual[i] -= length * image[i]
        too_large += not abs(residual[i]) <= max(allowed[i], floor)
    return too_large == 0
