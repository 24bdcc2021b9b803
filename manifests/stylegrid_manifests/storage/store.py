"""Whole files in any fsspec file system. Disk and S3 have quicker or safer ways of their own."""

import contextlib
import errno
import io
import posixpath
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

Skip = Callable[[str], bool] | None

BLOCK_BYTES = 8 * 2**20
# A lock that stays the same for this long was left by a writer that died.
LOCK_SECONDS = 120


class Unavailable(OSError):
    """The store gave no clear answer. A write may or may not have landed."""


class File(NamedTuple):
    uri: str
    size: int
    stamp: str  # changes whenever the bytes do


def filesystem_of(bucket: str) -> Any:
    """For a URI without a path. It may name a host, or as `az://box@account.dfs...` an account."""
    import fsspec.core

    with _as_os_error(bucket):
        filesystem, _ = fsspec.core.url_to_fs(bucket, use_listings_cache=False)
    # adlfs prefers a connection string to the account that it is given.
    account = filesystem._get_kwargs_from_urls(bucket).get("account_name")
    if account and filesystem.service_client.account_name != account:
        problem = f"the connection string is for another account than {account}. Change or unset it"
        raise PermissionError(errno.EACCES, problem, bucket)
    return filesystem


class Store:
    """A URI names exactly one file or folder, and is never a pattern."""

    # Whether the job's remote store is known to exist, so that its silence is worth waiting out.
    has_answered = False

    def __init__(self, filesystem: Any) -> None:
        self.filesystem = filesystem

    def path(self, uri: str) -> str:
        """The file system's own name for a URI."""
        return self.filesystem._strip_protocol(uri)

    def read(self, uri: str) -> bytes:
        with _as_os_error(uri):
            return self.filesystem.cat_file(uri)

    def open(self, uri: str) -> IO[bytes]:
        """A seekable file, for archives too large to read whole."""
        with _as_os_error(uri):
            return self.filesystem.open(uri, "rb")

    def find(self, uri: str) -> File | None:
        """The file at exactly this location. A folder is none."""
        with contextlib.suppress(FileNotFoundError), _as_os_error(uri):
            facts = self.filesystem.info(uri)
            return self._described(uri, facts) if facts["type"] == "file" else None
        return None

    def _described(self, uri: str, facts: dict[str, Any]) -> File:
        stamp = facts.get("generation") or facts.get("etag") or self.filesystem.ukey(uri)
        return File(uri, facts["size"], str(stamp).strip('"'))

    def walk(self, folder: str, skip: Skip = None) -> Iterator[File]:
        """Every file under a folder, in no set order.

        `skip` sees each file's or folder's own name, and leaves out all that lies under it.
        """
        prefix = f"{self.path(folder)}/"
        with _as_os_error(folder):
            found = self.filesystem.find(folder, detail=True)
        for path, facts in found.items():
            name = path.removeprefix(prefix)
            if name != path and not path.endswith("/") and not is_skipped(name, skip):
                yield self._described(f"{folder}/{name}", facts)

    def uris(self, folder: str) -> Iterator[str]:
        return (file.uri for file in self.walk(folder))

    def create(self, uri: str, data: bytes, staging: str) -> bool:
        """Write a whole file unless one is there. True if the file now holds these bytes.

        On disk the bytes gather in the folder `staging` first.
        """
        # A file that is there may be our own, from a request whose reply was lost.
        return self.upload(uri, io.BytesIO(data), staging) or self.read(uri) == data

    def upload(self, uri: str, file: IO[bytes], staging: str) -> bool:
        """`create`, from the start of a seekable file of any size. False if a file was there."""
        file.seek(0)
        # An open remote file would publish its first part after an error. `put_file` does not.
        # gcsfs takes the content type from the local file's suffix.
        with tempfile.NamedTemporaryFile(suffix=posixpath.splitext(uri)[1][:16]) as local:
            shutil.copyfileobj(file, local, BLOCK_BYTES)
            local.flush()
            try:
                with _as_os_error(uri):
                    self.filesystem.put_file(local.name, uri, mode="create")
            except OSError as error:
                # gcsfs cancels a large upload that lost the race, and may raise that step's error.
                if isinstance(error, FileExistsError) or self.find(uri):
                    return False
                raise
        return True

    def replace(self, uri: str, data: bytes) -> None:
        """Write a file that appears whole or not at all."""
        with _as_os_error(uri):
            self.filesystem.pipe_file(uri, data)

    def update(self, uri: str, change: Callable[[bytes], bytes]) -> None:
        """Read, change and write a file, losing no other writer's change."""
        with self._lock(posixpath.dirname(uri)):
            self.replace(uri, change(self.read(uri)))

    @contextlib.contextmanager
    def _lock(self, folder: str) -> Iterator[object]:
        # The name begins with a dot, so that Parquet readers pass over it.
        lock, holder, since = f"{folder}/.lock", None, time.monotonic()
        while not self.upload(lock, io.BytesIO(b"locked"), folder):
            if (now := self.find(lock)) != holder:
                holder, since = now, time.monotonic()
            elif time.monotonic() - since > LOCK_SECONDS:
                self.remove(lock)
            time.sleep(0.2)
        try:
            yield None
        finally:
            self.remove(lock)

    def move(self, uri: str, target: str) -> None:
        with self.open(uri) as file:
            if not self.upload(target, file, posixpath.dirname(target)):
                raise FileExistsError(f"{target} is in the way")
        self.remove(uri)

    def remove(self, uri: str) -> None:
        """A file that is not there is no error."""
        with contextlib.suppress(FileNotFoundError), _as_os_error(uri):
            self.filesystem.rm_file(uri)


def is_skipped(name: str, skip: Skip) -> bool:
    return skip is not None and any(map(skip, name.split("/")))


@contextlib.contextmanager
def _as_os_error(uri: str) -> Iterator[None]:
    """Each cloud's client has errors of its own."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise Unavailable(f"{uri}: {error}") from error
