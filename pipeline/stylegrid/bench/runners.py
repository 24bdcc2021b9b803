"""Workers under measurement: Ray actors, or one in this process where Ray is not installed."""

import os
import resource
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from stylegrid import cluster
from stylegrid.config.stylize import WorkerConfig
from stylegrid.execute.actor import Actor
from stylegrid.execute.chunks import chunks_of
from stylegrid.models.files import Model
from stylegrid.plan.pictures.job import Job, Outcome
from stylegrid.plan.pictures.tasks import ShardTask, Task

LOCAL_CHUNK_COST = 512


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class MeasuredActor(Actor):
    def __init__(self) -> None:
        self._rendering: list[float] = []

    def forget(self) -> None:
        assert self.worker
        self.worker.runner.style.cache_clear()
        self._rendering.clear()

    def render(self, work: Sequence[Task] | ShardTask) -> Outcome:
        started = time.thread_time()
        outcome = super().render(work)
        self._rendering.append(time.thread_time() - started)
        return outcome

    def rendering_seconds(self) -> float:
        """The processor time of the threads that render, and so not of those that read or save."""
        return sum(self._rendering)

    def peak_memory(self) -> int:
        return peak_memory()


class RayRunner:
    def __init__(self, job: Job, model: Model, workers: int) -> None:
        with ExitStack() as stack:
            environment = stack.enter_context(cluster.connected()).environment
            from stylegrid.execute.pool import Pool

            pool = Pool(job, model, WorkerConfig(workers=workers), environment, MeasuredActor)
            self.pool = stack.enter_context(closing(pool))
            self.pool.wait_for_all()
            self.close = stack.pop_all().close

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        return self.pool.run(iter(tasks), sum(len(task.outputs) for task in tasks), len(tasks))

    def ask(self, method: str) -> list[Any]:
        """Of all actors at once."""
        import ray

        return ray.get([getattr(state.actor, method).remote() for state in self.pool.actors])


class LocalRunner:
    def __init__(self, job: Job, model: Model) -> None:
        import torch

        self.actor = MeasuredActor()
        self.actor.start(job, model, os.cpu_count() or 1, torch.cuda.is_available(), {})
        self.threads = ThreadPoolExecutor(2)  # kept, because each has cuDNN plans of its own
        self.close = self.threads.shutdown

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        chunks = chunks_of(tasks, lambda: LOCAL_CHUNK_COST)
        return self.threads.map(self.actor.render, (chunk.tasks for chunk in chunks))

    def ask(self, method: str) -> list[Any]:
        return [getattr(self.actor, method)()]
