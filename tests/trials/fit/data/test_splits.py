import numpy as np
import pandas as pd
import pytest

from tests.helpers import prepare_fit
from trials.errors import InputError
from trials.fit.data.splits import assign_folds


def parts(frame, kind, seed=0):
    split = prepare_fit(frame, kind, seed)[1].split
    part = np.full(len(frame), -1)
    for index, rows in enumerate((split.train, split.valid, split.test)):
        part[rows] = index
    return frame.assign(part=part)


@pytest.mark.parametrize("kind", ["random", "time", "customer"])
def test_a_split_is_80_10_10_and_ignores_labels(kind, shop):
    part = parts(shop, kind)["part"]
    np.testing.assert_allclose(np.bincount(part) / len(part), [0.8, 0.1, 0.1], atol=0.002)
    assert part.equals(parts(shop.assign(fit=np.roll(shop["fit"], 1)), kind)["part"])


def test_each_kind_holds_out_what_it_says(shop):
    by_time = parts(shop, "time").groupby("part")["date"]
    assert (by_time.max().to_numpy()[:-1] <= by_time.min().to_numpy()[1:]).all()
    assert parts(shop, "customer").groupby("user_id")["part"].nunique().max() == 1
    assert not parts(shop, "random", 0).equals(parts(shop, "random", 1))


@pytest.mark.parametrize("kind", ["random", "time", "customer"])
def test_an_order_stays_whole_in_splits_and_folds(kind, shop):
    frame = shop.assign(order_id=shop["user_id"] // 2)
    prepared = prepare_fit(frame, kind)[1]
    divided = parts(frame, kind).assign(fold=assign_folds(prepared.dataset.rows, prepared.split))
    assert (divided.groupby("order_id")[["part", "fold"]].nunique() == 1).all(axis=None)


@pytest.mark.parametrize("kind", ["random", "time", "customer"])
def test_a_customers_rows_of_one_item_share_a_fold_and_unless_by_time_a_part(kind, shop):
    frame = pd.concat([shop, shop[::2]], ignore_index=True)
    prepared = prepare_fit(frame, kind)[1]
    divided = parts(frame, kind).assign(fold=assign_folds(prepared.dataset.rows, prepared.split))
    assert (
        divided.groupby(["user_id", "item_id"])[["fold"] if kind == "time" else ["part", "fold"]].nunique() == 1
    ).all(axis=None)


def test_a_class_too_small_to_split_is_refused(shop):
    frame = shop[(shop["fit"] != "small") | (shop.groupby("fit").cumcount() < 2)]
    with pytest.raises(InputError, match="'small' is too small to split"):
        prepare_fit(frame)
