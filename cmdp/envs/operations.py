"""Small models from operations research. The numbers are this book's choice.

``maintenance`` was used in designing ``BudgetedPSRL``. The others are held out from that design,
and one rule sets their budgets: each lies midway between that cost under the best policy for the
reward and under the policy with the least total cost.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cmdp.model import CMDP
from cmdp.planning import solve

Draw = Callable[[Any, Any], int]
Step = tuple[Any, float, dict[str, float]] | None


def maintenance(budget: float = 0.015) -> CMDP:
    """A machine yields less as it wears through 8 levels. Repairs, action 1, are rationed."""

    def step(wear: int, repair: int, draw: Draw) -> Step:
        if repair:
            return 0 if draw("repair works", 0.9) else wear, 0, {"repairs": 1}
        return min(wear + draw("wears", 0.1), 7), 1 - (wear / 7) ** 2, {"repairs": 0}

    return _tables(step, 0, 2, "repairs").replace(budgets=budget)


def inventory() -> CMDP:
    """Order up to 3 items for a shelf of 8, for profit. The cost is the demand that goes unmet."""

    def step(stock: int, order: int, draw: Draw) -> Step:
        if stock + order > 8:
            return None
        demand = draw("demand", [0.25, 0.35, 0.25, 0.15])
        sold = min(stock, demand)
        delivery = order + 1 if order else 0
        return stock - sold + order, 3 * sold - delivery - 0.4 * stock, {"unmet": demand - sold}

    return halfway(_tables(step, 0, 4, "unmet"))


def admission() -> CMDP:
    """Eight lines admit no calls, urgent ones, or all. The cost is the urgent calls turned away."""

    def step(busy: int, admit: int, draw: Draw) -> Step:
        law = [0.2, 0.3, busy / 16, (8 - busy) / 16]
        event = ("urgent", "ordinary", "hang-up", "nothing")[draw(("event", busy), law)]
        wanted = (event == "urgent" and admit > 0) or (event == "ordinary" and admit > 1)
        admitted = wanted and busy < 8
        refused = event == "urgent" and not admitted
        return busy + admitted - (event == "hang-up"), admitted, {"refused": refused}

    return halfway(_tables(step, 0, 3, "refused"))


def harvesting() -> CMDP:
    """A solar sensor spends 0 to 2 units of charge on data. The cost is time with a low battery."""

    def step(state: tuple[int, int], spend: int, draw: Draw) -> Step:
        charge, sunny = state
        if spend > charge:
            return None
        gained = draw(("light", sunny), 0.8 if sunny else 0.2)
        following = min(charge - spend + 2 * gained, 5), sunny ^ draw("weather turns", 0.1)
        return following, math.log1p(spend), {"low": charge < 2}

    return halfway(_tables(step, (0, 0), 3, "low"))


def fishery() -> CMDP:
    """Fish a logistic stock of 1 to 10 with effort 0 to 2. The cost is the stock's depletion."""

    def step(depletion: int, effort: int, draw: Draw) -> Step:
        stock = 10 - depletion
        grown = stock + draw(("birth", stock), 0.2 * stock * (1 - stock / 10))
        left = max(grown - draw(("catch", effort, stock), 0.05 * effort * stock), 1)
        return 10 - left, grown - left - 0.02 * effort, {"depletion": depletion}

    return halfway(_tables(step, 0, 3, "depletion"))


def freshness() -> CMDP:
    """Keep a monitor's information young over a lossy channel. The cost is each transmission."""

    def step(age: int, send: int, draw: Draw) -> Step:
        arrived = send and draw("channel", 0.6)
        return 1 if arrived else min(age + 1, 12), -age, {"sent": send}

    return halfway(_tables(step, 1, 2, "sent"))


def thermostat() -> CMDP:
    """Heat a room towards level 4 of 0 to 6. The cost is the bill, which triples at peak times."""

    def step(state: tuple[int, int], heat: int, draw: Draw) -> Step:
        level, peak = state
        change = draw(("warms", heat), 0.4 * heat) - draw(("cools", level), 0.1 * level)
        following = min(level + change, 6), peak ^ draw(("tariff", peak), 0.2 if peak else 0.1)
        return following, -abs(level - 4), {"bill": heat**2 * (3 if peak else 1)}

    return halfway(_tables(step, (0, 0), 3, "bill"))


def epidemic() -> CMDP:
    """Restrict contacts among 10 people, at a loss of output. The cost is the number infected."""

    def step(ill: int, restrict: int, draw: Draw) -> Step:
        contact, output = ((0.2, 1), (0.12, 0.8), (0.05, 0.4))[restrict]
        caught = draw(("infection", ill, restrict), (0.02 + contact * ill) * (1 - ill / 10))
        return ill + caught - draw(("cure", ill), 0.08 * ill), output, {"ill": ill}

    return halfway(_tables(step, 0, 3, "ill"))


def tandem() -> CMDP:
    """One server works at either of two queues in series, or rests. The costs are their lengths."""

    def step(state: tuple[int, int], work: int, draw: Draw) -> Step:
        first, second = state
        done = draw("service", 0.7)
        moved = done and work == 1 and first > 0 and second < 3
        left = done and work == 2 and second > 0
        following = min(first - moved + draw("arrival", 0.3), 3), second + moved - left
        return following, left - (0.4 if work else 0), {"first": first, "second": second}

    return halfway(_tables(step, (0, 0), 3, "first", "second"))


def _tables(step: Callable[..., Step], start: Any, n_actions: int, *costs: str) -> CMDP:
    """The model as plain tables with no limits: its sorted states numbered, and means paid."""
    model = CMDP.from_simulator(step, start, range(n_actions), dict.fromkeys(costs, np.inf))
    return CMDP(model.kernel, model.rewards, model.costs, model.budgets, model.start, model.allowed)


def halfway(free: CMDP) -> CMDP:
    """The model with each budget midway between the greedy policy's cost and the thriftiest's."""
    thrifty = solve(free.replace(rewards=-free.costs.sum(axis=0)))
    return free.replace(budgets=(solve(free).costs + thrifty.costs) / 2)
