"""An agent's file: its run, the episode under way, and what it was made for.

Format 2 is a NumPy archive. ``header`` is JSON, with the learner, the clock and the states of the
random generators. ``budgets`` has those that the agent was made or loaded with, and last those in
force. The other arrays are under ``task/``, ``run/``, ``episode/`` and ``memory/``.
"""

import json
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from cmdp._archive import FilePath, read_archive
from cmdp._arrays import Floats
from cmdp._inputs.labels import plain
from cmdp._wording import describe
from cmdp.budgets import Limit
from cmdp.experiments.driver import Driver
from cmdp.learners import Episode, Learner
from cmdp.model import Task

FORMAT = 2
RUN = (
    "visits",
    "counts",
    "totals",
    "squares",
    "outcomes",
    "ranges",
    "logged_visits",
    "logged_payoffs",
    "carried",
)
CLOCK = ("horizon", "t", "state", "last")
SAME_TABLES = 1e-9  # another machine or release may round a task's tables differently


@dataclass
class Own:
    """What an agent holds beside its driver.

    Attributes:
        rng: Picks the actions.
        given: The budgets that it was made or loaded with, each from :func:`limits_of`.
        action: The action whose outcome is awaited, if any.
        refused: Whether an observation of that outcome was refused.
    """

    rng: np.random.Generator
    given: list[Floats]
    action: int | None = None
    refused: bool = False


def limits_of(task: Task) -> Floats:
    """(M, 3) each budget's level, its sign, and the number of the cost that it is per, or -1."""
    limits = task.limits
    rows = [(x.level, x.sign, limits.ratios.get(i, -1)) for i, x in enumerate(limits.each)]
    return np.reshape(rows, (-1, 3))


def read(path: FilePath) -> dict[str, Any]:
    """A file of any format, as :func:`pack` would have given it."""
    stored = read_archive(path, "agent", {1, FORMAT}, ["header"])
    if stored["cmdp_agent_format"] == 1:  # its budgets are upper limits, and were never changed
        levels = stored.pop("task/budgets")
        stored["budgets"] = np.reshape([(level, 1, -1) for level in levels], (1, len(levels), 3))
        stored["run/carried"], stored["run/changes"] = np.zeros_like(levels), np.zeros(0)
    return stored


def pack(driver: Driver, own: Own) -> dict[str, Any]:
    """All that an agent needs to go on, as arrays."""
    run, (policy, _, before, after) = driver.run, driver.rules
    header = {name: getattr(run, name) for name in CLOCK} | {
        "learner": type(driver.learner).__name__,
        "settings": _settings(driver.learner),
        "end": float(driver.end),
        "updates": driver.episode.update is not None,
        "action": own.action,
        "refused": own.refused,
        "learner_rng": run.rng.bit_generator.state,
        "action_rng": own.rng.bit_generator.state,
    }
    return {
        "header": np.array(json.dumps(header)),
        "budgets": np.array([*own.given, limits_of(driver.task)]),
        "episode/policy": policy,
        "episode/stop_before": before,
        "episode/stop_after": after,
        "run/changes": np.array(run.changes, int),
        **{f"run/{name}": getattr(run, name) for name in RUN},
        **{f"task/{name}": part for name, part in _parts(driver.task).items()},
        **{f"memory/{name}": array for name, array in run.memory.items()},
    }


