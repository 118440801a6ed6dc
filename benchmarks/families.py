"""Public models, and families of sparse ones of any size, as the arguments of ``CMDP``."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import cmdp

Arguments = tuple[Any, ...]
QCOMP = {
    "csn": "clients and a server",
    "phi": "dining philosophers",
    "rab": "Rabin's mutual exclusion",
    "res": "resource gathering",
    "sen": "a sensor network",
    "sen-large": "a sensor network",
}
HELD_OUT = {  # the engine was never profiled on these
    "csn-small": "clients and a server",
    "phi-small": "dining philosophers",
    "vir": "a virus in a network",
}


def qcomp(files: dict[str, str] = QCOMP) -> Iterator[tuple[str, Arguments]]:
    """Each query with limits. A lower limit on a signal is a budget on its negative."""
    for file, system in files.items():
        with np.load(Path(__file__).parent / "models" / f"{file}.npz") as saved:
            data = dict(saved)
        allowed, signals = data["allowed"], dict(zip(data["names"], data["signals"], strict=True))
        entries = data["data"], data["indices"], data["indptr"]
        kernel = sparse.csr_array(entries, (allowed.size, len(allowed)))
        for case in json.loads(str(data["cases"])):
            if "limits" in case:
                costs = [-signals[name] for name, _, _ in case["limits"]]
                budgets = [-bound for _, _, bound in case["limits"]]
                kind = ", infeasible" if case["want"] == "infeasible" else ""
                tables = kernel, signals[case["goal"]], costs, budgets
                yield (
                    f"{system}, {len(allowed):,} states{kind}",
                    (*tables, int(data["start"]), allowed),
                )


def toy_text(name: str, dear_action: int, budget: float, **options: Any) -> Arguments:
    """A Gymnasium model, with a budget on the share of steps that play one action."""
    import gymnasium  # not at the top, where it would count towards start-up time and memory

    model = cmdp.from_gymnasium(gymnasium.make(name), time_limit=False, **options)
    cost = np.eye(model.n_actions)[[dear_action]]
    return model.kernel, model.rewards, cost, budget, model.start  # Storm takes one first state


def sparse_model(
    states: int, costs: int = 1, seed: int = 0, actions: int = 4, successors: int = 5
) -> Arguments:
    """The arguments of a large random model that mixes quickly, with budgets that bind."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(states * actions), successors)
    chances = rng.dirichlet(np.ones(successors), states * actions).ravel()
    kernel = sparse.csr_array((chances, (rows, rng.integers(states, size=len(rows)))))
    rewards = rng.random((states, actions))
    return kernel, rewards, (rewards + rng.random((costs, states, actions))) / 2, [0.5] * costs


def queue(states: int) -> Arguments:
    """A queue at 98% load under its slowest server. Faster service costs its square."""
    service, length = np.array([0.5, 0.55, 0.6, 0.7]), np.arange(states)
    up, down = 0.49 * (1 - service), 0.51 * service
    chances = np.tile(np.column_stack([down, 1 - up - down, up]).ravel(), states)
    to = (np.repeat(length, 12) + np.tile([-1, 0, 1], 4 * states)).clip(0, states - 1)
    kernel = sparse.csr_array((chances, (np.arange(12 * states) // 3, to)))
    return kernel, np.tile(-(service**2), (states, 1)), length, 10


def tandem(queues: int, size: int, budget: float, load: float = 0.9) -> Arguments:
    """Queues in a row, each holding fewer than ``size`` jobs, with a budget on the jobs in all.

    Each server is slow or, at a cost of 1, twice as fast. ``load`` is the rate of arrivals over
    that of slow service. A job that finds the first queue full is lost, and a full queue blocks
    the server before it.
    """
    shape = (size,) * queues
    lengths = np.indices(shape).reshape(queues, -1).T
    fast = np.indices((2,) * queues).reshape(queues, -1).T
    rates = np.column_stack([np.full(len(fast), load), 1 + fast]) / (load + 2 * queues)
    rates = np.column_stack([rates, (1 - rates.sum(axis=1)).clip(min=0)])
    # The events: an arrival, a service at each queue, and nothing.
    changes = np.eye(queues + 2, queues, dtype=int) - np.eye(queues + 2, queues, -1, dtype=int)
    after = lengths[:, None] + changes
    possible = ((after >= 0) & (after < size)).all(axis=2, keepdims=True)
    after = np.where(possible, after, lengths[:, None])
    successors = np.ravel_multi_index(tuple(np.moveaxis(after, 2, 0)), shape)
    to, chances = np.broadcast_arrays(successors[:, None], rates)
    kernel = sparse.csr_array((chances.ravel(), (np.arange(to.size) // (queues + 2), to.ravel())))
    return kernel, np.tile(-fast.sum(axis=1), (len(lengths), 1)), lengths.sum(axis=1), budget
