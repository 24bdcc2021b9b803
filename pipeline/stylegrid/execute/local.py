"""A small job's one worker, in the driver's own process. Starting Ray would take longer."""

import os
from collections.abc import Callable, Iterable, Iterator

from stylegrid.config.stylize import WorkerConfig
from stylegrid.execute.actor import timed
from stylegrid.execute.chunks import LAST_CHUNK_COST, chunks_of
from stylegrid.models.files import Model
from stylegrid.plan.pictures.job import Job, Outcome
from stylegrid.plan.pictures.tasks import ShardTask, Task


class LocalPool:
    """`on_progress` is called during a chunk, since `run` yields only after each."""

    def __init__(
        self, job: Job, model: Model, wanted: WorkerConfig, on_progress: Callable[[], None]
    ) -> None:
        from stylegrid.worker.worker import Worker  # loads torch

        share = wanted.gpus_per_worker
        device = None if share is None else "cuda" if share else "cpu"
        self.worker = Worker(job, model, os.cpu_count() or 1, device, share or 1)
        self.worker.on_progress, self._reported = on_progress, 0

    @property
    def unreported(self) -> float:
        return self.worker.saved + self.worker.share - self._reported

    def run(self, tasks: Iterable[Task | ShardTask], *sizes: int) -> Iterator[Outcome]:
        """As `Pool.run`. One worker has no use for the `sizes` by which that shares work out."""
        for chunk in chunks_of(tasks, lambda: LAST_CHUNK_COST):
            outcome = timed(self.worker, chunk.shard or chunk.tasks)
            self._reported = self.worker.saved
            yield outcome
