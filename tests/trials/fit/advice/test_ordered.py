import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import prepare_fit, trained


def predictor(frame, steps=50):
    task, prepared = prepare_fit(frame)
    method = trained("fit", "ordered", prepared.data, steps)
    model = method.export()
    return lambda **columns: task.answer(prepared.encoder, type(method), model, pd.DataFrame(columns))


@pytest.fixture(scope="module", params=["as planted", "reversed"])
def predict(request, shop):
    """In the second shop, larger sizes are called small, as where people size up on items that run small."""
    swapped = shop["fit"].cat.rename_categories({"small": "large", "large": "small"})
    return predictor(shop if request.param == "as planted" else shop.assign(fit=swapped))


@given(
    st.sampled_from([None, "new", "3", "700"]), st.sampled_from(["new", "0", "17", "39"]),
    st.none() | st.integers(35, 150), st.none() | st.integers(140, 200),
    st.lists(st.integers(0, 120), min_size=2, max_size=12),
)  # fmt: skip
def test_a_larger_size_never_raises_p_small_or_lowers_p_large(predict, customer, item, weight, height, halves):
    answers = predict(user_id=customer, item_id=item, size=np.sort(halves) / 2, weight_kg=weight, height_cm=height)
    assert (np.diff(answers["p_small"]) <= 1e-6).all()
    assert (np.diff(answers["p_large"]) >= -1e-6).all()


@pytest.mark.parametrize("item", ["0", "new"])
def test_a_size_far_from_the_shoppers_is_surely_small_or_large(predict, item):
    answers = predict(user_id="new", item_id=item, size=[0, 18, 60], weight_kg=[88, 44, 64], height_cm=166)
    assert min(answers["p_small"][0], *answers["p_large"][1:]) > 0.9


def test_on_the_demo_it_is_as_good_as_boosted(prepared):
    assert (
        trained("fit", "ordered", prepared.data, 50).score() > trained("fit", "boosted", prepared.data).score() - 0.005
    )


@pytest.mark.realdata
def test_a_280_lb_shopper_in_size_4_on_renttherunway(real_data):
    shop = pd.read_parquet(real_data / "renttherunway.parquet")
    answers = predictor(shop, 20)(
        user_id="new", item_id=[*shop["item_id"].unique()[:500], "new"], size=4, weight="280lbs"
    )
    assert answers["p_small"].min() > 0.8
