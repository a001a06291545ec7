"""Intervals for the paired difference between two methods.

A score's sampling error is, to first order, a sum over test rows. Runs store those terms added up in
buckets of customers (or sessions), which are independent of each other, so their spread gives its variance.
"""

from dataclasses import dataclass

import numpy as np

BUCKETS = 1000
LEVEL = 0.05  # the chance of any false verdict in one family of comparisons


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero."""
        return int(self.low > 0) - int(self.high < 0)

    @property
    def is_nil(self) -> bool:
        """Whether the two methods score alike on every row."""
        return self.low == self.high == 0


def paired_interval(differences: np.ndarray, influence: np.ndarray, comparisons: int) -> Interval:
    """A t interval for the mean over seeds of `differences`, whose terms are `influence` (seeds, buckets).

    The test rows and the seeds each give a reach with its own degrees of freedom, and the two are added in
    squares (Banerjee 1961). Unlike Welch's interval, that holds its level however few the seeds are. The level
    is divided among `comparisons` (Bonferroni).
    """
    from scipy.special import stdtrit

    seeds, quantile = len(differences), 1 - LEVEL / comparisons / 2
    squares = np.square((terms := influence.mean(axis=0)) - terms.mean())
    effective_buckets = (
        squares.sum() ** 2 / np.square(squares).sum() if squares.any() else BUCKETS
    )  # few may hold it all
    of_rows = stdtrit(effective_buckets, quantile) ** 2 * squares.sum()
    of_seeds = stdtrit(seeds - 1, quantile) ** 2 * differences.var(ddof=1) / seeds if seeds > 1 else 0.0
    estimate, reach = float(differences.mean()), float(np.sqrt(of_rows + of_seeds))
    return Interval(estimate, estimate - reach, estimate + reach)
