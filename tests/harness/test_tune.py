"""`tune`, end to end on real Ray."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from sklearn.metrics import roc_auc_score

from harness.refit import retrain
from tests.helpers import ROOT, refused, run, until

pytestmark = pytest.mark.ray

FIT_METHODS = ["item-rate", "1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML", "ordered", "boosted"]


def table(folder, name):
    return pd.read_parquet(folder / f"{name}.parquet")


def test_the_leaderboard_is_what_the_predictions_score(fit_run):
    board, predictions = table(fit_run.folder, "leaderboard"), table(fit_run.folder, "predictions")
    assert board["method"].tolist() == np.repeat(FIT_METHODS, 3).tolist()
    assert board["paper"].isna().all()
    for row in board.itertuples():
        own = predictions[(predictions["method"] == row.method) & (predictions["seed"] == row.seed)]
        aucs = [roc_auc_score(own["label"] == name, own[f"p_{name}"]) for name in ("small", "fit", "large")]
        assert row.test == pytest.approx(np.mean(aucs), abs=1e-12)


def test_the_best_validation_trial_wins_and_asha_prunes(fit_run):
    board, trials, steps = (table(fit_run.folder, name) for name in ("leaderboard", "trials", "steps"))
    may_win = (trials["status"] == "completed") | ~trials["method"].isin(
        ["K-LF-LR", "K-LV-LR"]
    )  # their early rungs are partial
    best = trials[may_win].groupby(["method", "seed"])["valid"].max()
    assert board["valid"].tolist() == best.loc[list(zip(board["method"], board["seed"], strict=True))].tolist()
    assert set(trials.query("status == 'pruned'")["space"]) >= {"ordinal", "prototype+lmnn"}
    assert set(trials["status"]) <= {"completed", "pruned", "diverged"}
    assert set(steps["trial_id"]) == set(trials["trial_id"])


def test_the_terminal_gets_the_table_and_none_of_rays_noise(fit_run):
    assert "±" in fit_run.out
    assert fit_run.out == run("report", fit_run.folder, "--format", "table").out
    assert not any(noise in fit_run.err for noise in ("INFO", "Warning", "WARNING", "pid="))
    until(lambda: not fit_run.descendants(), 10)


@pytest.mark.parametrize("method", FIT_METHODS)
def test_a_row_trained_again_from_its_params_scores_the_same(fit_run, method):
    board = table(fit_run.folder, "leaderboard").set_index(["method", "seed"])
    assert retrain(fit_run.folder, method, seed=1) == board.loc[(method, 1), "test"]


def test_title_scores_are_sacrebleus(title_run):
    board, predictions = (
        table(title_run.folder, "leaderboard").set_index("method"),
        table(title_run.folder, "predictions"),
    )
    assert {"Rule1(28)", "Rule1+2(30,26,1)", "learned-cut", "consensus"} < set(board.index)
    for method, own in predictions.groupby("method"):
        expected = sacrebleu.corpus_bleu(own["prediction"].tolist(), [own["reference"].tolist()], smooth_method="none")
        assert board.loc[method, "test"] == pytest.approx(expected.score / 100, abs=1e-9)
    assert retrain(title_run.folder, "consensus") == board.loc["consensus", "test"]
    assert "±" not in title_run.out


def plant(folder, rules, sessions=4000):
    """Each next title is the last title, cut by its locale's rule."""
    random, rows = np.random.default_rng(0), []
    for number in range(sessions):
        locale = list(rules)[number % len(rules)]
        (x, y, z), words = (rules[locale], [f"w{word}" for word in random.integers(3000, size=random.integers(4, 40))])
        kept = words[: x if len(words) > x else len(words) - z * (len(words) >= y)]
        rows.append((f"a{number}", f"b{number}", locale, " ".join(words), " ".join(kept)))
    frame = pd.DataFrame(rows, columns=["last", "next_item", "locale", "long", "cut"])
    halves = [
        frame[list(names)].set_axis(["id", "locale", "title"], axis=1)
        for names in (("last", "locale", "long"), ("next_item", "locale", "cut"))
    ]
    pd.concat(halves).to_parquet(folder / "products_train.parquet")
    frame.assign(prev_items="['" + frame["last"] + "']").to_parquet(folder / "sessions_train.parquet")


