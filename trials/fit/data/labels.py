"""Fit feedback in a shop's own words."""

import json
from collections.abc import Mapping

import numpy as np

from trials.errors import InputError, some
from trials.fit.paper import CLASSES
from trials.reading.text import BLANK, Text

IGNORED, UNLABELLED = -1, -2

_SYNONYMS = {
    "small": ("too small", "runs small", "ran small"),
    "fit": ("fits", "true to size", "just right", "good fit", "perfect fit"),
    "large": ("too large", "runs large", "ran large", "big", "too big", "runs big"),
}
_CODES = {"ignore": IGNORED} | {name: code for code, name in enumerate(CLASSES)}


def _key(label: str) -> str:
    # A leading minus stays: -1 and 1 are different labels.
    return " ".join((label[:1] + label[1:].replace("-", " ")).replace("_", " ").casefold().split())


def parse_labels(column: Text, configured: Mapping[str, str]) -> np.ndarray:
    """A class, IGNORED or UNLABELLED for each row."""
    meanings = {word: name for name, words in _SYNONYMS.items() for word in (name, *words)}
    meanings |= {_key(label): name for label, name in configured.items()}
    labels = column.values.to_pylist()
    if unknown := [label for label in labels if _key(label) not in meanings]:
        raise InputError(f"unknown fit label {some(unknown)}. Say what each means{_how_to_map(unknown)}")
    blank_share = np.mean(column.codes == BLANK)
    if blank_share > 0.5 and "" not in meanings:
        raise InputError(
            f"{blank_share:.0%} of the fit labels are blank. Say whether a blank is a kept order (fit) or "
            f"no feedback (ignore){_how_to_map([''])}"
        )
    codes = np.array([_CODES[meanings[_key(label)]] for label in labels], np.int8)
    return column.spread(codes, _CODES[meanings[""]] if "" in meanings else UNLABELLED)


def _how_to_map(labels: list[str]) -> str:
    quoted = (json.dumps(label, ensure_ascii=False) for label in labels[:30])
    lines = "".join(f"\n    {label}: ignore  # or small, fit, large" for label in quoted)
    return f" in your config:\ninput:\n  labels:{lines}"
