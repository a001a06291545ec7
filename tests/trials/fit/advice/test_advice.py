import json

import numpy as np
import pandas as pd
import pytest

from tests.helpers import prepare_fit
from trials.fit.advice.adviser import Adviser
from trials.fit.advice.logit import Examples, fit_weights
from trials.fit.data.settings import FitSettings
from trials.fit.data.synthetic import synthetic_shop

LETTERS = ["xxs", "xs", "S", "M", "L", "XL", "2XL", "3XL", "4XL", "5XL"]


def adviser_for(frame, **settings):
    task, prepared = prepare_fit(frame, **settings)
    return Adviser(task.companions(prepared.dataset, prepared.split)["size-advice"](), task.settings)


def tables_for(frame):
    task, prepared = prepare_fit(frame)
    return task.analysis(prepared)(prepared.data).tables


def accuracy(tables, adviser="advice"):
    return tables["size_advice"].query("customers == 'all'").set_index("adviser")["accuracy"][adviser]


@pytest.fixture(scope="module")
def adviser(shop):
    return adviser_for(shop)


@pytest.mark.parametrize("customer", [None, 3, 700])
@pytest.mark.parametrize("height", [None, 155, 180])
def test_a_heavier_customer_is_never_sent_to_a_smaller_size(adviser, customer, height):
    rows = pd.MultiIndex.from_product([range(40), range(40, 110, 2)], names=["item_id", "weight_kg"]).to_frame(
        index=False
    )
    advice = adviser.recommend(rows.assign(user_id=customer, height_cm=height)).dropna(subset="recommended_size")
    by_item = advice.astype({"recommended_size": int}).groupby("item_id")["recommended_size"]
    assert by_item.is_monotonic_increasing.all()
    assert (by_item.last() > by_item.first()).mean() > 0.8


def test_a_returned_size_is_never_advised_again(adviser, shop):
    returned = shop[shop["fit"] != "fit"]
    advice = adviser.recommend(returned)
    size, small = pd.to_numeric(advice["recommended_size"]), advice["fit"] == "small"
    assert not ((size <= advice["size"]) & small).any()
    assert not ((size >= advice["size"]) & ~small).any()
    assert size.notna().mean() > 0.8
    assert (size.isna() == advice["reason"].notna()).all()


def test_it_says_why_it_gives_no_advice(shop):
    one_size = pd.DataFrame(
        {"user_id": shop.query("size == 2")["user_id"].unique()[:12], "item_id": 99, "size": 2, "fit": "fit"}
    )
    one_size.loc[0, "fit"] = "small"
    requests = [(None, 99, 95), (None, 99, 49), (one_size["user_id"][0], 99, 49), (None, 0, None), (None, 1234, 60)]
    frame = pd.DataFrame(requests, columns=["user_id", "item_id", "weight_kg"])
    advice = adviser_for(pd.concat([shop, one_size])).recommend(frame)
    assert advice["reason"].fillna("").tolist() == [
        "no size on offer is likely to fit", "", "the customer's returns rule out every size",
        "nothing is known of the shopper", "unknown item",
    ]  # fmt: skip
    assert advice["probability"][1] < 0.95
    assert (
        advice["probability"].isna().tolist()
        == advice["recommended_size"].isna().tolist()
        == [True, False, True, True, True]
    )


