"""The page for an index of recordings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ddlearn.model import Detector
from ddlearn.recordings.index import Index
from ddlearn.reviewing.site import STATIC


class RecordingsSite:
    """A `Site` on which recordings are watched."""

    def __init__(self, index: Index, model: Detector | None, events: Any, client: Any) -> None:
        self._recordings = {r.key.rpartition("/")[2]: r for r in index._recordings}

    def page(self) -> str:
        """Return the HTML."""
        return (STATIC / "recordings.html").read_text("utf-8")

    def actions(self) -> Mapping[str, Callable[..., object]]:
        """Return what the page can ask for."""
        return {"recordings": lambda: {key: r.id for key, r in self._recordings.items()}}

    def footage(self, key: str) -> Path | None:
        """Return a recording's file."""
        recording = self._recordings.get(key)
        return Path(recording.path) if recording and recording.path else None

    def close(self) -> None:
        """Stop any work in the background."""
