"""Measure CPU time, and print rows of a table."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

LIMIT = 30  # seconds allowed to a peer


class Timed(NamedTuple):
    seconds: float
    answer: Any


def timed(work: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> Timed:
    """The median of as many calls as fit in two seconds, up to 15."""
    times: list[float] = []
    while sum(times) < 2 and len(times) < 15:
        began, answer = clock(), work()
        times.append(clock() - began)
    return Timed(median(times), answer)


def ours(work: Callable[[], Any]) -> Timed:
    """Time ``work`` once its compiled code is loaded."""
    work()
    return timed(work)


def limited(work: Callable[[], Any], limit: float = LIMIT) -> Timed:
    """Time ``work`` in a child process. If one call outlasts the limit, the answer is ``None``."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def within_limit() -> Any:
        # The alarm ends the process. One on CPU time would coarsen that clock to 4 ms.
        signal.setitimer(signal.ITIMER_REAL, limit)
        return work()

    child = context.Process(target=lambda: sender.send(timed(within_limit)))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGALRM:
            raise
        return Timed(limit, None)
    finally:
        child.join()


def show(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def compare(work: str, mine: Timed, peer: str, theirs: Timed) -> None:
    over = "over " if theirs.answer is None else ""
    ratio = f"{over}{float(f'{theirs.seconds / mine.seconds:.3g}'):,g}"
    row(work, show(mine.seconds), peer, over + show(theirs.seconds), ratio)
