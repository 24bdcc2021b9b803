"""Workers under measurement: Ray actors, or one in this process where Ray is not installed."""

import itertools
import math
import resource
import sys
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image

from stylegrid import cluster
from stylegrid.config.stylize import WorkerConfig
from stylegrid.execute.actor import Actor
from stylegrid.execute.chunks import chunks_of
from stylegrid.io import images
from stylegrid.models.files import Model
from stylegrid.plan.tasks import Job, Outcome, Task

LOCAL_CHUNK_COST = 512


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


class MeasuredActor(Actor):
    def __init__(self) -> None:
        self._computing: list[float] = []

    def forget(self) -> None:
        self.worker.batches.style.cache_clear()
        self._computing.clear()

    def render(self, tasks: Sequence[Task]) -> Outcome:
        started = time.thread_time()
        outcome = super().render(tasks)
        self._computing.append(time.thread_time() - started)
        return outcome

    def computing_seconds(self) -> float:
        """The processor time of the threads that render, and so not of those that read or save."""
        return sum(self._computing)

    def bare_seconds(self, tasks: Sequence[Task]) -> tuple[float, float]:
        """For the renderer alone, with contents already loaded, and for encoding its pictures."""
        from stylegrid.worker.reader import load

        config, batches = self.worker.config, self.worker.batches
        groups = itertools.groupby(tasks, lambda task: task.inputs.content)
        contents = [load(config, list(group)) for _, group in groups]
        started, pictures = time.perf_counter(), deque[Image.Image](maxlen=25)
        for batch in batches.batches(contents):
            pictures.extend(image for *_, image in batches.paint(batch, Outcome()))
        rendered = time.perf_counter()
        for picture in pictures:
            images.encode(images.Picture(picture), "JPEG", config.jpeg_quality)
        each = (time.perf_counter() - rendered) / len(pictures)
        return rendered - started, each * sum(len(task.outputs) for task in tasks)

    def peak_memory(self) -> int:
        return peak_memory()


class RayRunner:
    def __init__(self, job: Job, model: Model, workers: int) -> None:
        environment = cluster.connect()
        from stylegrid.execute.pool import Pool

        self.pool = Pool(job, model, WorkerConfig(workers=workers), environment, MeasuredActor)
        self.pool.wait_for_all()

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        return self.pool.run(iter(tasks), sum(len(task.outputs) for task in tasks), len(tasks))

    def ask(self, method: str, tasks: Sequence[Task] | None = None) -> list[Any]:
        """Of all actors at once. Each gets an equal run of the tasks."""
        import ray

        calls = [getattr(state.actor, method).remote for state in self.pool.actors]
        if tasks is None:
            return ray.get([call() for call in calls])
        share = math.ceil(len(tasks) / len(calls))
        return ray.get([call(tasks[i * share :][:share]) for i, call in enumerate(calls)])

    def close(self) -> None:
        self.pool.close()


class LocalRunner:
    def __init__(self, job: Job, model: Model, threads: int) -> None:
        self.actor = MeasuredActor()
        self.actor.start(job, model, threads, 1, {})
        self.threads = ThreadPoolExecutor(2)  # kept, because each has cuDNN plans of its own

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        chunks = chunks_of(tasks, lambda: LOCAL_CHUNK_COST)
        return self.threads.map(self.actor.render, (chunk.tasks for chunk in chunks))

    def ask(self, method: str, tasks: Sequence[Task] | None = None) -> list[Any]:
        return [getattr(self.actor, method)(*([] if tasks is None else [tasks]))]

    def close(self) -> None:
        self.threads.shutdown()
        del self.actor
