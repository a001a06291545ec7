import numpy as np
import pandas as pd
import pytest

from harness.search.stages import make_task
from tests.helpers import trained
from trials.errors import InputError
from trials.title import paper
from trials.title.consensus.next_item import held_out_candidates
from trials.title.data.release import find_files
from trials.title.data.settings import TitleSettings
from trials.title.data.synthetic import synthetic_shop


def prepare(folder, kind=None, **settings):
    task = make_task("title", settings)
    dataset = task.load(str(folder), kind)
    return task, task.prepare(dataset, task.split(dataset, dataset.split, 0))


def write(folder, products, sessions, test=None, labels=None):
    products.to_csv(folder / "products_train.csv", index=False)
    sessions.to_csv(folder / "sessions_train.csv", index=False)
    if test is not None:
        test.drop(columns="next_item").to_csv(folder / "sessions_test_task3.csv", index=False)
        pd.DataFrame({"title": labels}).to_csv(folder / "gt_task3.csv", index=False)
    return folder


def test_under_new_items_no_answer_is_anywhere_that_a_method_can_reach():
    task, prepared = prepare("demo", "new-items")
    data, answers = prepared.data, prepared.dataset.rows.reference[np.append(prepared.split.valid, prepared.split.test)]
    assert not np.isin(answers, np.append(data.train.title_of, data.reference)).any()
    assert not np.isin(data.valid_reference, prepared.dataset.rows.reference[prepared.split.test]).any()
    for queries in (data.train, data.valid, prepared.test):
        assert not np.isin(prepared.dataset.rows.catalogue.title[queries.sessions.viewed], answers).any()
    held = held_out_candidates(data)[1]
    assert not (held.title == np.repeat(data.reference, np.diff(held.start))).any()
    scores = {}
    for name in ("Baseline", "consensus"):
        method = trained("title", name, data)
        scores[name] = task.evaluate(prepared, type(method), method.export()).score
    assert scores["consensus"] > 1.03 * scores["Baseline"]


def test_repeated_sessions_stay_together_so_that_nothing_can_be_recited(tmp_path):
    products, sessions = synthetic_shop(1500, 3000)
    sessions["next_item"] = sessions.groupby("locale")["next_item"].transform(np.random.default_rng(0).permutation)
    task, prepared = prepare(write(tmp_path, products, pd.concat([sessions, sessions])))
    assert not set(prepared.split.train % 1500) & set(np.append(prepared.split.valid, prepared.split.test) % 1500)
    method = trained("title", "consensus", prepared.data)
    assert task.evaluate(prepared, type(method), method.export()).score < 0.1


@pytest.mark.parametrize(("new", "kind"), [(True, "new-items"), (False, "random")])
def test_validation_takes_the_condition_and_the_locales_of_given_test_files(new, kind, tmp_path):
    products, sessions = synthetic_shop(3000, 600)
    test = sessions[2500:].query("locale == 'JP'")
    labels = products.set_index("id")["title"][test["next_item"]] + " new" * new
    _, prepared = prepare(write(tmp_path, products, sessions[:2500], test, labels))
    assert (prepared.split.kind, prepared.dataset.published_as) == (kind, None)
    assert f"validation uses the {kind} split" in prepared.dataset.notes[0]
    assert {prepared.data.locales[code] for code in prepared.data.valid.sessions.locale} == {"JP"}


def test_the_papers_figures_need_the_contests_row_counts(tmp_path, monkeypatch):
    products, sessions = synthetic_shop(300, 60)
    write(tmp_path, products, sessions[:250], sessions[250:], ["a new title"] * 50)
    monkeypatch.setattr(paper, "AMAZON_M2_LOCALES", {"UK", "DE", "JP"})
    assert prepare(tmp_path)[1].dataset.published_as is None
    for name, count in (("PRODUCTS", 60), ("SESSIONS", 0), ("TEST_SESSIONS", 50)):
        monkeypatch.setattr(paper, f"AMAZON_M2_{name}", count)
    assert prepare(tmp_path)[1].dataset.published_as == "Amazon-M2"


def test_the_release_as_it_is_downloaded(tmp_path):
    names = [
        f"task{task}/{kind}_task{task}_phase{phase}.csv"
        for task in (1, 2, 3)
        for phase in (1, 2)
        for kind in ("sessions_test", "gt")
    ]
    for name in (*names, "train/products_train.csv", "train/sessions_train.csv", "gt_task1.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for asked, phase in ((None, 2), (1, 1)):
        files = find_files(tmp_path, TitleSettings(phase=asked))
        assert [path.name for path in files.test] == [
            f"sessions_test_task3_phase{phase}.csv",
            f"gt_task3_phase{phase}.csv",
        ]
        assert f"phase {phase}" in files.notes[0]
    for path in tmp_path.glob("task3/gt*"):
        path.unlink()
    files = find_files(tmp_path, TitleSettings())
    assert (files.test, "no file of labels" in files.notes[0]) == (None, True)
    with pytest.raises(InputError, match="labels of phase 2"):
        find_files(tmp_path, TitleSettings(phase=2))


def test_titles_too_short_for_bleu_4_are_explained(tmp_path):
    products, sessions = synthetic_shop(300, 60)
    write(tmp_path, products.assign(title=products["title"].str.split().str[:2].str.join(" ")), sessions)
    assert "fewer than 4 tokens" in prepare(tmp_path)[1].dataset.notes[0]
    assert prepare(tmp_path, tokenizer="char")[1].dataset.notes == []


def test_a_learned_method_gains_nothing_on_validation_by_choosing_its_decision_there():
    from trials.title.bleu import answer_statistics, bleu
    from trials.title.learned_cut.method import last_title_only
    from trials.title.learned_cut.options import choose, exchange_rates, tune_decision
    from trials.title.rules import Rules

    data, leads = prepare("demo")[1].data, []
    rule = Rules.predict({"rules": np.array([[19, 99, 0]] * 4)}, data.valid)
    model, options = exchange_rates(data.valid.titles, rule, data.valid_reference), last_title_only(data.valid)
    for seed in range(20):
        noise = options.per_prefix(np.random.default_rng(seed).exponential(4 * model["cost"][0], len(options.entry)))
        decision, score = tune_decision(
            model, data.valid.titles, options, noise, rule.kept, data.valid_reference, data.valid_half
        )
        answers = choose(model | {"decision": decision}, data.valid.titles, options, noise, rule.kept)
        leads.append(bleu(answer_statistics(data.valid.titles, answers, data.valid_reference).sum(axis=0)) - score)
    assert np.mean(leads) > 0  # the score that it reports is below that of its choice on the same rows
