"""The Numba settings that every kernel shares."""

from collections.abc import Callable
from typing import Any

import numba

# Not the whole of fastmath: that assumes away NaN, and NaN is how divergence is noticed.
_REORDERING = {"contract", "reassoc", "arcp", "nsz"}

kernel: Callable[[Callable[..., Any]], Any] = numba.njit(
    cache=True, nogil=True, fastmath=_REORDERING, error_model="numpy", no_cfunc_wrapper=True
)


@kernel
def load_compiler() -> None:
    """Numba sets itself up, for half a second, when the first kernel is called. This one does nothing else."""
