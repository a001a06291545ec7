"""What the commands share: where text goes, and what each exit code means."""

import gc
import sys
from collections.abc import Callable
from typing import NoReturn

from trials.errors import InputError


class RunError(RuntimeError):
    """The run could not finish, for a reason that its message gives in full."""


def say(text: str) -> None:
    """Progress and remarks go to stderr; stdout is for results."""
    print(text, file=sys.stderr, flush=True)


def collect_less_often() -> None:
    """Imports make a million lasting objects, and by default a fifth of their time goes to scanning those."""
    gc.set_threshold(200_000)


def run_command(command: Callable[[], None]) -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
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
