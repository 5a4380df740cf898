"""Where shards live. Whatever the host, a shard runs the same code."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from streamkin.shards.shard import Shard

T = TypeVar("T")


class Host(Protocol):
    def __len__(self) -> int:
        """The number of shards."""

    def run(self, call: Callable[..., T], args: Mapping[int, tuple[Any, ...]], changes: bool) -> list[T]:
        """`call(shard, *args[number])` for each shard that `args` numbers, in that order."""


class Local:
    """In this process, one after the other. One shard uses all the cores of a machine."""

    def __init__(self, count: int = 1) -> None:
        self.shards = [Shard() for _ in range(count)]

    def __len__(self) -> int:
        return len(self.shards)

    def run(self, call: Callable[..., T], args: Mapping[int, tuple[Any, ...]], changes: bool) -> list[T]:
        return [call(self.shards[number], *own) for number, own in args.items()]
