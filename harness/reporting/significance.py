"""Paired bootstrap intervals for differences between methods.

A score's sampling error is, to first order, a sum over test rows. Runs store those terms added up in
buckets of customers (or sessions), so a resample is a weighted sum, whose variance over all resamples
has a closed form.
"""

from dataclasses import dataclass

import numpy as np

BUCKETS = 1000
LEVEL = 0.05  # the chance of any false verdict in one family of comparisons
# Welch's degrees of freedom have the power 2, which in simulation errs 7.6% of the time with three seeds.
_FREEDOM_POWER = 0.7


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero."""
        return int(self.low > 0) - int(self.high < 0)


def paired_interval(differences: np.ndarray, influence: np.ndarray, comparisons: int) -> Interval:
    """For the mean over seeds of `differences`, whose terms are `influence` (seeds, buckets).

    The variance between seeds is added to the bootstrap's, and the interval is a t interval, because a
    few seeds say little of that variance. The level is divided among `comparisons` (Bonferroni).
    """
    from scipy.special import stdtrit

    seeds = len(differences)
    resampled = BUCKETS * influence.mean(axis=0).var()
    between_seeds = differences.var(ddof=1) / seeds if seeds > 1 else 0.0
    variance = resampled + between_seeds
    freedom = (seeds - 1) * (variance / between_seeds) ** _FREEDOM_POWER if between_seeds else np.inf
    reach = float(stdtrit(min(freedom, BUCKETS), 1 - LEVEL / comparisons / 2) * np.sqrt(variance))
    estimate = float(differences.mean())
    return Interval(estimate, estimate - reach, estimate + reach)
