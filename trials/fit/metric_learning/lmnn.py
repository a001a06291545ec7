"""PyLMNN 1.6.4 on today's SciPy, with a compiled loss and gradient for equation 3."""

import sys
import types
import warnings
from typing import Any

import numpy as np

from trials.numerics.compiled import kernel

# PyLMNN's __init__ imports its Bayesian search, which needs GPyOpt. Tune does that job here.
_no_search = types.ModuleType("pylmnn.bayesopt")
_no_search.find_hyperparams = None  # type: ignore[attr-defined]
sys.modules.setdefault("pylmnn.bayesopt", _no_search)

from pylmnn import LargeMarginNearestNeighbor  # noqa: E402


class StockLMNN(LargeMarginNearestNeighbor):
    """PyLMNN's own arithmetic, changed only so that it runs."""

    def _initialize(self, X: np.ndarray, init: Any) -> np.ndarray:
        return super()._initialize(X, init).ravel()  # SciPy now refuses a 2-D start

    def fit(self, X: np.ndarray, y: np.ndarray) -> "StockLMNN":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*disp")  # an option that SciPy has retired
            return super().fit(X, y)


class CompiledLMNN(StockLMNN):
    """Counts every impostor. PyLMNN looks only within its last target neighbour's radius."""

    def _loss_grad_lbfgs(
        self, transformation: np.ndarray, X: np.ndarray, y: np.ndarray, classes: np.ndarray,
        target_neighbors: np.ndarray, grad_static: np.ndarray, use_sparse: bool,
    ) -> tuple[float, np.ndarray]:  # fmt: skip
        metric = transformation.reshape(-1, X.shape[1])
        push, force = _push(metric @ X.T, y, target_neighbors)
        pull = metric @ grad_static
        return push + np.vdot(pull, metric), 2 * (pull + force @ X).ravel()


@kernel
def _push(points: np.ndarray, labels: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The squared hinge over all triplets, and half its gradient in `points` (dimensions, n)."""
    dimensions, n = points.shape
    force = np.zeros_like(points)
    distance, weight = np.empty(n), np.empty(n)
    impostor, near, near_weight = np.empty(n, np.uint32), np.empty(n), np.empty(n)
    loss = 0.0
    for i in range(n):
        for j in range(n):
            distance[j] = weight[j] = 0
        for d in range(dimensions):
            own = points[d, i]
            for j in range(n):
                distance[j] += (points[d, j] - own) ** 2
        radius = 0.0
        for target in targets[i]:
            radius = max(radius, distance[target] + 1)
        count = 0
        for j in range(n):  # packed without branches, so that the triplet loop is dense
            impostor[count], near[count], near_weight[count] = j, distance[j], 0
            count += (distance[j] < radius) & (labels[j] != labels[i])
        for target in targets[i]:
            margin, violations = distance[target] + 1, 0.0
            for m in range(count):
                slack = margin - near[m]
                slack = slack if slack > 0 else 0.0
                loss += slack * slack
                violations += slack
                near_weight[m] += slack
            weight[target] = 2 * violations
        for m in range(count):
            weight[impostor[m]] = -2 * near_weight[m]
        for d in range(dimensions):
            own, reaction = points[d, i], 0.0
            for j in range(n):
                pushed = weight[j] * (points[d, j] - own)
                force[d, j] += pushed
                reaction += pushed
            force[d, i] -= reaction
    return loss, force
