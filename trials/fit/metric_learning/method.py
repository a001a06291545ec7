"""Prototypes, LMNN and k-NN on a factorization (Misra et al. 2018, section 3.2)."""

import numpy as np

from trials.contract import Model
from trials.fit.factorization.methods import represent, size_order_share
from trials.fit.method import FitMethod
from trials.fit.metric_learning.neighbours import vote
from trials.fit.metric_learning.prototypes import MAX_PROTOTYPES, choose_prototypes, rank_by_centroid
from trials.fit.paper import CLASSES
from trials.fit.rows import Rows
from trials.numerics import ragged
from trials.settings import MethodSpec


class MetricLearning(FitMethod):
    """A step is an L-BFGS iteration.

    n, r_*, p_*, q_*: see `choose_prototypes`. neighbours: target neighbours. mu: μ of equation 3.
    dimensions: rows of L. k: of k-NN, as a share of the prototypes.
    """

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if spec.after is None:
            raise ValueError("`after` must name a K-LF or K-LV stage")
        limits = {"r": (0, 1), "p": (0, 1), "q": (0, 1e6)}
        per_class = {f"{letter}_{name}": bounds for letter, bounds in limits.items() for name in CLASSES}
        spec.require(
            n=(2, MAX_PROTOTYPES), **per_class, neighbours=(1, 1000), mu=(1e-6, 1), dimensions=(1, 257), k=(0, 1)
        )

    def setup(self) -> None:
        params = self.params
        self.factors = dict(self.parent)
        self.ranked = self.parent.once(self._rank)
        chosen = [
            choose_prototypes(
                self.ranked[f"ranked.{name}"], int(params["n"]), *(params[f"{letter}_{name}"] for letter in "rpq")
            )
            for name in CLASSES
        ]
        self.counts = np.array([len(rows) for rows in chosen])
        self.features = represent(self.factors, self.data.train.take(np.concatenate(chosen))).T.astype(np.float64)
        self.valid_features = represent(self.factors, self.data.valid)

    def _rank(self, factors: Model) -> Model:
        return rank_by_centroid(lambda rows: represent(factors, rows), self.data)

    def train(self, steps: int) -> None:
        from trials.fit.metric_learning.lmnn import (
            CompiledLMNN,
        )  # brings in scikit-learn, which predicting does not need

        params = self.params
        # LMNN's margin is 1 whatever the features' scale, so start where the margin means something.
        scale = max(np.sqrt(self.features.var(axis=0).sum()), 1e-12)
        # L-BFGS cannot be resumed, so each rung starts afresh.
        lmnn = CompiledLMNN(
            n_neighbors=int(min(params["neighbours"], self.counts.min() - 1)),
            n_components=int(min(params["dimensions"], *self.features.shape)),
            weight_push_loss=float(params["mu"]),
            max_iter=steps,
            random_state=self.seed,
        ).fit(self.features / scale, np.repeat(np.arange(3), self.counts))
        self.metric = (lmnn.components_ / scale).astype(np.float32)

    def model(self) -> Model:
        class_rows = np.array([len(self.ranked[f"ranked.{name}"]) for name in CLASSES])
        return self.factors | {
            "metric": self.metric,
            "prototypes": (self.metric @ self.features.T).astype(np.float32),
            "edges": ragged.starts(self.counts),
            "k": np.array(max(1, round(self.params["k"] * self.counts.sum()))),
            "rows_per_prototype": (class_rows / self.counts).astype(np.float32),
        }

    def predict_validation(self) -> np.ndarray:
        return _classify(self.model(), self.valid_features)

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return _classify(model, represent(model, rows))

    @classmethod
    def diagnose(cls, model: Model, rows: Rows, item_start: np.ndarray) -> dict[str, float]:
        return size_order_share(model, rows, item_start)

    @classmethod
    def embed(cls, model: Model, rows: Rows) -> np.ndarray:
        return (model["metric"] @ represent(model, rows)).T


def _classify(model: Model, features: np.ndarray) -> np.ndarray:
    votes = vote(features, model["metric"], model["prototypes"], model["edges"], int(model["k"]))
    # Prototypes are balanced and the classes are not, so each vote counts for the rows that it stands for.
    weighted = (votes + 1) * model["rows_per_prototype"][:, None]
    return weighted / weighted.sum(axis=0)
