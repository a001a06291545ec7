"""What title methods see, and their base."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trials.contract import Method, Model
from trials.memo import Memo
from trials.numerics.batches import in_batches
from trials.title.bleu import Answers, answer_statistics, bleu
from trials.title.data.sessions import Sessions
from trials.title.data.tokens import Titles
from trials.title.evaluation.rule_table import RuleTable

_BATCH_SESSIONS = 2_000  # few enough for their words to stay in the cache


@dataclass(frozen=True)
class Queries:
    """Sessions to answer, and the catalogue that answers come from."""

    sessions: Sessions
    title_of: np.ndarray  # per product
    titles: Titles

    def __len__(self) -> int:
        return len(self.sessions)

    @property
    def last_title(self) -> np.ndarray:
        return self.title_of[self.sessions.last]

    def take(self, rows: np.ndarray) -> "Queries":
        return Queries(self.sessions.take(rows), self.title_of, self.titles)


@dataclass(frozen=True)
class TitleData(Memo):
    """What a trial sees. Sessions are in random order."""

    train: Queries
    next_product: np.ndarray
    reference: np.ndarray
    valid: Queries
    valid_reference: np.ndarray
    locales: list[str]
    rule_table: RuleTable  # of the validation sessions


class TitleMethod(Method[TitleData]):
    """Give `train`, `model` and `predict`. Scoring is done here."""

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Queries) -> Answers: ...

    def score(self) -> float:
        answers = self.answers(self.model(), self.data.valid)
        return bleu(answer_statistics(self.data.valid.titles, answers, self.data.valid_reference).sum(axis=0))

    @classmethod
    def answers(cls, model: Model, rows: Queries) -> Answers:
        """`predict`, in batches that bound its memory."""
        every = np.arange(len(rows))
        if not len(rows):
            return Answers(every, every)

        def answer(batch: slice) -> Answers:
            return cls.predict(model, rows.take(every[batch]))

        parts = in_batches(answer, len(rows), _BATCH_SESSIONS, threaded=cls.is_built_in())
        return Answers(*np.hstack(parts, dtype=np.int64))
