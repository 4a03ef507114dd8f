"""A server on loopback, in a thread of its own so that a notebook stays free."""

import asyncio
import contextvars
import html
import secrets
import socket
import threading
from concurrent.futures import Future
from typing import Self

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets

from ddlearn.errors import InputError
from ddlearn.reviewing.handlers import application
from ddlearn.reviewing.site import Site

_LARGEST_REQUEST = 2**24  # bytes


class Review:
    """A page that is being served. `review` returns one, and a ``with`` block closes it.

    Attributes
    ----------
    url : str
        The link to open. Its token lets anyone on this machine see the footage and change labels.
    """

    def __init__(self, site: Site, port: int = 0) -> None:
        try:
            sockets = bind_sockets(port, "127.0.0.1")
        except (OSError, OverflowError) as error:
            site.close()
            raise InputError(f"Cannot listen on port {port}: {error}. Choose another.") from None
        token = secrets.token_hex(24)
        self.url = f"http://127.0.0.1:{sockets[0].getsockname()[1]}/?token={token}"
        self._site = site
        self._closing: Future[None] = Future()
        serving = self._serve(sockets, token)
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(asyncio.run, serving), daemon=True
        )
        self._thread.start()

    def wait(self) -> None:
        """Block until the server is closed, or the program is interrupted."""
        self._closing.result()

    def close(self) -> None:
        """Stop serving. Every change that the page called saved is in the store."""
        if not self._closing.done():
            self._closing.set_result(None)
            self._thread.join()
            self._site.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "A closed review" if self._closing.done() else f"Review at {self.url}"

    def _repr_html_(self) -> str:
        link = html.escape(self.url)
        opening = f'<a href="{link}" target="_blank">Open the review page</a>'
        return f"<p>{repr(self) if self._closing.done() else opening}</p>"

    async def _serve(self, sockets: list[socket.socket], token: str) -> None:
        server = HTTPServer(application(self._site, token), max_body_size=_LARGEST_REQUEST)
        server.add_sockets(sockets)
        await asyncio.wrap_future(self._closing)
        server.stop()
        await server.close_all_connections()
