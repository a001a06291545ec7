import ast
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def test_trials_imports_neither_ray_nor_harness():
    assert [p for p in (ROOT / "trials").rglob("*.py") if {"ray", "harness"} & set(imports(p))] == []


def test_only_the_engine_imports_ray():
    assert {p.parent.name for p in (ROOT / "harness").rglob("*.py") if "ray" in imports(p)} == {"engine"}


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("harness.tune, harness.report, harness.predict, harness.recommend, harness.articles", {"ray", "numpy"}),
        ("harness.reporting.output", {"ray", "numba", "matplotlib"}),
        ("harness.reporting.page, harness.api, harness.search.run", {"ray"}),
    ],
)
def test_heavy_libraries_are_imported_late(modules, heavy):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not heavy & set(loaded.stdout.split())
