"""What every fit method must do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.store import files
from tests.helpers import prepare_fit, trained
from trials.fit.data.transactions import read_transactions
from trials.fit.evaluation.metrics import average_auc

METHODS = ["item-rate", "1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML", "ordered", "id-ridge", "boosted"]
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
    assert average_auc(prepared.data.valid_labels, on_valid) == pytest.approx(method.score(), abs=0.003)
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
    np.testing.assert_array_equal(
        again[["p_small", "p_fit", "p_large"]].T, method.probabilities(method.export(), prepared.test)
    )

    rows = pd.DataFrame(
        {
            "user_id": ["new", "1", "1", "1", None],
            "item_id": ["1", "new", "1", "1", None],
            "size": ["8", "8", "9", "odd", None],
        }
    )
    answers = task.answer(prepared.encoder, type(method), model, rows)
    assert answers["p_fit"].between(0.001, 0.9999).all()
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


@every_method
def test_unseen_items_and_customers_get_calibrated_answers(name, prepared):
    method, labels = trained("fit", name, prepared.data), prepared.dataset.rows.label[prepared.split.test]
    model, shares = method.export(), np.bincount(prepared.data.labels) / len(prepared.data.labels)
    for hidden in ({"item": True}, {"customer": True}, {"item": True, "customer": True}):
        probabilities = method.probabilities(model, prepared.test.as_unseen(**hidden))
        assert -np.log(probabilities[labels, np.arange(len(labels))]).mean() < -np.log(shares[labels]).mean() + 0.01


def test_out_of_fold_features_exclude_a_rows_own_label(prepared):
    data = prepared.data
    first_fold, labels = np.flatnonzero(data.folds == 0), data.labels.copy()
    labels[first_fold] = np.roll(labels[first_fold], 1)
    ours, theirs = (
        trained("fit", "id-ridge", own).handover()["training.features"] for own in (data, replace(data, labels=labels))
    )
    np.testing.assert_array_equal(ours[: len(first_fold)], theirs[: len(first_fold)])
    assert not np.array_equal(ours, theirs, equal_nan=True)  # the other folds do learn from those labels


def test_repeated_rows_do_not_raise_the_score(shop):
    noisy = shop.assign(fit=np.where(np.arange(len(shop)) % 2, shop["fit"], np.roll(shop["fit"], 1)))
    scores = [
        trained("fit", "boosted", prepare_fit(frame)[1].data).score()
        for frame in (noisy, pd.concat([noisy, noisy[::2]]))
    ]
    assert scores[1] < scores[0] + 0.05


def test_size_order_is_measured_on_the_final_probabilities(shop):
    swapped = shop.assign(fit=shop["fit"].cat.rename_categories({"small": "large", "large": "small"}))
    task, prepared = prepare_fit(swapped)
    methods = [trained("fit", name, prepared.data, 45) for name in ("K-LV-LR", "ordered")]
    backwards, ordered = (task.evaluate(prepared, type(own), own.export()).metrics["size_order"] for own in methods)
    assert (backwards < 0.2, ordered) == (True, 1)


def test_the_synthetic_shop_follows_its_stated_model(shop):
    labels = read_transactions(shop, prepare_fit(shop)[0].settings).transactions.label
    expected = 1 / (1 + np.exp((3 - shop["true_gap"]) / 0.8))
    assert np.mean(labels == 2) == pytest.approx(expected.mean(), abs=0.015)
