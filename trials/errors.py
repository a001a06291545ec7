"""The errors that are the user's to fix."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input or the usage is wrong. Commands print the message alone and exit with 2."""


class ContractError(TypeError):
    """A method does not keep the contract, whatever its parameters, so its search stops at once."""


def some(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message."""
    quoted = [repr(str(value)[:60]) for value in values]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
