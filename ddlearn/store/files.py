"""The kinds of place that hold a store's files. Keys are literal names, never patterns."""

import errno
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ddlearn._atomic import atomic_path, partial_name

T = TypeVar("T")

_ABSENT = (FileNotFoundError, NotADirectoryError)
# One connection, as to an SFTP server, cannot serve two threads at once.
_connection = threading.RLock()
# Longer than a rival takes between finding a name free and writing it.
_SETTLE_SECONDS = 1.0


def open_files(url: str, options: Mapping[str, Any]) -> "LocalFiles | RemoteFiles":
    """Return the files at a path or URL."""
    if "://" not in url and not url.startswith("file:"):
        return LocalFiles(url)
    import fsspec
    from fsspec.implementations.local import LocalFileSystem

    system, root = fsspec.url_to_fs(url, **options)
    if isinstance(system, LocalFileSystem):
        return LocalFiles(root)
    if not system.async_impl:
        return ServerFiles(system, root)
    # A cached listing would miss what the workers wrote. Servers may refuse this option.
    return RemoteFiles(*fsspec.url_to_fs(url, **{**options, "use_listings_cache": False}))


class LocalFiles:
    """A folder on a disk, which other machines may share."""

    def __init__(self, path: str) -> None:
        self._folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (never raises)
        self.root = self._folder.as_posix()

    def read(self, key: str) -> bytes:
        """Return a file's bytes."""
        return self._fresh(Path.read_bytes, key)

    def exists(self, key: str) -> bool:
        """Return whether there is such a file or folder."""
        try:
            self._fresh(Path.stat, key)
        except _ABSENT:
            return False
        return True

    def has_folder_for(self, key: str) -> bool:
        """Return whether the file's folder is there."""
        return self.exists(key.rpartition("/")[0])

    def make_folder_for(self, key: str) -> None:
        """Make the file's folder."""
        (self._folder / key).parent.mkdir(parents=True, exist_ok=True)

    def write(self, key: str, data: bytes) -> None:
        """Write a file, whole or not at all."""
        with atomic_path(self._folder / key) as partial:
            partial.write_bytes(data)

    def create(self, key: str, data: bytes) -> bool:
        """Write a file unless it exists, and return whether it was written."""
        partial = self._folder / _partial(key)
        try:
            partial.write_bytes(data)
            try:
                os.link(partial, self._folder / key)
            except OSError:  # the name is taken, or the disk has no hard links, as with exFAT
                return _create_by_waiting(self, key, data)
        finally:
            partial.unlink(missing_ok=True)
        return True

    def delete(self, key: str) -> None:
        """Remove a file, or a folder with all in it."""
        with suppress(*_ABSENT):
            self._fresh(lambda path: shutil.rmtree(path) if path.is_dir() else path.unlink(), key)

    def children(self, key: str) -> list[str]:
        """Return the names in a folder, or a file's own, as object stores do."""
        path = self._folder / key
        return [path.name] if path.is_file() else self._fresh(os.listdir, key)

    def keys(self, prefix: str) -> Iterator[str]:
        """Yield the files under `prefix`."""
        if self.exists(prefix) and (self._folder / prefix).is_file():
            yield prefix
        for folder, _, names in os.walk(self._folder / prefix):
            start = Path(folder).relative_to(self._folder).as_posix()
            yield from (f"{start}/{name}".removeprefix("./") for name in names)

    def _fresh(self, action: Callable[[Path], T], key: str) -> T:
        """Act on a path, and believe that it is absent only after a fresh look.

        NFS remembers "not found" until it next sees that the folder has changed, which can take a
        minute. Opening a folder makes it ask the server.
        """
        path = self._folder / key
        try:
            return action(path)
        except FileNotFoundError:
            for folder in reversed(path.parents[: len(Path(key).parts) + 1]):
                with suppress(PermissionError):
                    os.scandir(folder).close()
            return action(path)


