"""Finding a manifest's inputs among a reader's own copies, by name and by digest."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa

from stylegrid.errors import Refused
from stylegrid.plan.inputs.digests import INPUT_COLUMNS, Inputs, flattened
from stylegrid.plan.inputs.files import CHANGED, MISSING, Input
from stylegrid_manifests.storage import File

KEY_OF_COLUMN = {"styles": "style", "outside": "style", "mask": "mask", "style_mask": "mask"}


class OwnCopies:
    def __init__(
        self,
        finder: Inputs,
        content: Sequence[str],
        style: Sequence[str],
        mask: Sequence[str],
        open_shards: bool,
    ) -> None:
        self.finder, self.unfound = finder, dict[str, str]()
        self._places: dict[str, str] = {}  # by where each input was
        self._folders: dict[str, str] = {}  # the first of each key
        self._found: dict[str, bool] = {}  # whether any input of each key is here
        self._by_base: dict[str, list[File]] = defaultdict(list)
        self._by_digest: dict[str, dict[str, str]] = {}  # for each base name that has been hashed
        for key, locations in (("content", content), ("style", style), ("mask", mask)):
            for listing in finder.listings(key, locations, open_shards or key != "content"):
                self._folders.setdefault(key, listing.folder)
                for file in (*listing.images, *listing.others, *listing.shards):
                    self._by_base[posixpath.basename(file.uri)].append(file)

    def find(self, uri: str) -> str:
        """One that is not here gets the place where it was expected. A folder is the contents'."""
        return self._places.get(uri, self._folders["content"])

    def look_for_inputs(self, rows: pa.Table, shards: Sequence[str]) -> None:
        """Of the rows of one manifest file. What lies in these `shards` is found with them."""
        inside = tuple(f"{shard}/" for shard in shards)
        for column, digests in INPUT_COLUMNS.items():
            key = KEY_OF_COLUMN.get(column, "content")
            uris = flattened(rows, [column]).to_pylist()
            names = rows["content_name"].to_pylist() if column == "content" else [""] * len(uris)
            files = map(Input, uris, names, flattened(rows, [digests]).to_pylist())
            self.look_for(key, (file for file in files if not file.uri.startswith(inside)))

    def look_for(self, key: str, files: Iterable[Input]) -> None:
        wanted = {file.uri: file for file in files if file.uri not in self._places}
        bases = set(map(posixpath.basename, wanted)).difference(self._by_digest)
        self._by_digest |= {base: {} for base in bases}
        unread = [file for base in bases for file in self._by_base.get(base, ())]
        for file in self.finder.of(key, "", unread):
            self._by_digest[posixpath.basename(file.uri)][file.digest] = file.uri
        for uri, file in wanted.items():
            same = self._by_digest[posixpath.basename(uri)].get(file.digest)
            self._places[uri] = same or self._by_name(key, file.name or posixpath.basename(uri))
            self._found[key] = self._found.get(key, False) or bool(same)
            if not same:
                self.unfound.setdefault(self._places[uri], CHANGED)

    def look_for_shards(self, shards: Iterable[tuple[str, str]]) -> None:
        """Each with its name. The worker that reads one checks its digest."""
        for uri, name in shards:
            self._places[uri] = place = self._by_name("content", name)
            self._found["content"] = self._found.get("content", False) or place not in self.unfound

    def _by_name(self, key: str, name: str) -> str:
        same = (x.uri for x in self._by_base.get(posixpath.basename(name), ()))
        if place := min((uri for uri in same if uri.endswith(f"/{name}")), key=len, default=None):
            return place
        place = f"{self._folders.get(key, self._folders['content'])}/{name}"
        self.unfound[place] = MISSING
        return place

    def require_some(self) -> None:
        for key, found in self._found.items():
            if not found:
                raise Refused(
                    f"{key}: none of the root's {key}s is among these files with the same name "
                    f"and bytes. Name the folder that holds them with --{key}."
                )
