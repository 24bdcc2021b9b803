"""Stars as a file beside the gallery, so that they travel with the folder.

A page that is opened from disk can read no data file, but it can read a style sheet. So the file
is one CSS property, which lists each picture's id, whether it is starred, and since when.
"""

import os
import re
from pathlib import Path

from stylegrid_manifests import storage
from stylegrid_manifests.root import Root

PATH = "gallery/stars.css"
Stars = dict[str, tuple[int, int]]  # by id: the time in milliseconds, then 1 if it is starred


def parsed(text: bytes) -> Stars:
    found = re.findall(rb"([0-9a-f]{20}):([01]):(\d{1,15})", text)
    return {id_.decode(): (int(time), int(starred)) for id_, starred, time in found}


def as_css(*sources: Stars) -> bytes:
    """The latest change of each star wins."""
    merged: Stars = {}
    for id_, change in (item for stars in sources for item in stars.items()):
        merged[id_] = max(change, merged.get(id_, change))
    listed = " ".join(f"{id_}:{starred}:{time}" for id_, (time, starred) in sorted(merged.items()))
    return f':root {{ --stars: "{listed}"; }}\n'.encode()


class StarFiles:
    """A root's stars. If the root cannot be written, they are kept in the user's home."""

    def __init__(self, root: Root, identity: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        self.uris = (
            f"{root.uri}/{PATH}",
            os.path.abspath(f"{state}/stylegrid/stars/{identity}.css"),
        )

    def read(self) -> bytes:
        return as_css(*(parsed(storage.read(uri)) for uri in self.uris if storage.find(uri)))

    def add(self, changes: Stars) -> bool:
        """False if they went to the user's home."""
        try:
            _merge(self.uris[0], changes)
        except OSError:
            _merge(self.uris[1], changes)
            return False
        return True


def _merge(uri: str, changes: Stars) -> None:
    if not storage.find(uri):
        storage.create(uri, as_css(), uri.rpartition("/")[0])
    storage.update(uri, lambda data: as_css(parsed(data), changes))
