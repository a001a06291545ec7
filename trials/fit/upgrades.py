"""The fit task's models of run folder format 1, in today's form. Each gives the answers that it gave."""

import numpy as np

from trials.contract import Model
from trials.fit.data.scales import Scales
from trials.fit.data.settings import FitSettings
from trials.fit.factorization.layout import CUSTOMER_BIAS, FIRST_FACTOR, ITEM_BIAS
from trials.numerics import ragged
from trials.reading.text import BLANK, Text, pack, unpack

_ITEM_WEIGHT = 2  # among format 1's `scalars`


def upgrade(name: str, model: Model, settings: FitSettings) -> Model:
    """`name` is a method's, `encoder` or `size-advice`."""
    if name in ("encoder", "size-advice"):
        model = _with_scales(model, settings)
    if name == "size-advice":
        model |= pack("spellings", unpack(model, "size_labels")) | pack("seconds", [])
        model |= {
            "spelling_product": np.arange(len(model["sizes"])),
            "usual_second": np.full(len(model["bought"]), BLANK, np.int32),
        }
    if name == "1-LV":  # its classifier now has the catalogue size as a third feature
        model["classifier"] = np.insert(model["classifier"], 2, 0, axis=1)
    if name in ("K-LF", "K-LV", "metric-learning"):
        model = _factorization(model)
    if "calibration" in model:
        model["calibration"] = np.tile(model["calibration"], (4, 1))
    return model


def _with_scales(encoder: Model, settings: FitSettings) -> Model:
    """Format 1 read every number as it stood, and knew no other kind of size that an item could mix."""
    owners = ragged.owners(encoder["item_start"])
    scales = Scales(settings.model_copy(update={"short_and_long_sizes": False}))
    of_items = scales.of_items(Text(owners, unpack(encoder, "items")), Text.of(unpack(encoder, "size_labels")))
    return encoder | pack("item_scales", of_items.to_arrow().fill_null(""))


def _factorization(old: Model) -> Model:
    """Format 1 had b_c in column 0 and the factors after it, b_pp apart, and last rows for unseen ids."""
    count, multiplicative = old["customers"].shape[1] - 1, bool(old["multiplicative"])

    def widened(table: np.ndarray) -> np.ndarray:
        wide = np.zeros((len(table), FIRST_FACTOR + count), np.float32)
        wide[:, CUSTOMER_BIAS], wide[:, FIRST_FACTOR:] = table[:, 0], table[:, 1 : count + 1]
        return wide

    products, weights, mean = widened(old["products"]), widened(old["weights"]), widened(old["weights"] * 0)
    item = np.append(ragged.owners(old["item_start"]), BLANK)
    products[:, ITEM_BIAS if multiplicative else CUSTOMER_BIAS] = old["item_bias"][item]
    model = {name: array for name, array in old.items() if name not in ("item_bias", "scalars")}
    if multiplicative:  # its representation had b_pp's term before b_c's
        weights[0, ITEM_BIAS], mean[0, ITEM_BIAS] = old["scalars"][_ITEM_WEIGHT], 1
        for name in model.keys() & {"classifier", "metric"}:
            model[name] = np.ascontiguousarray(model[name][:, [1, 0, *range(2, model[name].shape[1])]])
    model |= {"customers": widened(old["customers"]), "usual_size": np.zeros(len(old["customers"]), np.float32)}
    model |= {"products": products[:-1], "product_mean": products[-1:], "weights": weights, "customer_mean": mean}
    return model | {"customer_slope": mean * 0, "product_slope": mean * 0, "size_scale": np.array([0, 1], np.float32)}
