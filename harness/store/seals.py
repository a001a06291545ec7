"""Telling the user's own runs from other people's, so that a foreign run folder never runs code unasked.

A seal is a keyed hash. The key is made once per user, and never enters a run folder.
"""

import hmac
import json
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

_KEY_BYTES = 32
MODEL_SEAL = "harness.seal"


@cache
def _key(folder: Path) -> bytes:
    """The user's key. Where it cannot be stored, it lasts as long as the process."""
    path, fresh = folder / "seal-key", secrets.token_bytes(_KEY_BYTES)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(fresh)
    with suppress(OSError):
        if len(stored := path.read_bytes()) == _KEY_BYTES:
            return stored
    return fresh


def _seal(parts: Iterable[bytes]) -> str:
    digest = hmac.new(_key(platformdirs.user_data_path("fit-title-harness")), digestmod="sha256")
    for part in parts:
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def seal_of_record(record: dict[str, Any]) -> str:
    """Covers every part of a run.json that can name code."""
    naming_code = [record["request"], record["config"], [dataset["stages"] for dataset in record["datasets"]]]
    return _seal([json.dumps(naming_code).encode()])


def seal_of_model(model: dict[str, np.ndarray]) -> str:
    """Covers the arrays of a user's model, which may hold a pickle."""
    names = sorted(model.keys() - {MODEL_SEAL})
    return _seal(part for name in names for part in (name.encode(), np.asarray(model[name]).tobytes()))
