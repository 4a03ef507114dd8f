"""The routes of the server, and the checks that every request must pass."""

import asyncio
import inspect
import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tornado.web import Application, Finish, HTTPError, RequestHandler, StaticFileHandler

from ddlearn.errors import DdlearnError
from ddlearn.parallel.progress import job_monitor
from ddlearn.reviewing import media
from ddlearn.reviewing.background import PageMonitor
from ddlearn.reviewing.site import STATIC, Download, Site

# Any port will do, since a tunnel may give the server another.
_LOOPBACK = {"127.0.0.1", "localhost", "[::1]"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "media-src 'self' blob:; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def application(site: Site, token: str) -> Application:
    """Route requests. All lies below the token, so the page's relative links carry it.

    A cookie would not do: browsers send those of one port to every other.
    """
    routes: list[Any] = [
        (r"/", _Entrance),
        (r"/[^/]+/", _Page),
        (r"/[^/]+/static/(.+)", _Static, {"path": STATIC}),
        (r"/[^/]+/viz/(gallery\w*\.(?:css|js))", _Static, {"path": STATIC.parents[1] / "viz"}),
        (r"/[^/]+/api/(\w+)", _Action),
        (r"/[^/]+/media/([^/]+)", _About),
        (r"/[^/]+/media/([^/]+)/original", _Original, {"path": "/"}),
        (r"/[^/]+/media/([^/]+)/(\d{1,9})\.mp4", _Piece),
    ]
    return Application(
        routes,
        default_handler_class=_Unknown,
        site=site,
        token=token,
        log_function=lambda handler: None,  # a log of requests would hold the token
    )


class _Handler(RequestHandler):
    @property
    def site(self) -> Site:
        return self.settings["site"]

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request = self.request
        own = f"http://{request.host}"
        if request.host_name not in _LOOPBACK or request.headers.get("Origin", own) != own:
            raise self.refusal(403, "This server answers only its own page, on localhost.")
        given = request.path.split("/")[1] or self.get_query_argument("token", "")
        if not secrets.compare_digest(given.encode(), self.settings["token"].encode()):
            raise self.refusal(403, "Open the link that ddlearn review printed when it started.")

    def refusal(self, status: int, message: str) -> Finish:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        return Finish(message.encode(errors="replace"))

    def write_error(self, status_code: int, **details: object) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(f"The server could not do that ({status_code}). Its terminal may say more.")

    def footage(self, key: str) -> Path:
        if (path := self.site.footage(key)) is None:
            raise self.refusal(404, "The store has no such footage, or its file was replaced.")
        if not path.exists():
            raise self.refusal(410, f"{path} is gone. Put it back, or add it from its new place.")
        return path

    async def answer(self, work: Callable[..., object], *arguments: object) -> None:
        """Send what `work` returns, and leave the server free while it runs."""
        job_monitor.set(PageMonitor())  # or each click would print a line of progress
        try:
            result = await asyncio.to_thread(work, *arguments)
        except DdlearnError as error:
            raise self.refusal(409, str(error)) from None
        if isinstance(result, Download):
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("Content-Disposition", f'attachment; filename="{result.name}"')
            self.write(result.content)
        else:
            self.set_header("Content-Type", "application/json")
            self.write(json.dumps(result, allow_nan=False))


class _Unknown(_Handler):
    def prepare(self) -> None:
        super().prepare()
        raise HTTPError(404)


class _Entrance(_Handler):
    def get(self) -> None:
        self.redirect(f"{self.settings['token']}/")


class _Page(_Handler):
    async def get(self) -> None:
        self.write(await asyncio.to_thread(self.site.page))


class _Static(_Handler, StaticFileHandler):
    def get_content_type(self) -> str:
        # Windows may register scripts as plain text, which browsers then refuse to run.
        is_script = str(self.absolute_path).endswith(".js")
        return "text/javascript" if is_script else super().get_content_type()


class _Action(_Handler):
    async def post(self, name: str) -> None:
        if (action := self.site.actions().get(name)) is None:
            raise HTTPError(404)
        try:
            arguments = json.loads(self.request.body)
            inspect.signature(action).bind(**arguments)
        except (TypeError, ValueError) as error:
            raise self.refusal(400, f"Bad arguments for {name}: {error}.") from None
        await self.answer(lambda: action(**arguments))


class _About(_Handler):
    async def get(self, key: str) -> None:
        await self.answer(media.about, self.footage(key))


class _Piece(_Handler):
    async def get(self, key: str, number: str) -> None:
        path = self.footage(key)
        await self.answer(lambda: Download(f"{number}.mp4", media.piece(path, int(number))))


class _Original(_Handler, StaticFileHandler):
    """Tornado's handler of files, which answers ranges, pointed at one item's file."""

    def parse_url_path(self, url_path: str) -> str:
        return str(self.footage(url_path))

    def validate_absolute_path(self, root: str, absolute_path: str) -> str:
        if not media.may_play(Path(absolute_path)):
            raise HTTPError(404)
        return absolute_path

    def compute_etag(self) -> None:
        """Give none: Tornado would read the whole video for it."""
