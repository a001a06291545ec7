"""Fit feedback and return reasons in a shop's own words."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from trials.errors import InputError, some
from trials.fit.data.vendors import VENDORS
from trials.fit.paper import CLASSES, FIT, LARGE, SMALL
from trials.reading.text import BLANK, Text

RETURNED = 3  # with no direction: counted, but never learned from as a class
IGNORED, UNLABELLED = -1, -2

_SYNONYMS = {
    "small": ("too small", "runs small", "ran small"),
    "fit": ("fits", "true to size", "just right", "good fit", "perfect fit", "kept"),
    "large": ("too large", "runs large", "ran large", "big", "too big", "runs big"),
    "returned": (),
}
_CODES = {"ignore": IGNORED, "returned": RETURNED} | {name: code for code, name in enumerate(CLASSES)}


def _key(label: str) -> str:
    # A leading minus stays: -1 and 1 are different labels.
    return " ".join((label[:1] + label[1:].replace("-", " ")).replace("_", " ").replace("’", "'").casefold().split())


def parse_labels(column: Text, configured: Mapping[str, str], of_returns: bool = False) -> np.ndarray:
    """A class, RETURNED, IGNORED or UNLABELLED for each row. In a file of returns, a blank is RETURNED."""
    meanings = {word: name for name, words in _SYNONYMS.items() for word in (name, *words)}
    meanings |= {_key(code): name for vendor in VENDORS for name, codes in vendor.reasons.items() for code in codes}
    meanings |= {_key(label): name for label, name in configured.items()}
    if of_returns:  # what was sent back was not kept, even if it fitted
        meanings = {word: "ignore" if name == "fit" else name for word, name in meanings.items()} | {"": "returned"}
    labels = column.values.to_pylist()
    if unknown := [
        label for label, rows in zip(labels, column.counts(), strict=True) if rows and _key(label) not in meanings
    ]:
        kind = "return reason" if of_returns else "fit label"
        raise InputError(f"unknown {kind} {some(unknown)}. Say what each means{_how_to_map(unknown)}")
    if "" not in meanings and (blank_share := np.mean(column.codes == BLANK)) > 0.5:
        raise InputError(
            f"{blank_share:.0%} of the fit labels are blank. Say whether a blank is a kept order (fit) or "
            f"no feedback (ignore){_how_to_map([''])}"
        )
    codes = np.array([_CODES[meanings.get(_key(label), "ignore")] for label in labels], np.int8)
    return column.spread(codes, _CODES[meanings[""]] if "" in meanings else UNLABELLED)


def _how_to_map(labels: list[str]) -> str:
    quoted = (json.dumps(label, ensure_ascii=False) for label in labels[:30])
    lines = "".join(f"\n    {label}: ignore  # or small, fit, large, returned" for label in quoted)
    return f" in your config:\ninput:\n  labels:{lines}"


def infer_directions(label: np.ndarray, pair: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a return a direction where the same customer kept only larger sizes of the item, or only smaller ones.

    Args:
        pair: A number for each row's customer and item.

    Returns:
        The labels, and for each row the kept row that gave its direction, or -1.
    """
    label, evidence = label.copy(), np.full(len(label), -1, np.int32)
    returned = np.flatnonzero(label == RETURNED)
    kept = np.flatnonzero((label == FIT) & pd.Series(pair).isin(pair[returned]).to_numpy())
    by_pair = pd.DataFrame({"pair": pair[kept], "place": place[kept], "row": kept}).groupby("pair")
    own = by_pair.agg(smallest=("place", "min"), largest=("place", "max"), row=("row", "first")).reindex(pair[returned])
    for direction, applies in ((SMALL, own["smallest"] > place[returned]), (LARGE, own["largest"] < place[returned])):
        rows = returned[applies.to_numpy()]
        label[rows], evidence[rows] = direction, own["row"][applies]
    return label, evidence
