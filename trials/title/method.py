"""What title methods see, and their base."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trials.contract import Method, Model
from trials.errors import ContractError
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
    """What a trial sees. Sessions are in random order, except that those which must stay together are adjacent."""

    train: Queries
    next_product: np.ndarray
    reference: np.ndarray
    valid: Queries
    valid_reference: np.ndarray
    locales: list[str]
    rule_table: RuleTable  # of the validation sessions
    valid_half: np.ndarray  # true for half of them; related sessions are in the same half
    new_items: bool  # held-out sessions end in products that training never saw


class TitleMethod(Method[TitleData]):
    """Give `train`, `model` and `predict`. Scoring is done here."""

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Queries) -> Answers:
        """Return a title, and how many of its words to keep, for each session.

        Args:
            model: What `model()` returned.
            rows: A batch of sessions.
        """

    def score(self) -> float:
        answers = self.answers(self.model(), self.data.valid)
        _check_answers(answers, self.data.valid)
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


def _check_answers(answers: Answers, rows: Queries) -> None:
    """The kernels trust their indices, so a wrong one would read outside the arrays."""
    title, kept = answers
    if len(title) != len(rows) or title.min() < 0 or title.max() >= len(rows.titles.word_start) - 1:
        raise ContractError("predict must give one of the catalogue's titles for each session")
    if kept.min() < 1 or (kept > rows.titles.words(title)).any():
        raise ContractError("predict must keep at least one word of each title, and no more than it has")
