"""Viewing a private root: a server on loopback that reads with the user's own credentials."""

import mimetypes
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from stylegrid.report.gallery import PAGE
from stylegrid_manifests import storage


def gallery_server(root: str) -> tuple[ThreadingHTTPServer, str]:
    """The server, not yet serving, and the gallery's address."""
    # Other users of this machine and other pages in the browser can reach the port, but not this.
    secret = secrets.token_urlsafe(16)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            given, _, path = unquote(urlsplit(self.path).path).lstrip("/").partition("/")
            kind = "text/html" if path == PAGE else mimetypes.guess_type(path)[0] or "image/unknown"
            allowed = path == PAGE or (
                path.startswith(("images/", "gallery/"))
                and kind.startswith("image/")
                and "svg" not in kind
            )
            try:
                if (
                    not secrets.compare_digest(given.encode(), secret.encode())
                    or not allowed
                    or ".." in path.split("/")
                ):
                    raise FileNotFoundError
                data = storage.read(f"{root}/{path}")
            except (OSError, ValueError):
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header(
                "Cache-Control", "no-cache" if path == PAGE else "private, max-age=3600"
            )
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, format: str, *arguments: object) -> None:
            """A page of thumbnails would flood the terminal."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    return server, f"http://127.0.0.1:{server.server_port}/{secret}/{PAGE}"
