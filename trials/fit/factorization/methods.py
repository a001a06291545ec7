"""K-LF and K-LV (Misra et al. 2018, sections 3.1 and 5.1), classified by logistic regression."""

from typing import ClassVar

import numpy as np

from trials.contract import Model
from trials.fit.factorization.shard import Shard, divide, owner, sampled_customers, size_scale
from trials.fit.factorization.terms import bias_terms, represent, vectors
from trials.fit.held_out import hold_out
from trials.fit.logistic import fit_logistic, predict_logistic
from trials.fit.method import FitMethod, calibrated_auc
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.settings import MethodSpec

_DIVERGED = 1e12  # squares of larger terms overflow float32
_PENALTIES = ("customer_l2", "customer_factor_l2", "item_l2", "item_factor_l2", "item_slope_l2", "product_l2")


def _probes(data: FitData, positions: np.ndarray) -> dict[str, tuple[Rows, np.ndarray]]:
    """The rows, with their labels, whose representation a trial needs: of all customers, and of the sample's."""
    sampled = sampled_customers(data)
    probes = {
        "classifier": (data.train.take(positions), data.labels[positions]),
        "valid": (data.valid, data.valid_labels),
    }
    for name, (rows, labels) in list(probes.items()) if sampled < data.customers else ():
        as_customer = np.where(
            rows.customer == UNSEEN, np.arange(len(rows)) * data.customers // len(rows), rows.customer
        )
        probes[f"sample {name}"] = rows.take(as_customer < sampled), labels[as_customer < sampled]
    return probes


class Factorization(FitMethod):
    """Projected full-batch descent over shards of customers. A step is an epoch, and one round of averaging.

    Parameters, with the paper's choice in brackets:
        K: Latent dimensions (10).
        prior: What the penalties pull towards: `sizes`, the size structure of `layout`, or (`zero`).
        start: `sizes`, or Algorithm 1's (`paper`).
        start_slope: Under `start: sizes`, how fast a product's factors first rise with its size.
        misfit_weight: What a "small" or "large" row counts for in the loss, against a "fit" row (1).
        softness: The width across which the hinge's corner is rounded (0).
        optimiser: `adam`, or (`plain`), whose rates apply to the gradient of the mean loss.
        rate, customer_rate, global_rate: Learning rates of items and products, of customers, and of the rest.
        customer_l2, item_l2: λ of b_c and of b_pp (2).
        customer_factor_l2, product_l2: λ of u_c and of v_p (2).
        item_factor_l2, item_slope_l2: Under `prior: sizes`, λ of an item's own offset and slope.
        global_l2: λ of w and α (2).
        held_out: The share of training rows that the classifier and the prototypes get, and the factors do not (0).
        sample_epochs: On large data, this many epochs at first see a sample of the customers (0).
        classifier_l2: λ of the logistic regression.
    """

    shardable = partial_scores = True
    step_name = "epochs"
    multiplicative: ClassVar[bool]

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        positive, rate = (0, 1e9), (1e-9, 1e9)
        spec.require(
            K=(1, 253), prior=("sizes", "zero"), start=("sizes", "paper"), start_slope=positive, misfit_weight=positive,
            softness=positive, optimiser=("adam", "plain"), rate=rate, customer_rate=rate, global_rate=rate,
            **dict.fromkeys(_PENALTIES, positive), global_l2=positive, held_out=(0, 0.5), sample_epochs=positive,
            classifier_l2=(1e-7, 1e9),
        )  # fmt: skip
        if max(spec.extremes("sample_epochs")) >= spec.rungs[-1]:
            raise ValueError(
                f"sample_epochs must be below the last rung, {spec.rungs[-1]}, or some rows are never seen"
            )

    def setup(self) -> None:
        data, count, share = self.data, self.params["shards"], float(self.params["held_out"])
        trained, self.held = data.once(lambda data: hold_out(data, share))
        self.probes = data.once(lambda data: _probes(data, self.held), variant=share)
        parts = divide(data, trained, {name: rows for name, (rows, _) in self.probes.items()}, count)
        self.shards = self.workers.keep(f"{data.key}/{count}/{share}", Shard, parts)
        self.slices = self.shards.call("start", self.params, self.multiplicative, self.seed)
        self.epochs = 0

    def descend(self, epochs: int) -> None:
        """Train the factors until `epochs` are done in all."""
        for epoch in range(self.epochs, epochs):
            updates = self.shards.scatter("descend", epoch, *self.slices)
            self.slices = self.shards.call_each("average", [(epoch, *own) for own in updates])
        self.shards.gather(self.shards.call("receive", *self.slices))
        self.epochs = epochs

    def train(self, steps: int) -> None:
        self.descend(steps)
        self.classifier = self._fit_classifier(*self.represent("classifier"))

    def represent(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The features and labels of the `classifier` or `valid` rows; in the first epochs, of the sample's."""
        if self.epochs <= self.params["sample_epochs"] and f"sample {name}" in self.probes:
            name = f"sample {name}"
        (rows, labels), pieces = self.probes[name], self.shards.gather(self.shards.call("probe", name))
        if len(pieces) == 1:
            return pieces[0], labels
        features = np.empty((len(pieces[0]), len(rows)), np.float32)
        features[:, np.argsort(owner(rows, len(pieces)), kind="stable")] = np.hstack(pieces)
        return features, labels

    def _fit_classifier(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if np.abs(features).max() < _DIVERGED:
            return fit_logistic(features, labels, self.params["classifier_l2"])
        return np.full((2, len(features) + 1), np.nan, np.float32)

    def score(self) -> float:
        features, labels = self.represent("valid")
        return calibrated_auc(predict_logistic(self.classifier, features), labels)

    def model(self) -> Model:
        parts = self.shards.gather(self.shards.call("parameters"))
        model = {name: np.array(values) for name, values in parts[0]._asdict().items()}
        model["customers"] = np.zeros((self.data.customers + 1, parts[0].customers.shape[1]), np.float32)
        model["usual_size"] = np.full(self.data.customers + 1, np.nan, np.float32)
        for number, part in enumerate(parts):
            model["customers"][number : -1 : len(parts)] = part.customers
            model["usual_size"][number : -1 : len(parts)] = part.usual_size[:-1]
        model |= {"size_scale": size_scale(self.data), "multiplicative": np.array(self.multiplicative)}
        features, labels = self.represent("classifier")
        without_factors = self._fit_classifier(bias_terms(model, features), labels)
        return model | {"classifier": self.classifier, "classifier_without_factors": without_factors}

    def handover(self) -> Model:
        """The model, and the positions of the training rows that prototypes may be taken from."""
        candidates = self.held if self.params["held_out"] else np.arange(len(self.data.labels))
        return self.model() | {"training.candidates": candidates}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier"], represent(model, rows))

    @classmethod
    def predict_without_factors(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier_without_factors"], bias_terms(model, represent(model, rows)))

    @classmethod
    def vectors(cls, model: Model) -> dict[str, np.ndarray]:
        return vectors(model)


class LatentFactors(Factorization):
    """K-LF, equation 1."""

    multiplicative = True


class LatentVariables(Factorization):
    """K-LV: f = ⟨w, (b_c - b_pp) ⊕ (u_c - v_p)⟩."""

    multiplicative = False
