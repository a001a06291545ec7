"""One size as a shop writes it: which scale it is on, and where (the paper's section 4)."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

NUMBERS, LETTERS, YOUTH, AGES, ONE_SIZE = "numbers", "letters", "youth letters", "ages", "one size"
TWO_MEASURES = "two measures"
PAIRS = "pairs"  # such as 32/34: a range, or a waist and a length, as the item's other sizes show

NO_SIZE = ("unsized", "no size", "default title")

# Letters sit near the US dress sizes that they stand for, so that items on both scales are comparable.
MEDIUM, LETTER_STEP = 10.0, 4.0
_PLUS_LETTER, _PLUS_NUMBER = 3.0, 0.75  # how far 1X lies above XL, and 14W above 14
_WORDS = {"small": "s", "medium": "m", "large": "l", "extra": "x"}
_FRACTIONS = {"½": 1 / 2, "1/2": 1 / 2, "+": 1 / 2, "⅓": 1 / 3, "1/3": 1 / 3, "⅔": 2 / 3, "2/3": 2 / 3}
_SYSTEMS = {
    "UK": "uk|british", "EU": "eur?|european", "US": "usa?|american", "IT": "it|italian", "FR": "fr|french",
    "DE": "de|german", "AU": "aus?|australian", "JP": "jp|japanese",
}  # fmt: skip
_MONTHS, _YEARS = "m|mo|mos|mths?|months?", "t|y|yrs?|years?"
_LENGTH_WORDS = "petite|short|reg|regular|long|tall"
_CUPS = "aa|[a-k]|([d-k])\\2{1,3}"
_WAISTS, _LEG_LENGTHS = range(22, 61), range(26, 41)


class Size(NamedTuple):
    """Sizes on one scale are ordered by `place`. `second` is a length or a cup, which makes no larger size."""

    scale: str
    place: float
    second: str = ""


def spelling(label: str) -> str:
    """A label in one letter case, with single spaces."""
    return " ".join(label.casefold().split())


def _number(text: str) -> Size | None:
    if re.fullmatch("0+", text):
        return Size(NUMBERS, 1.0 - len(text))  # 00 comes before 0
    if re.fullmatch(r"\d{4}", text) and int(text[:2]) in _WAISTS and int(text[2:]) in _LEG_LENGTHS:
        return Size(TWO_MEASURES, float(text[:2]), text[2:])
    if found := re.fullmatch(r"(\d{1,6}(?:[.,]\d+)?)(?: ?cm)?", text):
        return Size(NUMBERS, float(found[1].replace(",", ".")))
    if found := re.fullmatch(r"(\d{1,6})(?: ?([½⅓⅔+])|[ -](1/2|1/3|2/3))", text):
        return Size(NUMBERS, int(found[1]) + _FRACTIONS[found[2] or found[3]])
    if found := re.fullmatch(r"(\d\d) ?w", text):
        return Size(NUMBERS, int(found[1]) + _PLUS_NUMBER)
    if found := re.fullmatch(r"(\d{1,3}) ?[-–/] ?(\d{1,3})(?: ?cm)?", text):
        return Size(PAIRS, float(found[1]), found[2])
    return None


def _letter_place(letters: str) -> float | None:
    if letters == "m":
        return MEDIUM
    if found := re.fullmatch(r"(?:([1-9])x|(x{0,9}))([sl])", letters):
        steps = 1 + (int(found[1]) if found[1] else len(found[2]))
        return MEDIUM + LETTER_STEP * (steps if found[3] == "l" else -steps)
    if found := re.fullmatch(r"(\d)x", letters):
        return MEDIUM + LETTER_STEP * (1 + int(found[1])) + _PLUS_LETTER
    return None


def _letters(text: str) -> Size | None:
    shortened = re.sub("|".join(_WORDS), lambda word: _WORDS[word[0]], re.sub(r"[ _]", "", text))
    if re.sub("[-/]", "", shortened) in ("onesize", "os", "onesizefitsall", "osfa", "1size"):
        return Size(ONE_SIZE, MEDIUM)
    if (place := _letter_place(shortened.replace("-", ""))) is not None:
        return Size(LETTERS, place)
    parts = re.split("[-–/]", shortened, maxsplit=1)
    first, last = _letter_place("xs" if parts[0] == "p" else parts[0]), _letter_place(parts[-1])  # P/S: petite
    return Size(LETTERS, (first + last) / 2) if first is not None and last is not None else None


def _age(text: str) -> Size | None:
    if text in ("nb", "newborn"):
        return Size(AGES, 0.0)
    found = re.fullmatch(rf"(\d\d?)(?: ?(?:{_MONTHS}|{_YEARS})? ?[-–/] ?(\d\d?))? ?(?:({_MONTHS})|{_YEARS})", text)
    if not found:
        return None
    middle = (int(found[1]) + int(found[2] or found[1])) / 2
    return Size(AGES, middle / 12 if found[3] else middle)


def _two_measures(text: str) -> Size | None:
    length = r"(?:l ?(\d\d)|(\d\d) ?l?)"
    if found := re.fullmatch(rf"(?:w ?(\d\d)|(\d\d) ?w?)(?: ?[x×/-] ?| |(?<=w)|(?=l)){length}|w ?(\d\d)", text):
        return Size(TWO_MEASURES, float(found[1] or found[2] or found[5]), found[3] or found[4] or "")
    if found := re.fullmatch(rf"(\d{{2,3}}) ?(?:{_CUPS}|[srl])", text):
        return Size(TWO_MEASURES, float(found[1]), text[len(found[1]) :].strip())
    return None


def _qualified(text: str) -> Size | None:
    """A size with a word beside it: its system, `youth`, or a length."""
    if (found := re.fullmatch(r"(?:youth|kids?|boys?|girls?|y)['’]?s? ?(.+)", text)) and (size := _letters(found[1])):
        return size._replace(scale=YOUTH)
    if (found := re.fullmatch(rf"(.+?)[ /-]+({_LENGTH_WORDS})", text)) and (size := _plain(found[1])):
        return size._replace(second=found[2])
    for name, spellings in _SYSTEMS.items():  # of `UK 10 / EU 38`, the first counts
        found = re.fullmatch(
            rf"(?:(?:{spellings}) ?(?:size )?([^a-z(]+?)|([^a-z(]+?) ?(?:{spellings}))(?: ?[/(|] ?.*[a-z].*)?", text
        )
        if found and (size := _number(found[1] or found[2])):
            return Size(name, middle_of(size))
    return _plain(text.removeprefix("size "))


def _plain(text: str) -> Size | None:
    readers: tuple[Callable[[str], Size | None], ...] = (_number, _letters, _age, _two_measures)
    return next(filter(None, (read(text) for read in readers)), None)


def middle_of(size: Size) -> float:
    """The place of a number, or of a pair that is a range."""
    return (size.place + float(size.second)) / 2 if size.scale == PAIRS else size.place


@lru_cache(maxsize=1 << 16)
def parse_size(label: str) -> Size | None:
    """Read a size of any kind that docs/your-data.md lists; None for anything else."""
    text = spelling(label)
    return _plain(text) or _qualified(text)
