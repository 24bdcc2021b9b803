"""From the files, folders and patterns that a spec names to the files themselves."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from stylegrid.config.fields import locate
from stylegrid.errors import Refused
from stylegrid.io.images import is_image_name
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import Incompatible


@contextmanager
def refusing(place: str, uri: str) -> Iterator[None]:
    """Turn a store's answers at the start of a job into plain refusals."""
    try:
        yield
    except Incompatible as error:
        raise Refused(str(error)) from None
    except OSError as error:
        if not storage.is_remote(uri):
            raise Refused(f"{place}: {error.filename or uri}: {error.strerror}.") from None
        bucket = uri.removeprefix("s3://").partition("/")[0]
        problem = f"S3 gave no answer ({error}). Check the network and AWS_ENDPOINT_URL"
        if isinstance(error, FileNotFoundError):
            problem = f"the bucket {bucket} does not exist. Create it, or mend its name"
        elif isinstance(error, PermissionError):
            problem = (
                f"access to the bucket {bucket} was refused. Check the credentials "
                "(AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role) and their permissions"
            )
        raise Refused(f"{place}: {problem}.") from None


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def folder_and_pattern(source: str) -> tuple[str, str]:
    """Split before the first name with a wildcard."""
    wildcard = re.search(r"[*?\[]", source)
    cut = source.rfind("/", 0, wildcard.start()) if wildcard else len(source)
    return source[:cut], source[cut + 1 :]


def glob_matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """`*` stays within a name, and `**` stands for any folders."""
    if not pattern or not names:
        return not pattern and not names
    if pattern[0] == "**":
        return glob_matches(pattern[1:] or ["*"], names) or glob_matches(pattern, names[1:])
    return fnmatch.fnmatchcase(names[0], pattern[0]) and glob_matches(pattern[1:], names[1:])


def selected(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches the relative path or a folder above it, as in .gitignore."""
    names = name.split("/")
    for pattern in patterns:
        parts = pattern.removeprefix("./").strip("/").split("/")
        parts = parts if "/" in pattern.rstrip("/") else ["**", *parts]
        if glob_matches(parts, names) or glob_matches([*parts, "**"], names):
            return True
    return False


def expand(
    place: str, source: str, wanted: Callable[[str], bool] = is_image_name
) -> tuple[str, list[storage.File]]:
    """The folder that names are relative to, and the files.

    A real file or folder wins over reading its name as a pattern, so `a[1].png` is itself.
    """
    with refusing(place, source):
        if file := storage.find(source):
            return source.rpartition("/")[0], [file]
        folder = source
        files = [file for file in storage.walk(source, is_hidden) if wanted(file.uri)]
        if not files and folder_and_pattern(source)[1]:
            folder, files = _matching(source, wanted)
    if not files:
        raise Refused(
            f"{place}: {source} matches no image. Mend the path; "
            "a relative one starts at the spec's folder."
        )
    return folder, files


def _matching(source: str, wanted: Callable[[str], bool]) -> tuple[str, list[storage.File]]:
    folder, pattern = folder_and_pattern(source)
    # The spec's own folder may hold brackets, like "shoot [2026]".
    while "/" in pattern and next(storage.walk(f"{folder}/{pattern.partition('/')[0]}"), None):
        name, _, pattern = pattern.partition("/")
        folder, pattern = (f"{folder}/{name}", pattern)
    parts = pattern.split("/")
    return folder, [
        file
        for file in storage.walk(folder, is_hidden)
        if wanted(file.uri) and glob_matches(parts, file.uri[len(folder) + 1 :].split("/"))
    ]


def located(place: str, text: str) -> str:
    """A path or URI as typed on the command line."""
    try:
        return locate(text, os.getcwd())
    except ValueError as error:
        raise Refused(f"{place}: {error}.") from None


def existing_root(text: str) -> Root:
    uri = located("root", text)
    with refusing("root", uri):
        if not next(storage.walk(f"{uri}/manifest"), None):
            raise Refused(f"{uri} holds no manifest. Name the output of a run.")
    return Root(uri)
