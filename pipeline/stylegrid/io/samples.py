"""The parts of a shard, whether it is a tar or a Parquet file."""

import tarfile
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import pyarrow as pa

# A member past this is no image within our limits, and more likely a decompression bomb.
MAX_MEMBER_BYTES = 2**31
# A shard is held in memory this much at a time.
BATCH_SAMPLES, BATCH_BYTES = 128, 64 * 2**20


class Member(NamedTuple):
    name: str  # within the shard
    data: bytes
    is_image: bool
    entry: tarfile.TarInfo | None = None


Sample = list[Member]


class Batch(NamedTuple):
    samples: list[Sample]  # in Parquet, only the cells of the image columns
    rows: "pa.RecordBatch | None" = None
    nested: tuple[str, ...] = ()  # columns that hold images, and are no image columns


class ShardWriter(Protocol):
    def write(self, batch: Batch, samples: dict[int, Sample]) -> list[str]:
        """Takes the samples to keep, by their place in the batch. Gives each member's new name."""

    def close(self) -> None: ...
