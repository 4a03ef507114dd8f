"""One writing run per store.

Runs take turns, numbered from 0. A run claims the next turn by creating the file of that number,
which only one can do: on S3 that is a conditional put. It rewrites the file as a heartbeat, and
empties it when it ends. The last file is never deleted, so no turn is given out twice.

On a disk, a file lock also tells at once whether the last run is alive. It cannot stand alone,
since some network disks keep each machine's locks from the others.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from typing import Self

from ddlearn.errors import StoreError
from ddlearn.store.chunks import write_group
from ddlearn.store.location import Location

_FOLDER = "records/leases"
_LOCK = "lock"
_BEAT_SECONDS = 2.0
_BEATS_TO_MISS = 6


class Lease:
    """The right to write to a store, held inside a ``with`` block."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.key = ""
        self._holder = {"host": socket.gethostname(), "pid": os.getpid(), "id": uuid.uuid4().hex}
        self._is_lost = False
        self._released = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            self._holder["has_lock"] = self.location.is_local and self._lock(exits)
            self._claim()
            exits.callback(self._release)
            for name in self.location.children(_FOLDER):
                if name.isdecimal() and int(name) < int(self.key.rpartition("/")[2]):
                    self.location.delete(f"{_FOLDER}/{name}")
            heart = threading.Thread(target=self._keep_beating, daemon=True)
            heart.start()
            exits.callback(heart.join)
            exits.callback(self._released.set)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def confirm(self) -> None:
        """Ask the store, and raise if this run stalled for so long that another took over."""
        if not self._is_ours():
            self._is_lost = True
        self.check()

    def check(self) -> None:
        """Do as `confirm`, at no cost, from what the last heartbeat found."""
        if self._is_lost:
            raise StoreError(f"Another run took over {self.location}. Run this again after it.")

    def _lock(self, exits: ExitStack) -> bool:
        """Take the disk's lock, and return whether it has locks."""
        from filelock import FileLock, Timeout

        write_group(self.location, _FOLDER)  # filelock would make folders under a lost mount
        path = f"{self.location.url}/{_FOLDER}/{_LOCK}"
        try:
            exits.enter_context(
                FileLock(path, blocking=False, thread_local=False, fallback_to_soft=False)
            )
        except Timeout:
            raise self._refusal() from None
        except (OSError, NotImplementedError):
            return False
        return True

    def _claim(self) -> None:
        last = self._last_turn()
        if last >= 0 and self._is_alive(f"{_FOLDER}/{last}"):
            raise self._refusal()
        self.key = f"{_FOLDER}/{last + 1}"
        if not (self.location.create(self.key, self._beat()) and self._is_ours()):
            raise self._refusal()

    def _is_alive(self, key: str) -> bool:
        first = self.location.read(key)
        holder = _parsed(first)
        shares_lock = all(holder.get(name) == self._holder[name] for name in ("host", "has_lock"))
        if not holder or (shares_lock and self._holder["has_lock"]):
            return False
        # Watching for a beat, not comparing times, keeps unequal clocks out of it.
        deadline = time.monotonic() + _BEAT_SECONDS * _BEATS_TO_MISS
        while time.monotonic() < deadline:
            time.sleep(_BEAT_SECONDS / 10)
            if (latest := self.location.read(key)) != first:
                return latest != b""
        return False

    def _last_turn(self) -> int:
        return max(map(int, filter(str.isdecimal, self.location.children(_FOLDER))), default=-1)

    def _last_holder(self) -> dict[str, object]:
        return _parsed(self.location.read(f"{_FOLDER}/{self._last_turn()}"))

    def _is_ours(self) -> bool:
        return self._last_holder().get("id") == self._holder["id"]

    def _beat(self) -> bytes:
        return json.dumps(self._holder | {"time": time.time()}).encode()

    def _keep_beating(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(StoreError):  # the work itself reports a store that is away
                self.confirm()
                self.location.write(self.key, self._beat())

    def _release(self) -> None:
        with suppress(StoreError):  # a claim that is left behind lapses by itself
            self.confirm()
            self.location.write(self.key, b"")

    def _refusal(self) -> StoreError:
        holder = self._last_holder()
        who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
        return StoreError(
            f"Another run is writing to {self.location}{who}. Wait for it to end, or stop it, "
            "then run this again."
        )


def _parsed(claim: bytes | None) -> dict[str, object]:
    try:
        return json.loads(claim or b"")
    except ValueError:
        return {}
