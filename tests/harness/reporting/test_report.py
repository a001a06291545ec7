import io
import json
import re
import shutil
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from harness.reporting.comparison import compare
from harness.reporting.findings import verdicts
from harness.reporting.output import build_page
from harness.store.files import slug
from harness.store.folder import RunFolder
from tests.helpers import HOSTILE, refused, run
from trials.presenting.spelling import spell

pytestmark = pytest.mark.ray


def printed(fit_run, style, *flags):
    return run("report", fit_run.folder, "--format", style, *flags).out


def test_markup_in_names_stays_text_in_every_export(fit_run):
    markdown = MarkdownIt().enable("table").render(printed(fit_run, "markdown"))
    assert "<table>" in markdown
    assert "=&lt;img src=x onerror=alert(1)&gt; $x_{1}$ *b* | \\end{table} 日本語" in markdown
    latex = printed(fit_run, "latex")
    assert r"\$x\_\{1\}\$ *b* \textbar{} \textbackslash{}end\{table\}" in latex
    assert (latex.count(r"\textbf{0."), latex.count(r"\label{tab:img-src")) == (1, 1)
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
    for part in (
        "Table 1.",
        "Table 2.",
        "Figure 2a.",
        "Figure 2b.",
        "Figure 2c.",
        "Figure 3.",
        "usual size",
        "each rung",
        "importance",
        "the right way",
        "no test of the paper",
    ):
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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


def opened(browser, path):
    """The page with everything unfolded, once it is shown to ask for nothing and to hide nothing at any width."""
    page, url, trouble = browser.new_page(), path.as_uri(), []
    page.on("request", lambda made: made.url.startswith((url, "data:")) or trouble.append(made.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: trouble.append(happened))
    page.goto(url)
    assert page.evaluate("[...document.querySelectorAll('details')].every(fold => !fold.open && (fold.open = true))")
    for width in (390, 600, 730, 1024, 1920):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        overflowing = """[...document.querySelectorAll('figure')]
            .filter(f => f.scrollWidth > f.clientWidth + 1).map(f => f.innerText)"""
        assert page.evaluate(overflowing) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for link in page.evaluate("[...document.links].map(link => link.getAttribute('href'))"):
        assert page.locator(link).count() == 1 if link.startswith("#") else (path.parent / unquote(link)).is_file()
    assert trouble == []
    return page


@pytest.mark.parametrize(
    ("which", "texts"), [("fit_run", [HOSTILE, "For the shop"]), ("title_run", ["=<b>$x$</b>", "Rule1 chose"])]
)
def test_the_page_in_a_browser_and_numbers_shown_twice_agree(which, texts, browser, fit_run, title_run, request):
    folder = request.getfixturevalue(which).folder
    page = opened(browser, folder / "report.html")
    assert all(text in page.inner_text("body") for text in texts)
    assert page.locator(".verdict").count() >= 3
    method, _, test, *_ = page.locator(".scores tr.best td").all_inner_texts()
    assert re.match(rf"{method} is best .* of {test.split()[0]}\.", page.locator(".findings li").first.inner_text())
    for row in pd.read_parquet(folder / "leaderboard.parquet").query("seed == 0").itertuples():
        fold = page.locator("details", has=page.locator(f"summary:text-is('{row.method}')"))
        if fold.count():
            assert float(fold.locator("td[data-name='chosen']").first.inner_text()) == pytest.approx(
                row.valid, abs=6e-4
            )
            shown = dict(zip(*(fold.locator(f"td:nth-child({n})").all_inner_texts() for n in (1, 2)), strict=True))
            for name, value in json.loads(row.params)[row.method].items():
                assert shown.get(name, spell(value)) == spell(value)


def test_japanese_titles_are_shown(browser, title_run):
    assert re.search("[ァ-ヶ]", opened(browser, title_run.folder / "report.html").inner_text("body"))


def test_a_merged_an_unfinished_and_a_too_small_run_in_a_browser(browser, fit_run, tmp_path):
    twin = RunFolder.open(shutil.copytree(fit_run.folder, tmp_path / "twin"))
    build_page([RunFolder.open(fit_run.folder), twin], out=tmp_path / "merged.html")
    text = opened(browser, tmp_path / "merged.html").inner_text("body")
    assert "boosted (twin)" in text
    assert "gives the same answers as the runner-up" in text

    twin.reopen()
    twin.save_record()
    lines = twin.journal_path.read_text().splitlines(keepends=True)
    twin.journal_path.write_text("".join(lines[:12]))
    shutil.rmtree(twin.path / "parts")
    build_page([twin])
    assert "In progress" in opened(browser, twin.path / "report.html").inner_text("body")

    small = shutil.copytree(fit_run.folder, tmp_path / "small")
    splits = small / "analysis" / "splits.parquet"
    pd.read_parquet(splits).assign(too_small=True).to_parquet(splits)
    build_page([RunFolder.open(small)])
    page = opened(browser, small / "report.html")
    assert "too small to say" in page.inner_text(".findings")
    assert set(page.locator(".verdict").all_inner_texts()) == {"undecided"}


def test_a_published_gain_that_the_interval_excludes_is_told_from_one_that_it_cannot_decide(fit_run):
    (comparison,) = compare([RunFolder.open(fit_run.folder)])
    undecided = next(verdict for verdict in verdicts(comparison) if verdict.outcome == "undecided")
    for gain, outcome in ((0.5, "gain ruled out"), (0, "undecided")):
        comparison.published = {undecided.better: gain, undecided.worse: 0}
        assert next(verdict for verdict in verdicts(comparison) if verdict.text == undecided.text).outcome == outcome


def test_two_runs_of_one_method_keep_their_own_steps(fit_run, tmp_path):
    twin = shutil.copytree(fit_run.folder, tmp_path / "twin")
    (merged,) = compare([RunFolder.open(fit_run.folder), RunFolder.open(twin)])
    assert merged.table("trials")["trial_id"].is_unique
    assert not merged.table("steps").duplicated(["trial_id", "step"]).any()
