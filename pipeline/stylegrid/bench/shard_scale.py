"""The driver of a mirror of shards at scale. Workers read nothing, and report rows of full size."""

import os
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.bench.scale import STYLES, mirror_of, timed_driver
from stylegrid.bench.workloads import Report
from stylegrid.execute.actor import Actor
from stylegrid.io.samples import Batch, Member
from stylegrid.io.tars import TarWriter
from stylegrid.models.files import Model
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.job import Job, Outcome, ShardOutcome
from stylegrid.plan.pictures.rows import row_of
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid.plan.roots import open_root
from stylegrid_manifests.schema import ShardRecord

SHARD_SIZE = 10_000


def _random_digests(length: int) -> pa.Array:
    text = np.frombuffer(os.urandom(SHARD_SIZE * length // 2).hex().encode(), f"S{length}")
    return pa.array(text).cast(pa.string())


class IdleShardActor(Actor):
    def start(
        self, job: Job, model: Model, threads: int, gpu_share: float, environment: dict[str, str]
    ) -> None:
        assert job.pairing
        self.job, self.root, tree = job, open_root(job.root), job.pairing.trees()[0]
        names = (f"{number:09d}.jpg" for number in range(SHARD_SIZE))
        tasks = (job.pairing.task_in(tree, Input(name, name, ""), ()) for name in names)
        rows = [row_of(job, task, task.outputs[0], b"", (512, 512), "none") for task in tasks]
        self.rows = pa.Table.from_pylist(rows, self.root.manifest.schema)

    def render(self, work: Sequence[Task] | ShardTask) -> Outcome:
        assert isinstance(work, ShardTask)
        self.root.create(work.path, b"")
        file, names = work.source.file, self.rows["content"]
        folders = {"path": work.path, "content": file.uri, "content_name": work.source.name}
        own = {key: pc.binary_join_element_wise(x, names, "/") for key, x in folders.items()}
        lengths = {"id": 20, "sha256": 64, "content_digest": 32}
        own |= {key: _random_digests(length) for key, length in lengths.items()}
        columns = [own.get(name, self.rows[name]) for name in self.rows.column_names]
        record = ShardRecord(
            work.id, work.path, work.key, *file, 0, "", SHARD_SIZE, [], False, self.job.run, ""
        )
        finished = record, pa.table(columns, self.rows.schema)
        return Outcome(seconds=1, shard=ShardOutcome(work, finished))


def measure_shard_scale(folder: str, pictures: int) -> Report:
    count = max(1, pictures // SHARD_SIZE)
    os.mkdir(f"{folder}/content")
    with open(first := f"{folder}/content/000000.tar", "wb") as file:
        writer = TarWriter(file)
        samples = [[Member(f"{n:09d}.jpg", b"x", True)] for n in range(SHARD_SIZE)]
        writer.write(Batch(samples), dict(enumerate(samples)))
        writer.close()
    for number in range(1, count):
        os.link(first, f"{folder}/content/{number:06d}.tar")
    figures = timed_driver(
        mirror_of(f"{folder}/content", folder), IdleShardActor, count * SHARD_SIZE
    )
    yield f"Rendering is left out. {count:,} tar shards and {STYLES:,} styles, on disk."
    yield [figures]
