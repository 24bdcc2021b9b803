"""Tar files, and WebDataset's samples in them: adjacent members whose names agree up to a dot."""

import copy
import io
import itertools
import tarfile
import threading
from collections.abc import Iterator
from typing import IO

from stylegrid.io.formats import is_hidden, is_image_name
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
    return entry.isfile() or entry.islnk()


def _data(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if entry.size > MAX_MEMBER_BYTES:
        raise tarfile.ReadError(f"{entry.name} is over the limit of 2 GiB")
    member = archive.extractfile(entry) if _has_data(entry) else None
    return member.read() if member else b""


def key_of(name: str) -> str:
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


class TarReader:
    def __init__(self, uri: str) -> None:
        file = storage.open_seekable(uri)
        self._archive, self._lock = tarfile.TarFile(fileobj=file), threading.Lock()
        self._files = {_name(i): i for i in _entries(self._archive, file) if _has_data(i)}

    def members(self) -> dict[str, int]:
        return {name: member.size for name, member in self._files.items()}

    def read(self, name: str) -> bytes:
        with self._lock:  # all members share the archive's position
            return _data(self._archive, self._files[name])


def batches(uri: str) -> Iterator[Batch]:
    with storage.open_seekable(uri) as raw:
        file = io.BufferedReader(raw, BLOCK_BYTES)  # type: ignore[type-var]
        archive = tarfile.TarFile(fileobj=file)

        def member(entry: tarfile.TarInfo) -> Member:
            name = _name(entry)
            hidden = is_skipped(name.replace("../", ""), is_hidden)
            is_image = _has_data(entry) and is_image_name(name) and not hidden
            return Member(name, _data(archive, entry), is_image, entry)

        samples, size = list[Sample](), 0
        for _, entries in itertools.groupby(_entries(archive, file), lambda x: key_of(_name(x))):
            samples.append(list(map(member, entries)))
            size += sum(len(one.data) for one in samples[-1])
            if len(samples) == BATCH_SAMPLES or size > BATCH_BYTES:
                yield Batch(samples)
                samples, size = [], 0
        if samples:
            yield Batch(samples)


class TarWriter:
    """The same samples give the same bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = tarfile.TarFile(fileobj=file, mode="w")

    def write(self, batch: Batch, samples: dict[int, Sample]) -> list[str]:
        members = [member for sample in samples.values() for member in sample]
        for name, data, _, entry in members:
            entry = copy.copy(entry) if entry else tarfile.TarInfo(name)
            entry.name, entry.pax_headers = entry.name.removesuffix(_name(entry)) + name, {}
            if _has_data(entry):
                entry.type, entry.linkname, entry.size = tarfile.REGTYPE, "", len(data)
            self._archive.addfile(entry, io.BytesIO(data))
        return [member.name for member in members]

    def close(self) -> None:
        self._archive.close()
