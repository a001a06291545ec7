"""Prototyping (Misra et al. 2018, Algorithm 1)."""

from collections.abc import Callable

import numpy as np

from trials.contract import Model
from trials.fit.paper import CLASSES
from trials.fit.rows import FitData, Rows

MAX_PROTOTYPES = 5000  # per class; LMNN's cost grows with the square
_CANDIDATE_ROWS = 1_000_000


def rank_by_centroid(represent: Callable[[Rows], np.ndarray], data: FitData) -> Model:
    """Steps 1 to 3: each class's training rows, nearest to its centroid first."""
    features = represent(data.train.take(slice(_CANDIDATE_ROWS)))
    ranked = {}
    for label, name in enumerate(CLASSES):
        members = np.flatnonzero(data.labels[:_CANDIDATE_ROWS] == label)
        own = features[:, members]
        distance = np.square(own - own.mean(axis=1, keepdims=True)).sum(axis=0)
        ranked[f"ranked.{name}"] = members[np.argsort(distance, kind="stable")]
    return ranked


def choose_prototypes(ranked: np.ndarray, n: int, r: float, p: float, q: float) -> np.ndarray:
    """Steps 4 and 5: `n` of the ranked rows, at a growing stride.

    The paper's r, p and q are counts. Here they are relative, so that every setting suits every class:
    r is the share skipped nearest the centroid, p the share of the rest that the strides span, and q
    how much the interval has grown at the last prototype, as a multiple of the first interval.
    """
    n = min(n, len(ranked))
    skipped = min(int(r * len(ranked)), len(ranked) - n)
    spare = max(int(p * (len(ranked) - skipped)) - n, 0)
    progress = np.linspace(0, 1, n)
    offsets = progress * (1 + q * progress) / (1 + q)  # i × (interval + i × growth), scaled to end at 1
    return ranked[skipped + np.arange(n) + (spare * offsets).astype(np.int64)]
