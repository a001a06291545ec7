"""1-LV: one true size per customer and product (Sembium et al., RecSys 2017), f = w (u_c - v_p)."""

from typing import Any, NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.boosted.history import mean_by
from trials.fit.factorization.projection import project
from trials.fit.held_out import CLASSIFIER_ROWS, hold_out
from trials.fit.logistic import fit_logistic, predict_logistic
from trials.fit.method import FitMethod
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import lanes, ragged
from trials.numerics.compiled import kernel
from trials.settings import MethodSpec

_WEIGHT_L2 = 1e3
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
    is_misfit: np.ndarray
    start: np.ndarray


def _hinges(rows: Rows, labels: np.ndarray, group_by: str, groups: int) -> Hinges:
    at_lower, at_upper = np.flatnonzero(labels != LARGE), np.flatnonzero(labels != SMALL)
    row = np.append(at_lower, at_upper)
    upper = np.arange(len(row)) >= len(at_lower)
    sign = np.where(labels[row] == np.where(upper, FIT, SMALL), 1, -1).astype(np.float32)
    group = upper if group_by == "threshold" else getattr(rows, group_by)[row]
    order, start = ragged.group(group), ragged.starts(np.bincount(group, minlength=groups))
    row = row[order]
    return Hinges(
        rows.customer[row], rows.product[row], sign[order], upper[order].view(np.int8), labels[row] != FIT, start
    )


