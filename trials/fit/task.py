"""The fit task, as the harness sees it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from trials.contract import DEMO, Analysis, Dataset, Evaluation, Method, Model, Prepared, Split, Task
from trials.errors import InputError
from trials.fit import estimators, upgrades
from trials.fit.advice.choice import fit_advice
from trials.fit.advice.spellings import count_spellings
from trials.fit.advice.verdicts import count_articles
from trials.fit.data import published
from trials.fit.data.describing import describe, lacks_directions
from trials.fit.data.encoding import Encoder, beside, build_encoder, describe_basis
from trials.fit.data.scales import Scales
from trials.fit.data.settings import FitSettings
from trials.fit.data.splits import assign_folds, check_classes, split_transactions, with_a_class
from trials.fit.data.synthetic import synthetic_shop
from trials.fit.data.transactions import Transactions, read_transactions
from trials.fit.evaluation import metrics, tables
from trials.fit.method import FitMethod
from trials.fit.paper import CLASSES
from trials.fit.rows import FitData
from trials.numerics import ragged
from trials.reading.table import dataset_name, naming
from trials.reading.text import share_lost, unpack
from trials.settings import MethodSpec

MAX_VALIDATION_ROWS = 100_000  # scored at every rung; more would not change a choice
_ADVICE_TEST_ROWS = 150_000


class FitTask(Task):
    """Whether a purchase is small, fits or is large."""

    Settings = FitSettings
    MethodBase = FitMethod
    held_out_keys = ("calibration",)
    settings: FitSettings
    _encoder: Encoder | None = None

    def load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        return replace(self._load(source, by_time=split == "time"), split=split or "random")

    def _load(self, source: str | pd.DataFrame, by_time: bool) -> Dataset:
        if isinstance(source, pd.DataFrame):
            return describe("DataFrame", read_transactions(source, self.settings, by_time))
        if source == DEMO:
            if self.settings.returns or self.settings.catalogue:
                raise InputError("--returns and --catalogue go with your own order lines; name them with --data.")
            return replace(describe(DEMO, read_transactions(synthetic_shop(), FitSettings(), by_time)), synthetic=True)
        by_name = source.casefold() in published.URLS and not Path(source).exists()
        path = published.fetch(source.casefold()) if by_name else Path(source)
        reading = read_transactions(path, self.settings, by_time)
        with naming(path):
            return describe(source.casefold() if by_name else dataset_name(path), reading)

    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        split = with_a_class(dataset.rows, split_transactions(dataset.rows, kind, seed))
        if not lacks_directions(dataset.rows):
            check_classes(dataset.rows.label, split)
        elif not len(split.train):
            raise InputError("no purchase in the training rows was kept, so there is nothing to learn from.")
        return split

    def plan(self, dataset: Dataset, methods: dict[str, MethodSpec]) -> dict[str, MethodSpec]:
        return {} if lacks_directions(dataset.rows) else methods

    def adapt(self, foreign: type) -> type[Method] | None:
        return estimators.wrap(foreign)

    def prepare(self, dataset: Dataset, split: Split) -> Prepared:
        return _prepare(dataset, split)[0]

    def evaluate(self, prepared: Prepared, method: type[Method], model: Model) -> Evaluation:
        assert issubclass(method, FitMethod)
        rows: Transactions = prepared.dataset.rows
        test, labels = prepared.split.test, rows.label[prepared.split.test]
        probabilities = method.probabilities(model, prepared.test)
        predictions = pd.DataFrame({"row": rows.row[test], "label": pd.Categorical.from_codes(labels, CLASSES)})
        found = {"auc_by_history": tables.auc_by_history(prepared, labels, probabilities)}
        sample = tables.embedding_sample(labels)
        if (points := method.embed(model, prepared.test.take(sample))) is not None:
            found |= tables.neighbourhoods(rows, test[sample], points)
        columns = metrics.other_metrics(labels, probabilities)
        columns["size_order"] = tables.size_order(partial(method.probabilities, model), prepared.test, prepared.data)
        if (without_factors := method.predict_without_factors(model, prepared.test)) is not None:
            columns["test_without_factors"] = metrics.average_auc(labels, without_factors)
        return Evaluation(
            score=metrics.average_auc(labels, probabilities),
            metrics=columns,
            predictions=predictions.assign(**_columns(probabilities)),
            influence=metrics.auc_influence(labels, probabilities),
            clusters=rows.purchases.customer.codes[test],
            tables=found,
        )

    def analysis(self, prepared: Prepared) -> Callable[[FitData], Analysis]:
        rows: Transactions = prepared.dataset.rows
        sample = np.random.default_rng(0).permutation(len(prepared.test))[:_ADVICE_TEST_ROWS]
        return partial(
            tables.analyse,
            test=prepared.test.take(sample),
            labels=rows.label[prepared.split.test[sample]],
            statistics=tables.statistics(rows),
            articles=count_articles(rows) if self.settings.verdicts else None,
            advises=self.settings.advice,
        )

    def companions(self, dataset: Dataset, split: Split) -> dict[str, Callable[[], Model]]:
        found: dict[str, Callable[[], Model]] = {}
        if self.settings.advice:
            found["size-advice"] = partial(_advice_from_all_rows, dataset, split, self.settings)
        if self.settings.verdicts:
            found["article-verdicts"] = partial(count_articles, dataset.rows)
        return found

    def answer(self, encoder: Model, method: type[Method], model: Model, source: Path | pd.DataFrame) -> pd.DataFrame:
        assert issubclass(method, FitMethod)
        if self._encoder is None or self._encoder.model is not encoder:
            self._encoder = Encoder(encoder, self.settings)
        purchases, rows, given = self._encoder.read(source, required=("user_id", "item_id", "size"))
        answers = _columns(method.probabilities(model, rows)) | {"basis": describe_basis(rows)}
        answers["question"] = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [method.question])
        return beside(given, pd.DataFrame(answers), purchases.notes)

    def embeddings(self, encoder: Model, method: type[Method], model: Model) -> dict[str, pd.DataFrame]:
        assert issubclass(method, FitMethod)
        items = unpack(encoder, "items")
        ids = {
            "customers": {"user_id": unpack(encoder, "customers")},
            "items": {"item_id": items},
            "products": {
                "item_id": items.take(ragged.owners(encoder["item_start"])),
                "size": unpack(encoder, "size_labels"),
            },
        }
        return {
            kind: pd.DataFrame({name: own.to_pandas() for name, own in ids[kind].items()}).join(
                pd.DataFrame(vectors).add_prefix("factor_")
            )
            for kind, vectors in method.vectors(model).items()
        }

    def forgotten(self, known: Model, new: Model) -> dict[str, float]:
        return {kind: share_lost(known, new, kind) for kind in ("items", "customers")}

    def upgrade(self, name: str, model: Model, encoder: Model) -> Model:
        return upgrades.upgrade(name, model | {"item_start": encoder["item_start"]}, self.settings)


def _prepare(dataset: Dataset, split: Split) -> tuple[Prepared, np.ndarray]:
    """The split encoded, and where its training rows, which are shuffled, lie among the data set's."""
    rows: Transactions = dataset.rows
    random = np.random.default_rng([split.seed, 5])
    train, valid = random.permutation(split.train), random.permutation(split.valid)[:MAX_VALIDATION_ROWS]
    encoder, encoded = build_encoder(rows.purchases, train, split.seed, rows.catalogue)
    data = FitData(
        train=encoded.take(train),
        labels=rows.label[train],
        folds=assign_folds(rows, split)[train],
        valid=encoded.take(valid),
        valid_labels=rows.label[valid],
        customers=int(encoded.customer.max()) + 1,
        item_start=encoder["item_start"],
        product_size=encoder["product_size"],
    )
    return Prepared(dataset, split, data, encoder, encoded.take(split.test)), train


def _advice_from_all_rows(dataset: Dataset, split: Split, settings: FitSettings) -> Model:
    """Advice must know every size that a customer has returned, so it learns from every row that has a class."""
    rows: Transactions = dataset.rows
    every = np.flatnonzero(rows.label < len(CLASSES))
    prepared, positions = _prepare(dataset, Split(split.kind, split.seed, every, every[:0], every[:0]))
    spellings = count_spellings(rows.purchases, positions, prepared.data, Scales(settings))
    return prepared.encoder | fit_advice(prepared.data) | spellings


def _columns(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p_{name}": column for name, column in zip(CLASSES, probabilities, strict=True)}
