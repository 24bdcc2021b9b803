"""Reading a shard from start to end, and writing one like it, in bounded memory."""

from collections.abc import Iterator
from typing import IO

from stylegrid.io import readers, tars
from stylegrid.io.formats import is_gzipped_tar, suffix
from stylegrid.io.samples import Batch, ShardWriter


def is_parquet(uri: str) -> bool:
    return suffix(uri) == "parquet"


def is_shard(uri: str) -> bool:
    return suffix(uri) in ("tar", "parquet") or is_gzipped_tar(uri)


def batches(uri: str) -> Iterator[Batch]:
    from stylegrid.io import parquet  # rendering alone needs no Arrow

    with readers.whole(uri):
        yield from (parquet if is_parquet(uri) else tars).batches(uri)


def writer(uri: str, file: IO[bytes]) -> ShardWriter:
    from stylegrid.io import parquet

    return (
        parquet.ParquetWriter(file)
        if is_parquet(uri)
        else tars.TarWriter(file, is_gzipped_tar(uri))
    )
