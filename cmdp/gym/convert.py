"""Models from Gymnasium's transition tables, and Gymnasium environments from models."""

import dataclasses
from contextlib import suppress
from itertools import starmap
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cmdp._arrays import Floats, Mask
from cmdp._engine.jobs import progress_bar
from cmdp._inputs.outcomes import Outcomes, from_p_table
from cmdp._inputs.scalars import between
from cmdp._inputs.tables import read_table, split_costs
from cmdp.chains import evaluate
from cmdp.model import CMDP
from cmdp.planning import Plan, solve

RELUCTANCE = 1e-4  # of the rewards' span: well above solve's tolerance, and small beside a reward
HASTE = 1e-7  # of the rewards collected: it decides a tie, and stays within solve's promise
NEGLIGIBLE = 1e-3  # the share of an average that a time limit may change, and still be left out
LONGEST_CHECKED = 100_000  # steps, for seconds of work. A longer limit is taken for this one
MAX_CLOCKED_STATES = 1_000_000  # more would take minutes to plan for


class Episodes:
    """An environment's steps on its own S states, and the model in which they never end.

    Args:
        listed: The outcomes, with their rewards.
        done: (O,) whether each ends the episode.
        start: (S,) the distribution of an episode's first state.
        clock: If given, the model has a copy of the states for each step up to this time limit.
        restart: Whether a new episode follows. If not, the model has a last state, ``"end"``.

    Attributes:
        table: The table as a model, with no regard to where episodes end.
        going: (S*A, S) the part of its kernel in which the episode goes on.
        ends: (S*A,) the rest: the probability that a step ends the episode, time limits apart.
        occupied: (S,) the states in which a step is ever taken.
        last: (S,) the states in which an episode can end.
        states: The model's states.
        endings: ``ends`` as a table on those.
    """

    def __init__(self, listed: Outcomes, done: Mask, start: Any, clock: Any, restart: bool) -> None:
        self.pairs, self.clock, self.restart = listed.pairs, clock, restart
        (S, A), rows, successors = self.pairs.shape, listed.rows, listed.successors
        if np.shape(start) != (S,):
            raise ValueError(f"initial_state_distrib must be {S} probabilities; got {start}")
        self.table = CMDP(listed, start=np.asarray(start, float))
        chances = listed.chances / np.bincount(rows, listed.chances)[rows]
        self.going = sparse.csr_array((chances * ~done, (rows, successors)), (S * A, S))
        self.ends = np.bincount(rows, chances * done, S * A)
        graph = sparse.csr_matrix((chances * ~done, (rows // A, successors)), (S, S)) > 0
        starts = np.flatnonzero(self.table.initial)
        self.occupied = dijkstra(graph, indices=starts, min_only=True) < np.inf
        self.last = np.bincount(successors, chances * done * self.occupied[rows // A], S) > 0
        self.states = self.pairs.states
        if clock:
            if S * clock > MAX_CLOCKED_STATES:
                raise ValueError(
                    f"counting {clock:,} steps in each of {S:,} states is past the limit of "
                    f"{MAX_CLOCKED_STATES:,} states: pass time_limit=False"
                )
            self.states = [(state, t) for t in range(clock) for state in self.states]
        if not restart:
            self.states = [*self.states, "end"]
        self.endings = self.spread(self.ends.reshape(S, A))

    def model(self, costs: Any, budgets: Any) -> CMDP:
        """The endless model, with the table's rewards."""
        going, ends, table = self.going, self.ends, self.table
        initial = np.pad(table.initial, (0, len(self.states) - table.n_states))
        if self.clock:
            going = sparse.kron(sparse.eye_array(self.clock, k=1), going)
            ends = np.append(np.tile(ends, self.clock - 1), np.ones_like(ends))
        ended = sparse.csr_array(ends[:, None])
        if self.restart:
            kernel = going + ended @ sparse.csr_array(initial[None])
        else:
            kernel = sparse.block_array([[going, ended], [None, np.ones((table.n_actions, 1))]])
        rewards, allowed = self.spread(table.rewards), self.spread(table.allowed, at_end=True)
        tables = kernel, rewards, *self.costs(costs, budgets), initial, allowed
        return CMDP(*tables, states=self.states, actions=table.actions)

    def spread(self, table: Floats, at_end: float = 0.0) -> Floats:
        """An (S, A) table on the model's states."""
        table = np.tile(table, (self.clock or 1, 1))
        return table if self.restart else np.pad(table, [(0, 1), (0, 0)], constant_values=at_end)

    def costs(self, given: Any, budgets: Any) -> tuple[list[Floats], Any]:
        """The model's table for each cost, and the budgets by name."""
        named, limits = split_costs(given, budgets, self.pairs)
        return list(starmap(self.charged, named.items())), limits.by_name

    def charged(self, name: str, given: Any) -> Floats:
        """The model's table for a reward or cost that is given on the environment's own states.

        No step starts in a terminal state. So a value for each state is paid on arrival if a
        terminal state has one.
        """
        S, A = self.pairs.shape
        if getattr(given, "shape", None) == (len(self.states), A) != (S, A):
            return given  # it is one of the model's tables already
        table, terminal = read_table(name, given, self.pairs), self.last & ~self.occupied
        if sparse.issparse(table) or table.ndim == 3:
            means = self.table.mean(name, table)
        elif (table == table[:, :1]).all() and np.ptp(table) > 0 and table[self.last].any():
            means = (self.table.kernel @ table[:, 0]).reshape(S, A)
        else:
            self._refuse_lost_rows(name, table, terminal)
            return self.spread(table)
        return self.spread(np.where(terminal[:, None], 0, means))

    def _refuse_lost_rows(self, name: str, table: Floats, terminal: Mask) -> None:
        """Refuse a terminal state's row that stands out from those in use, as it would be lost."""
        used = table[self.occupied]
        stands_out = (table > used.max(axis=0)).all(axis=1) | (table < used.min(axis=0)).all(axis=1)
        for s in np.flatnonzero(terminal & table.any(axis=1) & (stands_out | (not used.any()))):
            raise ValueError(
                f"{name} has values for the actions of terminal state {self.pairs.states[s]!r}, "
                "where no step is ever taken. To charge for arriving there, give a value for each "
                "transition, as (S, A, S); if not, set that row to 0"
            )


class EpisodicModel(CMDP):
    """A model whose new rewards and costs still refer to the environment's own steps."""

    _episodes: Episodes
    _left_out: Any  # a time limit that the user has not said what to do with, or inf

    @classmethod
    def _of(cls, model: CMDP, episodes: Episodes, left_out: float) -> Self:
        return cls.__new__(cls)._hold(**vars(model), _episodes=episodes, _left_out=left_out)

    def replace(self, **changes: Any) -> CMDP:
        if "transitions" in changes:
            return super().replace(**changes)
        episodes = self._episodes
        if "rewards" in changes:
            changes["rewards"] = episodes.charged("rewards", changes["rewards"])
        if "costs" in changes:
            given = changes["costs"], changes.get("budgets", self.limits)
            changes["costs"], changes["budgets"] = episodes.costs(*given)
        return self._of(super().replace(**changes), episodes, self._left_out)

    def _paid_to_end(self, amount: float) -> CMDP:
        """The same with ``amount`` more for each terminal step, and no regard to a time limit."""
        means = self.stated.signals.copy()
        means[0] += amount * self._episodes.endings
        return self._with(_means=means, _left_out=np.inf)

    def _playable(self, plan: Plan) -> Plan:
        """If ``plan`` feels the time limit, the equally good one that ends the most episodes."""
        with suppress(ValueError):  # evaluate refuses a policy that feels it
            if self._left_out < np.inf:
                evaluate(self, plan.policy, plan.discount, per=plan.per)
            return plan
        hasty = self._paid_to_end(HASTE * np.vdot(abs(self.rewards), plan.occupancy))
        plan = solve(hasty, plan.discount, per=plan.per)
        earned = evaluate(self, plan.policy, plan.discount, per=plan.per)
        return dataclasses.replace(plan, reward=earned.reward, model=self)

    def _check_budgets(self, each: Any, discount: float | None, per: Any) -> None:
        if self._left_out < np.inf:
            for budgets in each:
                solve(self.with_budgets(budgets), discount, per=per)

    def _check_play(self, policy: Floats, occupancy: Any, discount: float | None) -> None:
        """Refuse a policy that gets something else when its episodes are cut off."""
        episodes, limit, S = self._episodes, self._left_out, self._episodes.table.n_states
        if limit == np.inf:
            return
        alive = episodes.table.initial if episodes.restart else self.initial[:S]
        onward, plays = episodes.going.T * (1 if discount is None else discount), 0.0
        for _ in range(min(limit, LONGEST_CHECKED)):
            now = alive[:, None] * policy[:S]
            plays += now
            alive = onward @ now.ravel()
            if alive.sum() < np.finfo(float).eps:
                return
        if episodes.restart and discount is None:
            got, planned = (
                np.tensordot(self.stated.signals, x / np.sum(x)) for x in (plays, occupancy)
            )
            felt = not np.allclose(got, planned, NEGLIGIBLE, atol=0)
        else:
            felt = alive.sum() > NEGLIGIBLE
        if felt:
            raise ValueError(
                f"a TimeLimit cuts episodes off after {limit} steps, which the table P does not "
                "show, and that changes what the policy gets. Give from_gymnasium time_limit=True "
                "to count the steps in the state, or time_limit=False to leave it out"
            )


@progress_bar(None, "reading the table")
def from_gymnasium(
    env: Any,
    costs: Any = None,
    budgets: Any = None,
    *,
    restart: bool = True,
    end_reward: float | None = None,
    time_limit: bool | None = None,
) -> CMDP:
    """The model in a toy-text environment's table ``P``, with the environment's random start.

    A terminal step starts the next episode, so the reward is an average over all steps of an
    endless series of them. ``TransformReward`` and ``ClipReward`` are applied, and any other
    wrapper or option that may change a step is refused.

    Args:
        env: An environment with ``P`` and ``initial_state_distrib``.
        costs: As for :class:`~cmdp.CMDP`, on the table's own states, here and in ``replace``. Costs
            per state are paid on arrival if a terminal state has one.
        budgets: As for :class:`~cmdp.CMDP`.
        restart: If false, the model plays one episode and then rests in an added state, ``"end"``.
            Use this to plan for one episode's return, or its discounted return.
        end_reward: Added to the reward of each terminal step. It must be given if steps lose
            reward and ending an episode gains nothing, as the best plan would then never end one.
        time_limit: If true, states are (state, steps so far), and a ``TimeLimit`` ends episodes.
            If false, it is left out. By default it is left out too, but a policy is refused if
            the limit would change what it gets by over 0.1%.

    Example:
        >>> import gymnasium
        >>> cliff = cmdp.from_gymnasium(gymnasium.make("CliffWalking-v1"), end_reward=26)
        >>> round(cmdp.solve(cliff).reward, 9)  # 13 steps at -1, and 26 at the goal
        1.0
    """
    from cmdp.gym.environment import ModelEnv, spaces_of, transformed, unwrap

    spaces_of(env)
    layers, functions, limit = unwrap(env)
    core = layers[0]
    if time_limit is False:
        limit = np.inf
    if isinstance(core, ModelEnv):
        given = {"costs": costs, "budgets": budgets}
        source = core.model.replace(**{k: v for k, v in given.items() if v is not None})
        if not functions and limit == np.inf:
            return source
        costs, budgets = source.stated.costs, source.limits
    listed = from_p_table(core.P, *spaces_of(core))
    rewards, done = listed.payoffs
    for function in functions:
        rewards = transformed(rewards, function, layers)
    if end_reward is not None:
        between("end_reward", end_reward, -np.inf)
        rewards += end_reward * done
    listed = listed._replace(payoffs=[rewards])
    clock = limit if time_limit and limit < np.inf else None
    episodes = Episodes(listed, done > 0, core.initial_state_distrib, clock, restart)
    model = EpisodicModel._of(episodes.model(costs, budgets), episodes, np.inf if clock else limit)
    if restart and end_reward is None and _rather_never_ends(model):
        raise ValueError(
            "steps lose reward here and ending an episode earns nothing, so the best reward per "
            "step is had by never ending one. Pass restart=False for the best return of one "
            "episode; or end_reward=..., what an ending is worth, for an endless series of them "
            "(0 keeps the table as it is)"
        )
    return model


def _rather_never_ends(model: EpisodicModel) -> bool:
    """Whether the best average reward is negative, and a plan that takes no last step earns it."""
    if not model._episodes.last.any() or model.rewards.min() >= 0:
        return False
    plan = solve(model.stated._paid_to_end(-RELUCTANCE * model.spans[0]))
    return plan.reward < 0 and not (plan.occupancy * model._episodes.endings).any()


def to_gymnasium(model: CMDP) -> Any:
    """An endless ``gymnasium.Env`` whose ``step`` gives the M costs in ``info["cost"]``.

    Observations and actions are numbers, which index ``model.states`` and ``model.actions``. A
    model from a step function pays what its dice give, and any other pays its tables. The costs are
    as they were stated, whatever their budgets. ``info["action_mask"]`` marks the allowed actions.
    Any other stays put, with the model's worst reward and costs.

    Example:
        >>> env = cmdp.to_gymnasium(cmdp.envs.wireless())
        >>> state, info = env.reset(seed=0)
        >>> env.step(1)[1]  # sending uses one unit of power
        -1.0
    """
    from cmdp.gym.environment import ModelEnv

    return ModelEnv(model)
