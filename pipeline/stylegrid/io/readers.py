"""Reading an input, whether it is a file or a member of an archive.

A member's URI is its archive's, then a slash, then its name within the archive.
"""

import contextlib
import errno
import gzip
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Protocol

from stylegrid.errors import BadInput
from stylegrid.io.samples import MAX_MEMBER_BYTES
from stylegrid.io.tars import TarReader
from stylegrid_manifests import storage
from stylegrid_manifests.storage import File


class Reader(Protocol):
    """An archive, read in place."""

    def members(self) -> dict[str, int]:
        """The size of each file, by name."""

    def read(self, name: str) -> bytes: ...


class ZipReader:
    def __init__(self, uri: str) -> None:
        self._archive = zipfile.ZipFile(storage.open_seekable(uri))

    def members(self) -> dict[str, int]:
        return {i.filename: i.file_size for i in self._archive.infolist() if not i.is_dir()}

    def read(self, name: str) -> bytes:
        return self._archive.read(name)


def _parquet_reader(uri: str) -> Reader:
    from stylegrid.io.parquet import ParquetReader  # rendering alone needs no Arrow

    return ParquetReader(uri)


READERS: dict[str, Callable[[str], Reader]] = {
    "zip": ZipReader,
    **dict.fromkeys(("tar", "tar.gz", "tgz"), TarReader),
    "parquet": _parquet_reader,
}
_SUFFIX = rf"\.({'|'.join(map(re.escape, READERS))})"
_ARCHIVE, _ARCHIVE_END = (re.compile(_SUFFIX + end, re.IGNORECASE) for end in ("$", "(?=/)"))
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError),
    # The readers raise these for sizes, offsets and types that make no sense.
    *(RuntimeError, ValueError, OverflowError, MemoryError, LookupError, TypeError),
)


def is_archive(uri: str) -> bool:
    return bool(_ARCHIVE.search(uri))


@contextlib.contextmanager
def whole(uri: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # Arrow reports a damaged page as a bare OSError, and a seek to a false offset is EINVAL.
        bare = type(error) is OSError and error.errno in (None, errno.EINVAL)
        if not (bare or isinstance(error, _DAMAGE)):
            raise
        raise BadInput(uri, "the archive is not whole; download it again") from None


@lru_cache(64)
def _opened(archive: File, process: int) -> tuple[Reader, dict[str, int]]:
    """Keyed by process, because a forked one would share the position in the file."""
    with whole(archive.uri):
        reader = READERS[_ARCHIVE.findall(archive.uri)[0].lower()](archive.uri)
        return reader, reader.members()


def members(archive: File) -> list[File]:
    """Those whose names lead out of the archive are left out."""
    return [
        File(f"{archive.uri}/{name}", size, archive.stamp)
        for name, size in _opened(archive, os.getpid())[1].items()
        if not {"", ".", ".."} & set(name.split("/"))
    ]


def name_in_archive(uri: str) -> str | None:
    return (end := _ARCHIVE_END.search(uri)) and uri[end.end() + 1 :]


def _split(uri: str) -> tuple[File, str] | None:
    for end in _ARCHIVE_END.finditer(uri):
        if archive := storage.find(uri[: end.end()]):
            return archive, uri[end.end() + 1 :]
    return None


def find(uri: str) -> File | None:
    if not (member := _split(uri)):
        return storage.find(uri)
    archive, name = member
    size = _opened(archive, os.getpid())[1].get(name)
    return None if size is None else File(uri, size, archive.stamp)


def read(uri: str) -> bytes:
    if not (member := _split(uri)):
        return storage.read(uri)
    archive, name = member
    reader, sizes = _opened(archive, os.getpid())
    if name not in sizes:
        raise FileNotFoundError(errno.ENOENT, "the file is not there", uri)
    if sizes[name] > MAX_MEMBER_BYTES:
        raise BadInput(uri, "the archive's member is over the limit of 2 GiB")
    with whole(uri):
        return reader.read(name)
