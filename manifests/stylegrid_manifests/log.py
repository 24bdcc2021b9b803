"""The manifest: numbered Parquet files, each created only if absent.

A writer creates file N only after it has read files 0 to N-1 and dropped their ids from its rows.
So a plain glob holds each id once, after any crash and with any number of writers.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stylegrid_manifests import storage
from stylegrid_manifests.schema import MANIFEST, Incompatible, open_parquet, to_parquet

Row = dict[str, Any]
FILES_AT_ONCE = 16


class Manifest:
    def __init__(self, root: str) -> None:
        self.root, self.schema = root, MANIFEST
        self.ids: set[str] = set()
        self._next = 0

    def _uri(self, number: int) -> str:
        return f"{self.root}/manifest/{number:08d}.parquet"

    def _open(self, number: int) -> pq.ParquetFile:
        uri = self._uri(number)
        return open_parquet(uri, storage.with_retries(storage.read, uri))

    def _numbers(self) -> list[int]:
        names = (uri.rpartition("/")[2] for uri in storage.uris(f"{self.root}/manifest"))
        return sorted(int(name[:8]) for name in names if re.fullmatch(r"\d{8}\.parquet", name))

    def _files(self, start: int = 0) -> Iterator[tuple[int, pq.ParquetFile]]:
        numbers = [number for number in storage.with_retries(self._numbers) if number >= start]
        with ThreadPoolExecutor(FILES_AT_ONCE) as readers:
            for first in range(0, len(numbers), FILES_AT_ONCE):
                some = numbers[first : first + FILES_AT_ONCE]
                yield from zip(some, readers.map(self._open, some), strict=True)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """One table per file, for a pass in bounded memory."""
        return (file.read(columns) for _, file in self._files())

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return _joined(self.tables(columns), columns)

    def with_ids(self, ids: Collection[str], columns: Sequence[str] | None = None) -> pa.Table:
        """Those rows, without ever holding the others."""
        wanted = pa.array(list(ids), pa.string())
        return _joined((t.filter(pc.is_in(t["id"], wanted)) for t in self.tables(columns)), columns)

    def catch_up(self) -> None:
        for number, file in self._files(self._next):
            self.ids.update(file.read(["id"])["id"].to_pylist())
            self.schema, self._next = file.schema_arrow, number + 1

    def begin(self, extra: Sequence[pa.Field] = ()) -> None:
        """Fix the root's columns with an empty first file, whose schema readers take for all."""
        self.catch_up()
        if self._next == 0:
            self._create(pa.schema([*MANIFEST, *extra], MANIFEST.metadata).empty_table())
            self.catch_up()
        for field in extra:
            known = field.name in self.schema.names and self.schema.field(field.name).type
            if known != field.type:
                raise Incompatible(
                    f"The manifest in {self.root} has no {field.type} column {field.name!r}, and "
                    "its columns are fixed. Drop the column from the pairs, or use another output."
                )

    def commit(self, rows: Sequence[Row]) -> None:
        while fresh := {row["id"]: row for row in rows if row["id"] not in self.ids}:
            if self._create(pa.Table.from_pylist(list(fresh.values()), self.schema)):
                self.ids.update(fresh)
                self._next += 1
            else:
                self.catch_up()

    def _create(self, table: pa.Table) -> bool:
        uri, staging = self._uri(self._next), f"{self.root}/.staging"
        return storage.with_retries(storage.create, uri, to_parquet(table), staging)

    def retire(self, ids: Collection[str]) -> None:
        """Take out the rows of pictures that are gone. The only case in which a file changes."""
        if not ids:
            return
        unwanted = pa.array(list(ids))
        for number, file in self._files():
            if pc.any(pc.is_in(file.read(["id"])["id"], unwanted)).as_py():
                table = self._open(number).read()
                kept = table.filter(pc.invert(pc.is_in(table["id"], unwanted)))
                storage.with_retries(storage.replace, self._uri(number), to_parquet(kept))
        self.ids.difference_update(ids)


def _joined(tables: Iterable[pa.Table], columns: Sequence[str] | None) -> pa.Table:
    return pa.concat_tables(
        list(tables) or [MANIFEST.empty_table().select(columns or MANIFEST.names)]
    )
