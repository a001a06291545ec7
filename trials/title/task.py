"""The title task, as the harness sees it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import DEMO, Analysis, Dataset, Evaluation, Method, Model, Prepared, Split, Task
from trials.errors import InputError
from trials.reading.table import dataset_name, fingerprint
from trials.reading.text import Text
from trials.settings import MethodSpec
from trials.title.bleu import Answers, answer_statistics, bleu, bleu_influence
from trials.title.data.sessions import Catalogue, read_sessions
from trials.title.data.settings import TitleSettings
from trials.title.data.shop import Shop, find_files, read_shop
from trials.title.data.synthetic import synthetic_shop
from trials.title.data.tokens import Titles, prefix, scorer, tokenise_titles
from trials.title.evaluation.rule_table import RuleTable, gather_rule_table
from trials.title.method import Queries, TitleData, TitleMethod
from trials.title.paper import AMAZON_M2, AMAZON_M2_LOCALES
from trials.title.rules.method import per_locale
from trials.workers import LocalWorkers, Workers

MAX_VALIDATION_SESSIONS = 50_000  # the rest of the tenth is trained on
_FEWEST_SESSIONS, _FEWEST_TO_RANK = 20, 200
_GRID = np.mgrid[1:61, 1:61, 0:6].reshape(3, -1).T
_SAMPLES = 6
_BASES = ("no viewed product is known", "an earlier product: the last is unknown", "the last viewed product")


class TitleTask(Task):
    Settings = TitleSettings
    MethodBase = TitleMethod
    held_out_keys = ("decision",)
    settings: TitleSettings

    def __init__(self, settings: TitleSettings) -> None:
        super().__init__(settings)
        try:
            self.signature = str(scorer(settings.tokenizer).get_signature())
        except (ImportError, RuntimeError):
            extra = settings.tokenizer[:2]
            raise InputError(f"the tokenizer {settings.tokenizer} needs: pip install 'sacrebleu[{extra}]'") from None
        self._answering: tuple[Model, Catalogue, Titles] | None = None
        self._titles: dict[str, Titles] = {}
        self._rule_tables: dict[tuple[str, int], RuleTable] = {}

    def load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        if isinstance(source, pd.DataFrame):
            raise InputError("the title task reads products and sessions, so `data` names the folder that holds both.")
        if source == DEMO:
            name, shop = DEMO, read_shop(*synthetic_shop(), None, TitleSettings())
            test = None
        else:
            products, training, test = find_files(Path(source), self.settings)
            name, shop = dataset_name(Path(source)), read_shop(products, training, test, self.settings)
        catalogue, sessions = shop.catalogue, shop.sessions
        locales = catalogue.locales.to_pylist()
        summary = {
            "sessions": len(sessions),
            "products": len(catalogue.keys),
            "locales": locales,
            "test sessions": f"the {shop.given_test:,} that were given" if shop.given_test else "a random tenth",
            **shop.counts,
            "left out": shop.left_out,
            "BLEU": self.signature,
        }
        identity = fingerprint(
            [
                Text(shop.reference, shop.titles),
                catalogue.title,
                sessions.start,
                sessions.viewed,
                sessions.locale,
                shop.row,
            ]
        )
        is_contest = test and "task3" in test[0].name.casefold() and _is_amazons(catalogue)
        return Dataset(
            name,
            shop,
            identity,
            f"{identity} {self.settings.tokenizer}",
            summary,
            published_as=AMAZON_M2 if is_contest else None,
            synthetic=source == DEMO,
        )

    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        shop: Shop = dataset.rows
        own = len(shop.sessions) - shop.given_test
        if own < _FEWEST_SESSIONS:
            raise InputError(f"only {own} training sessions have a next title; at least {_FEWEST_SESSIONS} are needed.")
        order = np.random.default_rng([seed, 0]).permutation(own)
        valid, rest = np.split(order, [min(own // 10, MAX_VALIDATION_SESSIONS)])
        test, train = np.split(rest, [0 if shop.given_test else own // 10])
        return Split(kind, seed, train, valid, np.append(np.sort(test), np.arange(own, len(shop.sessions))))

    def plan(self, dataset: Dataset, methods: dict[str, MethodSpec]) -> dict[str, MethodSpec]:
        return per_locale(methods, dataset.summary["locales"]) if self.settings.per_locale else methods

    def warm(self, dataset: Dataset, split: Split, workers: Workers) -> None:
        shop: Shop = dataset.rows
        if dataset.fingerprint not in self._titles:
            self._titles[dataset.fingerprint] = tokenise_titles(shop.titles, self.settings.tokenizer, workers)
        if (dataset.fingerprint, split.seed) not in self._rule_tables:
            valid = self._queries(dataset, split, split.valid)
            self._rule_tables[dataset.fingerprint, split.seed] = gather_rule_table(
                valid.titles, valid.last_title, shop.reference[split.valid], valid.sessions.locale,
                len(shop.catalogue.locales), workers,
            )  # fmt: skip

    def _queries(self, dataset: Dataset, split: Split, rows: np.ndarray) -> Queries:
        catalogue, titles = dataset.rows.catalogue, self._titles[dataset.fingerprint]
        if len(split.test):  # the test labels follow the catalogue's titles, and only a refit may see them
            titles = titles.head(len(catalogue.titles))
        return Queries(dataset.rows.sessions.take(rows), catalogue.title, titles)

    def prepare(self, dataset: Dataset, split: Split) -> Prepared:
        self.warm(dataset, split, LocalWorkers())
        shop: Shop = dataset.rows
        data = TitleData(
            train=self._queries(dataset, split, split.train),
            next_product=shop.next_product[split.train],
            reference=shop.reference[split.train],
            valid=self._queries(dataset, split, split.valid),
            valid_reference=shop.reference[split.valid],
            locales=shop.catalogue.locales.to_pylist(),
            rule_table=self._rule_tables[dataset.fingerprint, split.seed],
        )
        encoder = shop.catalogue.to_model() | {"fallback": shop.fallback}
        return Prepared(dataset, split, data, encoder, self._queries(dataset, split, split.test))

    def evaluate(self, prepared: Prepared, method: type[Method], model: Model) -> Evaluation:
        assert issubclass(method, TitleMethod)
        shop: Shop = prepared.dataset.rows
        test, queries = prepared.split.test, prepared.test
        answers, reference = method.answers(model, queries), shop.reference[test]
        rows = answer_statistics(self._titles[prepared.dataset.fingerprint], answers, reference)
        locale = Text(queries.sessions.locale, shop.catalogue.locales).to_arrow().fill_null("unknown").to_pandas()
        predictions = pd.DataFrame({"row": shop.row[test], "locale": locale})
        predictions["reference"] = shop.titles.take(reference).to_pandas()
        predictions["prediction"] = _spell(shop.titles, answers)
        by_locale = [
            {"locale": name, "sessions": len(own), "bleu": bleu(own.sum().to_numpy())}
            for name, own in pd.DataFrame(rows).groupby(locale)
        ]
        last = queries.last_title
        changed = (answers.title != last) | (answers.kept < queries.titles.words(last))
        shown = np.random.default_rng(0).permutation(np.flatnonzero(changed))[:_SAMPLES]
        samples = predictions.iloc[shown].assign(last=shop.titles.take(last[shown]).to_pylist())
        tables = {"bleu_by_locale": pd.DataFrame(by_locale), "samples": samples}
        metrics = {"changed": float(changed.mean())}
        return Evaluation(bleu(rows.sum(axis=0)), metrics, predictions, bleu_influence(rows), test, tables)

    def analysis(self, prepared: Prepared) -> Callable[[TitleData], Analysis]:
        return partial(_analyse, test_sessions=len(prepared.test))

    def answer(self, encoder: Model, method: type[Method], model: Model, source: Path | pd.DataFrame) -> pd.DataFrame:
        assert issubclass(method, TitleMethod)
        if self._answering is None or self._answering[0] is not encoder:
            catalogue = Catalogue.from_model(encoder)
            self._answering = (
                encoder,
                catalogue,
                tokenise_titles(catalogue.titles, self.settings.tokenizer, LocalWorkers()),
            )
        _, catalogue, titles = self._answering
        read = read_sessions(source, self.settings, catalogue, labelled=False)
        sessions = read.sessions.filled(encoder["fallback"])
        queries = Queries(sessions, catalogue.title, titles)
        basis = (np.diff(read.sessions.start) > 0).astype(np.int8) + read.last_has_title
        return pd.DataFrame(
            {
                "locale": read.table.columns["locale"].to_arrow().to_pandas(),
                "next_item_prediction": _spell(catalogue.titles, method.answers(model, queries)),
                "basis": pd.Categorical.from_codes(basis, _BASES),
            }
        )


def _analyse(data: TitleData, test_sessions: int) -> Analysis:
    words = np.bincount(data.train.titles.words(data.train.title_of))
    tables = {
        "word_counts": pd.DataFrame({"words": np.arange(len(words)), "products": words}),
        "grid": pd.DataFrame(_GRID, columns=["x", "y", "z"]).assign(bleu=data.rule_table.grid(_GRID)),
    }
    return Analysis(tables, too_small=test_sessions < _FEWEST_TO_RANK)


def _is_amazons(catalogue: Catalogue) -> bool:
    is_asin = pc.match_substring_regex(catalogue.ids, r"^(B[0-9A-Z]{9}|\d{9}[\dX])$")
    return set(catalogue.locales.to_pylist()) <= AMAZON_M2_LOCALES and pc.mean(is_asin).as_py() > 0.9


def _spell(titles: pa.Array, answers: Answers) -> pd.Series:
    pairs = zip(titles.take(answers.title).to_pylist(), answers.kept.tolist(), strict=True)
    return pd.Series([prefix(title, kept) for title, kept in pairs], dtype="str")
