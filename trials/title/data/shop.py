"""A data folder: its catalogue, its training sessions and, if they are given, the contest's test files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from trials.errors import InputError
from trials.reading.text import BLANK
from trials.title.data.sessions import Catalogue, Sessions, Source, read_catalogue, read_labels, read_sessions
from trials.title.data.settings import TitleSettings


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
    rows_in_files: tuple[int, int, int]  # of the products, the training sessions and the test sessions
    counts: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)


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

    scored = np.flatnonzero((reference != BLANK) & (every.locale != BLANK))
    untitled = np.diff(every.start)[scored] == 0
    counts = {
        "sessions answered from an earlier title": int(np.count_nonzero(~last_has_title[scored] & ~untitled)),
        "sessions with no viewed title": int(np.count_nonzero(untitled)),
    }
    left_out = {"the next item has no title": int(np.count_nonzero(reference == BLANK))}
    left_out["the locale has no products"] = len(reference) - len(scored) - sum(left_out.values())
    return Shop(
        catalogue, titles, every.take(scored).filled(fallback), following[scored], reference[scored].astype(np.int32),
        row[scored], int(np.count_nonzero(scored >= len(read.sessions))), fallback,
        (catalogue.rows_in_file, len(read.sessions), len(every) - len(read.sessions)), counts,
        {reason: count for reason, count in left_out.items() if count},
    )  # fmt: skip


def _most_viewed(catalogue: Catalogue, sessions: Sessions) -> np.ndarray:
    """Per locale, and last for an unknown locale. It counts views only, so it uses no label."""
    views = np.bincount(sessions.viewed, minlength=len(catalogue.keys))
    locale = catalogue.keys % len(catalogue.locales)
    per_locale = [np.where(locale == index, views, -1).argmax() for index in range(len(catalogue.locales))]
    return np.array([*per_locale, views.argmax()], np.int32)
