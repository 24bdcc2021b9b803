"""The tables in an output root."""

import pyarrow as pa
import pyarrow.parquet as pq

FORMAT_VERSION = 1
VERSION_KEY = b"stylegrid.format"

_NUMBERS_BY_NAME = pa.map_(pa.string(), pa.float64())
_TIME = pa.timestamp("ms", tz="UTC")


class Incompatible(Exception):
    """A root holds something that this program cannot read or extend."""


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
    precision=pa.string(),
    content_name=pa.string(),
    content_digest=pa.string(),
    style_digests=pa.list_(pa.string()),
    mask_digest=pa.string(),
    outside_digest=pa.string(),
    config=pa.string(),
    run=pa.string(),
    time=_TIME,
)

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


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def open_parquet(uri: str, data: bytes) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        version = int((file.schema_arrow.metadata or {})[VERSION_KEY])
    except (pa.ArrowException, OSError, KeyError):
        raise Incompatible(
            f"{uri} is damaged, or stylegrid did not write it. Restore it or use another output."
        ) from None
    if version > FORMAT_VERSION:
        raise Incompatible(f"{uri} was written by a newer stylegrid. Upgrade to open it.")
    return file
