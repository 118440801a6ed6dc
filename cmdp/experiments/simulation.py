"""Run a learner on a model: many times for its regret, or once to look inside."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from numba import int64, uint64

from cmdp._arrays import Floats
from cmdp._engine.jobs import keep_partial, progress_bar, watching
from cmdp._inputs.scalars import whole
from cmdp._wording import describe
from cmdp.experiments.driver import (
    GO_ON,
    STOP,
    Driver,
    checkpoints,
    choose,
    needs_counts,
    no_update,
    record,
    streams,
    tallies_of,
    with_update,
)
from cmdp.experiments.results import Results
from cmdp.learners import Learner
from cmdp.model import CMDP
from cmdp.planning import optimal_reward

BLOCK = 1 << 14  # steps between returns to Python, which bounds memory and lets Ctrl-C through


def simulate(
    model: CMDP,
    learner: Learner,
    horizon: float,
    runs: int = 1,
    seed: int = 0,
    n_jobs: int | None = None,
    known: bool = True,
) -> Results:
    """Run ``learner`` on ``model``, and measure its regrets against the exact optimum.

    Run i depends on ``seed`` and i alone, and learners given one seed meet the same random numbers.
    A progress bar appears after two seconds, unless ``TQDM_DISABLE=1`` is in the environment.
    After an error or an interrupt, the exception's attribute ``partial`` holds the ``Results`` of
    the runs that had finished, or ``None`` if none had.

    Args:
        model: The true model. The learner is told ``model.task(known)``, which has no transitions.
        learner: For example ``cmdp.BudgetedPSRL()``.
        horizon: The number of steps in a run; ``1e5`` will do.
        runs: The number of independent runs.
        seed: A whole number.
        n_jobs: Processes, as in joblib: -1 for all cores; by default 1, or the active back end's.
        known: If false, the learner is told the ranges of the reward and the costs, and not their
            tables. A step function always shows what each step can pay, and never the odds.

    Example:
        >>> results = cmdp.simulate(cmdp.envs.wireless(), cmdp.FixedPolicy([0] * 7), 1e5, runs=4)
        >>> results.cost_regret[:, -1, 0].mean() / 1e5 > 1.49  # never sending fills the queue
        np.True_
    """
    horizon = whole("horizon", horizon)
    runs = whole("runs", runs)
    needs_counts(learner, model)
    settings = {
        "model": repr(model),
        "cost_names": [str(name) for name in model.cost_names],
        "learner": describe(learner),
        "optimum": optimal_reward(model),
        "horizon": horizon,
        "runs": runs,
        "seed": whole("seed", seed, least=0),
        "known": bool(known),
        "version": version("cmdp-book"),
    }
    jobs = (delayed(_play)(model, learner, horizon, seed, run, known) for run in range(runs))
    one_by_one = get_active_backend()[0].supports_return_generator
    returned = "generator_unordered" if one_by_one else "list"
    workers = Parallel(1 if runs == 1 else n_jobs, return_as=returned)
    finished = {}
    try:
        with progress_bar(runs, "run") as bar:
            for run, measured in workers(jobs):
                finished[run] = measured
                bar.update()
    except BaseException as error:
        settings |= {"runs": len(finished), "finished": sorted(finished)}
        keep_partial(error, _results(model, finished, settings) if finished else None)
        raise
    return _results(model, finished, settings)


def _results(model: CMDP, finished: dict[int, Any], settings: dict[str, Any]) -> Results:
    """The regrets of the finished runs, in the order of their numbers."""
    records = [finished[run] for run in sorted(finished)]
    vouched, changes, *arrays = map(list, zip(*records, strict=True))
    totals, peaks, policies, visits = map(np.array, arrays)
    times = checkpoints(settings["horizon"])
    reward_regret = settings["optimum"] * times - totals[..., 0]
    cost_regret = totals[..., 1:] - times[:, None] * model.budgets
    settings = settings | {"vouched": vouched, "changes": changes}
    found = times, reward_regret, cost_regret, policies, visits
    return Results(*found, model.spans, settings, peaks)


class Snapshot(NamedTuple):
    """A run at the start of an episode.

    Attributes:
        t: The steps taken so far.
        state: The current state.
        visits: (S, A).
        counts: (S, A, S).
        policy: (S, A) the policy about to be played.
        notes: What the learner shows of its reasoning, such as its radii.
    """

    t: int
    state: int
    visits: Floats
    counts: Floats
    policy: Floats
    notes: Mapping[str, Any]


def trace(
    model: CMDP, learner: Learner, horizon: float, seed: int = 0, run: int = 0, known: bool = True
) -> Iterator[Snapshot]:
    """Yield a snapshot before each episode of the run that ``simulate`` numbers ``run``.

    Example:
        >>> [shot.t for shot in cmdp.trace(cmdp.envs.two_state(), cmdp.UCRLCMDP(), 27)]
        [0, 3, 6, 9, 12, 15, 18, 21, 24]
    """
    horizon, run = whole("horizon", horizon), whole("run", run, least=0)
    for driver in _episodes(model, learner, horizon, seed, run, known, []):
        now, notes = driver.run, driver.episode.notes or {}
        policy = driver.rules.policy.copy()
        yield Snapshot(now.t, now.state, now.visits.copy(), now.counts.copy(), policy, notes)


def _play(
    model: CMDP, learner: Learner, horizon: int, seed: int, run: int, known: bool
) -> tuple[int, tuple[Any, ...]]:
    """A run's number, with all that ``Results`` holds of it."""
    sums: list[tuple[Floats, Floats]] = []
    with watching():
        (driver,) = deque(_episodes(model, learner, horizon, seed, run, known, sums), maxlen=1)
    if driver.run.played.sum() != horizon:
        raise ValueError("the learner changed run.visits: let it work on a copy")
    policy, vouched = driver.policy_to_keep()
    return run, (vouched, driver.run.changes, *zip(*sums, strict=True), policy, driver.run.played)


