"""Algorithm 1's representation of a transaction, from a stored factorization."""

from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.factorization.layout import CUSTOMER_BIAS, FIRST_FACTOR, ITEM_BIAS
from trials.fit.rows import Rows
from trials.numerics.compiled import kernel


class Factors(NamedTuple):
    """A trained factorization. A customer who is not in `customers` has the size that they ordered as their usual."""

    customers: np.ndarray  # their offsets; the last row, for unseen ones, is zero
    usual_size: np.ndarray  # standardised; NaN for a customer with no training rows
    products: np.ndarray  # the rows v
    weights: np.ndarray
    customer_mean: np.ndarray
    customer_slope: np.ndarray
    product_mean: np.ndarray  # with `product_slope`, for the products of unseen items
    product_slope: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "Factors":
        return cls(*(model[name] for name in cls._fields))


class Ids(NamedTuple):
    """What the representation needs of each row."""

    customer: np.ndarray
    below: np.ndarray
    above: np.ndarray
    size: np.ndarray  # standardised


@kernel
def _weighted_terms(factors: Factors, ids: Ids, columns: int, multiplicative: bool) -> np.ndarray:
    offsets, usual_size, products, weights, customer_mean, customer_slope, product_mean, product_slope = factors
    terms = np.empty((columns, len(ids.size)), np.float32)
    for row in range(len(ids.size)):
        customer, smaller, larger, size = ids.customer[row], ids.below[row], ids.above[row], ids.size[row]
        usual = size if np.isnan(usual_size[customer]) else usual_size[customer]
        for column in range(CUSTOMER_BIAS, columns):
            u = customer_mean[0, column] + customer_slope[0, column] * usual + offsets[customer, column]
            if smaller < 0:
                v = product_mean[0, column] + product_slope[0, column] * size
            else:
                v = (products[smaller, column] + products[larger, column]) * np.float32(0.5)
            terms[column, row] = weights[0, column] * (u * v if multiplicative else u - v)
    return terms


def weighted_terms(factors: Factors, ids: Ids, columns: int, multiplicative: bool) -> np.ndarray:
    """The bias terms and then the K factor terms, (features, rows). K-LF has two bias terms, and K-LV one."""
    terms = _weighted_terms(factors, ids, columns, multiplicative)
    if multiplicative:
        return terms[CUSTOMER_BIAS:]
    terms[ITEM_BIAS] = terms[CUSTOMER_BIAS]
    return terms[ITEM_BIAS:]


def standardised(size: np.ndarray, size_scale: np.ndarray) -> np.ndarray:
    """Sizes as deviations from the shop's mean size."""
    return (size - size_scale[0]) / size_scale[1]


def represent(model: Model, rows: Rows) -> np.ndarray:
    """Algorithm 1's representation of each row, (features, rows)."""
    ids = Ids(rows.customer, rows.below, rows.above, standardised(rows.size, model["size_scale"]))
    return weighted_terms(Factors.of(model), ids, model["customers"].shape[1], bool(model["multiplicative"]))


def bias_terms(model: Model, features: np.ndarray) -> np.ndarray:
    """A representation without its K factor terms."""
    return features[: len(features) - (model["customers"].shape[1] - FIRST_FACTOR)]


def vectors(model: Model) -> dict[str, np.ndarray]:
    """Each customer's u_c, and each product's v_p."""
    columns = slice(FIRST_FACTOR, model["customers"].shape[1])
    usual = np.nan_to_num(model["usual_size"][:-1, None])
    expected = model["customer_mean"][:, columns] + model["customer_slope"][:, columns] * usual
    return {"customers": expected + model["customers"][:-1, columns], "products": model["products"][:, columns]}
