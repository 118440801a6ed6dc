"""The cache of compiled code holds nothing stale, and nothing of a user's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cmdp

MINE = """
import typing, cmdp, numpy as np
class Memory(typing.NamedTuple):
    n: np.ndarray
def count(s, a, following, t, policy, memory):
    memory.n[s] += 1
class Mine:
    def episodes(self, task, run):
        yield cmdp.Episode(task.uniform_policy, update=(count, Memory(np.zeros(7))))
"""
SIMULATE = "print(cmdp.simulate(cmdp.envs.riverswim(7), {}, 10).visits.sum())"


def run(program, folder, **environment):
    command = [sys.executable, "-B", "-c", program]
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True)


def a_copy(folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(cmdp.__file__).parent, folder / "cmdp", ignore=ignored)


def test_a_users_update_leaves_nothing_in_the_cache(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    cache = tmp_path / "cache"
    program = "import cmdp, mine;" + SIMULATE.format("mine.Mine()")
    assert run(program, tmp_path, NUMBA_CACHE_DIR=str(cache)) == "10.0\n"
    indexes = list(cache.rglob("*.nbi"))
    assert indexes and not any(b"Memory" in index.read_bytes() for index in indexes)
    program = "import cmdp;" + SIMULATE.format("cmdp.FixedPolicy([1] * 7)")
    assert run(program, cache, NUMBA_CACHE_DIR=str(cache)) == "10.0\n"


def test_an_edit_to_an_imported_function_is_noticed(tmp_path):
    package = a_copy(tmp_path)
    header = "from cmdp._engine.compiling import compiled\n"
    (package / "outer.py").write_text(
        f"{header}from cmdp.inner import inner\n@compiled\ndef outer(): return inner()"
    )
    for value in (1, 2):
        (package / "inner.py").write_text(f"{header}@compiled\ndef inner(): return {value}")
        assert run("from cmdp.outer import outer; print(outer())", tmp_path) == f"{value}\n"
    assert list(package.glob("__pycache__/outer.*.nbi"))


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    for source in a_copy(tmp_path).rglob("__init__.py"):
        (source.parent / "__pycache__").touch()  # a file in the folder's place stops even root
    (tmp_path / "home").touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    program = "import cmdp; print(cmdp.estimate([[[1, 3]]]).tolist())"
    assert run(program, tmp_path, **home) == "[[[0.25, 0.75]]]\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_two_versions_of_numba_share_no_file(tmp_path):
    program = "import numba; numba.__version__ = '{}'; from cmdp.experiments.driver import record;"
    program += "print(record.py_func.__qualname__)"  # which names the function's cache files
    assert run(program.format("0.61.2"), tmp_path) != run(program.format("0.62.0"), tmp_path)
