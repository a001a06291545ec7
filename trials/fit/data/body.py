"""Body measures in any usual spelling, as centimetres and kilograms. An impossible value is missing."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from math import nan

import numpy as np
import pyarrow as pa

from trials.errors import InputError
from trials.fit.data.settings import MEASURES
from trials.reading.header import plain
from trials.reading.table import Table
from trials.reading.text import BLANK, MISSING, Text

GROWS_WITH_SIZE = (*MEASURES, "band", "cup", "shoe_size")

_FEWEST_TO_STOP = 3  # unread values; one shopper's typo is no reason to refuse a request
_POSSIBLE = {
    "height": (50, 230),
    "weight": (3, 300),
    "bust": (55, 200),
    "waist": (45, 200),
    "hips": (60, 220),
    "band": (24, 60),
    "shoe_size": (1, 55),
    "age": (1, 100),
}
_LENGTHS = {"cm": 1.0, "m": 100.0, "in": 2.54}
_WEIGHTS = {"kg": 1.0, "lb": 0.45359237}
_UNIT_SPELLINGS = {
    "cm": r"cms?|centimet(?:er|re)s?",
    "m": r"m|met(?:er|re)s?",
    "in": r"in|inch|inches|\"|''|”|″",
    "kg": r"kgs?|kilos?|kilograms?",
    "lb": r"lbs?|pounds?",
}
_NUMBER = r"\d+(?:[.,]\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})(?: ?[-–] ?({_NUMBER}))? ?(\D*?)\.?")
_FEET = re.compile(rf"({_NUMBER}) ?(?:ft\.?|feet|foot|['’′]) ?(?:({_NUMBER}) ?(?:{_UNIT_SPELLINGS['in']})?\.?)?")
_METRES_AND_CM = re.compile(r"([12]) ?m ?(\d\d) ?(?:cm)?")
_STONES = re.compile(rf"({_NUMBER}) ?(?:st|stones?) ?(?:({_NUMBER}) ?(?:lbs?)?)?")
_CUPS = {"aa": 0.0, "d+": 4.5, "dd": 5.0, "ddd": 6.0, "dddd": 7.0} | {
    letter: float(rank) for rank, letter in enumerate("abcdefghijklmn", 1)
}
_CUPS |= {2 * letter: _CUPS[letter] + 0.5 for letter in "fghjk"}  # the UK's steps between letters

UNIT_HEADERS = {
    f"{measure}_{unit}": measure
    for measure in MEASURES
    for unit in (("kg", "lb", "lbs") if measure == "weight" else ("cm", "m", "in", "inches"))
}


def _number(text: str | None) -> float:
    return float(text.replace(",", ".")) if text else 0.0


def _possible(name: str, value: float) -> float:
    low, high = _POSSIBLE[name]
    return value if low <= value <= high else nan


def _unit(spelling: str) -> str | None:
    return next((unit for unit, known in _UNIT_SPELLINGS.items() if re.fullmatch(known, spelling)), None)


def _quantity(text: str) -> tuple[float, str]:
    """The amount, and the unit as it is spelled ("" for a bare number). A range gives its middle."""
    text = " ".join(text.casefold().split())
    if found := _FEET.fullmatch(text):
        return 12 * _number(found[1]) + _number(found[2]), "in"
    if found := _METRES_AND_CM.fullmatch(text):
        return 100 * _number(found[1]) + _number(found[2]), "cm"
    if found := _STONES.fullmatch(text):
        return 14 * _number(found[1]) + _number(found[2]), "lb"
    if (found := _QUANTITY.fullmatch(text)) and _number(found[1]) <= _number(found[2] or found[1]):  # 5-3 is no range
        return (_number(found[1]) + _number(found[2] or found[1])) / 2, found[3]
    return nan, "?"


def parse_measure(name: str, text: str, bare_unit: str | None = None) -> float:
    amount, spelling = _quantity(text)
    unit = _unit(spelling) if spelling else bare_unit
    return _possible(name, amount * (_WEIGHTS if name == "weight" else _LENGTHS).get(unit or "", nan))


def parse_band(text: str) -> float:
    """The 34 of `34d`. A European band, 75B, is converted."""
    found = re.match(_NUMBER, text)
    band = _number(found[0]) if found else nan
    return _possible("band", 34 + (band - 75) / 2.5 if band >= 60 else band)


def parse_cup(text: str) -> float:
    """The rank of the cup in `34d`, `dd/e` or `d+`."""
    return _CUPS.get(re.sub(rf"^{_NUMBER}|/.*| ", "", text.casefold()), nan)


def _parse_count(name: str, text: str) -> float:
    return _possible(name, _quantity(text)[0])


_UNITLESS: dict[str, tuple[Callable[[str], float], tuple[str, ...]]] = {
    "band": (parse_band, ("bust_size", "bra_size")),
    "cup": (parse_cup, ("bust_size", "bra_size", "cup_size")),
    "shoe_size": (partial(_parse_count, "shoe_size"), ("shoe_size",)),
    "age": (partial(_parse_count, "age"), ("age",)),
}


def _bare_number(text: str) -> float:
    amount, spelling = _quantity(text)
    return amount if amount and not spelling else nan


def _bare_unit(name: str, column: Text, header: str, units: Mapping[str, str]) -> str | None:
    """The header's unit, or the config's, or the only one in which the bare numbers are a body's."""
    if plain(header) in UNIT_HEADERS:
        return _unit(plain(header).rpartition("_")[2])
    if name in units:
        return units[name]
    bare = column.parse(_bare_number)
    bare = bare[~np.isnan(bare)]
    if not len(bare):
        return None
    typical = float(np.median(bare))
    # Adults' ranges: with children's, 64 could be a height in either unit.
    low, high = (120, 215) if name == "height" else (55, 150)
    fitting = [unit for unit, factor in _LENGTHS.items() if low <= typical * factor <= high]
    if name != "weight" and len(fitting) == 1:
        return fitting[0]
    example = "kg  # or lb" if name == "weight" else "cm  # or in"
    raise InputError(
        f"{header} holds bare numbers such as {typical:g}, and their unit is unclear. Write the unit in the "
        f"header ({name}_{example[:2]}) or in each value, or add to your config:\n"
        f"input:\n  units:\n    {name}: {example}"
    )


