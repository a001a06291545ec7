"""The fit task, as the harness sees it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trials.contract import DEMO, Analysis, Dataset, Evaluation, Method, Model, Prepared, Split, Task
from trials.errors import InputError
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.data import published
from trials.fit.data.settings import FitSettings
from trials.fit.data.sizes import MAX_SIZES_PER_ITEM
from trials.fit.data.splits import assign_folds, check_classes, split_transactions
from trials.fit.data.synthetic import synthetic_shop
from trials.fit.data.transactions import Reading, Transactions, read_transactions
from trials.fit.evaluation import metrics
from trials.fit.evaluation import tables as analysis
from trials.fit.method import FitMethod
from trials.fit.paper import CLASSES, FIT
from trials.fit.rows import UNSEEN, FitData, build_encoder, describe_basis, read_rows
from trials.reading.table import dataset_name, fingerprint, naming
from trials.reading.text import Text

MAX_VALIDATION_ROWS = 200_000  # scored at every rung; more would not change a choice
_ADVICE_TEST_ROWS = 100_000
_FEWEST_TO_RANK = 30  # test rows of the rarest class


class FitTask(Task):
    Settings = FitSettings
    MethodBase = FitMethod
    held_out_keys = ("calibration",)
    settings: FitSettings

    def load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        return replace(self._load(source, split), split=split or "random")

    def _load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        if isinstance(source, pd.DataFrame):
            return self.describe("DataFrame", read_transactions(source, self.settings, split == "time"))
        if source == DEMO:
            reading = read_transactions(synthetic_shop(), FitSettings(), split == "time")
            return replace(self.describe(DEMO, reading), synthetic=True)
        by_name = source.casefold() in published.URLS and not Path(source).exists()
        path = published.fetch(source.casefold()) if by_name else Path(source)
        reading = read_transactions(path, self.settings, split == "time")
        with naming(path):
            dataset = self.describe(source.casefold() if by_name else dataset_name(path), reading)
            if by_name and (dataset.published_as or "").casefold() != dataset.name:
                raise InputError("it does not match the paper's Table 1. Delete it to download it again.")
        return dataset

    def describe(self, name: str, reading: Reading) -> Dataset:
        rows = reading.transactions
        purchases, count = rows.purchases, len(rows.label)
        product_rows = analysis.product_rows(purchases)
        sizes_per_item = np.bincount(product_rows.index.to_numpy() >> 32)
        if sizes_per_item.max() > MAX_SIZES_PER_ITEM:
            item = purchases.item.values[sizes_per_item.argmax()].as_py()
            raise InputError(f"item {item!r} has {sizes_per_item.max():,} sizes; the limit is {MAX_SIZES_PER_ITEM}.")
        notes = []
        if np.count_nonzero(sizes_per_item == 1) > 0.9 * np.count_nonzero(sizes_per_item):
            notes.append(
                "Nearly every item has one size, so item_id seems to hold a per-size code (a SKU). "
                "Use the code that all sizes of a garment share, or no sizes can be compared."
            )
        if unread := [name for name, values in purchases.numbers.items() if np.isnan(values).all()]:
            notes.append(f"No usable value was found for {', '.join(unread)}; check the spelling and the unit.")
        shares = np.bincount(rows.label, minlength=3) / count
        summary = {
            "rows": count,
            "customers": int(np.count_nonzero(purchases.customer.counts())),
            "items": int(np.count_nonzero(sizes_per_item)),
            "class shares": dict(zip(CLASSES, shares.round(4).tolist(), strict=True)),
            "left out": reading.left_out,
            "columns used": reading.used,
            "columns ignored": reading.ignored,
        }
        yardstick = fingerprint([purchases.customer, purchases.item, rows.label, rows.row])
        others = [purchases.place, rows.order, rows.day, *purchases.numbers.values(), *purchases.categories.values()]
        identity = fingerprint([Text.of([yardstick]), *(column for column in others if column is not None)])
        paper_name = published.recognise(rows, count + sum(reading.left_out.values()))
        return Dataset(name, rows, identity, yardstick, summary, notes, paper_name)

    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        split = split_transactions(dataset.rows, kind, seed)
        check_classes(dataset.rows.label, split)
        return split

    def prepare(self, dataset: Dataset, split: Split) -> Prepared:
        rows: Transactions = dataset.rows
        random = np.random.default_rng([split.seed, 5])
        train, valid = random.permutation(split.train), random.permutation(split.valid)[:MAX_VALIDATION_ROWS]
        encoder, encoded = build_encoder(rows.purchases, train, split.seed)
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
        return Prepared(dataset, split, data, encoder, encoded.take(split.test))

    def evaluate(self, prepared: Prepared, method: type[Method], model: Model) -> Evaluation:
        assert issubclass(method, FitMethod)
        rows: Transactions = prepared.dataset.rows
        test, labels = prepared.split.test, rows.label[prepared.split.test]
        probabilities = method.probabilities(model, prepared.test)
        predictions = pd.DataFrame({"row": rows.row[test], "label": pd.Categorical.from_codes(labels, CLASSES)})
        tables = {"auc_by_history": analysis.auc_by_history(prepared, labels, probabilities)}
        sample = analysis.embedding_sample(labels)
        if (points := method.embed(model, prepared.test.take(sample))) is not None:
            tables |= analysis.neighbourhoods(rows, test[sample], points)
        diagnosis = method.diagnose(model, prepared.test, prepared.encoder["item_start"])
        return Evaluation(
            score=metrics.average_auc(labels, probabilities),
            metrics=metrics.other_metrics(labels, probabilities) | diagnosis,
            predictions=predictions.assign(**_columns(probabilities)),
            influence=metrics.auc_influence(labels, probabilities),
            clusters=rows.purchases.customer.codes[test],
            tables=tables,
        )

    def analysis(self, prepared):
        held = replace(prepared, data=None)
        return lambda data: self.analyse(replace(held, data=data))

    def analyse(self, prepared: Prepared) -> Analysis:
        from trials.fit.advice.choice import fit_advice, held_out_accuracy

        rows: Transactions = prepared.dataset.rows
        train, test, labels = prepared.data.train, prepared.test, rows.label[prepared.split.test]
        trained_pairs = np.sort(pair_keys(train.customer, train.item))
        repeats = np.count_nonzero(find_pairs(trained_pairs, pair_keys(test.customer, test.item)) >= 0)
        notes = [
            f"{repeats:,} of {len(test):,} test rows have a customer and item that also occur together in "
            f"training; {np.mean(test.customer == UNSEEN):.0%} have a customer unseen in training."
        ]
        kept = test.take(np.random.default_rng(0).permutation(np.flatnonzero(labels == FIT))[:_ADVICE_TEST_ROWS])
        groups = {"all": np.full(len(kept), True), "known": kept.customer != UNSEEN, "new": kept.customer == UNSEEN}
        advice = [
            {"adviser": name, "customers": group, "rows": members.sum(), "accuracy": hits[members].mean()}
            for name, hits in held_out_accuracy(fit_advice(prepared.data), kept).items()
            for group, members in groups.items()
            if members.any()
        ]
        tables = {"table1": pd.DataFrame([analysis.statistics(rows)]), "size_advice": pd.DataFrame(advice)}
        return Analysis(tables, notes, too_small=bool(np.bincount(labels, minlength=3).min() < _FEWEST_TO_RANK))

    def companions(self, dataset: Dataset, split: Split) -> dict[str, Model]:
        """Advice must know every size that a customer has returned, so it learns from all rows."""
        from trials.fit.advice.choice import fit_advice

        def train():
            prepared = self.prepare(dataset, split.for_refit())
            return prepared.encoder | fit_advice(prepared.data)

        return {"size-advice": train}

    def answer(self, encoder: Model, method: type[Method], model: Model, source: Path | pd.DataFrame) -> pd.DataFrame:
        assert issubclass(method, FitMethod)
        _, rows = read_rows(encoder, source, self.settings, required=("user_id", "item_id", "size"))
        return pd.DataFrame(_columns(method.probabilities(model, rows)) | {"basis": describe_basis(rows)})


def _columns(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p_{name}": column for name, column in zip(CLASSES, probabilities, strict=True)}
