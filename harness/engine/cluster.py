"""Starting embedded Ray, or joining a cluster. Ray reads its environment on import, so it is imported late."""

import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psutil

from harness.cli import collect_less_often
from harness.engine import internals
from trials.errors import InputError

_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would build a second environment
    "RAY_SCHEDULER_EVENTS": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would count interrupted trials as finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # the journal is the checkpoint
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher sets the limit
}
# Ray gives each trial one core. Threads on top of that only wait for each other.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_TOKEN = secrets.token_hex(32)  # one per process, because Ray's client keeps the first that it reads
_LONGEST_TEMPORARY_FOLDER = 25  # characters; Ray's sockets lie below it, and a socket's path has at most 107
_ADDRESS_HINT = "Check --address, or pass --address local to run on this machine."


class Cluster:
    """The Ray that a run uses, for the length of a `with` block. It leaves the process as it found it.

    Args:
        address: A cluster's `HOST:PORT`, `auto`, or `local` for embedded Ray. By default, a Ray that this
            process is connected to, else the cluster that this machine is the head of, else embedded Ray.
        cpus: The logical CPUs of embedded Ray.
    """

    def __init__(self, address: str | None, cpus: int | None) -> None:
        self.borrowed = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        address = address or os.environ.get("RAY_ADDRESS")
        if not address and (Path.home() / internals.BOOTSTRAP_FILE).exists():
            address = "auto"
        self.address = None if address in ("", "local") else address
        self.embedded = self.address is None and not self.borrowed
        self._cpus = cpus

    def __str__(self) -> str:
        if self.borrowed:
            return "the Ray that was already running"
        return "embedded Ray" if self.embedded else f"the Ray cluster at {self.address}"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(_environment(_ALWAYS))
            if self.embedded:
                self._start(stack)
            elif self.address and not self.borrowed:
                self._join(self.address, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # Not in a thread: if one of Ray's objects is freed meanwhile, Ray ends the process without a word.
        with _signals_deferred():
            self._stack.close()

    def _start(self, stack: ExitStack) -> None:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ray-", dir=_short_temporary_folder(), ignore_cleanup_errors=True)
        )
        stack.callback(_end_processes_of, scratch)
        private = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN, "RAY_TMPDIR": scratch}
        stack.enter_context(_environment(private | internals.NO_IDLE_WORKERS))
        _keep_to_loopback(stack)
        import ray.tune

        # Workers do not inherit sys.path, and this code need not be installed.
        inherited = {"HARNESS_HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        stack.callback(ray.shutdown)
        with _environment(inherited | _ONE_THREAD | internals.stand_in_home(Path(scratch))), _signals_deferred():
            ray.init("local", num_cpus=self._cpus, num_gpus=0, include_dashboard=False, **_QUIET)

    def _join(self, address: str, stack: ExitStack) -> None:
        if address != "auto" and _probe(address).startswith(("127.", "::1")):
            _keep_to_loopback(stack)
        import ray

        stack.callback(ray.shutdown)
        try:
            with _signals_deferred():
                ray.init(address, **_QUIET)
        except ray.exceptions.AuthenticationError:
            raise InputError(
                f"the Ray cluster at {address} wants its token. Set RAY_AUTH_MODE=token, and copy the head's "
                "~/.ray/auth_token to the same place here or put it in RAY_AUTH_TOKEN."
            ) from None
        except ConnectionError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"the Ray cluster at {address} cannot be joined: {cause} {_ADDRESS_HINT}") from None
        except RuntimeError as error:
            if "version mismatch" not in str(error).casefold():
                raise
            raise InputError(
                f"the Ray cluster at {address} runs another Python or Ray. Every node needs the same release of "
                f"both, down to the patch number.\n{str(error).strip()}"
            ) from None


def cpu_count() -> int:
    """The CPUs that the cluster has now."""
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


def set_up_worker() -> None:
    """Give a worker of embedded Ray the user's home back, since caches belong there and not in the stand-in."""
    collect_less_often()
    if home := os.environ.get("HARNESS_HOME"):
        os.environ.update(HOME=home, USERPROFILE=home)


def _probe(address: str) -> str:
    """The IP address that answers at `address`. Where none does, Ray would retry for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError("it must be HOST:PORT, the head's, or auto")
        with socket.create_connection((parts.hostname, parts.port), timeout=5) as probe:
            return probe.getpeername()[0]
    except (OSError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address} ({error}). {_ADDRESS_HINT}") from None


def _keep_to_loopback(stack: ExitStack) -> None:
    stack.callback(internals.set_loopback_only, internals.set_loopback_only(True))
    stack.enter_context(_environment(internals.LOOPBACK_ONLY))


def _short_temporary_folder() -> str:
    """The usual temporary folder, unless its name is too long for a socket, or not ASCII."""
    for folder in (os.environ.get("RAY_TMPDIR", ""), tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        suits = folder.isascii() and (len(folder) <= _LONGEST_TEMPORARY_FOLDER or sys.platform == "win32")
        if suits and os.access(folder, os.W_OK):
            return folder
    raise InputError(
        f"Ray needs a folder that can be written, whose path has at most {_LONGEST_TEMPORARY_FOLDER} ASCII "
        "characters. Name one in RAY_TMPDIR."
    )


def _end_processes_of(scratch: str) -> None:
    """End what is left of our embedded Ray. Its agents outlive a shutdown that comes while they start."""
    for process in psutil.process_iter(["cmdline"]):
        if any(f"{scratch}{os.sep}" in argument for argument in process.info["cmdline"] or ()):
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for a block, and afterwards undo those and any that Ray set."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM until the block ends, and then put back the handlers, which Ray replaces."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except SystemExit:  # Ray's own answer to SIGTERM
        caught.append(signal.SIGTERM)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
