"""Paired bootstrap intervals for differences between methods.

A score's sampling error is, to first order, a sum over test rows. Runs store those terms added up in
buckets of customers (or sessions), so a resample is a weighted sum and needs no predictions.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

BUCKETS = 1000
LEVEL = 0.05  # the chance of any false verdict in one family of comparisons
_RESAMPLES = 4000
_SEED_DRAWS = 25  # per resample: the seeds' t distribution has long tails, and costs little to draw


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero."""
        return int(self.low > 0) - int(self.high < 0)


@cache
def _resampling_weights() -> np.ndarray:
    """How many more times than once each bucket is drawn, (resamples, buckets)."""
    draws = np.random.default_rng(0).integers(BUCKETS, size=(_RESAMPLES, BUCKETS))
    draws += BUCKETS * np.arange(_RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float32) - 1


def paired_interval(differences: np.ndarray, influence: np.ndarray, comparisons: int) -> Interval:
    """For the mean over seeds of `differences`, whose terms are `influence` (seeds, buckets).

    Whatever spread between seeds the resampling does not explain is added as a t distribution. The
    level is divided among `comparisons` (Bonferroni).
    """
    seeds = len(differences)
    errors = _resampling_weights() @ influence.T.astype(np.float32)
    error = errors.mean(axis=1, keepdims=True)
    if seeds > 1:
        unexplained = max(differences.var(ddof=1) - errors.var(axis=1, ddof=1).mean(), 0)
        t = np.random.default_rng(1).standard_t(seeds - 1, (_RESAMPLES, _SEED_DRAWS))
        error = error + np.sqrt(unexplained / seeds) * t
    reach = float(np.quantile(np.abs(error), 1 - LEVEL / comparisons))
    estimate = float(differences.mean())
    return Interval(estimate, estimate - reach, estimate + reach)
