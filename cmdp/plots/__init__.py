"""Pictures of policies, trade-offs and regrets. Matplotlib is imported only when one is drawn."""

from typing import Any

# A learner keeps its colour in every figure. They are from the colour-blind-safe palettes of Okabe
# and Ito, and of Tol.
COLOURS = {
    "UCRL2": "#E69F00",
    "UCRLCMDP": "#0072B2",
    "ActorCritic": "#D55E00",
    "PSConRL": "#CC79A7",
    "PrimalDualUCRL": "#56B4E9",
    "BudgetedPSRL": "#009E73",
    "QuotaUCRL": "#332288",
    "StructuredPSRL": "#882255",
    "FixedPolicy": "#777777",
}
WIDTH = 6.4  # inches: narrow enough to be legible on a phone
AS_TEXT = {"parse_math": False, "usetex": False}  # a dollar sign in a label is a dollar sign


def new_axes(height: float = 3.6, rows: int = 1) -> Any:
    """The axes of a new figure, or an array of them if it has several rows."""
    import matplotlib.pyplot as plt

    return plt.subplots(rows, sharex=True, figsize=(WIDTH, height), layout="constrained")[1]
