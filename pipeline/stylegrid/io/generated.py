"""Sheets and other files that we draw, and may draw again over our own earlier version."""

import hashlib

from PIL import Image

from stylegrid.errors import Refused
from stylegrid.io import encoding, formats
from stylegrid.io.images import Picture
from stylegrid_manifests import storage

CHECKSUM_BYTES = 16


def is_untouched(data: bytes) -> bool:
    """Our files end with their checksum. Image readers pass over it, and editors drop it."""
    text, _, comment = data.rpartition(b"# ")
    is_image = data[-CHECKSUM_BYTES:] == _checksum(data[:-CHECKSUM_BYTES])
    return is_image or comment.strip() == _checksum(text).hex().encode()


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:CHECKSUM_BYTES]


def require_free(place: str, uri: str) -> None:
    if storage.find(uri) and not is_untouched(storage.read(uri)):
        raise Refused(f"{place}: {uri} is another file, and would be overwritten. Name a new one.")


def write_image(uri: str, image: Image.Image) -> None:
    kind = formats.FORMAT_OF_SUFFIX.get(formats.suffix(uri), "PNG")
    data = encoding.encode(Picture(image), kind, 92)
    storage.replace(uri, data + _checksum(data))


def write_text(uri: str, text: str) -> None:
    """Ends with its checksum, as a YAML comment."""
    storage.replace(uri, f"{text}# {_checksum(text.encode()).hex()}\n".encode())
