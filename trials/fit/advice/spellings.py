"""Each size as the shop spells it, with the second measure that a customer usually takes."""

import numpy as np
import pandas as pd

from trials.contract import Model
from trials.fit.data.scales import Scales
from trials.fit.data.transactions import Purchases
from trials.fit.paper import FIT
from trials.fit.rows import FitData
from trials.reading.text import BLANK, pack


def count_spellings(purchases: Purchases, positions: np.ndarray, data: FitData, scales: Scales) -> Model:
    """The spellings of each product, most sold first, and each customer's most kept second measure.

    Args:
        positions: Where `data.train`'s rows are among `purchases`.
    """
    size, train = purchases.size.take(positions), data.train
    sold = pd.Series(train.product.astype(np.int64) * len(size.values) + size.codes).value_counts()
    product, label = np.divmod(sold.index.to_numpy(), len(size.values))
    second = scales.seconds(purchases.scale.take(positions), size)
    usual = np.full(data.customers + 1, BLANK, np.int32)
    if (kept := (data.labels == FIT) & (second.codes != BLANK)).any():
        pairs = pd.DataFrame({"customer": train.customer[kept], "second": second.codes[kept]}).value_counts()
        first = pairs.reset_index().drop_duplicates("customer")
        usual[first["customer"]] = first["second"]
    found = {"spelling_product": product, "usual_second": usual}
    return found | pack("spellings", size.values.take(label)) | pack("seconds", second.values)
