"""The models that the book studies."""

from cmdp.envs.classic import random_ergodic, riverswim, two_constraint_link, two_state, wireless
from cmdp.envs.counterexamples import lower_bound, lower_bound_any_size, two_loops
from cmdp.envs.grids import box, marsrover
from cmdp.envs.operations import (
    admission,
    epidemic,
    fishery,
    freshness,
    harvesting,
    inventory,
    maintenance,
    tandem,
    thermostat,
)
from cmdp.model import CMDP

__all__ = [
    "admission",
    "box",
    "epidemic",
    "fishery",
    "freshness",
    "harvesting",
    "held_out",
    "inventory",
    "lower_bound",
    "lower_bound_any_size",
    "maintenance",
    "marsrover",
    "random_ergodic",
    "riverswim",
    "suite",
    "tandem",
    "thermostat",
    "two_constraint_link",
    "two_loops",
    "two_state",
    "wireless",
]


def suite() -> dict[str, tuple[CMDP, int]]:
    """The eight models on which the learners' defaults were chosen, as name: (model, horizon).

    The horizon is 100,000, or the published one for Marsrover.
    """
    return {
        "two states": (two_state(), 100_000),
        "wireless": (wireless(), 100_000),
        "busy wireless": (wireless(arrivals=(0.47, 0.2, 0.19, 0.14)), 100_000),
        "two-limit link": (two_constraint_link(), 100_000),
        "Marsrover 4x4": (marsrover(4), 11_000),
        "Marsrover 8x8": (marsrover(8), 20_000),
        "random, 1 cost": (random_ergodic(), 100_000),
        "random, 3 costs": (random_ergodic(10, 4, 3), 100_000),
    }


def held_out() -> dict[str, tuple[CMDP, int]]:
    """Eight models of other kinds on which nothing was tuned, as name: (model, horizon).

    They are not quite unseen: the learners' scores on them were looked at during the design.
    """
    factories = inventory, admission, harvesting, fishery, freshness, thermostat, epidemic, tandem
    return {factory.__name__: (factory(), 100_000) for factory in factories}
