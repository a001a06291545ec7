import math

import pytest

from harness.config import Request, read_yaml, resolve
from harness.search.run import auto_shards
from harness.search.search import Search
from harness.search.stages import Stage
from harness.store.journal import Journal, TrialRecord, read_events
from trials.errors import InputError
from trials.fit.method import ItemRate
from trials.settings import MethodSpec


def make_search(**spec):
    return Search("s", Stage("s", MethodSpec(class_="", **spec), ItemRate), None, 1, 0, "tpe")


def test_a_small_space_is_tried_whole_and_once():
    search = make_search(trials=100, space={"a": {"low": 1, "high": 9}, "b": ["x", "y"]})
    while trial := search.next_trial():
        trial.scores[1] = -abs(trial.sampled["a"] - 4)
        search.end(trial, "completed")
    assert len({tuple(trial.sampled.values()) for trial in search.trials}) == len(search.trials) == 18
    assert search.ranking[0].sampled["a"] == 4


def test_a_diverged_trial_cannot_win_with_an_earlier_score():
    search = make_search(space={"a": [1, 2]})
    for status, score in (("diverged", 0.9), ("completed", 0.6)):
        trial = search.next_trial()
        trial.scores[1] = score
        search.end(trial, status)
    assert [trial.status for trial in search.ranking] == ["completed"]


@pytest.mark.ray
def test_a_replayed_search_keeps_ashas_rungs():
    from harness.engine.tuning import Rungs

    def goes_on(earlier_scores):
        search = make_search(rungs=[2, 6], space={"a": {"low": 0.0, "high": 1.0}})
        end = {"status": "pruned", "seconds": 1, "error": None}
        search.replay([TrialRecord({"sampled": {"a": s}}, [{"step": 2, "valid": s}], end) for s in earlier_scores])
        trial = search.next_trial()
        trial.scores[2] = 0.5
        return Rungs(search).continues(trial, 2)

    assert [goes_on(scores) for scores in ([], [0.1, 0.2], [0.6, 0.7])] == [True, True, False]


def test_the_journal_drops_a_torn_last_line_and_refuses_a_broken_earlier_one(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.write_text('{"event": "a"}\n{"eve')
    journal = Journal(path)
    journal.append("b")
    journal.close()
    assert read_events(path) == [{"event": "a"}, {"event": "b"}]
    path.write_text('{"eve\n{"event": "a"}\n')
    with pytest.raises(InputError, match="line 1"):
        read_events(path)


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "seeds: 2\ntrials: 5\nstages: {k-lf-lr: {space: {rate: 1e-3}}}\ninput: {sizes: [00, 0], labels: {No: fit}}"
    )
    config = resolve(read_yaml(tmp_path / "c.yaml"), {"task": "fit", "seeds": 4})
    assert (config.seeds, config.trials, config.stages["K-LF-LR"].space["rate"]) == (4, 5, 0.001)
    assert config.stages["K-LF-LR"].rungs == config.stages["K-LV-LR"].rungs
    assert config.input == {"sizes": ["00", "0"], "labels": {"No": "fit"}}


def test_auto_shards():
    assert [auto_shards(*case) for case in ((150_000, 64), (16_000_000, 2), (40_000_000, 8), (80_000_000, 64))] == [
        1,
        1,
        4,
        8,
    ]


def test_a_long_search_goes_on_improving_in_every_kind_of_parameter():
    space = {"x": {"low": 1e-3, "high": 1e3, "log": True}, "n": {"low": 1, "high": 500}, "kind": list("abcdefgh")}
    search = make_search(trials=700, space=space | {f"y{n}": {"low": 0.0, "high": 1.0} for n in range(4)})
    while trial := search.next_trial():
        point = trial.sampled
        distance = abs(math.log(point["x"] / 5)) + abs(point["n"] - 77) / 100 + (point["kind"] != "c")
        trial.scores[1] = -distance - sum(abs(point[f"y{n}"] - 0.3) for n in range(4))
        search.end(trial, "completed")
    assert search.ranking[0].number > 200
    assert search.best_score(search.ranking[0]) > -0.15


@pytest.mark.parametrize(
    ("config", "suggestion"),
    [({"timeout": 5}, "engine.timeout"), ({"engine": {"timeuot": 5}}, "timeout"), ({"engine": {"seeds": 2}}, "seeds")],
)
def test_a_suggested_key_is_one_that_would_be_accepted(config, suggestion):
    with pytest.raises(InputError, match=f"Did you mean '{suggestion}'"):
        resolve(config, {"task": "fit"})


def test_the_import_paths_of_earlier_configs_still_name_the_built_in_methods():
    stage = {"class": "trials.fit.factorization.LatentFactors"}
    assert resolve({"stages": {"mine": stage}}, {"task": "fit"}).stages["mine"].class_ == "K-LF"


def test_a_trackers_secrets_stay_out_of_the_run_folder():
    request = Request({"callbacks": {"wandb": {"project": "p", "api_key": "k"}}}, {})
    assert request.record()["file"] == {"callbacks": {"wandb": {"project": "p"}}}