def test_asha_finds_a_planted_rule_and_the_learned_methods_match_it(tmp_path):
    plant(tmp_path, {"UK": (23, 14, 3)})
    (config := tmp_path / "repeatable.yaml").write_text("engine: {trials_at_once: 1}")
    run("tune", "--task", "title", "--data", tmp_path, "--config", config, "--out", tmp_path / "run")
    board = table(tmp_path / "run", "leaderboard").set_index("method")
    assert board.loc["Rule1+2", "valid"] >= table(tmp_path / "run", "analysis/grid")["bleu"].max() - 0.0005
    assert (
        board.loc[["learned-cut", "consensus"], "test"].min()
        >= board.loc["Rule1+2", "test"]
        > board.loc["Baseline", "test"]
    )


def test_rules_per_locale(tmp_path):
    plant(tmp_path, {"UK": (10, 99, 0), "DE": (25, 99, 0)})
    (tmp_path / "config.yaml").write_text("input: {per_locale: true}")
    run(
        "tune",
        "--task",
        "title",
        "--data",
        tmp_path,
        "--methods",
        "rule1",
        "--config",
        tmp_path / "config.yaml",
        "--out",
        tmp_path / "run",
    )
    params = json.loads(table(tmp_path / "run", "leaderboard").set_index("method").loc["Rule1", "params"])
    assert [stage["x"] for stage in params.values()] == [10, 25]


def test_200_rows_complete_and_are_called_too_uncertain(shop, tmp_path):
    shop[:200].to_csv(tmp_path / "small.csv", index=False)
    command = run("tune", "--task", "fit", "--data", tmp_path / "small.csv", "--trials", 6, "--out", tmp_path / "run")
    assert table(tmp_path / "run", "leaderboard")["method"].tolist() == FIT_METHODS
    assert set(table(tmp_path / "run", "trials")["status"]) <= {"completed", "pruned", "diverged"}
    assert "too uncertain to rank" in command.out


def test_the_docs_example_is_ranked_and_merges_with_an_earlier_run(fit_run, shop_file, tmp_path):
    example = ROOT / "docs" / "example"
    assert (example / "size_rate.py").read_text() in (ROOT / "docs" / "adding-a-method.md").read_text()
    run(
        "tune",
        "--config",
        example / "config.yaml",
        "--data",
        shop_file,
        "--seeds",
        3,
        "--out",
        tmp_path / "own",
        cwd=tmp_path,
    )
    scores = table(tmp_path / "own", "leaderboard").groupby("method")["test"].mean()
    assert scores["size-rate"] > 0.6
    merged = run("report", fit_run.folder, tmp_path / "own", "--format", "markdown", "--baseline", "size-rate").out
    header = [line for line in merged.splitlines() if line.startswith("|") and "boosted" in line]
    assert len(header) == header[0].count("size-rate") == header[0].count("item-rate") == 1
    run("predict", tmp_path / "own", "--method", "size-rate", "--data", shop_file, "--out", tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("change", "config", "flags", "cause"),
    [
        (None, "", ["--data", "nowhere.csv"], "nowhere.csv: no such file"),
        (lambda shop: shop.drop(columns="size"), "", [], "missing column size"),
        (
            lambda shop: shop.assign(fit=shop["fit"].cat.rename_categories({"fit": "snug"})),
            "",
            [],
            "unknown fit label 'snug'",
        ),
        (lambda shop: shop[:12], "", [], "too small to split|no row is labelled"),
        (lambda shop: shop.assign(fit="fit"), "", [], "no row is labelled small or large"),
        (None, "seds: 3", [], "unknown config key 'seds'. Did you mean 'seeds'"),
        (None, "input: {lables: {}}", [], "unknown config key 'input.lables'"),
        (None, "stages: {k-lf-lr: {space: {Q: 1}}}", [], "unknown parameter 'Q'"),
        (None, "stages: {K-LF-ML: {space: {n: 99999}}}", [], "n is 99999; it must be a number from 2 to 5,000"),
        (None, "input: {features: {numeric: [rating]}}", [], "known only after the purchase"),
        (None, "", ["--config", "fit.yaml"], "the config fit.yaml cannot be read"),
        (None, "", ["--methods", "best"], "unknown method 'best'"),
        (None, "", ["--shards", 3, "--cpus", 2], "3 shards need 3 CPUs"),
    ],
)
def test_bad_input_is_refused_before_ray_starts(change, config, flags, cause, shop, tmp_path):
    import re

    (change(shop) if change else shop).to_csv(tmp_path / "shop.csv", index=False)
    (tmp_path / "config.yaml").write_text(config)
    message = refused(
        "tune", "--task", "fit", "--data", "shop.csv", "--config", "config.yaml", "--out", "run", *flags, cwd=tmp_path
    )
    assert re.search(cause, message)
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten(fit_run, tmp_path):
    folder = shutil.copytree(fit_run.folder, tmp_path / "run")
    assert "never overwritten" in refused("tune", "--task", "fit", "--out", folder)
    assert (folder / "run.json").read_bytes() == (fit_run.folder / "run.json").read_bytes()


