"""BLEU's sums tabled by (locale, title length, words kept), which makes any rule a small look-up."""

from dataclasses import dataclass

import numpy as np

from trials.numerics import ragged
from trials.title.bleu import bleu, statistics
from trials.title.data.tokens import Titles
from trials.title.evaluation.matching import prefix_matches
from trials.workers import Workers

SHARES = 10  # the sessions are tabled in tenths, for ASHA's rungs
NO_LIMIT = 1 << 20
CUT_NOTHING = (NO_LIMIT, NO_LIMIT, 0)


def words_kept(words: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Rule 1: above x words, keep x. Rule 2: otherwise, from y words, drop the last z. One word stays.

    The last axis of `rules` is (x, y, z), and the others broadcast against `words`.
    """
    x, y, z = rules[..., 0], rules[..., 1], rules[..., 2]
    return np.where(words > x, x, np.maximum(words - z * (words >= y), 1))


@dataclass(frozen=True)
class RuleTable:
    lengths: np.ndarray  # the title lengths that occur
    cell_start: np.ndarray  # the cell of a length with one word kept
    sums: np.ndarray  # (share, locale, cell, 10), each share including the smaller ones

    def score(self, rules: np.ndarray, percent: int = 100) -> float:
        """`rules` has one (x, y, z) for each locale, or one for all."""
        sums = self.sums[min(-(-percent * SHARES // 100), SHARES) - 1]
        cells = self.cell_start + words_kept(self.lengths, rules[..., None, :]) - 1
        return bleu(sums[np.arange(len(sums))[:, None], cells].sum(axis=(0, 1)))

    def grid(self, rules: np.ndarray) -> list[float]:
        """The score of each of many rules, for all locales together."""
        pooled = self.sums[-1].sum(axis=0)
        return [
            bleu(pooled[kept].sum(axis=0)) for kept in self.cell_start + words_kept(self.lengths, rules[:, None]) - 1
        ]


def _gather(part: np.ndarray, titles: Titles, cells: int) -> np.ndarray:
    last, reference, first_cell = part
    start, entries = ragged.select(titles.word_start, last)
    session = ragged.owners(start)
    rows = statistics(titles, entries, prefix_matches(titles, last, reference), reference[session])
    cell = (first_cell - start[:-1])[session] + np.arange(len(rows))
    return np.column_stack([np.bincount(cell, column, cells) for column in rows.T]).astype(np.int32)


def gather_rule_table(
    titles: Titles, last: np.ndarray, reference: np.ndarray, locale: np.ndarray, locales: int, workers: Workers
) -> RuleTable:
    """The sessions are in random order. Locale -1, unknown, is the table's last."""
    lengths, length_of = np.unique(titles.words(last), return_inverse=True)
    cell_start = ragged.starts(lengths)
    first_cell = locale % (locales + 1) * cell_start[-1] + cell_start[length_of]
    parts = np.array_split(np.stack([last, reference, first_cell]), SHARES, axis=1)
    sums = np.cumsum(workers.map(_gather, parts, titles, (locales + 1) * cell_start[-1]), axis=0, dtype=np.int32)
    return RuleTable(lengths, cell_start[:-1], sums.reshape(SHARES, locales + 1, -1, 10))
