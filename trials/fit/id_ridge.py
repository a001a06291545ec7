"""The first half of `boosted`: a strongly regularised model on ids."""

from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.boosted.effects import Effect, Runs, sweep, to_odds, total_score
from trials.fit.boosted.expected_size import body_size
from trials.fit.boosted.features import SIZE_BINS, fit_basis, named_features, ridge_effects
from trials.fit.boosted.history import summarise_history
from trials.fit.boosted.network import fit_network
from trials.fit.data.splits import FOLDS
from trials.fit.logistic import softmax
from trials.fit.method import FitMethod
from trials.fit.paper import FIT
from trials.fit.rows import FitData, Rows
from trials.numerics import ragged
from trials.numerics.trees import as_matrix
from trials.reading.text import pack
from trials.settings import MethodSpec

_SEARCHED = ("item", "customer", "product", "item_slope", "customer_slope")
_OTHER_L2 = 10.0
_BOOSTER_ROWS = 400_000


class _Problem(NamedTuple):
    effects: dict[str, Runs]
    labels: np.ndarray

    @classmethod
    def of(cls, data: FitData, effects: dict[str, Effect], rows: np.ndarray) -> "_Problem":
        """Sorted by product, most effects come in long runs."""
        rows = rows[ragged.group(data.train.product[rows])]
        return cls({name: Runs.of(effect, rows) for name, effect in effects.items()}, data.labels[rows])


def _training_effects(data: FitData) -> dict[str, Effect]:
    basis, body, _ = data.once(fit_basis)
    return ridge_effects(basis, data.train, body, trained_on=True)


def _search_problem(data: FitData) -> tuple[_Problem, dict[str, Effect]]:
    basis, _, valid_body = data.once(fit_basis)
    every_row = np.arange(len(data.labels))
    return _Problem.of(data, _training_effects(data), every_row), ridge_effects(basis, data.valid, valid_body)


class IdRidge(FitMethod):
    """A step is a sweep over all effects. `*_l2` holds an effect's lean; its misfit is held
    `misfit_factor` times as hard.
    """

    step_name = "sweeps"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        spec.require(**{f"{name}_l2": (0.01, 1e9) for name in _SEARCHED}, misfit_factor=(0.01, 1e9))

    def setup(self) -> None:
        self.problem, self.valid_effects = self.data.once(_search_problem)
        self.l2 = {}
        for name in self.problem.effects:
            lean_l2 = self.params.get(f"{name.split('.')[1]}_l2", _OTHER_L2)
            self.l2[name] = (lean_l2, lean_l2 * self.params["misfit_factor"])
        self.l2["effect.intercept"] = (0.1, 0.1)
        self.tables, self.scores = self._untrained(len(self.data.labels))
        self.sweeps = 0

    def _untrained(self, rows: int) -> tuple[Model, np.ndarray]:
        sizes = {name: int(runs.ids.max()) for name, runs in self.problem.effects.items()}
        sizes["effect.size"] = SIZE_BINS
        tables = {name: np.zeros((size + 2, 2), np.float32) for name, size in sizes.items()}
        fit_share = np.mean(self.data.labels == FIT)
        tables["effect.intercept"][0, 1] = np.log((1 - fit_share) / 2 / fit_share)
        return tables, np.repeat(tables["effect.intercept"][:1].T, rows, axis=1)

    def train(self, steps: int) -> None:
        for _ in range(self.sweeps, steps):
            sweep(self.tables, self.problem.effects, self.l2, self.problem.labels, self.scores)
        self.sweeps = steps

    def predict_validation(self) -> np.ndarray:
        return softmax(to_odds(total_score(self.tables, self.valid_effects)))

    def model(self) -> Model:
        basis, body, _ = self.data.once(fit_basis)
        return basis | self.tables | summarise_history(self.data.train, self.data.labels, body, self.data)

    def handover(self) -> Model:
        """Adds out-of-fold features, which no training row's own label reaches, and the network on them."""
        data, model = self.data, self.model()
        basis, body, valid_body = data.once(fit_basis)
        effects, features, labels = _training_effects(data), [], []
        for fold in np.unique(data.folds)[: -(-FOLDS * _BOOSTER_ROWS // len(body))]:
            inside, held = data.folds != fold, np.flatnonzero(data.folds == fold)[:_BOOSTER_ROWS]
            problem = _Problem.of(data, effects, np.flatnonzero(inside))
            tables, scores = self._untrained(len(problem.labels))
            for _ in range(self.sweeps):
                sweep(tables, problem.effects, self.l2, problem.labels, scores)
            known = basis | tables | summarise_history(data.train.take(inside), data.labels[inside], body[inside], data)
            features.append(as_matrix(named_features(known, data.train.take(held), body[held], trained_on=True)))
            labels.append(data.labels[held])
        rows, targets = np.ascontiguousarray(np.concatenate(features)), np.concatenate(labels)
        training = {
            "features": rows,
            "labels": targets,
            "valid": as_matrix(named_features(model, data.valid, valid_body)),
        }
        training |= pack("names", list(named_features(model, data.valid.take(slice(1)), valid_body[:1])))
        return model | fit_network(rows, targets, self.seed) | {f"training.{name}": a for name, a in training.items()}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return softmax(to_odds(total_score(model, ridge_effects(model, rows, body_size(model, rows)))))
