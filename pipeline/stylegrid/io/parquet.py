"""Parquet files with image columns. A cell is named by its column and row: `image/00000017`."""

import bisect
import contextlib
import itertools
import json
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stylegrid.errors import BadInput
from stylegrid.io import images, sidecars
from stylegrid.io.formats import suffix
from stylegrid.io.samples import BATCH_BYTES, BATCH_SAMPLES, Batch, Member, Sample
from stylegrid_manifests import storage
from stylegrid_manifests.storage.store import BLOCK_BYTES

SNIFFED_CELLS = 16


def _name(column: str, row: int) -> str:
    return f"{column}/{row:08d}"


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _holds_files(kind: pa.DataType) -> bool:
    """Plain bytes, or Hugging Face's struct of bytes and a path."""
    if pa.types.is_struct(kind):
        return any(field.name == "bytes" and _is_binary(field.type) for field in kind)
    return _is_binary(kind)


def _cells(column: pa.Array) -> list[bytes | None]:
    """None for a null. A cell that holds only a path is empty."""
    values = column.to_pylist()
    return [(cell["bytes"] or b"") if isinstance(cell, dict) else cell for cell in values]


def _opened(source: IO[bytes]) -> pq.ParquetFile:
    # With a buffer, a row group of any size is read a page at a time.
    return pq.ParquetFile(source, buffer_size=BLOCK_BYTES, pre_buffer=False)


