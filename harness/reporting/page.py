"""report.html: one file, with no script and nothing to fetch."""

import base64
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import jinja2
import yaml

from harness.reporting import search_sections
from harness.reporting.comparison import Comparison
from harness.reporting.significance import LEVEL
from harness.reporting.table2 import Table2
from harness.store import files
from harness.tasks import entry_of
from trials.presenting.drawing import Picture, Section, style
from trials.presenting.spelling import spell


def _task_sections(comparison: Comparison) -> list[Section]:
    path = entry_of(comparison.config["task"]).sections
    return resolve_name(path)(comparison) if path else []


def write_page(comparisons: list[Comparison], tables: list[Table2], out: Path) -> None:
    """Figures go into a folder beside the page as SVG, and the paper's figures as PDF too."""
    figures = out.with_name("figures" if out.name == "report.html" else f"{out.stem}-figures")
    images: dict[int, str] = {}

    def save(sections: list[Section], prefix: str, *kinds: str) -> list[Section]:
        for picture in (picture for section in sections for picture in section.pictures):
            for kind in kinds:
                content = picture.to_bytes(kind)
                with files.replacing(
                    figures / f"{files.slug(f'{prefix}-{picture.name}'.replace(' ', '-'))}.{kind}"
                ) as file:
                    file.write(content)
                if kind == "svg":
                    images[id(picture)] = base64.b64encode(content).decode()
        return sections

    def image_of(picture: Picture) -> str:
        return images[id(picture)]

    parts: list[dict[str, Any]] = []
    with style():
        for number, (comparison, table) in enumerate(zip(comparisons, tables, strict=True), 1):
            part: dict[str, Any] = {"comparison": comparison, "table": table}
            if comparison.methods:
                prefix = comparison.dataset["name"] + f"-{number}" * (len(comparisons) > 1)
                stages = [section for member in comparison.members for section in search_sections.stages(member)]
                part["sections"] = save(_task_sections(comparison), prefix, "svg", "pdf")
                part["sections"] += save([search_sections.overview(comparison)], prefix, "svg", "pdf")
                part["stages"] = save(stages, prefix, "svg")
            parts.append(part)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "spell": spell,
        "image": image_of,
        "yaml": lambda value: yaml.safe_dump(
            value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
        ),
    }
    files.write_text(out, environment.get_template("report.html").render(parts=parts, level=1 - LEVEL))
