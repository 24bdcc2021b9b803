"""An input file, and reading the very bytes that were planned."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

from stylegrid.errors import BadInput
from stylegrid.io import decoding, readers
from stylegrid.io.masks import Region
from stylegrid_manifests import storage
from stylegrid_manifests.storage import File

MISSING, CHANGED = "the file is not there", "the file differs from the one that was recorded"


class Input(NamedTuple):
    uri: str
    name: str  # relative to the folder that the spec names
    digest: str  # MD5, or the ETag on S3; empty if the file could not be read
    mask: "Input | None" = None  # the part of this image that counts
    region: Region | None = None  # if this is a mask, and no ordinary one

    @property
    def identity(self) -> str:
        """The digest, with the mask's and its region if there are any."""
        if self.mask:
            return f"{self.digest} {self.mask.identity}"
        return (
            f"{self.digest} {list(self.region.labels)} {self.region.invert}"
            if self.region
            else self.digest
        )


class InputSet(NamedTuple):
    """The inputs of one picture."""

    content: Input
    styles: tuple[Input, ...]
    mask: Input | None = None
    outside: Input | None = None
    start: Input | None = None  # a stored picture, which is enlarged and refined

    @property
    def all_styles(self) -> tuple[Input, ...]:
        return (*self.styles, self.outside) if self.outside else self.styles

    @property
    def files(self) -> tuple[Input, ...]:
        masks = (self.mask, *(style.mask for style in self.styles))
        return (self.content, *self.all_styles, *filter(None, (*masks, self.start)))


def read_unchanged(file: Input) -> bytes:
    """The bytes that the plan's ids were made from."""
    try:
        data = readers.read(file.uri)
    except FileNotFoundError:
        raise BadInput(file.uri, MISSING) from None
    except storage.Unavailable:
        raise
    except OSError as error:
        reason = f"the file cannot be read: {error.strerror or 'access denied'}"
        raise BadInput(file.uri, reason) from None
    if md5(data) != file.digest:
        # The ETag of an encrypted or multipart object is no MD5.
        now = readers.find(file.uri)
        if now is None or now.stamp != file.digest:
            raise BadInput(file.uri, CHANGED)
    return data


def pixels_of(file: Input | File) -> tuple[int, int]:
    """Its upright width and height, or zeros if it cannot be read."""
    with suppress(Exception):  # the decoders raise many kinds on damaged data
        image = decoding.opened(readers.read(file.uri))
        return (image.height, image.width) if decoding.orientation(image) > 4 else image.size
    return 0, 0


def md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def digest_of(value: object, length: int = 16) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]
