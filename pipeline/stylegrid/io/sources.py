"""From the files, folders, archives and patterns that a spec names to the images themselves."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import pathspec
from braceexpand import braceexpand
from fsspec.utils import glob_translate
from pathspec.patterns.gitignore import GitIgnorePatternError

from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers, shards
from stylegrid.io.formats import is_gzipped_tar, is_hidden, is_image_name, suffix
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
    shards: list[File]  # that were left unopened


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


def expand(
    place: str, source: str, archives_in_folders: bool = False, open_shards: bool = True
) -> Listing:
    """A real file or folder wins over reading its name as a pattern, so `a[1].png` is itself.

    A folder's archives are opened if it holds no image of its own, or if the caller asks.
    """
    with refusing(place, source):
        try:
            listing = _listing(source, archives_in_folders, open_shards)
        except (BadInput, ValueError, re.error) as error:
            raise Refused(f"{place}: {error}.") from None
    if not (listing.images or listing.shards):
        raise Refused(
            f"{place}: {source} matches no image. Mend the path; "
            "a relative one starts at the spec's folder."
        )
    return listing


def _listing(source: str, open_archives: bool, open_shards: bool) -> Listing:
    if named := readers.find(source):
        folder, files = source.rpartition("/")[0], [named]
        if not readers.is_archive(source):
            return Listing(folder, files, [], [])
        folder = source if open_shards or not shards.is_shard(source) else folder
    elif files := list(storage.walk(source, is_hidden)):
        folder = source
    else:
        folder, files = _in_braces(source) if "{" in source else _matching(source)
    loose = [file.size for file in files if is_image_name(file.uri)]
    in_shards = sum(file.size for file in files if shards.is_shard(file.uri))
    # A banner beside the shards must not hide them. A tar beside its unpacked images is left.
    open_archives |= not loose or (not open_shards and in_shards > 4 * sum(loose))
    listing = Listing(folder, [], [], [])
    tars = {re.sub(r"\.(tar|tar\.gz|tgz)$", "", x.uri) for x in files if shards.is_shard(x.uri)}
    for file in files:
        # img2dataset puts a table of notes beside each tar.
        if not (open_archives and readers.is_archive(file.uri)) or (
            suffix(file.uri) == "parquet" and file.uri[:-8] in tars
        ):
            (listing.images if is_image_name(file.uri) else listing.others).append(file)
        elif shards.is_shard(file.uri) and not open_shards:
            listing.shards.append(file)
        elif is_gzipped_tar(file.uri):
            raise ValueError(
                f"{file.uri} can be read only in order, as a mirror reads its contents. "
                "Use a zip or a plain tar file"
            )
        else:
            for member in readers.members(file):
                if not is_skipped(member.uri[len(file.uri) + 1 :], is_hidden):
                    is_image = shards.is_parquet(file.uri) or is_image_name(member.uri)
                    (listing.images if is_image else listing.others).append(member)
    return listing


def _in_braces(source: str) -> tuple[str, list[File]]:
    """The files of `train-{000..099}.tar`. Each must be there."""
    # The spec's own folder may hold braces.
    braces = re.search(r"\{[^{}/]*(\.\.|,)[^{}/]*\}", source)
    if not braces or re.search(r"[*?]", source):
        return _matching(source)
    # braceexpand makes the whole of a range before it gives the first name.
    if re.search(r"\{-?(\d+\.\.-?)?0*[1-9]\d{6}", source):
        raise ValueError("a range in braces is over the limit of 999,999")
    folder = source[: source.rfind("/", 0, braces.start())]
    present, files = {file.uri: file for file in storage.walk(folder)}, []
    for name in braceexpand(source[len(folder) :], escape=False):
        if folder + name not in present:
            raise ValueError(f"{folder}{name} is not there. Mend the range, or fetch that file")
        files.append(present[folder + name])
    return folder, list(dict.fromkeys(files))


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
