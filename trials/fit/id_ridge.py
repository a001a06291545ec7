"""The first half of `boosted`: a strongly regularised model on ids."""

from typing import NamedTuple

import numpy as np

from trials import ragged
from trials.contract import Model
from trials.fit.effects import Effect, Runs, sweep, to_odds, total_score
from trials.fit.expected_size import body_size, fit_body_size, fit_offsets, shrunk_mean
from trials.fit.history import history_features, summarise_history
from trials.fit.logistic import softmax
from trials.fit.method import FitMethod
from trials.fit.network import fit_network
from trials.fit.paper import FIT
from trials.fit.rows import FitData, Rows
from trials.fit.splits import FOLDS
from trials.settings import MethodSpec

_SEARCHED = ("item", "customer", "product", "item_slope", "customer_slope")
_OTHER_L2 = 10.0
_SIZE_BINS = 64
_OF_ITEM = 2
_BOOSTER_ROWS = 400_000


def _basis(data: FitData) -> tuple[Model, np.ndarray, np.ndarray]:
    """What needs no labels: the body's size, and the scales of the numeric inputs."""
    basis, train = fit_body_size(data), data.train
    train_body = body_size(basis, data.train)
    sample = data.train.take(slice(100_000))
    basis["size_edges"] = np.unique(np.quantile(sample.size, np.linspace(0, 1, _SIZE_BINS), method="nearest"))
    basis["item_gap"] = fit_offsets(data.train, data.train.size - train_body, data)["item_offset"]
    basis["bought"] = np.bincount(train.customer, minlength=data.customers + 1).astype(np.float32)
    basis["bought_sum"] = np.bincount(train.customer, train.size, data.customers + 1).astype(np.float32)
    sized_up = _sized_up(basis, train, trained_on=True)
    known = ~np.isnan(sized_up)
    basis["item_sized_up"] = shrunk_mean(train.item[known], sized_up[known], data.items, 2)
    dense = np.ma.masked_invalid(_dense(basis, sample, train_body[: len(sample)], trained_on=True))
    basis["dense_mean"] = dense.mean(axis=1).filled(0).astype(np.float32)
    basis["dense_spread"] = (dense.std(axis=1).filled(0) + 1e-6).astype(np.float32)
    return basis, train_body, body_size(basis, data.valid)


def _sized_up(basis: Model, rows: Rows, trained_on: bool) -> np.ndarray:
    """The size bought, minus the mean of the customer's other purchases."""
    others = basis["bought"][rows.customer] - trained_on
    total = basis["bought_sum"][rows.customer] - trained_on * rows.size
    return rows.size - total / np.where(others > 0, others, np.nan)


def _dense(basis: Model, rows: Rows, body: np.ndarray, trained_on: bool) -> np.ndarray:
    """The first _OF_ITEM are the same for all of an item's rows, so they get no slope per item."""
    item_gap, item_sized_up = basis["item_gap"][rows.item], basis["item_sized_up"][rows.item]
    sized_up = _sized_up(basis, rows, trained_on) - item_sized_up
    own = [rows.size - body - item_gap, sized_up, rows.size, *rows.numbers.values()]
    return np.stack([item_gap, item_sized_up, *own])


def _effects(basis: Model, rows: Rows, body: np.ndarray, trained_on: bool = False) -> dict[str, Effect]:
    dense = (_dense(basis, rows, body, trained_on) - basis["dense_mean"][:, None]) / basis["dense_spread"][:, None]
    dense = np.clip(np.nan_to_num(dense), -3, 3)
    ones, everyone = np.ones(len(rows), np.float32), np.zeros(len(rows), np.int32)
    size_bin = np.searchsorted(basis["size_edges"], rows.size).astype(np.int32)
    effects = {"intercept": Effect(everyone, ones), "size": Effect(size_bin, ones)}
    effects |= {f"slope.{index}": Effect(everyone, values) for index, values in enumerate(dense)}
    effects |= {f"category.{name}": Effect(codes, ones) for name, codes in rows.categories.items()}
    effects |= {name: Effect(getattr(rows, name), ones) for name in ("item", "product", "customer")}
    effects |= {f"item_slope.{index}": Effect(rows.item, values) for index, values in enumerate(dense[_OF_ITEM:])}
    effects["customer_slope"] = Effect(rows.customer, dense[_OF_ITEM])
    return {f"effect.{name}": effect for name, effect in effects.items()}


class _Problem(NamedTuple):
    effects: dict[str, Runs]
    labels: np.ndarray

    @classmethod
    def of(cls, data: FitData, effects: dict[str, Effect], rows: np.ndarray) -> "_Problem":
        """Sorted by product, most effects come in long runs."""
        rows = rows[ragged.group(data.train.product[rows])]
        return cls({name: Runs.of(effect, rows) for name, effect in effects.items()}, data.labels[rows])


def _training_effects(data: FitData) -> dict[str, Effect]:
    basis, body, _ = data.once(_basis)
    return _effects(basis, data.train, body, trained_on=True)


def _search_problem(data: FitData) -> tuple[_Problem, dict[str, Effect]]:
    basis, _, valid_body = data.once(_basis)
    every_row = np.arange(len(data.labels))
    return _Problem.of(data, _training_effects(data), every_row), _effects(basis, data.valid, valid_body)


def booster_features(model: Model, rows: Rows, body: np.ndarray, trained_on: bool = False) -> np.ndarray:
    """(rows, features). The first two are the ridge model's lean and misfit."""
    effects = _effects(model, rows, body, trained_on)
    columns = [*total_score(model, effects), *(effects[f"effect.slope.{index}"].times for index in range(4))]
    ids = {name: getattr(rows, name) for name in ("item", "product", "customer")}
    for name, codes in (ids | {f"category.{name}": codes for name, codes in rows.categories.items()}).items():
        columns += [*model[f"effect.{name}"].take(codes, axis=0).T]
    return np.stack(columns + history_features(model, rows, body), dtype=np.float32).T


class IdRidge(FitMethod):
    """A step is a sweep over all effects. `*_l2` holds an effect's lean; its misfit is held
    `misfit_factor` times as hard.
    """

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
        sizes["effect.size"] = _SIZE_BINS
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
        basis, body, _ = self.data.once(_basis)
        return basis | self.tables | summarise_history(self.data.train, self.data.labels, body, self.data)

    def handover(self) -> Model:
        """Adds out-of-fold features, which no training row's own label reaches, and the network on them."""
        data, model = self.data, self.model()
        basis, body, valid_body = data.once(_basis)
        effects, features, labels = _training_effects(data), [], []
        for fold in np.unique(data.folds)[: -(-FOLDS * _BOOSTER_ROWS // len(body))]:
            inside, held = data.folds != fold, np.flatnonzero(data.folds == fold)[:_BOOSTER_ROWS]
            problem = _Problem.of(data, effects, np.flatnonzero(inside))
            tables, scores = self._untrained(len(problem.labels))
            for _ in range(self.sweeps):
                sweep(tables, problem.effects, self.l2, problem.labels, scores)
            known = basis | tables | summarise_history(data.train.take(inside), data.labels[inside], body[inside], data)
            features.append(booster_features(known, data.train.take(held), body[held], trained_on=True))
            labels.append(data.labels[held])
        rows, targets = np.ascontiguousarray(np.concatenate(features)), np.concatenate(labels)
        training = {"features": rows, "labels": targets, "valid": booster_features(model, data.valid, valid_body)}
        return model | fit_network(rows, targets, self.seed) | {f"training.{name}": a for name, a in training.items()}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        return softmax(to_odds(total_score(model, _effects(model, rows, body_size(model, rows)))))
