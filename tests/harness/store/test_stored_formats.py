"""Runs that a release wrote must open, whole, in every later one. Never make these archives again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from harness.api import Predictor, Recommender
from tests.helpers import run

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_run_reports_and_gives_its_own_answers(archive, tmp_path):
    """Each archive holds a run on a tiny synthetic shop, and the rows that it was trained on."""
    shutil.unpack_archive(archive, tmp_path)
    folder, rows = tmp_path / "run", pd.read_parquet(tmp_path / "rows.parquet")
    assert "this run" in run("report", folder).out
    for method, own in pd.read_parquet(folder / "predictions.parquet").groupby("method"):
        answers = Predictor(folder, method).predict(rows.iloc[own["row"]])
        if "prediction" in own:
            assert answers["next_item_prediction"].tolist() == own["prediction"].tolist()
        else:
            assert answers["p_small"].tolist() == pytest.approx(own["p_small"].tolist(), abs=1e-3)
    if (tmp_path / "advice.parquet").exists():
        expected = pd.read_parquet(tmp_path / "advice.parquet")["recommended_size"]
        assert Recommender(folder).recommend(rows)["recommended_size"].tolist() == expected.tolist()
