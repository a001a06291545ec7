"""One look for every figure, and figures as files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib import font_manager, rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#7f7f7f", "#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#0072B2", "#D55E00", "#000000", "#882255", "#999933")
_JAPANESE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "IPAGothic")
_LONGEST_CELL = 22
_WIDTH_INCHES = 5.0


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: Figure

    def to_bytes(self, kind: str) -> bytes:
        file = io.BytesIO()
        self.figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
        return file.getvalue()


@dataclass(frozen=True)
class Grid:
    """A table for the page. A cell may be a (kept, cut) pair of texts."""

    caption: str
    header: list[str]
    rows: list[list[Any]]
    text_columns: tuple[int, ...] = (0,)
    marked_row: int | None = None
    is_prose: bool = False  # its cells are long, so it takes the page's width

    @property
    def width(self) -> int:
        """The characters that it needs across. Headers and long cells wrap."""
        columns = zip(self.header, *self.rows, strict=False)
        return sum(
            max(*map(len, name.split() or [""]), *(min(len(str(cell)), _LONGEST_CELL) for cell in cells), 0) + 2
            for name, *cells in columns
        )


@dataclass
class Section:
    """A part of the page. Its `findings` also stand at the top."""

    title: str
    remarks: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)


@contextmanager
def style() -> Iterator[None]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(name for name in _JAPANESE_FONTS if name in installed), "sans-serif"],
        "font.size": 9,
        "text.parse_math": False,  # a $ in a name is a $
        "svg.fonttype": "none",  # the browser sets the text, in any script that it has a font for
        "svg.hashsalt": "",
        "pdf.fonttype": 42,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "legend.frameon": False,
        "legend.fontsize": 8,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def plot(x_label: str, y_label: str, legend: bool = False) -> tuple[Figure, Axes]:
    """Margins are fixed: a layout engine would draw each figure twice."""
    figure = Figure((_WIDTH_INCHES, 3.4))
    axes = figure.add_axes((0.18, 0.14, 0.79, 0.68 if legend else 0.81), xlabel=x_label, ylabel=y_label)
    return figure, axes


def canvas(rows: int) -> tuple[Figure, Axes]:
    """A bare surface for so many rows of small plots."""
    figure = Figure((_WIDTH_INCHES, 1.15 * rows + 0.1))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    return figure, axes


def legend_above(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(-0.2, 1.01), ncols=4, columnspacing=1, handlelength=1.2)


def colour_of(method: str, methods: list[str]) -> str:
    return COLOURS[methods.index(method) % len(COLOURS)]
