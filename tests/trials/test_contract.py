import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from trials.contract import Handover
from trials.fit.method import ItemRate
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


def test_a_users_predict_stays_on_the_callers_thread(prepared):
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


def test_overlapping_calls_leave_the_hosts_blas_threads_alone():
    with threadpool_limits(2), ThreadPoolExecutor(4) as callers:
        before = threadpool_info()
        answers = callers.map(lambda _: in_batches(lambda batch: batch.start, 30, 10), range(20))
        assert list(answers) == [[0, 10, 20]] * 20
        assert threadpool_info() == before
