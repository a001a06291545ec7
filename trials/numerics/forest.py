"""Scores rows with stored LightGBM trees, to the same numbers as LightGBM.

LightGBM walks one row down one tree, and mispredicts a branch at every other node. Here each node sorts a
whole block of rows with vector instructions. It also spares `predict` the second that LightGBM takes to import.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trials.numerics import ragged
from trials.numerics.compiled import kernel

_BLOCK_ROWS = 1024
_DEFAULT_LEFT, _NAN_IS_MISSING = 2, 8  # bits of a node's `decision_type`


class Forest(NamedTuple):
    """Tree t's nodes are start[t]:start[t + 1], parents first. A child is a node's number in it, or ~leaf."""

    start: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    nan_goes_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    leaf_value: np.ndarray  # a tree has one more leaf than nodes


@lru_cache(maxsize=8)
def _parse(stored: bytes) -> Forest:
    entries = [line.partition("=") for line in stored.decode().splitlines()]

    def joined(key: str, kind: type) -> np.ndarray:
        return np.array(" ".join(values for name, _, values in entries if name == key).split(), kind)

    exact, kind = joined("threshold", np.float64), joined("decision_type", np.int32)
    with np.errstate(over="ignore"):
        threshold = exact.astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
    return Forest(
        start=ragged.starts(joined("num_leaves", np.int64) - 1),
        feature=joined("split_feature", np.int32),
        threshold=threshold,
        nan_goes_left=np.where(kind & _NAN_IS_MISSING, kind & _DEFAULT_LEFT > 0, exact >= 0),  # else NaN counts as 0
        left=joined("left_child", np.int32),
        right=joined("right_child", np.int32),
        leaf_value=joined("leaf_value", np.float64),
    )


@kernel
def _score_block(forest: Forest, features: np.ndarray) -> np.ndarray:
    start, feature, thresholds, nan_goes_left, lefts, rights, leaf_value = forest
    rows = features.shape[1]
    scores, at = np.zeros(rows), np.empty(rows, np.int32)
    for tree in range(len(start) - 1):
        at[:] = 0 if start[tree + 1] > start[tree] else ~0
        for node in range(start[tree], start[tree + 1]):
            number, column, threshold = np.int32(node - start[tree]), feature[node], thresholds[node]
            # A move is an XOR, as a conditional store is several times slower on AVX2.
            left, right = lefts[node] ^ number, rights[node] ^ number
            if nan_goes_left[node]:  # NaN fails either comparison; one loop that tests for it takes twice as long
                for row in range(rows):
                    at[row] ^= (right if features[column, row] > threshold else left) * (at[row] == number)
            else:
                for row in range(rows):
                    at[row] ^= (left if features[column, row] <= threshold else right) * (at[row] == number)
        first_leaf = start[tree] + tree
        for row in range(rows):
            scores[row] += leaf_value[np.uint64(first_leaf + ~at[row])]
    return scores


def predict(stored: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Raw scores of (rows, features), from `trees.dump`."""
    forest, scores = _parse(stored.tobytes()), np.empty(len(features), np.float32)
    for first in range(0, len(features), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        scores[block] = _score_block(forest, np.array(features[block].T, np.float32, order="C"))
    return scores
