"""The title task, as the harness sees it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trials.contract import DEMO, Analysis, Dataset, Evaluation, Method, Model, Prepared, Split, Task
from trials.errors import InputError
from trials.reading.table import dataset_name
from trials.reading.text import Text, share_lost
from trials.settings import MethodSpec
from trials.title.bleu import Answers, answer_statistics, bleu, bleu_influence
from trials.title.data.describing import describe
from trials.title.data.release import find_files
from trials.title.data.sessions import MAX_WORDS_PER_TITLE, Catalogue, read_sessions
from trials.title.data.settings import TitleSettings
from trials.title.data.shop import Shop, read_shop
from trials.title.data.splits import NEW_ITEMS, hidden_products, split_sessions, units_of, without_own_answers
from trials.title.data.synthetic import synthetic_shop
from trials.title.data.tokens import Titles, prefix, scorer, tokenise_titles
from trials.title.evaluation.rule_table import CUT_NOTHING, gather_rule_table
from trials.title.method import Queries, TitleData, TitleMethod
from trials.title.rules.method import per_locale
from trials.workers import LocalWorkers, Workers

_FEWEST_TO_RANK = 200
_GRID = np.mgrid[1:61, 1:61, 0:6].reshape(3, -1).T
_SAMPLES = 6
_BASES = (
    "no viewed product is known",
    "an earlier product: the last is unknown",
    "the last viewed product",
    "no answer: the run has no product in this locale",
)


class TitleTask(Task):
    Settings = TitleSettings
    MethodBase = TitleMethod
    held_out_keys = ("decision",)
    settings: TitleSettings

    def __init__(self, settings: TitleSettings) -> None:
        super().__init__(settings)
        try:
            scorer(settings.tokenizer)
        except (ImportError, RuntimeError):
            extra = settings.tokenizer[:2]
            raise InputError(f"the tokenizer {settings.tokenizer} needs: pip install 'sacrebleu[{extra}]'") from None
        self._answering: tuple[Model, Catalogue, Titles] | None = None
        self._titles: dict[str, Titles] = {}

    def load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        if isinstance(source, pd.DataFrame):
            raise InputError("the title task reads products and sessions, so `data` names the folder that holds both.")
        if source == DEMO:
            return describe(
                DEMO, read_shop(*synthetic_shop(), None, TitleSettings()), split, [], self.settings, synthetic=True
            )
        files = find_files(Path(source), self.settings)
        shop = read_shop(files.products, files.sessions, files.test, self.settings)
        return describe(dataset_name(Path(source)), shop, split, files.notes, self.settings)

    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        return split_sessions(dataset.rows, kind, seed)

    def plan(self, dataset: Dataset, methods: dict[str, MethodSpec]) -> dict[str, MethodSpec]:
        return per_locale(methods, dataset.summary["locales"]) if self.settings.per_locale else methods

    def warm(self, dataset: Dataset, split: Split, workers: Workers) -> None:
        if dataset.fingerprint not in self._titles:
            self._titles[dataset.fingerprint] = tokenise_titles(dataset.rows.titles, self.settings.tokenizer, workers)

    def prepare(self, dataset: Dataset, split: Split) -> Prepared:
        self.warm(dataset, split, LocalWorkers())
        shop: Shop = dataset.rows
        sessions, title_of, titles = shop.sessions, shop.catalogue.title, self._titles[dataset.fingerprint]
        if len(split.test):  # the test labels follow the catalogue's titles, and only a refit may see them
            titles = titles.head(len(shop.catalogue.titles))
        else:  # a refit's rows come part after part, so put those that belong together side by side again
            unit = units_of(shop, split.kind)[split.train]
            order = np.argsort(np.random.default_rng(split.seed).permutation(unit.max() + 1)[unit], kind="stable")
            split = replace(split, train=split.train[order])
        test = Queries(sessions.take(split.test), title_of, titles)
        if (hidden := hidden_products(shop, split)) is not None:
            sessions, title_of = sessions.without(hidden), np.where(hidden, title_of[hidden.argmin()], title_of)
            test = test if shop.given_test else Queries(sessions.take(split.test), title_of, titles)
        if split.kind == NEW_ITEMS:
            sessions = without_own_answers(shop, sessions)
        valid, locales = Queries(sessions.take(split.valid), title_of, titles), shop.catalogue.locales.to_pylist()
        reference = shop.reference[split.valid]
        data = TitleData(
            train=Queries(sessions.take(split.train), title_of, titles),
            next_product=shop.next_product[split.train],
            reference=shop.reference[split.train],
            valid=valid,
            valid_reference=reference,
            locales=locales,
            rule_table=gather_rule_table(
                titles, valid.last_title, reference, valid.sessions.locale, len(locales), LocalWorkers()
            ),
            valid_half=pd.util.hash_array(reference) % 2 == 0,
            new_items=split.kind == NEW_ITEMS,
        )
        return Prepared(dataset, split, data, shop.catalogue.to_model() | {"fallback": shop.fallback}, test)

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
        shown = np.random.default_rng(0).permutation(len(test))[:_SAMPLES]  # the same for every method
        samples = predictions.iloc[shown].assign(last=shop.titles.take(last[shown]).to_pylist())
        tables = {"bleu_by_locale": pd.DataFrame(by_locale), "samples": samples}
        clusters = units_of(shop, prepared.split.kind)[test]
        return Evaluation(
            bleu(rows.sum(axis=0)),
            {"changed": float(changed.mean())},
            predictions,
            bleu_influence(rows),
            clusters,
            tables,
        )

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
        has_locale = catalogue.keys[encoder["fallback"][sessions.locale]] % len(catalogue.locales) == sessions.locale
        answers = {
            "locale": read.table.columns["locale"].to_arrow().to_pandas(),
            "next_item_prediction": _spell(catalogue.titles, method.answers(model, queries)).where(has_locale, ""),
            "basis": pd.Categorical.from_codes(np.where(has_locale, basis, len(_BASES) - 1), _BASES),
        }
        return pd.DataFrame(answers)

    def upgrade(self, name: str, model: Model, encoder: Model) -> Model:
        """Format 1 had these two as constants of the code."""
        return model | {"screening_reward": np.array(0.8), "negative_share": np.array(0.15)}

    def forgotten(self, known: Model, new: Model) -> dict[str, float]:
        return {"products": share_lost(known, new, "ids")}


def _analyse(data: TitleData, test_sessions: int) -> Analysis:
    words = np.bincount(data.train.titles.words(data.train.title_of))
    tables = {
        "word_counts": pd.DataFrame({"words": np.arange(len(words)), "products": words}),
        "grid": pd.DataFrame(_GRID, columns=["x", "y", "z"]).assign(bleu=data.rule_table.grid(_GRID)),
    }
    no_match = "On the validation sessions, no last title shares four tokens in a row with the next. BLEU-4 is then 0."
    return Analysis(
        tables,
        [] if data.rule_table.score(np.array(CUT_NOTHING)) else [no_match],
        too_small=test_sessions < _FEWEST_TO_RANK,
    )


def _spell(titles: pa.Array, answers: Answers) -> pd.Series:
    """The answers as text. Each distinct one is cut once."""
    position, distinct = pd.factorize(answers.title * (MAX_WORDS_PER_TITLE + 1) + answers.kept)
    title, kept = np.divmod(distinct, MAX_WORDS_PER_TITLE + 1)
    cut = pa.array(map(prefix, titles.take(title).to_pylist(), kept.tolist()), pa.large_string())
    return pd.Series(cut.take(position), dtype="str")
