"""How functions are compiled, and kept on disk without going stale."""

import gc
import os
import re
import sys
from functools import cache, partial
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from tqdm import tqdm

from cmdp._engine.jobs import Function

_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _Compiling(event.Listener):
    """Hears when Numba finds nothing in its cache for one of the package's functions.

    The first time, it says why the wait is long. It also puts off the collection of garbage, which
    would take a twentieth of that wait.
    """

    announced = bool(os.environ.get("TQDM_DISABLE"))  # which hides the progress bars too
    paused_for = None

    def on_start(self, start: Any) -> None:
        function = start.data["dispatcher"]
        if str(function.__module__).startswith("cmdp."):
            if not self.announced:
                self.announced = True
                tqdm.write("cmdp is compiling, and keeps the result for next time.", sys.stderr)
            if gc.isenabled():
                self.paused_for = function
                gc.disable()

    def on_end(self, end: Any) -> None:
        if end.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compiling())


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use and cache on disk. No ``fastmath``, so that runs repeat exactly.

    Numba notices an edit to a function's own file, but not to the functions and constants that it
    imports. It names its cache files after the function, so the name is given a digest of those.
    """
    function.__qualname__ += f"_{_digest(function.__module__)}"
    jit = partial(numba.njit, function, nogil=True, **_OPTIONS, **options)
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return cast(Function, jit())


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls. That is quicker, and needs no cache."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a small function into its callers, which saves counting references to its arrays."""
    return compiled(function, inline="always")


def compiled_for(owner: str, function: Any, **names: Any) -> Any:
    """Compile a copy of ``function`` for the module ``owner``, with ``names`` as its globals.

    Only what serves the package's own modules is cached. A user's types would be pickled into the
    cache, and every later program would fail to read it. A user's indices are checked too.
    """
    scope = function.__globals__ | names
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    if not owner.startswith("cmdp."):
        return numba.njit(boundscheck=True)(copy)
    copy.__qualname__ += f"_{_digest(owner)}"
    return compiled(copy, forceinline=True)


@cache
def _digest(module: str) -> str:
    """A digest of a module's source, and of every module of the package that it imports from.

    Numba's version is in it too. Two versions would otherwise write the same files, and a process
    could read the other's in the moment before its own replaced them.
    """
    spec: Any = find_spec(module)
    source = Path(spec.origin).read_text(encoding="utf-8")
    imported = re.findall(r"^from (cmdp\.\S+) import", source, re.MULTILINE)
    parts = [numba.__version__, source, *map(_digest, imported)]
    return sha256("".join(parts).encode()).hexdigest()[:12]
