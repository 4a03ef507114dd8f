"""Bytes under keys, on a local disk or at any fsspec URL."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ddlearn._atomic import is_partial
from ddlearn.errors import InputError, StoreError
from ddlearn.store.files import LocalFiles, open_files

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
            self._files = open_files(url, self._options)
        except Exception as error:  # each file system has exceptions of its own
            lacks_s3 = isinstance(error, ImportError) and url.startswith("s3")
            cure = " Install ddlearn's s3 extra." if lacks_s3 else ""
            raise StoreError(f"Cannot open {url}: {error}.{cure}") from None
        self.is_local = isinstance(self._files, LocalFiles)
        self.url = self._files.root if self.is_local else url.rstrip("/")

    def __reduce__(self) -> tuple[type, tuple[str, dict[str, Any]]]:
        return Location, (self.url, self._options)

    def __repr__(self) -> str:
        return self.url

    def read(self, key: str) -> bytes | None:
        """Return the bytes under `key`, or None if there are none."""
        with self._explained("read"):
            try:
                return self._files.read(key)
            except (FileNotFoundError, NotADirectoryError):
                if key != ROOT_KEY:
                    self._check_present()
                return None

    def write(self, key: str, data: bytes) -> None:
        """Put `data` under `key`, whole or not at all."""
        with self._explained("write to"):
            self._make_folder_for(key)
            self._files.write(key, data)

    def create(self, key: str, data: bytes) -> bool:
        """Put `data` under `key` if that is free. Of rivals with other data, one gets True."""
        with self._explained("write to"):
            self._make_folder_for(key)
            return self._files.create(key, data)

    def delete(self, key: str) -> None:
        """Remove `key` and everything under it."""
        with self._explained("write to"):
            self._files.delete(key)

    def children(self, key: str = "") -> list[str]:
        """Return the names directly under `key`, less unfinished writes."""
        with self._explained("list"):
            try:
                names = self._files.children(key)
            except (FileNotFoundError, NotADirectoryError):
                return []
        return sorted(name for name in names if not is_partial(name))

    def keys(self, prefix: str) -> set[str]:
        """Return every key under `prefix`, at any depth, less unfinished writes."""
        with self._explained("list"):
            return {key for key in self._files.keys(prefix) if not is_partial(key)}

    def check_room(self, size: int) -> None:
        """Refuse to start on `size` bytes that a local disk cannot hold."""
        if not self.is_local:
            return
        with self._explained("read"):
            free = shutil.disk_usage(self.url).free
        if size > free:
            raise StoreError(
                f"This needs about {size_in_words(size)} in {self}, and its disk has "
                f"{size_in_words(free)} free. Free some space, or move the store."
            )

    def _make_folder_for(self, key: str) -> None:
        if not self._files.has_folder_for(key):
            if key != ROOT_KEY:  # else an unmounted disk would get a second, partial store
                self._check_present()
            self._files.make_folder_for(key)

    def _check_present(self) -> None:
        if not self._files.exists(ROOT_KEY):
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
