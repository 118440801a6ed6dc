r"""PrimalDualUCRL: optimism, mended by putting a price on the debt.

The debt :math:`Z_i` is what was really spent of cost i beyond its budget, floored at zero after
each episode. An episode plays the optimistic policy for the reward less the priced costs,

.. math:: r - \lambda \cdot c, \qquad \lambda = \eta Z / \sqrt T,

so a belief that overspends raises the price until the belief no longer pays. This is the
drift-plus-penalty method (Neely, 2010) around extended value iteration.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmdp._inputs.scalars import between
from cmdp.learners import Episode
from cmdp.learners.signals import Signals, average_policy
from cmdp.model import Task
from cmdp.optimism.confidence import bernstein_box, episode_length
from cmdp.optimism.evi import extended_value_iteration
from cmdp.optimism.likelihood import likelihood_box
from cmdp.run import Run


@dataclass(frozen=True)
class PrimalDualUCRL:
    """Plays the optimistic policy for the reward less the costs, priced by their debts.

    Each episode's policy is deterministic, and only their mixture keeps the budgets. So the policy
    that it leaves plays each action as often as the whole run did. With no horizon, T is the time
    so far. Its notes for :func:`~cmdp.trace` are the ``box``, the ``values`` (S,), and the
    ``debts`` (M,) and ``prices`` (M,) of the limited costs, for rewards and costs in [0, 1].

    Args:
        eta: The price of a debt of sqrt(T). More of it means less debt and less steady prices.
        delta: If given, use the wider box that holds the true kernel with probability at least
            ``1 - delta / 2``. The book's regret bound is for that box, known tables and a
            horizon. The default box is narrower, and has no guarantee.
    """

    eta: float = 3.0
    delta: float | None = None
    policy_to_keep = staticmethod(average_policy)

    def __post_init__(self) -> None:
        between("eta", self.eta, 0)
        if self.delta is not None:
            between("delta", self.delta, 0, 1)

    def episodes(self, task: Task, run: Run) -> Iterator[Episode]:
        """The algorithm."""
        signals = Signals(task, run)
        Z = run.remember("debts", np.zeros_like(signals.budgets))
        counted = run.remember("overspent", signals.overspent())
        values = run.remember("values", np.zeros(task.n_states))
        while True:
            T = run.horizon or run.t + 1
            length, rate = episode_length(T), self.eta / math.sqrt(T)
            # 1. Update the debts, and set the prices.
            tables, overspent = signals.optimistic(), signals.overspent()
            np.maximum(Z + overspent - counted, 0.0, out=Z)
            counted[:] = overspent
            debts = Z / tables.spans[1:]
            prices = rate * debts
            # 2. Form the box.
            if self.delta is None:
                box = bernstein_box(run.counts, max(1, math.log(T) / 2))
            else:
                box = likelihood_box(run.counts, self.delta)
            # 3. Find the optimistic policy for the priced reward.
            priced = tables.rewards - (tables.costs.T - tables.budgets).dot(prices).T
            tolerance = (1 + sum(prices.tolist())) / length
            _, u, policy, _ = extended_value_iteration(
                priced, box, tolerance, allowed=tables.allowed, values=values
            )
            values[:] = u
            # 4. Play it. Unknown payoffs are looked at whenever a count doubles.
            yield Episode(
                policy,
                length,
                stop_after=None if task.known else run.doubled,
                notes={"box": box, "debts": debts, "prices": prices, "values": u},
            )
