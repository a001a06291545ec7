"""Results that a worker keeps from one trial to the next."""

from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

Result = TypeVar("Result")

_PLAIN = (bool, int, float, str, bytes, type(None), type, FunctionType, ModuleType)


class Memo:
    """Lets the trials that one process runs share what does not depend on their parameters."""

    def once(self, compute: Callable[[Any], Result], variant: Hashable = None) -> Result:
        """Return `compute(self)`, and keep it for later calls with the same function.

        Args:
            compute: A function, a lambda or a method. Two are the same if they have the same code and capture
                the same numbers and strings. One that captures any other object is run anew each time,
                unless `variant` is given.
            variant: Whatever else the result depends on, such as a parameter that a method reads from `self`.
        """
        key = _identity(compute, variant)
        if key is None:
            return compute(self)
        results = self.__dict__.setdefault("_results", {})
        if key not in results:
            results[key] = compute(self)
        return results[key]


def _identity(compute: Callable[..., Any], variant: Hashable) -> Hashable:
    """What tells this computation from others; None if it may depend on an object that cannot be compared."""
    function = getattr(compute, "__func__", compute)
    if not isinstance(function, FunctionType):
        return None
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    captured += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    plain = tuple(value for value in captured if isinstance(value, _PLAIN))
    if len(plain) < len(captured) and variant is None:
        return None
    owner = type(getattr(compute, "__self__", None))
    parts: tuple[Any, ...] = function.__module__, function.__code__, owner, plain, variant
    return parts
