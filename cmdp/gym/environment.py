"""All that needs Gymnasium: reading a user's environment, playing it, and making one of a model."""

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete

from cmdp._arrays import Floats
from cmdp._inputs.labels import Numbering
from cmdp.model import CMDP

# These change no step, no reward and no state's number.
BYSTANDERS = (
    wrappers.DtypeObservation,
    wrappers.FlattenObservation,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
)
LEARN = "use cmdp.learn, which needs no table"


def spaces_of(env: Any) -> list[Any]:
    """The observations and the actions, each as a range, or ``None`` if it is not ``Discrete``."""
    if not isinstance(env, gymnasium.Env) and not hasattr(env, "P"):
        raise ValueError(
            "env must be a single environment, and not a name or a vector of them: make it with "
            f"gymnasium.make(name), or cmdp.to_gymnasium(model); got {env!r}"
        )
    spaces = [getattr(env, name, None) for name in ("observation_space", "action_space")]
    return [range(x.start, x.start + x.n) if isinstance(x, Discrete) else None for x in spaces]


def unwrap(env: Any) -> tuple[list[Any], list[Any], float]:
    """The layers from the inside out, their functions of the reward, and the time limit.

    Whatever else may change a step is refused.
    """
    layers, limit = [env], np.inf
    functions: list[Any] = []
    while isinstance(env, gymnasium.Wrapper):
        kind = type(env)
        if kind is wrappers.TimeLimit:
            # `env.spec` has the limit only if the environment is a registered one.
            limit = min(limit, env.get_wrapper_attr("_max_episode_steps"))
        elif kind in (wrappers.TransformReward, wrappers.ClipReward):
            functions.insert(0, env.get_wrapper_attr("func"))
        elif kind not in BYSTANDERS and _overrides(env, gymnasium.Wrapper):
            raise ValueError(
                f"the wrapper {kind.__name__} may change steps in ways that the table P does not "
                f"show: {LEARN}; or pass env.unwrapped, for the model without any wrapper"
            )
        layers.insert(0, env := env.env)
    name = type(env).__name__
    if not hasattr(env, "P") or not hasattr(env, "initial_state_distrib"):
        raise ValueError(f"{name} has no transition table P and initial_state_distrib: {LEARN}")
    if getattr(env, "fickle_passenger", False):
        raise ValueError(
            f"Taxi's table P leaves out what fickle_passenger=True does: turn it off, or {LEARN}"
        )
    for toy in type(env).__mro__:
        if toy.__module__.startswith("gymnasium.envs.") and _overrides(env, toy):
            raise ValueError(
                f"{name} has its own step or reset, which the table P may not show: {LEARN}; or "
                f"pass a plain {toy.__name__} that holds the right P"
            )
    return layers, functions, limit


def transformed(rewards: Floats, function: Any, layers: list[Any]) -> Floats:
    """A wrapper's ``function`` of each reward, if it depends on nothing else.

    The ``layers`` are emptied meanwhile, so that a function that looks at the state fails.
    """
    held = [vars(layer).copy() for layer in layers]
    try:
        for layer in layers:
            vars(layer).clear()
        once, twice = np.vectorize(function, [float])([rewards, rewards])
        if (once != twice).any():
            raise ValueError("it pays at random, or pays NaN")
    except Exception as error:
        raise ValueError(
            f"TransformReward's function must depend on the reward alone ({error}): {LEARN}"
        ) from error
    finally:
        for layer, attributes in zip(layers, held, strict=True):
            vars(layer).update(attributes)
    return once


def _overrides(env: Any, base: Any) -> bool:
    methods = [getattr(method, "__func__", None) for method in (env.step, env.reset)]
    return methods != [base.step, base.reset]


