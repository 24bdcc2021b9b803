"""Input files with their digests."""

import hashlib
import os
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.errors import Refused, Unreachable
from stylegrid.io import sources
from stylegrid.io.threads import in_threads
from stylegrid.plan.tasks import Input
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root


class Inputs:
    """Finds a job's inputs. A file on disk is read only if the root has not seen it unchanged."""

    def __init__(self, root: Root) -> None:
        self.root = root
        with sources.refusing("output", root.uri):
            # One impatient look, so that a wrong address is refused instead of waited for.
            next(storage.walk(f"{root.uri}/manifest"), None)
            known = root.digests()
        self._known_keys, self._known_digests = _keys(known["uri"], known["stamp"]), known["digest"]
        self._learnt: list[pa.Table] = []

    def matching(
        self,
        place: str,
        locations: Sequence[str],
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> list[Input]:
        """Sorted by name, so that nothing depends on the order of a spec or a listing."""
        found: list[Input] = []
        for source in sorted(set(locations)):
            folder, files = sources.expand(place, source)
            self._refuse_nesting(place, source, folder)
            start = len(folder) + 1
            if include:
                files = [file for file in files if sources.selected(file.uri[start:], include)]
            if exclude:
                files = [file for file in files if not sources.selected(file.uri[start:], exclude)]
            digests = self._digests(files)
            release_arrow_memory()
            found += (Input(f.uri, f.uri[start:], d) for f, d in zip(files, digests, strict=True))
        if locations and not found:
            raise Refused(f"{place}: include and exclude leave no image. Loosen them.")
        if len(locations) > 1:
            found = list({file.uri: file for file in reversed(found)}.values())
        found.sort(key=lambda file: file.name)
        return found

    def digests_of(self, place: str, uris: Iterable[str]) -> dict[str, str]:
        """Of files named one by one. A file that is not there has none."""

        def look_up(some: Sequence[str]) -> list[storage.File]:
            with sources.refusing(place, some[0]):
                return [file for uri in some if (file := storage.find(uri))]

        files = in_threads(look_up, sorted(set(uris)))
        return dict(zip((file.uri for file in files), self._digests(files), strict=True))

    def remember(self) -> None:
        for table in self._learnt:
            self.root.record_digests(table)
        self._learnt.clear()

    def _refuse_nesting(self, place: str, source: str, folder: str) -> None:
        output, base = (_real(uri) + "/" for uri in (self.root.uri, folder))
        pattern = source[len(folder) + 1 :] or "**"
        depth = output[len(base) :].count("/")
        if output.startswith(base) and ("**" in pattern or pattern.count("/") > depth):
            raise Refused(
                f"output: {self.root.uri} lies inside the {place} {source}, so a second run "
                "would read the first one's pictures. Choose a folder outside it."
            )

    def _digests(self, files: Sequence[storage.File]) -> list[str]:
        if not files:
            return []
        pictures = f"{self.root.uri}/images/"
        if inside := next((file for file in files if file.uri.startswith(pictures)), None):
            raise Refused(f"output: the input {inside.uri} lies inside it. Choose another output.")
        try:
            uris = pa.array((file.uri for file in files), pa.string(), size=len(files))
        except UnicodeEncodeError as error:
            raise Refused(f"The name {error.object!a} is not UTF-8. Rename the file.") from None
        stamps = pa.array([file.stamp for file in files], pa.string())
        known = self._known_digests.take(pc.index_in(_keys(uris, stamps), self._known_keys))
        digests = pc.if_else(pc.starts_with(uris, "s3://"), stamps, known).to_pylist()

        unread = [index for index, digest in enumerate(digests) if digest is None]
        fresh = in_threads(lambda some: [_md5(files[index].uri) for index in some], unread)
        for index, digest in zip(unread, fresh, strict=True):
            digests[index] = digest
        if unread:
            table = pa.table(
                {"uri": uris.take(unread), "stamp": stamps.take(unread), "digest": fresh}
            )
            self._learnt.append(table.filter(pc.not_equal(table["digest"], "")))
        return digests


def read_unchanged(file: Input) -> bytes:
    """The bytes that the plan's ids were made from."""
    try:
        data = storage.with_retries(storage.read, file.uri)
    except FileNotFoundError:
        raise Unreachable(file.uri, "the file is not there") from None
    except storage.Unavailable:
        raise
    except OSError as error:
        raise Unreachable(
            file.uri, f"the file cannot be read: {error.strerror or 'access denied'}"
        ) from None
    if hashlib.md5(data, usedforsecurity=False).hexdigest() != file.digest:
        # The ETag of an encrypted or multipart object is no MD5.
        now = storage.with_retries(storage.find, file.uri)
        if now is None or now.stamp != file.digest:
            raise Unreachable(file.uri, "the file changed during the run")
    return data


def release_arrow_memory() -> None:
    """Arrow keeps what it has freed, where the million Python objects made next cannot use it."""
    pa.default_memory_pool().release_unused()


def _keys(uris: pa.Array, stamps: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(uris, stamps, "\0")


def _md5(path: str) -> str:
    total = hashlib.md5(usedforsecurity=False)
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(2**16):
                total.update(block)
    except OSError:
        return ""
    return total.hexdigest()


def _real(uri: str) -> str:
    return uri if storage.is_remote(uri) else os.path.realpath(uri).rstrip("/")
