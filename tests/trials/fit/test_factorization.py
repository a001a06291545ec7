"""K-LF and K-LV against their equations, and against planted shops."""

from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from harness.config import resolve
from harness.reporting.significance import BUCKETS, paired_interval
from harness.search.sampler import Sampler
from harness.tasks import entry_of
from tests.helpers import prepare_fit, trained
from trials.fit.data.synthetic import synthetic_shop
from trials.fit.evaluation.metrics import auc_influence
from trials.fit.factorization.descent import CustomerSteps, Examples, Loss, descend
from trials.fit.factorization.layout import Globals
from trials.fit.factorization.terms import represent, vectors
from trials.fit.held_out import hold_out
from trials.numerics import lanes
from trials.workers import LocalWorkers


def equation_2(score, label, low, high, weight, softness):
    def hinge(x):
        return (x + softness / 2) ** 2 / (2 * softness) if abs(x) < softness / 2 else max(x, 0)

    small, large = weight * hinge(1 + score - low), weight * hinge(1 - score + high)
    return (small, hinge(1 + score - high) + hinge(1 - score + low), large)[label]


@pytest.mark.parametrize("multiplicative", [True, False])
@pytest.mark.parametrize("label", [0, 1, 2])
@pytest.mark.parametrize(("columns", "weight", "softness"), [(6, 1, 1e-6), (6, 3, 4), (23, 3, 4)])
@pytest.mark.parametrize("seed", range(2))
def test_a_pass_gives_the_finite_difference_gradient(multiplicative, label, columns, weight, softness, seed):
    usual, rate = 0.7, 0.01

    def loss(theta):
        (w, mean, slope, offset, v), (low, high) = theta[:-2].reshape(5, -1), theta[-2:]
        u = mean + slope * usual + offset
        return equation_2(w @ (u * v if multiplicative else u - v), label, low, high, weight, softness)

    values = np.random.default_rng(seed).normal(0, 0.6, (5, columns))
    table, gradient, offsets, products, of_products, ones = (lanes.zeros(rows, columns) for rows in (6, 6, 1, 1, 1, 1))
    table[:3, :columns], offsets[0, :columns], products[0, :columns] = values[:3], *values[3:]
    table[5, :2], ones[:] = (-0.6, 0.5), 1
    examples = Examples(*np.zeros((2, 1), np.uint32), np.int8([label]), np.float32([usual]), np.float32([1]))
    descend(
        examples, 1, offsets, products, Globals.rows_of(table), Loss(np.float32(weight), np.float32(1 / softness)),
        CustomerSteps(ones, 0 * ones, ones / np.float32(rate), np.float32(0)), of_products, Globals.rows_of(gradient),
        multiplicative, (0,) * (offsets.size // lanes.WIDTH),
    )  # fmt: skip
    ours = [
        *gradient[:3, :columns],
        (values[3] - offsets[0, :columns]) / rate,
        of_products[0, :columns],
        gradient[5, :2],
    ]
    np.testing.assert_allclose(
        np.concatenate(ours), approx_fprime(np.append(values, [-0.6, 0.5]), loss, 1e-6), atol=1e-3
    )


@pytest.mark.parametrize("name", ["K-LF-LR", "K-LV-LR", "K-LF-LR(paper)"])
def test_factors_keep_the_size_order_and_shards_agree(name):
    data = prepare_fit(synthetic_shop(40_000, 10_000, 200))[1].data
    methods = [trained("fit", name, data, steps=45, shards=shards) for shards in (1, 2, 4, 8, 8)]
    scores = [method.score() for method in methods]
    assert np.ptp(scores) < 0.003
    assert scores[-1] == scores[-2]
    for method in methods:
        steps = np.diff(vectors(method.model())["products"], axis=0)
        assert (np.delete(steps, data.item_start[1:-1] - 1, axis=0) >= 0).all()


def test_the_representation_is_algorithm_1s(prepared):
    model, rows = trained("fit", "K-LF-LR(paper)", prepared.data, 5, K=4).model(), prepared.data.train.take(slice(50))
    w, u, v = model["weights"][0], model["customers"][rows.customer], model["products"][rows.product]
    expected = np.column_stack([w[1] * u[:, 1], w[2] * v[:, 2], w[3:7] * u[:, 3:] * v[:, 3:]])
    np.testing.assert_allclose(represent(model, rows).T, expected, rtol=1e-4, atol=1e-7)
    assert pd.Series(v[:, 2]).groupby(rows.item).agg(np.ptp).max() < 1e-5  # b_pp is the item's


def test_a_diverged_factorization_scores_nan(prepared):
    with np.errstate(all="ignore"):
        assert np.isnan(trained("fit", "K-LF-LR(paper)", prepared.data, 30, rate=1e6, global_rate=1e6).score())


@pytest.fixture(scope="module")
def demo():
    return [prepare_fit(synthetic_shop(), seed=seed) for seed in range(3)]


def best_of_draws(name, data, parent=None):
    """A stage's default space and budget, drawn at random, and the best on validation rows."""
    spec = resolve({}, {"task": "fit"}).stages[name]
    sampler, kind = Sampler(spec.searched, "random", 0, spec.trials), resolve_name(entry_of("fit").methods[spec.class_])
    draws = [spec.middle() | {"shards": 1} | sampler.ask(number, []) for number in range(spec.trials)]
    methods = [kind(data, params, 0, parent or {}, LocalWorkers()) for params in draws]
    for method in methods:
        method.train(spec.rungs[1 if parent else -1])
    return max(methods, key=lambda method: method.score())


@pytest.mark.parametrize("family", ["K-LF", "K-LV"])
def test_on_the_demo_it_learns_and_its_factors_do_the_work(family, demo):
    scores = []
    for task, prepared in demo:
        factorization = best_of_draws(f"{family}-LR", prepared.data)
        for method in (factorization, best_of_draws(f"{family}-ML", prepared.data, factorization.handover())):
            evaluation = task.evaluate(prepared, type(method), method.export())
            scores.append((evaluation.score, evaluation.metrics["test_without_factors"]))
    whole, without_factors = np.reshape(scores, (len(demo), 2, 2)).mean(axis=0).T
    assert (whole >= 0.79).all()  # item-rate has 0.675
    assert (without_factors < whole - 0.05).all()


def test_k_lvs_factors_are_not_copies(prepared):
    terms = represent(trained("fit", "K-LV-LR", prepared.data, 45, K=3).model(), prepared.data.valid)[1:]
    assert np.abs(np.corrcoef(terms)[np.triu_indices(3, 1)]).max() < 0.99  # all share the size gap


def two_dimensional_shop(rows=120_000, customers=1_500, items=60):
    """Each item is cut for the chest, the hips or a mix. Customers order by the mean of the two."""
    random = np.random.default_rng(0)
    chest, hips = random.normal(9, 3, (2, customers))
    customer, item, for_chest = (
        random.integers(customers, size=rows),
        random.integers(items, size=rows),
        random.random(items),
    )
    size = 2 * np.rint(((chest + hips)[customer] / 2 + random.normal(0, 2.5, rows)) / 2).clip(0, 9)
    felt = (
        size
        - (for_chest[item] * chest[customer] + (1 - for_chest[item]) * hips[customer])
        + random.logistic(0, 0.5, rows)
    )
    fit = np.array(["small", "fit", "large"])[np.digitize(felt, [-3, 3])]
    return pd.DataFrame({"user_id": customer, "item_id": item, "size": size, "fit": fit})


def test_where_fit_depends_on_two_body_dimensions_two_factors_beat_one():
    task, prepared = prepare_fit(two_dimensional_shop())
    labels, found = prepared.dataset.rows.label[prepared.split.test], []
    for count in (1, 2):  # each gets the best of the same few settings on the validation rows
        settings = [{"customer_factor_l2": l2, "start_slope": slope} for l2 in (2, 10, 100) for slope in (0.05, 0.5)]
        methods = [trained("fit", "K-LF-LR", prepared.data, 45, K=count, **own) for own in settings]
        best = max(methods, key=lambda method: method.score())
        evaluation = task.evaluate(prepared, type(best), model := best.export())
        influence = auc_influence(labels, best.probabilities(model, prepared.test))
        found.append((evaluation.score, np.bincount(evaluation.clusters % BUCKETS, influence, BUCKETS)))
    (one, of_one), (two, of_two) = found
    assert paired_interval(np.array([two - one]), (of_two - of_one)[None], 1).low > 0


def test_the_classifiers_rows_do_not_reach_the_factors(prepared):
    from dataclasses import replace

    held, labels = hold_out(prepared.data, 0.1)[1], prepared.data.labels.copy()
    labels[held] = np.roll(labels[held], 1)
    first, second = (
        trained("fit", "K-LF-LR", data).model() for data in (prepared.data, replace(prepared.data, labels=labels))
    )
    np.testing.assert_array_equal(first["products"], second["products"])
    assert not np.array_equal(first["classifier"], second["classifier"])


def test_on_large_data_the_first_epochs_see_a_sample_of_the_customers(monkeypatch):
    from trials.fit.factorization import shard

    monkeypatch.setattr(shard, "SAMPLE_ROWS", 8_000)
    data = prepare_fit(synthetic_shop(40_000, 10_000, 50))[1].data
    method = trained("fit", "K-LF-LR", data, steps=15, shards=2)
    moved = np.abs(method.model()["customers"]).max(axis=1) > 0
    assert method.score() > 0.75
    assert 0.2 < moved.mean() < 0.3
    method.train(45)
    assert method.score() == pytest.approx(trained("fit", "K-LF-LR", data, 45, sample_epochs=0).score(), abs=0.005)
