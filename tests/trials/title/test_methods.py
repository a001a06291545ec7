"""What every title method must do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.search.stages import make_task
from harness.store import files
from tests.helpers import trained

METHODS = ["Baseline", "Rule1+2", "learned-cut", "consensus"]


@pytest.fixture(scope="module")
def task():
    return make_task("title", {})


@pytest.fixture(scope="module")
def demo(task):
    dataset = task.load("demo", "random")
    return task.prepare(dataset, task.split(dataset, "random", 0))


@pytest.mark.parametrize("name", METHODS)
def test_a_saved_model_answers_every_row(name, task, demo, tmp_path):
    method = trained("title", name, demo.data, steps=100 if name in METHODS[:2] else None)
    files.write_model(tmp_path / "model.npz", method.export())
    model = files.read_model(tmp_path / "model.npz")
    rows = pd.DataFrame(
        {"prev_items": ["['B000000003']", "['B000000003' 'new']", "['new']", None], "locale": ["UK", "UK", "DE", "XX"]}
    )
    answers = task.answer(demo.encoder, type(method), model, rows)
    assert answers["next_item_prediction"].str.len().gt(0).tolist() == [True, True, True, False]
    assert answers["basis"].cat.codes.tolist() == [2, 1, 0, 3]
    assert task.answer(demo.encoder, type(method), model, rows[:0]).empty


@pytest.mark.parametrize("name", METHODS[2:])
def test_it_beats_the_baseline_without_the_test_labels(name, task, demo):
    shop, test = demo.dataset.rows, demo.split.test
    reference, following = shop.reference.copy(), shop.next_product.copy()
    reference[test], following[test] = np.roll(reference[test], 1), np.roll(following[test], 1)
    changed = make_task("title", {}).prepare(  # a new task, which has kept nothing of the first labels
        replace(demo.dataset, rows=replace(shop, reference=reference, next_product=following)), demo.split
    )

    def evaluated(stage, prepared):
        method = trained("title", stage, prepared.data)
        np.testing.assert_array_equal(prepared.data.rule_table.sums, demo.data.rule_table.sums)
        return task.evaluate(prepared, type(method), method.export())

    assert evaluated(name, demo).predictions["prediction"].equals(evaluated(name, changed).predictions["prediction"])
    assert evaluated(name, demo).score > 1.1 * evaluated("Baseline", demo).score
