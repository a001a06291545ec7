"""Finding the header, and matching its names to ours."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from trials.errors import InputError, some

HEADER_SEARCH_ROWS = 50


def plain(name: object) -> str:
    """`User ID `, `user-id` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


@dataclass(frozen=True)
class Schema:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # another usual header -> our name
    renamed: Mapping[str, str] = field(default_factory=dict)  # our name -> the header that the config gives

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """Our name -> its position in `header`. The config's name wins, then ours, then an alias."""
        names = [plain(cell) for cell in header]
        claimed = {plain(theirs) for theirs in self.renamed.values()}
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
        named = []
        for row in rows:
            named.append((len(self.match(row).keys() & set(self.required)), sum(map(bool, row))))
            if named[-1][0] == len(self.required):
                break
        return named.index(max(named))

    def select(self, header: Sequence[object]) -> dict[str, int]:
        """As `match`, but refuses a header that lacks a required name or repeats one that is used."""
        positions = self.match(header)
        if missing := [name for name in self.required if name not in positions]:
            wanted = [f"{name} ({self.renamed[name]!r})" if name in self.renamed else name for name in missing]
            lines = "".join(f"\n    {name}: {json.dumps('<its name in your file>')}" for name in missing)
            raise InputError(
                f"missing column {', '.join(wanted)}. It has {some(filter(None, header), 30) or 'none'}.\n"
                f"If it goes by another name, add to your config:\ninput:\n  columns:{lines}"
            )
        times = Counter(plain(cell) for cell in header)
        if twice := [header[at] for at in positions.values() if times[plain(header[at])] > 1]:
            raise InputError(f"the header has the column {some(twice)} more than once; keep one.")
        return positions
