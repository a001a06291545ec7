"""Corpus BLEU as sacreBLEU defines it, from ten sums: 4 matches, 4 totals, our length, the reference's."""

from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from trials import ragged
from trials.compiled import kernel
from trials.title.tokens import Titles

ORDERS = 4
MATCHES, TOTALS, LENGTH, REFERENCE_LENGTH = slice(0, 4), slice(4, 8), 8, 9


class Answers(NamedTuple):
    """For each session, a title and how many of its words to keep."""

    title: np.ndarray
    kept: np.ndarray


@kernel
def _common_suffix(tokens: np.ndarray, a: int, a_first: int, b: int, b_first: int) -> int:
    run = 0
    while run < ORDERS and a - run >= a_first and b - run >= b_first and tokens[a - run] == tokens[b - run]:
        run += 1
    return run


@kernel
def _prefix_matches(
    titles: Titles, hypotheses: np.ndarray, out_start: np.ndarray, group: np.ndarray, group_start: np.ndarray,
    references: np.ndarray, weights: np.ndarray,
) -> np.ndarray:  # fmt: skip
    word_start, firsts, ends, tokens, _ = titles
    out = np.zeros((out_start[-1], ORDERS), np.float32)
    matched, unused = np.zeros(ORDERS, np.float32), np.zeros(ORDERS, np.int32)
    for index in range(len(hypotheses)):
        words = word_start[hypotheses[index]]
        for member in range(group_start[group[index]], group_start[group[index] + 1]):
            whole = word_start[references[member] + 1] - 1
            their_first, their_end = np.int64(firsts[whole]), np.int64(ends[whole])
            first = done = np.int64(-1)
            for word in range(out_start[index + 1] - out_start[index]):
                if firsts[words + word] != first:  # this prefix does not extend the one before
                    first = done = np.int64(firsts[words + word])
                    for order in range(ORDERS):
                        matched[order] = 0
                for at in range(done, ends[words + word]):
                    token, shared = tokens[at], False
                    for theirs in range(their_first, their_end):
                        shared |= tokens[np.uint64(theirs)] == token
                    if not shared:
                        continue
                    # The n-gram ending here matches if the reference has more of it than we have used.
                    for order in range(ORDERS):
                        unused[order] = 0
                    for theirs in range(their_first, their_end):
                        if tokens[np.uint64(theirs)] == token:
                            for order in range(_common_suffix(tokens, at, first, theirs, their_first)):
                                unused[order] += 1
                    for ours in range(first, at):
                        if tokens[np.uint64(ours)] == token:
                            for order in range(_common_suffix(tokens, at, first, ours, first)):
                                unused[order] -= 1
                    for order in range(ORDERS):
                        matched[order] += unused[order] > 0
                done = np.int64(ends[words + word])
                for order in range(ORDERS):
                    out[out_start[index] + word, order] += weights[member] * matched[order]
    return out


def expected_matches(
    titles: Titles, hypotheses: np.ndarray, group: np.ndarray, group_start: np.ndarray, references: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Clipped n-gram matches of every prefix of every hypothesis, (prefixes, 4).

    Each hypothesis names a group of references, over which its matches are summed with `weights`.
    """
    hypotheses, group, references = (ids.astype(np.int32) for ids in (hypotheses, group, references))
    out_start = ragged.starts(titles.words(hypotheses))
    return _prefix_matches(titles, hypotheses, out_start, group, group_start, references, weights.astype(np.float32))


def prefix_matches(titles: Titles, hypotheses: np.ndarray, references: np.ndarray) -> np.ndarray:
    """As `expected_matches`, with one reference for each hypothesis."""
    each = np.arange(len(hypotheses) + 1)
    return expected_matches(titles, hypotheses, each[:-1], each, references, np.ones(len(references)))


def statistics(titles: Titles, entries: np.ndarray, matches: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The ten numbers, (prefixes, 10), of the prefixes that end at `entries`."""
    length = titles.length(entries).astype(np.int64)
    totals = np.maximum(length[:, None] - np.arange(ORDERS), 0)
    return np.column_stack([matches.astype(np.int64), totals, length, titles.whole_length(references)])


def answer_statistics(titles: Titles, answers: Answers, references: np.ndarray) -> np.ndarray:
    start = ragged.starts(titles.words(answers.title))[:-1]
    matches = prefix_matches(titles, answers.title, references)[start + answers.kept - 1]
    return statistics(titles, titles.word_start[answers.title] + answers.kept - 1, matches, references)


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
