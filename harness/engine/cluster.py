"""Starting embedded Ray, or joining a cluster. Ray reads its environment on import, so it is imported late."""

import logging
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from harness.cli import collect_less_often
from trials.errors import InputError

_BOOTSTRAP = "ray_bootstrap_config.yaml"
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # on Linux too, despite its name
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would build a second environment
    "RAY_SCHEDULER_EVENTS": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would count interrupted trials as finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # the journal is the checkpoint
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher sets the limit
}


class Cluster:
    """The Ray that a run uses. Entering joins a cluster at once; embedded Ray waits for `start`."""

    def __init__(self, address: str | None, cpus: int | None) -> None:
        # `ray up` leaves its config in the head's home folder.
        address = address or os.environ.get("RAY_ADDRESS") or "auto" * (Path.home() / _BOOTSTRAP).exists()
        self.address = None if address in ("", "local") else address
        self._declared_cpus = cpus
        os.environ.update(_ALWAYS)
        if self.embedded:
            os.environ.update(_LOOPBACK_ONLY, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))

    def __str__(self) -> str:
        return "embedded Ray" if self.embedded else f"the Ray cluster at {self.address}"

    @property
    def embedded(self) -> bool:
        return self.address is None

    @property
    def cpus(self) -> int:
        from ray._private.utils import get_num_cpus  # what `ray.init` would count

        return (self._declared_cpus or int(get_num_cpus(True))) if self.embedded else cpu_count()

    def preload(self) -> None:
        """Import what the run will need. A cluster's address is first probed, for how Ray is imported."""
        if self.embedded:
            import ray.tune  # noqa: F401

    def __enter__(self) -> Self:
        self._home = tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True)
        if self.address:
            _join(self.address)
        return self

    def start(self) -> None:
        """Start embedded Ray, with workers that get ready for Tune on their own."""
        if not self.embedded:
            return
        from ray.tune.execution.class_cache import DEFAULT_ENV_VARS, ENV_VARS_TO_PROPAGATE

        # If Tune sets any variable for its actors, they cannot take over those workers, which inherit ours anyway.
        os.environ.update(DEFAULT_ENV_VARS)
        DEFAULT_ENV_VARS.clear()
        ENV_VARS_TO_PROPAGATE.clear()
        # Ray makes workers nice, and then what the driver does beside the trials would starve them.
        self.init(preload_python_modules=["harness.engine.preload"], worker_niceness=0)

    def init(self, **system_config: object) -> None:
        """`ray.init`, calling nothing outside."""
        import ray

        # A head asks cloud metadata addresses where it runs, unless its home folder has this file.
        Path(self._home.name, _BOOTSTRAP).write_text("{}")
        # Workers do not inherit sys.path, and this code need not be installed.
        inherited = {"HARNESS_HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with _environment(**inherited, HOME=self._home.name):
            ray.init(
                "local", num_cpus=self.cpus, num_gpus=0, include_dashboard=False, _system_config=system_config, **_QUIET
            )

    def __exit__(self, *_: object) -> None:
        import ray

        # Not in a thread: if one of Ray's objects is freed meanwhile, Ray ends the process without a word.
        with self._home:
            ray.shutdown()


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Unlike `mock.patch.dict`, it never empties the environment, which other threads are reading."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.update(before)
        for name in variables.keys() - before.keys():
            del os.environ[name]


def cpu_count() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def set_up_worker() -> None:
    collect_less_often()
    if "HARNESS_HOME" in os.environ:  # in embedded Ray, caches belong in the user's home, not in the stand-in
        os.environ["HOME"] = os.environ["HARNESS_HOME"]


def _join(address: str) -> None:
    hint = "Check --address, or pass --address local to run on this machine."
    if address != "auto":
        try:
            parts = urlsplit(f"//{address}")
            if not (parts.hostname and parts.port) or parts.path:
                raise ValueError("it must be HOST:PORT, the head's, or auto")
            with socket.create_connection(
                (parts.hostname, parts.port), timeout=5
            ) as probe:  # Ray would retry for minutes
                if probe.getpeername()[0].startswith(("127.", "::1")):
                    os.environ.update(_LOOPBACK_ONLY)
        except (OSError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address} ({error}). {hint}") from None
    import ray

    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise InputError(
            f"the Ray cluster at {address} cannot be joined: {str(error).splitlines()[0]} {hint}"
        ) from None
