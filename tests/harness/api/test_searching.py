"""A researcher's bench, on real Ray."""

import json
import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml

from harness.api import Predictor, Run, run_trial
from tests.helpers import ONLY_WHAT_IS_ASKED, ROOT, events, refused, run
from trials.errors import InputError

pytestmark = pytest.mark.ray

OWN = """
import warnings
from pathlib import Path
from trials.fit.method import ItemRate

Path("imported").touch()

class Own(ItemRate):
    def train(self, steps):
        from helpers_of_mine.weights import SCALE  # late, and from a package beside this module
        print("smoothing is", self.params["smoothing"])
        warnings.warn("a warning of mine")
        self.params = {"smoothing": self.params["smoothing"] * SCALE * float(Path("factor.txt").read_text())}
        super().train(steps)
"""


def own_project(folder, code=OWN, **stages):
    (folder / "helpers_of_mine").mkdir(parents=True, exist_ok=True)
    (folder / "helpers_of_mine" / "weights.py").write_text("SCALE = 1")
    (folder / "factor.txt").write_text("2")
    (folder / "mine.py").write_text(code)
    config = yaml.safe_load(ONLY_WHAT_IS_ASKED) | {"task": "fit"}
    config["stages"] |= {"own": {"class": "mine.Own", "space": {"smoothing": {"low": 1.0, "high": 50.0}}}} | stages
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return "tune", "--config", folder / "config.yaml", "--out", folder / "run"


def test_the_example_notebook(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs" / "example" / "bench.ipynb", 4)
    check = "from harness.api import Predictor\nprint(runs, len(Predictor(second, 'forest').predict(orders[:3])))"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, timeout=400).execute(cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)})
    compared = notebook.cells[-2].outputs[0].data["text/plain"]
    assert "CustomerRate" in compared
    assert "forest" in compared
    runs, answered = notebook.cells[-1].outputs[0].text.split()
    assert answered == "3"
    rows = {"user_id": 1, "item_id": 1, "size": 8}  # another process can use the class that was defined in a cell
    assert Predictor(f"{runs}/own", "CustomerRate").predict(rows)["p_fit"].between(0, 1).all()
    shutil.rmtree(runs)


def test_a_typo_is_fixed_the_run_grows_and_only_its_owner_runs_its_code(tmp_path):
    folder, asked = tmp_path / "run", ("--methods", "K-LF-ML", "own", "--trials", 6)
    broken = run(*own_project(tmp_path, OWN.replace("SCALE *", "SCAEL *")), *asked, cwd=tmp_path, code=1)
    assert "6 of 6 trials failed" in broken.err
    assert broken.err.count("Traceback") == 2  # when it first fails, and as the cause of the run's failure
    kept = [event for event in events(folder, "end") if "/own/" not in event["trial_id"]]

    own_project(tmp_path)
    assert "own: its code" in run("tune", "--out", folder, "--resume", cwd=tmp_path).err
    log = (folder / "log.txt").read_text()
    assert "[demo/0/own/5] smoothing is" in log
    assert "a warning of mine" in log
    first = Run(folder).trials

    run("tune", "--out", folder, "--resume", "--seeds", 2, "--trials", 10, "--methods", "K-LV-LR", cwd=tmp_path)
    trials, board = Run(folder).trials, Run(folder).leaderboard
    assert trials.groupby(["method", "seed"]).size().drop("item-rate").tolist() == [10] * 8
    assert not trials.duplicated(["seed", "params"]).any()
    pd.testing.assert_frame_equal(trials.set_index("trial_id").loc[first["trial_id"]], first.set_index("trial_id"))
    started = [event["trial_id"] for event in events(folder, "start")]
    assert all(started.count(event["trial_id"]) == 1 for event in kept)
    assert sorted(board["method"]) == sorted(["item-rate", "K-LV-LR", "K-LF-ML", "own"] * 2)
    assert Run(folder).predictions.groupby(["method", "seed"]).size().between(700, 900).sum() == 8

    (tmp_path / "rows.csv").write_text("user_id,item_id,size\n1,1,8\n")
    predict = ("predict", folder, "--method", "own", "--data", "rows.csv", "--out", "out.csv")
    run(*predict, cwd=tmp_path)
    (tmp_path / "imported").unlink()
    someone_else = {"XDG_DATA_HOME": str(tmp_path / "theirs")}
    assert "--trust-code" in refused(*predict, cwd=tmp_path, env=someone_else)
    for flag in ("--resume", "--refit"):
        assert "--trust-code" in refused("tune", "--out", folder, flag, cwd=tmp_path, env=someone_else)
    run(*predict[:3], "K-LF-ML", *predict[4:], cwd=tmp_path, env=someone_else)
    assert not (tmp_path / "imported").exists()
    run(*predict, "--trust-code", cwd=tmp_path, env=someone_else)
    (tmp_path / "helpers_of_mine" / "weights.py").write_text("SCALE = 30")
    assert "has changed since the run" in refused(*predict, cwd=tmp_path)