def unpack(stored: dict[str, Any], path: FilePath, driver: Driver, own: Own) -> None:
    """Bring a new agent's parts to where the saved ones were."""
    header, run = json.loads(stored["header"].item()), driver.run
    _check_learner(path, header, driver.learner)
    _check_task(path, _folder(stored, "task/"), driver.task)
    _resume_budgets(path, stored["budgets"], driver, own)
    for name in RUN:
        getattr(run, name)[...] = stored[f"run/{name}"]
    run.memory, run.changes = _folder(stored, "memory/"), stored["run/changes"].tolist()
    run.horizon, run.t, run.state, last = map(header.get, CLOCK)
    run.last = tuple(last)
    episode = Episode(**_folder(stored, "episode/"))
    if header["updates"]:  # a function cannot be stored, so the learner is asked for it again
        driver.begin()
        driver.rules.policy[...] = episode.policy
        episode = episode._replace(policy=driver.rules.policy, update=driver.episode.update)
    driver.adopt(episode)
    driver.end = header["end"]
    run.rng.bit_generator.state = header["learner_rng"]
    own.rng.bit_generator.state = header["action_rng"]
    own.action, own.refused = header["action"], header["refused"]


def _resume_budgets(path: FilePath, saved: Floats, driver: Driver, own: Own) -> None:
    names, given = driver.task.cost_names, limits_of(driver.task)
    limits = [
        Limit(b, int(sign), None if per < 0 else names[int(per)])
        for b, sign, per in saved[-1].tolist()
    ]
    if not any(_same(budgets, given) for budgets in saved):
        raise ValueError(
            f"{path} was saved for another task: the budgets differ. Load it with its own, "
            f"{limits}, and then call change_budgets"
        )
    own.given = list(np.unique([*saved[:-1], given], axis=0))
    driver.task = driver.task.with_budgets(limits)


def _folder(stored: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): x for name, x in stored.items() if name.startswith(prefix)}


def _settings(learner: Any) -> dict[str, Any]:
    """A dataclass's fields, or else the attributes that are numbers or text, as JSON has them."""
    if is_dataclass(learner):
        settings = {field.name: getattr(learner, field.name) for field in fields(learner)}
    else:
        attributes = getattr(learner, "__dict__", {}).items()
        settings = {name: value for name, value in attributes if np.isscalar(value)}
    return json.loads(json.dumps(settings, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else describe(value)


def _check_learner(path: FilePath, header: dict[str, Any], learner: Learner) -> None:
    name, settings = type(learner).__name__, _settings(learner)
    was = f"{path} was saved for the learner {header['learner']}"
    if header["learner"] != name:
        raise ValueError(f"{was}, not {name}")
    for setting, saved in header["settings"].items():
        if settings.get(setting) != saved:
            raise ValueError(f"{was} with {setting}={saved!r}, not {settings.get(setting)!r}")


def _parts(task: Task) -> dict[str, Any]:
    """The arrays that tell one task from another, whatever its budgets."""
    task = task.stated
    parts = {
        "states": _texts(task.states),
        "actions": _texts(task.actions),
        "cost names": _texts(task.cost_names),
        "allowed actions": task.allowed,
        "ranges": task.ranges,
    }
    if task.known:
        parts["rewards and costs"] = task.signals
    if structure := task.structure:
        parts |= {
            "dice": _texts(structure.dice),
            "faces": structure.die_of,
            "successors": structure.successors,
            "payoffs": structure.signals,
        }
    return parts


def _texts(labels: Any) -> Any:
    return np.array(list(map(_text, labels)), bytes)


def _text(label: Any) -> bytes:
    """A label as text that is the same in every program, which the order of a set is not."""
    if isinstance(label, frozenset):
        return b"{" + b",".join(sorted(map(_text, label))) + b"}"
    if isinstance(label, tuple):
        return b"(" + b",".join(map(_text, label)) + b")"
    return describe(plain(label)).encode()


def _check_task(path: FilePath, saved: dict[str, Any], task: Task) -> None:
    given = _parts(task)
    for name in given | saved:
        if name not in saved or name not in given or not _same(saved[name], given[name]):
            raise ValueError(f"{path} was saved for another task: the {name} differ")


def _same(saved: Any, given: Any) -> bool:
    if saved.shape != given.shape or saved.dtype.kind != "f":
        return np.array_equal(saved, given)
    return np.allclose(saved, given, rtol=SAME_TABLES, atol=SAME_TABLES**2)
