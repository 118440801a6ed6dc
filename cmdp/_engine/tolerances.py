"""The tolerances of chains and planning.

None is absolute. Most refer to a signal's *size*: the long-run average of its absolute value under
the policy in hand. A penalty that the policy never pays therefore blunts nothing.
"""

# What a plan promises.

PLAN_ERROR = 9e-7
"""A policy may miss the optimum, or pass a budget, by this share: just inside the promised 1e-6."""

TRAVEL_LOSS = 2e-7
"""The share that trips between closed classes may cost. It leaves room within PLAN_ERROR."""

BUDGET_ROUNDING = 3e-8
"""A budget this far below the least cost is met, so a least cost printed to 9 digits is."""

LONG_SETTLING = 1e6
"""Steps. A plan that needs more is reported, since few runs or systems last many times as long."""

NOISE_PROBABILITY = 1e-15
"""A probability below this may be what rounding left of 1 - p - q, where the user meant 0."""

GREATEST_PENALTY = 1e15
"""Times the spread of a table's other entries. Beyond it their sum keeps none of their digits."""

# When a search is over.

OPTIMALITY = 1e-10
"""An action or a policy must be better by this share. Tied actions differ by less, in rounding."""

SAME_AVERAGE = 1e-9
"""Averages within this share are equal: ten times what a search leaves undecided."""

CANCELLED = 1e-12
"""A sum below this share of its terms is zero to the mixing LP. It is under OPTIMALITY."""

BLURRED = 1e3
"""Where rounding in a bias is this many times the margin asked of an action, look more closely."""

# The limits of double precision.

ROUNDING = 1e-14
"""The error of a sum, as a share of its terms: some fifty roundings."""

LEAST_CHANCE = 1e-307
"""A product of probabilities stops here, so that a possible move never becomes impossible."""

GREATEST_TOTAL = 1e305
"""A total beyond this may rest on LEAST_CHANCE. A time is then infinite, and a bias is capped."""

NO_MASS = 1e-280
"""An occupancy below this is near underflow, so the ratios between its actions mean nothing."""

# Iteration, for chains that are too dear to eliminate.

LONGEST_ITERATED = 1e7
"""Steps to an anchor. An iterate's error is at most its residual, about ROUNDING, times this."""

TIME_RESIDUAL = 0.05
"""Times that solve their equations to this are right to 5%, which is enough for a bound."""

LAW_RESIDUAL = 1e-12
"""The total imbalance of flow that is left in a law, unless long times call for less."""

RARE_SIGNAL = 1e-5
"""A signal whose size is below this share of its peak depends on the tail of the law."""

TAIL_RESIDUAL = 1e-26
"""LAW_RESIDUAL for such a signal. It leaves a rate of 1e-15 with six digits or more."""

LIGHT_ANCHOR = 1e-2
"""An anchor must have this share of the heaviest state's mass, or a bias loses digits."""

NEGLIGIBLE_SWING = 1e-3
"""A signal that strays from its gain by less than this share of its size counts as settled."""

COST_ROUNDING = 1e-11
"""The error of a computed average, as a share of its size. It matters where both signs cancel."""

NOISE_EFFECT = 1e-4
"""An answer hinges on such probabilities if it moves by this share without them."""