@kernel
def _offsets(hinges: Hinges, ids: np.ndarray, scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Each hinge, when f is scores[id] alone."""
    sign, upper = hinges.sign, hinges.upper
    offsets = np.empty(len(ids), np.float32)
    for index in range(len(ids)):
        offsets[index] = np.float32(1) + sign[index] * (scores[ids[index]] - thresholds[upper[index]])
    return offsets


class Problem(NamedTuple):
    """The training rows as each phase needs them."""

    by_customer: Hinges
    by_product: Hinges
    by_threshold: Hinges
    usual_size: np.ndarray  # each customer's mean size bought; NaN for one with no rows here
    classifier_rows: np.ndarray

    @classmethod
    def of(cls, data: FitData, held_out: float) -> "Problem":
        trained, classifier_rows = hold_out(data, held_out)
        rows, labels, sample = data.train.take(trained), data.labels[trained], slice(_GLOBAL_ROWS)
        return cls(
            _hinges(rows, labels, "customer", data.customers),
            _hinges(rows, labels, "product", data.products),
            _hinges(rows.take(sample), labels[sample], "threshold", 2),
            mean_by(rows.customer, rows.size, data.customers)[:-1],
            classifier_rows,
        )


class TrueSize(FitMethod):
    """A step is one round of exact phases: customers, items, products, then w, b1 and b2.

    Parameters:
        customer_l2: The pull of a customer towards the mean size that they buy.
        item_l2, product_l2: The pull of an item's shift towards zero, and of a product towards its catalogue
            size plus that shift. Sembium et al. have no shift, which is a very large `item_l2`.
        misfit_weight: What a "small" or "large" row counts for in the loss, against a "fit" row (1 there).
        start_weight: -w at the start, per standard deviation of size.
        held_out: The share of training rows that the classifier gets, and the sizes do not (0 there).
        classifier_l2: λ of the logistic regression.
    """

    step_name = "rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        names = ("customer_l2", "item_l2", "product_l2", "misfit_weight", "start_weight", "classifier_l2")
        spec.require(**dict.fromkeys(names, (1e-7, 1e9)), held_out=(0, 0.5))

    def setup(self) -> None:
        share = float(self.params["held_out"])
        self.problem = self.data.once(lambda data: Problem.of(data, share))
        self.spread = float(self.data.train.size[:CLASSIFIER_ROWS].std()) or 1.0
        self.products = self.data.product_size
        # Negative, so that the score rises with the product's size, as equation 2 has it.
        self.weight = self.start_weight = np.array([-self.params["start_weight"] / self.spread], np.float32)
        self.thresholds = np.array([-1, 1], np.float32)
        self.rounds = 0

    def train(self, steps: int) -> None:
        for _ in range(self.rounds, steps):
            self._fit_customers()
            self._fit_products()
            self._fit_weight_and_thresholds()
        self.rounds = steps
        rows = self.problem.classifier_rows
        self.classifier = self._fit_classifier(_features(self._sizes(), self.data.train.take(rows)))

    def _fit_classifier(self, features: np.ndarray) -> np.ndarray:
        return fit_logistic(features, self.data.labels[self.problem.classifier_rows], self.params["classifier_l2"])

    def _minimise(self, hinges: Hinges, offset: np.ndarray, slope: np.ndarray, *groups: Any) -> np.ndarray:
        """`minimise_hinges`, with the classes weighted."""
        weight = np.float32(1) + hinges.is_misfit * np.float32(self.params["misfit_weight"] - 1)
        return minimise_hinges(offset * weight, slope * weight, *groups)

    def _pull(self, name: str) -> float:
        return self.params[f"{name}_l2"] / self.spread**2

    def _fit_customers(self) -> None:
        hinges, w = self.problem.by_customer, self.weight
        offset = _offsets(hinges, hinges.product, -w * self.products, self.thresholds)
        anchor = self.problem.usual_size
        self.customers = self._minimise(hinges, offset, hinges.sign * w, hinges.start, anchor, self._pull("customer"))
        self.customers[np.isnan(anchor)] = np.nan

    def _fit_products(self) -> None:
        """Shift each item's catalogue sizes as one, move each product from there, and project."""
        data, hinges, w = self.data, self.problem.by_product, self.weight
        offset, slope = _offsets(hinges, hinges.customer, w * self.customers, self.thresholds), -hinges.sign * w
        at_catalogue_size = offset + slope * data.product_size[hinges.product]
        by_item = hinges.start[data.item_start], np.zeros(data.items, np.float32), self._pull("item")
        shift = self._minimise(hinges, at_catalogue_size, slope, *by_item)
        anchor, padded = data.product_size + np.repeat(shift, np.diff(data.item_start)), lanes.zeros(data.products, 1)
        padded[:, 0] = self._minimise(hinges, offset, slope, hinges.start, anchor, self._pull("product"))
        project(padded, data.item_start)
        self.products = padded[:, 0].copy()

    def _fit_weight_and_thresholds(self) -> None:
        hinges, b = self.problem.by_threshold, self.thresholds
        gap, sign = self.customers[hinges.customer] - self.products[hinges.product], hinges.sign
        as_one_group = hinges.start[::2].copy(), self.start_weight, _WEIGHT_L2 * self.spread**2
        self.weight = self._minimise(hinges, 1 - sign * b[hinges.upper], sign * gap, *as_one_group)
        self.thresholds = np.sort(self._minimise(hinges, 1 + sign * self.weight * gap, -sign, hinges.start, b, 1.0))

    def _sizes(self) -> Model:
        shift = np.append(self.products - self.data.product_size, np.float32(0))
        return {"customers": self.customers, "products": self.products, "shift": shift, "weight": self.weight}

    def model(self) -> Model:
        without_factors = self._fit_classifier(self.data.train.size[None, self.problem.classifier_rows])
        return self._sizes() | {"classifier": self.classifier, "classifier_without_factors": without_factors}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier"], _features(model, rows))

    @classmethod
    def predict_without_factors(cls, model: Model, rows: Rows) -> np.ndarray:
        return predict_logistic(model["classifier_without_factors"], rows.size[None])

    @classmethod
    def vectors(cls, model: Model) -> dict[str, np.ndarray]:
        return {name: model[name][:, None] for name in ("customers", "products")}


def _features(model: Model, rows: Rows) -> np.ndarray:
    """The two true sizes, and the catalogue's. An unseen customer is taken to be the size that they ordered."""
    own = model["customers"][rows.customer]
    customer = np.where((rows.customer == UNSEEN) | np.isnan(own), rows.size, own)
    return np.stack([customer, rows.size + (model["shift"][rows.below] + model["shift"][rows.above]) / 2, rows.size])
