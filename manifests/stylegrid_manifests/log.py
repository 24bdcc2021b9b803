"""The manifest: numbered Parquet files, each created only if absent.

A writer creates file N only after it has read files 0 to N-1 and dropped their ids from its rows.
So a plain glob holds each id once, after any crash and with any number of writers.

The rows of a shard are committed together, and only the shard's own record is kept in memory.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid_manifests import storage
from stylegrid_manifests.errors import Incompatible
from stylegrid_manifests.schema import (
    BEGUN_KEY,
    EDITION_KEY,
    FORMAT_VERSION,
    MANIFEST,
    VERSION_KEY,
    ShardRecord,
    from_parquet,
    opened,
    shards_in,
    to_parquet,
    with_columns,
    with_shards,
)

Row = dict[str, Any]
Columns = Sequence[str] | None
FILES_AT_ONCE = 16
# A smaller file is read whole, even if only its metadata is wanted.
SMALL_FILE_BYTES = 2**18


class Beginning(NamedTuple):
    """What a root was begun with, and keeps."""

    edition: int | None  # None if it has not been begun
    version: int  # of the format
    columns: list[str]


def _beginning(first: pa.Schema) -> Beginning:
    notes = first.metadata
    version = int(notes.get(BEGUN_KEY, notes[VERSION_KEY]))
    return Beginning(int(notes.get(EDITION_KEY, 1)), version, first.names)


class Manifest:
    """`axes` are further columns, such as the grid's. Older files are read as if they had them."""

    def __init__(self, root: str, axes: Sequence[pa.Field] = ()) -> None:
        self.root, self.axes = root, axes
        self.schema = pa.schema([*MANIFEST, *axes], MANIFEST.metadata)
        self.ids: set[str] = set()  # of the pictures that are files of their own, and of shards
        self.shards: dict[str, ShardRecord] = {}  # by path
        self._holders: dict[str, int] = {}  # the file that holds each shard's rows
        self._next = 0

    def _uri(self, number: int) -> str:
        return f"{self.root}/manifest/{number:08d}.parquet"

    def _sizes(self) -> dict[int, int]:
        """Of the files, by their numbers and in order."""
        files = ((x.uri.rpartition("/")[2], x.size) for x in storage.walk(f"{self.root}/manifest"))
        return {int(x[:8]): size for x, size in sorted(files) if re.fullmatch(r"\d{8}\.parquet", x)}

    def _table(self, number: int, columns: Columns) -> pa.Table:
        return from_parquet(self._uri(number), storage.read(self._uri(number)), columns)

    def _files(
        self, columns: Columns, start: int = 0, of_shards: bool = True
    ) -> Iterator[tuple[int, pa.Table]]:
        """Without `of_shards`, a file of shards gives its metadata and no rows."""
        sizes = self._sizes()
        numbers = [number for number in sizes if number >= start]

        def read(number: int) -> pa.Table:
            if not of_shards and sizes[number] > SMALL_FILE_BYTES:
                uri = self._uri(number)
                with storage.open_seekable(uri) as source, opened(uri, source) as file:
                    if shards_in(file.schema_arrow):
                        return file.schema_arrow.empty_table()
            table = self._table(number, columns)
            return table if of_shards or not shards_in(table.schema) else table.slice(0, 0)

        with ThreadPoolExecutor(FILES_AT_ONCE) as readers:
            for first in range(0, len(numbers), FILES_AT_ONCE):
                some = numbers[first : first + FILES_AT_ONCE]
                yield from zip(some, readers.map(read, some), strict=True)

    def tables(self, columns: Columns = None, of_shards: bool = True) -> Iterator[pa.Table]:
        """One table per file, for a pass in bounded memory."""
        axes = [axis for axis in self.axes if columns is None or axis.name in columns]
        tables = (table for _, table in self._files(columns, 0, of_shards))
        return (with_columns(x, axes) for x in tables if of_shards or not shards_in(x.schema))

    def read(self, columns: Columns = None, of_shards: bool = True) -> pa.Table:
        return self._joined(self.tables(columns, of_shards), columns)

    def with_ids(self, ids: Collection[str], columns: Columns = None) -> pa.Table:
        """Those rows, without ever holding the others."""
        wanted = pa.array(list(ids), pa.string())
        tables = (table.filter(pc.is_in(table["id"], wanted)) for table in self.tables(columns))
        return self._joined(tables, columns)

    def _joined(self, tables: Iterable[pa.Table], columns: Columns) -> pa.Table:
        names = [name for name in columns or self.schema.names if name in self.schema.names]
        empty = self.schema.empty_table().select(names)
        return with_shards(pa.concat_tables(list(tables) or [empty], promote_options="default"), ())

    def rows_of_shard(self, path: str, columns: Columns = None) -> pa.Table:
        """In the shard's own order. `columns` must hold `path`."""
        axes = [axis for axis in self.axes if columns is None or axis.name in columns]
        table = with_columns(self._table(self._holders[path], columns), axes)
        return table.filter(pc.starts_with(table["path"], f"{path}/"))

    def beginning(self) -> Beginning:
        if not (numbers := list(self._sizes())):
            return Beginning(None, FORMAT_VERSION, [])
        return _beginning(self._table(numbers[0], None).schema)

    def catch_up(self) -> None:
        for number, table in self._files(["id"], self._next, of_shards=False):
            self.ids.update(table["id"].to_pylist())
            self._note(shards_in(table.schema), number)
            self._next = number + 1

    def _note(self, shards: Iterable[ShardRecord], number: int) -> None:
        for shard in shards:
            self.ids.add(shard.id)
            self.shards[shard.path], self._holders[shard.path] = shard, number

    def begin(self, edition: int, extra: Sequence[pa.Field] = ()) -> None:
        """Make the root ready for rows with these further columns.

        Plain readers take the first file's columns for those of all. So a new root gets an empty
        first file, and an older one has its files given the columns that they lack.
        """

        def conformed(table: pa.Table, edition: int | None, version: int) -> pa.Table:
            metadata = {**MANIFEST.metadata, EDITION_KEY: str(edition), BEGUN_KEY: str(version)}
            return with_columns(table, [*self.axes, *extra]).replace_schema_metadata(metadata)

        self.catch_up()
        if self._next == 0:
            self._append(conformed(MANIFEST.empty_table(), edition, FORMAT_VERSION))
        numbers = list(self._sizes())
        first = self._table(numbers[0], None)
        begun = _beginning(first.schema)
        self.schema = conformed(first, begun.edition, begun.version).schema
        for field in extra:
            if (known := self.schema.field(field.name).type) != field.type:
                raise Incompatible(
                    f"The column {field.name!r} is {field.type} in the pairs, but {known} in the "
                    f"manifest of {self.root}. Rename the column, or use another output."
                )
        if not self.schema.equals(first.schema, check_metadata=True):
            # The first file goes last, so that a crash leaves the work to be noticed again.
            for number in reversed(numbers):
                self._update(number, lambda table: table)

    def commit(self, rows: Sequence[Row]) -> None:
        while fresh := {row["id"]: row for row in rows if row["id"] not in self.ids}:
            if self._append(pa.Table.from_pylist(list(fresh.values()), self.schema)):
                self.ids.update(fresh)

    def commit_shards(self, finished: Sequence[tuple[ShardRecord, pa.Table]]) -> None:
        """Each with its rows. A shard that the manifest already has is left as it is."""
        while fresh := [pair for pair in finished if pair[0].path not in self.shards]:
            shards, tables = zip(*fresh, strict=True)
            rows = pa.concat_tables(with_columns(table, self.schema) for table in tables)
            rows = rows.select(self.schema.names).cast(self.schema)
            if self._append(with_shards(rows, shards)):
                self._note(shards, self._next - 1)

    def _append(self, table: pa.Table) -> bool:
        """False if another writer came first, whose files have now been read."""
        number = self._next
        if storage.create(self._uri(number), to_parquet(table), f"{self.root}/.staging"):
            self._next += 1
            return True
        self.catch_up()
        if self._next == number:
            raise OSError(f"{self._uri(number)} is there, but a listing does not show it")
        return False

    def retire(self, ids: Collection[str]) -> None:
        """Take out these rows, and the shards that have these ids."""
        self.retire_shards({shard.path for shard in self.shards.values() if shard.id in ids})
        unwanted = pa.array(list(ids), pa.string())
        self._change(ids, lambda table: table.filter(pc.invert(pc.is_in(table["id"], unwanted))))
        self.ids.difference_update(ids)

    def retire_shards(self, paths: Collection[str]) -> None:
        """Take out these shards with their rows."""

        def without(table: pa.Table) -> pa.Table:
            shards = shards_in(table.schema)
            for path in (shard.path for shard in shards if shard.path in paths):
                table = table.filter(pc.invert(pc.starts_with(table["path"], f"{path}/")))
            return with_shards(table, [shard for shard in shards if shard.path not in paths])

        for number in sorted({self._holders[path] for path in paths}):
            self._update(number, without)
        self.ids.difference_update([self.shards.pop(path).id for path in paths])

    def revise(self, changes: Mapping[str, Row]) -> None:
        """Give the rows with these ids some new values."""

        def revised(table: pa.Table) -> pa.Table:
            rows = [row | changes.get(row["id"], {}) for row in table.to_pylist()]
            return pa.Table.from_pylist(rows, table.schema)

        self._change(changes, revised)

    def _change(self, ids: Collection[str], change: Callable[[pa.Table], pa.Table]) -> None:
        wanted = pa.array(list(ids), pa.string())
        for number, table in self._files(["id"], of_shards=False) if ids else ():
            if pc.any(pc.is_in(table["id"], wanted)).as_py():
                self._update(number, change)

    def _update(self, number: int, change: Callable[[pa.Table], pa.Table]) -> None:
        def rewritten(data: bytes) -> bytes:
            table = from_parquet(self._uri(number), data)
            if EDITION_KEY in self.schema.metadata:  # `begin` has settled the columns
                shards = shards_in(table.schema)
                table = with_columns(table, [*self.axes, *self.schema])
                table = with_shards(table.replace_schema_metadata(self.schema.metadata), shards)
            return to_parquet(change(table))

        storage.update(self._uri(number), rewritten)
