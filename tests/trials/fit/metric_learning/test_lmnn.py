import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from trials.fit.metric_learning.lmnn import CompiledLMNN, StockLMNN

X, Y = make_classification(400, 6, n_informative=4, n_classes=3, random_state=0)


def objective(kind, rows, mu=0.3):
    lmnn = kind(n_neighbors=4, weight_push_loss=mu, max_iter=1).fit(X[:rows], Y[:rows])
    targets = lmnn._select_target_neighbors_wrapper(X[:rows], Y[:rows])
    static = lmnn._compute_grad_static(X[:rows], targets) * (1 - mu) / mu
    return targets, lambda flat: lmnn._loss_grad_lbfgs(flat, X[:rows], Y[:rows], np.arange(3), targets, static, False)


def test_loss_and_gradient_equal_stock_pylmnns_where_it_sees_every_impostor():
    start = 0.7 * np.eye(6).ravel()
    for ours, theirs in zip(objective(CompiledLMNN, 90)[1](start), objective(StockLMNN, 90)[1](start), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def test_the_loss_is_equation_3_and_the_gradient_its_finite_difference():
    targets, ours = objective(CompiledLMNN, 40)
    metric = np.random.default_rng(0).normal(size=(3, 6))
    points = X[:40] @ metric.T
    distance = np.square(points[:, None] - points).sum(axis=2)
    pull = sum(distance[i, j] for i in range(40) for j in targets[i])
    push = sum(
        max(0, 1 + distance[i, j] - distance[i, m]) ** 2
        for i in range(40)
        for j in targets[i]
        for m in range(40)
        if Y[m] != Y[i]
    )
    loss, gradient = ours(metric.ravel())
    assert 0.3 * loss == pytest.approx(0.7 * pull + 0.3 * push)
    np.testing.assert_allclose(gradient, approx_fprime(metric.ravel(), lambda flat: ours(flat)[0], 1e-7), rtol=1e-4)


def test_a_fit_is_as_good_as_stock_pylmnns():
    loss = objective(CompiledLMNN, 150)[1]
    ours, theirs = (
        kind(n_neighbors=4, weight_push_loss=0.3).fit(X[:150], Y[:150]) for kind in (CompiledLMNN, StockLMNN)
    )
    assert loss(ours.components_.ravel())[0] <= 1.001 * loss(theirs.components_.ravel())[0]
    scores = [
        KNeighborsClassifier().fit(m.transform(X[:150]), Y[:150]).score(m.transform(X[150:]), Y[150:])
        for m in (ours, theirs)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.03)
