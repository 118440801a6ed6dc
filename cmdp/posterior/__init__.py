"""What a run or a log says about a model: draws to explore by, bounds, and signs of change.

Here is what a posterior offers. One is over the table's rows, and one over a step function's dice.
"""

from typing import NamedTuple, Protocol

from cmdp._arrays import Floats, Ints, Mask
from cmdp.model import Task
from cmdp.run import Run

Kernel = tuple[Ints, Ints, Floats]  # sparse (S*A, S), as SciPy's (indptr, indices, data)


class Draw(NamedTuple):
    """One model: its kernel, its mean payoffs (1 + M, S, A), and notes on how it came about."""

    kernel: Kernel
    means: Floats
    notes: dict[str, Floats]


class Sample(NamedTuple):
    """n models from a posterior, which share the layout of a sparse kernel.

    Attributes:
        first: (S*A + 1,) where each pair's entries begin.
        successors: (E,) each entry's next state, or -1 for an imagined step, to be sent anywhere.
        weights: (n, E) in proportion to the chances of a pair's entries.
        low: (n, 1 + M, S, A) the mean payoffs, if what was imagined pays the least it could.
        high: The same, if it pays the most.
    """

    first: Ints
    successors: Ints
    weights: Floats
    low: Floats
    high: Floats


class Posterior(Protocol):
    """Draws of a task's kernel and mean payoffs, from a run that is read afresh at each call."""

    task: Task
    run: Run

    def hopeful(self, best: int, least: float) -> Draw:
        """A model to explore by, drawn with the run's own random numbers.

        State ``best`` seems the best to be in. An imagined chance below ``least`` is left out.
        """

    def lasts(self, steps: float) -> tuple[float, Floats | None]:
        """The steps and the visits (S, A) at which a draw that was meant for ``steps`` ends."""

    def sample(self, n: int) -> Sample:
        """n models for bounds. They depend on the counts alone, and disturb no run."""

    def mean_kernel(self) -> Kernel:
        """The kernel to plan for, once a sample has been drawn."""

    def familiar(self) -> tuple[Mask, Mask]:
        """The states (S,) whose way back is known, and the pairs (S, A) that a plan may use."""

    def scarce(self, time: Floats) -> str:
        """In words, what is least known to a policy with this ``time`` (S,) in each state."""
