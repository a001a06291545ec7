"""LightGBM, set up to be repeatable and stored as plain arrays, which `forest` scores.

It takes a second to import, so only the runs that grow trees do.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import lightgbm

SETTINGS = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "feature_pre_filter": False}
SPACE = {
    "learning_rate": (1e-6, 1), "num_leaves": (2, 4096), "min_data_in_leaf": (1, 1e9),
    "feature_fraction": (0.01, 1), "lambda_l2": (0, 1e9),
}  # fmt: skip


def start(rows: lightgbm.Dataset, params: dict[str, Any], seed: int, **settings: Any) -> lightgbm.Booster:
    """A booster with no trees yet, from a trial's parameters."""
    import lightgbm

    searched = {name: params[name] for name in SPACE}
    searched["min_data_in_leaf"] = int(min(searched["min_data_in_leaf"], max(rows.construct().num_data() // 20, 1)))
    return lightgbm.Booster(SETTINGS | searched | settings | {"seed": seed}, rows)


def grow(booster: lightgbm.Booster, rounds: int) -> None:
    for _ in range(rounds):
        booster.update()


def dataset(features: np.ndarray, target: np.ndarray, **options: Any) -> lightgbm.Dataset:
    import lightgbm

    return lightgbm.Dataset(features, target, params=SETTINGS | {"max_bin": 63}, **options)


def dump(booster: lightgbm.Booster) -> np.ndarray:
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def as_matrix(features: dict[str, np.ndarray]) -> np.ndarray:
    """Named columns as (rows, features), in their order."""
    return np.stack(list(features.values()), dtype=np.float32, casting="unsafe").T
