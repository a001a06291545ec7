import json

import numpy as np
import pandas as pd
import pytest

from tests.helpers import prepare_fit
from trials.fit.advice.adviser import Adviser

LETTERS = ["xxs", "xs", "S", "M", "L", "XL", "2XL", "3XL", "4XL", "5XL"]


def adviser_for(frame):
    task, prepared = prepare_fit(frame)
    return Adviser(task.companions(prepared.dataset, prepared.split)["size-advice"], task.settings)


@pytest.fixture(scope="module")
def adviser(shop):
    return adviser_for(shop)


@pytest.mark.parametrize("customer", [None, 3, 700])
@pytest.mark.parametrize("height", [None, 155, 180])
def test_a_heavier_customer_is_never_sent_to_a_smaller_size(adviser, customer, height):
    rows = pd.MultiIndex.from_product([range(40), range(40, 110, 2)], names=["item_id", "weight_kg"]).to_frame(
        index=False
    )
    sizes = adviser.recommend(rows.assign(user_id=customer, height_cm=height))["recommended_size"].astype(int)
    by_item = sizes.to_numpy().reshape(40, -1)
    assert (np.diff(by_item) >= 0).all()
    assert (by_item[:, -1] > by_item[:, 0]).mean() > 0.8


def test_a_returned_size_sends_the_customer_past_it(adviser, shop):
    returned = shop[shop["fit"] != "fit"].drop_duplicates(["user_id", "item_id"], keep=False)
    advice = adviser.recommend(returned)["recommended_size"].astype(int).to_numpy()
    ends = shop.groupby("item_id")["size"].agg(["min", "max"]).loc[returned["item_id"]]
    size, small = returned["size"].to_numpy(), (returned["fit"] == "small").to_numpy()
    assert (advice > size)[small & (size < ends["max"])].all()
    assert (advice < size)[~small & (size > ends["min"])].all()


def test_advice_is_in_the_shops_spelling_and_skips_unknown_items(shop):
    lettered = shop.assign(size=np.take(LETTERS, shop["size"] // 2))
    advice = adviser_for(lettered).recommend(
        pd.DataFrame({"item_id": ["nothing", "0", "0"], "weight": ["60 kg", "100 lb", None]})
    )
    assert advice["basis"].tolist() == ["no advice: unknown item", "measurements", "the item's sales alone"]
    assert pd.isna(advice["recommended_size"][0])
    probabilities = json.loads(advice["size_probabilities"][1])
    assert list(probabilities) == LETTERS
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert max(probabilities, key=probabilities.get) == advice["recommended_size"][1]


def test_advice_beats_the_usual_size_on_held_out_rows(shop):
    task, prepared = prepare_fit(shop)
    accuracy = task.analyse(prepared).tables["size_advice"].query("customers == 'all'").set_index("adviser")["accuracy"]
    assert accuracy["advice"] > accuracy["usual size"] > 0.2
