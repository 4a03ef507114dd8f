"""How the learner reaches the descriptors without holding them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

T = TypeVar("T")
SHARD_BYTES = 16 * 2**20


class Shard(NamedTuple):
    """Some items' descriptor grids, and where those items stand among all."""

    grids: np.ndarray  # (items, steps, rows, columns, features)
    positions: np.ndarray  # (items,)


class Shards(Protocol):
    """Shards of descriptors, in memory or on a cluster. `stage` names the work for display."""

    def map(self, stage: str, function: Callable[..., T], *args: Any) -> list[T]:
        """Return ``function(shard, *args)`` for each shard, in order."""

    def attach(self, stage: str, function: Callable[..., Any], *args: Any) -> "Shards":
        """Keep ``function(shard, *args)`` beside each shard.

        Functions mapped over the result are called as ``function(shard, attached, *args)``.
        """


class MemoryShards:
    """Shards held by this process, each with what has been attached to it."""

    def __init__(self, parts: Sequence[tuple[Any, ...]]) -> None:
        self._parts = parts

    @classmethod
    def of(cls, grids: np.ndarray) -> "MemoryShards":
        """Cut grids of shape (items, steps, rows, columns, features) into views."""
        size = max(1, SHARD_BYTES // grids[0].nbytes)
        positions = np.arange(len(grids))
        return cls(
            [(Shard(grids[i : i + size], positions[i : i + size]),) for i in positions[::size]]
        )

    def map(self, stage: str, function: Callable[..., T], *args: Any) -> list[T]:
        """See `Shards`."""
        return [function(*part, *args) for part in self._parts]

    def attach(self, stage: str, function: Callable[..., Any], *args: Any) -> "MemoryShards":
        """See `Shards`."""
        return MemoryShards([(*part, function(*part, *args)) for part in self._parts])


def in_order(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Join each shard's (positions, one row per item) into one array over all items."""
    rows = parts[0][1]
    joined = np.empty((sum(len(part[0]) for part in parts), *rows.shape[1:]), rows.dtype)
    for positions, rows in parts:
        joined[positions] = rows
    return joined
