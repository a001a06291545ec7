import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from trials.numerics import forest, ragged, trees


@pytest.mark.parametrize(
    ("leaves", "objective", "missing_in_training", "constant"),
    [
        (2, "regression", True, False),
        (31, "binary", True, False),
        (300, "poisson", False, False),
        (8, "l2", True, True),
    ],
)
def test_scores_equal_lightgbms(leaves, objective, missing_in_training, constant):
    random = np.random.default_rng(leaves)
    features = random.normal(size=(5000, 5)).astype(np.float32)
    features[:, 3], features[:, 4] = (
        features[:, 3].round(),
        np.nextafter(1, 2, dtype=np.float32) ** (features[:, 4] > 0),
    )
    gaps = random.random(features.shape) < 0.2
    target = (features[:, 0] * features[:, 1] + features[:, 3] + 2 * gaps[:, 2] + (features[:, 4] > 1) > 0.5) | constant
    gappy = np.where(gaps, np.nan, features)
    params = {"learning_rate": 0.3, "num_leaves": leaves, "min_data_in_leaf": 1, "feature_fraction": 1, "lambda_l2": 0}
    booster = trees.start(
        trees.dataset(gappy if missing_in_training else features, target), params, 0, objective=objective
    )
    trees.grow(booster, 10)
    for rows in (features, np.asfortranarray(gappy), np.where(gaps, np.inf, features)[:7]):
        expected = booster.predict(rows, raw_score=True).astype(np.float32)
        np.testing.assert_array_equal(forest.predict(trees.dump(booster), rows), expected)


@given(st.lists(st.lists(st.integers(-200, 200), min_size=1), min_size=1))
def test_ragged_lists_equal_one_list_at_a_time(lists):
    values, start = np.concatenate(lists), ragged.starts([len(own) for own in lists])
    expected = np.concatenate([softmax(own) for own in lists])
    np.testing.assert_allclose(ragged.softmax(values.astype(np.float32), start), expected, atol=1e-6)
    assert (ragged.argmax(values, start) - start[:-1]).tolist() == [np.argmax(own) for own in lists]
    assert ragged.group(abs(values)).tolist() == np.argsort(abs(values), kind="stable").tolist()
