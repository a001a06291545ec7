"""`ordered`: would this size fit this shopper?

The size enters only as its gap from the size that such a shopper buys. The odds of "small" never rise with
that gap and those of "large" never fall, so the same holds for the probabilities.
"""

from typing import Any

import numpy as np

from trials.contract import Model
from trials.fit.advice import profile
from trials.fit.boosted.effects import total_score
from trials.fit.boosted.expected_size import body_size, shrunk_mean
from trials.fit.boosted.sides import SideBoosters, corrections, side_examples
from trials.fit.evaluation.metrics import average_auc
from trials.fit.logistic import calibrate, fit_calibration, log_odds, softmax
from trials.fit.method import FitMethod, familiarity
from trials.fit.rows import FitData, Rows
from trials.numerics import trees
from trials.numerics.trees import as_matrix
from trials.settings import MethodSpec

_LEARNING_ROWS = 250_000
_GAP, _DEVIATIONS, _LEAN, _MISFIT = range(4)  # the first features
_FAR = 4.0  # deviations; beyond this, few orders are placed, so the data says little and sense says much
_PUSH = 2.5  # log odds for each deviation further
_UNSEEN_ITEM_SHARE = 0.03  # of the learning rows, shown with their item hidden


def _sized_up(rows: Rows, body: np.ndarray, data: FitData) -> Model:
    """How far each item's buyers go above the sizes that they buy elsewhere, and above their body's."""
    others = np.bincount(rows.customer)[rows.customer] - 1
    elsewhere = (np.bincount(rows.customer, rows.size)[rows.customer] - rows.size) / np.maximum(others, 1)
    line = np.polyval(np.polyfit(body, rows.size, 2), body) if body.std() > 0.05 else rows.size.mean()
    return {
        "item_above_elsewhere": shrunk_mean(rows.item[others > 0], (rows.size - elsewhere)[others > 0], data.items, 2),
        "item_above_body": shrunk_mean(rows.item, rows.size - line, data.items, 2),
    }


def _features(model: Model, rows: Rows, body: np.ndarray) -> np.ndarray:
    """(rows, features). Only the first two depend on the size."""
    shopper = profile.locate(model, rows, body)
    gap = profile.size_level(model, rows) - shopper.level
    features = {"gap": gap, "deviations": gap / shopper.deviation}
    effects = profile.lean_effects(rows, shopper.level)
    features["lean"], features["misfit"] = total_score(model, effects)
    for name, effect in effects.items():
        if not name.startswith("lean.shop"):
            features[f"{name} lean"], features[f"{name} misfit"] = total_score(model, {name: effect})
    for name, ids in (("item", rows.item), ("customer", rows.customer)):
        counts = model[f"{name}_counts"].take(ids, axis=1)
        features[f"{name}_rows"] = total = counts.sum(axis=0)
        features[f"{name}_small"], features[f"{name}_large"] = counts[::2] / (total + 1)
    features |= {name: model[name][rows.item] for name in ("item_offset", "item_above_elsewhere", "item_above_body")}
    features |= {"body": body, "level": shopper.level, "customer_offset": shopper.level - body}
    return as_matrix(features | {f"number.{name}": own for name, own in rows.numbers.items()})


def _start_odds(model: Model, features: np.ndarray) -> np.ndarray:
    return profile.lean_odds(model, features[:, _LEAN], features[:, _MISFIT], features[:, _GAP].clip(-3, 3))


def _problem(data: FitData) -> tuple[Model, dict[str, Any], np.ndarray]:
    """The profile, each side's out-of-fold examples, and the validation rows' features."""
    (_, body), folds = data.once(profile.fit_basis), list(profile.out_of_fold(data, _LEARNING_ROWS))
    model = profile.whole_profile(data, folds) | _sized_up(data.train, body, data)
    parts, targets = [], []
    for known, inside, held in folds:
        known |= _sized_up(data.train.take(inside), body[inside], data)
        hidden = held[: int(_UNSEEN_ITEM_SHARE * len(held))]
        parts += [_features(known, data.train.take(held), body[held])]
        parts += [_features(known, data.train.take(hidden).as_unseen(item=True), body[hidden])]
        targets += [data.labels[held], data.labels[hidden]]
    features = np.concatenate(parts)
    examples = side_examples(features, np.concatenate(targets), _start_odds(model, features))
    return model, examples, _features_of_new(model, data.valid)


def _features_of_new(model: Model, rows: Rows) -> np.ndarray:
    rows = profile.with_remembered_body(model, rows)
    return _features(model, rows, body_size(model, rows))


def _classify(model: Model, features: np.ndarray) -> np.ndarray:
    return softmax(_start_odds(model, features) + corrections(model, features))


def _pushed(probabilities: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Make a size that is far from the shopper's surely small, or large."""
    deviations = features[:, _DEVIATIONS]
    push = _PUSH * (deviations - deviations.clip(-_FAR, _FAR))
    return softmax(log_odds(probabilities) + np.stack([-push, push]))


class Ordered(FitMethod):
    """A ridge model of the labels, corrected by trees that are monotone in the gap. The parameters are LightGBM's."""

    question = "would this size fit this shopper?"
    step_name = "boosting rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        spec.require(**trees.SPACE)

    def setup(self) -> None:
        self.profile, examples, self.valid_features = self.data.once(_problem)
        rising = np.zeros(self.valid_features.shape[1], int)
        rising[[_GAP, _DEVIATIONS]] = 1
        self.boosters = SideBoosters(examples, self.params, self.seed, rising)

    def train(self, steps: int) -> None:
        self.boosters.grow(steps)

    def model(self) -> Model:
        return self.profile | self.boosters.model()

    def score(self) -> float:
        probabilities, labels = _classify(self.model(), self.valid_features), self.data.valid_labels
        calibrated = calibrate(probabilities, fit_calibration(probabilities, labels))
        return average_auc(labels, _pushed(calibrated, self.valid_features))

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return _classify(model, _features_of_new(model, rows))

    @classmethod
    def calibrated(cls, model: Model, rows: Rows) -> np.ndarray:
        """The push comes last, so that no calibration can take it back."""
        features = _features_of_new(model, rows)
        return _pushed(calibrate(_classify(model, features), model["calibration"][familiarity(rows)].T), features)
