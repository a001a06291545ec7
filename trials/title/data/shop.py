"""A data folder: its catalogue, its training sessions and, if they are given, the contest's test files."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from trials.errors import InputError
from trials.reading.text import BLANK
from trials.title.data.sessions import Catalogue, Sessions, Source, read_catalogue, read_labels, read_sessions
from trials.title.data.settings import TitleSettings

_ENDINGS = r"\.(csv|tsv|txt|parquet|xlsx|jsonl?)|/"
_TEST_SESSIONS = ("sessions_test_task3.*", "sessions_test.*")  # the first that matches is taken
_TEST_LABELS = (".*(gt|label|ground_truth).*task3.*", "gt(_.*)?|.*(label|ground_truth).*")


@dataclass
class Shop:
    catalogue: Catalogue
    titles: pa.Array  # the catalogue's, then the test labels'
    sessions: Sessions
    next_product: np.ndarray
    reference: np.ndarray  # the next title, as a position in `titles`
    row: np.ndarray
    given_test: int  # how many of the last sessions are the contest's test sessions
    fallback: np.ndarray  # per locale, the product that stands in when a session knows no title
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)


def _find(folder: Path, *stems: str) -> Path | None:
    for stem in stems:
        pattern = re.compile(rf"({stem})({_ENDINGS})(\.gz)?", re.IGNORECASE)
        found = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name + "/" * path.is_dir()))
        if len(found) > 1:
            raise InputError(
                f"{folder}: {found[0].name} and {found[1].name} could both be meant. Keep one or, for test "
                "files, name the pair in your config as input.test_sessions and input.test_labels."
            )
        if found:
            return found[0]
    return None


def find_files(folder: Path, settings: TitleSettings) -> tuple[Path, Path, tuple[Path, Path] | None]:
    """The products, the training sessions, and the test sessions with their labels if both are there."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. --data names the folder that holds sessions_train.csv.")
    products, sessions = _find(folder, "products_train"), _find(folder, "sessions_train")
    if products is None or sessions is None:
        raise InputError(f"{folder}: {'sessions' if products else 'products'}_train.csv (or .parquet) is missing.")
    if settings.test_sessions and settings.test_labels:
        return products, sessions, (folder / settings.test_sessions, folder / settings.test_labels)
    labels = _find(folder, *_TEST_LABELS)
    test = _find(folder, *_TEST_SESSIONS) if labels else None
    return products, sessions, (test, labels) if test and labels else None


def read_shop(products: Source, sessions: Source, test: tuple[Path, Path] | None, settings: TitleSettings) -> Shop:
    catalogue = read_catalogue(products, settings)
    read = read_sessions(sessions, settings, catalogue, labelled=True)
    every, titles, following, last_has_title = (read.sessions, catalogue.titles, read.next_product, read.last_has_title)
    reference, row = np.append(catalogue.title, BLANK)[following], np.arange(len(every))
    fallback = _most_viewed(catalogue, every)
    if test:
        given, labels = (read_sessions(test[0], settings, catalogue, labelled=False), read_labels(test[1], settings))
        if len(labels) != len(given.sessions):
            raise InputError(
                f"{test[1]} has {len(labels):,} rows and {test[0].name} has {len(given.sessions):,}; "
                "they must match row for row."
            )
        reference = np.append(reference, np.where(labels.codes == BLANK, BLANK, labels.codes + len(titles)))
        every, titles = every.followed_by(given.sessions), pa.concat_arrays([titles, labels.values])
        following, row = np.append(following, given.next_product), np.append(row, np.arange(len(labels)))
        last_has_title = np.append(last_has_title, given.last_has_title)

    scored = np.flatnonzero(reference != BLANK)
    untitled = np.diff(every.start)[scored] == 0
    counts = {
        "sessions answered from an earlier title": int(np.count_nonzero(~last_has_title[scored] & ~untitled)),
        "sessions with no viewed title": int(np.count_nonzero(untitled)),
    }
    missing = len(reference) - len(scored)
    shop = Shop(
        catalogue, titles, every.take(scored).filled(fallback), following[scored], reference[scored].astype(np.int32),
        row[scored], int(np.count_nonzero(scored >= len(read.sessions))), fallback,
    )  # fmt: skip
    return replace(shop, counts=counts, left_out={"the next item has no title": missing} if missing else {})


def _most_viewed(catalogue: Catalogue, sessions: Sessions) -> np.ndarray:
    """Per locale, and last for an unknown locale. It counts views only, so it uses no label."""
    views = np.bincount(sessions.viewed, minlength=len(catalogue.keys))
    locale = catalogue.keys % len(catalogue.locales)
    per_locale = [np.where(locale == index, views, -1).argmax() for index in range(len(catalogue.locales))]
    return np.array([*per_locale, views.argmax()], np.int32)