def _bra_sizes(bust: Text) -> Text:
    """Asked for their bust, many people give `34D`."""
    texts = [text * bool(np.isfinite(parse_band(text) + parse_cup(text))) for text in bust.values.to_pylist()]
    return bust.rewritten(pa.array(texts, pa.large_string()))


def _is_placeholder(text: str) -> bool:
    return text.casefold() in MISSING or _quantity(text)[0] == 0


def _unread(name: str, header: str, column: Text, is_read: np.ndarray) -> list[str]:
    """A note on the column's values that were not read, if any. If they are most of it, an error."""
    given = column.spread(np.array([not _is_placeholder(text) for text in column.values.to_pylist()], bool), False)
    if not (count := np.count_nonzero(unread := given & ~is_read)):
        return []
    example = column.values[np.bincount(column.codes[unread]).argmax()].as_py()
    note = f"{count:,} of the {given.sum():,} values of {header} cannot be read or are impossible, such as {example!r}"
    if count > given.sum() / 2 and count >= _FEWEST_TO_STOP:
        raise InputError(
            f"{note}. Write them as docs/your-data.md shows, check their unit, or leave the column out:\n"
            f"input:\n  columns:\n    {name}: null"
        )
    return [f"{note}; they count as missing."]


def parse_body(table: Table, units: Mapping[str, str]) -> tuple[dict[str, np.ndarray], dict[str, str], list[str]]:
    """The table's measures, the unit that each one's bare numbers were read in, and notes on unread values."""
    columns = dict(table.columns)
    numbers, bare_units, is_read = {}, {}, {}
    if "bust" in columns and (bra_sizes := _bra_sizes(columns["bust"])).counts().any():
        columns.setdefault("bust_size", bra_sizes)
        is_read["bust"] = bra_sizes.codes != BLANK
    for name in MEASURES:
        if name in columns:
            if unit := _bare_unit(name, columns[name], table.headers[name], units):
                bare_units[name] = unit
            numbers[name] = columns[name].parse(partial(parse_measure, name, bare_unit=unit))
            is_read[name] = is_read.get(name, False) | ~np.isnan(numbers[name])
    for name, (parser, sources) in _UNITLESS.items():
        if parsed := {source: columns[source].parse(parser) for source in sources if source in columns}:
            numbers[name] = np.fmax.reduce(list(parsed.values()))
            is_read |= {source: is_read.get(source, False) | ~np.isnan(values) for source, values in parsed.items()}
    unread = [name for name, read in is_read.items() if name in table.headers and not read.all()]
    notes = [note for name in unread for note in _unread(name, table.headers[name], columns[name], is_read[name])]
    return numbers, bare_units, notes