def _features(schema: pa.Schema) -> dict[str, Any]:
    """Hugging Face's description of each column, where the file has a sound one."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    return {}


def class_columns(schema: pa.Schema) -> list[str]:
    """Those that hold one class for each row."""
    features = _features(schema)
    return [
        field.name
        for field in schema
        if pa.types.is_integer(field.type)
        and (field.name in ("label", "cls") or "ClassLabel" in str(features.get(field.name)))
    ]


def _image_columns(file: pq.ParquetFile) -> list[str]:
    features = _features(file.schema_arrow)
    return [
        field.name
        for field in file.schema_arrow
        if _holds_files(field.type)
        and (
            '"_type": "Image"' in json.dumps(features.get(field.name))
            or _begins_with_images(file, field.name)
        )
    ]


def _nested_columns(batch: pa.RecordBatch, image_columns: list[str]) -> tuple[str, ...]:
    """Those with an image in any other place than the cells that are read as images."""
    found = []
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        if str(column.type).count("binary") > (name in image_columns):
            cells = column.to_pylist()
            if name in image_columns:
                cells = [cell | {"bytes": None} for cell in cells if isinstance(cell, dict)]
            found += [name] * _has_image(cells)
    return tuple(found)


def _has_image(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_image, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes) and all(images.size_of(value))


def _require_bytes(uri: str, name: str, column: pa.Array) -> None:
    if pa.types.is_struct(column.type) and any(
        cell and cell["bytes"] is None and cell.get("path") for cell in column.to_pylist()
    ):
        reason = f"the column {name} holds paths, and not the images' bytes; embed the images"
        raise BadInput(uri, reason)


def _begins_with_images(file: pq.ParquetFile, column: str) -> bool:
    batches = file.iter_batches(SNIFFED_CELLS, columns=[column], use_threads=False)
    cells = (cell for batch in batches for cell in _cells(batch[column]) if cell)
    return any(all(images.size_of(cell)) for cell in itertools.islice(cells, SNIFFED_CELLS))


def rows_with_images(uri: str) -> int:
    """Counts each image column, so it is 0 for a plain table."""
    with storage.open_seekable(uri) as source:
        file = _opened(source)
        return file.metadata.num_rows * len(_image_columns(file))


class ParquetReader:
    def __init__(self, uri: str) -> None:
        self._file, self._lock = _opened(storage.open_seekable(uri)), threading.Lock()
        self._columns, groups = _image_columns(self._file), self._file.metadata
        for batch in itertools.islice(self._file.iter_batches(SNIFFED_CELLS, use_threads=False), 1):
            for name in _nested_columns(batch, self._columns):
                raise BadInput(uri, f"the column {name} nests its images; give each a column")
            for name in self._columns:
                _require_bytes(uri, name, batch[name])
        self._groups = [groups.row_group(index) for index in range(groups.num_row_groups)]
        self._starts = [0, *itertools.accumulate(group.num_rows for group in self._groups)]

    def members(self) -> dict[str, int]:
        """The sizes are the means of their row groups."""
        return {
            _name(column, self._starts[index] + row): group.total_byte_size // group.num_rows
            for column in self._columns
            for index, group in enumerate(self._groups)
            for row in self._rows_with_cells(index, column)
        }

    def _rows_with_cells(self, index: int, column: str) -> Iterable[int]:
        group = self._groups[index]
        chunks = {x.path_in_schema: x for x in map(group.column, range(group.num_columns))}
        own = chunks.get(column) or chunks[f"{column}.bytes"]
        if not (own.statistics and own.statistics.null_count):
            return range(group.num_rows)
        return pc.indices_nonzero(_row_group(self, index, column).is_valid()).to_pylist()

    def read(self, name: str) -> bytes:
        column, _, row = name.rpartition("/")
        group = bisect.bisect(self._starts, int(row)) - 1
        with self._lock:
            cells = _row_group(self, group, column)
        return _cells(cells.slice(int(row) - self._starts[group], 1))[0] or b""


@lru_cache(4)
def _row_group(reader: ParquetReader, index: int, column: str) -> pa.ChunkedArray:
    return reader._file.read_row_group(index, [column])[column]


def batches(uri: str) -> Iterator[Batch]:
    with storage.open_seekable(uri) as source:
        file, first = _opened(source), 0
        columns, rows = _image_columns(file), file.metadata.num_rows
        if not rows:
            yield Batch([], pa.RecordBatch.from_pylist([], file.schema_arrow))
        fitting = BATCH_BYTES * rows // source.seek(0, 2)
        for batch in file.iter_batches(max(1, min(BATCH_SAMPLES, fitting)), use_threads=False):
            samples: list[Sample] = [[] for _ in range(len(batch))]
            for column in columns:
                _require_bytes(uri, column, batch[column])
                for row, cell in enumerate(_cells(batch[column])):
                    if cell is not None:
                        samples[row].append(Member(_name(column, first + row), cell, True))
            described = batch.replace_schema_metadata(file.schema_arrow.metadata)
            yield Batch(samples, described, _nested_columns(batch, columns))
            first += len(batch)


class ParquetWriter:
    """Keeps the other columns and the schema's metadata, which holds the features."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self._writer: pq.ParquetWriter | None = None

    def write(self, batch: Batch, samples: dict[int, Sample]) -> list[str]:
        assert batch.rows is not None
        # Arrow has no `take` for the view types.
        kept = (batch.rows.slice(place, 1) for place in samples)
        rows, names = pa.concat_batches([batch.rows.slice(0, 0), *kept]), []
        columns = {x: rows[x].to_pylist() for x in sidecars.KEYS if x in rows.column_names}
        noted = list(columns)
        for row, (place, sample) in enumerate(samples.items()):
            changes = sidecars.changes_between(batch.samples[place], sample)
            notes = {name: columns[name][row] for name in noted}
            for name, value in sidecars.corrections(notes, changes).items():
                columns[name][row] = value
            for member in sample:
                column = member.name.rpartition("/")[0]
                cells = columns.get(column) or columns.setdefault(column, rows[column].to_pylist())
                cells[row] = _with_bytes(cells[row], member)
                names.append(_name(column, self._count + row))
        arrays = [
            pa.array(columns[x.name], x.type) if x.name in columns else rows[x.name]
            for x in rows.schema
        ]
        self._writer = self._writer or pq.ParquetWriter(self._file, rows.schema)
        if samples:
            self._writer.write_batch(pa.record_batch(arrays, batch.rows.schema))
        self._count += len(samples)
        return names

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _with_bytes(cell: object, member: Member) -> object:
    """A member whose format has changed has a suffix, which the cell's path takes."""
    if not isinstance(cell, dict):
        return member.data
    if (ending := suffix(member.name)) and suffix(cell.get("path") or ""):
        cell["path"] = f"{cell['path'].rpartition('.')[0]}.{ending}"
    return cell | {"bytes": member.data}
