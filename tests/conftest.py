import os

os.environ["OMP_NUM_THREADS"] = "1"  # as in a trial; before LightGBM is loaded

from pathlib import Path

import hypothesis
import pytest

from tests.helpers import HOSTILE, prepare_fit, run
from trials.fit.data.synthetic import synthetic_shop
from trials.title.data import synthetic

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m quick` selects the tests that need neither Ray nor real data."""
    for item in items:
        uses_a_run = {"fit_run", "title_run"} & set(item.fixturenames)
        if uses_a_run:
            item.add_marker(pytest.mark.xdist_group("runs"))  # so that one process makes them, once
        if not uses_a_run and not any(map(item.get_closest_marker, ("ray", "realdata", "cluster"))):
            item.add_marker("quick")


@pytest.fixture(scope="session", autouse=True)
def own_seal_key(tmp_path_factory):
    """The tests' runs are sealed with a key of their own, and not the user's."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data-home"))


@pytest.fixture(scope="session")
def real_data():
    if "HARNESS_TEST_DATA" not in os.environ:
        pytest.skip("HARNESS_TEST_DATA is not set")
    return Path(os.environ["HARNESS_TEST_DATA"])


@pytest.fixture(scope="session")
def shop():
    return synthetic_shop(6000, 1500, 40)


@pytest.fixture(scope="session")
def prepared(shop):
    return prepare_fit(shop)[1]


@pytest.fixture(scope="session")
def shop_file(shop, tmp_path_factory):
    """Its name, ids and reviews are full of markup."""
    path = tmp_path_factory.mktemp("data") / f"{HOSTILE}.csv"
    shop.assign(item_id=HOSTILE + shop["item_id"].astype(str), review_text=HOSTILE).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def fit_run(shop_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "fit"
    command = run("tune", "--task", "fit", "--data", shop_file, "--trials", 8, "--seeds", 3, "--out", out)
    command.folder = out
    return command


@pytest.fixture(scope="session")
def title_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("titles")
    products, sessions = synthetic.synthetic_shop(3000, 600)
    products.assign(title="=<b>$x$</b> " + products["title"]).to_csv(folder / "products_train.csv", index=False)
    sessions.to_csv(folder / "sessions_train.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def title_run(title_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "title"
    command = run("tune", "--task", "title", "--data", title_folder, "--trials", 8, "--out", out)
    command.folder = out
    return command
