"""The base of every fit method, and the trivial baseline."""

from abc import abstractmethod

import numpy as np

from trials.contract import Method, Model
from trials.fit.evaluation.metrics import average_auc
from trials.fit.logistic import calibrate, fit_calibration
from trials.fit.rows import FitData, Rows
from trials.numerics.batches import in_batches
from trials.settings import MethodSpec

_BATCH_ROWS = 16_000


class FitMethod(Method[FitData]):
    """Give `train`, `model` and `predict`. Calibration and scoring are done here."""

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        """Probabilities of small, fit and large, shaped (3, rows)."""

    def predict_validation(self) -> np.ndarray:
        """Override this where there is a quicker way than through a whole model."""
        return self.predict(self.model(), self.data.valid)

    def score(self) -> float:
        probabilities, labels = self.predict_validation(), self.data.valid_labels
        if probabilities.shape != (3, len(labels)):
            raise ValueError(f"predict gave the shape {probabilities.shape}; it must be (3, {len(labels)})")
        if not np.isfinite(probabilities).all():
            return np.nan
        return average_auc(labels, calibrate(probabilities, fit_calibration(probabilities, labels)))

    def export(self) -> Model:
        return self.model() | {"calibration": fit_calibration(self.predict_validation(), self.data.valid_labels)}

    @classmethod
    def probabilities(cls, model: Model, rows: Rows) -> np.ndarray:
        """The calibrated answer of an exported model."""

        def answer(batch: slice) -> np.ndarray:
            return calibrate(cls.predict(model, rows.take(batch)), model["calibration"])

        if not len(rows):  # a method need not handle that
            return np.empty((3, 0), np.float32)
        return np.hstack(in_batches(answer, len(rows), _BATCH_ROWS, threaded=cls.is_built_in()))

    @classmethod
    def diagnose(cls, model: Model, rows: Rows, item_start: np.ndarray) -> dict[str, float]:
        """Further leaderboard columns, from the test rows' inputs."""
        return {}

    @classmethod
    def embed(cls, model: Model, rows: Rows) -> np.ndarray | None:
        """The rows in the learned metric space, (rows, dimensions), if the method has one."""
        return None


def label_counts(ids: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """Rows per class and id, (3, size + 1). The last column, for unseen ids, is zero."""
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
