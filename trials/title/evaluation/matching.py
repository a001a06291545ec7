"""Clipped n-gram matches between titles, with a bit for each token of the reference."""

import numpy as np

from trials.numerics import ragged
from trials.numerics.compiled import kernel
from trials.title.data.tokens import Titles

ORDERS = 4
_WINDOW, _OVERLAP = 64, ORDERS - 1  # tokens of a reference that are matched at once


@kernel
def _claim(places: np.uint64, used: np.uint64, claims: int, order: int) -> tuple[np.uint64, int]:
    """BLEU's clipping: an n-gram uses up the first free one of its places, unless it has claimed one already."""
    free = np.uint64(0) if claims >> order & 1 else places & ~used
    return used | (free & -free), claims | (free != 0) << order


@kernel
def _match(ours: np.ndarray, theirs: np.ndarray, places: np.ndarray, claims: np.ndarray) -> None:
    """Set bit n-1 of `claims[at]` if the n-gram that ends at `ours[at]` matches. A negative token starts afresh.

    Bit j of `places[token]` says that it is token j of a window on `theirs`. An n-gram is then at those places
    of its last token that are one above the (n-1)-gram's before it.
    """
    none, one = np.uint64(0), np.uint64(1)
    for window in range(0, max(len(theirs) - _OVERLAP, 1), _WINDOW - _OVERLAP):
        width = min(_WINDOW, len(theirs) - window)
        for place in range(width):
            places[theirs[window + place]] |= one << np.uint64(place)
        at1 = at2 = at3 = none
        used1 = used2 = used3 = used4 = overlap = np.uint64(2**_OVERLAP - 1 if window else 0)
        for at in range(len(ours)):
            if ours[at] < 0:
                at1 = at2 = at3 = none
                used1 = used2 = used3 = used4 = overlap
                continue
            here, claimed = places[np.uint32(ours[at])], claims[at] if window else 0
            at1, at2, at3, at4 = here, here & at1 << one, here & at2 << one, here & at3 << one
            used1, claimed = _claim(at1, used1, claimed, 0)
            used2, claimed = _claim(at2, used2, claimed, 1)
            used3, claimed = _claim(at3, used3, claimed, 2)
            used4, claims[at] = _claim(at4, used4, claimed, 3)
        for place in range(width):
            places[theirs[window + place]] = 0


@kernel
def _prefix_matches(
    titles: Titles, hypothesis_start: np.ndarray, hypotheses: np.ndarray, reference_start: np.ndarray,
    references: np.ndarray, weights: np.ndarray, out_start: np.ndarray, places: np.ndarray, room: int,
) -> np.ndarray:  # fmt: skip
    word_start, firsts, ends, tokens, _, _ = titles
    out = np.empty((out_start[-1], ORDERS), np.float32)
    ours, claims, prefix_end = np.empty(room, np.int32), np.zeros(room, np.int32), np.empty(room, np.uint32)
    gained = np.empty((ORDERS, room), np.float32)
    for group in range(len(hypothesis_start) - 1):
        count = prefixes = 0  # the group's hypotheses are laid end to end, to be matched in one go
        for title in hypotheses[hypothesis_start[group] : hypothesis_start[group + 1]]:
            first = np.int64(-1)
            for word in range(word_start[title], word_start[title + 1]):
                if firsts[word] != first:  # this prefix does not extend the one before
                    first, done, ours[count] = np.int64(firsts[word]), firsts[word], -1
                    count += 1
                while done < ends[word]:
                    ours[count] = tokens[done]
                    count, done = count + 1, done + np.uint32(1)
                prefix_end[prefixes] = count - 1
                prefixes += 1
        for order in range(ORDERS):
            gained[order, :count] = 0
        for member in range(reference_start[group], reference_start[group + 1]):
            whole, weight = word_start[references[member] + 1] - 1, weights[member]
            _match(ours[:count], tokens[firsts[whole] : ends[whole]], places, claims)
            for order in range(ORDERS):
                for at in range(count):
                    gained[order, at] += weight * np.float32(claims[at] >> order & 1)
        first_row = np.uint64(out_start[hypothesis_start[group]])
        for order in range(ORDERS):
            running = np.float32(0)
            for at in range(count):
                running = gained[order, at] = running + gained[order, at] if ours[at] >= 0 else np.float32(0)
            for prefix in range(np.uint64(prefixes)):
                out[first_row + prefix, order] = gained[order, prefix_end[prefix]]
    return out


def expected_matches(
    titles: Titles, hypothesis_start: np.ndarray, hypotheses: np.ndarray, reference_start: np.ndarray,
    references: np.ndarray, weights: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Clipped n-gram matches of every prefix of every hypothesis, (prefixes, 4).

    Both come in groups. A hypothesis's matches are summed, with `weights`, over its group's references.
    """
    hypotheses, references = hypotheses.astype(np.int32), references.astype(np.int32)
    first, last = titles.word_start[hypotheses], titles.whole(hypotheses)
    words, tokens = last - first + 1, titles.end[last] - titles.first[first]
    room = np.diff(ragged.starts(words + tokens)[hypothesis_start]).max(initial=0)
    groups = hypothesis_start, hypotheses, reference_start, references, weights.astype(np.float32)
    return _prefix_matches(titles, *groups, ragged.starts(words), np.zeros(titles.vocabulary, np.uint64), room)


def prefix_matches(titles: Titles, hypotheses: np.ndarray, references: np.ndarray) -> np.ndarray:
    """As `expected_matches`, with one reference for each hypothesis."""
    start = np.flatnonzero(np.diff(references, prepend=-1, append=-1))  # a run of one reference is a group
    each = np.arange(len(start))
    return expected_matches(titles, start, hypotheses, each, references[start[:-1]], np.ones(len(start)))


@kernel
def _single_matches(
    titles: Titles, entries: np.ndarray, wholes: np.ndarray, places: np.ndarray, claims: np.ndarray
) -> np.ndarray:
    _, firsts, ends, tokens, _, _ = titles
    out = np.empty((len(entries), ORDERS), np.int32)
    for index in range(len(entries)):
        ours = tokens[firsts[entries[index]] : ends[entries[index]]]
        _match(ours, tokens[firsts[wholes[index]] : ends[wholes[index]]], places, claims)
        for order in range(ORDERS):
            matched = 0
            for at in range(len(ours)):
                matched += claims[at] >> order & 1
            out[index, order] = matched
    return out


def single_matches(titles: Titles, entries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The matches, (entries, 4), of just the prefixes that end at `entries`, each with its own reference."""
    scratch = np.zeros(titles.vocabulary, np.uint64), np.empty(titles.length(entries).max(initial=0), np.int32)
    return _single_matches(titles, entries, titles.whole(references), *scratch)
