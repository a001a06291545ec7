"""Putting each item's sizes in order. A scale belongs to an item, so a child's 6 and a woman's 6 coexist."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from trials.errors import InputError, some
from trials.fit.data import sizes
from trials.fit.data.settings import FitSettings
from trials.fit.data.sizes import AGES, NUMBERS, PAIRS, TWO_MEASURES, Size, middle_of, parse_size, spelling
from trials.numerics import ragged
from trials.reading.text import BLANK, Text

MAX_SIZES_PER_ITEM = 200
SHORT_AND_LONG = "short and long sizes"

_SHORT, _PLAIN, _LONG = range(17, 29), range(32, 59, 2), range(68, 119, 2)  # German: 21 is a short 42, and 84 a long
_LARGEST_ADULT_START = 48  # an item whose even sizes start above this is a baby's, by height
_WIDEST_RANGE = 12  # as in 134/146
_OLDEST_CHILD = 18


class Scales:
    """The built-in scales, and those that the config lists."""

    def __init__(self, settings: FitSettings) -> None:
        self._short_and_long = settings.short_and_long_sizes
        self._listed: dict[str, dict[object, float]] = {}
        for number, labels in enumerate(settings.sizes, 1):
            places = self._listed[f"list {number}"] = {}
            for rank, label in enumerate(labels):
                if _identity(label) in places:
                    raise InputError(f"input.sizes lists {label!r} twice in one scale; a size has one place.")
                places[_identity(label)] = sizes.MEDIUM + sizes.LETTER_STEP * (rank - len(labels) // 2)

    def knows(self, label: str) -> bool:
        """Whether the label is a size on any scale."""
        return parse_size(label) is not None or any(_identity(label) in places for places in self._listed.values())

    def scale_of(self, labels: Sequence[str]) -> str | None:
        """The scale that holds all of one item's sizes; None if they have no order that is sure."""
        for name, places in self._listed.items():
            if all(_identity(label) in places for label in labels):
                return name
        parsed = [size for size in map(parse_size, labels) if size]
        kinds = {size.scale for size in parsed}
        if len(parsed) < len(labels) or not parsed:
            return None
        if kinds <= {NUMBERS, PAIRS, TWO_MEASURES}:
            if TWO_MEASURES in kinds or not _are_ranges([size for size in parsed if size.scale == PAIRS]):
                return TWO_MEASURES
            if self._short_and_long is not False and _may_be_short_and_long(parsed):
                return SHORT_AND_LONG if self._short_and_long else None
            return NUMBERS
        if kinds == {AGES, NUMBERS} and all(size.place <= _OLDEST_CHILD for size in parsed):
            return AGES  # 2T, 3T, 4T, 5, 6
        return kinds.pop() if len(kinds) == 1 else None

    def place_on(self, scale: str | None, label: str) -> float:
        """Where a size lies on an item's scale, or else on its own; NaN if it is not on that scale."""
        scale = scale or self.scale_of([label])
        if scale in self._listed:
            return self._listed[scale].get(_identity(label), math.nan)
        if (size := parse_size(label)) is None:
            return math.nan
        if size.scale not in (NUMBERS, PAIRS):
            return size.place if size.scale == scale else math.nan
        if scale == SHORT_AND_LONG:
            return size.place * (2 if size.place in _SHORT else 0.5 if size.place in _LONG else 1)
        if scale in (sizes.LETTERS, sizes.YOUTH, sizes.ONE_SIZE):
            return math.nan
        return size.place if scale == TWO_MEASURES else middle_of(size)

    def second_on(self, scale: str | None, label: str) -> str:
        """The size's second measure, such as a length or a cup; empty if it has none."""
        size = parse_size(label)
        if size and scale == SHORT_AND_LONG:
            return "short" if size.place in _SHORT else "long" if size.place in _LONG else "regular"
        return size.second if size and (size.scale != PAIRS or scale == TWO_MEASURES) else ""

    def of_items(self, items: Text, labels: Text) -> Text:
        """The scale of each of `items.values`; blank where it has no sizes, or they have no order."""
        keys = np.sort(pd.unique(_pair_keys(items, labels)[(items.codes != BLANK) & (labels.codes != BLANK)]))
        item, label = np.divmod(keys, len(labels.values) + 1)
        start, texts = ragged.starts(np.bincount(item - 1, minlength=len(items.values))), labels.values.to_pylist()
        sets = [tuple(label[first:end].tolist()) for first, end in pairwise(start)]
        scales = {codes: self.scale_of([texts[code - 1] for code in codes]) if codes else None for codes in set(sets)}
        if self._short_and_long is None and _runs_through(scales, texts):
            plain = Scales(FitSettings(short_and_long_sizes=False))
            scales = {
                codes: scale or plain.scale_of([texts[code - 1] for code in codes]) for codes, scale in scales.items()
            }
        return Text.of([scales[codes] for codes in sets])

    def places(self, scales: Text, labels: Text) -> np.ndarray:
        """Each row's place, given its item's scale; NaN for a size that is not on it."""
        return np.array(self._per_pair(self.place_on, scales, labels, math.nan), np.float32)

    def seconds(self, scales: Text, labels: Text) -> Text:
        """Each row's second measure."""
        return Text.of(self._per_pair(self.second_on, scales, labels, ""))

    @staticmethod
    def _per_pair(function: object, scales: Text, labels: Text, blank: object) -> np.ndarray:
        assert callable(function)
        position, keys = pd.factorize(_pair_keys(scales, labels))
        names, texts = [None, *scales.values.to_pylist()], [None, *labels.values.to_pylist()]
        pairs = (divmod(key, len(texts)) for key in keys.tolist())
        values = [blank if label == 0 else function(names[scale], texts[label]) for scale, label in pairs]
        return np.array(values, np.float32 if isinstance(blank, float) else object)[position]


