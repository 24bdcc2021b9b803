"""From the files, folders, archives and patterns that a spec names to the images themselves."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import pathspec
from fsspec.utils import glob_translate
from pathspec.patterns.gitignore import GitIgnorePatternError

from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers
from stylegrid.io.formats import is_image_name
from stylegrid.io.locations import refusing
from stylegrid_manifests import storage
from stylegrid_manifests.storage import File
from stylegrid_manifests.storage.store import is_skipped

# Matching slows steeply with each further wildcard.
MAX_WILDCARDS = 8


class Listing(NamedTuple):
    folder: str  # that the files' names are relative to
    images: list[File]
    others: list[File]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def checked_pattern(pattern: str) -> str:
    if len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS:
        raise ValueError(f"a pattern is over the limit of {MAX_WILDCARDS} wildcards")
    return pattern


def checked_filter(pattern: str) -> str:
    try:
        matcher([checked_pattern(pattern)])
    except (GitIgnorePatternError, re.error):
        raise ValueError(f"{pattern!r} is no pattern; check its brackets and backslashes") from None
    return pattern


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a relative path, or a folder above it, matches one of these lines of a .gitignore."""
    # A pattern here is a name, never a comment or an exception.
    lines = (re.sub(r"^[#!]", r"\\\g<0>", re.sub(r"^\./", "/", line)) for line in patterns)
    matches = pathspec.PathSpec.from_lines("gitignore", lines).match_file

    @cache
    def is_in_a_match(folder: str) -> bool:
        return bool(folder) and (matches(folder) or is_in_a_match(folder.rpartition("/")[0]))

    # pathspec alone lets `private/*` miss what lies in the subfolders, which git never enters.
    return lambda path: matches(path) or is_in_a_match(path.rpartition("/")[0])


def expand(place: str, source: str, archives_in_folders: bool = False) -> Listing:
    """A real file or folder wins over reading its name as a pattern, so `a[1].png` is itself."""
    with refusing(place, source):
        try:
            listing = _listing(source, archives_in_folders)
        except (BadInput, ValueError, re.error) as error:
            raise Refused(f"{place}: {error}.") from None
    if not listing.images:
        raise Refused(
            f"{place}: {source} matches no image. Mend the path; "
            "a relative one starts at the spec's folder."
        )
    return listing


def _listing(source: str, archives_in_folders: bool) -> Listing:
    if named := readers.find(source):
        if source.lower().endswith((".parquet", ".gz", ".tgz")):
            raise ValueError(f"{source} cannot be read in place. Use a zip or a plain tar file")
        if not readers.is_archive(source):
            return Listing(source.rpartition("/")[0], [named], [])
        folder, files, open_archives = source, [named], True
    elif files := list(storage.walk(source, is_hidden)):
        folder, open_archives = source, archives_in_folders
    else:
        folder, files = _matching(source)
        open_archives = archives_in_folders or readers.is_archive(source)
    listing = Listing(folder, [], [])
    for found in files:
        opened = open_archives and readers.is_archive(found.uri)
        for file in readers.members(found) if opened else [found]:
            if not (opened and is_skipped(file.uri[len(found.uri) + 1 :], is_hidden)):
                (listing.images if is_image_name(file.uri) else listing.others).append(file)
    return listing


def _matching(source: str) -> tuple[str, list[File]]:
    if not (wildcard := re.search(r"[*?\[]", source)):
        return source, []
    cut = source.rfind("/", 0, wildcard.start())
    folder, pattern = source[:cut], checked_pattern(source[cut + 1 :])
    # The spec's own folder may hold brackets, like "shoot [2026]".
    while "/" in pattern and next(storage.walk(f"{folder}/{pattern.partition('/')[0]}"), None):
        name, _, pattern = pattern.partition("/")
        folder = f"{folder}/{name}"
    # Only a whole name of two stars stands for any folders.
    parts = (part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.split("/"))
    matches = re.compile(glob_translate("/".join(parts))).match
    files = storage.walk(folder, is_hidden)
    return folder, [file for file in files if matches(file.uri[len(folder) + 1 :])]
