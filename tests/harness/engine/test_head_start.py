import threading
from contextlib import closing

import pytest

from harness.config import resolve
from harness.engine.dispatcher import Dispatcher
from harness.engine.head_start import head_start
from harness.results.folder import RunFolder
from harness.results.journal import Journal, views
from harness.search.campaign import Campaign
from harness.search.experiment import Experiment
from harness.search.progress import Progress
from harness.search.publisher import Publisher
from harness.stages import Stage, make_task
from tests.helpers import trained, until
from trials.fit.factorization import LatentFactors
from trials.fit.method import ItemRate

CONFIG = resolve({}, {"task": "fit"})


@pytest.fixture
def dispatch(prepared, tmp_path):
    task, folder = make_task("fit", {}), RunFolder(tmp_path, {})

    def make(**methods):
        stages = [Stage(name, CONFIG.stages[name], method) for name, method in methods.items()]
        experiments = [Experiment(prepared.dataset, prepared.split, stages, 1, "tpe")]
        experiments[0].analysed = True
        return Dispatcher(Campaign(CONFIG, task, experiments, journal, publisher, Progress(experiments, 3), None))

    with closing(Journal(folder.journal_path)) as journal, closing(Publisher(task, folder, journal)) as publisher:
        yield make, lambda: views(folder.events())["trials"]


def test_the_driver_searches_light_methods_under_asha_but_never_a_users(dispatch, prepared):
    class Users(ItemRate):
        pass

    make, trials = dispatch
    dispatcher = make(**{"item-rate": Users, "K-LF-LR": LatentFactors})
    search = dispatcher.campaign.experiments[0].searches["K-LF-LR"]
    with head_start(dispatcher, 2):
        until(lambda: search.searched)
    assert set(trials()["method"]) == {"K-LF-LR"}
    assert {"pruned", "completed"} <= set(trials()["status"])
    best = search.ranking[0]
    again = trained("fit", "K-LF-LR", prepared.data, search.best_step(best), **search.params(best))
    assert again.score() == trials()["valid"].max()


def test_a_trial_that_outlasts_the_start_goes_to_ray_and_is_not_heard_again(dispatch):
    began, released, threads = threading.Event(), threading.Event(), []

    class Slow(ItemRate):
        __module__ = ItemRate.__module__

        def setup(self):
            threads.append(threading.current_thread())
            began.set()
            released.wait()

    make, trials = dispatch
    dispatcher = make(**{"item-rate": Slow})
    with head_start(dispatcher, 1):
        began.wait()
    released.set()
    threads[0].join()
    assert trials()["status"].tolist() == ["interrupted"]
    job = dispatcher.next_job(1)
    assert (job.trial.trial_id, job.attempts) == ("shop/0/item-rate/0", 1)
