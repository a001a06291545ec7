"""The first half of `consensus`: how likely each viewed or co-visited product is to come next."""

from dataclasses import dataclass

import numpy as np

from trials.contract import Model
from trials.numerics import forest, ragged, trees
from trials.settings import MethodSpec
from trials.title.bleu import Answers
from trials.title.consensus.covisits import build_links, gather_candidates
from trials.title.evaluation.matching import single_matches
from trials.title.method import Queries, TitleData, TitleMethod

_FOLDS = 8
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
        overlap = single_matches(rows.titles, rows.titles.whole(title), rows.last_title[session])[:, 0]
        length = rows.titles.whole_length(title)
        of_session = [np.diff(rows.sessions.start), rows.sessions.locale, links["popularity"][rows.sessions.last, 0]]
        relative = from_links[:, 4:6] / (np.add.reduceat(from_links[:, 4:6], start[:-1])[session] + 1e-9)
        columns = [overlap, overlap / np.maximum(length, 1), np.arange(len(title)) - start[session]]
        columns += [values[session] for values in of_session]
        return cls(start, title, np.column_stack([from_links, relative, *(c.astype(np.float32) for c in columns)]))

    @classmethod
    def join(cls, parts: list["Candidates"]) -> "Candidates":
        start = ragged.starts(np.concatenate([np.diff(part.start) for part in parts]))
        return cls(start, np.concatenate([part.title for part in parts]), np.vstack([part.features for part in parts]))

    def take(self, sessions: np.ndarray) -> "Candidates":
        start, rows = ragged.select(self.start, sessions)
        return Candidates(start, self.title[rows], self.features[rows])

    def hits(self, reference: np.ndarray) -> np.ndarray:
        return self.title == np.repeat(reference, np.diff(self.start))

    def probabilities(self, model: Model) -> np.ndarray:
        odds = _NEGATIVE_SHARE * np.exp(forest.predict(model["item_trees"], self.features).clip(-30, 30))
        return odds / (1 + odds)


def held_out_candidates(data: TitleData) -> tuple[Model, Candidates, Candidates]:
    """The links, and the candidates of the first training sessions and of the validation sessions.

    A training session's candidates come from links that it had no part in.
    """
    train, every, products = data.train, np.arange(len(data.train)), len(data.train.title_of)
    fold_size = min(-(-len(train) // _FOLDS), _HELD_SESSIONS)
    parts = []
    for first in range(0, min(len(train), _HELD_SESSIONS), fold_size):
        others = np.delete(every, slice(first, first + fold_size))
        links = build_links(train.sessions.take(others), data.next_product[others], products)
        parts.append(Candidates.of(links, train.take(every[first : first + fold_size])))
    links = build_links(train.sessions, data.next_product, products)
    return links, Candidates.join(parts), Candidates.of(links, data.valid)


class NextItem(TitleMethod):
    """A step is a boosting round. The parameters are LightGBM's.

    Its score is the mean reciprocal rank of the next title: it is the next stage that aims at BLEU.
    """

    rankable = False

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        spec.require(**trees.SPACE)

    def setup(self) -> None:
        self.links, self.held, self.valid = self.data.once(held_out_candidates)
        held = self.held
        sessions = len(held.start) - 1
        self.spared = sessions // 3  # the first sessions are left for the next stage to learn from
        hits, first = held.hits(self.data.reference[:sessions]), held.start[self.spared]
        sampled = hits | (np.random.default_rng(self.seed).random(len(hits)) < _NEGATIVE_SHARE)
        sampled[:first], sampled[first] = False, True
        examples = trees.dataset(held.features[sampled], hits[sampled])
        self.booster = trees.start(examples, self.params, self.seed, objective="binary")
        self.rounds = 0

    def train(self, steps: int) -> None:
        trees.grow(self.booster, steps - self.rounds)
        self.rounds = steps

    def score(self) -> float:
        valid, session = self.valid, ragged.owners(self.valid.start)
        probabilities, hits = valid.probabilities(self.model()), valid.hits(self.data.valid_reference)
        of_truth = np.maximum.reduceat(np.where(hits, probabilities, -1), valid.start[:-1])
        rank = np.bincount(session, probabilities >= of_truth[session])
        return float(np.mean((of_truth >= 0) / rank))

    def model(self) -> Model:
        return self.parent | self.links | {"item_trees": trees.dump(self.booster)}

    @classmethod
    def predict(cls, model: Model, rows: Queries) -> Answers:
        candidates = Candidates.of(model, rows)
        title = candidates.title[ragged.argmax(candidates.probabilities(model), candidates.start)]
        return Answers(title, rows.titles.words(title))
