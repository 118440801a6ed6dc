r"""Extended value iteration (Jaksch, Ortner and Auer, 2010).

.. math:: (Tu)(s) = \max_a \Big\{ r(s, a) + \max_{p \text{ plausible}} p \cdot u \Big\}

The optimistic gain lies between the least and the greatest entry of :math:`Tu - u`. Stepping only
part of the way from u to Tu makes that gap close on periodic models too.
"""

from typing import NamedTuple

import numpy as np

from cmdp._arrays import Floats, Mask
from cmdp._engine.compiling import compiled
from cmdp.optimism.confidence import Ball, Box, best_row, rank, set_bounds, shaped
from cmdp.optimism.lifted import classes


class OptimisticValues(NamedTuple):
    """The result of extended value iteration.

    Attributes:
        gain: The optimistic gain, to half the tolerance.
        values: (S,) the relative values u, with least entry 0.
        policy: (S, A) the deterministic greedy policy.
        sweeps: The number of times that T was applied.
    """

    gain: float
    values: Floats
    policy: Floats
    sweeps: int


def extended_value_iteration(
    rewards: Floats,
    plausible: Box | Ball,
    tolerance: float = 1e-8,
    *,
    allowed: Mask | None = None,
    values: Floats | None = None,
    damping: float = 0.9,
    max_sweeps: int = 1_000_000,
) -> OptimisticValues:
    """The best gain for ``rewards`` (S, A) over all policies and all plausible kernels.

    Args:
        rewards: (S, A).
        plausible: The confidence set.
        tolerance: Stop when the span of Tu - u is below this.
        allowed: (S, A) the actions to consider.
        values: (S,) a first guess of u.
        damping: The fraction of the step from u to Tu that is taken; 1 is the plain iteration.
        max_sweeps: Raise ``RuntimeError`` after this many sweeps.

    Example:
        >>> model = cmdp.envs.two_state()
        >>> box = cmdp.Box.around(model.transitions, 0.1)
        >>> round(cmdp.extended_value_iteration(model.rewards, box).gain, 6)  # 0.9 / 1.3
        0.692308
    """
    low, high, lifts = set_bounds(plausible)
    S, A, successors = low.shape
    if successors != S:
        raise ValueError(f"the set has shape {low.shape}; expected (S, A, S)")
    rewards = shaped("rewards", rewards, (S, A))
    if allowed is not None:
        rewards = np.where(shaped("allowed", allowed, (S, A), bool), rewards, -np.inf)
    u = np.zeros(S) if values is None else shaped("values", values, (S,)).copy()
    policy, settings = np.zeros((S, A)), (float(tolerance), float(damping), int(max_sweeps))
    least, greatest, sweeps = _iterate(rewards, low, high, lifts, u, policy, *settings)
    if greatest - least < tolerance:
        return OptimisticValues((least + greatest) / 2, u, policy, sweeps)
    if not np.isfinite(greatest - least):
        why = "the set or the rewards hold NaN or inf, or a state has no allowed action"
    elif classes(high + lifts[..., None] > 0, rewards) > 1:
        why = "the set holds no communicating model, so the gain may depend on the first state"
    elif damping == 1:
        why = "the best model may be periodic, which damping=1 cannot handle, or slow to mix"
    else:
        why = (
            "the set's best model mixes too slowly at this radius. Widen the set, raise max_sweeps "
            "or the tolerance, or use solve_optimistic, which does not depend on mixing"
        )
    raise RuntimeError(
        f"after {sweeps:,} sweeps the gain is only known to lie in "
        f"[{least:.6g}, {greatest:.6g}]: {why}"
    )


@compiled
def _iterate(
    rewards: Floats,
    low: Floats,
    high: Floats,
    lifts: Floats,
    u: Floats,
    policy: Floats,
    tolerance: float,
    damping: float,
    max_sweeps: int,
) -> tuple[float, float, int]:
    """Repeat ``u += damping * (Tu - u)`` in place, until the span of Tu - u is below ``tolerance``.

    A reward of -inf bars an action. ``u`` ends with least entry 0, and the greedy actions are
    marked in ``policy``.

    Returns:
        The least and the greatest entry of Tu - u, and the number of sweeps.
    """
    S, A = rewards.shape
    row, step, order, greedy = np.zeros(S), np.zeros(S), np.arange(S), np.zeros(S, np.int64)
    sweeps = 0
    while True:
        rank(u, order)
        bottom, top = u[order[-1]], u[order[0]]
        for s in range(S):
            best = -np.inf
            for a in range(A):
                value = rewards[s, a]
                if value + top <= best:
                    continue
                if lifts[s, a] >= 1:  # the whole row goes to the best state
                    value += top
                else:
                    best_row(low, high, s, a, lifts[s, a], order, row)
                    for j in range(S):
                        value += row[j] * u[j]
                if value > best or np.isnan(value):
                    best, greedy[s] = value, a
            step[s] = best - u[s]
        least, greatest, sweeps = step.min(), step.max(), sweeps + 1
        if not tolerance <= greatest - least < np.inf or sweeps >= max_sweeps:
            break
        for s in range(S):
            u[s] += damping * step[s] - bottom
    for s in range(S):
        u[s] -= bottom
        policy[s, greedy[s]] = 1
    return least, greatest, sweeps
