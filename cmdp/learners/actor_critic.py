r"""A constrained actor-critic on three time scales, after Borkar (2005).

With a reference state :math:`s^*`, each step's temporal difference is

.. math:: d = r - \lambda \cdot (c - c^{ub}) + V(s') - V(s) - V(s^*).

The critic moves V(s) by d. The actor, more slowly, moves the probability of the action taken by d
and projects onto the simplex. The multipliers, slowest, climb along :math:`c - c^{ub}`. The
critic's step shrinks with the visits to s, the actor's with the uses of (s, a), and the
multipliers' with t. The step sizes and the exploration are this project's choices.

In the code, ``signal`` gives r, or one entry of :math:`c - c^{ub}`, as the pair's observed mean on
the learner's scale. A power takes several times as long as the rest of a step. So step sizes are
worked out once for a ladder of counts, under 1% apart, and looked up by the ``rung`` of a count.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cmdp._arrays import Floats, Ints
from cmdp._engine.compiling import inlined
from cmdp.learners import Episode
from cmdp.learners.signals import Signals, average_policy
from cmdp.model import Task
from cmdp.run import Run

# The steps of the critic, the actor and the multipliers, and the share of exploration. The
# polynomial ones had the least shortfall of a grid of settings, on the two-state, wireless,
# Marsrover and random models together.
SCHEDULES: dict[str, Callable[[Floats], tuple[Floats, ...]]] = {
    "polynomial": lambda n: (n**-0.55, n**-0.6, 3 * n**-0.7, n ** (-1 / 3)),
    "logarithmic": lambda n: (
        1 / n,
        1 / n / np.log(n + 2),
        1 / n / np.log(n + 2) ** 2,
        n ** (-1 / 3),
    ),
}

# The ladder has the floats from 1 to 2**52 whose fractions have 7 bits: every count up to 256.
_SHIFT = 45
_FIRST_RUNG = int(np.float64(1).view(np.int64)) >> _SHIFT
LADDER = ((_FIRST_RUNG + np.arange(52 << 7)) << _SHIFT).view(np.float64)


class Memory(NamedTuple):
    """All that the update reads and writes. Step sizes are listed by the ``rung`` of a count."""

    values: Floats  # (S,) the critic
    actor: Floats  # (S, A)
    multipliers: Floats  # (M,)
    exploration: Floats  # (S,) the share of uniform play
    arrivals: Ints  # (S,) the updates made in each state
    plays: Ints  # (S, A) and of each pair
    reference: Ints  # (1,) the state s*
    uniform: Floats  # (S, A)
    zeros: Floats  # (1 + M,) the least reward, then the budgets
    spans: Floats  # (1 + M,)
    rows: Ints  # (1 + M,) their places in the totals
    totals: Floats  # the run's
    visits: Floats  # the run's
    critic_steps: Floats
    actor_steps: Floats
    price_steps: Floats
    exploring: Floats


def update(s: int, a: int, following: int, t: int, policy: Floats, m: Memory) -> None:
    """Learn from step t, which went from s by a to ``following``."""
    m.arrivals[s] += 1
    m.plays[s, a] += 1
    V, now = m.values, rung(t)
    # 1. Compare, and 2. price.
    d = signal(m, s, a, 0, t) + V[following] - V[s] - V[m.reference[0]]
    for i in range(len(m.multipliers)):
        excess = signal(m, s, a, 1 + i, t)
        d -= m.multipliers[i] * excess
        m.multipliers[i] = max(0.0, m.multipliers[i] + m.price_steps[now] * excess)
    # 3. Critic.
    V[s] += m.critic_steps[rung(m.arrivals[s])] * d
    # 4. Actor.
    m.actor[s, a] += m.actor_steps[rung(m.plays[s, a])] * d
    project(m.actor, m.uniform, s)
    # 5. Explore.
    share = m.exploration[s] = m.exploring[now]
    for b in range(policy.shape[1]):
        policy[s, b] = (1 - share) * m.actor[s, b] + share * m.uniform[s, b]


@dataclass(frozen=True)
class ActorCritic:
    """The report's model-free baseline. It needs neither tables nor a horizon.

    The policy that it leaves plays each action as often as the whole run did. Its note for
    :func:`~cmdp.trace` is ``multipliers`` (M,), for rewards and costs in [0, 1].

    Args:
        schedule: ``"polynomial"`` steps meet the usual conditions of stochastic approximation.
            ``"logarithmic"`` is 1/n, 1/(n log n), 1/(n log^2 n), whose last sum is finite.
    """

    schedule: Literal["polynomial", "logarithmic"] = "polynomial"
    model_free = True
    policy_to_keep = staticmethod(average_policy)

    def __post_init__(self) -> None:
        if self.schedule not in SCHEDULES:
            raise ValueError(f"schedule must be one of {list(SCHEDULES)}; got {self.schedule!r}")

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """All learning is in :func:`update`. Between episodes, only the scale is looked at."""
        signals = Signals(task, run)
        tables, (S, A) = signals.estimate(), run.visits.shape
        m = Memory(
            run.remember("values", np.zeros(S)),
            run.remember("actor", tables.uniform_policy),
            run.remember("multipliers", np.zeros_like(tables.budgets)),
            run.remember("exploration", np.zeros(S)),
            run.remember("arrivals", np.zeros(S, np.int64)),
            run.remember("plays", np.zeros((S, A), np.int64)),
            run.remember("reference", np.array([run.state])),
            tables.uniform_policy,
            run.remember("zeros", np.r_[0, signals.budgets]),
            run.remember("spans", tables.spans),
            signals.rows,
            run.totals,
            run.visits,
            *SCHEDULES[self.schedule](LADDER),
        )
        due = run.remember("due", np.zeros(1))
        while True:
            if run.t >= due[0]:
                due[0] = run.t + 1 + run.t // 8
                tables = signals.estimate()
                m.multipliers[:] *= np.minimum(m.spans[1:] / tables.spans[1:], 1)
                m.zeros[0], m.spans[:] = tables.origins[0], tables.spans
            share = m.exploration[:, None]
            policy = (1 - share) * m.actor + share * m.uniform
            notes = {"multipliers": m.multipliers.copy()}
            yield Episode(policy, due[0] - run.t, notes=notes, update=(update, m))


@inlined
def rung(count: int) -> np.uint64:
    """The place in ``LADDER`` of the greatest entry that is at most ``count``, which is >= 1."""
    return np.uint64((np.float64(count).view(np.int64) >> _SHIFT) - _FIRST_RUNG)


@inlined
def project(points: Floats, support: Floats, s: int) -> None:
    """Make ``points[s]`` the nearest distribution on ``support[s] > 0`` (Michelot, 1986)."""
    row = np.uint64(s)  # unsigned indices are faster
    shift, kept = -np.inf, points.shape[1] + 1
    while True:
        total, count = 0.0, 0
        for a in range(points.shape[1]):
            stays = (support[row, a] > 0) & (points[row, a] > shift)  # a branch is mispredicted
            total += points[row, a] * stays
            count += stays
        if count >= kept:
            break
        shift, kept = (total - 1) / count, count
    for a in range(points.shape[1]):
        points[row, a] = max(points[row, a] - shift, 0.0) * (support[row, a] > 0)


@inlined
def signal(m: Memory, s: int, a: int, k: int, t: int) -> float:
    """The pair's mean reward if k is 0, or else its mean excess of cost k - 1, scaled.

    It is cut to a limit that grows with time, and so is exact at last. Without tables, a new value
    can lie far outside the scale, and would throw the critic and the prices off for the whole run.
    """
    state, action, row = np.uint64(s), np.uint64(a), np.uint64(m.rows[k])
    n = m.visits[state, action]
    mean = (m.totals[state, action, row] - n * m.zeros[k]) / (n * m.spans[k])
    limit = 10 + 0.01 * t
    return min(max(mean, -limit), limit)
