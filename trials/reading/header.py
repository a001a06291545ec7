"""Finding the header, and matching its names to ours."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from trials.errors import InputError, some

HEADER_SEARCH_ROWS = 50


@lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """`User ID `, `user-id` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


CARRIED = "#"  # starts the name of a column that is read only to be written out again


@dataclass(frozen=True)
class Schema:
    """The columns to read from a table.

    Attributes:
        aliases: Another usual header -> our name.
        renamed: Our name -> the header that the config gives. A name that starts with @ leaves the header
            free to be another of our columns too.
        ids: The columns that hold ids, which must not have been rounded.
        variants: Headers that mark a known export -> the schema for it.
        key: The config key under which a user renames these columns.
        carry: Read every other column too.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    ids: Sequence[str] = ()
    variants: Mapping[tuple[str, ...], "Schema"] = field(default_factory=dict)
    key: str = "columns"
    carry: bool = False

    def suited_to(self, header: Sequence[object]) -> "Schema":
        """The variant that this header is of, or else this schema."""
        names = set(map(plain, header)) if self.variants else set()
        return next((own for marks, own in self.variants.items() if set(map(plain, marks)) <= names), self)

    def is_met_by(self, header: Sequence[object]) -> bool:
        """Whether the header names every required column."""
        return set(self.suited_to(header).required) <= self.match(header).keys()

    @staticmethod
    def only_carries(name: str) -> bool:
        return name.startswith(CARRIED)

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """Our name -> its position in `header`. The config's name wins, then ours, then an alias."""
        if (variant := self.suited_to(header)) is not self:
            return variant.match(header)
        names = [plain(cell) for cell in header]
        claimed = {plain(theirs) for ours, theirs in self.renamed.items() if not ours.startswith("@")}
        positions = {}
        for ours in (*self.required, *self.optional):
            spellings = [plain(ours), *(alias for alias, name in self.aliases.items() if name == ours)]
            spellings = [spelling for spelling in spellings if spelling not in claimed]
            if ours in self.renamed:
                spellings.insert(0, plain(self.renamed[ours]))
            if found := next((spelling for spelling in spellings if spelling in names), None):
                positions[ours] = names.index(found)
        return positions

    def header_row(self, rows: Iterable[Sequence[object]]) -> int:
        """The first row that names the required columns; else the nearest miss, for `select` to refuse."""
        named: list[tuple[int, int]] = []
        for row in rows:
            if self.is_met_by(row):
                return len(named)
            named.append((len(self.match(row).keys() & set(self.suited_to(row).required)), sum(map(bool, row))))
        return named.index(max(named))

    def select(self, header: Sequence[object]) -> dict[str, int]:
        """As `match`, but refuses a header that lacks a required name or repeats one that is used."""
        positions, schema = self.match(header), self.suited_to(header)
        if missing := [name for name in schema.required if name not in positions]:
            wanted = [f"{name} ({schema.renamed[name]!r})" if name in schema.renamed else name for name in missing]
            wanted = [name.partition(" (")[0].removeprefix("@") if name.startswith("@") else name for name in wanted]
            renamable = [name for name in missing if not name.startswith("@")]
            lines = "".join(f"\n    {name}: {json.dumps('<its name in your file>')}" for name in renamable)
            how = f"\nIf it goes by another name, add to your config:\ninput:\n  {self.key}:{lines}" if lines else ""
            raise InputError(
                f"missing column {', '.join(wanted)}. It has {some(filter(None, header), 30) or 'none'}.{how}"
            )
        times = Counter(plain(cell) for cell in header)
        if twice := [header[at] for at in positions.values() if times[plain(header[at])] > 1]:
            raise InputError(f"the header has the column {some(twice)} more than once; keep one.")
        return positions | {f"{CARRIED}{at}": at for at in range(len(header) if self.carry else 0)}
