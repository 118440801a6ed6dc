"""Learning in a Gymnasium environment: a loop over an agent."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmdp._arrays import Floats, Ints
from cmdp._engine.jobs import keep_partial, progress_bar, watching
from cmdp._inputs.labels import Pairs, has_keys
from cmdp._inputs.scalars import whole
from cmdp._inputs.tables import read_allowed
from cmdp.budgets import read_limits
from cmdp.experiments.driver import checkpoints
from cmdp.learners import Learner
from cmdp.live.agent import Agent
from cmdp.model import Task

# A sum of T terms that vary by R strays 3 R sqrt(T) from its mean with a chance of 3e-8 (Azuma).
DISAGREEMENT = 3.0


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """The outcome of :func:`~cmdp.learn`.

    Attributes:
        policy: (S, A) the policy that the learner leaves, to keep using.
        times: (K,) checkpoints; the last is the number of steps taken.
        reward: (K,) the average reward up to each; by the table ``rewards``, if one was given.
        costs: (K, M) the average costs up to each, or the ratio where a budget is on one.
        paid: (K,) the average of the rewards that the environment itself returned.
        visits: (S, A) how often each pair was played.
        agent: The :class:`~cmdp.Agent` that learned.
    """

    policy: Floats
    times: Ints
    reward: Floats
    costs: Floats
    paid: Floats
    visits: Floats
    agent: Agent

    def __repr__(self) -> str:
        costs = ", ".join(f"{cost:.4g}" for cost in self.costs[-1])
        shown = f"horizon={self.times[-1]}, reward={self.reward[-1]:.4g}, costs=[{costs}]"
        return f"Learned({shown}){self.agent._verdict()}"


def learn(
    env: Any,
    learner: Learner,
    horizon: float,
    rewards: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    budgets: Any = None,
    seed: int = 0,
    allowed: ArrayLike | None = None,
    reward_range: ArrayLike | None = None,
    cost_range: Any = None,
) -> Learned:
    """Run ``learner`` for ``horizon`` steps of a Gymnasium environment with ``Discrete`` spaces.

    Costs are read from ``info["cost"]``, or from a step of six values as in Safety-Gymnasium. No
    action is played that ``info["action_mask"]`` rules out. The environment is reset whenever a
    game ends. A terminal step counts as a move to the state after the reset, and a truncated one
    as the move that it really made. After an error or an interrupt, the exception's attribute
    ``partial`` holds the ``Learned`` of the steps so far, or ``None`` if there were none.

    Args:
        env: Its spaces may start at any number; the tables always start at 0.
        learner: Any learner that :func:`~cmdp.simulate` takes.
        horizon: The number of steps.
        rewards: A table of mean rewards, to aim for in place of the environment's own. There is a
            warning if the two differ by more than chance explains.
        costs: Tables of mean costs. Where the environment reports costs, those count instead.
        budgets: As for :class:`~cmdp.CMDP`. The names are those in ``info["cost"]``. A vector of
            costs is named by the environment's attribute ``cost_names``, or else is in their order.
        seed: Seeds both the learner and the first reset.
        allowed: (S, A); by default the environment's attribute ``allowed``, or else all actions.
        reward_range: With no table, the least and greatest reward. By default it is worked out.
        cost_range: The same for the costs, as in :meth:`Task.unknown <cmdp.Task.unknown>`.

    Example:
        >>> link = cmdp.to_gymnasium(cmdp.envs.wireless())
        >>> learned = cmdp.learn(link, cmdp.BudgetedPSRL(), 10_000, budgets=4.5)
        >>> learned.costs[-1, 0] < 4.51  # never sending would give a mean queue of 6
        np.True_
    """
    from cmdp.gym.environment import Endless

    world, steps = Endless(env, whole("seed", seed, least=0)), whole("horizon", horizon)
    shape = len(world.states), len(world.actions)
    names = getattr(env.unwrapped, "cost_names", None) if has_keys(budgets) else None
    if allowed is None:
        allowed = getattr(env.unwrapped, "allowed", None)
    allowed = read_allowed(allowed, Pairs(*map(range, shape)))
    payments = _Payments(rewards, costs, budgets, allowed, names)
    if rewards is not None:
        reward_range = payments.given.ranges[0]
    if costs is not None:
        budgets = payments.given.limits
    task = Task.unknown(*shape, budgets, reward_range, cost_range, allowed)
    known = rewards is not None and task.n_costs == payments.given.n_costs
    agent = Agent(payments.given if known else task, learner, steps, seed)
    totals, paid, (least, greatest) = {}, 0.0, payments.given.ranges[0].tolist()
    try:
        with watching(), progress_bar(steps, "step") as bar:
            for checkpoint in checkpoints(steps).tolist():
                while agent.steps < checkpoint:
                    state = world.state
                    action = world.stand_in(agent.act(state))
                    reached, ended, reward, spent = world.step(action)
                    payoffs = payments.of(state, action, reached, ended, reward, spent)
                    agent.observe(world.state if ended else reached, *payoffs)
                    paid += float(reward)
                    least, greatest = min(least, reward), max(greatest, reward)
                    bar.update()
                totals[checkpoint] = [agent.earned, paid, *agent.spent]
    except BaseException as error:
        totals[agent.steps] = [agent.earned, paid, *agent.spent]
        keep_partial(error, _learned(agent, world, totals) if agent.steps else None)
        raise
    noise = DISAGREEMENT * (greatest - least) * steps**0.5
    if not np.isclose(agent.earned, paid, atol=noise):
        warnings.warn(
            f"the table `rewards` gives {agent.earned / steps:.4g} a step, but the environment "
            f"paid {paid / steps:.4g}. The learner aimed for the table: leave it out to learn the "
            "environment's own rewards",
            stacklevel=2,
        )
    return _learned(agent, world, totals)


def _learned(agent: Agent, world: Any, totals: dict[int, list[float]]) -> Learned:
    times = np.array(list(totals))
    means = np.array(list(totals.values())) / times[:, None]
    costs = agent.task.limits.divided(means[:, 2:])
    policy, visits = map(world.as_played, (agent.policy_to_keep, agent.visits))
    return Learned(policy, times, means[:, 0], costs, means[:, 1], visits, agent)


class _Payments:
    """What counts for a step, of what the environment reports and what the user's tables say.

    A table of rewards states the aim, so it counts before the environment's rewards. A budget is
    about what was really spent, so reported costs count before a table of them. A table by state
    that is not zero where a game ends is paid on arrival, as ``from_gymnasium`` reads it.
    """

    def __init__(self, rewards: Any, costs: Any, budgets: Any, allowed: Any, names: Any) -> None:
        self.has_rewards, self.names = rewards is not None, names
        self.n_costs = len(read_limits(budgets).names)
        self.given = Task(
            np.zeros(allowed.shape) if rewards is None else rewards,
            costs,
            None if costs is None else budgets,
            allowed,
        )
        self.tables = self.given.stated.signals
        self.per_state = (self.tables == self.tables[..., :1]).all(axis=(1, 2))
        self.on_arrival = np.zeros_like(self.per_state)

    def of(self, s: int, a: int, reached: int, ended: bool, reward: Any, costs: Any) -> Any:
        """The reward and the costs that count."""
        if ended:
            self.on_arrival |= self.per_state & (self.tables[:, reached, a] != 0)
        aim, *stated = [
            self.tables.item(k, reached if late else s, a)
            for k, late in enumerate(self.on_arrival.tolist())
        ]
        if costs is None or not self.n_costs:
            costs = stated
            if len(stated) < self.n_costs:
                raise ValueError(
                    'there are budgets, but env.step gave no info["cost"]: report the costs there '
                    "at every step, or pass a table of them as `costs`"
                )
        elif self.names is not None and not has_keys(costs):
            costs = dict(zip(self.names, costs, strict=True))
        return aim if self.has_rewards else reward, costs
