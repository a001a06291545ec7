"""The base of every fit method, and the trivial baseline."""

from abc import abstractmethod

import numpy as np

from trials.contract import Method, Model, as_model
from trials.errors import ContractError
from trials.fit.evaluation.metrics import average_auc
from trials.fit.logistic import calibrate, fit_calibration
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics.batches import in_batches
from trials.settings import MethodSpec

_BATCH_ROWS = 16_000
_FEWEST_TO_CALIBRATE = 2_000  # validation rows of one kind of familiarity
_CALIBRATION_ROWS = 10_000
_UNSEEN_CUSTOMER, _UNSEEN_ITEM = 1, 2  # bits of a row's familiarity


def calibrated_auc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The average AUC once the probabilities are calibrated on these rows; NaN if any is not finite."""
    if not np.isfinite(probabilities).all():
        return np.nan
    return average_auc(labels, calibrate(probabilities, fit_calibration(probabilities, labels)))


def familiarity(rows: Rows) -> np.ndarray:
    """0 where training saw both the customer and the item, 1 for an unseen customer, 2 an unseen item, 3 both."""
    return _UNSEEN_CUSTOMER * (rows.customer == UNSEEN) + _UNSEEN_ITEM * (rows.item == UNSEEN)


class FitMethod(Method[FitData]):
    """A fit method gives `train`, `model` and `predict`. Calibration and scoring are done here."""

    question = "what would the feedback be on this order, given that it was placed?"

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        """Return the probabilities of small, fit and large, shaped (3, rows).

        Args:
            model: What `model()` returned.
            rows: A batch of rows. An unseen customer, item or product is -1.
        """

    def predict_validation(self) -> np.ndarray:
        """Return `predict` of the validation rows. Override this where there is a quicker way."""
        return self.predict(self.model(), self.data.valid)

    def score(self) -> float:
        probabilities, labels = self.predict_validation(), self.data.valid_labels
        if not self.is_built_in():
            _check_probabilities(probabilities, len(labels))
        return calibrated_auc(probabilities, labels)

    def verify(self) -> None:
        model, rows = as_model(self.export()), self.data.valid.take(slice(100))
        for sample in (rows, rows.as_unseen(customer=True, item=True)):
            _check_probabilities(self.predict(model, sample), len(sample))

    def export(self) -> Model:
        """Return the model, with a calibration for each `familiarity`.

        Where the validation rows have few of some kind, rows stand in with their customer or item hidden.
        """
        model, valid, labels = as_model(self.model()), self.data.valid, self.data.valid_labels
        kinds, calibrations = familiarity(valid), []
        for kind in range(4):
            rows = np.flatnonzero(kinds == kind)
            if len(rows) < _FEWEST_TO_CALIBRATE:
                could_be = np.flatnonzero(kinds & ~kind == 0)
                rows = could_be if len(could_be) > len(valid) // 10 else np.arange(len(valid))
            rows = rows[:_CALIBRATION_ROWS]
            hidden = valid.take(rows).as_unseen(customer=bool(kind & _UNSEEN_CUSTOMER), item=bool(kind & _UNSEEN_ITEM))
            calibrations.append(fit_calibration(self.predict(model, hidden), labels[rows]))
        return model | {"calibration": np.stack(calibrations)}

    @classmethod
    def calibrated(cls, model: Model, rows: Rows) -> np.ndarray:
        """Return the final answer of an exported model, for one batch."""
        return calibrate(cls.predict(model, rows), model["calibration"][familiarity(rows)].T)

    @classmethod
    def probabilities(cls, model: Model, rows: Rows) -> np.ndarray:
        """Return the final answer of an exported model, for any number of rows."""
        if not len(rows):  # a method need not handle that
            return np.empty((3, 0), np.float32)
        answers = in_batches(
            lambda batch: cls.calibrated(model, rows.take(batch)), len(rows), _BATCH_ROWS, cls.is_built_in()
        )
        return np.hstack(answers)

    @classmethod
    def predict_without_factors(cls, model: Model, rows: Rows) -> np.ndarray | None:
        """Return what the method predicts from its bias terms alone, if it has latent factors."""
        return None

    @classmethod
    def embed(cls, model: Model, rows: Rows) -> np.ndarray | None:
        """Return the rows in the learned metric space, (rows, dimensions), if the method has one."""
        return None

    @classmethod
    def vectors(cls, model: Model) -> dict[str, np.ndarray]:
        """Return the learned vectors of `customers`, `items` or `products`, a row for each in training's order."""
        return {}


def _check_probabilities(probabilities: np.ndarray, rows: int) -> None:
    """NaN passes, since it marks a trial that diverged."""
    if not isinstance(probabilities, np.ndarray) or probabilities.shape != (3, rows):
        given = f"the shape {probabilities.shape}" if isinstance(probabilities, np.ndarray) else type(probabilities)
        raise ContractError(f"predict gave {given}; it must give an array of the shape (3, {rows})")
    wrong = (probabilities.min(axis=0) < 0) | (abs(probabilities.sum(axis=0) - 1) > 0.01)
    if (wrong & np.isfinite(probabilities).all(axis=0)).any():
        raise ContractError(
            f"predict gave {probabilities[:, wrong.argmax()].round(3).tolist()} for a row; probabilities are not "
            "negative, and add up to 1"
        )


def label_counts(ids: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """Count the rows of each class and id, (3, size + 1). The last column, for unseen ids, is zero.

    Args:
        ids: Each row's customer, item or product, from 0 to `size` - 1.
        labels: Each row's class.
    """
    return np.bincount(labels.astype(np.int64) * (size + 1) + ids, minlength=3 * (size + 1)).reshape(3, -1)


class ItemRate(FitMethod):
    """Each item's label shares, smoothed towards the shop's with `smoothing` rows' weight."""

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        spec.require(smoothing=(1e-6, 1e9))

    def train(self, steps: int) -> None:
        counts = label_counts(self.data.train.item, self.data.labels, self.data.items)
        smoothed = counts + self.params["smoothing"] * counts.sum(axis=1, keepdims=True) / counts.sum()
        self.shares = (smoothed / smoothed.sum(axis=0)).astype(np.float32)

    def model(self) -> Model:
        return {"shares": self.shares}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return model["shares"][:, rows.item]
