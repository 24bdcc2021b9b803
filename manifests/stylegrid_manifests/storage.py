"""Whole files on disk or S3. A location is an absolute path or an s3:// URI, never a pattern."""

import base64
import errno
import hashlib
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeVar

import fsspec

Result = TypeVar("Result")

OUTAGE_PATIENCE_SECONDS = 600
log = logging.getLogger("stylegrid")


class Unavailable(OSError):
    """The store gave no clear answer. A write may or may not have landed."""


class File(NamedTuple):
    uri: str
    size: int
    stamp: str  # changes whenever the bytes do: the ETag on S3, the file's times on disk


def is_remote(uri: str) -> bool:
    return uri.startswith("s3://")


def s3() -> Any:
    # `patiently` does the retrying, so that a first look at a wrong address fails fast.
    settings = {
        "connect_timeout": 3,
        "read_timeout": 30,
        "retries": {"total_max_attempts": 1},
        "max_pool_connections": 64,  # the default of 10 would queue a GPU's writers
        "request_checksum_calculation": "when_required",  # each PUT has its MD5
    }
    filesystem = fsspec.filesystem("s3", use_listings_cache=False, config_kwargs=settings)
    filesystem.retries = 2
    return filesystem


@contextmanager
def _remote(uri: str) -> Iterator[Any]:
    """Sort the S3 client's many errors into the store's answers and `Unavailable`."""
    try:
        yield s3()
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        if "Credentials" in type(error).__name__:
            raise PermissionError(errno.EACCES, str(error), uri) from error
        raise Unavailable(f"{uri}: {error}") from error


def with_retries(action: Callable[..., Result], *arguments: Any) -> Result:
    """Call again through an outage of the store."""
    deadline, pause = time.monotonic() + OUTAGE_PATIENCE_SECONDS, 0.25
    while True:
        try:
            return action(*arguments)
        except Unavailable as error:
            if time.monotonic() > deadline:
                raise
            if pause == 1:
                log.warning("Waiting for the store to answer. %s", error)
            time.sleep(pause)
            pause = min(2 * pause, 8)


def read(uri: str) -> bytes:
    if is_remote(uri):
        with _remote(uri) as bucket:
            return bucket.cat_file(uri)
    with open(uri, "rb") as file:
        return file.read()


def open_seekable(uri: str) -> IO[bytes]:
    """For archives too large to read whole."""
    if is_remote(uri):
        with _remote(uri) as bucket:
            return bucket.open(uri, "rb", block_size=2**18)
    return open(uri, "rb")


def replace(uri: str, data: bytes) -> None:
    """Write a file that appears whole or not at all."""
    if is_remote(uri):
        _put(uri, data, "overwrite")
    else:
        with _staged(uri, data, os.path.dirname(uri)) as staged:
            os.replace(staged, uri)


def create(uri: str, data: bytes, staging: str) -> bool:
    """Write a whole file unless one is there. True if the file now holds these bytes.

    On disk the bytes gather in the folder `staging` first.
    """
    if not is_remote(uri):
        with _staged(uri, data, staging) as staged:
            try:
                os.link(staged, uri)
            except FileExistsError:
                return read(uri) == data
            return True
    try:
        _put(uri, data, "create")
        return True
    except Unavailable as unclear:
        # Stores word a lost race differently, and a reply can be lost: the key tells the truth.
        try:
            return read(uri) == data
        except FileNotFoundError:
            raise unclear from None


def _put(uri: str, data: bytes, mode: str) -> None:
    # Without the MD5, SeaweedFS keeps an empty object when the sender dies before the body.
    md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
    with _remote(uri) as bucket:
        bucket.pipe_file(uri, data, mode=mode, chunksize=2**31, ContentMD5=md5)


@contextmanager
def _staged(path: str, data: bytes, folder: str) -> Iterator[str]:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.makedirs(folder, exist_ok=True)
    staged = f"{folder}/.{uuid.uuid4().hex}.part"
    try:
        with open(staged, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    finally:
        remove(staged)


def remove(uri: str) -> None:
    try:
        if is_remote(uri):
            with _remote(uri) as bucket:
                bucket.rm_file(uri)
        else:
            os.remove(uri)
    except FileNotFoundError:
        pass


def find(uri: str) -> File | None:
    """The file at exactly this location. A folder is none."""
    if not is_remote(uri):
        return _on_disk(uri) if os.path.isfile(uri) else None
    name, _, key = uri.removeprefix("s3://").partition("/")
    if not key:
        return None
    try:
        with _remote(uri) as bucket:
            head = bucket.call_s3("head_object", Bucket=name, Key=key)
    except FileNotFoundError:
        return None
    return File(uri, head["ContentLength"], head["ETag"].strip('"'))


def walk(folder: str, skip: Callable[[str], bool] | None = None) -> Iterator[File]:
    """Every file under a folder, in no set order. A missing bucket raises FileNotFoundError.

    `skip` sees each file's or folder's own name, and leaves out all that lies under it.
    """
    if not is_remote(folder):
        if os.path.isdir(folder):
            yield from map(_on_disk, _walk_disk(folder, skip))
        return
    name, _, prefix = f"{folder}/".removeprefix("s3://").partition("/")
    request = {"Bucket": name, "Prefix": prefix}
    while True:
        with _remote(folder) as bucket:
            page = bucket.call_s3("list_objects_v2", **request)
        for item in page.get("Contents", ()):
            parts = item["Key"].removeprefix(prefix).split("/")
            if parts[-1] and not (skip and any(map(skip, parts))):
                yield File(f"s3://{name}/{item['Key']}", item["Size"], item["ETag"].strip('"'))
        if not page["IsTruncated"]:
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def uris(folder: str) -> Iterator[str]:
    """`walk` without sizes and stamps, which on disk cost most of its time."""
    if is_remote(folder):
        yield from (file.uri for file in walk(folder))
    elif os.path.isdir(folder):
        yield from _walk_disk(folder, None)


def _walk_disk(
    folder: str, skip: Callable[[str], bool] | None, parents: frozenset[str] = frozenset()
) -> Iterator[str]:
    # Data sets are often trees of links, so links are followed, but never in a circle.
    real = os.path.realpath(folder)
    if real in parents:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if skip and skip(entry.name):
                continue
            if entry.is_dir():
                yield from _walk_disk(entry.path, skip, parents | {real})
            elif entry.is_file() or entry.is_symlink():
                yield entry.path


def _on_disk(path: str) -> File:
    try:
        facts = os.stat(path)
    except FileNotFoundError:  # a broken link, which fails by name when it is read
        return File(path, 0, "")
    return File(path, facts.st_size, f"{facts.st_mtime_ns:x}-{facts.st_ctime_ns:x}")
