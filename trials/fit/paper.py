"""The published figures and claims. They are shown as references, and never enter a result."""

from trials.paper import BEST, BEST_OF_PAPER, Claim, Paper

CLASSES = ("small", "fit", "large")
SMALL, FIT, LARGE = range(3)

_METHODS = ("1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML")
_VARIANTS = ("K-LF-LR(paper)", "K-LF-ML(paper)")
_TABLE2 = {"ModCloth": (0.615, 0.617, 0.626, 0.621, 0.657), "RentTheRunway": (0.610, 0.676, 0.672, 0.681, 0.719)}

# Transactions, customers, and the shares of small and large. Table 1's count of products is left out:
# it cannot be confirmed against the published ModCloth file.
TABLE1 = {"ModCloth": (82_790, 47_958, 0.157, 0.158), "RentTheRunway": (192_544, 105_571, 0.134, 0.128)}

PAPER = Paper(
    citation="Misra, Wan and McAuley, “Decomposing Fit Semantics for Product Size Recommendation in "
    "Metric Spaces”, RecSys 2018",
    metric="AUC",
    digits=3,
    resampled="customers",
    methods=_METHODS,
    variants=_VARIANTS,
    table2={
        name: dict(zip((*_METHODS, *_VARIANTS), (*scores, scores[2], scores[4]), strict=True))
        for name, scores in _TABLE2.items()
    },
    improvements=tuple(("K-LF-ML", over) for over in _METHODS[:3]),
    claims=(
        Claim("K-LF-ML is the best of the five, which is the paper's main claim", "K-LF-ML", BEST_OF_PAPER),
        Claim("K latent variables beat one", "K-LV-LR", "1-LV-LR"),
        Claim("K-LF beats K-LV, with logistic regression", "K-LF-LR", "K-LV-LR"),
        Claim("K-LF beats K-LV, with metric learning", "K-LF-ML", "K-LV-ML"),
        Claim("Metric learning beats logistic regression, on K-LF", "K-LF-ML", "K-LF-LR"),
        Claim("Metric learning beats logistic regression, on K-LV", "K-LV-ML", "K-LV-LR"),
        Claim("The best method beats item-rate", BEST, "item-rate"),
    ),
)
