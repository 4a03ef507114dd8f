"""A `Location` as a store for the Zarr library. Importing this module imports Zarr.

Zarr's own stores take a lost mount for an empty store, where every chunk reads as the fill value
and a write starts a second store under the mount point. A `Location` raises `StoreError` instead.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from ddlearn.store.location import Location

# Zarr looks for these beside each zarr.json, and no store of ours has them.
_FORMAT_2_NAMES = (".zarray", ".zattrs", ".zgroup", ".zmetadata")


def open_zarr_store(location: Location, *, read_only: bool = False) -> Store:
    """Return a Zarr store that writes each key whole or not at all, and pickles to workers.

    The root group comes first: until it exists, any other key is taken to be out of reach.
    """
    return _LocationStore(location, read_only=read_only)


class _LocationStore(Store):
    supports_writes = supports_deletes = supports_listing = True
    supports_partial_writes = False

    def __init__(self, location: Location, *, read_only: bool) -> None:
        super().__init__(read_only=read_only)
        self.location = location

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LocationStore) and self.location.url == other.location.url

    def __repr__(self) -> str:
        return self.location.url

    def with_read_only(self, read_only: bool = False) -> Store:
        return _LocationStore(self.location, read_only=read_only)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if key.rpartition("/")[2] in _FORMAT_2_NAMES:
            return None
        data = await asyncio.to_thread(self.location.read, key)
        return None if data is None else prototype.buffer.from_bytes(data[_span(byte_range)])

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, span) for key, span in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self.location.read, key) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()
        await asyncio.to_thread(self.location.write, key, value.to_bytes())

    async def set_partial_values(self, key_start_values: object) -> None:
        raise NotImplementedError  # abstract in Zarr 3.1.0, and never called

    async def delete(self, key: str) -> None:
        self._check_writable()
        await asyncio.to_thread(self.location.delete, key)

    async def delete_dir(self, prefix: str) -> None:
        await self.delete(prefix.rstrip("/"))

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in sorted(await asyncio.to_thread(self.location.keys, prefix.rstrip("/"))):
            yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await asyncio.to_thread(self.location.children, prefix.rstrip("/")):
            yield name


def _span(byte_range: ByteRequest | None) -> slice:
    if byte_range is None:
        return slice(None)
    if isinstance(byte_range, RangeByteRequest):
        return slice(byte_range.start, byte_range.end)
    if isinstance(byte_range, OffsetByteRequest):
        return slice(byte_range.offset, None)
    return slice(-byte_range.suffix, None) if byte_range.suffix else slice(0)
