"""A worker as Ray sees it. The driver imports this without importing torch."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from stylegrid import cluster
from stylegrid.config.axes import Point
from stylegrid.errors import BadInput
from stylegrid.models.files import Model
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.job import Job, Outcome
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid_manifests.storage import Store

if TYPE_CHECKING:
    from stylegrid.worker.worker import Worker


class Heartbeat(NamedTuple):
    steps: int = 0  # of any work so far
    saved: float = 0  # pictures, with the share that is done of one that takes long


def timed(worker: "Worker", work: Sequence[Task] | ShardTask) -> Outcome:
    started = time.monotonic()
    if isinstance(work, ShardTask):
        from stylegrid.worker.shards import render_shard  # loads torch

        outcome = render_shard(worker, work)
    else:
        outcome = worker.render(work)
    outcome.seconds = time.monotonic() - started
    return outcome


class Actor:
    worker: "Worker | None" = None

    def start(
        self, job: Job, model: Model, threads: int, gpu_share: float, environment: dict[str, str]
    ) -> None:
        os.environ.update(environment)
        cluster.require_shared(job.record)
        Store.has_answered = True  # the driver has heard from it
        cluster.use_huge_pages()
        import torch

        from stylegrid.worker.worker import Worker

        torch.set_num_threads(threads)
        self.worker = Worker(job, model, threads, "cuda" if gpu_share else "cpu", gpu_share)

    def render(self, work: Sequence[Task] | ShardTask) -> Outcome:
        assert self.worker
        return timed(self.worker, work)

    def try_style(self, style: Input, point: Point) -> None:
        """Only whether the process survives it matters."""
        assert self.worker
        with contextlib.suppress(BadInput):
            self.worker.runner.style(style).stats(point.stroke)

    def heartbeat(self) -> Heartbeat:
        worker = self.worker
        return Heartbeat(worker.steps, worker.saved + worker.share) if worker else Heartbeat()
