"""Whole files, by absolute path or URI. Each function calls the `Store` that holds the file."""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO

from stylegrid_manifests.storage.store import (
    BLOCK_BYTES,
    File,
    Skip,
    Store,
    Unavailable,
    filesystem_of,
)

__all__ = ["File", "Store", "Unavailable"]


def is_remote(uri: str) -> bool:
    return not uri.startswith("/")


def store_of(uri: str) -> Store:
    protocol, _, rest = uri.partition("://") if is_remote(uri) else ("file", "", "")
    return _store(protocol, rest.partition("/")[0], os.getpid())


@cache
def _store(protocol: str, bucket: str, process: int) -> Store:
    """Keyed by process, because a client's thread does not survive a fork."""
    # Imported here, because botocore takes a quarter of a second that jobs on disk can spare.
    if protocol == "s3":
        from stylegrid_manifests.storage.s3 import S3Store

        return S3Store(bucket)
    if protocol == "file":
        from stylegrid_manifests.storage.disk import DiskStore

        return DiskStore()
    return Store(filesystem_of(f"{protocol}://{bucket}"))


def filesystem_path(uri: str) -> str:
    """The path as `store_of(uri).filesystem` takes it, which is what Arrow and Ray Train need."""
    return store_of(uri).path(uri)


def read(uri: str) -> bytes:
    return store_of(uri).read(uri)


def open_seekable(uri: str) -> IO[bytes]:
    return store_of(uri).open(uri)


def digest(file: IO[bytes], algorithm: str) -> str:
    """`hashlib.file_digest` reads in blocks so small that a remote store would be slow."""
    total = hashlib.new(algorithm, usedforsecurity=False)
    file.seek(0)
    while block := file.read(BLOCK_BYTES):
        total.update(block)
    return total.hexdigest()


def find(uri: str) -> File | None:
    return store_of(uri).find(uri)


def walk(folder: str, skip: Skip = None) -> Iterator[File]:
    return store_of(folder).walk(folder, skip)


def uris(folder: str) -> Iterator[str]:
    return store_of(folder).uris(folder)


def create(uri: str, data: bytes, staging: str) -> bool:
    return store_of(uri).create(uri, data, staging)


def upload(uri: str, file: IO[bytes], staging: str) -> bool:
    return store_of(uri).upload(uri, file, staging)


def replace(uri: str, data: bytes) -> None:
    store_of(uri).replace(uri, data)


def update(uri: str, change: Callable[[bytes], bytes]) -> None:
    store_of(uri).update(uri, change)


def move(uri: str, target: str) -> None:
    store_of(uri).move(uri, target)


def remove(uri: str) -> None:
    store_of(uri).remove(uri)
