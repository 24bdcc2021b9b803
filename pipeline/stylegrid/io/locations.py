"""Paths and URIs as people type them, and what to say when a store will not have them."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

from stylegrid.errors import Refused
from stylegrid_manifests import storage
from stylegrid_manifests.errors import Incompatible

# These can create a file only if it is absent, which a manifest depends on.
OUTPUT_SCHEMES = ("s3", "gs", "gcs", "az", "abfs")


def locate(text: str, folder: str) -> str:
    """An absolute path or a URI. Relative paths start at `folder`."""
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL character")
    scheme, marked, rest = text.removeprefix("file://").partition("://")
    if not marked:
        path, (scheme, remote, rest) = os.path.expanduser(scheme), folder.partition("://")
        if remote and not os.path.isabs(path):
            return f"{scheme}://{posixpath.normpath(f'{rest}/{path}')}"
        return os.path.abspath(os.path.join(folder, path))
    host = rest.partition("/")[0]
    if ":" in host or "X-Amz-" in rest:
        raise ValueError(
            f"write {scheme[:12]}://bucket/key, and keep credentials in the store's own settings, "
            "such as the AWS_ variables"
        )
    if scheme != "s3":
        _require_store(scheme)
    return f"{scheme}://{rest.rstrip('/')}"


def _require_store(scheme: str) -> None:
    import fsspec

    # A web address may carry a token, which would be written to the manifest.
    if scheme in ("http", "https") or scheme not in fsspec.available_protocols():
        raise ValueError("only paths, s3:// URIs and the URIs of fsspec's stores can be used")
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        raise ValueError(f"{scheme}:// needs another package: {error}") from None


def writable(uri: str) -> str:
    if storage.is_remote(uri) and uri.partition("://")[0] not in OUTPUT_SCHEMES:
        raise ValueError("outputs go to a folder, or to an s3://, gs:// or az:// URI")
    return uri


def located(place: str, text: str) -> str:
    """A path or URI as typed on the command line."""
    try:
        return locate(text, os.getcwd())
    except ValueError as error:
        raise Refused(f"{place}: {error}.") from None


@contextmanager
def refusing(place: str, uri: str) -> Iterator[None]:
    """Turn a store's answers at the start of a job into plain refusals."""
    try:
        yield
    except Incompatible as error:
        raise Refused(str(error)) from None
    except OSError as error:
        raise Refused(f"{place}: {_problem(uri, error)}.") from None


def _problem(uri: str, error: OSError) -> str:
    if uri.startswith("s3://"):
        bucket = uri.removeprefix("s3://").partition("/")[0]
        if isinstance(error, storage.Unavailable):
            return f"S3 gave no answer ({error}). Check the network and AWS_ENDPOINT_URL"
        if isinstance(error, FileNotFoundError) and "NoSuchKey" not in str(error):
            return f"the bucket {bucket} does not exist. Create it, or mend its name"
        if isinstance(error, PermissionError):
            return (
                f"access to the bucket {bucket} was refused ({error.strerror}). Check the "
                "credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role) and "
                "their permissions"
            )
    return f"{error.filename or uri}: {error.strerror or error}"
