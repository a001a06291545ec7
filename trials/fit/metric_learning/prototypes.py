"""Prototyping (Misra et al. 2018, Algorithm 1)."""

import numpy as np

_RIDGE = 1e-3  # keeps a direction in which nothing varies from being blown up, or lost
MAX_PROTOTYPES = 5000  # per class; LMNN's cost grows with the square


def rank_by_centroid(features: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Steps 2 and 3: each class's rows of (features, rows), nearest to its centroid first."""
    ranked = []
    for label in range(3):
        members = np.flatnonzero(labels == label)
        own = features[:, members]
        distance = np.square(own - own.mean(axis=1, keepdims=True)).sum(axis=0)
        ranked.append(members[np.argsort(distance, kind="stable")])
    return ranked


def choose_prototypes(ranked: np.ndarray, n: int, r: float, p: float, q: float) -> np.ndarray:
    """Steps 4 and 5: `n` of the ranked rows, at a growing stride.

    The paper's r, p and q are counts. Here they are relative, so that every setting suits every class:
    r is the share skipped nearest the centroid, p the share of the rest that the strides span, and q
    how much the interval has grown at the last prototype, as a multiple of the first interval.
    An r above 1 is the paper's count.
    """
    n = min(n, len(ranked))
    skipped = min(int(r if r > 1 else r * len(ranked)), len(ranked) - n)
    spare = max(int(p * (len(ranked) - skipped)) - n, 0)
    progress = np.linspace(0, 1, n)
    offsets = progress * (1 + q * progress) / (1 + q)  # i × (interval + i × growth), scaled to end at 1
    return ranked[skipped + np.arange(n) + (spare * offsets).astype(np.int64)]


def discriminants(features: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """Fisher's directions as rows, each scaled by how far apart the classes lie along it.

    The terms of a score are large and mostly cancel. By plain distance, rows are therefore near if they are
    of one size, whether or not it fitted.
    """
    within = np.atleast_2d(sum(np.cov(features[:, rows], bias=True) for rows in classes)) / len(classes)
    between = np.atleast_2d(np.cov(np.column_stack([features[:, rows].mean(axis=1) for rows in classes]), bias=True))
    spreads, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(spreads + _RIDGE * spreads.sum() + 1e-30)
    separations, directions = np.linalg.eigh(whitening.T @ between @ whitening)
    return (whitening @ directions * np.sqrt(separations.clip(0) + _RIDGE * separations.max() + 1e-30)).T[::-1]
