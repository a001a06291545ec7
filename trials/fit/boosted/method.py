"""`boosted`: LightGBM corrects the id model, from out-of-fold history and the body."""

from typing import Any

import numpy as np

from trials.contract import Model
from trials.fit.boosted.effects import to_odds
from trials.fit.boosted.expected_size import body_size
from trials.fit.boosted.features import named_features, ridge_scores
from trials.fit.boosted.network import network_odds
from trials.fit.logistic import softmax
from trials.fit.method import FitMethod
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import Rows
from trials.numerics import forest, trees
from trials.numerics.trees import as_matrix
from trials.settings import MethodSpec

_SIDES = {"small_trees": SMALL, "large_trees": LARGE}


def _examples(parent: Model) -> dict[str, Any]:
    features, labels = parent["training.features"], parent["training.labels"]
    examples = {}
    for (name, label), start in zip(_SIDES.items(), to_odds(ridge_scores(features)), strict=True):
        rows = (labels == label) | (labels == FIT)
        examples[name] = trees.dataset(features[rows], labels[rows] == label, init_score=start[rows])
    return examples


def _validation_odds(parent: Model) -> np.ndarray:
    return network_odds(parent, parent["training.valid"])


class Boosted(FitMethod):
    """A step is a boosting round. network_share: the network's weight in the log odds. The rest are LightGBM's.

    Small and large are each boosted against fit alone. The two log odds are a softmax's, from two trees
    a round instead of three.
    """

    step_name = "boosting rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if spec.after is None:
            raise ValueError("`after` must name an id-ridge stage")
        spec.require(**trees.SPACE, network_share=(0, 1))

    def setup(self) -> None:
        self.boosters = {
            name: trees.start(examples, self.params, self.seed, objective="binary", extra_trees=True)
            for name, examples in self.parent.once(_examples).items()
        }
        self.rounds = 0

    def train(self, steps: int) -> None:
        for booster in self.boosters.values():
            trees.grow(booster, steps - self.rounds)
        self.rounds = steps

    def model(self) -> Model:
        ridge = self.parent.without("training.")
        ridge["network_share"] = np.array(self.params["network_share"], np.float32)
        return ridge | {name: trees.dump(booster) for name, booster in self.boosters.items()}

    def predict_validation(self) -> np.ndarray:
        return _classify(self.model(), self.parent["training.valid"], self.parent.once(_validation_odds))

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        features = as_matrix(named_features(model, rows, body_size(model, rows)))
        return _classify(model, features, network_odds(model, features))


def _classify(model: Model, features: np.ndarray, from_network: np.ndarray) -> np.ndarray:
    boosted = to_odds(ridge_scores(features)) + np.stack([forest.predict(model[name], features) for name in _SIDES])
    return softmax(boosted + model["network_share"] * (from_network - boosted))
