import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tests.helpers import trained
from trials.contract import Handover
from trials.errors import ContractError
from trials.fit.method import ItemRate
from trials.memo import Memo
from trials.numerics.batches import in_batches
from trials.workers import LocalWorkers


def test_trials_share_a_parents_memo_but_not_their_changes_to_it(prepared):
    class Halving(ItemRate):
        def setup(self):
            self.parent["w"] = self.parent["w"] / 2
            self.kept = self.parent.once(lambda _: object())

    parent = Handover({"w": np.array(8)})
    first, second = (Halving(prepared.data, {}, 0, parent, LocalWorkers()) for _ in range(2))
    assert first.parent["w"] == second.parent["w"] == 4
    assert first.kept is second.kept


@pytest.fixture
def two_threads():
    """conftest.py keeps Arrow, and so `in_batches`, to one."""
    before = pa.cpu_count()
    pa.set_cpu_count(2)
    yield
    pa.set_cpu_count(before)


def test_once_tells_functions_apart_by_their_code_and_what_they_capture():
    def capturing(value):
        return lambda _: value

    memo, calls = Memo(), itertools.count()
    assert (memo.once(lambda _: "first"), memo.once(lambda _: "second")) == ("first", "second")
    assert [memo.once(lambda _, n=n: [n]) for n in (1, 2)] == [[1], [2]]
    assert [memo.once(capturing(n)) for n in (1, 2)] == [1, 2]
    assert [memo.once(lambda _: next(calls)) for _ in range(2)] == [0, 1]  # it captures an object that may change
    assert [memo.once(lambda _: next(calls), variant="a") for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("name", ["ordered", "K-LF-ML", "boosted"])
def test_threads_give_the_answers_of_one(name, prepared, two_threads):
    method, rows = trained("fit", name, prepared.data), prepared.test.take(np.arange(40_000) % len(prepared.test))
    model = method.export()
    assert threading.current_thread() not in in_batches(lambda _: threading.current_thread(), 2, 1)
    np.testing.assert_array_equal(method.probabilities(model, rows), method.calibrated(model, rows))


@pytest.mark.parametrize(
    ("wrong", "cause"), [(lambda p: 3 * p, "add up to 1"), (np.transpose, "shape"), (list, "array")]
)
def test_what_is_not_a_probability_breaks_the_contract(wrong, cause, prepared):
    class Users(ItemRate):
        @classmethod
        def predict(cls, model, rows):
            return wrong(super().predict(model, rows))

    method = Users(prepared.data, {"smoothing": 1}, 0, {}, LocalWorkers())
    method.train(1)
    with pytest.raises(ContractError, match=cause):
        method.score()


def test_a_users_predict_stays_on_the_callers_thread(prepared, two_threads):
    threads = set()

    class Users(ItemRate):
        @classmethod
        def predict(cls, model, rows):
            threads.add(threading.current_thread())
            return super().predict(model, rows)

    method = Users(prepared.data, {"smoothing": 1}, 0, {}, LocalWorkers())
    method.train(1)
    Users.probabilities(method.export(), prepared.test.take(np.zeros(50_000, int)))
    assert threads == {threading.current_thread()}


def test_overlapping_calls_leave_the_hosts_blas_threads_alone(two_threads):
    with threadpool_limits(2), ThreadPoolExecutor(4) as callers:
        before = threadpool_info()
        answers = callers.map(lambda _: in_batches(lambda batch: batch.start, 30, 10), range(20))
        assert list(answers) == [[0, 10, 20]] * 20
        assert threadpool_info() == before