def test_a_run_that_was_edited_to_name_other_code_does_not_run_it(fit_run, tmp_path):
    folder = shutil.copytree(fit_run.folder, tmp_path / "run")
    (folder / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    record = json.loads((folder / "run.json").read_text())
    record["request"]["code_folder"], record["datasets"][0]["stages"]["ordered"]["class"] = str(folder), "planted.X"
    (folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="trust"):
        Predictor(folder)
    assert not (tmp_path / "ran").exists()


def test_a_broken_contract_stops_at_the_first_trials_and_the_method_can_be_dropped(tmp_path):
    code = OWN + "\n    def model(self):\n        return super().model() | {'extra': object()}\n"
    command = run(*own_project(tmp_path, code), "--methods", "own", "--trials", 50, cwd=tmp_path, code=1)
    assert "breaks the contract" in command.err
    assert "plain arrays only" in command.err
    assert len(Run(tmp_path / "run").trials) <= 4
    (tmp_path / "mine.py").write_text("def (")
    run("tune", "--out", tmp_path / "run", "--resume", "--methods", "item-rate")
    assert Run(tmp_path / "run").leaderboard["method"].tolist() == ["item-rate"]


def test_a_time_limit_still_gives_every_method_a_row(fit_run, tmp_path):
    began = time.monotonic()
    run("tune", "--task", "fit", "--trials", 5000, "--time-limit", 30, "--out", tmp_path / "run")
    board = Run(tmp_path / "run").leaderboard
    shares_the_cores = "PYTEST_XDIST_WORKER" in os.environ
    assert time.monotonic() - began < (90 if shares_the_cores else 45)
    assert board["method"].tolist() == Run(fit_run.folder).leaderboard["method"].unique().tolist()


def test_mlflow_gets_every_trial_with_its_parameters_and_its_curve(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    store = f"sqlite:///{tmp_path}/mlflow.db"
    tracking = {"mlflow": {"tracking_uri": store, "experiment_name": "fit"}, "tensorboard": None}
    (tmp_path / "c.yaml").write_text(ONLY_WHAT_IS_ASKED + yaml.safe_dump({"callbacks": tracking}))
    run(
        "tune",
        "--task",
        "fit",
        "--methods",
        "K-LF-LR",
        "--trials",
        6,
        "--config",
        "c.yaml",
        "--out",
        "run",
        cwd=tmp_path,
    )
    client, done = mlflow.MlflowClient(store), Run(tmp_path / "run")
    tracked = {
        own.info.run_name: own for own in client.search_runs([client.get_experiment_by_name("fit").experiment_id])
    }
    assert tracked.keys() == set(done.trials["trial_id"])
    for trial in done.trials.itertuples():
        params, own = json.loads(trial.params)[trial.method], tracked[trial.trial_id]
        assert own.data.params == {
            name: str(value) for name, value in params.items() if name not in ("steps", "rounds")
        }
        curve = [[point.step, point.value] for point in client.get_metric_history(own.info.run_id, "valid")]
        assert curve == done.table("steps").query("trial_id == @trial.trial_id")[["step", "valid"]].to_numpy().tolist()
    assert len(list((tmp_path / "run" / "trackers").rglob("events.out.tfevents*"))) == len(tracked)


ON_A_RUNNING_RAY = """
import json, os, subprocess, sys
from harness.engine.cluster import Cluster
from harness.api import tune

def command(*flags, **variables):
    tuning = [sys.executable, *"-m harness.tune --config config.yaml --methods own --trials 2 --address".split()]
    done = subprocess.run([*tuning, address, *flags], capture_output=True, text=True, env=os.environ | variables)
    print(json.dumps([done.returncode, done.stderr]))

with Cluster("local", 2):
    os.chdir(sys.argv[1])
    import ray
    from ray.experimental import internal_kv

    address = ray.get_runtime_context().gcs_address
    run = tune(config="config.yaml", methods=["own"], trials=2, out="borrowed")
    print(json.dumps([ray.is_initialized(), list(run.leaderboard["method"])]))
    command("--out", "joined")
    command("--out", "refused", RAY_AUTH_TOKEN="0" * 64)
    about = json.loads(internal_kv._internal_kv_get(b"CLUSTER_METADATA", namespace="cluster"))
    about["python_version"] = "3.2.1"
    internal_kv._internal_kv_put(b"CLUSTER_METADATA", json.dumps(about), namespace="cluster")
    command("--out", "refused")
"""


def test_own_code_on_a_ray_that_is_already_running_and_clusters_that_cannot_be_joined(tmp_path):
    own_project(tmp_path)
    script = [sys.executable, "-c", ON_A_RUNNING_RAY, tmp_path]
    done = subprocess.run(
        script, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr
    borrowed, joined, no_token, mismatch = map(json.loads, done.stdout.splitlines())
    assert (borrowed, joined[0]) == ([True, ["item-rate", "own"]], 0)
    for (code, message), cause in ((no_token, "wants its token"), (mismatch, "down to the patch number")):
        assert (code, cause in message, "Traceback" in message) == (2, True, False), message


def test_embeddings_come_with_their_ids(fit_run, shop):
    found = Run(fit_run.folder).embeddings("K-LF-LR")
    assert set(found["customers"]["user_id"]) <= set(shop["user_id"].astype(str))
    products = found["products"].astype({"size": int}).sort_values(["item_id", "size"])
    assert (products.groupby("item_id")["factor_0"].diff().dropna() >= 0).all()


def test_one_trial_runs_in_this_process_and_an_estimator_gets_named_features(shop):
    class Spy:
        def fit(self, inputs, labels):
            self.columns = list(inputs)

        def predict_proba(self, inputs):
            assert list(inputs) == self.columns
            assert {"ridge_lean", "item_small_share", "number.weight"} <= set(inputs)
            return pd.DataFrame({"small": inputs["item_small_share"] / 2, "fit": 0.5}).eval("large = 0.5 - small")

    assert run_trial(Spy, data=shop, task="fit", config={"stages": {"Spy": {"after": "id-ridge"}}}).score() > 0.6
