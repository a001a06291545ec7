"""One shard of a factorization: some customers and their rows, and a slice of the items to average."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trials.contract import Params
from trials.fit.factorization.descent import CustomerSteps, Examples, Loss, descend
from trials.fit.factorization.items import START_NOISE, ItemSlice, Learned, Step, take_step
from trials.fit.factorization.layout import LOWER, UPPER, Globals, Layout
from trials.fit.factorization.terms import Factors, Ids, standardised, weighted_terms
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import lanes, ragged

SAMPLE_ROWS = 250_000  # what the first epochs train on
_START_POOL = 4099  # distinct random starts; drawing one per id costs more than an epoch
_COOLING_EPOCHS = 20  # Adam's rate has halved by then
_SHARPEST = 1e6


class Part(NamedTuple):
    """A shard's data. It holds the customers whose code is `number` modulo `shards`."""

    number: int
    shards: int
    examples: Examples
    usual_size: np.ndarray  # per customer of its own, and NaN for an unseen one
    sample_rows: int  # its examples that belong to the sample of customers
    all_rows: int  # in all shards
    item_start: np.ndarray
    product_size: np.ndarray
    item_edges: np.ndarray  # shard s averages the items item_edges[s]:item_edges[s + 1]
    probes: dict[str, Ids]  # its share of the rows that a trial needs the representation of


class Update(NamedTuple):
    """What one shard's pass says of another's slice of the products, and of the globals."""

    products: np.ndarray
    shared: np.ndarray


def size_scale(data: FitData) -> np.ndarray:
    """The mean and the standard deviation of the sizes bought."""
    sizes = data.train.size[:SAMPLE_ROWS]
    return np.array([sizes.mean(), sizes.std() or 1], np.float32)


def sampled_customers(data: FitData) -> int:
    """How many of the first customers, who are in random order, make up the sample."""
    return data.customers if len(data.labels) < 2 * SAMPLE_ROWS else data.customers * SAMPLE_ROWS // len(data.labels)


def owner(rows: Rows, shards: int) -> np.ndarray:
    """The shard that answers each row."""
    return np.where(rows.customer == UNSEEN, np.arange(len(rows)), rows.customer) % shards


