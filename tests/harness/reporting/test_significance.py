import numpy as np
import pytest

from harness.reporting.significance import BUCKETS, LEVEL, paired_interval
from trials.fit.evaluation.metrics import auc_influence, average_auc

ROWS_PER_CUSTOMER, CUSTOMERS = 3, 400


def called_different(random, seeds, seed_noise, advantage=0.0, same_test_rows=False):
    """Two methods whose errors are shared within a customer, and whose skill varies with the seed."""
    differences, influences = [], []
    customer = np.arange(CUSTOMERS * ROWS_PER_CUSTOMER) // ROWS_PER_CUSTOMER
    for seed in range(seeds):
        if seed == 0 or not same_test_rows:
            labels = random.integers(3, size=CUSTOMERS)[customer]
            noise = random.normal(size=(2, 3, CUSTOMERS))[:, :, customer]
        skill = 0.8 + random.normal(0, seed_noise, 2) + [advantage, 0]
        first, second = noise + skill[:, None, None] * np.eye(3)[:, labels]
        differences.append(average_auc(labels, first) - average_auc(labels, second))
        influences.append(np.bincount(customer, auc_influence(labels, first) - auc_influence(labels, second), BUCKETS))
    return paired_interval(np.array(differences), np.array(influences), comparisons=1).sign


@pytest.mark.parametrize(
    ("seeds", "seed_noise", "same_test_rows"),
    [
        (1, 0, False),
        (2, 0, False),
        (2, 0.1, False),
        (2, 0.5, False),
        (3, 0, False),
        (3, 0.1, True),
        (3, 0.5, False),
        (5, 0.2, False),
    ],
)
def test_equal_methods_are_called_different_no_more_often_than_stated(seeds, seed_noise, same_test_rows):
    random, repeats = np.random.default_rng(0), 300
    rate = np.mean([called_different(random, seeds, seed_noise, 0, same_test_rows) != 0 for _ in range(repeats)])
    assert rate <= LEVEL + 2 * np.sqrt(LEVEL * (1 - LEVEL) / repeats)  # the simulation's own error


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("between_seeds", [0.5, 1, 2, 4, 8])
def test_the_level_holds_whatever_share_of_the_noise_is_the_seeds(seeds, between_seeds):
    random, wrong = np.random.default_rng(0), []
    for _ in range(2000):
        terms = random.normal(0, BUCKETS**-0.5, BUCKETS)
        differences = terms.sum() + random.normal(0, between_seeds, seeds)
        wrong.append(paired_interval(differences, np.tile(terms, (seeds, 1)), 1).sign != 0)
    assert np.mean(wrong) <= LEVEL


def test_a_planted_difference_is_found():
    random = np.random.default_rng(0)
    assert np.mean([called_different(random, 3, 0.02, advantage=0.6) == 1 for _ in range(40)]) >= 0.9


def test_more_comparisons_widen_the_interval():
    influence = np.random.default_rng(0).normal(0, BUCKETS**-0.5, (1, BUCKETS))
    influence /= influence.std() * BUCKETS**0.5
    reaches = [paired_interval(np.zeros(1), influence, comparisons).high for comparisons in (1, 5)]
    assert reaches == pytest.approx([1.96, 2.58], abs=0.12)
