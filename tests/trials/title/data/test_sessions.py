import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.search.stages import make_task
from trials.errors import InputError
from trials.reading.header import Schema
from trials.reading.table import read_table
from trials.title.data.sessions import split_items
from trials.title.data.settings import TitleSettings
from trials.title.data.shop import read_shop
from trials.title.data.synthetic import synthetic_shop

PRODUCTS = pd.DataFrame(
    {"id": ["A", "A", "B", "C"], "locale": ["DE", "JP", "DE", "DE"], "title": ["de a", "jp a", "de b", None]}
)


def as_lists(texts):
    start, ids = split_items(pa.array(texts, pa.large_string()))
    return [ids[first:end].to_pylist() for first, end in pairwise(start)]


@given(
    st.lists(st.lists(st.text("AB019-", min_size=1, max_size=10), max_size=30), max_size=5),
    st.sampled_from([np.array, list, " ".join, ", ".join, "\xa0".join, lambda ids: str(ids).replace(" ", "\u202f")]),
)
def test_prev_items_in_any_usual_form(sessions, form):
    assert as_lists([str(form(ids)) for ids in sessions]) == sessions


@pytest.mark.realdata
def test_real_m2_rows(real_data):
    path = real_data / "m2-sessions-sample.csv"
    texts = read_table(path, Schema(["prev_items"]), "utf-8").columns["prev_items"].to_arrow().to_pylist()
    assert as_lists(texts) == [re.findall(r"\w{10}", text) for text in pd.read_csv(path)["prev_items"]]
    assert len(texts) == 600
    assert any("\n" in text for text in texts)


def test_products_are_keyed_by_id_and_locale_and_missing_titles_are_counted():
    sessions = pd.DataFrame(
        {
            "prev_items": ["['A']", "['A']", "['B' 'C']", "['Z']", "['A']"],
            "next_item": list("BAAAC"),
            "locale": ["DE", "JP", "DE", "DE", "DE"],
        }
    )
    shop = read_shop(PRODUCTS, sessions, None, TitleSettings())
    assert shop.titles.take(shop.catalogue.title[shop.sessions.last]).to_pylist() == ["de a", "jp a", "de b", "de a"]
    assert shop.left_out == {"the next item has no title": 1}
    assert list(shop.counts.values()) == [1, 1]


@pytest.mark.parametrize(
    ("products", "items", "cause"),
    [
        (PRODUCTS.assign(locale="DE"), "['A']", r"\('A', 'DE'\) has two different titles"),
        (PRODUCTS, "['A' ... 'B']", "shortened"),
        (PRODUCTS, "A " * 5001, "the limit is 5,000"),
        (PRODUCTS.assign(title="word " * 501), "['A']", "the limit is 500"),
    ],
)
def test_bad_input(products, items, cause):
    with pytest.raises(InputError, match=cause):
        read_shop(
            products, pd.DataFrame({"prev_items": [items], "next_item": "B", "locale": "DE"}), None, TitleSettings()
        )


@pytest.mark.parametrize(("test", "labels"), [("sessions_test_task3", "gt_task3"), ("sessions_test", "labels_test")])
def test_given_test_files_are_the_test_split(test, labels, tmp_path):
    products, sessions = synthetic_shop(300, 60)
    products.to_parquet(tmp_path / "products_train.parquet")
    sessions[:250].to_csv(tmp_path / "sessions_train.csv", index=False)
    sessions[250:].drop(columns="next_item").to_csv(tmp_path / f"{test}.csv", index=False)
    pd.DataFrame({"title": [None, *(f"label {n}" for n in range(1, 50))]}).to_csv(
        tmp_path / f"{labels}.csv", index=False
    )
    task = make_task("title", {})
    dataset = task.load(str(tmp_path), "random")
    shop, rows = dataset.rows, task.split(dataset, "random", 0).test
    assert shop.titles.take(shop.reference[rows]).to_pylist() == [f"label {n}" for n in shop.row[rows]]
    assert (len(rows), dataset.published_as) == (49, None)
    seen = task.prepare(dataset, task.split(dataset, "random", 0)).data.train.titles
    assert len(seen.word_start) - 1 == len(shop.catalogue.titles) < len(shop.titles)
    assert len(seen.tokens) == seen.end[-1]
    refit = task.prepare(dataset, task.split(dataset, "random", 0).for_refit()).data
    assert np.count_nonzero(refit.train.titles.whole_length(refit.reference) == 2) == 49
