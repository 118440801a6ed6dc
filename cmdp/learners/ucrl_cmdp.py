r"""UCRL-CMDP (Singh, Gupta and Shroff, 2023): optimism about the reward and the costs together.

Each episode lasts :math:`\lceil T^\alpha \rceil` steps. It plays :math:`SR(\mu)` for the best
occupancy :math:`\mu` that meets the budgets under some kernel within

.. math:: \epsilon(s, a) = \sqrt{2 \log(T^b S A) / \max(1, N(s, a))}

of the estimate, entry by entry. The report leaves open which optimum to take and what to play where
:math:`\mu` is zero. Both change the outcome, so both are settings. The report knows the rewards and
the costs. Where they are unknown, their optimistic values take their place.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from cmdp._inputs.scalars import between
from cmdp.learners import Episode
from cmdp.learners.signals import Signals, average_policy
from cmdp.model import Task
from cmdp.optimism.confidence import Box, episode_length, estimate, radius
from cmdp.optimism.planner import TIE_BREAKING_PRICE, Planner
from cmdp.planning import sr
from cmdp.run import Run

# The price put on every cost. A tiny one makes the cheapest of several optima the best.
TIES = {"lowest_cost": TIE_BREAKING_PRICE, "any": 0.0}


@dataclass(frozen=True)
class UCRLCMDP:
    """The report's algorithm. It needs a horizon.

    It can overspend for ever, as it does on the wireless link. The policy that it leaves plays each
    action as often as the run did, so it keeps the budgets no better than the run.

    Its notes for :func:`~cmdp.trace` are ``radius`` (S, A), the ``box``, the optimistic
    ``occupancy`` (``None`` if infeasible) and ``transitions``, a function that returns the
    optimistic kernel if it is called before the trace moves on.

    Args:
        alpha: The exponent of the episodes' length, between 0 and 1.
        b: The exponent in the radius, above 1.
        ties: Among optima, take the one of ``"lowest_cost"``, or ``"any"`` that is found first.
        fallback: The policy for infeasible episodes and states with no mass; by default uniform.
        tighten: Plan with budgets lower by this much: a number or (M,), in the costs' units.
    """

    alpha: float = 1 / 3
    b: float = 2.0
    ties: Literal["lowest_cost", "any"] = "lowest_cost"
    fallback: ArrayLike | None = None
    tighten: ArrayLike = 0.0
    policy_to_keep = staticmethod(average_policy)

    def __post_init__(self) -> None:
        between("alpha", self.alpha, 0, 1)
        between("b", self.b, 1)
        if self.ties not in TIES:
            raise ValueError(f"ties must be one of {list(TIES)}; got {self.ties!r}")

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        T = run.needs_horizon(self)
        signals = Signals(task, run, tighten=self.tighten)
        planner = Planner(signals.optimistic(), thrift=TIES[self.ties], memory=run.memory)
        chosen = None if self.fallback is None else task.check_policy(self.fallback)
        length = episode_length(T, self.alpha)
        while True:
            # 1. Form the estimate and the box.
            epsilon = radius(run.visits, T, task.n_states, task.n_actions, self.b)
            box = Box.around(estimate(run.counts), epsilon)
            # 2. Solve the optimistic problem.
            tables = signals.optimistic()
            mu = planner.solve(box, tables)
            # 3. Take SR(mu), or the fallback.
            fallback = tables.uniform_policy if chosen is None else chosen
            policy = fallback if mu is None else sr(mu, fallback)
            # 4. Play it.
            notes: dict[str, Any] = {"radius": epsilon, "box": box, "occupancy": mu}
            notes["transitions"] = partial(planner.transitions, box)
            yield Episode(policy, steps=length, notes=notes)
