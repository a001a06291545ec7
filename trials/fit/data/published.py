"""The paper's two data sets: fetching them, and recognising them wherever they came from."""

import gzip
import shutil
import tempfile
import urllib.request
import zlib
from http.client import HTTPException
from pathlib import Path

import numpy as np
import platformdirs
import rich.console
import rich.progress

from trials.errors import InputError
from trials.fit.data.transactions import Transactions
from trials.fit.paper import LARGE, SMALL, TABLE1

URLS = {
    name: f"https://mcauleylab.ucsd.edu/public_datasets/data/{name}/{name}_final_data.json.gz"
    for name in ("modcloth", "renttherunway")
}


def fetch(name: str) -> Path:
    """The file in the user's cache, downloaded if it is not there whole."""
    url = URLS[name]
    path = platformdirs.user_cache_path("fit-title-harness") / url.rpartition("/")[2]
    if path.exists() and _is_whole(path, name):
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, urllib.request.urlopen(url, timeout=20) as reply:
            part, length = Path(folder, path.name), reply.length
            console = rich.console.Console(stderr=True)
            with (
                rich.progress.wrap_file(reply, length or 0, description=name, console=console) as source,
                part.open("wb") as target,
            ):
                shutil.copyfileobj(source, target)
            if not _is_whole(part, name):
                raise OSError("what came is cut short, or is not the data set; a proxy may have answered in its place")
            part.replace(path)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"{name} could not be downloaded ({error}).\nFetch {url} on a machine that can reach it, "
            f"then pass the file: --data {path.name}"
        ) from None
    return path


def _is_whole(path: Path, name: str) -> bool:
    """Whether the file unpacks to as many records as Table 1 has."""
    rows = next(line[0] for title, line in TABLE1.items() if title.casefold() == name)
    try:
        with gzip.open(path) as lines:
            return sum(line.startswith(b"{") for line in lines) == rows
    except (OSError, EOFError, zlib.error):
        return False


def recognise(transactions: Transactions, rows_in_file: int) -> str | None:
    """The data set whose line of Table 1 these rows match."""
    shares = np.bincount(transactions.label, minlength=3) / len(transactions.label)
    for name, (rows, customers, small, large) in TABLE1.items():
        counts_match = (rows_in_file, len(transactions.purchases.customer.values)) == (rows, customers)
        all_used = len(transactions.label) > 0.999 * rows
        if counts_match and all_used and np.allclose(shares[[SMALL, LARGE]], [small, large], atol=0.001):
            return name
    return None
