"""The slice of the items that one shard averages, steps and projects for all the others."""

from typing import NamedTuple

import numpy as np

from trials.fit.factorization.layout import Globals, Layout
from trials.fit.factorization.projection import project
from trials.numerics import ragged
from trials.numerics.compiled import kernel
from trials.numerics.lanes import WIDTH, higher, load, root, store

_MOMENTUM, _SCALE_MEMORY = np.float32(0.8), np.float32(0.95)  # Adam's β1 and β2, short for so few steps
_LEAST_SCALE = np.float32(1)  # in rows' worth of gradient, so that an id with no evidence stays put
START_NOISE = 0.1  # Algorithm 1's


class Step(NamedTuple):
    """One epoch's step: Adam's (Kingma and Ba 2015), or else a plain one of `rate` times the gradient."""

    rate: np.float32
    is_adam: bool
    momentum_share: np.float32  # of each running mean, the share that is not its start of zero
    scale_share: np.float32

    @classmethod
    def of(cls, epoch: int, rate: float, is_adam: bool) -> "Step":
        return cls(np.float32(rate), is_adam, 1 - _MOMENTUM ** (epoch + 1), 1 - _SCALE_MEMORY ** (epoch + 1))


class Learned(NamedTuple):
    """A table of parameters, its penalty, and Adam's running means of its gradient and of the square."""

    values: np.ndarray
    free: np.ndarray  # 1 in the columns that are learned
    l2: np.ndarray
    momentum: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, layout: Layout, values: np.ndarray, penalty: np.ndarray) -> "Learned":
        free = np.isfinite(penalty).astype(np.float32)
        values *= free
        return cls(values, free, np.nan_to_num(penalty, posinf=0), layout.table(len(values)), layout.table(len(values)))


@kernel
def take_step(table: Learned, gradient: np.ndarray, step: Step) -> None:
    """Move every row of the table against its gradient and its penalty."""
    values, free, l2, momentum, scale = table
    rate, per_momentum, per_scale = step.rate, np.float32(1) / step.momentum_share, np.float32(1) / step.scale_share
    for row in range(len(values)):
        own = row if len(free) > 1 else 0
        for column in range(0, values.shape[1], WIDTH):
            value = load(values, row, column)
            change = load(free, own, column) * (load(gradient, row, column) + load(l2, own, column) * value)
            if step.is_adam:
                mean = load(momentum, row, column) * _MOMENTUM + change * (1 - _MOMENTUM)
                square = load(scale, row, column) * _SCALE_MEMORY + change * change * (1 - _SCALE_MEMORY)
                store(momentum, row, column, mean)
                store(scale, row, column, square)
                change = mean * per_momentum / (root(square * per_scale) + _LEAST_SCALE)
            store(values, row, column, value - change * rate)


@kernel
def _sum_by_item(
    gradient: np.ndarray, item_start: np.ndarray, size: np.ndarray, of_offset: np.ndarray, of_slope: np.ndarray
) -> None:
    """The gradients of each item's offset and slope, from its products'."""
    for item in range(len(item_start) - 1):
        for column in range(0, gradient.shape[1], WIDTH):
            offset = slope = higher(0, 0)
            for product in range(np.uint64(item_start[item]), np.uint64(item_start[item + 1])):
                own = load(gradient, product, column)
                offset, slope = offset + own, slope + own * size[product]
            store(of_offset, item, column, offset)
            store(of_slope, item, column, slope)


@kernel
def _add_lines(
    into: np.ndarray, rows: np.ndarray, sign: np.float32, item: np.ndarray, size: np.ndarray, offsets: np.ndarray,
    slopes: np.ndarray, shared: Globals,
) -> None:  # fmt: skip
    """Set `into` to `rows` plus `sign` times what each product's item and size lead us to expect."""
    for column in range(0, into.shape[1], WIDTH):
        mean, slope = load(shared.product_mean, 0, column), load(shared.product_slope, 0, column)
        for product in range(len(size)):
            own_slope = higher(slope + load(slopes, item[product], column), 0)
            line = mean + load(offsets, item[product], column) + own_slope * size[product]
            store(into, product, column, load(rows, product, column) + line * sign)


class ItemSlice:
    """Some items' offsets and slopes, and their products' offsets.

    Args:
        first_item: The number of its first item, and `first_product` that of its first product.
        item_start: Where each item's products start, within the slice.
        size: Each product's standardised size.
    """

    def __init__(
        self,
        layout: Layout,
        noise: np.ndarray,
        first_item: int,
        first_product: int,
        item_start: np.ndarray,
        size: np.ndarray,
    ) -> None:
        self.item_start, self.size, self.item = item_start, size, ragged.owners(item_start)
        items, penalties = len(item_start) - 1, layout.penalties()
        offsets, product_offsets = layout.table(items), layout.table(len(size))
        offsets[:] = noise[(first_item + np.arange(items)) % len(noise)]
        if layout.starts_as_paper:
            product_offsets[:] = noise[::-1][(first_product + np.arange(len(size))) % len(noise)]
            product_offsets += (1 + np.arange(len(size)) - item_start[self.item])[:, None]
        self.offsets = Learned.of(layout, offsets, penalties.item)
        self.slopes = Learned.of(layout, layout.table(items), penalties.item_slope)
        self.product_offsets = Learned.of(layout, product_offsets, penalties.product)
        self._of_offset, self._of_slope = layout.table(items), layout.table(items)

    def step(self, gradient: np.ndarray, step: Step) -> None:
        """Move every parameter, given the gradient in the products' rows v."""
        _sum_by_item(gradient, self.item_start, self.size, self._of_offset, self._of_slope)
        take_step(self.offsets, self._of_offset, step)
        take_step(self.slopes, self._of_slope, step)
        take_step(self.product_offsets, gradient, step)

    def write_products(self, products: np.ndarray, shared: Globals) -> None:
        """Fill `products` with the rows v, projected onto the size order. The offsets take up the change."""
        lines = self.item, self.size, self.offsets.values, self.slopes.values, shared
        _add_lines(products, self.product_offsets.values, np.float32(1), *lines)
        project(products, self.item_start)
        _add_lines(self.product_offsets.values, products, np.float32(-1), *lines)
