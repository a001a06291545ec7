"""Spreadsheets, with what their cells hide: errors, formulas that were never computed, and merged ranges."""

import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook

from trials.errors import InputError
from trials.reading.formats import Cells, check_unpacked
from trials.reading.header import HEADER_SEARCH_ROWS, Schema

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[ >/]""")


def read_workbook(path: Path, schema: Schema) -> Cells:
    """The one sheet that has the required columns."""
    may_hide_values = _has_errors_or_formulas(path)
    with CalamineWorkbook.from_path(path) as book:
        merges = path.suffix.lower() != ".ods"  # Calamine cannot read those of that format
        loaded = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names)
        sheets = {sheet.name: rows for sheet in loaded if (rows := _rows(sheet))}
    if not sheets:
        raise InputError("the file is empty.")
    tops = {name: schema.header_row(rows[:HEADER_SEARCH_ROWS]) for name, rows in sheets.items()}
    usable = [name for name, top in tops.items() if schema.is_met_by(sheets[name][top])]
    if len(usable) > 1:
        raise InputError(f"the sheets {', '.join(usable)} all have the required columns; keep one.")
    name = (usable or list(sheets))[0]
    rows, top = sheets[name], tops[name]
    positions = schema.select(rows[top])
    if may_hide_values:
        _reveal(path, name, rows, top, {at for key, at in positions.items() if not schema.only_carries(key)})
    return rows[top], {key: [_exact(row[at]) for row in rows[top + 1 :]] for key, at in positions.items()}


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """The sheet's cells from A1. A cell that is merged downwards has its value in every row."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False) if sheet.height else []
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _exact(cell: Any) -> Any:
    """A number that has lost digits is spelled so that it cannot pass for an id."""
    return f"{cell:.14E}" if isinstance(cell, float) and abs(cell) >= _EXACT_BELOW else cell


def _has_errors_or_formulas(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), path)
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/") and name.endswith(".xml")]
        return any(_ERROR_OR_FORMULA.search(archive.read(name)) for name in sheets)


def _reveal(path: Path, sheet: str, rows: list[list[Any]], top: int, columns: set[int]) -> None:
    """Calamine reads an error, and a formula with no value, as blank. Put back the first, and refuse the second."""
    import openpyxl

    with path.open("rb") as first, path.open("rb") as second:
        values, formulas = (
            openpyxl.load_workbook(file, read_only=True, data_only=file is first)[sheet].iter_rows(min_row=top + 2)
            for file in (first, second)
        )
        for row, computed, written in zip(rows[top + 1 :], values, formulas, strict=False):
            for at in [at for at in columns if row[at] == "" and at < len(computed)]:
                if computed[at].data_type == "e":
                    row[at] = computed[at].value
                elif written[at].data_type == "f" and computed[at].data_type == "n":
                    raise InputError(
                        f"cell {written[at].coordinate} holds a formula that was never computed. Open the workbook "
                        "in a spreadsheet program and save it again."
                    )
