"""Planning and learning in constrained Markov decision processes with average rewards."""

from cmdp import envs
from cmdp.budgets import at_least, at_most
from cmdp.chains import Evaluation, bias, diameter, evaluate, hitting_times, stationary_law, values
from cmdp.experiments.results import Results
from cmdp.experiments.simulation import Snapshot, simulate, trace
from cmdp.frontier import Frontier, frontier
from cmdp.gym.convert import from_gymnasium, to_gymnasium
from cmdp.gym.learning import Learned, learn
from cmdp.learners import Episode, FixedPolicy, Learner
from cmdp.learners.actor_critic import ActorCritic
from cmdp.learners.budgeted_psrl import BudgetedPSRL, StructuredPSRL
from cmdp.learners.primal_dual import PrimalDualUCRL
from cmdp.learners.psconrl import PSConRL
from cmdp.learners.quota_ucrl import QuotaUCRL
from cmdp.learners.signals import Signals
from cmdp.learners.ucrl2 import UCRL2
from cmdp.learners.ucrl_cmdp import UCRLCMDP
from cmdp.live.agent import Agent
from cmdp.live.logs import TooLittleDataError, evaluate_from_log, plan_from_log
from cmdp.model import CMDP, Task
from cmdp.optimism.confidence import Ball, Box, estimate, inner_maximum
from cmdp.optimism.evi import OptimisticValues, extended_value_iteration
from cmdp.optimism.lifted import lifted_lp
from cmdp.optimism.likelihood import likelihood_box
from cmdp.optimism.plan import OptimisticPlan, solve_optimistic
from cmdp.optimism.planner import Planner
from cmdp.planning import InfeasibleError, NeedsMemoryError, Plan, dual_function, solve, sr
from cmdp.plots import COLOURS
from cmdp.plots.plans import plot_frontier, plot_policy
from cmdp.plots.regret import mean_interval, plot_regret
from cmdp.posterior.caution import LogPlan
from cmdp.run import Run

__all__ = [
    "CMDP",
    "COLOURS",
    "UCRL2",
    "UCRLCMDP",
    "ActorCritic",
    "Agent",
    "Ball",
    "Box",
    "BudgetedPSRL",
    "Episode",
    "Evaluation",
    "FixedPolicy",
    "Frontier",
    "InfeasibleError",
    "Learned",
    "Learner",
    "LogPlan",
    "NeedsMemoryError",
    "OptimisticPlan",
    "OptimisticValues",
    "PSConRL",
    "Plan",
    "Planner",
    "PrimalDualUCRL",
    "QuotaUCRL",
    "Results",
    "Run",
    "Signals",
    "Snapshot",
    "StructuredPSRL",
    "Task",
    "TooLittleDataError",
    "at_least",
    "at_most",
    "bias",
    "diameter",
    "dual_function",
    "envs",
    "estimate",
    "evaluate",
    "evaluate_from_log",
    "extended_value_iteration",
    "from_gymnasium",
    "frontier",
    "hitting_times",
    "inner_maximum",
    "learn",
    "lifted_lp",
    "likelihood_box",
    "mean_interval",
    "plan_from_log",
    "plot_frontier",
    "plot_policy",
    "plot_regret",
    "simulate",
    "solve",
    "solve_optimistic",
    "sr",
    "stationary_law",
    "to_gymnasium",
    "trace",
    "values",
]