def test_advice_is_in_the_shops_spelling_beside_the_inputs_columns(shop):
    lettered = shop.assign(size=np.take(LETTERS, shop["size"] // 2))
    advice = adviser_for(lettered).recommend(
        pd.DataFrame({"Line": [7], "item_id": "0", "weight": "130 lb", "reason": "mine"})
    )
    assert list(advice)[:7] == [
        "Line",
        "item_id",
        "weight",
        "input_reason",
        "recommended_size",
        "probability",
        "reason",
    ]
    probabilities = json.loads(advice["size_probabilities"][0])
    assert list(probabilities) == LETTERS
    assert 0.9 < sum(probabilities.values()) < 1
    assert probabilities[advice["recommended_size"][0]] == pytest.approx(advice["probability"][0], abs=1e-5)


def test_the_second_measure_is_the_customers_own(shop):
    jeans = shop.assign(
        size="W" + (26 + shop["size"]).astype(str) + " L" + (30 + 2 * (shop["user_id"] % 3)).astype(str)
    )
    advice = (
        adviser_for(jeans)
        .recommend(jeans.query("fit == 'fit' and item_id < 3 and 6 <= true_gap + 8 <= 10"))
        .dropna(subset="probability")
    )
    assert (advice["recommended_size"].str[-3:] == advice["size"].str[-3:]).mean() > 0.9


def test_on_held_out_rows_it_beats_the_usual_size_and_states_true_probabilities():
    tables = tables_for(synthetic_shop(40_000, 10_000, 200))
    bands = tables["advice_calibration"].query("rows >= 500")
    assert accuracy(tables) > accuracy(tables, "usual size") > 0.2
    assert ((bands["stated"] - bands["right"]).abs() / bands["rows"]).max() < 0.05


def test_following_the_advice_avoids_half_the_misfits_and_it_is_the_labels_that_do_it():
    shop = synthetic_shop(40_000, 10_000, 200, seed=5)
    adviser, later = adviser_for(shop[:-4000]), shop[-4000:]

    def true_misfits():
        advice = adviser.recommend(later)
        gap = advice["true_gap"] + (pd.to_numeric(advice["recommended_size"]) - advice["size"]).fillna(0)
        return np.mean(1 / (1 + np.exp((3 - gap) / 0.8)) + 1 / (1 + np.exp((3 + gap) / 0.8)))

    assert true_misfits() <= 0.09
    adviser.model["lean.gap"] *= 0
    assert true_misfits() > 0.10


def test_a_catalogue_gives_the_sizes_on_offer_and_advice_for_items_never_sold(tmp_path):
    shop = synthetic_shop(20_000, 5_000, 100)
    shop["size"] = shop["size"].astype(int) + 30 * (shop["item_id"] % 2)  # two size systems
    catalogue = (
        shop[["item_id", "size"]].drop_duplicates().assign(brand=lambda rows: "b" + (rows["item_id"] % 2).astype(str))
    )
    catalogue.to_csv(tmp_path / "all.csv", index=False)
    is_new = shop["item_id"] >= 90
    adviser = adviser_for(shop[~is_new], catalogue=str(tmp_path / "all.csv"))
    advice = adviser.recommend(shop[is_new & (shop["fit"] == "fit")])
    assert (pd.to_numeric(advice["recommended_size"]) == advice["size"]).mean() > 0.4

    (tmp_path / "now.csv").write_text("item_id,size\n0,7\n0,11\n")
    today = Adviser(adviser.model, FitSettings(catalogue=str(tmp_path / "now.csv")))
    advice = today.recommend(pd.DataFrame({"item_id": [0, 0, 95], "weight_kg": [58, 70, 64]}))
    assert advice["recommended_size"][:2].tolist() == ["7", "11"]
    assert int(advice["recommended_size"][2]) > 30


def test_relabelling_items_into_other_size_systems_costs_little():
    shop = synthetic_shop(30_000, 7_500, 150).astype({"size": int})
    relabelled = shop.assign(
        size=np.choose(shop["item_id"] % 3, [shop["size"], shop["size"] + 4, 2 * shop["size"] + 28])
    )
    assert accuracy(tables_for(relabelled)) > accuracy(tables_for(shop)) - 0.03


def test_the_logit_finds_planted_weights():
    random, rows, planted = np.random.default_rng(0), 20_000, np.array([-1.0, 0.5, -2.0])
    features = random.normal(size=(2, rows * 3)).astype(np.float32)
    utility = np.column_stack([(planted[:2] @ features).reshape(rows, 3), np.full(rows, planted[2])]) + random.gumbel(
        size=(rows, 4)
    )
    taken = (utility.argmax(axis=1)[:, None] == np.arange(3)).ravel()
    examples = Examples(features, np.ones((1, rows), np.float32), np.full(rows, 3), taken)
    np.testing.assert_allclose(fit_weights(examples, np.zeros(3), negative=1), planted, atol=0.08)
    assert fit_weights(examples, np.zeros(3), negative=2)[1] == 0


@pytest.mark.realdata
def test_on_renttherunway(real_data):
    tables = tables_for(pd.read_parquet(real_data / "renttherunway.parquet"))
    bands, everyone = tables["advice_calibration"].query("rows >= 200"), tables["size_advice"].iloc[0]
    assert accuracy(tables) >= 0.49
    assert everyone["advised"] >= 0.9 * everyone["rows"]
    assert ((bands["stated"] - bands["right"]).abs() / bands["rows"]).max() <= 0.04


def test_a_measure_that_training_always_had_may_be_missing(adviser, shop):
    shopper = {"item_id": shop["item_id"].unique(), "height_cm": shop["height_cm"].median(), "weight_kg": np.nan}
    sizes = pd.to_numeric(adviser.recommend(pd.DataFrame(shopper))["recommended_size"])
    assert abs(sizes.median() - shop["size"].median()) <= 2
