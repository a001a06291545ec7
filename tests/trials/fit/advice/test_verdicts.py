import numpy as np
import pandas as pd
import pytest

from trials.fit.advice.verdicts import FLAGS, Verdicts, count_articles
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import read_transactions

USUAL = [0.12, 0.76, 0.12]


def judged(frame):
    return Verdicts(count_articles(read_transactions(frame, FitSettings()).transactions)).table()


def orders(shares, counts, seed=0):
    random = np.random.default_rng(seed)
    fit = np.concatenate(
        [random.choice(["small", "fit", "large"], n, p=p) for p, n in zip(shares, counts, strict=True)]
    )
    return pd.DataFrame({"item_id": np.repeat(range(len(counts)), counts), "size": 8, "fit": fit}).assign(
        user_id=range(len(fit))
    )


def test_planted_articles_get_their_verdicts_worst_first():
    planted = [[0.6, 0.38, 0.02], [0.02, 0.58, 0.4], [0.33, 0.34, 0.33], USUAL, [1, 0, 0]]
    table = judged(orders(planted + [USUAL] * 60, [200, 200, 200, 200, 1] + [80] * 60))
    by_item = table.set_index(table["item_id"].astype(int))
    assert by_item["verdict"][range(5)].tolist() == [
        "runs small",
        "runs large",
        "inconsistent",
        "true to size",
        "too few",
    ]
    assert table["item_id"][:3].tolist() == ["0", "1", "2"]
    assert by_item.loc[0, "small_low"] < by_item.loc[0, "small_high"] < 0.7
    assert by_item.loc[0, "small_low"] > 0.35  # drawn towards the shop's 0.1, but far from it
    assert "size up" in by_item.loc[0, "tell_shoppers"]
    assert (table["rows"] == table[["small", "fit", "large", "returned"]].sum(axis=1)).all()


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("seed", range(3))
def test_where_all_items_are_alike_hardly_any_is_flagged(seed, copies):
    frame = orders([USUAL] * 1000, np.random.default_rng(seed).geometric(0.04, 1000), seed)
    assert judged(pd.concat([frame] * copies))["verdict"].isin(FLAGS).mean() <= 0.01


@pytest.mark.realdata
def test_flags_from_earlier_rows_hold_for_later_ones(real_data):
    shop = pd.read_parquet(real_data / "renttherunway.parquet").astype({"item_id": str})
    shop = shop.iloc[np.argsort(pd.to_datetime(shop["review_date"], format="mixed"), kind="stable")]
    table, later = judged(shop[: int(0.8 * len(shop))]), shop[int(0.8 * len(shop)) :]
    flagged = {label: table.loc[table["verdict"] == f"runs {label}", "item_id"] for label in ("small", "large")}
    lifts = [
        (later.loc[later["item_id"].isin(items), "fit"] == label).mean() / (later["fit"] == label).mean()
        for label, items in flagged.items()
    ]
    assert sum(map(len, flagged.values())) >= 700
    assert min(lifts) >= 2.8