class RemoteFiles:
    """A prefix in an object store, which needs no folders and writes an object whole."""

    def __init__(self, system: Any, root: str) -> None:
        self._system, self.root = system, root.rstrip("/")

    def read(self, key: str) -> bytes:
        """Return a file's bytes."""
        return self._call("cat_file", key)

    def exists(self, key: str) -> bool:
        """Return whether there is such a file or folder."""
        return self._call("exists", key)

    def has_folder_for(self, key: str) -> bool:
        """Return whether the file can be written at once."""
        return True

    def make_folder_for(self, key: str) -> None:
        """Make the file's folder."""
        try:
            self._call("makedirs", key.rpartition("/")[0], exist_ok=True)
        except OSError:
            if not self.has_folder_for(key):  # else another worker was quicker
                raise

    def write(self, key: str, data: bytes) -> None:
        """Write a file, whole or not at all."""
        self._call("pipe_file", key, data)

    def create(self, key: str, data: bytes) -> bool:
        """Write a file unless it exists, by a conditional put. Return whether it was written."""
        try:
            self._call("pipe_file", key, data, mode="create")
        except Exception as error:  # servers refuse a taken name in many ways
            if isinstance(error, NotImplementedError | TypeError) or (
                getattr(error, "errno", None) == errno.ENOSYS
            ):
                return _create_by_waiting(self, key, data)
            if not self.exists(key):
                time.sleep(_SETTLE_SECONDS)  # S3 also refuses while a rival's put is under way
                if not self.exists(key):
                    raise
            return self.read(key) == data  # our own, if the put was sent twice
        return True

    def delete(self, key: str) -> None:
        """Remove a file, or a folder with all in it."""
        # fsspec's `rm` takes a name for a pattern, and on S3 it ignores each key's error.
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self._remove, self._call("find", key)))

    def children(self, key: str) -> list[str]:
        """Return the names in a folder."""
        paths = (path.rstrip("/") for path in self._call("ls", key, detail=False))
        # A folder that was made in S3's console is an empty object, listed inside itself.
        return [path.rpartition("/")[2] for path in paths if path != self._path(key)]

    def keys(self, prefix: str) -> Iterator[str]:
        """Yield the files under `prefix`."""
        paths = self._call("find", prefix)
        return (path[len(self.root) + 1 :] for path in paths if not path.endswith("/"))

    def _remove(self, path: str) -> None:
        with suppress(*_ABSENT):
            self._system.rm_file(path)

    def _call(self, method: str, key: str, *args: Any, **options: Any) -> Any:
        return getattr(self._system, method)(self._path(key), *args, **options)

    def _path(self, key: str) -> str:
        return f"{self.root}/{key}".rstrip("/")


class ServerFiles(RemoteFiles):
    """A folder on a file server, such as one that speaks SFTP."""

    def has_folder_for(self, key: str) -> bool:
        """Return whether the file's folder is there."""
        return self.exists(key.rpartition("/")[0])

    def write(self, key: str, data: bytes) -> None:
        """Write a file, whole or not at all where the server can rename."""
        from fsspec import AbstractFileSystem

        if type(self._system).mv is AbstractFileSystem.mv:  # that one copies
            super().write(key, data)
            return
        with _connection:
            super().write(partial := _partial(key), data)
            try:
                self._call("mv", partial, self._path(key))
            except Exception:  # SMB, and some FTP servers, do not rename over a file
                if not self.exists(key):
                    raise
                is_same = self.read(key) == data
                self._call("rm_file", partial if is_same else key)
                if not is_same:
                    self._call("mv", partial, self._path(key))

    def create(self, key: str, data: bytes) -> bool:
        """Write a file unless it exists, and return whether it was written."""
        return _create_by_waiting(self, key, data)

    def delete(self, key: str) -> None:
        """Remove a file, or a folder with all in it."""
        with _connection, suppress(*_ABSENT):
            if self._call("info", key)["type"] != "directory":
                self._call("rm_file", key)
                return
            for name in self.children(key):
                self.delete(f"{key}/{name}")
            self._call("rmdir", key)

    def _call(self, method: str, key: str, *args: Any, **options: Any) -> Any:
        with _connection:
            self._system.invalidate_cache()
            try:
                return super()._call(method, key, *args, **options)
            except OSError as error:  # SMB's errors have the usual numbers, but not the classes
                if error.errno in (errno.ENOENT, errno.ENOTDIR):
                    raise FileNotFoundError(error.errno, error.strerror, key) from error
                raise


def _create_by_waiting(files: LocalFiles | RemoteFiles, key: str, data: bytes) -> bool:
    """Create a file where that is not one step: of those who found it free, the last wins."""
    if not files.exists(key):
        files.write(key, data)
        time.sleep(_SETTLE_SECONDS)
    return files.read(key) == data


def _partial(key: str) -> str:
    folder, slash, name = key.rpartition("/")
    return folder + slash + partial_name(name)
