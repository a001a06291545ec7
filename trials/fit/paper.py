"""The published figures and claims. They are shown as references, and never enter a result."""

from trials.paper import BEST, Claim, Paper

CLASSES = ("small", "fit", "large")
SMALL, FIT, LARGE = range(3)

_METHODS = ("1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML")

# Transactions, customers, and the shares of small and large. Table 1's count of products is left out:
# it cannot be confirmed against the published ModCloth file.
TABLE1 = {"ModCloth": (82_790, 47_958, 0.157, 0.158), "RentTheRunway": (192_544, 105_571, 0.134, 0.128)}

PAPER = Paper(
    citation="Misra, Wan and McAuley, “Decomposing Fit Semantics for Product Size Recommendation in "
    "Metric Spaces”, RecSys 2018",
    metric="AUC",
    digits=3,
    resampled="customers",
    table2={
        "ModCloth": dict(zip(_METHODS, (0.615, 0.617, 0.626, 0.621, 0.657), strict=True)),
        "RentTheRunway": dict(zip(_METHODS, (0.610, 0.676, 0.672, 0.681, 0.719), strict=True)),
    },
    improvements=tuple(("K-LF-ML", over) for over in _METHODS[:3]),
    claims=(
        Claim("K latent variables beat one", "K-LV-LR", "1-LV-LR"),
        Claim("K-LF beats K-LV, with logistic regression", "K-LF-LR", "K-LV-LR"),
        Claim("K-LF beats K-LV, with metric learning", "K-LF-ML", "K-LV-ML"),
        Claim("Metric learning beats logistic regression, on K-LF", "K-LF-ML", "K-LF-LR"),
        Claim("Metric learning beats logistic regression, on K-LV", "K-LV-ML", "K-LV-LR"),
        Claim("The best method beats item-rate", BEST, "item-rate"),
    ),
)
