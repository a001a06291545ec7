"""Any class with scikit-learn's `fit` and `predict_proba`, as a fit method."""

import inspect
import pickle
from functools import lru_cache
from typing import Any, ClassVar

import cloudpickle
import numpy as np
import pandas as pd

from trials.contract import Model
from trials.errors import ContractError
from trials.fit.boosted.expected_size import body_size
from trials.fit.boosted.features import named_features
from trials.fit.method import FitMethod
from trials.fit.rows import Rows
from trials.numerics.trees import as_matrix
from trials.reading.text import pack, unpack
from trials.settings import MethodSpec


def as_frame(rows: Rows) -> pd.DataFrame:
    """The inputs that an estimator gets. Ids and categories are codes from 0; an unseen one is -1."""
    ids = {"customer": rows.customer, "item": rows.item, "product": rows.product, "size": rows.size}
    return pd.DataFrame(ids | rows.numbers | rows.categories)


@lru_cache(maxsize=2)
def _load(pickled: bytes) -> Any:
    return pickle.loads(pickled)


class EstimatorMethod(FitMethod):
    """The stage's parameters are the estimator's. After an `id-ridge` stage, it gets `boosted`'s features instead.

    The model is a pickle, so it opens only for the user who made it, or one who trusts it.
    """

    estimator: ClassVar[Any]

    @classmethod
    def is_built_in(cls) -> bool:
        return False

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        if len(spec.rungs) > 1:
            raise ValueError("an estimator trains in one go, so it takes one rung")
        try:
            inspect.signature(cls.estimator).bind(**spec.middle())
        except TypeError as error:
            raise ValueError(f"{cls.estimator.__name__} does not take its space: {error}") from None

    def train(self, steps: int) -> None:
        self.basis, inputs, labels = {}, as_frame(self.data.train), self.data.labels
        if "training.features" in self.parent:
            self.basis = self.parent.without("training.")
            names = unpack(self.parent, "training.names").to_pylist()
            inputs, labels = (
                pd.DataFrame(self.parent["training.features"], columns=names),
                self.parent["training.labels"],
            )
        # Many estimators refuse missing values, so each becomes the median, with a column to say so.
        gappy = inputs.columns[inputs.isna().any()]
        self.basis |= {"medians": inputs.median().fillna(0).to_numpy(float)} | pack("gappy", list(gappy))
        takes_seed = "random_state" in inspect.signature(self.estimator).parameters
        fitted = self.estimator(**({"random_state": self.seed} if takes_seed else {}) | self.params)
        fitted.fit(_filled(self.basis, inputs), np.array(labels))
        try:
            self.pickled = np.frombuffer(cloudpickle.dumps(fitted), np.uint8)
        except (pickle.PicklingError, TypeError) as error:
            raise ContractError(f"the fitted {self.estimator.__name__} cannot be stored: {error}") from None

    def model(self) -> Model:
        return self.basis | {"estimator": self.pickled}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        inputs = as_frame(rows)
        if "body_trees" in model:
            features = named_features(model, rows, body_size(model, rows))
            inputs = pd.DataFrame(as_matrix(features), columns=list(features))
        return np.asarray(_load(model["estimator"].tobytes()).predict_proba(_filled(model, inputs))).T


def _filled(model: Model, inputs: pd.DataFrame) -> pd.DataFrame:
    missing = {f"{name}_missing": inputs[name].isna() for name in unpack(model, "gappy").to_pylist()}
    return inputs.fillna(dict(zip(inputs.columns, model["medians"], strict=True))).assign(**missing)


def wrap(estimator: type) -> type[EstimatorMethod] | None:
    """The method that trains this class; None if it lacks `fit` or `predict_proba`."""
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")):
        return None
    return type(estimator.__name__, (EstimatorMethod,), {"estimator": estimator, "__module__": "estimators"})
