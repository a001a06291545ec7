"""`predict`, `recommend`, `--refit` and the Python API."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from harness.api import Predictor, Recommender
from harness.refit import retrain
from tests.helpers import HOSTILE, prepare_fit, refused, run
from trials.errors import InputError
from trials.fit.data.encoding import Encoder
from trials.fit.data.settings import FitSettings
from trials.fit.data.synthetic import synthetic_shop

COLUMNS = ["p_small", "p_fit", "p_large"]


def test_saved_models_give_the_runs_own_predictions(fit_run, shop_file):
    rows = pd.read_csv(shop_file)
    for (method, seed), own in pd.read_parquet(fit_run.folder / "predictions.parquet").groupby(["method", "seed"]):
        answers = Predictor(fit_run.folder, method, seed=seed).predict(rows.iloc[own["row"]])
        np.testing.assert_array_equal(answers[COLUMNS], own[COLUMNS])
        assert answers.index.tolist() == own["row"].tolist()


def test_predict_answers_in_size_order_and_counts_the_unseen(fit_run, tmp_path):
    pd.DataFrame({"user_id": [1.0, 1e6], "item_id": f"{HOSTILE}0", "size": 8}).to_parquet(tmp_path / "in.parquet")
    command = run("predict", fit_run.folder, "--data", tmp_path / "in.parquet", "--out", tmp_path / "out.csv")
    answers = pd.read_csv(tmp_path / "out.csv")
    assert answers["basis"].tolist() == ["known customer, known size", "unseen customer, known size"]
    assert set(answers["model"]) == {"ordered, evaluated on seed 0"}
    assert list(answers)[:6] == ["user_id", "item_id", "size", *COLUMNS]
    assert set(answers["question"]) == {"would this size fit this shopper?"}
    assert "given that it was placed" in Predictor(fit_run.folder, "boosted").question
    assert "1  unseen customer" in command.out


def test_a_size_on_another_scale_than_its_items_is_not_mistaken_for_one(fit_run):
    rows = pd.DataFrame({"user_id": "1", "item_id": f"{HOSTILE}0", "size": ["10", "M", "one size", "?"]})
    answers = Predictor(fit_run.folder, seed=np.int64(1)).predict(rows)
    assert answers["basis"].str.endswith("unseen size").tolist() == [False, True, True, True]
    assert len(answers[1:][COLUMNS].drop_duplicates()) == 1


def test_ids_that_pandas_wrote_as_decimals_are_found(tmp_path):
    shop = synthetic_shop(600, 100, 10).assign(user_id=lambda rows: pd.factorize(rows["user_id"])[0])
    for trained_as, asked_as in ((str, float), (lambda n: f"{n}.0", "Int64")):
        _, prepared = prepare_fit(shop.assign(user_id=shop["user_id"].map(trained_as)))
        asked = shop.iloc[prepared.split.train[:5]].astype({"user_id": asked_as})
        asked.iloc[0, asked.columns.get_loc("user_id")] = None
        asked.to_csv(tmp_path / "rows.csv", index=False)
        encoder = Encoder(prepared.encoder, FitSettings())
        for _ in range(2):  # the second call uses a dict
            assert (encoder.read(tmp_path / "rows.csv", ["item_id"])[1].customer >= 0).tolist() == [False, *[True] * 4]


def test_a_row_is_not_trained_again_on_changed_data(fit_run, shop, tmp_path):
    folder = shutil.copytree(fit_run.folder, tmp_path / "run")
    record = json.loads((folder / "run.json").read_text())
    record["datasets"][0]["source"] = str(tmp_path / "shop.csv")
    (folder / "run.json").write_text(json.dumps(record))
    shop.to_csv(tmp_path / "shop.csv", index=False)
    with pytest.raises(InputError, match="no longer reads as it did"):
        retrain(str(folder), "item-rate")


def test_recommend_keeps_ids_as_text_in_a_spreadsheet(fit_run, tmp_path):
    pd.DataFrame({"user_id": ["1", "@new"], "item_id": [f"{HOSTILE}0", "other"]}).to_csv(
        tmp_path / "in.csv", index=False
    )
    run("recommend", fit_run.folder, "--data", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    advice = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert advice[["user_id", "item_id"]].to_numpy().tolist() == [["1", f"'{HOSTILE}0"], ["'@new", "other"]]
    assert advice["recommended_size"].notna().tolist() == [True, False]


def test_a_submission_has_a_title_for_every_row_of_a_known_locale(title_run, title_folder, tmp_path):
    own = pd.read_parquet(title_run.folder / "predictions.parquet").query("method == 'consensus'")
    sessions = pd.read_csv(title_folder / "sessions_train.csv").iloc[own["row"]].drop(columns="next_item")
    pd.concat([sessions, pd.DataFrame({"prev_items": ["['new']"], "locale": "ES"})]).to_csv(
        tmp_path / "in.csv", index=False
    )
    run(
        "predict",
        title_run.folder,
        "--method",
        "consensus",
        "--data",
        tmp_path / "in.csv",
        "--out",
        tmp_path / "out.parquet",
    )
    submission = pd.read_parquet(tmp_path / "out.parquet")
    assert list(submission) == ["locale", "next_item_prediction"]
    assert submission["next_item_prediction"][:-1].tolist() == own["prediction"].tolist()
    assert submission.iloc[-1].tolist() == ["ES", ""]


def test_a_refit_learns_a_newer_export_and_keeps_the_evaluated_model(fit_run, shop, tmp_path):
    folder = shutil.copytree(fit_run.folder, tmp_path / "run")
    shop.to_parquet(tmp_path / "newer.parquet")  # its item ids are all new to the run
    (tmp_path / "c.yaml").write_text("data: newer.parquet")
    assert "lacks 100% of the items" in refused("tune", "--out", folder, "--refit", "--config", "c.yaml", cwd=tmp_path)
    run("tune", "--out", folder, "--refit", "--config", "c.yaml", "--force", cwd=tmp_path)
    run("tune", "--out", folder, "--refit", "--methods", "item-rate")  # must keep the others, and their data
    refit, evaluated = Predictor(folder), Predictor(folder, model="evaluated")
    assert (refit.description, evaluated.description) == ("ordered, refit on newer", "ordered, evaluated on seed 0")
    assert set(refit.predict(shop)["basis"]) == {"known customer, known size"}
    assert evaluated.predict(shop)["basis"].str.endswith("unseen item").all()
    assert Recommender(folder).recommend(shop[:9])["recommended_size"].notna().all()

    shop[:900].to_parquet(tmp_path / "part.parquet")
    partial = ("tune", "--out", folder, "--refit", "--data", tmp_path / "part.parquet")
    assert "of the customers that the run knows" in refused(*partial)
    run(*partial, "--force")
    run("tune", "--out", folder, "--undo-refit")
    assert Predictor(folder).predict(shop).equals(refit.predict(shop))
    assert len(list(folder.glob("models/*/refit-*"))) == 2


def test_the_api_takes_a_dict_or_a_list_of_dicts(fit_run):
    row = {"user_id": 3, "item_id": f"{HOSTILE}0", "size": 8}
    for answer in (Predictor(fit_run.folder).predict, Recommender(fit_run.folder).recommend):
        expected = answer(pd.DataFrame([row])).iloc[0, 3:].dropna().tolist()
        for given in (row, [row, {"item_id": "other"}], {name: [value] for name, value in row.items()}):
            assert answer(given).iloc[0, 3:].dropna().tolist() == expected


def test_articles_are_listed_worst_first(fit_run, shop, tmp_path):
    run("articles", fit_run.folder, "--out", tmp_path / "articles.csv")
    table = pd.read_csv(tmp_path / "articles.csv")
    runs_large = shop.groupby("item_id")["true_gap"].mean()[
        table["item_id"].str.removeprefix(f"'{HOSTILE}").astype(int)
    ]
    assert table["rows"].sum() == len(shop)
    assert table["verdict"][0] in ("runs small", "runs large")
    assert (runs_large.to_numpy()[table["verdict"] == "runs large"] > 0.5).all()
    assert (runs_large.to_numpy()[table["verdict"] == "runs small"] < -0.5).all()


def test_a_title_refit(title_run, title_folder, tmp_path):
    folder = shutil.copytree(title_run.folder, tmp_path / "run")
    run("tune", "--out", folder, "--refit", "--methods", "consensus")
    predictor = Predictor(folder, "consensus")
    assert "refit" in predictor.description
    assert len(predictor.predict(title_folder / "sessions_train.csv")) == 3000


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "run.json").write_text("{"), "run.json is missing or corrupt"),
        (lambda run: (run / "run.json").write_text(json.dumps({"format_version": 99})), "newer than this release"),
        (lambda run: (run / "leaderboard.parquet").write_text("x"), "leaderboard.parquet is missing or corrupt"),
        (lambda run: [path.write_text("PK") for path in run.rglob("*.npz")], "npz is missing or corrupt"),
    ],
)
def test_a_damaged_run_is_refused(damage, cause, fit_run, shop_file, tmp_path):
    damage(shutil.copytree(fit_run.folder, tmp_path / "run"))
    assert cause in refused("predict", tmp_path / "run", "--data", shop_file, "--out", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_misplaced_setting_is_refused(fit_run, shop_file, tmp_path):
    (tmp_path / "c.yaml").write_text("units: {weight: kg}")
    flags = ("--data", shop_file, "--config", tmp_path / "c.yaml", "--out", tmp_path / "out.csv")
    assert "unknown config key 'units'" in refused("recommend", fit_run.folder, *flags)


def test_a_refits_config_is_checked(fit_run, tmp_path):
    (tmp_path / "c.yaml").write_text("data: 2024")
    assert "config: data" in refused("tune", "--out", fit_run.folder, "--refit", "--config", tmp_path / "c.yaml")


def test_the_output_cannot_replace_the_input_or_the_run(fit_run, shop_file):
    assert "over the input" in refused("predict", fit_run.folder, "--data", shop_file, "--out", shop_file)
    assert "part of a run" in refused(
        "predict", fit_run.folder, "--data", shop_file, "--out", fit_run.folder / "predictions.parquet"
    )
