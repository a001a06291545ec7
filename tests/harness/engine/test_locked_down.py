"""Machines that allow little, and schedulers that end jobs."""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.helpers import ONLY_WHAT_IS_ASKED, ROOT, Command, events, run, until

pytestmark = pytest.mark.ray

NOWHERE = "/dev/null/home"  # not even root can write there
KERNEL = "import numpy as np; from trials.fit.factorization.projection import project; from trials.numerics import lanes; x = lanes.zeros(2, 1); x[0] = 4; project(x, np.array([0, 2])); print(x[1, 0])"  # noqa: E501


@pytest.fixture
def install(tmp_path):
    for package in ("harness", "trials", "configs"):
        shutil.copytree(ROOT / package, tmp_path / "install" / package, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "install"


@pytest.fixture
def light(tmp_path):
    (tmp_path / "light.yaml").write_text(ONLY_WHAT_IS_ASKED)
    return "tune", "--task", "fit", "--config", tmp_path / "light.yaml", "--out", tmp_path / "run"


def test_a_read_only_install_and_home_with_a_long_temporary_folder_that_is_not_ascii(install, light, tmp_path):
    for folder in list(install.rglob("")):
        (folder / "__pycache__").touch()
    (temporary := tmp_path / ("größe" * 14)).mkdir()
    places = {"HOME": NOWHERE, "XDG_CACHE_HOME": NOWHERE, "XDG_DATA_HOME": NOWHERE, "NUMBA_CACHE_DIR": ""}
    command = run(
        *light,
        "--methods",
        "item-rate",
        cwd=install,
        env=places | {"PYTHONPATH": str(install), "TMPDIR": str(temporary)},
    )
    assert "this run" in command.out
    assert not list(temporary.glob("ray*"))


def test_an_edit_to_the_vector_code_is_not_hidden_by_cached_kernels(install):
    def projected():
        return float(
            subprocess.run([sys.executable, "-c", KERNEL], cwd=install, capture_output=True, check=True).stdout
        )

    assert projected() == 2
    lanes = install / "trials" / "numerics" / "lanes.py"
    lanes.write_text(lanes.read_text().replace('operator.truediv, "fdiv"', 'operator.truediv, "fmul"'))
    assert projected() != 2


@pytest.mark.parametrize(
    ("number", "when"), [(signal.SIGTERM, "searching"), (signal.SIGINT, "starting"), (signal.SIGTERM, "starting")]
)
def test_a_signal_ends_the_run_cleanly_and_leaves_nothing(number, when, light, tmp_path):
    temporary = Path(tempfile.mkdtemp(dir="/tmp"))  # short enough for Ray to use
    command = Command(*light, "--methods", "K-LF-LR", "--trials", 5000, "--refit", env={"TMPDIR": str(temporary)})
    if when == "searching":
        until(lambda: events(tmp_path / "run", "end"))
    else:
        until(lambda: any("raylet" in process.name() for process in command.descendants()))
    command.process.send_signal(number)
    assert command.wait(130).err.count("Interrupted.") == 1
    assert not any(noise in command.err for noise in ("Traceback", "SIGTERM received", "@ 0x"))
    assert ("--resume --refit" in command.err) == (when == "searching")
    until(lambda: not command.descendants(), 5)
    assert list(temporary.iterdir()) == []
    temporary.rmdir()
