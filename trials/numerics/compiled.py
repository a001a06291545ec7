"""The Numba settings that every kernel shares, and where compiled kernels are kept."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs

# Not the whole of fastmath: that assumes away NaN, and NaN is how divergence is noticed.
_REORDERING = {"contract", "reassoc", "arcp", "nsz"}
_HERE = Path(__file__).parent


@cache
def cache_folder() -> Path | None:
    """The first folder that can be written: NUMBA_CACHE_DIR, the package's own, or the user's cache.

    Numba notices an edit to a kernel's own file alone. Kernels also compile in code from this package, so
    the folder is named for its contents.
    """
    version = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_HERE.glob("*.py")))).hexdigest()[:12]
    bases = (os.environ.get("NUMBA_CACHE_DIR"), _HERE / "__pycache__", platformdirs.user_cache_dir("fit-title-harness"))
    for base in filter(None, bases):
        folder = Path(str(base), f"kernels-{version}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the result on disk if there is anywhere to keep it."""
    folder, others = cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or "")
    try:
        return numba.njit(
            cache=folder is not None, nogil=True, fastmath=_REORDERING, error_model="numpy", no_cfunc_wrapper=True
        )(function)
    finally:
        numba.config.CACHE_DIR = others
