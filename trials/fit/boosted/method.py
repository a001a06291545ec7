"""`boosted`: LightGBM corrects the id model, from out-of-fold history and the body."""

from typing import Any

import numpy as np

from trials.contract import Model
from trials.fit.boosted.effects import to_odds
from trials.fit.boosted.expected_size import body_size
from trials.fit.boosted.features import named_features, ridge_scores
from trials.fit.boosted.network import network_odds
from trials.fit.boosted.sides import SideBoosters, corrections, side_examples
from trials.fit.logistic import softmax
from trials.fit.method import FitMethod
from trials.fit.rows import Rows
from trials.numerics import trees
from trials.numerics.trees import as_matrix
from trials.settings import MethodSpec


def _examples(parent: Model) -> dict[str, Any]:
    features = parent["training.features"]
    return side_examples(features, parent["training.labels"], to_odds(ridge_scores(features)))


def _validation_odds(parent: Model) -> np.ndarray:
    return network_odds(parent, parent["training.valid"])


class Boosted(FitMethod):
    """A step is a boosting round. network_share: the network's weight in the log odds. The rest are LightGBM's."""

    step_name = "boosting rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if spec.after is None:
            raise ValueError("`after` must name an id-ridge stage")
        spec.require(**trees.SPACE, network_share=(0, 1))

    def setup(self) -> None:
        self.boosters = SideBoosters(self.parent.once(_examples), self.params, self.seed)

    def train(self, steps: int) -> None:
        self.boosters.grow(steps)

    def model(self) -> Model:
        ridge = self.parent.without("training.")
        ridge["network_share"] = np.array(self.params["network_share"], np.float32)
        return ridge | self.boosters.model()

    def predict_validation(self) -> np.ndarray:
        return _classify(self.model(), self.parent["training.valid"], self.parent.once(_validation_odds))

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        features = as_matrix(named_features(model, rows, body_size(model, rows)))
        return _classify(model, features, network_odds(model, features))


def _classify(model: Model, features: np.ndarray, from_network: np.ndarray) -> np.ndarray:
    boosted = to_odds(ridge_scores(features)) + corrections(model, features)
    return softmax(boosted + model["network_share"] * (from_network - boosted))
