"""What every fit method must do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.store import files
from tests.helpers import prepare_fit, trained
from trials.fit.data.synthetic import synthetic_shop
from trials.fit.data.transactions import read_transactions
from trials.fit.evaluation.metrics import average_auc
from trials.fit.factorization.methods import represent

METHODS = ["item-rate", "1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML", "id-ridge", "boosted"]
every_method = pytest.mark.parametrize("name", METHODS)


def predictions(name, frame, **options):
    _, prepared = prepare_fit(frame, **options)
    method = trained("fit", name, prepared.data)
    return method.probabilities(method.export(), prepared.test)


@every_method
def test_it_learns_the_shop_and_gives_real_probabilities(name, shop, prepared):
    method, labels = trained("fit", name, prepared.data), prepared.dataset.rows.label[prepared.split.test]
    model = method.export()
    probabilities = method.probabilities(model, prepared.test)
    assert average_auc(labels, probabilities) > 0.6
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-6)
    on_valid = method.probabilities(model, prepared.data.valid)
    assert average_auc(prepared.data.valid_labels, on_valid) == pytest.approx(method.score(), abs=1e-4)
    np.testing.assert_allclose(
        on_valid.mean(axis=1), np.bincount(prepared.data.valid_labels) / len(on_valid.T), atol=0.005
    )


@every_method
def test_test_labels_and_post_purchase_columns_change_no_prediction(name, shop, prepared):
    changed = shop.copy()
    changed.loc[prepared.split.test, "fit"] = np.roll(shop["fit"].to_numpy()[prepared.split.test], 1)
    changed = changed.assign(rating=changed["fit"].cat.codes, length=changed["fit"], review_text=changed["fit"])
    np.testing.assert_array_equal(predictions(name, changed), predictions(name, shop))


def test_what_a_search_receives_does_not_depend_on_test_labels(shop, prepared):
    import pickle

    changed = shop.copy()
    changed.loc[prepared.split.test, "fit"] = np.roll(shop["fit"].to_numpy()[prepared.split.test], 1)
    first, second = (pickle.dumps(replace(prepare_fit(frame)[1].data, key="")) for frame in (shop, changed))
    assert first == second


@every_method
def test_stopping_at_a_rung_changes_nothing(name, prepared):
    stopped = trained("fit", name, prepared.data, steps=2)
    stopped.score()
    stopped.train(5)
    assert stopped.score() == trained("fit", name, prepared.data, steps=5).score()


@every_method
def test_a_saved_model_answers_unseen_and_empty_input(name, shop, tmp_path):
    task, prepared = prepare_fit(shop)
    method = trained("fit", name, prepared.data)
    files.write_model(tmp_path / "model.npz", method.export())
    model = files.read_model(tmp_path / "model.npz")
    again = task.answer(prepared.encoder, type(method), model, shop.iloc[prepared.split.test])
    np.testing.assert_array_equal(again.iloc[:, :3].T, method.probabilities(method.export(), prepared.test))

    rows = pd.DataFrame(
        {
            "user_id": ["new", "1", "1", "1", None],
            "item_id": ["1", "new", "1", "1", None],
            "size": ["8", "8", "9", "odd", None],
        }
    )
    answers = task.answer(prepared.encoder, type(method), model, rows)
    assert answers["p_fit"].between(0.02, 0.9999).all()
    assert answers["basis"].tolist() == [
        "unseen customer, known size", "known customer, unseen item", "known customer, unseen size",
        "known customer, unseen size", "unseen customer, unseen item",
    ]  # fmt: skip
    assert task.answer(prepared.encoder, type(method), model, rows.iloc[:0]).empty


@pytest.mark.parametrize("kind", ["time", "customer"])
def test_boosted_needs_only_the_required_columns_under_any_split(kind, shop):
    frame = shop[["user_id", "item_id", "size", "fit", "date"]]
    _, prepared = prepare_fit(frame, kind)
    assert trained("fit", "boosted", prepared.data).score() > 0.6


def test_an_extra_column_is_an_input_only_when_named(shop):
    plain, named = (prepare_fit(shop, features={"numeric": extra})[1].data for extra in ([], ["true_gap"]))
    assert "true_gap" not in plain.train.numbers
    assert trained("fit", "boosted", named).score() > trained("fit", "boosted", plain).score()


@pytest.mark.parametrize("name", ["K-LF-LR", "K-LV-LR"])
def test_factors_keep_the_size_order_and_shards_agree(name):
    data = prepare_fit(synthetic_shop(40_000, 10_000, 200))[1].data
    methods = [trained("fit", name, data, steps=9, shards=shards) for shards in (1, 2, 8, 8)]
    scores = [method.score() for method in methods]
    assert np.ptp(scores) < 0.003
    assert scores[2] == scores[3]
    for method in methods:
        steps = np.diff(method.model()["products"][:-1], axis=0)
        assert (np.delete(steps, data.item_start[1:-1] - 1, axis=0) >= 0).all()


def test_the_representation_is_algorithm_1s(prepared):
    model, rows = trained("fit", "K-LF-LR", prepared.data, K=4).model(), prepared.data.train.take(slice(50))
    w, u, v = model["weights"][0], model["customers"][rows.customer], model["products"][rows.product]
    expected = np.column_stack(
        [model["scalars"][2] * model["item_bias"][rows.item], w[0] * u[:, 0], w[1:5] * u[:, 1:] * v[:, 1:5]]
    )
    np.testing.assert_allclose(represent(model, rows).T, expected, rtol=1e-5)


def test_a_diverged_factorization_scores_nan(prepared):
    with np.errstate(all="ignore"):
        assert np.isnan(
            trained(
                "fit",
                "K-LF-LR",
                prepared.data,
                steps=27,
                factor_rate=1e9,
                global_rate=1e9,
                l2=0,
                customer_l2=0,
                product_l2=0,
            ).score()
        )


def test_the_synthetic_shop_follows_its_stated_model(shop):
    labels = read_transactions(shop, prepare_fit(shop)[0].settings).transactions.label
    expected = 1 / (1 + np.exp((3 - shop["true_gap"]) / 0.8))
    assert np.mean(labels == 2) == pytest.approx(expected.mean(), abs=0.015)
