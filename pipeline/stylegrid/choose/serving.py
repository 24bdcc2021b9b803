"""Viewing a root through a server on loopback, which reads with the user's own credentials.

The page and its thumbnails are made as they are asked for, so the root may be read-only.
"""

import contextlib
import mimetypes
import secrets
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from stylegrid.choose import gallery, stars
from stylegrid.choose.catalogue import THUMBNAILS, Catalogue
from stylegrid.errors import Refused
from stylegrid.plan.roots import open_root
from stylegrid_manifests.errors import Incompatible
from stylegrid_manifests.root import Root

Answer = tuple[HTTPStatus, str, bytes]
NOT_FOUND = (HTTPStatus.NOT_FOUND, "text/plain", b"Not found.")


class Site:
    """Each load of the page reads the root again, and decides which files may be asked for."""

    def __init__(self, root: Root) -> None:
        gallery.size_within_limit(root)
        self.root, self.pictures = root, set[str]()
        self.catalogue: Catalogue | None = None
        self._thumbnail = lru_cache(4096)(self._make_thumbnail)

    def _page(self) -> bytes:
        root = open_root(self.root.uri)
        gallery.size_within_limit(root)
        self.catalogue = catalogue = Catalogue(root)
        self.pictures = {entry.path for entry in catalogue.entries}
        return gallery.page(catalogue, served=True).encode()

    def _make_thumbnail(self, path: str) -> bytes:
        if self.catalogue and (data := self.catalogue.thumbnail(path)):
            return data
        raise FileNotFoundError(path)  # raised, so that the cache does not keep the miss

    def get(self, path: str) -> Answer:
        if path == gallery.PAGE:
            return HTTPStatus.OK, "text/html", self._page()
        if path == stars.PATH:
            files = stars.StarFiles(self.root)
            place = f":root {{ --stars-place: {_place(files)}; }}\n"
            return HTTPStatus.OK, "text/css", stars.as_css(files.read()) + place.encode()
        if path in self.pictures:
            kind = mimetypes.guess_type(path)[0] or ""
            # A name must not turn a picture into a document that can hold scripts.
            safe = kind.startswith("image/") and "svg" not in kind
            return HTTPStatus.OK, kind if safe else "image/unknown", self.root.read(path)
        if self.catalogue and path in self.catalogue.thumbnails:
            return HTTPStatus.OK, "image/jpeg", self._thumbnail(path)
        return NOT_FOUND

    def post(self, path: str, body: bytes) -> Answer:
        if path != stars.PATH:
            return NOT_FOUND
        files = stars.StarFiles(self.root)
        files.add(stars.parse(body))
        return HTTPStatus.OK, "text/plain", _place(files).encode()


def _place(files: stars.StarFiles) -> str:
    return "root" if files.all_in_root() else "home"


def gallery_server(root: Root) -> tuple[ThreadingHTTPServer, str]:
    """The server, not yet serving, and the gallery's address."""
    # Other users of this machine and other pages in the browser can reach the port, but not this.
    secret, site = secrets.token_urlsafe(16), Site(root)

    class Handler(BaseHTTPRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # browsers cancel what scrolls out of view
                super().handle()

        def do_GET(self) -> None:
            self._answer(None)

        def do_POST(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            self._answer(self.rfile.read(max(0, min(length, stars.MAX_BYTES))))

        def _answer(self, body: bytes | None) -> None:
            given, _, path = unquote(urlsplit(self.path).path).lstrip("/").partition("/")
            status, kind, data = NOT_FOUND
            try:
                if secrets.compare_digest(given.encode(), secret.encode()):
                    status, kind, data = site.get(path) if body is None else site.post(path, body)
            except FileNotFoundError:
                pass
            except (OSError, Refused, Incompatible) as error:
                status, data = HTTPStatus.BAD_GATEWAY, _advice(error).encode()
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("X-Content-Type-Options", "nosniff")
            # A thumbnail's name changes with its pixels. A mirror's picture keeps its name.
            keep = status == HTTPStatus.OK and path.startswith(THUMBNAILS)
            self.send_header("Cache-Control", "private, max-age=3600" if keep else "no-store")
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *arguments: object) -> None:
            """A page of thumbnails would flood the terminal."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    return server, f"http://127.0.0.1:{server.server_port}/{secret}/{gallery.PAGE}"


def _advice(error: Exception) -> str:
    if isinstance(error, PermissionError):
        return (
            f"The store refused access ({error.strerror}). Your credentials may have expired. "
            "Renew them and start the server again; your stars are kept."
        )
    return f"The store could not be read: {error}"
