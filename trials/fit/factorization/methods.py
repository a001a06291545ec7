"""K-LF and K-LV (Misra et al. 2018, sections 3.1 and 5.1), classified by logistic regression."""

from typing import ClassVar

import numpy as np

from trials.contract import Model
from trials.fit.factorization import sgd
from trials.fit.factorization.shard import CLASSIFIER_ROWS, Shard, divide, owner, probe_rows
from trials.fit.logistic import fit_logistic, predict_logistic
from trials.fit.method import FitMethod
from trials.fit.rows import UNSEEN, Rows
from trials.settings import MethodSpec

_DIVERGED = 1e12  # squares of larger terms overflow float32


def represent(model: Model, rows: Rows) -> np.ndarray:
    """Algorithm 1's representation of each row, (features, rows)."""
    shared = sgd.Shared(*(model[name] for name in sgd.Shared._fields))
    ids = (rows.customer, rows.item, rows.below, rows.above)
    multiplicative, count = bool(model["multiplicative"]), model["customers"].shape[1] - 1
    return _features(sgd.weighted_terms(model["customers"], shared, ids, count, multiplicative), multiplicative)


def _features(terms: np.ndarray, multiplicative: bool) -> np.ndarray:
    if multiplicative:
        return terms
    terms[1] += terms[0]  # K-LV has one bias term, b_c - b_pp
    return terms[1:]


def next_size_up(rows: Rows, item_start: np.ndarray) -> Rows:
    """The rows of known customers whose product has a larger size."""
    known = (rows.product != UNSEEN) & (rows.customer != UNSEEN)
    return rows.take(known & (rows.product + 1 < item_start[rows.item + 1]))


def size_order_share(model: Model, rows: Rows, item_start: np.ndarray) -> dict[str, float]:
    """The share of steps to the next size up that do not move the score towards "small"."""
    rows = next_size_up(rows, item_start)
    step = model["products"][rows.product + 1] - model["products"][rows.product]
    width = model["customers"].shape[1]
    slope = model["customers"][rows.customer] if model["multiplicative"] else -1
    change = (model["weights"][:, :width] * slope * step[:, :width]).sum(axis=1)
    return {"size_order": float(np.mean(change >= 0))} if len(change) else {}


class Factorization(FitMethod):
    """Projected SGD over shards of customers, with parameter averaging. A step is an epoch and one average.

    K: latent dimensions.
    bias_rate, factor_rate, global_rate: learning rates of b, of u and v, and of α, w, b1 and b2.
    l2: λ per transaction.
    customer_l2, product_l2: a further λ per customer, and per product and item; it weighs most on rare ones.
    start_scale: multiplies Algorithm 1's random start (1 there).
    start_threshold: b2 = -b1 at the start (5 there).
    classifier_l2: λ of the logistic regression.
    """

    shardable = True
    multiplicative: ClassVar[bool]

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        positive = (0, 1e9)
        spec.require(
            K=(1, 255), bias_rate=positive, factor_rate=positive, global_rate=positive, l2=positive,
            customer_l2=positive, product_l2=positive, start_scale=positive, start_threshold=positive,
            classifier_l2=(1e-7, 1e9),
        )  # fmt: skip

    def setup(self) -> None:
        count = self.params["shards"]
        self.shards = self.workers.keep(f"{self.data.key}/{count}", Shard, divide(self.data, count))
        self.shards.gather(self.shards.call("start", self.params, self.multiplicative, self.seed))
        self.epochs = 0

    def descend(self, epochs: int) -> None:
        updates: list[object] = []
        for epoch in range(self.epochs, epochs):
            updates = self.shards.call("train", epoch, *updates)
        self.shards.gather(self.shards.call("settle", *updates))
        self.epochs = epochs

    def train(self, steps: int) -> None:
        self.descend(steps)
        sample, self._valid = self._probe()
        self.classifier = np.full((2, len(sample) + 1), np.nan, np.float32)
        if np.abs(sample).max() < _DIVERGED:
            labels = self.data.labels[:CLASSIFIER_ROWS]
            self.classifier = fit_logistic(sample, labels, self.params["classifier_l2"])

    def _probe(self) -> list[np.ndarray]:
        """The features of the classifier's rows and of the validation rows."""
        parts = self.shards.gather(self.shards.call("probe"))
        if len(parts) == 1:
            return [_features(terms, self.multiplicative) for terms in parts[0]]
        features = []
        for rows, pieces in zip(probe_rows(self.data), zip(*parts, strict=True), strict=True):
            terms = np.empty((len(pieces[0]), len(rows)), np.float32)
            terms[:, np.argsort(owner(rows, len(parts)), kind="stable")] = np.hstack(pieces)
            features.append(_features(terms, self.multiplicative))
        return features

    def predict_validation(self) -> np.ndarray:
        return predict_logistic(self.classifier, self._valid)

    def model(self) -> Model:
        parts = self.shards.gather(self.shards.call("parameters"))
        customers = np.zeros((self.data.customers + 1, parts[0][0].shape[1]), np.float32)
        for index, (own, _) in enumerate(parts):
            customers[index : -1 : len(parts)] = own
        shared = {name: np.array(values) for name, values in parts[0][1]._asdict().items()}
        kind = np.array(self.multiplicative)
        return shared | {"customers": customers, "multiplicative": kind, "classifier": self.classifier}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier"], represent(model, rows))

    @classmethod
    def diagnose(cls, model: Model, rows: Rows, item_start: np.ndarray) -> dict[str, float]:
        return size_order_share(model, rows, item_start)


class LatentFactors(Factorization):
    """K-LF, equation 1."""

    multiplicative = True


class LatentVariables(Factorization):
    """K-LV: f = ⟨w, (b_c - b_pp) ⊕ (u_c - v_p)⟩."""

    multiplicative = False
