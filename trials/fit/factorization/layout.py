"""The parameters of K-LF and K-LV, and where each one lies in a row of lanes.

A customer's row u and a product's row v have a column for each of equation 1's K + 3 terms, so one expression
gives the whole score:

    column      0    1     2      3 ...
    u           α    b_c   1      u_c          K-LF (equation 1):  f = Σ w ⊙ u ⊙ v
    v           1    1     b_pp   v_p

    u           0    b_c   0      u_c          K-LV:               f = Σ w ⊙ (u - v)
    v           0    b_pp  0      v_p

Each row is what the size structure expects of it, plus an offset that the penalty holds near zero:

    u = customer_mean + customer_slope × (the mean size that the customer buys) + the customer's offset
    v = product_mean + the item's offset + (product_slope + the item's slope) × size + the product's offset
"""

from typing import NamedTuple

import numpy as np

from trials.contract import Params
from trials.numerics import lanes

ALPHA, CUSTOMER_BIAS, ITEM_BIAS, FIRST_FACTOR = range(4)
LOWER, UPPER = range(2)

_PAPER_THRESHOLD = 5.0
_STIFFER = 10.0  # how much harder a K-LV factor is held in the parts that are not its own


class Globals(NamedTuple):
    """The parameters that all rows share, or their gradients. Each is one row of lanes."""

    weights: np.ndarray
    customer_mean: np.ndarray
    customer_slope: np.ndarray
    product_mean: np.ndarray
    product_slope: np.ndarray
    thresholds: np.ndarray  # b1 and b2, at LOWER and UPPER

    @classmethod
    def rows_of(cls, table: np.ndarray) -> "Globals":
        """Views of the rows of one table, so that an optimiser can step them all at once."""
        return cls(*(table[index : index + 1] for index in range(len(cls._fields))))


class Penalties(NamedTuple):
    """The λ of each kind of offset in each column. It is infinite where the column has no such offset."""

    customer: np.ndarray
    item: np.ndarray
    item_slope: np.ndarray
    product: np.ndarray


class Layout:
    """The columns of one trial's model, and their starting values and penalties."""

    def __init__(self, params: Params, multiplicative: bool) -> None:
        self.params = params
        self.multiplicative = multiplicative
        self.columns = FIRST_FACTOR + int(params["K"])
        self.factors = slice(FIRST_FACTOR, self.columns)
        self.item_bias = ITEM_BIAS if multiplicative else CUSTOMER_BIAS
        self.follows_sizes = params["prior"] == "sizes"
        self.starts_as_paper = params["start"] == "paper"

    def table(self, rows: int) -> np.ndarray:
        return lanes.zeros(rows, self.columns)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The table of `Globals` at the start, and a table with 1 for each entry that is learned."""
        table, learned = self.table(len(Globals._fields)), self.table(len(Globals._fields))
        start, free = Globals.rows_of(table), Globals.rows_of(learned)
        # Half the factors raise the score with size and half lower it, so the data can choose either way.
        signs = 1 if self.starts_as_paper else (-1) ** np.arange(self.columns - FIRST_FACTOR)
        if self.multiplicative:
            start.weights[0, : self.columns] = 1
            start.customer_mean[0, [ALPHA, ITEM_BIAS]] = start.product_mean[0, [ALPHA, CUSTOMER_BIAS]] = 1
            start.customer_mean[0, self.factors] = 0 if self.starts_as_paper else signs
            free.customer_mean[0, ALPHA] = 1
        else:  # the score is customer minus product, so it takes a negative weight to rise with size
            start.weights[0, CUSTOMER_BIAS], start.weights[0, self.factors] = -1, -signs
        free.weights[:] = start.weights != 0
        threshold = _PAPER_THRESHOLD if self.starts_as_paper else 1
        start.thresholds[0, [LOWER, UPPER]], free.thresholds[0, [LOWER, UPPER]] = (-threshold, threshold), 1
        if self.follows_sizes:
            start.product_slope[0, self.factors] = 0 if self.starts_as_paper else self.params["start_slope"]
            free.customer_mean[0, self.factors] = free.product_slope[0, self.factors] = 1
            free.customer_slope[0, CUSTOMER_BIAS] = 1
            if not self.multiplicative:
                start.customer_slope[:] = start.product_slope
                free.customer_slope[0, self.factors] = 1
        return table, learned

    def penalties(self) -> Penalties:
        params, found = self.params, Penalties(*(self.table(1) + np.inf for _ in Penalties._fields))
        found.customer[0, CUSTOMER_BIAS], found.item[0, self.item_bias] = params["customer_l2"], params["item_l2"]
        found.customer[0, self.factors] = params["customer_factor_l2"]
        found.product[0, self.factors] = params["product_l2"]
        if self.follows_sizes:
            found.item[0, self.factors] = params["item_factor_l2"]
            found.item_slope[0, self.factors] = params["item_slope_l2"]
            if not self.multiplicative:
                # K-LV is linear, so factors that are held alike end as copies. Each gets a part of its own.
                role = np.arange(self.columns - FIRST_FACTOR) % 3
                for index, penalty in enumerate((found.item_slope, found.product, found.customer)):
                    penalty[0, self.factors] *= np.where(role == index, 1, _STIFFER)
        return found
