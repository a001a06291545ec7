"""Corpus BLEU as sacreBLEU defines it, from ten sums: 4 matches, 4 totals, our length, the reference's."""

from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from trials.title.data.tokens import Titles
from trials.title.evaluation.matching import ORDERS, single_matches

MATCHES, TOTALS, LENGTH, REFERENCE_LENGTH = slice(0, 4), slice(4, 8), 8, 9


class Answers(NamedTuple):
    """For each session, a title and how many of its words to keep."""

    title: np.ndarray
    kept: np.ndarray


def statistics(titles: Titles, entries: np.ndarray, matches: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The ten numbers, (prefixes, 10), of the prefixes that end at `entries`."""
    length = titles.length(entries).astype(np.int64)
    totals = np.maximum(length[:, None] - np.arange(ORDERS), 0)
    return np.column_stack([matches.astype(np.int64), totals, length, titles.whole_length(references)])


def answer_statistics(titles: Titles, answers: Answers, references: np.ndarray) -> np.ndarray:
    entries = titles.word_start[answers.title] + answers.kept - 1
    return statistics(titles, entries, single_matches(titles, entries, references), references)


def bleu(sums: np.ndarray) -> float:
    """On the 0 to 1 scale."""
    counts = sums.tolist()
    return BLEU.compute_bleu(counts[MATCHES], counts[TOTALS], counts[LENGTH], counts[REFERENCE_LENGTH]).score / 100


def bleu_influence(rows: np.ndarray) -> np.ndarray:
    """How much one more copy of each row would move the corpus score."""
    sums = rows.sum(axis=0)
    shares = rows / np.maximum(sums, 1)
    change = (shares[:, MATCHES] - shares[:, TOTALS]).mean(axis=1)
    if 0 < sums[LENGTH] < sums[REFERENCE_LENGTH]:
        change += sums[REFERENCE_LENGTH] / sums[LENGTH] * (shares[:, LENGTH] - shares[:, REFERENCE_LENGTH])
    return bleu(sums) * change
