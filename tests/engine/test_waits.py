"""No long wait passes in silence."""

import os
import subprocess
import sys

import pytest

SLOW_SOLVE = """
import time, cmdp
solve_lp = cmdp.planning.solve_lp
cmdp.planning.solve_lp = lambda *given: time.sleep(3) or solve_lp(*given)
cmdp.solve(cmdp.envs.riverswim(500))
"""
SMALL_KERNEL = "import cmdp; cmdp.chains.average_problem(cmdp.envs.two_state())"
SMALL_KERNEL += "; import gc; assert gc.isenabled()"


def stderr_of(program, **settings):
    settings = {k: v for k, v in os.environ.items() if k != "TQDM_DISABLE"} | settings
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stderr


def test_a_long_solve_shows_a_clock():
    assert "solve: 00:02" in stderr_of(SLOW_SOLVE)


@pytest.mark.parametrize(("settings", "lines"), [({}, 1), ({"TQDM_DISABLE": "1"}, 0)])
def test_compiling_is_announced_only_when_it_happens(settings, lines, tmp_path):
    settings = settings | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert stderr_of(SMALL_KERNEL, **settings).count("cmdp is compiling") == lines
    assert stderr_of(SMALL_KERNEL, **settings) == ""
