"""Prototypes, LMNN and k-NN on a factorization (Misra et al. 2018, section 3.2)."""

import numpy as np

from trials.contract import Model, Params
from trials.fit.factorization.terms import bias_terms, represent, vectors
from trials.fit.method import FitMethod
from trials.fit.metric_learning.neighbours import vote
from trials.fit.metric_learning.prototypes import MAX_PROTOTYPES, choose_prototypes, discriminants, rank_by_centroid
from trials.fit.paper import CLASSES
from trials.fit.rows import Rows
from trials.numerics import ragged
from trials.settings import MethodSpec

_CANDIDATE_ROWS = 1_000_000
_WITHOUT_FACTORS = "without_factors."


class MetricLearning(FitMethod):
    """A step is an L-BFGS iteration.

    Parameters:
        start: The space that target neighbours are found in, and that LMNN starts from: the classes'
            `discriminant` directions, or the representation as it is (`identity`, the paper's).
        n: Prototypes per class.
        r_*, p_*, q_*: Which of each class's rows become prototypes; see `choose_prototypes`.
        neighbours: LMNN's target neighbours.
        mu: μ of equation 3.
        dimensions: Rows of L. There are never more than the representation has features.
        k: Of k-NN, as a share of the prototypes.
    """

    step_name = "L-BFGS iterations"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if spec.after is None:
            raise ValueError("`after` must name a K-LF or K-LV stage")
        limits = {"r": (0, 1e9), "p": (0, 1), "q": (0, 1e6)}
        per_class = {f"{letter}_{name}": bounds for letter, bounds in limits.items() for name in CLASSES}
        spec.require(
            start=("discriminant", "identity"),
            n=(2, MAX_PROTOTYPES),
            **per_class,
            neighbours=(1, 1000),
            mu=(1e-6, 1),
            dimensions=(1, 257),
            k=(0, 1),
        )

    def setup(self) -> None:
        params = self.params
        self.factors = self.parent.without("training.")
        self.candidates, ranked, self.valid_features = self.parent.once(self._represent)
        self.ranked = ranked
        chosen = [
            choose_prototypes(rows, int(params["n"]), *(params[f"{letter}_{name}"] for letter in "rpq"))
            for name, rows in zip(CLASSES, ranked, strict=True)
        ]
        self.counts = np.array([len(rows) for rows in chosen])
        self.rows_per_prototype = np.array([len(rows) for rows in ranked]) / self.counts
        self.features = self.candidates[:, np.concatenate(chosen)].astype(np.float64)

    def _represent(self, parent: Model) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """The candidates' features, each class's candidates in Algorithm 1's order, and the validation features."""
        rows = parent["training.candidates"][:_CANDIDATE_ROWS]
        features = represent(parent, self.data.train.take(rows))
        return features, rank_by_centroid(features, self.data.labels[rows]), represent(parent, self.data.valid)

    def train(self, steps: int) -> None:
        self.iterations = steps
        self.space = self._learn_space(len(self.features))

    def _learn_space(self, count: int) -> Model:
        """L for the first `count` features, and the prototypes in its space. L-BFGS starts afresh at each rung."""
        from trials.fit.metric_learning.lmnn import (
            CompiledLMNN,
        )  # brings in scikit-learn, which predicting does not need

        params, features, start = self.params, self.features[:count], np.eye(count)
        if params["start"] == "discriminant":
            start = self.parent.once(lambda _: discriminants(self.candidates[:count], self.ranked), variant=count)
        # LMNN's margin is 1 whatever the features' scale, so start where the margin means something.
        start = start / max(np.sqrt((start @ features).var(axis=1).sum()), 1e-12)
        lmnn = CompiledLMNN(
            n_neighbors=int(min(params["neighbours"], self.counts.min() - 1)),
            n_components=int(min(params["dimensions"], *features.shape)),
            weight_push_loss=float(params["mu"]),
            max_iter=self.iterations,
            random_state=self.seed,
        ).fit((start @ features).T, np.repeat(np.arange(3), self.counts))
        metric = (lmnn.components_ @ start).astype(np.float32)
        return {"metric": metric, "prototypes": (metric @ features).astype(np.float32)}

    def adjusted_params(self) -> Params:
        return {"dimensions": len(self.space["metric"])}

    def model(self) -> Model:
        voting = {
            "edges": ragged.starts(self.counts),
            "k": np.array(max(1, round(self.params["k"] * self.counts.sum()))),
            "rows_per_prototype": self.rows_per_prototype.astype(np.float32),
        }
        return self.factors | self.space | voting

    def export(self) -> Model:
        without = self._learn_space(len(bias_terms(self.factors, self.features)))
        return super().export() | {_WITHOUT_FACTORS + name: array for name, array in without.items()}

    def predict_validation(self) -> np.ndarray:
        return _classify(self.model(), self.valid_features)

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return _classify(model, represent(model, rows))

    @classmethod
    def predict_without_factors(cls, model: Model, rows: Rows) -> np.ndarray:
        space = {name: model[_WITHOUT_FACTORS + name] for name in ("metric", "prototypes")}
        return _classify(model | space, bias_terms(model, represent(model, rows)))

    @classmethod
    def embed(cls, model: Model, rows: Rows) -> np.ndarray:
        return (model["metric"] @ represent(model, rows)).T

    @classmethod
    def vectors(cls, model: Model) -> dict[str, np.ndarray]:
        return vectors(model)


def _classify(model: Model, features: np.ndarray) -> np.ndarray:
    votes = vote(features, model["metric"], model["prototypes"], model["edges"], int(model["k"]))
    # Prototypes are balanced and the classes are not, so each vote counts for the rows that it stands for.
    weighted = (votes + 1) * model["rows_per_prototype"][:, None]
    return weighted / weighted.sum(axis=0)
