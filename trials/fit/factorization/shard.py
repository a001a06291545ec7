"""One shard of a factorization: some customers, their rows, and a copy of the shared parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trials.contract import Params
from trials.fit.factorization import sgd
from trials.fit.factorization.projection import project
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import lanes, ragged

CLASSIFIER_ROWS = 30_000  # logistic regression on a dozen features gains nothing from more
_RUNS = 32
_START_POOL = 4099  # distinct random starts; drawing one per customer costs more than an epoch

Ids = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Part(NamedTuple):
    """A shard holds the customers whose code is `number` modulo `shards`."""

    number: int
    shards: int
    customers: int
    item_start: np.ndarray
    product_rows: np.ndarray  # in all shards
    item_rows: np.ndarray
    examples: sgd.Examples
    probes: tuple[Ids, Ids]  # its share of the classifier's rows, and of the validation rows


class Update(NamedTuple):
    """What a shard sends after an epoch, and its shares of all the rows."""

    shared: sgd.Shared
    product_share: np.ndarray
    item_share: np.ndarray
    share: float


def probe_rows(data: FitData) -> tuple[Rows, Rows]:
    return data.train.take(slice(CLASSIFIER_ROWS)), data.valid


def owner(rows: Rows, count: int) -> np.ndarray:
    return np.where(rows.customer == UNSEEN, np.arange(len(rows)), rows.customer) % count


def divide(data: FitData, count: int) -> Iterator[Part]:
    train = data.train
    product_rows, item_rows = _count(train.product, data.products), _count(train.item, data.items)
    for index in range(count):
        own = np.flatnonzero(train.customer % count == index)
        own = own[ragged.group(train.customer[own])]
        customer, product, item = (ids[own].view(np.uint32) for ids in (train.customer, train.product, train.item))
        customer = customer // count
        shares = (1 / _count(ids, 0)[ids] for ids in (customer, product, item))
        examples = sgd.Examples(customer, product, item, data.labels[own], *shares)
        sample, valid = (rows.take(owner(rows, count) == index) for rows in probe_rows(data))
        probes = _local_ids(sample, count), _local_ids(valid, count)
        customers = len(range(index, data.customers, count))
        yield Part(index, count, customers, data.item_start, product_rows, item_rows, examples, probes)


def _local_ids(rows: Rows, count: int) -> Ids:
    return rows.customer // count, rows.item, rows.below, rows.above  # UNSEEN // count is UNSEEN


class Shard:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.customers = lanes.zeros(0, 0)
        self.shares = (
            _count(part.examples.product, len(part.product_rows)) / part.product_rows,
            _count(part.examples.item, len(part.item_rows)) / part.item_rows,
            len(part.examples.label) / float(part.item_rows.sum(dtype=np.float64)),
        )

    def start(self, params: Params, multiplicative: bool, seed: int) -> None:
        """Algorithm 1's initialisation, the same for any number of shards."""
        part, count, scale = self.part, int(params["K"]), params["start_scale"]
        self.params, self.multiplicative, self.seed, self.count = params, multiplicative, seed, count
        random = np.random.default_rng([seed, 3])
        pool = lanes.zeros(_START_POOL, count + 1)
        pool[:, : count + 1] = random.normal(0, 0.1 * scale, (_START_POOL, count + 1))
        if self.customers.shape[1] != pool.shape[1]:
            self.customers = lanes.zeros(part.customers + 1, count + 1)
        numbers = np.arange(part.customers) * part.shards + part.number
        np.take(pool, numbers % _START_POOL, axis=0, out=self.customers[:-1], mode="clip")

        sizes = np.diff(part.item_start)
        rank = np.arange(1, sizes.sum() + 1) - np.repeat(part.item_start[:-1], sizes)
        products = lanes.zeros(len(rank) + 1, count + 1)
        np.take(pool, random.integers(_START_POOL, size=len(rank)), axis=0, out=products[:-1], mode="clip")
        products[:-1, 1 : count + 1] += (scale * rank[:, None]).astype(np.float32)
        products[:, 0] = multiplicative
        item_bias = np.append(random.normal(0, 0.1 * scale, len(sizes)), 0).astype(np.float32)
        weights = lanes.zeros(1, count + 1)
        # K-LV's score is customer minus product, so it needs negative weights to rise with size.
        weights[0, : count + 1] = 1 if multiplicative else -1
        threshold = params["start_threshold"]
        scalars = np.array([multiplicative, 1, 1, -threshold, threshold], np.float32)
        self.shared = sgd.Shared(products, item_bias, weights, scalars)
        project(products, part.item_start)
        self.product_l2 = params["l2"] + params["product_l2"] / part.product_rows
        self.item_l2 = params["l2"] + params["product_l2"] / part.item_rows

    def train(self, epoch: int, *updates: Update | None) -> Update | None:
        """Take in the last epoch's updates, then descend over this shard's rows."""
        self._average(updates)
        examples = self.part.examples
        random = np.random.default_rng([self.seed, 4, epoch, self.part.number])
        blocks = np.arange(0, len(examples.label), sgd.BLOCK_ROWS)
        # Long runs of blocks are shuffled, so that memory is still read in streams.
        blocks = blocks[np.argsort(random.random(_RUNS)[blocks * _RUNS // max(len(examples.label), 1)], kind="stable")]
        self.steps = self._steps(epoch)
        vectors = (0,) * (self.customers.shape[1] // lanes.WIDTH)
        sgd.descend(examples, blocks, self.customers, self.shared, self.steps, self.multiplicative, vectors)
        if self.part.shards > 1:
            return Update(self.shared, *self.shares)
        self._constrain()
        return None

    def settle(self, *updates: Update | None) -> None:
        """Take in the last epoch's updates, and give unseen items the mean product."""
        self._average(updates)
        products = self.shared.products
        products[-1] = products[: -1 : max(1, len(products) // 5000)].mean(axis=0)

    def probe(self) -> list[np.ndarray]:
        return [
            sgd.weighted_terms(self.customers, self.shared, ids, self.count, self.multiplicative)
            for ids in self.part.probes
        ]

    def parameters(self) -> tuple[np.ndarray, sgd.Shared]:
        return self.customers[:-1, : self.count + 1], self.shared

    def _steps(self, epoch: int) -> sgd.Steps:
        params, cooling = self.params, (1 + epoch) ** -0.5
        bias_step, factor_step = params["bias_rate"] * cooling, params["factor_rate"] * cooling
        customer, product = lanes.zeros(1, self.count + 1), lanes.zeros(1, self.count + 1)
        product[0, 1 : self.count + 1] = customer[0, 1 : self.count + 1] = factor_step
        customer[0, 0] = bias_step
        global_step = params["global_rate"] * cooling / max(len(self.part.examples.label), 1)
        scalars = np.array([bias_step, global_step, params["l2"], params["customer_l2"]], np.float32)
        return sgd.Steps(customer, product, *scalars)

    def _average(self, updates: tuple[Update | None, ...]) -> None:
        """Each product and item is averaged by the shards' counts of its rows, then projected."""
        sent = [update for update in updates if update is not None]
        if not sent:
            return
        products, item_bias, weights, scalars = self.shared
        for index, update in enumerate(sent):
            sgd.blend(products, update.shared.products, update.product_share, index == 0)
        products[:, 0] = self.multiplicative  # rounding must not move the constant
        item_bias[:-1] = sum(update.shared.item_bias[:-1] * update.item_share for update in sent)
        weights[:] = sum(update.shared.weights * update.share for update in sent)
        scalars[:] = sum(update.shared.scalars * update.share for update in sent)
        self._constrain()

    def _constrain(self) -> None:
        """The epoch's L2 step on products and items, then the projection onto the size order."""
        sgd.shrink(self.shared.products, self.steps.product, self.product_l2)
        self.shared.item_bias[:-1] /= 1 + self.steps.item * self.item_l2
        project(self.shared.products, self.part.item_start)


def _count(ids: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(ids, minlength=size).astype(np.float32)
