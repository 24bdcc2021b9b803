"""Files on a local or shared disk."""

import contextlib
import errno
import io
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from fsspec.implementations.local import LocalFileSystem

from stylegrid_manifests.storage.store import File, Skip, Store

NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK)


class DiskStore(Store):
    def __init__(self) -> None:
        super().__init__(LocalFileSystem())

    def read(self, uri: str) -> bytes:
        # fsspec would read a backslash or a leading ~ in a name as syntax, and is slower.
        with self.open(uri) as file:
            return file.read()

    def open(self, uri: str) -> IO[bytes]:
        return open(uri, "rb")

    def find(self, uri: str) -> File | None:
        return _described(uri) if os.path.isfile(uri) else None

    def walk(self, folder: str, skip: Skip = None) -> Iterator[File]:
        return map(_described, _paths(folder, skip))

    def uris(self, folder: str) -> Iterator[str]:
        # Sizes and times would take most of the time.
        return _paths(folder, None)

    def upload(self, uri: str, file: IO[bytes], staging: str) -> bool:
        # fsspec's "create" mode checks and then writes, so two writers could both succeed.
        with _staged(uri, file, staging) as staged:
            try:
                os.link(staged, uri)
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno not in NO_HARD_LINKS:
                    raise
                problem = (
                    "this disk has no hard links (FAT, exFAT and some network disks lack them), "
                    "and outputs need them to be written safely. Write to another disk"
                )
                raise OSError(errno.ENOTSUP, problem, uri) from None
            return True

    def replace(self, uri: str, data: bytes) -> None:
        with _staged(uri, io.BytesIO(data), os.path.dirname(uri)) as staged:
            os.replace(staged, uri)

    def _lock(self, folder: str) -> Any:
        return FileLock(f"{folder}/.lock")

    def move(self, uri: str, target: str) -> None:
        """A link is moved, not what it points to."""
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.move(uri, target)

    def remove(self, uri: str) -> None:
        Path(uri).unlink(missing_ok=True)


@contextlib.contextmanager
def _staged(path: str, source: IO[bytes], folder: str) -> Iterator[str]:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.makedirs(folder, exist_ok=True)
    staged = f"{folder}/.{uuid.uuid4().hex}.part"
    try:
        with open(staged, "xb") as file:
            source.seek(0)
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    finally:
        Path(staged).unlink(missing_ok=True)


def _paths(folder: str, skip: Skip, parents: frozenset[str] = frozenset()) -> Iterator[str]:
    # Data sets are often trees of links, so links are followed, but never in a circle.
    real = os.path.realpath(folder)
    if real in parents or not os.path.isdir(folder):
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if skip and skip(entry.name):
                continue
            # `entry.is_dir` raises for a link that leads to itself.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                yield from _paths(entry.path, skip, parents | {real})
            elif entry.is_symlink() or entry.is_file():
                yield entry.path


def _described(path: str) -> File:
    try:
        facts = os.stat(path)
    except OSError:  # a broken link, which fails by name when it is read
        return File(path, 0, "")
    return File(path, facts.st_size, f"{facts.st_mtime_ns:x}-{facts.st_ctime_ns:x}")
