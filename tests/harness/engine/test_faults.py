"""Interrupts, deaths and a full disk, on real Ray."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml

from harness.refit import retrain
from tests.helpers import ONLY_WHAT_IS_ASKED, Command, events, refused, run, until
from trials.fit.data.synthetic import synthetic_shop

pytestmark = pytest.mark.ray

SLOW = {
    "trials": 40,
    "rungs": [1, 2, 3],
    "space": {"trouble": "slow", "smoothing": {"low": 0.1, "high": 1000.0, "log": True}},
}


def configure(folder, engine=None, **stages):
    shutil.copy(Path(__file__).with_name("troubled.py"), folder)
    synthetic_shop(2000, 500, 20).to_csv(folder / "shop.csv", index=False)
    stages = {name: {"class": "troubled.Troubled"} | stage for name, stage in stages.items()}
    config = {
        "task": "fit",
        "data": str(folder / "shop.csv"),
        "methods": list(stages),
        "stages": stages | {"ordered": {"always": False, "ranked": False}},
        "input": {"advice": False, "verdicts": False},
        "engine": engine or {},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return "tune", "--config", folder / "config.yaml", "--out", folder / "run"


def resume_and_check(folder, methods=("item-rate", "slow")):
    before = events(folder, "end")
    run("tune", "--out", folder, "--resume")
    assert events(folder, "end")[: len(before)] == before
    started = [event["trial_id"] for event in events(folder, "start")]
    assert all(started.count(event["trial_id"]) == 1 for event in before)
    trials = pd.read_parquet(folder / "trials.parquet").query("method == 'slow'")
    assert len(trials) == trials["params"].nunique() == SLOW["trials"]
    assert set(trials["status"]) == {"completed", "pruned"}
    assert pd.read_parquet(folder / "leaderboard.parquet")["method"].tolist() == list(methods)


def test_ctrl_c_then_resume(tmp_path):
    command, folder = Command(*configure(tmp_path, slow=SLOW)), tmp_path / "run"
    until(lambda: len(events(folder, "end")) >= 8)
    command.process.send_signal(signal.SIGSTOP)
    assert "in use" in refused("tune", "--out", folder, "--resume")
    listening = {
        c.laddr.ip for p in command.descendants() for c in p.net_connections() if c.status == psutil.CONN_LISTEN
    }
    command.process.send_signal(signal.SIGCONT)
    os.killpg(command.process.pid, signal.SIGINT)
    assert "--resume" in command.wait(130).err
    assert "Traceback" not in command.err
    until(lambda: not command.descendants(), 10)
    assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "unfinished" in run("report", folder).out

    assert "In progress: slow, seed 0" in run("report", folder, "--format", "table").out
    assert "split was random, and is time" in refused("tune", "--out", folder, "--resume", "--split", "time")
    original = (tmp_path / "shop.csv").read_text()
    (tmp_path / "shop.csv").write_text(original + "1,1,8,fit,170,60,2024-01-01,0\n")
    assert "data has changed" in refused("tune", "--out", folder, "--resume")
    (tmp_path / "shop.csv").write_text(original)
    resume_and_check(folder)


def test_a_killed_driver_then_resume(tmp_path):
    command, folder = Command(*configure(tmp_path, slow=SLOW)), tmp_path / "run"
    until(lambda: len(events(folder, "end")) >= 8)
    command.process.kill()
    command.kill_descendants()
    command.wait(-signal.SIGKILL)
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write('{"event": "st')
    (draft := folder / ".run.json.1.draft").touch()
    resume_and_check(folder)
    assert not draft.exists()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.slow
def test_a_disk_that_fills_then_resume(tmp_path):
    command, folder = Command(*configure(tmp_path, slow=SLOW)), tmp_path / "run"
    until(lambda: (folder / "leaderboard.parquet").exists())
    # Writes then fail part-way, as on a full disk, and this needs no privilege.
    room = (folder / "journal.jsonl").stat().st_size + 700
    resource.prlimit(command.process.pid, resource.RLIMIT_FSIZE, (room, room))
    assert "--resume" in command.wait(1).err
    assert "Traceback" not in command.err
    assert pd.read_parquet(folder / "leaderboard.parquet")["method"].tolist() == ["item-rate"]
    resume_and_check(folder)


def test_each_kind_of_bad_trial_is_recorded_and_only_total_failure_fails_a_method(tmp_path):
    troubles = ["none", "raises", "hangs", "diverges", "dies once", "dies"]
    mixed = {"rungs": [1, 2], "space": {"trouble": troubles, "smoothing": 5, "flag": str(tmp_path / "flag")}}
    broken = {"space": {"trouble": "raises", "smoothing": [1, 2]}}
    command = run(*configure(tmp_path, {"timeout": 10, "retries": 1}, mixed=mixed, broken=broken), code=1)
    assert "broken: none of its 2 trials succeeded" in command.err
    assert "the user's own mistake" in command.err
    trials = pd.read_parquet(tmp_path / "run" / "trials.parquet").query("method == 'mixed'")
    trials = trials.set_index(trials["params"].map(lambda params: json.loads(params)["mixed"]["trouble"])).loc[troubles]
    assert trials["status"].tolist() == ["completed", "failed", "failed", "diverged", "completed", "failed"]
    assert trials["attempts"].tolist() == [1, 1, 1, 1, 2, 2]
    assert "timed out" in trials.loc["hangs", "error"]
    assert trials["valid"].notna().tolist() == [True, False, False, False, True, False]
    assert set(pd.read_parquet(tmp_path / "run" / "leaderboard.parquet")["method"]) == {"item-rate", "mixed"}


def test_a_killed_shard_costs_a_retry_and_shards_equal_their_in_process_twin(tmp_path):
    (tmp_path / "config.yaml").write_text(
        ONLY_WHAT_IS_ASKED.replace("{ordered", "{K-LF-LR: {trials: 3, rungs: [1, 300]}, ordered")
    )
    folder = tmp_path / "run"
    command = Command(
        "tune",
        "--task",
        "fit",
        "--methods",
        "K-LF-LR",
        "--shards",
        2,
        "--cpus",
        2,
        "--config",
        tmp_path / "config.yaml",
        "--out",
        folder,
    )
    until(lambda: any("K-LF-LR" in event["trial_id"] for event in events(folder, "step")))
    next(process for process in command.descendants() if "ray::Holder" in " ".join(process.cmdline())).kill()
    command.wait()
    trials = pd.read_parquet(folder / "trials.parquet").query("method == 'K-LF-LR'")
    assert trials["attempts"].tolist() == [2, 1, 1]
    row = pd.read_parquet(folder / "leaderboard.parquet").iloc[-1]
    assert json.loads(row["params"])["K-LF-LR"]["shards"] == 2
    assert retrain(folder, "K-LF-LR") == row["test"]


@pytest.mark.slow
def test_a_runner_up_that_cannot_be_trained_again_gives_way_and_a_chain_of_stages_resumes(tmp_path):
    parent = {"space": {"trouble": "cannot hand over 2", "smoothing": [1, 2, 3, 4]}, "keep": 3}
    command, folder = Command(*configure(tmp_path, parent=parent, slow=SLOW | {"after": "parent"})), tmp_path / "run"
    until(lambda: sum("/slow/" in event["trial_id"] for event in events(folder, "end")) >= 8)
    os.killpg(command.process.pid, signal.SIGINT)
    command.wait(130)
    resume_and_check(folder, ["item-rate", "parent", "slow"])
    trials = pd.read_parquet(folder / "trials.parquet")
    built_on = trials["params"].map(lambda params: json.loads(params).get("parent", {}).get("smoothing"))
    assert built_on[trials["status"] == "failed"].tolist() == [2]
    assert set(built_on[trials["method"] == "slow"]) == {1, 3, 4}
