"""Dates, read only when a split by time or a return window needs them."""

import numpy as np
import pandas as pd

from trials.errors import InputError
from trials.reading.text import Text

_HOW = '\nGive the format in your config:\ninput:\n  date_format: "%d/%m/%Y"  # or "%m/%d/%Y"'


def parse_dates(column: Text, date_format: str | None) -> np.ndarray:
    """Days since 1970 for each row; NaN where blank."""
    texts = pd.Series(column.values.to_pylist(), dtype="str")
    try:
        if date_format:
            dates = pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")
        else:
            dates = _recognise(texts)
    except ValueError as error:
        raise InputError(f"the dates cannot be read: {error}{_HOW}") from None
    if (unread := dates.isna() & (column.counts() > 0)).any():
        raise InputError(f"the date {texts[unread].iloc[0]!r} cannot be read.{_HOW}")
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return column.spread(days.to_numpy(np.float64), np.nan)


def _recognise(texts: pd.Series) -> pd.Series:
    if len(short := texts[texts.str.contains(r"(?:^|\s)\d\d?[./-] ?\d\d?[./-] ?\d\d(?:$|\D)")]):
        raise ValueError(f"it is ambiguous which part of {short.iloc[0]!r} is the year.")
    parts = texts.str.extract(r"(?:^|\s)(\d\d?)[./-] ?(\d\d?)[./-] ?\d{4}").dropna().astype(int)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if len(parts) and day_first == month_first:
        raise ValueError(f"it is ambiguous whether the day or the month comes first in {texts[parts.index[0]]!r}.")
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    others = texts[dates.isna() & texts.str.contains(r"\d.*\D.*\d")]  # a bare number is no date
    return dates.fillna(pd.to_datetime(others, format="mixed", dayfirst=day_first, utc=True, errors="coerce"))
