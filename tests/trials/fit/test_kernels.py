"""The numerical kernels against slow, obvious versions and scikit-learn."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from trials.fit import logistic
from trials.fit.boosted import effects
from trials.fit.evaluation import metrics
from trials.fit.factorization.projection import project
from trials.fit.metric_learning.neighbours import vote
from trials.fit.metric_learning.prototypes import choose_prototypes
from trials.fit.true_size import minimise_hinges
from trials.numerics import lanes

seeds = st.integers(0, 10_000)


@given(seeds, st.lists(st.integers(1, 12), min_size=1, max_size=6), st.sampled_from([1, 10, 20]))
def test_the_projection_is_isotonic_regression(seed, sizes, columns):
    start = np.cumsum([0, *sizes]).astype(np.int32)
    factors = lanes.zeros(start[-1], columns)
    factors[:, :columns] = original = np.random.default_rng(seed).normal(size=(start[-1], columns))
    project(factors, start)
    for first, end in pairwise(start):
        expected = np.apply_along_axis(isotonic_regression, 0, original[first:end])
        np.testing.assert_allclose(factors[first:end, :columns], expected, atol=1e-5)
        assert (np.diff(factors[first:end], axis=0) >= 0).all()


@given(seeds, st.integers(0, 15), st.sampled_from([0.01, 1.0, 30.0]))
def test_a_phase_of_1_lv_finds_the_exact_minimum(seed, hinges, pull):
    offset, slope = np.random.default_rng(seed).normal(size=(2, hinges)).round(1).astype(np.float32)

    def loss(x):
        return np.maximum(0, offset + slope * x[:, None]).sum(axis=1) + pull * (x - 0.5) ** 2 / 2

    best = minimise_hinges(offset, slope, np.array([0, hinges]), np.float32([0.5]), pull)
    assert loss(best)[0] <= loss(np.linspace(-40, 40, 16001)).min() + 1e-4


@given(seeds, st.sampled_from([1, 6]))
def test_metrics_equal_scikit_learns(seed, digits):
    random = np.random.default_rng(seed)
    labels = np.append([0, 1, 2], random.integers(3, size=60))
    scores = random.random((3, 63)).round(digits) + 0.1  # one digit makes ties
    probabilities = (scores / scores.sum(axis=0)).astype(np.float32)
    expected = np.mean([roc_auc_score(labels == c, probabilities[c]) for c in range(3)])
    assert metrics.average_auc(labels, probabilities) == pytest.approx(expected, abs=1e-12)
    others = metrics.other_metrics(labels, probabilities)
    assert others["log_loss"] == pytest.approx(log_loss(labels, probabilities.T), abs=1e-5)
    assert others["macro_f1"] == pytest.approx(f1_score(labels, probabilities.argmax(axis=0), average="macro"))


def test_auc_is_nan_when_a_probability_is():
    assert np.isnan(metrics.average_auc(np.arange(3), np.float32([[0.1, np.nan, 0.3]] * 3)))


def test_auc_influence_is_the_effect_of_one_more_copy():
    random = np.random.default_rng(0)
    labels, probabilities = random.integers(3, size=3000), random.random((3, 3000))
    influence = metrics.auc_influence(labels, probabilities)
    for row in range(5):
        rows = np.append(np.arange(3000), row)
        change = metrics.average_auc(labels[rows], probabilities[:, rows]) - metrics.average_auc(labels, probabilities)
        assert influence[row] == pytest.approx(change, abs=3e-7)


def noisy_classes(rows=4000):
    random = np.random.default_rng(0)
    features = random.normal(size=(4, rows)).astype(np.float32) * np.float32([[1], [3], [0.3], [1]]) + 2
    return features, np.digitize(features[0] + features[2] + random.logistic(size=rows), [2.5, 5.5])


def test_logistic_regression_equals_scikit_learns():
    features, labels = noisy_classes()
    ours = logistic.predict_logistic(logistic.fit_logistic(features, labels, 1e-9), features)
    theirs = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(features.T.astype(float), labels)
    np.testing.assert_allclose(ours.T, theirs.predict_proba(features.T), atol=2e-3)


def test_the_id_model_without_penalty_equals_scikit_learns():
    features, labels = noisy_classes()
    ids = (features[1] > 2).astype(np.int32)
    terms = {"id": effects.Effect(ids, np.ones(4000, np.float32)), "x": effects.Effect(0 * ids, features[0] - 2)}
    tables, scores = {name: np.zeros((3, 2), np.float32) for name in terms}, np.zeros((2, 4000), np.float32)
    runs = {name: effects.Runs.of(term, np.arange(4000)) for name, term in terms.items()}
    assert [len(own.start) for own in runs.values()] == [0, 2]  # both of the kernel's loops
    for _ in range(30):
        effects.sweep(tables, runs, dict.fromkeys(terms, (1e-6, 1e-6)), labels, scores)
    design = np.column_stack([ids, features[0]])
    expected = LogisticRegression(C=1e6, tol=1e-8, max_iter=1000).fit(design, labels).predict_proba(design)
    np.testing.assert_allclose(
        logistic.softmax(effects.to_odds(effects.total_score(tables, terms))).T, expected, atol=2e-3
    )


@given(seeds, st.integers(1, 60))
def test_votes_equal_scikit_learns_k_nn(seed, k):
    random = np.random.default_rng(seed)
    features, metric, prototypes = (random.normal(size=shape).astype(np.float32) for shape in ((5, 9), (3, 5), (3, 60)))
    theirs = KNeighborsClassifier(k).fit(prototypes.T, np.repeat(range(3), [10, 30, 20]))
    votes = vote(features, metric, prototypes, np.array([0, 10, 40, 60]), k)
    np.testing.assert_allclose(votes.T / k, theirs.predict_proba((metric @ features).T), atol=1e-6)


def test_prototypes_follow_the_growing_stride_of_algorithm_1():
    # i × (interval + i × growth), with an interval of 11 and a growth of 5, after skipping 100.
    chosen = choose_prototypes(np.arange(1000), n=5, r=0.1, p=125.5 / 900, q=2)
    np.testing.assert_allclose(chosen, [100 + i * (11 + 5 * i) for i in range(5)], atol=1)


@given(st.integers(1, 300), st.integers(2, 400), st.floats(0, 1), st.floats(0, 1), st.floats(0, 100))
def test_every_prototype_setting_suits_every_class_size(rows, n, r, p, q):
    assert len(set(choose_prototypes(np.arange(rows), n, r, p, q))) == min(n, rows)
