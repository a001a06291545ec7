"""The first half of `consensus`: how likely each viewed or co-visited product is to come next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trials.contract import Model
from trials.numerics import forest, ragged, trees
from trials.settings import MethodSpec
from trials.title.bleu import Answers
from trials.title.consensus.covisits import ENDINGS, FADING, VIEWS, build_links, gather_candidates
from trials.title.data.tokens import Titles
from trials.title.evaluation.matching import ORDERS, single_matches
from trials.title.method import Queries, TitleData, TitleMethod

_FOLDS, _NEW_ITEM_FOLDS = 8, 12
_CLOSENESS_BY_ORDER = np.array([0.1, 0.2, 0.3, 0.4])  # long matches are rare, so BLEU's mean of logs gains most by them
_RARE_CLOSENESS = 0.1
_HELD_SESSIONS = 60_000
_NEGATIVE_SHARE = 0.15


@dataclass(frozen=True)
class Candidates:
    start: np.ndarray
    title: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, links: Model, rows: Queries) -> "Candidates":
        start, product, from_links = gather_candidates(links, rows.sessions)
        session, title = ragged.owners(start), rows.title_of[product]
        shared = single_matches(rows.titles, rows.titles.whole(title), rows.last_title[session])
        length, fading = rows.titles.whole_length(title), from_links[:, FADING]
        features = {  # stored trees know them by position, so new ones go at the end
            "share_of_fading_links": fading / (np.add.reduceat(fading, start[:-1])[session] + 1e-9),
            "tokens_shared_with_last": shared[:, 0],
            "share_of_tokens_shared": shared[:, 0] / np.maximum(length, 1),
            "rank": np.arange(len(title)) - start[session],
            "views": np.diff(rows.sessions.start)[session],
            "locale": rows.sessions.locale[session],
            "popularity_of_last": links["popularity"][rows.sessions.last, 0][session],
            "phrases_shared_with_last": shared[:, 1:3],
            "share_of_views_that_end": (from_links[:, ENDINGS] + 0.2) / (from_links[:, VIEWS] + 1),
        }
        return cls(start, title, np.column_stack([from_links, *(own.astype(np.float32) for own in features.values())]))

    @classmethod
    def join(cls, parts: list["Candidates"]) -> "Candidates":
        start = ragged.starts(np.concatenate([np.diff(part.start) for part in parts]))
        return cls(start, np.concatenate([part.title for part in parts]), np.vstack([part.features for part in parts]))

    def take(self, sessions: np.ndarray) -> "Candidates":
        start, rows = ragged.select(self.start, sessions)
        return Candidates(start, self.title[rows], self.features[rows])

    def closeness(self, titles: Titles, reference: np.ndarray) -> np.ndarray:
        """The share of n-grams that each candidate has in common with its session's next title."""
        reference = np.repeat(reference, np.diff(self.start))
        matches = single_matches(titles, titles.whole(self.title), reference)
        longest = np.maximum(titles.whole_length(self.title), titles.whole_length(reference)).astype(np.int64)
        return (matches / np.maximum(longest[:, None] - np.arange(ORDERS), 1)) @ _CLOSENESS_BY_ORDER

    def probabilities(self, model: Model) -> np.ndarray:
        """How likely each is to be the next title or, where that is a new product, how nearly it is expected to be."""
        odds = model["negative_share"] * np.exp(forest.predict(model["item_trees"], self.features).clip(-30, 30))
        return odds / (1 + odds)


def held_out_candidates(data: TitleData) -> tuple[Model, Candidates, Candidates]:
    """The links, and the candidates of the first training sessions and of the validation sessions.

    A training session's candidates come from links that it had no part in. Where held-out sessions end in new
    products, its own next product is new to those links too, and so is never a candidate.
    """
    train, every, products = data.train, np.arange(len(data.train)), len(data.train.title_of)
    fold_size = min(-(-len(train) // (_NEW_ITEM_FOLDS if data.new_items else _FOLDS)), _HELD_SESSIONS)
    parts = []
    for first in range(0, min(len(train), _HELD_SESSIONS), fold_size):
        held, others = train.take(every[first : first + fold_size]), np.delete(every, slice(first, first + fold_size))
        sessions, following = train.sessions.take(others), data.next_product[others]
        if data.new_items:
            hidden = np.isin(train.title_of, data.reference[first : first + fold_size])
            sessions, following = sessions.without(hidden), np.where(np.append(hidden, False)[following], -1, following)
        parts.append(Candidates.of(build_links(sessions, following, products), held))
    links = build_links(train.sessions, data.next_product, products)
    return links, Candidates.join(parts), Candidates.of(links, data.valid)


class NextItem(TitleMethod):
    """A step is a boosting round. The parameters are LightGBM's.

    It learns whether a candidate is the next title or, where that is a new product, how nearly. Its score is the
    mean reciprocal rank, with a near title counting in part: it is the next stage that aims at BLEU.
    """

    rankable = False
    score_name = "mean reciprocal rank"
    step_name = "boosting rounds"

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        spec.require(**trees.SPACE)

    def setup(self) -> None:
        self.links, self.held, self.valid = self.data.once(held_out_candidates)
        self.spared = (len(self.held.start) - 1) // 3  # the first sessions are left for the next stage to learn from
        examples, self.valid_targets = self.data.once(self._problem)
        self.booster = trees.start(examples, self.params, self.seed, objective="cross_entropy")
        self.rounds = 0

    def _problem(self, data: TitleData) -> tuple[Any, np.ndarray]:
        def targets(candidates: Candidates, reference: np.ndarray) -> np.ndarray:
            if data.new_items:
                return candidates.closeness(data.train.titles, reference)
            return candidates.title == np.repeat(reference, np.diff(candidates.start))

        held, first = self.held, self.held.start[self.spared]
        target = targets(held, data.reference[: len(held.start) - 1])
        rare = target > _RARE_CLOSENESS
        sampled = rare | (np.random.default_rng(self.seed).random(len(target)) < _NEGATIVE_SHARE)
        sampled[:first], sampled[first] = False, True
        weight = np.where(rare[sampled], _NEGATIVE_SHARE, 1) if data.new_items else None
        return trees.dataset(held.features[sampled], target[sampled], weight=weight), targets(
            self.valid, data.valid_reference
        )

    def train(self, steps: int) -> None:
        trees.grow(self.booster, steps - self.rounds)
        self.rounds = steps

    def score(self) -> float:
        start, session = self.valid.start, ragged.owners(self.valid.start)
        order = np.lexsort((-self.valid.probabilities(self.model()), session))
        rank = 1 + np.arange(len(order)) - start[session]
        return float(np.maximum.reduceat(self.valid_targets[order] / rank, start[:-1]).mean())

    def model(self) -> Model:
        negative_share = np.array(1 if self.data.new_items else _NEGATIVE_SHARE)  # weights have undone the sampling
        return self.parent | self.links | {"item_trees": trees.dump(self.booster), "negative_share": negative_share}

    @classmethod
    def predict(cls, model: Model, rows: Queries) -> Answers:
        candidates = Candidates.of(model, rows)
        title = candidates.title[ragged.argmax(candidates.probabilities(model), candidates.start)]
        return Answers(title, rows.titles.words(title))