def divide(data: FitData, trained: np.ndarray, probes: dict[str, Rows], shards: int) -> Iterator[Part]:
    """The parts of the training rows where `trained` is true, and of the `probes`."""
    train, scale = data.train, size_scale(data)
    item_edges = np.searchsorted(data.item_start, np.linspace(0, data.products, shards + 1))
    for number in range(shards):
        own = np.flatnonzero((train.customer % shards == number) & trained)
        own = own[ragged.group(train.customer[own])]
        customer, customers = train.customer[own] // shards, len(range(number, data.customers, shards))
        rows = np.bincount(customer, minlength=customers + 1).astype(np.float32)
        with np.errstate(invalid="ignore"):
            usual = (np.bincount(customer, standardised(train.size[own], scale), customers + 1) / rows).astype(
                np.float32
            )
        examples = Examples(
            customer.view(np.uint32),
            train.product[own].view(np.uint32),
            data.labels[own],
            usual[customer],
            rows[customer],
        )
        own_probes = {}
        for name, probe in probes.items():
            mine = probe.take(owner(probe, shards) == number)  # below, UNSEEN // shards is UNSEEN
            own_probes[name] = Ids(mine.customer // shards, mine.below, mine.above, standardised(mine.size, scale))
        yield Part(
            number, shards, examples, usual, int(np.searchsorted(train.customer[own], sampled_customers(data))),
            int(trained.sum()), data.item_start, standardised(data.product_size, scale), item_edges, own_probes,
        )  # fmt: skip


class Shard:
    """Lives as long as its worker, and trains one trial after another.

    An epoch is two calls. In `descend`, each shard passes over its rows and sends every other shard the
    change that it wants in that shard's slice of the products. In `average`, each combines the changes to its
    slice, projects it and sends it back. So a shard's traffic stays below twice the products, however many there are.
    """

    def __init__(self, part: Part) -> None:
        self.part = part
        self.edges = part.item_start[part.item_edges]
        self.own_products = slice(self.edges[part.number], self.edges[part.number + 1])
        self.offsets = lanes.zeros(0, 0)

    def start(self, params: Params, multiplicative: bool, seed: int) -> np.ndarray:
        """Set up a trial, the same for any number of shards. Returns this shard's slice of the products."""
        part, layout = self.part, Layout(params, multiplicative)
        self.params, self.layout = params, layout
        noise = layout.table(_START_POOL)
        noise[:] = np.random.default_rng([seed, 3]).normal(0, START_NOISE, noise.shape)

        penalty = layout.penalties().customer
        self.customer_free, self.customer_l2 = np.isfinite(penalty).astype(np.float32), np.nan_to_num(penalty, posinf=0)
        if self.offsets.shape[1] != noise.shape[1]:
            self.offsets = layout.table(len(part.usual_size))
            self.products, self.product_gradient = (layout.table(len(part.product_size)) for _ in range(2))
        self.offsets[:] = 0
        if layout.starts_as_paper:
            codes = np.flatnonzero(~np.isnan(part.usual_size))
            self.offsets[codes] = np.roll(noise, 1, axis=1)[(codes * part.shards + part.number) % _START_POOL]
            self.offsets *= self.customer_free

        table, free = layout.start()
        l2 = free * params["global_l2"]
        Globals.rows_of(l2).thresholds[:] = 0
        self.globals = Learned(table, free, l2, layout.table(len(table)), layout.table(len(table)))
        self.shared = Globals.rows_of(table)
        first, end = part.item_edges[part.number : part.number + 2]
        item_start = part.item_start[first : end + 1] - part.item_start[first]
        size = part.product_size[self.own_products]
        self.items = ItemSlice(layout, noise, first, self.own_products.start, item_start, size)
        return self._projected_slice()

    def descend(self, epoch: int, *slices: np.ndarray) -> list[Update]:
        """Take in every shard's slice of the products, pass over this shard's rows, and return an update per shard."""
        self.receive(*slices)
        part, params, step = self.part, self.params, self._step(epoch, "customer_rate")
        if step.is_adam:  # a customer has few rows, so their number does for a scale, and nothing is remembered
            steps = CustomerSteps(self.customer_free, self.customer_l2, self.customer_l2 + 1, 1 / step.rate)
        else:
            steps = CustomerSteps(
                self.customer_free, self.customer_l2, np.full_like(self.customer_l2, 1 / step.rate), np.float32(0)
            )
        loss = Loss(np.float32(params["misfit_weight"]), np.float32(1 / max(params["softness"], 1 / _SHARPEST)))
        rows = part.sample_rows if epoch < params["sample_epochs"] else len(part.examples.label)
        table = self.layout.table(len(Globals._fields))
        gradient, vectors = Globals.rows_of(table), (0,) * (self.offsets.shape[1] // lanes.WIDTH)
        self.product_gradient[:] = 0
        descend(
            part.examples, rows, self.offsets, self.products, self.shared, loss, steps, self.product_gradient, gradient,
            self.layout.multiplicative, vectors,
        )  # fmt: skip
        gradient.product_slope[0] = part.product_size @ self.product_gradient
        by_owner = np.split(self.product_gradient, self.edges[1:-1])
        by_owner[part.number] = self.product_gradient[:0]  # its own stays here
        return [Update(wanted, table) for wanted in by_owner]

    def average(self, epoch: int, *updates: Update) -> np.ndarray:
        """Combine every shard's update to this slice and to the globals, take the step, and project the slice.

        A shard's update is its rows' gradient. Adding them up is averaging the shards' own steps, each weighted
        by its share of that id's rows, so the result is that of one shard.
        """
        products, shared = (
            self.product_gradient[self.own_products],
            np.sum([update.shared for update in updates], axis=0),
        )
        for number, update in enumerate(updates):
            if number != self.part.number:
                products += update.products
        self.items.step(products, self._step(epoch, "rate"))
        take_step(self.globals, shared, self._step(epoch, "global_rate"))
        thresholds = self.shared.thresholds[0]
        if thresholds[LOWER] > thresholds[UPPER]:
            thresholds[[LOWER, UPPER]] = thresholds[[LOWER, UPPER]].mean()
        np.maximum(self.shared.product_slope, 0, out=self.shared.product_slope)
        return self._projected_slice()

    def receive(self, *slices: np.ndarray) -> None:
        """Take in the other shards' slices of the products."""
        for number, rows in enumerate(slices):
            if number != self.part.number:
                self.products[self.edges[number] : self.edges[number + 1]] = rows

    def probe(self, name: str) -> np.ndarray:
        """The representation of this shard's share of the named rows."""
        return weighted_terms(self._factors(), self.part.probes[name], self.layout.columns, self.layout.multiplicative)

    def parameters(self) -> Factors:
        """This shard's customers and, from the first shard alone, the products."""
        factors, columns = self._factors(), slice(self.layout.columns)
        products = factors.products[: len(self.products) if self.part.number == 0 else 0]
        return factors._replace(customers=self.offsets[:-1, columns], products=products[:, columns])

    def _factors(self) -> Factors:
        return Factors(self.offsets, self.part.usual_size, self.products, *self.shared[:-1])

    def _projected_slice(self) -> np.ndarray:
        self.items.write_products(own := self.products[self.own_products], self.shared)
        return own

    def _step(self, epoch: int, name: str) -> Step:
        if self.params["optimiser"] == "adam":
            return Step.of(epoch, self.params[name] / (1 + epoch / _COOLING_EPOCHS), is_adam=True)
        return Step.of(epoch, self.params[name] / self.part.all_rows, is_adam=False)
