"""Trees that correct the log odds of small, and of large, each against fit alone.

The two log odds are a softmax's, from two trees a round instead of three.
"""

from typing import Any

import numpy as np

from trials.contract import Model, Params
from trials.fit.paper import FIT, LARGE, SMALL
from trials.numerics import forest, trees

_SIDES = {"small_trees": SMALL, "large_trees": LARGE}


def side_examples(features: np.ndarray, labels: np.ndarray, start_odds: np.ndarray) -> dict[str, Any]:
    """Each side's LightGBM data set. `start_odds` are the log odds to correct, (2, rows)."""
    examples = {}
    for (name, label), start in zip(_SIDES.items(), start_odds, strict=True):
        rows = (labels == label) | (labels == FIT)
        examples[name] = trees.dataset(features[rows], labels[rows] == label, init_score=start[rows])
    return examples


def corrections(model: Model, features: np.ndarray) -> np.ndarray:
    """What the stored trees add to each side's log odds, (2, rows)."""
    return np.stack([forest.predict(model[name], features) for name in _SIDES])


class SideBoosters:
    """Both sides' boosters.

    Args:
        examples: What `side_examples` returned.
        rising: 1 for each feature that never lowers the odds of large or raises those of small, and else 0.
    """

    def __init__(self, examples: dict[str, Any], params: Params, seed: int, rising: np.ndarray | None = None) -> None:
        self.boosters, self.rounds = {}, 0
        for name, label in _SIDES.items():
            monotone = {} if rising is None else {"monotone_constraints": (rising * (label - FIT)).tolist()}
            self.boosters[name] = trees.start(
                examples[name], params, seed, objective="binary", extra_trees=True, **monotone
            )

    def grow(self, rounds: int) -> None:
        """Boost until `rounds` are done in all."""
        for booster in self.boosters.values():
            trees.grow(booster, rounds - self.rounds)
        self.rounds = rounds

    def model(self) -> Model:
        return {name: trees.dump(booster) for name, booster in self.boosters.items()}
