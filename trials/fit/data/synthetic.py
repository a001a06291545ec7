"""A synthetic shop with a known true model. It exercises the code, and is no evidence of accuracy."""

import numpy as np
import pandas as pd

from trials.fit.paper import CLASSES

SIZES = np.arange(0, 20, 2)


def synthetic_shop(rows: int = 8_000, customers: int = 2_000, items: int = 80, seed: int = 0) -> pd.DataFrame:
    """Every customer has a true size, and every item runs large or small by some amount.

    A purchase is "large" if `true_gap` = size + the item's amount - the true size, plus logistic noise,
    is above 3, and "small" if it is below -3.
    """
    random = np.random.default_rng(seed)
    true_size = random.normal(9, 3.5, customers).clip(0, 18).astype(np.float32)
    height = random.normal(166, 6, customers).round().astype(np.int16)
    weight = (44 + 2.2 * true_size + 0.3 * (height - 166) + random.normal(0, 2.5, customers)).round().clip(35)
    runs_large = random.normal(0, 1.5, items).astype(np.float32)

    customer = random.permutation(rows).astype(np.int32) % customers
    item = (items * random.random(rows, np.float32) ** 1.5).astype(np.int32).clip(max=items - 1)
    guess = true_size[customer] - 0.3 * runs_large[item] + 1.3 * random.standard_normal(rows, np.float32)
    size = SIZES.astype(np.int8)[np.rint(guess / 2).astype(np.int8).clip(0, len(SIZES) - 1)]
    gap = size + runs_large[item] - true_size[customer]
    felt = gap + random.logistic(0, 0.8, rows)
    return pd.DataFrame(
        {
            "user_id": customer,
            "item_id": item,
            "size": size,
            "fit": pd.Categorical.from_codes((felt > -3).astype(np.int8) + (felt > 3), list(CLASSES)),
            "height_cm": height[customer],
            "weight_kg": weight.astype(np.int16)[customer],
            "date": np.datetime64("2024-01-01") + random.integers(730, size=rows).astype("timedelta64[D]"),
            "true_gap": gap,
        }
    )
