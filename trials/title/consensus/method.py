"""`consensus`: of the viewed and co-visited titles and their prefixes, the one with the best expected BLEU.

The next-item model gives each candidate a probability. Against that distribution every prefix has an
expected gain (minimum Bayes risk), which `LearnedCut`'s word model then corrects.
"""

import numpy as np

from trials.contract import Model
from trials.numerics import ragged
from trials.numerics.trees import as_matrix
from trials.title.consensus.covisits import RECENCY
from trials.title.consensus.next_item import Candidates, NextItem
from trials.title.evaluation.matching import expected_matches
from trials.title.learned_cut.method import LEARNING_WORDS, LearnedCut, word_features, word_survival
from trials.title.learned_cut.options import Options, exchange_rates, net_worth
from trials.title.method import Queries
from trials.title.rules.method import Rules

_REFERENCES, _HYPOTHESES, _OPTIONS = 20, 8, 3
_VIEWED = 6
_SCREENING_REWARD = 0.6  # for length, when the few best titles are picked


def _top(values: np.ndarray, start: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each session's first entry, the last viewed title, and its best others: their starts and positions."""
    session = ragged.owners(start)
    rank = np.arange(len(values)) - start[session]
    table = np.full((len(start) - 1, rank.max() + 1), np.inf, np.float32)
    table[session, rank] = -values
    table[:, 0] = -np.inf
    best, sizes = np.argsort(table, axis=1, kind="stable")[:, :count], np.minimum(np.diff(start), count)
    return ragged.starts(sizes), (start[:-1, None] + best)[np.arange(best.shape[1]) < sizes[:, None]]


def _describe(model: Model, rows: Queries, candidates: Candidates) -> tuple[Options, np.ndarray]:
    titles, probability = rows.titles, candidates.probabilities(model)
    likely_start, likely = _top(probability, candidates.start, _REFERENCES)
    start, screened = _top(probability, candidates.start, _HYPOTHESES)
    wide = Options.of(titles, start, candidates.title[screened])
    matches = expected_matches(titles, start, wide.title, likely_start, candidates.title[likely], probability[likely])
    support = (matches * model["gain"]).sum(axis=1)

    worth = np.maximum.reduceat(
        net_worth(model, titles, wide, support, float(model["screening_reward"])), wide.word_start[:-1]
    )
    start, best = _top(worth, start, _OPTIONS)
    options, chosen = Options.of(titles, start, wide.title[best]), screened[best]
    added = options.per_word(support[ragged.select(wide.word_start, best)[1]])
    covered = np.add.reduceat(probability[likely], likely_start[:-1])[options.session]
    features = {
        "log_guess": np.log(np.maximum(added, 0) + 0.5 * model["cost"][0]),
        **word_features(model, rows, options),
    }
    of_option = {
        "probability": probability[chosen],
        "recency": candidates.features[chosen, RECENCY],
        "covered": covered,
    }
    features |= {name: values[options.option] for name, values in of_option.items()}
    return options, as_matrix(features | _viewed_features(rows, options))


def _viewed_features(rows: Queries, options: Options) -> dict[str, np.ndarray]:
    """The share of the latest viewed titles that hold each word, and the phrases that end in it."""
    start, viewed = rows.sessions.start, rows.sessions.viewed
    counts = np.minimum(np.diff(start), _VIEWED)
    latest_start = ragged.starts(counts)
    latest = viewed[np.arange(latest_start[-1]) + np.repeat(start[1:] - latest_start[1:], counts)]
    weights = np.repeat(1 / counts, counts)
    shared = expected_matches(
        rows.titles, options.session_start, options.title, latest_start, rows.title_of[latest], weights
    )
    return {f"viewed_{order + 1}_grams": options.per_word(shared[:, order]) for order in range(3)}


class ScreenedNextItem(NextItem):
    """`NextItem`, handing on each session's few best titles so that no consensus trial screens them again."""

    def handover(self) -> Model:
        data, train = self.data, self.data.train
        words = _OPTIONS * np.cumsum(train.titles.words(train.last_title[: self.spared]))
        sessions = np.arange(max(int(np.searchsorted(words, LEARNING_WORDS)), 1))
        rows, model = train.take(sessions), self.model()
        model["screening_reward"] = np.array(_SCREENING_REWARD, np.float32)
        model["survival"] = word_survival(data, np.arange(len(sessions), len(train)))
        model |= exchange_rates(train.titles, Rules.predict(model, rows), data.reference[sessions])
        for name, queries, candidates in (("train", rows, self.held.take(sessions)), ("valid", data.valid, self.valid)):
            options, features = _describe(model, queries, candidates)
            parts = {"start": options.session_start, "title": options.title, "features": features}
            model |= {f"training.{name}.{part}": array for part, array in parts.items()}
        return model


class Consensus(LearnedCut):
    @classmethod
    def describe(cls, model: Model, rows: Queries) -> tuple[Options, np.ndarray]:
        return _describe(model, rows, Candidates.of(model, rows))

    def examples(self) -> tuple[Model, tuple[Options, np.ndarray], np.ndarray, tuple[Options, np.ndarray]]:
        def handed(name: str) -> tuple[Options, np.ndarray]:
            start, title, features = (self.parent[f"training.{name}.{part}"] for part in ("start", "title", "features"))
            return Options.of(self.data.train.titles, start, title), features

        return self.parent.without("training."), handed("train"), self.data.reference, handed("valid")
