import io
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from harness.reporting.comparison import compare
from harness.store.files import slug
from harness.store.folder import RunFolder
from tests.helpers import HOSTILE, refused, run


def printed(fit_run, style, *flags):
    return run("report", fit_run.folder, "--format", style, *flags).out


def test_markup_in_names_stays_text_in_every_export(fit_run):
    markdown = MarkdownIt().enable("table").render(printed(fit_run, "markdown"))
    assert "<table>" in markdown
    assert "=&lt;img src=x onerror=alert(1)&gt; $x_{1}$ *b* | \\end{table} 日本語" in markdown
    latex = printed(fit_run, "latex")
    assert r"\$x\_\{1\}\$ *b* \textbar{} \textbackslash{}end\{table\}" in latex
    assert set(pd.read_csv(io.StringIO(printed(fit_run, "csv")))["dataset"]) == {"'" + HOSTILE}


@pytest.mark.parametrize(
    ("style", "mark"), [("table", "▲"), ("markdown", "▲"), ("latex", r"\uparrow"), ("csv", "better")]
)
def test_a_baseline_marks_significant_differences(fit_run, style, mark):
    assert mark not in printed(fit_run, style)
    assert any(
        mark in line and "0." in line for line in printed(fit_run, style, "--baseline", "ITEM-RATE").splitlines()
    )


def test_the_fit_page_has_every_section(fit_run):
    page = (fit_run.folder / "report.html").read_text()
    for part in ("Table 1.", "Table 2.", "Figure 2a.", "Figure 2b.", "Figure 3.", "usual size", "Learning curves"):
        assert part in page


def test_long_names_make_short_distinct_file_names():
    first, second = (slug("注文" * 40 + ending) for ending in "ab")
    assert first != second
    assert len(first) <= 120


def test_an_unknown_baseline_is_refused(fit_run):
    assert "not among the methods" in refused("report", fit_run.folder, "--baseline", "nothing")


def test_the_page_is_rebuilt_and_other_splits_stay_apart(fit_run, title_run, tmp_path):
    folder = shutil.copytree(fit_run.folder, tmp_path / "run")
    (folder / "journal.jsonl").unlink()
    out = run("report", folder, title_run.folder).out
    assert out.count("random split") == 2
    assert (folder / "comparison.html").read_text().count("<article>") == 2
    figures = list((folder / "comparison-figures").iterdir())
    assert {path.suffix for path in figures} == {".svg", ".pdf"}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures if path.suffix == ".svg")


@pytest.mark.parametrize(("which", "text"), [("fit_run", HOSTILE), ("title_run", "=<b>$x$</b>")])
def test_the_page_in_a_browser(which, text, request):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    url, trouble = (request.getfixturevalue(which).folder / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        ).new_page()
        page.on("request", lambda made: made.url.startswith((url, "data:")) or trouble.append(made.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: trouble.append(happened))
        for width in (1280, 400):
            page.set_viewport_size({"width": width, "height": 900})
            page.goto(url)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (
            page.evaluate("[...document.images].every(image => image.naturalWidth > 0) && document.images.length") > 5
        )
        assert text in page.inner_text("body")
        assert "holds" in page.locator(".verdict").all_inner_texts()
    assert trouble == []


def test_two_runs_of_one_method_keep_their_own_steps(fit_run, tmp_path):
    twin = shutil.copytree(fit_run.folder, tmp_path / "twin")
    (merged,) = compare([RunFolder.open(fit_run.folder), RunFolder.open(twin)])
    assert merged.table("trials")["trial_id"].is_unique
    assert not merged.table("steps").duplicated(["trial_id", "step"]).any()
