"""The Tune actor. One actor runs job after job, of any search, and keeps its data and shards between them."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import ray
from ray import tune

from harness.engine.cluster import set_up_worker
from harness.engine.workers import RayWorkers
from harness.search.work import Order, Outcome, carry_out, describe_error
from trials.contract import Handover
from trials.workers import LocalWorkers


@dataclass
class Envelope:
    """Carries a value through Tune, which would otherwise copy, flatten and keep it."""

    content: Any = field(repr=False)

    def __deepcopy__(self, memo: object) -> "Envelope":
        return self

    def take(self) -> Any:
        content, self.content = self.content, None
        return content


_data = lru_cache(maxsize=2)(ray.get)


@lru_cache(maxsize=1)
def _parent(handle: Any) -> Handover:
    return Handover(ray.get(handle))


class JobRunner(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        set_up_worker()
        self.workers = RayWorkers(config["width"]) if config["width"] > 1 else LocalWorkers()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.order: Order = new_config["order"].take()
        self.reports: Any = None
        return True

    def step(self) -> dict[str, Any]:
        order, report, error = self.order, None, None
        try:
            if self.reports is None:
                parent = _parent(order.parent) if order.parent else {}
                self.reports = carry_out(order, _data(order.data), parent, self.workers)
            report = next(self.reports)
        except Exception as raised:
            if _is_loss(raised):
                raise  # Tune then replaces this actor and its shards, and the job is tried again
            error = describe_error()
        nodes = {ray.util.get_node_ip_address(), *getattr(self.workers, "nodes", ())}
        return {"outcome": Envelope(Outcome(report, error, nodes))}


def _is_loss(error: BaseException) -> bool:
    """Whether a process died, as opposed to a method raising in it."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return isinstance(error, ray.exceptions.RayError)
