"""Whole files in any fsspec file system. Disk and S3 add what outputs need."""

import errno
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

Skip = Callable[[str], bool] | None


class Unavailable(OSError):
    """The store gave no clear answer. A write may or may not have landed."""


class File(NamedTuple):
    uri: str
    size: int
    stamp: str  # changes whenever the bytes do


class Store:
    """A URI names exactly one file or folder, and is never a pattern."""

    # Whether the job's remote store is known to exist, so that its silence is worth waiting out.
    has_answered = False

    def __init__(self, filesystem: Any) -> None:
        self.filesystem = filesystem

    def read(self, uri: str) -> bytes:
        return self.filesystem.cat_file(uri)

    def open(self, uri: str) -> IO[bytes]:
        """A seekable file, for archives too large to read whole."""
        return self.filesystem.open(uri, "rb")

    def find(self, uri: str) -> File | None:
        """The file at exactly this location. A folder is none."""
        if not self.filesystem.isfile(uri):
            return None
        return File(uri, self.filesystem.size(uri), self.filesystem.ukey(uri))

    def walk(self, folder: str, skip: Skip = None) -> Iterator[File]:
        """Every file under a folder, in no set order.

        `skip` sees each file's or folder's own name, and leaves out all that lies under it.
        """
        start = len(self.filesystem._strip_protocol(folder))
        for path in self.filesystem.find(folder):
            name = path[start:].lstrip("/")
            if name and not is_skipped(name, skip) and (file := self.find(f"{folder}/{name}")):
                yield file

    def uris(self, folder: str) -> Iterator[str]:
        return (file.uri for file in self.walk(folder))

    def create(self, uri: str, data: bytes, staging: str) -> bool:
        """Write a whole file unless one is there. True if the file now holds these bytes.

        On disk the bytes gather in the folder `staging` first.
        """
        raise _read_only(uri)

    def replace(self, uri: str, data: bytes) -> None:
        """Write a file that appears whole or not at all."""
        raise _read_only(uri)

    def update(self, uri: str, change: Callable[[bytes], bytes | None]) -> None:
        """Read, change and write a file, losing no other writer's change. None changes nothing."""
        raise _read_only(uri)

    def move(self, uri: str, target: str) -> None:
        self.replace(target, self.read(uri))
        self.remove(uri)

    def remove(self, uri: str) -> None:
        """A file that is not there is no error."""
        raise _read_only(uri)


def is_skipped(name: str, skip: Skip) -> bool:
    return skip is not None and any(map(skip, name.split("/")))


def _read_only(uri: str) -> OSError:
    return OSError(errno.EROFS, "outputs can only be written to disk or S3", uri)
