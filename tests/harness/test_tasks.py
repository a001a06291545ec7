import re
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT, run


@pytest.mark.ray
def test_a_third_task_is_searched_reported_and_used_with_no_edit_to_the_harness(tmp_path):
    (package := tmp_path / "toy-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[harness.tasks]\ntoy = toy:ENTRY\n")
    installed = {"PYTHONPATH": f"{ROOT}:{tmp_path}:{Path(__file__).with_name('toy_task')}"}
    command = run("tune", "--task", "toy", "--split", "halves", "--out", tmp_path / "run", env=installed)
    assert "test negative error, halves split" in command.out
    assert pd.read_parquet(tmp_path / "run" / "leaderboard.parquet")["test"].tolist() == [-74.5, 0]
    assert "It ranked 2 methods." in (tmp_path / "run" / "report.html").read_text()
    (tmp_path / "in.csv").write_text("x\n21\n")
    run("predict", tmp_path / "run", "--data", tmp_path / "in.csv", "--out", tmp_path / "out.csv", env=installed)
    assert (tmp_path / "out.csv").read_text().split() == ["guess", "42"]


def test_only_the_registry_imports_a_task():
    naming = [
        path.name for path in (ROOT / "harness").rglob("*.py") if re.search(r"trials\.(fit|title)\b", path.read_text())
    ]
    assert naming == ["tasks.py"]
