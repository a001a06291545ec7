"""Keeping some training rows from a model, so that a classifier on top of it sees honest features."""

import numpy as np

from trials.fit.data.splits import FOLDS
from trials.fit.rows import FitData

CLASSIFIER_ROWS = 30_000  # logistic regression on a dozen features gains nothing from more
_CUSTOMER_GROUPS = 997  # a prime, so that the held-out rows fall evenly on any number of shards
_FEWEST_OF_A_CLASS = 3  # that a classifier and prototypes can be made from


def hold_out(data: FitData, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Which training rows the model trains on, and the positions of those for its classifier.

    Whole folds are held out, up to `share` of the rows or `CLASSIFIER_ROWS`. With a share of 0, or too few
    rows of some class to spare, the classifier gets rows that the model has trained on.
    """
    held = data.folds < round(share * FOLDS)
    if (count := np.count_nonzero(held)) > CLASSIFIER_ROWS:  # by customer, who are numbered at random
        held &= data.train.customer % _CUSTOMER_GROUPS <= _CUSTOMER_GROUPS * CLASSIFIER_ROWS // count
    if np.bincount(data.labels[held], minlength=3).min() < _FEWEST_OF_A_CLASS:
        return np.ones(len(held), bool), np.arange(min(len(held), CLASSIFIER_ROWS))
    return ~held, np.flatnonzero(held)