class Endless:
    """An environment that restarts by itself, and in which any action may be asked for.

    A mask shows only when its state is reached, after the learner has planned. So an action that
    ``info["action_mask"]`` rules out is played as the first one that it allows. To the learner
    that action is a copy of another, and the task is still an MDP.

    Attributes:
        state: The number of the present state, from 0.
    """

    def __init__(self, env: Any, seed: int) -> None:
        self.states, self.actions = spaces_of(env)
        if self.states is None or self.actions is None:
            raise ValueError(
                f"env must have Discrete observations and actions; got {env.observation_space} and "
                f"{env.action_space}. Number the states with a wrapper such as "
                "gymnasium.wrappers.TransformObservation"
            )
        self.env, self._number = env, Numbering("observation", self.states)
        self.masks: dict[int, list[bool]] = {}
        self._arrive(*env.reset(seed=seed))

    def stand_in(self, action: int) -> int:
        """The action that is really played here, if ``action`` is asked for."""
        mask = self.masks.get(self.state)
        return action if mask is None or mask[action] else mask.index(True)

    def step(self, action: int) -> tuple[int, bool, Any, Any]:
        """Play ``action``, and restart if that ends the game or reaches a time limit.

        Return the state reached, whether the game ended there, the reward, and any costs.
        """
        match self.env.step(self.actions[action]):
            case seen, reward, terminated, truncated, info:
                costs = info.get("cost")
            case seen, reward, costs, terminated, truncated, info:  # Safety-Gymnasium's form
                pass
            case returned:
                raise ValueError(
                    f"env.step returned {len(returned)} values; expected Gymnasium's (observation, "
                    "reward, terminated, truncated, info), or those with the cost in third place"
                )
        reached = self._number(seen)
        self._arrive(*(self.env.reset() if terminated or truncated else (seen, info)))
        return reached, terminated, reward, costs

    def as_played(self, table: Floats) -> Floats:
        """(S, A): ``table`` with each masked action's entry moved to its stand-in."""
        moved = table.copy()
        for state, mask in self.masks.items():
            moved[state] *= mask
            moved[state, mask.index(True)] += table[state] @ np.logical_not(mask)
        return moved

    def _arrive(self, seen: Any, info: Any) -> None:
        self.state = self._number(seen)
        if (given := info.get("action_mask")) is not None:
            mask = np.asarray(given, bool).ravel().tolist()
            if len(mask) != len(self.actions) or True not in mask:
                raise ValueError(
                    f'info["action_mask"] is {given} in state {seen}: it must have '
                    f"{len(self.actions)} entries, and allow at least one action"
                )
            self.masks[self.state] = mask


class ModelEnv(gymnasium.Env):
    """See :func:`cmdp.to_gymnasium`. It draws nothing, so ``render_mode`` has no effect."""

    def __init__(self, model: CMDP, render_mode: str | None = None) -> None:
        self.model, self.state, self.initial_state_distrib = model, model.start, model.initial
        self.cost_names = None if isinstance(model.cost_names, range) else model.cost_names
        self.observation_space, self.action_space = map(Discrete, model.allowed.shape)
        self.spec = EnvSpec("CMDP-v0", f"{__name__}:ModelEnv", kwargs={"model": model})
        self._action = Numbering("action", range(model.n_actions))
        kernel, dice = model.kernel, model.stated.structure
        if dice is None:
            paid = model.stated.signals.reshape(1 + model.n_costs, -1).T[kernel.tocoo().row]
            self._first, self._columns = kernel.indptr, (kernel.data, kernel.indices, paid)
        else:
            paid = dice.signals
            self._first, self._columns = dice.first, (model.chances, dice.successors, paid)
        worst = model.limits.stated(model.limits.linear(paid[:, 1:]).max(axis=0))
        self._worst = [paid[:, 0].min().item(), *worst]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self.np_random.choice(self.model.n_states, p=self.model.initial))
        return self.state, self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        chances, successors, paid = self._outcomes(self.state, self._action(action))
        reward, *costs = self._worst
        if len(chances):
            thresholds = list(accumulate(chances.tolist()))
            outcome = bisect_left(thresholds, self.np_random.random(), hi=len(thresholds) - 1)
            self.state, (reward, *costs) = successors.item(outcome), paid[outcome].tolist()
        return self.state, reward, False, False, self._info() | {"cost": np.array(costs)}

    @cached_property
    def P(self) -> list[list[list[tuple[float, int, float, bool]]]]:
        """The transition table, as toy-text environments have it."""
        return [
            [
                [(p, to, paid[0], False) for p, to, paid in zip(*self._outcomes(s, a), strict=True)]
                for a in range(self.model.n_actions)
            ]
            for s in range(self.model.n_states)
        ]

    def _outcomes(self, state: int, action: int) -> list[Any]:
        """The probabilities, next states and payoffs of a step. There are none if it is masked."""
        pair = state * self.model.n_actions + action
        row = slice(self._first.item(pair), self._first.item(pair + 1))
        return [column[row] for column in self._columns]

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.model.allowed[self.state].astype(np.int8)}
