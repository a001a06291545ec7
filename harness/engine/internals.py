"""Every use of a private or undocumented part of Ray, each with its reason.

tests/harness/engine/test_internals.py fails if Ray changes one of them.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"
"""`ray up` leaves this in the head's home folder. A head without it asks cloud metadata addresses where it runs."""

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, this is what keeps Ray on Linux from listening on every interface."""

NO_IDLE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
"""Ray starts a process per CPU in advance. Tune's actors cannot use those, since they need their own environment."""


def stand_in_home(folder: Path) -> dict[str, str]:
    """Make `folder` a home in which Ray calls no metadata address, and return the variables that point to it."""
    (folder / BOOTSTRAP_FILE).write_text("{}")
    return {"HOME": str(folder), "USERPROFILE": str(folder)}  # Windows reads the second


def set_loopback_only(loopback_only: bool) -> bool:
    """Do what `LOOPBACK_ONLY` does, in a process that may have imported Ray already. Returns the earlier state."""
    from ray._private import ray_constants

    before = not ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = not loopback_only
    return before


def asha_continues(scheduler: Any, trial_id: str, result: dict[str, float]) -> bool:
    """Ask an `ASHAScheduler` about a result, outside Tune's loop.

    A Tuner has one scheduler, and we need one per search, which a resumed run must also fill from its
    journal. ASHA reads nothing of a trial but its id, and nothing of the controller.
    """
    trial = SimpleNamespace(trial_id=trial_id)
    scheduler.on_trial_add(None, trial)
    return scheduler.on_trial_result(None, trial, result) == scheduler.CONTINUE


class Unsaved:
    """Tune pickles its searcher, scheduler and callbacks as a checkpoint. Ours hold the run, which has a journal."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class AllDone(Exception):
    """Raised by a callback to leave `Tuner.fit`, which then stops its actors and passes the exception on.

    Left to end by itself, Tune writes out every trial and reads it back, at about 4 ms each, for a result
    that we do not use.
    """
