"""What the server needs to know of a kind of store."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

STATIC = Path(__file__).with_name("static")


class Download(NamedTuple):
    """A file that an action hands to the browser."""

    name: str
    content: bytes


class Site(Protocol):
    """One store's page, with all that the page may ask for."""

    def page(self) -> str:
        """Return the HTML. It may load ``static/NAME``, and nothing from elsewhere."""

    def actions(self) -> Mapping[str, Callable[..., object]]:
        """Return what ``call(name, arguments)`` in ``static/server.js`` can run.

        An action runs in a thread, maybe beside others. It returns JSON values or a `Download`,
        and the message of a `DdlearnError` that it raises is shown to the user.
        """

    def footage(self, key: str) -> Path | None:
        """Return the file that ``Player.open(key)`` shows; None if the store has no such item."""

    def close(self) -> None:
        """Stop any work in the background."""
