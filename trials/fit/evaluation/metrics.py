"""Scores of class probabilities. Probabilities are (3, rows) throughout: small, fit, large."""

import numpy as np

from trials.fit.paper import CLASSES
from trials.numerics.compiled import kernel


@kernel
def _ordered_pairs(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Pairs in which the positive scores higher; a tie counts half. Both arrays are sorted."""
    lower = not_higher = doubled = 0
    for score in positives:
        while lower < len(negatives) and negatives[lower] < score:
            lower += 1
        not_higher = max(not_higher, lower)
        while not_higher < len(negatives) and negatives[not_higher] <= score:
            not_higher += 1
        doubled += lower + not_higher
    return doubled / 2


def class_aucs(labels: np.ndarray, probabilities: np.ndarray) -> list[float]:
    """One-vs-rest AUC per class. NaN for an absent class, or if any probability is not finite."""
    aucs = []
    for index, scores in enumerate(probabilities):
        member = labels == index
        positives, negatives = np.sort(np.compress(member, scores)), np.sort(np.compress(~member, scores))
        pairs = len(positives) * len(negatives)
        aucs.append(_ordered_pairs(positives, negatives) / pairs if pairs and np.isfinite(scores).all() else np.nan)
    return aucs


def average_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The paper's score: the unweighted mean of the one-vs-rest AUCs. A class with no rows has none."""
    return float(np.mean(class_aucs(labels, probabilities), where=np.bincount(labels, minlength=3) > 0))


def auc_influence(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """How much one more copy of each row would move the average AUC (DeLong's placement values)."""
    influence, present = np.zeros(len(labels)), np.unique(labels)
    for index in present:
        for side, sign in ((labels == index, 1), (labels != index, -1)):
            others, own = np.sort(probabilities[index, ~side]), probabilities[index, side]
            beaten = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
            influence[side] += sign * (beaten - beaten.mean()) / (len(others) * len(own))
    return influence / len(present)


def other_metrics(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    chosen = probabilities.argmax(axis=0)
    hits = np.bincount(labels[chosen == labels], minlength=3)
    mentions = np.bincount(labels, minlength=3) + np.bincount(chosen, minlength=3)
    f1 = 2 * hits[mentions > 0] / mentions[mentions > 0]
    of_truth = np.maximum(probabilities[labels, np.arange(len(labels))], 1e-15, dtype=np.float64)
    return {
        **{f"auc_{name}": auc for name, auc in zip(CLASSES, class_aucs(labels, probabilities), strict=True)},
        "log_loss": float(-np.log(of_truth).mean()),
        "macro_f1": float(f1.mean()),
    }
