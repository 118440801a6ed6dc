"""The record of an experiment: regrets, scores, a table, and a file."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmdp._archive import FilePath, read_archive, write_archive
from cmdp._arrays import Floats, Ints
from cmdp._wording import broken_budgets, unvouched

FORMAT = 2


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What :func:`~cmdp.simulate` measured, at K checkpoints. Regrets are signed.

    Attributes:
        times: (K,) the checkpoints; at most 200, and the last is the horizon.
        reward_regret: (runs, K) the optimal reward times t, less the total reward.
        cost_regret: (runs, K, M) the total cost, less the budget times t.
        policies: (runs, S, A) the policy that the learner leaves, to keep using.
        visits: (runs, S, A) how often each pair was played.
        spans: (1 + M,) max minus min of the reward and of each cost.
        settings: The model and its costs' names, the learner, the optimum, the arguments of
            ``simulate`` and the package's version. ``vouched`` says for each run whether bounds
            vouch for the policy left, or is ``None`` there if the learner gives no bounds.
            ``changes`` has the steps at which each run's learner noticed a change.
        peaks: (runs, K, M) the largest cost regret at any step up to each checkpoint, or 0.
    """

    times: Ints
    reward_regret: Floats
    cost_regret: Floats
    policies: Floats
    visits: Floats
    spans: Floats
    settings: dict[str, Any]
    peaks: Any = None

    def __post_init__(self) -> None:
        """Without ``peaks``, as in a file of format 1, the checkpoints' own are all there are."""
        seen = np.maximum.accumulate(self.cost_regret.clip(min=0), axis=1)
        object.__setattr__(self, "peaks", seen if self.peaks is None else seen.clip(self.peaks))

    @property
    def violation(self) -> Floats:
        """(runs,) the positive parts of the final cost regrets, each over its span, summed."""
        return (self.cost_regret[:, -1].clip(min=0) / self.spans[1:]).sum(axis=1)

    @property
    def peak_violation(self) -> Floats:
        """(runs, M) the largest cost regret at any step, or 0, in each cost's own units."""
        return self.peaks[:, -1]

    @property
    def shortfall(self) -> Floats:
        """(runs,) the violation, plus the final reward regret, if positive, over its span."""
        return self.violation + self.reward_regret[:, -1].clip(min=0) / self.spans[0]

    def table(self) -> NDArray[np.void]:
        """A record array with a row for each run and checkpoint, as ``pandas.DataFrame`` takes it.

        Example:
            >>> cmdp.simulate(cmdp.envs.two_state(), cmdp.UCRL2(), 10).table().dtype.names
            ('run', 'time', 'reward_regret', 'cost_regret_0')
        """
        run, checkpoint = np.indices(self.reward_regret.shape)
        columns = {"run": run, "time": self.times[checkpoint], "reward_regret": self.reward_regret}
        for i in range(self.cost_regret.shape[2]):
            columns[f"cost_regret_{i}"] = self.cost_regret[..., i]
        layout = [(name, column.dtype) for name, column in columns.items()]
        return np.rec.fromarrays([column.ravel() for column in columns.values()], dtype=layout)

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file at exactly ``path``. A failed write leaves any old file intact."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        write_archive(path, "results", FORMAT, arrays | {"settings": json.dumps(self.settings)})

    @classmethod
    def load(cls, path: FilePath) -> "Results":
        """Read a file that :meth:`save` wrote. Nothing is unpickled."""
        names = [field.name for field in fields(cls)]
        stored = read_archive(path, "results", {1, FORMAT}, names[:-1])
        stored["settings"] = json.loads(stored["settings"].item())
        return cls(**{name: stored[name] for name in names if name in stored})

    def __repr__(self) -> str:
        final = self.cost_regret[:, -1]
        costs = ", ".join(f"{cost:.4g}" for cost in final.mean(axis=0))
        names = self.settings.get("cost_names", range(final.shape[1]))
        text = (
            f"Results(runs={len(final)}, horizon={self.times[-1]}, mean reward regret="
            f"{self.reward_regret[:, -1].mean():.4g}, mean cost regret=[{costs}])"
        ) + broken_budgets(final, self.times[-1], names, self.spans[1:])
        return text + unvouched(self.settings.get("vouched", []))
