"""Input files with their digests."""

import heapq
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers, sources
from stylegrid.io.locations import refusing
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.files import Input, md5
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from stylegrid_manifests.storage import File

INPUT_COLUMNS = {
    "content": "content_digest",
    "styles": "style_digests",
    "mask": "mask_digest",
    "outside": "outside_digest",
    "style_mask": "style_mask_digest",
    "start_picture": "start_picture_digest",
    "sidecars": "sidecar_digests",
}
LARGEST_FILES_KEPT = 3


class Inputs:
    """Finds a job's inputs. A file is read only if the root has not seen it unchanged."""

    def __init__(self, root: Root) -> None:
        self.root = root
        with refusing("output", root.uri):
            known = root.digests()
        self._known_keys, self._known_digests = _keys(known["uri"], known["stamp"]), known["digest"]
        self._learnt: list[pa.Table] = []
        self.largest: list[File] = []

    def listings(
        self, place: str, locations: Sequence[str], open_shards: bool = True
    ) -> Iterable[sources.Listing]:
        for source in sorted(set(locations)):
            listing = sources.expand(place, source, open_shards=open_shards)
            self._refuse_nesting(place, source, listing.folder)
            yield listing

    def of(self, place: str, folder: str, files: Sequence[File]) -> list[Input]:
        with refusing(place, folder):
            digests = self._digests(files)
        if place == "content":
            self._note_largest(files)
        release_arrow_memory()
        start = len(folder) + 1
        return [Input(f.uri, f.uri[start:], d) for f, d in zip(files, digests, strict=True)]

    def digests_of(
        self, place: str, uris: Iterable[str], known: Iterable[Input] = ()
    ) -> dict[str, str]:
        """Of files named one by one. One that is not there has none.

        An object whose ETag is the digest that `known` gives it keeps that digest.
        """

        def look_up(uri: str) -> File | None:
            with refusing(place, uri):
                return readers.find(uri)

        files = list(filter(None, in_threads(look_up, sorted(set(uris)))))
        same = {(file.uri, file.digest) for file in known}
        self._note_largest(files)
        found = {file.uri: file.stamp for file in files if (file.uri, file.stamp) in same}
        files = [file for file in files if file.uri not in found]
        return found | dict(zip((file.uri for file in files), self._digests(files), strict=True))

    def changed(self, files: Iterable[Input]) -> set[str]:
        """The URIs of those that have gone, or hold other bytes now."""
        files = set(files)
        now = self.digests_of("root", (file.uri for file in files), known=files)
        return {file.uri for file in files if now.get(file.uri) != file.digest}

    def _note_largest(self, files: Sequence[File]) -> None:
        self.largest = heapq.nlargest(
            LARGEST_FILES_KEPT, [*self.largest, *files], lambda file: file.size
        )

    def remember(self) -> None:
        for table in self._learnt:
            self.root.record_digests(table)
        self._learnt.clear()

    def _refuse_nesting(self, place: str, source: str, folder: str) -> None:
        if re.search(r"}\.(tar|tar\.gz|tgz|parquet)$", source) or storage.find(source):
            return  # these name files
        output, base = (_real(uri) + "/" for uri in (self.root.uri, folder))
        pattern = source[len(folder) + 1 :] or "**"
        depth = output[len(base) :].count("/")
        if output.startswith(base) and ("**" in pattern or pattern.count("/") > depth):
            raise Refused(
                f"output: {self.root.uri} lies inside the {place} {source}, so a second run "
                "would read the first one's pictures. Choose a folder outside it."
            )

    def _digests(self, files: Sequence[File]) -> list[str]:
        if not files:
            return []
        try:
            uris = pa.array((file.uri for file in files), pa.string(), size=len(files))
        except UnicodeEncodeError as error:
            raise Refused(f"The name {error.object!a} is not UTF-8. Rename the file.") from None
        stamps = pa.array([file.stamp for file in files], pa.string())
        known = self._known_digests.take(pc.index_in(_keys(uris, stamps), self._known_keys))
        if any(file.uri.startswith("s3://") for file in files):
            known = pc.coalesce(known, self._trusted_etags(files, uris, stamps))
        digests = known.to_pylist()

        unread = [index for index, digest in enumerate(digests) if digest is None]
        fresh = in_threads(md5_of, [files[index].uri for index in unread])
        for index, digest in zip(unread, fresh, strict=True):
            digests[index] = digest
        if unread:
            table = pa.table(
                {"uri": uris.take(unread), "stamp": stamps.take(unread), "digest": fresh}
            )
            self._learnt.append(table.filter(pc.not_equal(table["digest"], "")))
        return digests

    def _trusted_etags(self, files: Sequence[File], uris: pa.Array, stamps: pa.Array) -> pa.Array:
        """Null where the object must be read, since equal bytes can have different ETags.

        An ETag stands for the bytes if the manifest already knows the object by it, or if the
        object is new and its ETag has the form of an MD5.
        """
        recorded_uris, recorded = self._recorded
        kept = pc.is_in(_keys(uris, stamps), _keys(recorded_uris, recorded))
        plain = pa.array([_has_plain_etag(file) for file in files])
        new = pc.and_not(plain, pc.is_in(uris, recorded_uris))
        return pc.if_else(pc.or_(kept, new), stamps, None)

    @cached_property
    def _recorded(self) -> tuple[pa.Array, pa.Array]:
        rows = self.root.manifest.read([*INPUT_COLUMNS, *INPUT_COLUMNS.values()], of_shards=False)
        return flattened(rows, INPUT_COLUMNS), flattened(rows, INPUT_COLUMNS.values())


def flattened(rows: pa.Table, names: Iterable[str]) -> pa.Array:
    """The values of these columns in one array, without nulls."""
    columns = (rows[name].combine_chunks() for name in names)
    return pa.concat_arrays(
        [(x.flatten() if pa.types.is_list(x.type) else x).drop_null() for x in columns]
    )


def _has_plain_etag(file: File) -> bool:
    is_object = file.uri.startswith("s3://") and not readers.name_in_archive(file.uri)
    return is_object and bool(re.fullmatch(r"[0-9a-f]{32}", file.stamp))


def release_arrow_memory() -> None:
    """Arrow keeps what it has freed, where the million Python objects made next cannot use it."""
    pa.default_memory_pool().release_unused()


def _keys(uris: pa.Array, stamps: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(uris, stamps, "\0")


def md5_of(uri: str) -> str:
    """Empty if the file cannot be read."""
    try:
        if readers.name_in_archive(uri):
            return md5(readers.read(uri))
        with storage.open_seekable(uri) as file:
            return storage.digest(file, "md5")
    except storage.Unavailable:
        raise
    except (OSError, BadInput):
        return ""


def _real(uri: str) -> str:
    return uri if storage.is_remote(uri) else os.path.realpath(uri).rstrip("/")