def _episodes(
    model: CMDP, learner: Learner, horizon: int, seed: int, number: int, known: bool, sums: list
) -> Iterator[Driver]:
    """Play a run, pausing just before each episode. Step t always uses the same two random numbers.

    At each checkpoint, ``sums`` gains the total payoffs (1 + M,) and the greatest debts (M,). The
    totals come from counts, so they are free of the rounding of a running sum.
    """
    world_seed, learner_seed = streams(seed, number)
    start = np.random.default_rng(world_seed.spawn(1)[0]).choice(model.n_states, p=model.initial)
    driver = Driver(model.task(known), learner, horizon, int(start), learner_seed)
    run, rng = driver.run, np.random.Generator(np.random.SFC64(world_seed))
    *_, payoffs = world = _world(model)
    times_paid, (debts, peaks) = np.zeros(len(payoffs)), np.zeros((2, model.n_costs))
    arrays = world, (times_paid, model.budgets.copy(), debts, peaks), tallies_of(run)
    noise = np.zeros((0, 2))
    try:
        for checkpoint in checkpoints(horizon).tolist():
            while run.t < checkpoint:
                while run.t >= driver.end:
                    driver.begin()
                    yield driver
                if not len(noise):
                    noise = rng.random((min(BLOCK, horizon - run.t), 2))
                steps = math.ceil(min(driver.end, checkpoint)) - run.t
                update, memory = driver.episode.update or (None, None)
                taken, run.state, s, a, code = with_update(_steps, update)(
                    run.t, run.state, noise[:steps], *arrays, tuple(driver.rules), memory
                )
                if taken:
                    run.t += taken
                    run.last = s, a
                    noise = noise[taken:]
                if code != GO_ON:
                    driver.stop(code)
            sums.append((np.einsum("p,pk->k", times_paid, payoffs), peaks.copy()))
    except Exception as error:
        error.add_note(f"This happened in run {number}, after {run.t:,} steps.")
        raise


def _world(model: CMDP) -> tuple[Any, ...]:
    """Where each pair's outcomes begin, their next states, their cumulative chances, and payoffs.

    A model from a step function pays what its dice gave, so each outcome has a row of reward and
    costs. Any other pays its tables' means, with a row for each pair.
    """
    kernel, structure = model.kernel, model.structure
    if structure is None:
        first, successors, chances = kernel.indptr, kernel.indices, kernel.data
        payoffs = model.signals.reshape(1 + model.n_costs, -1).T
    else:
        first, successors, chances = structure.first, structure.successors, model.chances
        payoffs = structure.signals
    below = np.append(0, chances.cumsum())
    cumulative = below[1:] - below[first[:-1]].repeat(np.diff(first))
    return first.astype(np.uint32), successors.astype(np.uint32), cumulative, payoffs.copy()


def _steps(
    t: int, state: int, noise: Floats, world: Any, books: Any, tallies: Any, rules: Any, memory: Any
) -> tuple[int, int, int, int, int]:
    """Take a step for each row of ``noise``, once compiled by ``with_update``.

    Return the steps taken, the new state, the last state and action, and why the loop ended.
    Numba reads plain tuples much faster than named ones, and unsigned indices faster than signed.
    """
    policy, allowed, stop_before, stop_after = rules
    first, successors, cumulative, payoffs = world
    times_paid, budgets, debts, peaks = books
    visits, _, _, _, outcomes = tallies
    state = uint64(state)
    s = a = uint64(0)
    one = uint64(1)
    for i in range(len(noise)):
        action = choose(state, noise[i, 0], policy, allowed, visits, stop_before)
        if action < 0:
            return i, state, s, a, action
        s, a = state, uint64(action)
        pair = s * uint64(policy.shape[1]) + a
        outcome = uint64(first[pair])
        size = uint64(first[pair + one]) - outcome
        while size > one:  # bisect, with no branch that the processor would mispredict
            half = size >> one
            outcome += half * uint64(cumulative[outcome + half - one] <= noise[i, 1])
            size -= half
        state = uint64(successors[outcome])
        row = pair
        if len(outcomes):
            outcomes[outcome] += 1
            row = outcome
        times_paid[row] += 1
        for k in range(len(budgets)):
            debts[k] += payoffs[row, 1 + k] - budgets[k]
            peaks[k] = max(peaks[k], debts[k])
        code = record(s, a, state, payoffs, row, tallies, stop_after)
        no_update(int64(s), int64(a), int64(state), t + i + 1, policy, memory)
        if code == STOP:
            return i + 1, state, s, a, STOP
    return len(noise), state, s, a, GO_ON