@pytest.mark.realdata
@pytest.mark.slow
def test_table_2_on_renttherunway(real_data, tmp_path):
    command = run(
        "tune",
        "--config",
        "table2",
        "--data",
        real_data / "renttherunway.parquet",
        "--seeds",
        1,
        "--out",
        tmp_path / "run",
    )
    board = table(tmp_path / "run", "leaderboard").dropna(subset="paper")
    searched = board[~board["method"].str.endswith("(paper)")].set_index("method")
    assert (len(board), len(searched)) == (7, 5)
    assert (searched["test"] >= searched["paper"]).all()
    assert (searched["test"] - searched["test_without_factors"]).min() >= 0.01
    assert searched["test"].drop("1-LV-LR").min() >= 0.745
    assert "paper (reference)" in command.out


@pytest.mark.realdata
@pytest.mark.slow
def test_a_real_shops_order_lines_with_the_docs_config(real_data, tmp_path):
    config, data = ROOT / "docs" / "example" / "order-lines.yaml", real_data / "order-lines.csv.gz"
    assert config.read_text() in (ROOT / "docs" / "your-data.md").read_text()
    run(
        "tune", "--config", config, "--data", data, "--split", "time", "--methods", "ordered", "--out", tmp_path / "run"
    )
    run("articles", tmp_path / "run", "--out", tmp_path / "articles.csv")
    run("recommend", tmp_path / "run", "--data", data, "--out", tmp_path / "sizes.parquet")
    assert pd.read_csv(tmp_path / "articles.csv")["returned"].sum() > 30_000
    assert pd.read_parquet(tmp_path / "sizes.parquet")["order_item_id"].nunique() == 70_099


def test_a_shop_whose_returns_have_no_direction_gets_advice_and_is_told_why_there_is_no_leaderboard(shop, tmp_path):
    lines = shop.drop_duplicates(["user_id", "item_id"]).assign(order_id=lambda rows: range(len(rows)))
    lines.drop(columns="fit").to_csv(tmp_path / "orders.csv", index=False)
    lines.loc[lines["fit"] != "fit", ["order_id", "item_id"]].to_csv(tmp_path / "returns.csv", index=False)
    command = run(
        "tune", "--task", "fit", "--data", "orders.csv", "--returns", "returns.csv", "--out", "run", cwd=tmp_path
    )
    assert "There is no leaderboard" in command.out
    assert "how good the size advice is" in (tmp_path / "run" / "report.html").read_text()
    run("recommend", "run", "--data", "orders.csv", "--out", "sizes.csv", cwd=tmp_path)
    assert pd.read_csv(tmp_path / "sizes.csv")["recommended_size"].notna().mean() > 0.9
    assert "no leaderboard" in refused("predict", "run", "--data", "orders.csv", "--out", "p.csv", cwd=tmp_path)
    run("tune", "--out", tmp_path / "run", "--refit")
