"""An output root: its pictures, its manifest, and the smaller records beside them."""

import contextlib
import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid_manifests import storage
from stylegrid_manifests.errors import Damaged
from stylegrid_manifests.log import Manifest, Row
from stylegrid_manifests.schema import COPIES, DIGESTS, FAILURES, SCORES, from_parquet, to_parquet

# Parquet readers pass over a name that begins with an underscore.
CLASSES, FOLDERS = "manifest/_classes.json", "manifest/_folders.json"


def unique_name() -> str:
    """Sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}"


def is_in_images(path: str) -> bool:
    """A published manifest is a stranger's, so none of its paths may lead out of `images/`."""
    return path.startswith("images/") and "/../" not in f"{path}/"


class Root:
    def __init__(self, uri: str, axes: Sequence[pa.Field] = ()) -> None:
        self.uri, self.manifest = uri, Manifest(uri, axes)

    def create(self, path: str, data: bytes) -> bool:
        return storage.create(f"{self.uri}/{path}", data, f"{self.uri}/.staging")

    def upload(self, path: str, file: IO[bytes]) -> bool:
        return storage.upload(f"{self.uri}/{path}", file, f"{self.uri}/.staging")

    def replace(self, path: str, data: bytes) -> None:
        storage.replace(f"{self.uri}/{path}", data)

    def read(self, path: str) -> bytes:
        return storage.read(f"{self.uri}/{path}")

    def sha256(self, path: str) -> str:
        """Of a file of any size. Empty if it is not there."""
        missing = contextlib.suppress(FileNotFoundError, IsADirectoryError)
        with missing, storage.open_seekable(f"{self.uri}/{path}") as file:
            return storage.digest(file, "sha256")
        return ""

    def has(self, path: str) -> bool:
        return storage.find(f"{self.uri}/{path}") is not None

    def remove(self, path: str) -> None:
        storage.remove(f"{self.uri}/{path}")

    def paths(self, folder: str) -> list[str]:
        """Of every file under a folder, from the root."""
        start = len(self.uri) + 1
        return [uri[start:] for uri in storage.uris(f"{self.uri}/{folder}")]

    def set_aside(self, path: str, batch: str) -> None:
        """Move a file out of the way without losing it."""
        storage.move(f"{self.uri}/{path}", f"{self.uri}/set-aside/{batch}/{path}")

    def require_safe_writes(self) -> None:
        """Some stores ignore the condition on a write, and would overwrite in silence."""
        path = ".staging/conditional-write"
        self.create(path, b"written")
        if self.create(path, unique_name().encode()):
            problem = (
                "this store ignores If-None-Match, so finished work could be overwritten. "
                "Upgrade the store, or write to another"
            )
            raise OSError(errno.ENOTSUP, problem, self.uri)

    def record_run(self, run: str, record: dict[str, Any]) -> None:
        self.replace(f"runs/{run}.json", json.dumps(record, indent=2).encode())

    def runs(self) -> dict[str, dict[str, Any]]:
        """Each run's record, the oldest first. One that cannot be read is left out."""
        records = {}
        for path in sorted(self.paths("runs")):
            if name := re.fullmatch(r"runs/([\w-]+)\.json", path):
                with contextlib.suppress(ValueError):
                    records[name[1]] = json.loads(self.read(path))
        return records

    def record_failures(self, rows: Sequence[Row]) -> None:
        self._append("failures", pa.Table.from_pylist(rows, FAILURES))

    def failures(self) -> pa.Table:
        """The latest failure of each picture that still has no row, and of each unusable style."""
        table = self._gather("failures", FAILURES)
        self.manifest.catch_up()
        shards = self.manifest.shards.values()
        members = [row | {"run": shard.run} for shard in shards for row in shard.failures]
        current = table.filter(pa.array(self._current(table), pa.bool_()))
        return pa.concat_tables([current, pa.Table.from_pylist(members, FAILURES)])

    def prune_failures(self, obsolete: Callable[[pa.Table], list[bool]]) -> None:
        """Drop all others, and those that `obsolete` marks."""

        def wanted(table: pa.Table) -> list[bool]:
            return [a and not b for a, b in zip(self._current(table), obsolete(table), strict=True)]

        self._prune("failures", FAILURES, wanted)

    def _current(self, failures: pa.Table) -> list[bool]:
        if failures:
            self.manifest.catch_up()
        keys = pc.coalesce(failures["id"], failures["path"]).to_pylist()
        latest = {key: index for index, key in enumerate(keys)}
        # A finished shard can still fail later, if its input changes.
        finished = {shard.id: shard.run for shard in self.manifest.shards.values()}
        return [
            latest[key] == index and (key not in self.manifest.ids or run > finished.get(key, run))
            for index, (key, run) in enumerate(zip(keys, failures["run"].to_pylist(), strict=True))
        ]

    def broken_styles(self) -> set[str]:
        """Their digests."""
        table = self._gather("failures", FAILURES)
        return set(table.filter(pc.is_null(table["id"]))["digest"].to_pylist())

    def record_digests(self, table: pa.Table) -> None:
        self._append("digests", table.cast(DIGESTS))

    def digests(self) -> pa.Table:
        """What earlier runs learnt of their inputs, so that they need not be read again."""
        return self._gather("digests", DIGESTS)

    def record_copies(self, rows: Sequence[Row]) -> None:
        self._append("copies", pa.Table.from_pylist(rows, COPIES))

    def copies(self) -> dict[str, Row]:
        """The files that were carried over unchanged, by path."""
        latest = {row["path"]: row for row in self._gather("copies", COPIES).to_pylist()}
        return {path: row for path, row in latest.items() if row["source"] and is_in_images(path)}

    def record_classes(self, names: Sequence[str]) -> None:
        if list(names) != self.classes():
            self.replace(CLASSES, json.dumps(names, indent=0).encode())

    def classes(self) -> list[str]:
        """The folder that each number in the `.cls` of a packed sample stands for."""
        return self._names(CLASSES)

    def make_folders(self, paths: Sequence[str]) -> None:
        """Those of a mirror that hold no picture. They are recorded, since no row shows them."""
        for path in () if storage.is_remote(self.uri) else paths:
            os.makedirs(f"{self.uri}/{path}", exist_ok=True)
        if paths:
            self.replace(FOLDERS, json.dumps(sorted({*self.folders(), *paths}), indent=0).encode())

    def folders(self) -> list[str]:
        return list(filter(is_in_images, self._names(FOLDERS)))

    def _names(self, path: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads(self.read(path))
        return []

    def record_scores(self, rows: Sequence[Row]) -> None:
        self._append("scores", pa.Table.from_pylist(rows, SCORES))

    def scores(self) -> pa.Table:
        return self._gather("scores", SCORES)

    def prune_scores(self, wanted: Callable[[pa.Table], list[bool]]) -> None:
        """Keep the rows that `wanted` marks, each id once, so that a plain glob can be joined."""
        self._prune("scores", SCORES, lambda table: _first_of_each(table["id"], wanted(table)))

    def _prune(self, folder: str, schema: pa.Schema, wanted: Callable[[pa.Table], Any]) -> None:
        files = self._tables(folder)
        table = pa.concat_tables([schema.empty_table(), *files.values()])
        keep, start = pa.array(wanted(table), pa.bool_()), 0
        for path, rows in files.items():
            kept, start = rows.filter(keep.slice(start, len(rows))), start + len(rows)
            if len(kept) < len(rows):
                self.replace(path, to_parquet(kept))

    def _append(self, folder: str, table: pa.Table) -> None:
        if table:
            self.create(f"{folder}/{unique_name()}.parquet", to_parquet(table))

    def _tables(self, folder: str) -> dict[str, pa.Table]:
        """A damaged one is left out: a run finds out again all that these records hold."""
        tables = {}
        for path in sorted(self.paths(folder)):
            if re.fullmatch(rf"{folder}/[\w-]+\.parquet", path):
                with contextlib.suppress(Damaged):
                    tables[path] = from_parquet(f"{self.uri}/{path}", self.read(path))
        return tables

    def _gather(self, folder: str, schema: pa.Schema) -> pa.Table:
        return pa.concat_tables([schema.empty_table(), *self._tables(folder).values()])


def _first_of_each(ids: pa.ChunkedArray, wanted: list[bool]) -> list[bool]:
    first: dict[str, int] = {}
    marked = enumerate(zip(ids.to_pylist(), wanted, strict=True))
    return [keep and first.setdefault(id_, index) == index for index, (id_, keep) in marked]
