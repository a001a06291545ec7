"""`trials.workers.Workers` on Ray: tasks for `map`, and actors for `keep`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ray

from harness.engine.cluster import set_up_worker
from trials.workers import Group

share = ray.put


@ray.remote
def _apply(function: Callable[..., Any], *args: Any) -> Any:
    set_up_worker()
    return function(*args)


@ray.remote(num_cpus=1)
class Holder:
    """Holds one part's object. Inside a trial it lands in the trial's placement group, and dies with it."""

    def __init__(self) -> None:
        set_up_worker()

    def load(self, build: Callable[[Any], Any], part: Any) -> str:
        self.member = None
        self.member = build(part)
        return ray.util.get_node_ip_address()

    def call(self, method: str, *args: Any) -> Any:
        return getattr(self.member, method)(*args)


class RayGroup:
    def __init__(self, actors: list[Any]) -> None:
        self.actors = actors

    def call(self, method: str, *args: Any) -> list[Any]:
        return self.call_each(method, [args] * len(self.actors))

    def call_each(self, method: str, args: list[tuple[Any, ...]]) -> list[Any]:
        # A pending reply among `args` goes from actor to actor; it never passes through the caller.
        return [actor.call.remote(method, *own) for actor, own in zip(self.actors, args, strict=True)]

    def scatter(self, method: str, *args: Any) -> list[list[Any]]:
        replies = [actor.call.options(num_returns=len(self.actors)).remote(method, *args) for actor in self.actors]
        return list(map(list, zip(*replies, strict=True)))

    def gather(self, replies: list[Any]) -> list[Any]:
        return ray.get(replies)


class RayWorkers:
    def __init__(self, actors: int = 0) -> None:
        self.nodes: set[str] = set()
        self._key: str | None = None
        self._group = RayGroup([Holder.remote() for _ in range(actors)])  # type: ignore[attr-defined]

    def map(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> list[Any]:
        if len(parts) == 1:  # not worth a worker's start
            return [function(parts[0], *shared)]
        handles = [ray.put(value) for value in shared]
        return ray.get([_apply.remote(function, part, *handles) for part in parts])

    def keep(self, key: str, build: Callable[[Any], Any], parts: Iterable[Any]) -> Group:
        if key != self._key:
            self._key = None
            loads = [actor.load.remote(build, part) for actor, part in zip(self._group.actors, parts, strict=True)]
            self._key, self.nodes = key, set(ray.get(loads))
        return self._group
