"""1-LV: one true size per customer and product (Sembium et al., RecSys 2017), f = w (u_c - v_p)."""

from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.factorization.methods import next_size_up
from trials.fit.factorization.projection import project
from trials.fit.factorization.shard import CLASSIFIER_ROWS
from trials.fit.logistic import fit_logistic, predict_logistic
from trials.fit.method import FitMethod
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import lanes, ragged
from trials.numerics.compiled import kernel
from trials.settings import MethodSpec

_GLOBAL_ROWS = 20_000  # three numbers need no more


@kernel
def minimise_hinges(
    offset: np.ndarray, slope: np.ndarray, start: np.ndarray, anchor: np.ndarray, pull: float
) -> np.ndarray:
    """Per group, the exact minimiser of Σ max(0, offset + slope x) + pull (x - anchor)² / 2.

    Group g's hinges are start[g]:start[g + 1]. Each kink inside the bracket narrows it, as a pivot does
    in quickselect; between the last two the loss is a parabola.
    """
    best = np.empty(len(anchor), np.float32)
    kinks = np.empty(len(offset), np.float32)
    for index in range(len(kinks)):
        kinks[index] = -offset[index] / slope[index] if slope[index] else np.inf
    for group in range(len(anchor)):
        first, end = np.uint64(start[group]), np.uint64(start[group + 1])
        far_left = np.float32(0)
        for index in range(first, end):
            far_left += min(slope[index], np.float32(0))
        low, high, after_low = -np.inf, np.inf, far_left
        for pivot in range(first, end):
            kink = kinks[pivot]
            if low < kink < high:
                after = far_left
                for index in range(first, end):
                    after += abs(slope[index]) * np.float32(kinks[index] <= kink)
                if after + pull * (kink - anchor[group]) < 0:
                    low, after_low = kink, after
                else:
                    high = kink
        best[group] = min(max(anchor[group] - after_low / pull, low), high)
    return best


class Hinges(NamedTuple):
    """Equation 2's terms, max(0, 1 + sign (f - threshold)), grouped by one variable."""

    customer: np.ndarray
    product: np.ndarray
    sign: np.ndarray
    upper: np.ndarray  # 1 where the threshold is b2
    start: np.ndarray


def _hinges(rows: Rows, labels: np.ndarray, group_by: str, groups: int) -> Hinges:
    at_lower, at_upper = np.flatnonzero(labels != LARGE), np.flatnonzero(labels != SMALL)
    row = np.append(at_lower, at_upper)
    upper = np.arange(len(row)) >= len(at_lower)
    sign = np.where(labels[row] == np.where(upper, FIT, SMALL), 1, -1).astype(np.float32)
    group = upper if group_by == "threshold" else getattr(rows, group_by)[row]
    order, start = ragged.group(group), ragged.starts(np.bincount(group, minlength=groups))
    return Hinges(rows.customer[row[order]], rows.product[row[order]], sign[order], upper[order].view(np.int8), start)


@kernel
def _offsets(hinges: Hinges, ids: np.ndarray, scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Each hinge, when f is scores[id] alone."""
    sign, upper = hinges.sign, hinges.upper
    offsets = np.empty(len(ids), np.float32)
    for index in range(len(ids)):
        offsets[index] = np.float32(1) + sign[index] * (scores[ids[index]] - thresholds[upper[index]])
    return offsets


def _problem(data: FitData) -> tuple[Hinges, Hinges, Hinges, np.ndarray]:
    train, sample = data.train, slice(_GLOBAL_ROWS)
    usual = (np.bincount(train.customer, train.size) / np.bincount(train.customer)).astype(np.float32)
    return (
        _hinges(train, data.labels, "customer", data.customers),
        _hinges(train, data.labels, "product", data.products),
        _hinges(train.take(sample), data.labels[sample], "threshold", 2),
        usual,
    )


class TrueSize(FitMethod):
    """A step is one round of three exact phases: customers, products, then w, b1 and b2.

    customer_l2, product_l2: the pull towards the customer's mean size bought, and towards the
    product's catalogue size. start_weight: -w at the start, per standard deviation of size.
    """

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        positive = (1e-7, 1e9)
        spec.require(customer_l2=positive, product_l2=positive, start_weight=positive, classifier_l2=positive)

    def setup(self) -> None:
        self.spread = float(self.data.train.size[:CLASSIFIER_ROWS].std()) or 1.0
        self.products = self.data.product_size
        # Negative, so that the score rises with the product's size, as equation 2 has it.
        self.weight = self.start_weight = np.array([-self.params["start_weight"] / self.spread], np.float32)
        self.thresholds = np.array([-1, 1], np.float32)
        self.rounds = 0

    def train(self, steps: int) -> None:
        for _ in range(self.rounds, steps):
            self._round()
        self.rounds = steps
        sample = slice(CLASSIFIER_ROWS)
        features = _features(self._sizes(), self.data.train.take(sample))
        self.classifier = fit_logistic(features, self.data.labels[sample], self.params["classifier_l2"])

    def _round(self) -> None:
        by_customer, by_product, by_threshold, usual = self.data.once(_problem)
        customer_pull, product_pull = (self.params[f"{side}_l2"] / self.spread**2 for side in ("customer", "product"))
        w, b = self.weight, self.thresholds

        h = by_customer
        offset = _offsets(h, h.product, -w * self.products, b)
        self.customers = minimise_hinges(offset, h.sign * w, h.start, usual, customer_pull)

        h = by_product
        offset = _offsets(h, h.customer, w * self.customers, b)
        padded = lanes.zeros(self.data.products, 1)
        padded[:, 0] = minimise_hinges(offset, -h.sign * w, h.start, self.data.product_size.copy(), product_pull)
        project(padded, self.data.item_start)
        self.products = padded[:, 0].copy()

        h = by_threshold
        gap = self.customers[h.customer] - self.products[h.product]
        self.weight = minimise_hinges(
            1 - h.sign * b[h.upper], h.sign * gap, h.start[::2].copy(), self.start_weight, 1e3 * self.spread**2
        )
        self.thresholds = np.sort(minimise_hinges(1 + h.sign * self.weight * gap, -h.sign, h.start, b, 1.0))

    def _sizes(self) -> Model:
        shift = np.append(self.products - self.data.product_size, np.float32(0))
        return {"customers": self.customers, "products": self.products, "shift": shift, "weight": self.weight}

    def model(self) -> Model:
        return self._sizes() | {"classifier": self.classifier}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier"], _features(model, rows))

    @classmethod
    def diagnose(cls, model: Model, rows: Rows, item_start: np.ndarray) -> dict[str, float]:
        product = next_size_up(rows, item_start).product
        change = -model["weight"] * (model["products"][product + 1] - model["products"][product])
        return {"size_order": float(np.mean(change >= 0))} if len(change) else {}


def _features(model: Model, rows: Rows) -> np.ndarray:
    """An unseen customer is taken to be the size that they ordered."""
    customer = np.where(rows.customer == UNSEEN, rows.size, model["customers"][rows.customer])
    return np.stack([customer, rows.size + (model["shift"][rows.below] + model["shift"][rows.above]) / 2])
