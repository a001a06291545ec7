"""Three-class logistic regression, and calibration, by Newton's method.

Both run at every rung of every trial, where scikit-learn's solver would cost more than the training.
"""

import numpy as np

from trials.fit.paper import FIT, LARGE, SMALL
from trials.numerics.compiled import kernel

_BLOCK_ROWS = 1024
_MAX_ITERATIONS = 30
_TOLERANCE = 1e-5  # of the loss per row
_CALIBRATION_ROWS = 30_000
_LEAST_TEMPERATURE = 0.01
_CALIBRATION_PRIOR = 5.0  # keeps the temperature near 1 when there are few rows


def softmax(odds: np.ndarray) -> np.ndarray:
    """Probabilities (3, rows) from the log odds (2, rows) of small and of large against fit."""
    probabilities = np.ones((3, odds.shape[1]), np.float32)
    np.exp(np.clip(odds, -30, 30), out=probabilities[::2])
    probabilities /= probabilities.sum(axis=0)
    return probabilities


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(probabilities, 1e-12, dtype=np.float32))
    return logs[::2] - logs[FIT]


@kernel
def _derivatives(
    small: np.ndarray, large: np.ndarray, p: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log loss's gradient and Hessian in the weights of the features `small`, then of `large`."""
    count, rows = small.shape
    gradient, hessian = np.zeros(2 * count), np.zeros((2 * count, 2 * count))
    weighted = np.empty((4, _BLOCK_ROWS), np.float32)
    for block in range(0, rows, _BLOCK_ROWS):  # a block stays in the cache for all pairs of features
        first, size = np.uint64(block), np.uint64(min(_BLOCK_ROWS, rows - block))
        for i in range(count):
            of_small = of_large = np.float32(0)
            for at in range(size):
                row = first + at
                x, y, p_small, p_large = small[i, row], large[i, row], p[0, row], p[2, row]
                of_small += x * (p_small - truth[0, row])
                of_large += y * (p_large - truth[1, row])
                weighted[0, at], weighted[1, at] = x * (p_small - p_small * p_small), y * (p_large - p_large * p_large)
                weighted[2, at], weighted[3, at] = x * p_small * p_large, y * p_small * p_large
            gradient[i] += of_small
            gradient[count + i] += of_large
            for j in range(i + 1):
                xx = yy = xy = yx = np.float32(0)
                for at in range(size):
                    x, y = small[j, first + at], large[j, first + at]
                    xx, yy = xx + weighted[0, at] * x, yy + weighted[1, at] * y
                    xy, yx = xy + weighted[2, at] * y, yx + weighted[3, at] * x
                hessian[i, j] += xx
                hessian[count + i, count + j] += yy
                hessian[count + i, j] -= yx
                if j < i:
                    hessian[count + j, i] -= xy
    for i in range(2 * count):
        for j in range(i):
            hessian[j, i] = hessian[i, j]
    return gradient, hessian


def _newton(
    small: np.ndarray, large: np.ndarray, labels: np.ndarray, prior: np.ndarray, penalty: np.ndarray, embed: np.ndarray
) -> np.ndarray:
    """Minimise log loss + ½ Σ penalty (θ - prior)², where the two log odds are linear in θ.

    `embed @ θ` stacks the weights of the features `small` and of the features `large`.
    """
    truth = np.stack([labels == SMALL, labels == LARGE]).astype(np.float32)

    def at(theta: np.ndarray) -> tuple[float, np.ndarray]:
        weights = (embed @ theta).astype(np.float32).reshape(2, -1)
        odds = np.stack([weights[0] @ small, weights[1] @ large])
        probabilities = softmax(odds)
        loss = -np.log(probabilities[FIT]).sum() - np.vdot(np.clip(odds, -30, 30), truth)
        return float(loss) + penalty @ (theta - prior) ** 2 / 2, probabilities

    theta = prior
    loss, p = at(theta)
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = _derivatives(small, large, p, truth)
        gradient, hessian = embed.T @ gradient + penalty * (theta - prior), embed.T @ hessian @ embed + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        if not gradient @ step > _TOLERANCE * len(labels):
            return theta - step
        for _ in range(20):
            new_loss, p = at(theta - step)
            if new_loss <= loss:
                break
            step /= 2
        theta, loss = theta - step, new_loss
    return theta


def fit_logistic(features: np.ndarray, labels: np.ndarray, l2: float) -> np.ndarray:
    """Weights (2, features + 1), intercept last, for features (features, rows).

    `l2` is per row, for features scaled to a total variance of 1. They share one scale, so that a term
    that the factorization has shrunk to nothing is not blown up again.
    """
    mean = features.mean(axis=1)
    design = np.ones((len(features) + 1, len(labels)), np.float32)
    centred = np.subtract(features, mean[:, None], out=design[:-1])
    spread = np.sqrt(np.vdot(centred, centred) / len(labels)) + np.float32(1e-12)
    centred /= spread
    counts = np.bincount(labels, minlength=3) + 0.5
    prior = np.zeros((2, len(design)))
    prior[:, -1] = np.log(counts[::2] / counts[FIT])
    penalty = np.tile(np.append(np.full(len(features), l2 * len(labels)), 1e-6), 2)
    theta = _newton(design, design, labels, prior.ravel(), penalty, np.eye(prior.size)).reshape(2, -1)
    slopes = theta[:, :-1] / spread
    return np.column_stack([slopes, theta[:, -1] - slopes @ mean]).astype(np.float32)


def predict_logistic(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    # Not a matrix product: BLAS rounds a row differently by its position in the batch, which breaks ties.
    odds = np.repeat(weights[:, -1:], features.shape[1], axis=1)
    for slopes, feature in zip(weights.T, features, strict=False):
        odds += slopes[:, None] * feature
    return softmax(odds)


def fit_calibration(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One temperature and two intercepts, after which the mean probabilities are the class shares."""
    odds, labels = log_odds(probabilities[:, :_CALIBRATION_ROWS]), labels[:_CALIBRATION_ROWS]
    small, large = (np.stack([side, np.ones_like(side)]) for side in odds)
    shared_slope = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]], float)
    penalty = np.array([_CALIBRATION_PRIOR, 0.1, 0.1])
    calibration = _newton(small, large, labels, np.array([1.0, 0, 0]), penalty, shared_slope).astype(np.float32)
    if calibration[0] < _LEAST_TEMPERATURE:  # the model says nothing here; reversing it would only fit noise
        counts = np.bincount(labels, minlength=3) + 0.5
        calibration[:] = _LEAST_TEMPERATURE, *np.log(counts[::2] / counts[FIT]) - _LEAST_TEMPERATURE * odds.mean(axis=1)
    return calibration


def calibrate(probabilities: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Apply what `fit_calibration` returned: one for all rows, or (3, rows) with each row's own."""
    return softmax(calibration[0] * log_odds(probabilities) + calibration[1:].reshape(2, -1))
