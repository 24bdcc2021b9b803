"""Stars as a file beside the gallery, so that they travel with the folder.

A page that is opened from disk can read no data file, but it can read a style sheet. So the file
is one CSS property, which lists each picture's id, whether it is starred, and since when.
"""

import os
import re
import time
from pathlib import Path

from stylegrid.errors import Refused
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root

PATH = "gallery/stars.css"
MAX_BYTES = 32 * 2**20
Stars = dict[str, tuple[int, int]]  # by id: the time in milliseconds, then 1 if it is starred


def identity(root: Root) -> str:
    """Names a root wherever it is moved, so that the browser finds its stars."""
    return min(root.paths("runs"), default="root").removeprefix("runs/").removesuffix(".json")


def parse(text: bytes) -> Stars:
    found = re.findall(rb"([0-9a-f]{20}):([01]):(\d{1,15})", text)
    return {id_.decode(): (int(when), int(starred)) for id_, starred, when in found}


def starred_ids(stars: Stars) -> set[str]:
    return {id_ for id_, (_, starred) in stars.items() if starred}


def latest(*sources: Stars) -> Stars:
    """The latest change of each star wins."""
    merged: Stars = {}
    for id_, change in (item for stars in sources for item in stars.items()):
        merged[id_] = max(change, merged.get(id_, change))
    return merged


def as_css(stars: Stars) -> bytes:
    listed = " ".join(f"{id_}:{starred}:{when}" for id_, (when, starred) in sorted(stars.items()))
    return f':root {{ --stars: "{listed}"; }}\n'.encode()


class StarFiles:
    """A root's stars. While the root cannot be written, they are kept in the user's home."""

    def __init__(self, root: Root) -> None:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        self.in_root = f"{root.uri}/{PATH}"
        self.in_home = os.path.abspath(f"{state}/stylegrid/stars/{identity(root)}.css")

    def read(self) -> Stars:
        return latest(_read(self.in_root), _read(self.in_home))

    def all_in_root(self) -> bool:
        return self.read() == _read(self.in_root)

    def add(self, changes: Stars) -> None:
        try:
            _merge(self.in_root, latest(_read(self.in_home), changes))
        except OSError:
            _merge(self.in_home, changes)


def merge_received(root: Root, uri: str) -> tuple[list[str], int]:
    """Star what someone else's file stars. Gives those ids, and how many the root does not have.

    Only ids are taken from the file. Its removals would undo other people's stars, and a time in
    the future would make a star that no later change could remove.
    """
    if not (file := storage.find(uri)):
        raise Refused(f"--merge-stars: there is no file at {uri}.")
    if file.size > MAX_BYTES:
        raise Refused(f"--merge-stars: {uri} is over the limit of {MAX_BYTES >> 20} MiB.")
    named = starred_ids(parse(storage.read(uri)))
    if not (ids := sorted(set(root.manifest.with_ids(named, ["id"])["id"].to_pylist()))):
        raise Refused(
            f"--merge-stars: {uri} stars no picture of {root.uri}. "
            "Name the file that Save stars gave, and the root that was exported."
        )
    files = StarFiles(root)
    now, before = time.time_ns() // 10**6, files.read()
    files.add({id_: (max(now, before.get(id_, (0, 0))[0]), 1) for id_ in ids})
    return ids, len(named) - len(ids)


def _read(uri: str) -> Stars:
    return parse(storage.read(uri)) if storage.find(uri) else {}


def _merge(uri: str, changes: Stars) -> None:
    if not storage.find(uri):
        storage.create(uri, as_css({}), uri.rpartition("/")[0])
    storage.update(uri, lambda data: as_css(latest(parse(data), changes)))