def _pair_keys(first: Text, second: Text) -> np.ndarray:
    return (first.codes.astype(np.int64) + 1) * (len(second.values) + 1) + second.codes + 1


def _identity(label: str) -> object:
    return parse_size(label) or spelling(label)


def _are_ranges(pairs: list[Size]) -> bool:
    """Whether pairs such as 55/56 span neighbouring sizes, and are not a waist and a length."""
    widths = [float(size.second) - size.place for size in pairs]
    one_per_start = len({size.place for size in pairs}) == len(set(pairs))
    middles = [middle_of(size) for size in sorted(set(pairs), key=lambda size: size.place)]
    rising = all(earlier < later for earlier, later in pairwise(middles))
    return one_per_start and rising and all(0 < width <= _WIDEST_RANGE for width in widths)


def _may_be_short_and_long(parsed: list[Size]) -> bool:
    places = {size.place for size in parsed}
    plain = {place for place in places if place in _PLAIN}
    others_suit = all(place in _SHORT or place in _LONG for place in places - plain)
    return bool(plain) and plain != places and others_suit and min(plain) <= _LARGEST_ADULT_START


def _runs_through(scales: dict[tuple[int, ...], str | None], texts: list[str]) -> bool:
    """Whether this shop's numbers are one scale from below the short sizes up to the plain ones, as US sizes are."""
    places = [
        [middle_of(size) for code in codes if (size := parse_size(texts[code - 1]))]
        for codes, scale in scales.items()
        if scale == NUMBERS
    ]
    bridging = sum(
        min(own) < _SHORT.start and max(own) >= _PLAIN.start and any(p in _SHORT for p in own) for own in places
    )
    return bridging > sum(scale is None for scale in scales.values())


def how_to_order(sizes_by_item: dict[str, list[str]]) -> str:
    """The config lines that give these items' sizes an order."""
    lines: list[str] = []
    lists: list[dict[object, str]] = []
    for labels in sizes_by_item.values():
        parsed = [size for size in map(parse_size, labels) if size and size.scale == NUMBERS]
        if len(parsed) == len(labels) and _may_be_short_and_long(parsed):
            lines = [
                "  short_and_long_sizes: true  # 21 is a short 42, and 84 a long one; false if they are plain numbers"
            ]
        elif overlapping := next((own for own in lists if own.keys() & set(map(_identity, labels))), None):
            overlapping |= {_identity(label): label for label in labels}
        else:
            lists.append({_identity(label): label for label in labels})
    if lists:
        lines += ["  sizes:  # sort each list from smallest to largest"]
        lines += [f"    - {json.dumps(list(own.values()), ensure_ascii=False)}" for own in lists]
    item, labels = next(iter(sizes_by_item.items()))
    return f"Item {item!r} has {some(labels, 12)}. Add to your config:\ninput:\n" + "\n".join(lines)
