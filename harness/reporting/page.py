"""report.html: one file, with no script and nothing to fetch."""

import base64
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote

import jinja2
import markupsafe
import pandas as pd
import yaml

from harness.reporting import search_sections
from harness.reporting.comparison import Comparison
from harness.reporting.findings import findings, verdicts
from harness.reporting.significance import LEVEL
from harness.reporting.table2 import Table2
from harness.store import files
from harness.tasks import entry_of
from trials.presenting.drawing import Grid, Picture, Section, style
from trials.presenting.spelling import spell

_ROOMS = (30, 36, 42, 50, 60, 72, 86, 104, 125, 1000)  # widths of tables, in characters, that the style sheet knows


class Figures:
    """Saves pictures in a folder beside the page, and keeps each one's image and links for it."""

    def __init__(self, page: Path) -> None:
        self.folder = page.with_name("figures" if page.name == "report.html" else f"{page.stem}-figures")
        self.images: dict[int, str] = {}
        self.links: dict[int, list[tuple[str, str]]] = {}

    def save(self, sections: list[Section], prefix: str, kinds: tuple[str, ...]) -> None:
        for picture in (picture for section in sections for picture in section.pictures):
            for kind in kinds:
                name, content = (
                    f"{files.slug(f'{prefix}-{picture.name}'.replace(' ', '-'))}.{kind}",
                    picture.to_bytes(kind),
                )
                with files.replacing(self.folder / name) as file:
                    file.write(content)
                self.links.setdefault(id(picture), []).append((kind, quote(f"{self.folder.name}/{name}")))
                if kind == "svg":
                    self.images[id(picture)] = base64.b64encode(content).decode()

    def image_of(self, picture: Picture) -> str:
        return self.images[id(picture)]

    def links_of(self, picture: Picture) -> list[tuple[str, str]]:
        return self.links[id(picture)]


def write_page(comparisons: list[Comparison], tables: list[Table2], out: Path) -> None:
    """Write the page, and its figures beside it: all as SVG, and the task's as PDF too."""
    figures, parts = Figures(out), []
    with style():
        for number, (comparison, table) in enumerate(zip(comparisons, tables, strict=True), 1):
            parts.append(part := _part(comparison, table))
            prefix = comparison.dataset["name"] + (f"-{number}" if len(comparisons) > 1 else "")
            figures.save(part["sections"], prefix, ("svg", "pdf"))
            figures.save(part["searches"], prefix, ("svg",))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "spell": spell,
        "image": figures.image_of,
        "links": figures.links_of,
        "room": lambda width: next((room for room in _ROOMS if room >= width), _ROOMS[-1]),
        "code": lambda text: markupsafe.Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(markupsafe.escape(text)))),
        "yaml": lambda value: yaml.safe_dump(
            value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
        ),
    }
    files.write_text(out, environment.get_template("report.html").render(parts=parts, level=1 - LEVEL, rooms=_ROOMS))


def _part(comparison: Comparison, table: Table2) -> dict[str, Any]:
    """All that the page says of one comparison."""
    entry = entry_of(comparison.config["task"])
    sections: list[Section] = resolve_name(entry.sections)(comparison) if entry.sections else []
    return {
        "comparison": comparison,
        "findings": [*findings(comparison), *(finding for section in sections for finding in section.findings)],
        "scores": _scores(comparison, table),
        "verdicts": verdicts(comparison),
        "sections": sections,
        "searches": search_sections.sections(comparison),
        "next_steps": entry.next_steps if comparison.dataset["synthetic"] else {},
    }


def _scores(comparison: Comparison, table: Table2) -> list[Grid]:
    """Table 2 with a row per method, which suits any width, and its columns of improvements."""
    methods = comparison.methods
    if not methods:
        return []
    names, *columns = zip(table.header, *table.rows, strict=True)
    rows = [[method, comparison.origin(method), *column[1:]] for method, column in zip(methods, columns, strict=False)]
    best = comparison.best(methods)
    caption = (
        "Table 2. Test "
        f"{comparison.paper.metric}{', mean ± sd over seeds' if comparison.config['seeds'] > 1 else ''}. The "
        "marked method is best on validation rows. Trials and seconds are per seed, and include stages that "
        "methods share. "
    )
    caption += " ".join(note for note in table.notes if note not in comparison.warnings())
    marked = None if comparison.too_small else methods.index(best or "")
    grids = [Grid(caption, ["method", "whose", *names[1:]], rows, (0, 1), marked)]
    if improvements := columns[len(methods) :]:
        shown = 3 if pd.notna(table.tidy["paper"]).any() else 2
        grids.append(
            Grid("Its improvements.", ["", *names[1:shown]], [list(column[:shown]) for column in improvements])
        )
    return grids
