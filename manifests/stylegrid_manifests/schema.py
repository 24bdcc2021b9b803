"""The tables in an output root."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from stylegrid_manifests.errors import Damaged, Incompatible
from stylegrid_manifests.storage import Unavailable

FORMAT_VERSION = 4
VERSION_KEY = b"stylegrid.format"
# Which weights and defaults a root was begun with. Version 1 of the format implies edition 1.
EDITION_KEY = b"stylegrid.edition"
# The version of the format that a root was begun in. Files before version 4 have only their own.
BEGUN_KEY = b"stylegrid.begun"
# The shards whose rows a manifest file holds, as a JSON list of `ShardRecord`.
SHARDS_KEY = b"stylegrid.shards"
# On the column of a grid axis: the value of the rows that were made before the axis existed.
NEUTRAL_KEY = b"stylegrid.neutral"

_NUMBERS_BY_NAME = pa.map_(pa.string(), pa.float64())
_TIME = pa.timestamp("ms", tz="UTC")


def _versioned(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns, {VERSION_KEY: str(FORMAT_VERSION)})


MANIFEST = _versioned(
    id=pa.string(),
    path=pa.string(),
    content=pa.string(),
    styles=pa.list_(pa.string()),
    method=pa.string(),
    alpha=pa.float64(),
    beta=_NUMBERS_BY_NAME,
    mix=pa.map_(pa.string(), pa.list_(pa.float64())),
    keep_colour=pa.float64(),
    stroke=pa.float64(),
    mask=pa.string(),
    outside=pa.string(),
    width=pa.int32(),
    height=pa.int32(),
    bytes=pa.int64(),
    sha256=pa.string(),
    quality=pa.string(),
    arithmetic=pa.string(),
    content_name=pa.string(),
    content_digest=pa.string(),
    style_digests=pa.list_(pa.string()),
    mask_digest=pa.string(),
    outside_digest=pa.string(),
    look=pa.string(),
    run=pa.string(),
    time=_TIME,
)

# Further columns of the manifest, since version 4. Most rows have nulls in them.
OPTIONAL_COLUMNS = [
    pa.field(name, kind, metadata={NEUTRAL_KEY: "null"})
    for name, kind in {
        "mask_region": pa.string(),
        "style_mask": pa.string(),
        "style_mask_digest": pa.string(),
        "style_mask_region": pa.string(),
        "start_picture": pa.string(),
        "start_picture_digest": pa.string(),
        "content_class": pa.string(),
        "style_class": pa.string(),
        "sidecars": pa.list_(pa.string()),
        "sidecar_digests": pa.list_(pa.string()),
        "packed_cls": pa.int32(),
    }.items()
]

# A row without an id is a style that cannot be used, and that draws pass over.
FAILURES = _versioned(
    id=pa.string(),
    path=pa.string(),
    reason=pa.string(),
    digest=pa.string(),
    content=pa.string(),
    styles=pa.list_(pa.string()),
    run=pa.string(),
    time=_TIME,
)

DIGESTS = _versioned(uri=pa.string(), stamp=pa.string(), digest=pa.string())

# `sha256` is that of the file which was scored. The scores are null if an input was not to be had.
SCORES = _versioned(
    id=pa.string(),
    sha256=pa.string(),
    style_reached=pa.float32(),
    subject_kept=pa.float32(),
    embedding=pa.list_(pa.float32()),
)

# Files that a mirror carries over unchanged. A row without a source retires its path.
COPIES = _versioned(path=pa.string(), source=pa.string(), digest=pa.string())


class ShardRecord(NamedTuple):
    """A finished shard. It is committed in the same file as its pictures' rows."""

    id: str  # a digest of the path, which a failure of the whole shard has too
    path: str
    key: str  # a digest of the settings and the styles
    source: str  # the input shard, or the folder of the files that were packed
    source_size: int
    source_stamp: str
    bytes: int
    sha256: str
    pictures: int
    failures: list[dict[str, Any]]  # rows of FAILURES, without the run and the time
    retry: bool  # whether another run might mend one of the failures
    run: str
    look: str
    source_digest: str = ""  # the input shard's MD5, or else the stamp; empty before version 4

    @property
    def is_packed(self) -> bool:
        return not self.source_size


def shards_in(schema: pa.Schema) -> list[ShardRecord]:
    return [ShardRecord(**one) for one in json.loads((schema.metadata or {}).get(SHARDS_KEY, "[]"))]


def with_shards(table: pa.Table, shards: Sequence[ShardRecord]) -> pa.Table:
    metadata = {
        key: value for key, value in (table.schema.metadata or {}).items() if key != SHARDS_KEY
    }
    if shards:
        metadata[SHARDS_KEY] = json.dumps([shard._asdict() for shard in shards])
    return table.replace_schema_metadata(metadata)


def axis_column(name: str, neutral: float) -> pa.Field:
    return pa.field(name, pa.scalar(neutral).type, metadata={NEUTRAL_KEY: json.dumps(neutral)})


def with_columns(table: pa.Table, columns: Sequence[pa.Field]) -> pa.Table:
    """Adds those that the table lacks: an axis at its neutral value, any other as nulls."""
    for field in columns:
        neutral = (field.metadata or {}).get(NEUTRAL_KEY)
        if field.name in table.column_names:
            if neutral is None or NEUTRAL_KEY in (table.field(field.name).metadata or {}):
                continue
            # A pair list had a column of this name before the axis did.
            table = table.rename_columns({field.name: f"pair_{field.name}"})
        value = pa.scalar(None if neutral is None else json.loads(neutral), field.type)
        table = table.append_column(field, pa.repeat(value, len(table)))
    return table


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def from_parquet(uri: str, data: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    """Columns that the file lacks are left out."""
    with opened(uri, pa.BufferReader(data)) as file:
        return file.read(columns)


@contextlib.contextmanager
def opened(uri: str, source: IO[bytes]) -> Iterator[pq.ParquetFile]:
    try:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        version = int((file.schema_arrow.metadata or {})[VERSION_KEY])
        if version > FORMAT_VERSION:
            raise Incompatible(f"{uri} was written by a newer stylegrid. Upgrade to open it.")
        yield file
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        if isinstance(error, Unavailable | PermissionError):
            raise
        raise Damaged(
            f"{uri} is damaged, or stylegrid did not write it. Move it away and run the spec "
            "again: finished pictures get their rows back."
        ) from None
