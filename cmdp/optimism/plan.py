"""``solve_optimistic``: the optimistic step as a single question, with a checked policy.

Learners take that step again and again, through :mod:`~cmdp.optimism.planner`.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats
from cmdp._engine.chains.moves import played
from cmdp._engine.jobs import question
from cmdp._engine.planning.bias import bias_optimal
from cmdp._engine.planning.lp import best_mixture
from cmdp.chains import average_problem, averages
from cmdp.model import CMDP
from cmdp.optimism.confidence import ROW_ROUNDING, Box, inner_maximum
from cmdp.optimism.lifted import EARNED
from cmdp.optimism.planner import Planner
from cmdp.planning import InfeasibleError, Plan, prices_of_levels, solve, sr

# Values that change by less than this share are the same values, found by other roundings.
SAME_VALUE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class OptimisticPlan(Plan):
    """A plan, and the plausible kernel in which its policy earns it.

    Attributes:
        transitions: (S, A, S).
    """

    transitions: Floats


@question
def solve_optimistic(model: CMDP, radius: ArrayLike) -> OptimisticPlan:
    """The best plan over all kernels within ``radius`` of ``model.transitions``, entry by entry.

    The policy earns the plan from the model's start in the plan's own kernel, and radius 0 gives
    what :func:`~cmdp.solve` gives. Usually this is UCRL-CMDP's step: SR(mu) for the optimistic LP,
    and uniform where mu is zero. Where that would not earn mu, the kernel's rows are treated as
    further actions, and that model is solved exactly.

    Args:
        model: Its transitions are the centre of the box.
        radius: A number, (S, A) or (S, A, S).

    Raises:
        InfeasibleError: No plausible kernel has a policy that meets the budgets.
        NeedsMemoryError: The optimum has no stationary policy. In the error's ``policies``, take
            each action modulo A.

    Example:
        >>> plan = cmdp.solve_optimistic(cmdp.envs.two_state(budget=1), radius=0.1)
        >>> round(plan.reward, 6), plan.transitions[0, 1]  # 0.9 / 1.3
        (0.692308, array([0.1, 0.9]))
    """
    box = Box.around(model.transitions, radius)
    if not np.any(radius):
        plan = solve(model)
        return _plan(model, plan.occupancy, plan.policy, plan.multipliers)
    return _by_lp(model, box) or _by_corners(model, box)


def _by_lp(model: CMDP, box: Box) -> OptimisticPlan | None:
    """The LP's plan, if its policy keeps the budgets and earns the bound that the duals give.

    The LP works on tables scaled to [0, 1], where a penalty can push the other entries below its
    tolerance. So the checks are made in the model's own units.
    """
    least, spans = model.ranges[:, 0], model.spans
    unit = (model.signals - least[:, None, None]) / spans[:, None, None]
    budgets = ((model.budgets - least[1:]) / spans[1:]).clip(max=2)
    tables = SimpleNamespace(
        rewards=unit[0], costs=unit[1:], budgets=budgets, allowed=model.allowed
    )
    planner = Planner(tables)
    mu = planner.solve(box)
    if mu is None:
        return None
    policy, believed = sr(mu, model.uniform_policy), _believed(model, planner.transitions(box))
    h, prices = planner.bias * spans[0], planner.multipliers * spans[0] / spans[1:]
    charged = prices > 0
    excess = model.costs[charged].T - model.budgets[charged]
    worth = model.rewards - (excess @ prices[charged]).T + inner_maximum(box, h) @ h - h[:, None]
    problem = average_problem(believed)
    run = problem.follow(policy)
    gap = worth[model.allowed].max() - problem.offsets[0] - run.averages[0]
    if gap > EARNED * run.sizes[0] or not problem.affords(run.averages, run.sizes, EARNED):
        return None
    if run.is_slow:
        return None  # solve looks for a quicker one, and warns if there is none
    mu = problem.table(run.occupancy)
    return _plan(believed, mu, policy, prices_of_levels(model, prices, mu))


def _by_corners(model: CMDP, box: Box) -> OptimisticPlan:
    """A plausible row is a mixture of its box's corners, so each corner serves as an action.

    This is much slower than the LP, but as indifferent as ``solve`` to slow mixing, penalties and
    closed classes.
    """
    S, A = model.allowed.shape
    wide = _with_best_corners(model, box)
    try:
        plan = solve(wide)
    except InfeasibleError:
        closest = model.limits.report(best_mixture(average_problem(wide)).means[1:])
        raise InfeasibleError(
            f"no plausible kernel meets the budgets {model.limits!r}: the one that comes closest "
            f"has the costs [{', '.join(f'{c:.9g}' for c in closest)}]"
        ) from None
    chances, kernels = plan.policy.reshape(S, -1, A), wide.transitions.reshape(S, -1, A, S)
    policy, kernel = chances.sum(axis=1), kernels[:, 0].copy()
    flows = np.einsum("ska,skaj->saj", chances, kernels)
    np.divide(flows, policy[..., None], out=kernel, where=policy[..., None] > 0)
    mu = plan.occupancy.reshape(S, -1, A).sum(axis=1)
    return _plan(_believed(model, kernel.clip(*box)), mu, policy, plan.multipliers)


def _with_best_corners(model: CMDP, box: Box) -> CMDP:
    """The model whose action k A + a plays action a with its row in the k-th of some kernels.

    There are too many corners to list. The first kernel is inside the box, so that it can make
    every move that any kernel can. Each later one is the inner maximum for the values of the best
    plan so far, first by gain and then by bias, until those values stay the same.
    """
    low, high = box
    room = (high - low).sum(axis=2, keepdims=True)
    spare = (1 - low.sum(axis=2, keepdims=True)).clip(0, room)
    share = np.divide(spare, room, out=np.zeros_like(room), where=spare > ROW_ROUNDING)
    kernels, offered, before = [low + share * (high - low)], [model.allowed], np.array(np.nan)
    while True:
        wide = _believed(model, np.hstack(kernels), allowed=np.hstack(offered), actions=None)
        optimum = best_mixture(average_problem(wide))
        rows, chain = bias_optimal(optimum.search, optimum.weights)
        signal = played(optimum.weights @ optimum.problem.signals, rows)
        gains = chain.gains(signal)
        values = np.array([gains, chain.bias(signal - gains)])
        if np.allclose(values, before, rtol=SAME_VALUE, atol=0):
            return wide
        before = values
        for level in gains, gains.astype(np.float32):  # gains that differ by rounding, as equal
            kernel = inner_maximum(box, np.lexsort([values[1], level]).argsort())
            is_new = model.allowed & (kernel != kernels).any(axis=3).all(axis=0)
            if is_new.any():
                kernels.append(kernel)
                offered.append(is_new)


def _believed(model: CMDP, kernel: Floats, **changes: Any) -> CMDP:
    """The model with another kernel, in which each action k A + a has the mean payoffs of a."""
    signals = np.tile(model.stated.signals, kernel.shape[1] // model.n_actions)
    return model.replace(transitions=kernel, rewards=signals[0], costs=signals[1:], **changes)


def _plan(believed: CMDP, mu: Floats, policy: Floats, prices: Floats) -> OptimisticPlan:
    earned = averages(believed, mu)
    return OptimisticPlan(*earned, policy, prices, believed.transitions, model=believed)
