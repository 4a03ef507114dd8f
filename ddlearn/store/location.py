"""Bytes under keys, on a local disk or at any fsspec URL."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from ddlearn.errors import InputError, StoreError

ROOT_KEY = "zarr.json"


class Location:
    """Where a store lies.

    It travels to the workers with its `storage_options`, and never prints them.
    """

    def __init__(
        self, url: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None
    ) -> None:
        url = os.fspath(url)
        if any("://" in part and urlsplit(part).password for part in url.split("::")):
            raise InputError(
                "The store's URL holds a password, which would reach logs and reports. "
                "Give it in storage_options or in the environment."
            )
        self._options = dict(storage_options or {})
        try:
            # A cached listing would miss what the workers wrote.
            self._fs, self._root = fsspec.url_to_fs(
                url, **{**self._options, "use_listings_cache": False}
            )
        except (ImportError, ValueError) as error:
            cure = " Install ddlearn's s3 extra." if url.startswith("s3") else ""
            raise StoreError(f"Cannot open {url}: {error}.{cure}") from None
        self.is_local = isinstance(self._fs, LocalFileSystem)
        self.url = self._root if self.is_local else url.rstrip("/")

    def __reduce__(self) -> tuple[type, tuple[str, dict[str, Any]]]:
        return Location, (self.url, self._options)

    def __repr__(self) -> str:
        return self.url

    def read(self, key: str) -> bytes | None:
        """Return the bytes under `key`, or None if there are none."""
        with self._explained("read"):
            try:
                return self._fs.cat_file(f"{self._root}/{key}")
            except (FileNotFoundError, NotADirectoryError):
                if key != ROOT_KEY:
                    self._check_present()
                return None

    def write(self, key: str, data: bytes) -> None:
        """Put `data` under `key`, whole or not at all."""
        with self._explained("write to"):
            if not self.is_local:
                if not self._fs.async_impl:  # object stores need no folders, and no new bucket
                    self._fs.makedirs(f"{self._root}/{key}".rpartition("/")[0], exist_ok=True)
                self._fs.pipe_file(f"{self._root}/{key}", data)
                return
            target = Path(self._root, key)
            if not target.parent.is_dir():
                if key != ROOT_KEY:  # else an unmounted disk would get a second, partial store
                    self._check_present()
                target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(f"{target.name}.{uuid.uuid4().hex}.partial")
            try:
                partial.write_bytes(data)
                partial.replace(target)
            except BaseException:
                partial.unlink(missing_ok=True)
                raise

    def delete(self, key: str) -> None:
        """Remove `key` and everything under it."""
        with self._explained("write to"), suppress(FileNotFoundError):
            self._fs.rm(f"{self._root}/{key}", recursive=True)

    def children(self, key: str = "") -> list[str]:
        """Return the names directly under `key`, less unfinished writes."""
        with self._explained("list"):
            try:
                paths = self._fs.ls(f"{self._root}/{key}".rstrip("/"), detail=False)
            except (FileNotFoundError, NotADirectoryError):
                return []
        names = (path.rstrip("/").rpartition("/")[2] for path in paths)
        return sorted(name for name in names if not name.endswith(".partial"))

    def keys(self, prefix: str) -> set[str]:
        """Return every key under `prefix`, at any depth."""
        with self._explained("list"):
            paths = self._fs.find(f"{self._root}/{prefix}")
        return {path[len(self._root) + 1 :] for path in paths}

    def check_room(self, size: int) -> None:
        """Refuse to start on `size` bytes that a local disk cannot hold."""
        if not self.is_local:
            return
        with self._explained("read"):
            free = shutil.disk_usage(self._root).free
        if size > free:
            raise StoreError(
                f"This needs about {size_in_words(size)} in {self}, and its disk has "
                f"{size_in_words(free)} free. Free some space, or move the store."
            )

    def _check_present(self) -> None:
        if not self._fs.exists(f"{self._root}/{ROOT_KEY}"):
            raise StoreError(
                f"The store {self} is out of reach. When it is back, run the same command again."
            )

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:  # each file system has exceptions of its own
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise StoreError(
                    f"The disk that holds {self} is full. Free some space and run the same "
                    "command again: finished work is kept."
                ) from None
            raise StoreError(
                f"Cannot {action} {self}: {error}. Check that it is in reach and that you have "
                "access, then run the same command again: finished work is kept."
            ) from None


def size_in_words(size: float) -> str:
    """Write a number of bytes, such as ``1.5 GB``."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 0.1):,.1f} MB"
