"""Reading an input, whether it is a file or a member of an archive.

A member's URI is its archive's, then a slash, then its name within the archive.
"""

import errno
import os
import re
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

from stylegrid.errors import BadInput
from stylegrid_manifests import storage
from stylegrid_manifests.storage import File

# A member past this is no image within our limits, and more likely a decompression bomb.
MAX_MEMBER_BYTES = 2**31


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


class TarReader:
    def __init__(self, uri: str) -> None:
        archive = tarfile.TarFile(fileobj=storage.open_seekable(uri))
        self._files = {i.name.removeprefix("./"): i for i in archive if i.isfile() or i.islnk()}
        self._archive, self._lock = archive, threading.Lock()

    def members(self) -> dict[str, int]:
        return {name: member.size for name, member in self._files.items()}

    def read(self, name: str) -> bytes:
        with self._lock:  # all members share the archive's position
            member = self._archive.extractfile(self._files[name])
            return member.read() if member else b""


READERS: dict[str, Callable[[str], Reader]] = {"zip": ZipReader, "tar": TarReader}
_ARCHIVE_END = re.compile(rf"\.({'|'.join(READERS)})(?=/)", re.IGNORECASE)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)


def is_archive(uri: str) -> bool:
    return uri.rpartition(".")[2].lower() in READERS


@lru_cache(64)
def _opened(archive: File, process: int) -> tuple[Reader, dict[str, int]]:
    """Keyed by process, because a forked one would share the position in the file."""
    try:
        reader = READERS[archive.uri.rpartition(".")[2].lower()](archive.uri)
    except _DAMAGE:
        raise BadInput(archive.uri, "the archive is not whole; download it again") from None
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
    try:
        return reader.read(name)
    except _DAMAGE as error:
        raise BadInput(uri, f"the archive's member cannot be read: {error}") from None
