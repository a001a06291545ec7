"""What the commands share: where text goes, and what each exit code means."""

import gc
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from trials.errors import InputError


class RunError(RuntimeError):
    """The run could not finish, for a reason that its message gives in full."""


def say(text: str) -> None:
    """Print progress or a remark. They go to stderr; stdout is for results."""
    print(text, file=sys.stderr, flush=True)


def collect_less_often() -> None:
    """Raise the garbage collector's threshold. By default, a fifth of the imports' time goes to it."""
    gc.set_threshold(200_000)


def run_command(command: Callable[[], None]) -> NoReturn:
    """Run a command's `main`, and exit with the code that stands for its outcome."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as schedulers send it
    collect_less_often()
    try:
        command()
    except InputError as error:
        _fail(2, f"error: {error}", error)
    except KeyboardInterrupt as error:
        _fail(130, "Interrupted.", error)
    except (RunError, OSError) as error:
        _fail(1, f"error: {error}", error)
    sys.exit(0)


def _fail(code: int, message: str, error: BaseException) -> NoReturn:
    say("\n".join([message, *getattr(error, "__notes__", [])]))
    sys.exit(code)
