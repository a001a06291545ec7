"""Parallel work as the science sees it. `harness.engine.workers` does the same on Ray."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any, Protocol


class Group(Protocol):
    """One long-lived object per part."""

    def call(self, method: str, *args: Any) -> list[Any]:
        """Start `method` on every object. The replies may be pending, and can be passed on as `args`."""

    def call_each(self, method: str, args: list[tuple[Any, ...]]) -> list[Any]:
        """As `call`, with each object's own arguments."""

    def scatter(self, method: str, *args: Any) -> list[list[Any]]:
        """As `call`, where `method` returns one value for each object. Returns, per object, the values meant for it."""

    def gather(self, replies: list[Any]) -> list[Any]:
        """Wait for the replies to a `call`."""


class Workers(Protocol):
    def map(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> list[Any]:
        """Return `function(part, *shared)` for each part, in order."""

    def keep(self, key: str, build: Callable[[Any], Any], parts: Iterable[Any]) -> Group:
        """Hold `build(part)` for each part. Until `key` changes, they are reused and `parts` is not read."""


class LocalGroup:
    def __init__(self, members: list[Any]) -> None:
        self.members = members

    def call(self, method: str, *args: Any) -> list[Any]:
        return self.call_each(method, [args] * len(self.members))

    def call_each(self, method: str, args: list[tuple[Any, ...]]) -> list[Any]:
        replies = [getattr(member, method)(*own) for member, own in zip(self.members, args, strict=True)]
        # As between processes, one member's later work must not change a reply that another will read.
        return deepcopy(replies) if len(replies) > 1 else replies

    def scatter(self, method: str, *args: Any) -> list[list[Any]]:
        return list(map(list, zip(*self.call(method, *args), strict=True)))

    def gather(self, replies: list[Any]) -> list[Any]:
        return replies


class LocalWorkers:
    """Runs every part in this process, to the same numbers as on Ray."""

    def __init__(self) -> None:
        self._kept: dict[str, LocalGroup] = {}

    def map(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> list[Any]:
        return [function(part, *shared) for part in parts]

    def keep(self, key: str, build: Callable[[Any], Any], parts: Iterable[Any]) -> Group:
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = LocalGroup([build(part) for part in parts])
        return self._kept[key]
