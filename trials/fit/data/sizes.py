"""Sizes as shops write them, placed on ordered scales (the paper's section 4)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trials.errors import InputError, some
from trials.reading.text import Text

MAX_SIZES_PER_ITEM = 200

NUMBERS, LETTERS, ONE_SIZE, FIRST_CONFIGURED = range(4)

# Letters sit near the US dress sizes that they stand for, so that items on both scales are comparable.
_MEDIUM, _LETTER_STEP = 10.0, 4.0
_WORDS = {"small": "s", "medium": "m", "large": "l", "extra": "x"}
_FRACTIONS = {"½": 1 / 2, "1/2": 1 / 2, "⅓": 1 / 3, "1/3": 1 / 3, "⅔": 2 / 3, "2/3": 2 / 3}


class Size(NamedTuple):
    scale: int
    place: float


def _key(label: str) -> str:
    return " ".join(label.casefold().split())


def parse_size(label: str) -> Size | None:
    """Read a number, a letter size or `one size`."""
    text = _key(label)
    if re.fullmatch("0+", text):
        return Size(NUMBERS, 1.0 - len(text))  # 00 comes before 0
    if re.fullmatch(r"\d{1,6}([.,]\d+)?", text):
        return Size(NUMBERS, float(text.replace(",", ".")))
    if found := re.fullmatch(r"(\d{1,6})(?: ?([½⅓⅔])|[ -](1/2|1/3|2/3))", text):
        return Size(NUMBERS, int(found[1]) + _FRACTIONS[found[2] or found[3]])
    letters = re.sub("|".join(_WORDS), lambda word: _WORDS[word[0]], re.sub(r"[ _-]", "", text))
    if letters in ("onesize", "os", "onesizefitsall", "osfa"):
        return Size(ONE_SIZE, _MEDIUM)
    if letters == "m":
        return Size(LETTERS, _MEDIUM)
    if found := re.fullmatch(r"(?:([1-9])x|(x{0,9}))([sl])", letters):
        steps = 1 + (int(found[1]) if found[1] else len(found[2]))
        return Size(LETTERS, _MEDIUM + _LETTER_STEP * (steps if found[3] == "l" else -steps))
    return None


class SizeScales:
    """The built-in scales, and the config's. A label that the config lists belongs to that scale."""

    def __init__(self, configured: Sequence[Sequence[str]]) -> None:
        self._configured: dict[object, Size] = {}
        for scale, labels in enumerate(configured, FIRST_CONFIGURED):
            for rank, label in enumerate(labels):
                identity = parse_size(label) or _key(label)
                if identity in self._configured:
                    raise InputError(f"input.sizes lists {label!r} twice; a size has one place.")
                self._configured[identity] = Size(scale, _MEDIUM + _LETTER_STEP * (rank - len(labels) // 2))

    def find(self, label: str) -> Size | None:
        built_in = parse_size(label)
        return self._configured.get(built_in or _key(label), built_in)

    def places(self, sizes: Text) -> np.ndarray:
        """Each row's place; NaN for a size on no scale."""
        return sizes.parse(lambda label: size.place if (size := self.find(label)) else np.nan)

    def scales(self, sizes: Text) -> np.ndarray:
        """Each row's scale; NaN for a size on none."""
        return sizes.parse(lambda label: size.scale if (size := self.find(label)) else np.nan)

    def check(self, items: Text, sizes: Text) -> None:
        """Refuse sizes that cannot be ordered within their item."""
        labels = sizes.values.to_pylist()
        if unknown := [
            label for label, rows in zip(labels, sizes.counts(), strict=True) if rows and not self.find(label)
        ]:
            raise InputError(f"the size {some(unknown)} is on no scale that is known.{_how_to_order(unknown)}")
        scale, scale_of_item = self.scales(sizes), np.zeros(len(items.values), np.float32)
        scale_of_item[items.codes] = scale
        if (mixed := scale_of_item[items.codes] != scale).any():
            item = items.codes[mixed.argmax()]
            own = [labels[code] for code in np.unique(sizes.codes[items.codes == item])]
            raise InputError(
                f"item {items.values[item].as_py()!r} has sizes from different scales: {some(own, 12)}."
                + _how_to_order(own)
            )


def _how_to_order(labels: list[str]) -> str:
    example = ", ".join(f'"{label}"' for label in labels[:12])
    return (
        "\nList each scale in your config, sorted by you from smallest to largest:\n"
        f"input:\n  sizes:\n    - [{example}]"
    )
