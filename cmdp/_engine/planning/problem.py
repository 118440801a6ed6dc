"""A constrained MDP as the engine sees it, what a policy earns in it, and when that is enough."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cmdp._arrays import Floats, Mask
from cmdp._engine.chains.markov import Chain, one_hot
from cmdp._engine.chains.moves import Choices
from cmdp._engine.tolerances import COST_ROUNDING, LONG_SETTLING, NEGLIGIBLE_SWING, ROUNDING


@dataclass(frozen=True, eq=False)
class LongRun:
    """A ``policy`` (R,) with its ``chain``, and the ``signals`` (K, R) that it is judged by."""

    choices: Choices
    signals: Floats
    start: Floats
    policy: Floats
    chain: Chain

    @cached_property
    def earned(self) -> Floats:
        """(K, S): the mean of each signal in each state."""
        return np.add.reduceat(self.signals * self.policy, self.choices.first[:-1], axis=1)

    @cached_property
    def law(self) -> Floats:
        """(S,): the long-run share of time in each state."""
        self.chain.sharpen(self.earned)
        return self.chain.limit(self.start)

    @cached_property
    def occupancy(self) -> Floats:
        """(R,): the long-run share of time on each row."""
        return self.law[self.choices.owner] * self.policy

    @cached_property
    def averages(self) -> Floats:
        """(K,): the long-run average of each signal."""
        return self.signals @ self.occupancy

    @cached_property
    def sizes(self) -> Floats:
        """(K,): the long-run average of each signal's absolute value."""
        return np.abs(self.signals) @ self.occupancy

    @cached_property
    def settling_time(self) -> float:
        """The steps for which a run's averages stay far from their limits.

        A signal's total runs ahead of its gain by the bias. Divided by the signal's usual distance
        from the gain, that is a number of steps. It is taken at the start and under the law, and
        the greatest counts. It cannot exceed the time that the chain takes to forget its past.
        """
        visits = self.chain.visits(self.start)[0]
        longest = 1.0
        for earned in self.earned:
            excess = earned - self.chain.gains(earned)
            swing = max(
                self.law @ np.abs(excess),
                (visits / max(visits.sum(), 1)) @ np.abs(excess),
                NEGLIGIBLE_SWING * self.law @ np.abs(earned),
            )
            if swing > 0:
                bias = self.chain.bias(excess, NEGLIGIBLE_SWING * swing / self._forgetting_time)
                longest = max(longest, self._at_worst(np.abs(bias)) / float(swing))
        return min(longest, self._forgetting_time)

    @property
    def is_slow(self) -> bool:
        """Whether the settling time is long. It is computed only if it might be."""
        return self._forgetting_time > LONG_SETTLING and self.settling_time > LONG_SETTLING

    @cached_property
    def _forgetting_time(self) -> float:
        return max(1.0, self._at_worst(self.chain.rough_times()))

    def _at_worst(self, values: Floats) -> float:
        """The mean of the values at the start or under the law, whichever is greater."""
        return float(max(law[law > 0] @ values[law > 0] for law in (self.start, self.law)))


class Problem:
    """Maximise a weighted sum of K signals, with each but the first within its budget.

    Attributes:
        signals: (K, R) each less its entry in ``offsets``, so that 1e6 + x is as exact as x.
        goal: (K,) the weights of that sum. At first it is the first signal alone.
        start: (S,) the distribution of the first state.
        limited: The signals that have a finite budget.
        budgets: Their budgets, less the offsets.
        levels: (M, M) for a limit on a ratio, whose budget is 0, what each unit of another cost
            allows of this one. That takes the budget's place in measuring an error.
        units: What an excess over each budget is measured in: the budget, unless that is 0.
    """

    def __init__(
        self,
        kernel: sparse.csr_array,
        allowed: Mask,
        signals: Floats,
        budgets: Floats,
        start: Floats,
        levels: Floats,
    ) -> None:
        self.allowed, self.start, self.goal = allowed, start, one_hot(0, len(signals))
        self.choices, self.levels = Choices.of(kernel, allowed), levels
        rows = signals.reshape(len(signals), -1).take(np.flatnonzero(allowed), axis=1)
        self.offsets = np.clip(0, rows.min(axis=1), rows.max(axis=1))
        self.signals = rows - self.offsets[:, None]
        self.limited = 1 + np.flatnonzero(budgets < np.inf)
        self._given = np.abs(budgets[self.limited - 1])
        self.budgets = budgets[self.limited - 1] - self.offsets[self.limited]
        sizes = zip(self.limited, np.abs(self.budgets), strict=True)
        self.units = np.array([self.scale(int(k), size) for k, size in sizes])

    def but(self, **changes: Any) -> "Problem":
        """A copy with some attributes changed."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def discounted(self, discount: float) -> "Problem":
        """The problem whose averages are (1 - ``discount``) times this one's discounted sums.

        Each step leads with chance 1 - ``discount`` to one more state, which earns nothing and
        leads to the start. The other states are left 1 / (2 - ``discount``) of the time.
        """
        return self.but(
            choices=self.choices.restarting(self.start, discount),
            signals=(2 - discount) * np.c_[self.signals, np.zeros(len(self.signals))],
            start=np.append(self.start, 0),
        )

    def weights(self, goal: float, prices: Floats | float) -> Floats:
        """(K,): the weights of ``goal`` times the goal, less the priced costs."""
        weights = goal * self.goal
        weights[self.limited] -= prices
        return weights

    def allowance(self, sizes: Floats, share: float) -> Floats:
        """By how much each budget may be passed: ``share`` of it, and the rounding of its cost."""
        earned = self.levels[self.limited - 1] @ (sizes + np.abs(self.offsets))[1:]
        rounding = COST_ROUNDING * sizes[self.limited] + ROUNDING * (self._given + earned)
        return share * (np.minimum(np.abs(self.budgets), self._given) + earned) + rounding

    def overspent(self, averages: Floats) -> Floats:
        """By how much each budget is passed, or 0."""
        return np.maximum(averages[self.limited] - self.budgets, 0)

    def affords(self, averages: Floats, sizes: Floats, share: float) -> bool:
        """Whether each cost is within its budget and allowance."""
        return bool((self.overspent(averages) <= self.allowance(sizes, share)).all())

    def scale(self, signal: int, size: float) -> float:
        """``size``, or if that is 0 the least size that an entry of the signal has."""
        if size > 0:
            return size
        entries = np.abs(self.signals[signal])
        return float(entries[entries > 0].min()) if entries.any() else 1.0

    def run(self, policy: Floats, chain: Chain | None = None) -> LongRun:
        """The long run of ``policy`` (R,), whose chain may be at hand."""
        chain = chain or Chain(self.choices.mix(policy), self.choices.hints)
        return LongRun(self.choices, self.signals, self.start, policy, chain)

    def table(self, values: Floats) -> Floats:
        """(S, A): ``values`` (R,) at the allowed pairs, and 0 elsewhere."""
        table = np.zeros(self.allowed.shape)
        table[self.allowed] = values[: np.count_nonzero(self.allowed)]
        return table

    def shares(self, occupancy: Floats) -> Floats:
        """(S, A): each pair's share of the steps, from an ``occupancy`` (R,). Restarts are none."""
        table = self.table(occupancy)
        return table / table.sum()

    def follow(self, policy: Floats) -> LongRun:
        """The long run of ``policy`` (S, A)."""
        rows = np.ones(len(self.choices.owner))
        rows[: np.count_nonzero(self.allowed)] = policy[self.allowed]
        return self.run(rows)
