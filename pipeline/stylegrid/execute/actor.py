"""A worker as Ray sees it. The driver imports this without importing torch."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stylegrid import cluster
from stylegrid.models.files import Model
from stylegrid.plan.tasks import Input, Job, Outcome, Task

if TYPE_CHECKING:
    from stylegrid.worker.worker import Worker


def use_huge_pages() -> None:
    """Before torch is imported. It spares the page faults of each large feature map."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def new_worker(job: Job, model: Model, threads: int, gpu_share: float) -> "Worker":
    use_huge_pages()
    from stylegrid.worker.worker import Worker

    return Worker(job, model, threads, gpu_share)


class Actor:
    def start(
        self, job: Job, model: Model, threads: int, gpu_share: float, environment: dict[str, str]
    ) -> None:
        os.environ.update(environment)
        cluster.require_shared(job.record)
        self.worker = new_worker(job, model, threads, gpu_share)

    def render(self, tasks: Sequence[Task]) -> Outcome:
        started = time.monotonic()
        outcome = self.worker.render(tasks)
        outcome.seconds = time.monotonic() - started
        return outcome

    def try_style(self, style: Input, stroke: float) -> None:
        self.worker.batches.style(style, stroke)

    def heartbeat(self) -> tuple[int, int]:
        """Steps of any work so far, and pictures saved."""
        return self.worker.steps, self.worker.saved
