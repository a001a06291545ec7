import numpy as np

from trials.contract import Model
from trials.fit.method import FitMethod, label_counts
from trials.fit.rows import Rows


class SizeRate(FitMethod):
    """Each size's label shares, smoothed towards its item's."""

    def train(self, steps: int) -> None:
        data = self.data
        self.by_item = label_counts(data.train.item, data.labels, data.items)
        self.by_product = label_counts(data.train.product, data.labels, data.products)

    def model(self) -> Model:
        weight = np.array(self.params["weight"])
        return {"by_item": self.by_item, "by_product": self.by_product, "weight": weight}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        # An unseen id is -1, which reads the last column: zero counts.
        item = model["by_item"][:, rows.item] + np.array([[1], [6], [1]])
        counts = model["by_product"][:, rows.product] + model["weight"] * item / item.sum(axis=0)
        return counts / counts.sum(axis=0)
