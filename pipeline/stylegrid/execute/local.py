"""A small job's one worker, in the driver's own process. Starting Ray would take longer."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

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

    def run(self, tasks: Iterator[Task], pictures: int, task_count: int) -> Iterator[Outcome]:
        return self._outcomes(chunk.tasks for chunk in chunks_of(tasks, lambda: LAST_CHUNK_COST))

    def run_shards(
        self, tasks: Iterator[ShardTask], pictures: int, count: int
    ) -> Iterator[Outcome]:
        return self._outcomes(tasks)

    def _outcomes(self, works: Iterable[Sequence[Task] | ShardTask]) -> Iterator[Outcome]:
        for work in works:
            outcome = timed(self.worker, work)
            self._reported = self.worker.saved
            yield outcome
