"""What a long job shows while it runs, and how Ctrl-C cuts it short.

Numba runs Python code to pass some arguments and results. A KeyboardInterrupt in there comes out as
a SystemError, or crashes the interpreter. So while a learner plans, the first Ctrl-C waits for the
plan to finish. A second does not, in case the plan never will. The engine's chains and planning
return only arrays and plain tuples, which can't crash, so they need not wait.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from threading import Event, Thread, current_thread, main_thread
from typing import Any, TypeVar, cast

from tqdm import tqdm

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_BRIEF = 1000  # transitions: a question about so few is answered before a clock would show


@contextmanager
def progress_bar(total: int | None, unit: str) -> Iterator[Any]:
    """A bar that appears after two seconds. Its clock keeps moving between updates.

    With no ``total`` it is only a clock, and ``unit`` names the work.
    """
    finished, look = Event(), "{unit}: {elapsed}" if total is None else None
    with tqdm(
        total=total, unit=unit, bar_format=look, delay=2, leave=False, miniters=0, smoothing=0
    ) as bar:

        def tick() -> None:
            while not finished.wait(0.5):
                bar.update(0)

        Thread(target=tick, daemon=True).start()
        try:
            yield bar
        finally:
            finished.set()


def question(function: Function) -> Function:
    """A function of a model, which shows a clock if it takes long, and which Ctrl-C can stop."""

    @wraps(function)
    def asked(model: Any, *given: Any, **named: Any) -> Any:
        is_brief = model.kernel.nnz < _BRIEF
        try:
            with nullcontext() if is_brief else progress_bar(None, function.__name__):
                return function(model, *given, **named)
        except SystemError as error:  # in which Numba may have wrapped a KeyboardInterrupt
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise (cause if isinstance(cause, KeyboardInterrupt) else error) from None

    return cast(Function, asked)


def keep_partial(error: Any, partial: object) -> None:
    """Hang the work that was finished on ``error``, and say where to find it."""
    error.partial = partial
    if partial is not None:
        error.add_note(
            "The work finished so far is this exception's attribute `partial`. "
            "In a notebook or a console, that is `sys.last_value.partial`."
        )


class _Gate:
    """Stands before the program's own handler of SIGINT."""

    def __init__(self) -> None:
        self.handler: Any = None
        self.in_place = False
        self.closed = False
        self.waiting = False

    def __call__(self, number: int, frame: Any) -> None:
        self.waiting = self.closed and not self.waiting
        if not self.waiting:
            self.handler(number, frame)


_gate = _Gate()


@contextmanager
def watching() -> Iterator[None]:
    """Put the gate in place. That takes microseconds, so a long job does it once for all plans."""
    handler = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or handler is _gate or not callable(handler):
        yield
        return
    _gate.handler = handler
    try:
        signal.signal(signal.SIGINT, _gate)
        _gate.in_place = True  # set last and cleared first, so that no Ctrl-C leaves it wrongly set
        yield
    finally:
        _gate.in_place = False
        signal.signal(signal.SIGINT, handler)


def uninterrupted(work: Callable[..., Result], *arguments: Any) -> Result:
    """``work(*arguments)``, with a Ctrl-C that comes meanwhile delivered afterwards."""
    if current_thread() is not main_thread() or _gate.closed:
        return work(*arguments)
    if _gate.in_place:
        return _behind_gate(work, arguments)
    with watching():
        return _behind_gate(work, arguments)


def _behind_gate(work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    try:
        _gate.closed = True
        return work(*arguments)
    finally:
        _gate.closed = False
        if _gate.waiting:
            _gate(signal.SIGINT, None)
