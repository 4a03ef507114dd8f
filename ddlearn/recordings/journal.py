"""Named values in a store, changed one step at a time, with undo and redo.

Each step is a numbered file that is never rewritten. Only one writer can create the next number,
so several servers can share a store without a lease, and a step is kept whole or not at all.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from ddlearn.errors import InputError
from ddlearn.store import Location
from ddlearn.store.chunks import write_group

Values = dict[str, Any]
"""JSON values by name. In a change, None removes the name."""


class Step(NamedTuple):
    """What a step was called, and the values that would reverse it."""

    title: str
    reversal: Values


class Journal:
    """The steps in one folder of a store. It is not safe for several threads.

    Attributes
    ----------
    values : dict
    revision : int
        The number of steps so far, counting each undo and redo.
    done, undone : list of Step
        What can be undone and redone, the next one last.
    damaged : int
        How many steps could not be read.
    """

    def __init__(self, location: Location, folder: str) -> None:
        self._location, self._folder = location, folder
        self.values: Values = {}
        self.done: list[Step] = []
        self.undone: list[Step] = []
        self.revision = self.damaged = 0
        numbers = [int(name) for name in location.children(folder) if name.isdecimal()]
        while self.revision <= max(numbers, default=-1):
            self._take(location.read(self._next_key()) or b"")

    def refresh(self) -> None:
        """Take in the steps that other writers have made."""
        while (saved := self._location.read(self._next_key())) is not None:
            self._take(saved)

    def change(self, title: str, plan: Callable[[], Values]) -> None:
        """Save the change that `plan` returns. It is asked again if another writer gets in."""
        while True:
            self.refresh()
            if not (change := plan()) or self._append("do", title, change):
                return

    def reverse(self, kind: str, revision: int) -> None:
        """Either "undo" or "redo", unless the caller has not seen the latest step."""
        self.refresh()
        steps = self.done if kind == "undo" else self.undone
        if not steps:
            raise InputError(f"There is nothing to {kind}.")
        if revision != self.revision or not self._append(kind, *steps[-1]):
            raise InputError(f"Another tab has just made a change. Look at it before you {kind}.")

    def _append(self, kind: str, title: str, change: Values) -> bool:
        if not self.revision:
            write_group(self._location, self._folder)
        saved = json.dumps({"kind": kind, "title": title, "change": change}).encode()
        if is_ours := self._location.create(self._next_key(), saved):
            self._take(saved)
        return is_ours

    def _take(self, saved: bytes) -> None:
        self.revision += 1
        try:
            step = json.loads(saved)
            kind, title, change = step["kind"], step["title"], dict(step["change"])
        except (ValueError, KeyError, TypeError):
            self.damaged += 1
            self.done, self.undone = [], []  # they may no longer reverse what they claim to
            return
        reversal = Step(title, {name: self.values.get(name) for name in change})
        for name, value in change.items():
            self.values[name] = value
            if value is None:
                del self.values[name]
        source, target = (self.done, self.undone) if kind == "undo" else (self.undone, self.done)
        del source[0 if kind == "do" else -1 :]
        target.append(reversal)

    def _next_key(self) -> str:
        return f"{self._folder}/{self.revision}"
