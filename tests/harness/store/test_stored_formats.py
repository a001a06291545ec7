"""Runs that a release wrote must open, whole, in every later one. Never make these archives again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from harness.api import Predictor, Recommender, articles
from tests.helpers import run

pytestmark = pytest.mark.ray

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_run_reports_and_gives_its_own_answers(archive, tmp_path):
    """Each archive holds a run on a tiny synthetic shop, and the rows that it was trained on."""
    shutil.unpack_archive(archive, tmp_path)
    folder, rows = tmp_path / "run", pd.read_parquet(tmp_path / "rows.parquet")
    record = (folder / "run.json").read_bytes()
    assert "this run" in run("report", folder).out
    for method, own in pd.read_parquet(folder / "predictions.parquet").groupby("method"):
        answers = Predictor(folder, method).predict(rows.iloc[own["row"]])
        if "prediction" in own:
            assert answers["next_item_prediction"].tolist() == own["prediction"].tolist()
        else:
            assert answers["p_small"].tolist() == pytest.approx(own["p_small"].tolist(), abs=1e-3)
    if (tmp_path / "advice.parquet").exists():
        expected = pd.read_parquet(tmp_path / "advice.parquet")["recommended_size"]
        advice = Recommender(folder).recommend(rows)
        advised = advice["recommended_size"].notna().to_numpy()
        assert advice["recommended_size"][advised].tolist() == expected[advised].tolist()
        assert set(advice["reason"].dropna()) <= {"the customer's returns rule out every size"}
    assert (folder / "run.json").read_bytes() == record


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_run_of_format_1_can_be_refitted_and_keeps_its_evaluated_models(tmp_path):
    shutil.unpack_archive(next(archive for archive in ARCHIVES if "1-fit" in archive.name), tmp_path)
    folder, rows = tmp_path / "run", pd.read_parquet(tmp_path / "rows.parquet")
    before = Predictor(folder, "K-LF-ML").predict(rows)
    run("tune", "--out", folder, "--refit", "--data", tmp_path / "rows.parquet")
    assert json.loads((folder / "run.json").read_text())["format_version"] == 2
    assert Predictor(folder, "K-LF-ML").predict(rows).equals(before)
    assert "refit" in Predictor(folder, "boosted").description
    assert articles(folder)["rows"].sum() == len(rows)
