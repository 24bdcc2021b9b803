"""Tar files, and WebDataset's samples in them: adjacent members whose names agree up to a dot."""

import copy
import functools
import gzip
import io
import itertools
import posixpath
import shutil
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

from stylegrid.errors import BadInput
from stylegrid.io import images, sidecars
from stylegrid.io.formats import is_gzipped_tar, is_hidden, is_image_name, suffix
from stylegrid.io.samples import BATCH_BYTES, BATCH_SAMPLES, MAX_MEMBER_BYTES, Batch, Member, Sample
from stylegrid_manifests import storage
from stylegrid_manifests.storage.store import BLOCK_BYTES, is_skipped


def _entries(archive: tarfile.TarFile, file: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    yield from archive
    # tarfile takes a damaged or missing header for the end.
    file.seek(archive.offset)
    if file.read(tarfile.BLOCKSIZE) != tarfile.NUL * tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it has no end")


def _name(entry: tarfile.TarInfo) -> str:
    return entry.name.removeprefix("./")


def _has_data(entry: tarfile.TarInfo) -> bool:
    return not (entry.isdir() or entry.issym() or entry.isdev())


def _data(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if not 0 <= entry.size <= MAX_MEMBER_BYTES:
        raise tarfile.ReadError(f"{entry.name} is over the limit of 2 GiB")
    member = archive.extractfile(entry) if _has_data(entry) else None
    return member.read() if member else b""


def _is_image(name: str, data: bytes) -> bool:
    """By its bytes too. A hidden name alone says nothing, since macOS's ._a.jpg holds no image."""
    return (is_image_name(name) and not is_skipped(name, is_hidden)) or all(images.size_of(data))


def key_of(name: str) -> str:
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


class TarReader:
    def __init__(self, uri: str) -> None:
        file = storage.open_seekable(uri)
        if is_gzipped_tar(uri):  # in which each step back would read from the start again
            with file as packed:
                file = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(gzip.open(packed), file, BLOCK_BYTES)  # noqa: SIM115
            file.seek(0)
        self._archive, self._lock = tarfile.TarFile(fileobj=file), threading.Lock()
        self._files, self._by_offset = dict[str, tarfile.TarInfo](), dict[int, tarfile.TarInfo]()
        # tarfile would search all the members for each hard link.
        targets: dict[str, tarfile.TarInfo] = {}
        for entry in filter(_has_data, _entries(self._archive, file)):
            target = targets.get(posixpath.normpath(entry.linkname)) if entry.islnk() else entry
            if target is None:
                raise BadInput(uri, f"the hard link {entry.name} has no target; pack it again")
            targets[posixpath.normpath(entry.name)] = target
            self._files[_name(entry)] = self._by_offset[entry.offset] = target

    def members(self) -> dict[str, int]:
        return {name: member.size for name, member in self._files.items()}

    def read(self, name: str) -> bytes:
        return self.read_at(self._files[name].offset)

    def read_at(self, offset: int) -> bytes:
        with self._lock:  # all members share the archive's position
            return _data(self._archive, self._by_offset[offset])


def batches(uri: str) -> Iterator[Batch]:
    with storage.open_seekable(uri) as raw:
        file: Any = io.BufferedReader(raw, BLOCK_BYTES)
        file = gzip.GzipFile(fileobj=file) if is_gzipped_tar(uri) else file
        archive, links = tarfile.TarFile(fileobj=file), functools.cache(lambda: TarReader(uri))

        def member(entry: tarfile.TarInfo) -> Member:
            data = links().read_at(entry.offset) if entry.islnk() else _data(archive, entry)
            name = _name(entry)
            return Member(name, data, _has_data(entry) and _is_image(name, data), entry)

        samples, size = list[Sample](), 0
        for _, entries in itertools.groupby(_entries(archive, file), lambda x: key_of(_name(x))):
            samples.append(list(map(member, entries)))
            size += sum(len(one.data) for one in samples[-1])
            if len(samples) == BATCH_SAMPLES or size > BATCH_BYTES:
                yield Batch(samples)
                samples, size = [], 0
        while is_gzipped_tar(uri) and file.read(BLOCK_BYTES):  # its checksum comes last
            pass
        if samples:
            yield Batch(samples)


class TarWriter:
    """The same samples give the same bytes."""

    def __init__(self, file: IO[bytes], gzipped: bool = False) -> None:
        self._gzip = gzip.GzipFile("", "wb", 1, file, mtime=0) if gzipped else None
        self._archive = tarfile.TarFile(fileobj=self._gzip or file, mode="w")

    def write(self, batch: Batch, samples: dict[int, Sample]) -> list[str]:
        for place, sample in samples.items():
            changes = sidecars.changes_between(batch.samples[place], sample)
            for name, data, _, entry in sample:
                data = sidecars.correct_json(data, changes) if suffix(name) == "json" else data
                entry = copy.copy(entry) if entry else tarfile.TarInfo(name)
                entry.name, entry.pax_headers = entry.name.removesuffix(_name(entry)) + name, {}
                entry.size = len(data)
                if _has_data(entry):
                    entry.type, entry.linkname = tarfile.REGTYPE, ""
                self._archive.addfile(entry, io.BytesIO(data))
        return [member.name for sample in samples.values() for member in sample]

    def close(self) -> None:
        self._archive.close()
        if self._gzip:
            self._gzip.close()
