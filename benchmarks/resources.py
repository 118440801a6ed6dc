"""Start-up time, peak memory and the gain from a second core, each in a fresh process."""

import os
import subprocess
import sys
import time
from functools import partial
from tempfile import TemporaryDirectory

import cmdp
from benchmarks.timing import header, row, show, timed

FIRST_RUN = "cmdp.simulate(cmdp.envs.wireless(), cmdp.{}(), 1000)"
LARGE = "from benchmarks import families; cmdp.solve(cmdp.CMDP(*families.{}))"
TANDEMS = (317, 6, 1.1), (317, 10, 1.5), (317, 50, 1.9), (1000, 6, 0.9)  # size, budget and load
PEAK = r"import re; print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"


def fresh(program: str, **environment: str) -> tuple[str, str]:
    """The time by the clock and the peak memory (as Linux reports it) of a new process."""
    command, began = [sys.executable, "-c", f"import cmdp; {program}; {PEAK}"], time.perf_counter()
    kilobytes = int(subprocess.check_output(command, env=os.environ | environment))
    return show(time.perf_counter() - began), f"{kilobytes / 1e3:.0f} MB"


def main() -> None:
    header("A new process", "By the clock", "Peak memory")
    for learner in ("UCRLCMDP", "BudgetedPSRL"):
        with TemporaryDirectory() as cache:
            for state in ("nothing compiled", "compiled code cached"):
                measured = fresh(FIRST_RUN.format(learner), NUMBA_CACHE_DIR=cache)
                row(f"import and a first `{learner}` run, {state}", *measured)
    warm = "cmdp.simulate(cmdp.envs.riverswim(), cmdp.UCRL2(), {})"
    fresh(f"{warm.format(10)}; {LARGE.format('tandem(2, 50, 6)')}")  # fills the cache
    for name, program in [
        ("UCRL2 for 1e8 steps", warm.format(1e8)),
        ("`solve`, 100,000 random states, 1 cost", LARGE.format("sparse_model(10**5)")),
        *(
            (
                f"`solve`, two queues, {size**2:,} states, load {load}",
                LARGE.format(f"tandem(2, {size}, {budget}, {load})"),
            )
            for size, budget, load in TANDEMS
        ),
    ]:
        row(name, *fresh(program))
    print()
    header("100 runs of UCRL-CMDP, wireless", "One core", "Two cores", "Ratio")
    for name, horizon in [
        ("T = 1e6, starting the workers", 1e6),
        ("T = 1e5, workers running", 1e5),
    ]:
        runs = partial(cmdp.simulate, cmdp.envs.wireless(), cmdp.UCRLCMDP(), horizon)
        runs(1)
        one, two = (timed(partial(runs, 100, n_jobs=n), time.perf_counter) for n in (1, 2))
        assert (one.answer.visits == two.answer.visits).all()
        row(name, show(one.seconds), show(two.seconds), f"{one.seconds / two.seconds:.2f}")
