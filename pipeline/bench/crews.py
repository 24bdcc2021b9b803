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

from pipeline import cluster, images
from pipeline.models import Model
from pipeline.stylize.actor import Actor
from pipeline.stylize.spec import Workforce
from pipeline.stylize.units import units_of
from pipeline.stylize.work import Job, Outcome, Task

LONE_UNIT_COST = 512


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


class MeasuredActor(Actor):
    def __init__(self) -> None:
        self._computing: list[float] = []

    def forget(self) -> None:
        self.worker.studio.style.cache_clear()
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
        from pipeline.stylize.loading import load

        look, studio = self.worker.look, self.worker.studio
        groups = itertools.groupby(tasks, lambda task: task.cast.content)
        subjects = [load(look, list(group)) for _, group in groups]
        started, pictures = time.perf_counter(), deque[Image.Image](maxlen=25)
        for batch in studio.batches(subjects):
            pictures.extend(image for *_, image in studio.paint(batch, Outcome()))
        rendered = time.perf_counter()
        for picture in pictures:
            images.encode(images.Picture(picture), "JPEG", look.jpeg_quality)
        each = (time.perf_counter() - rendered) / len(pictures)
        return rendered - started, each * sum(len(task.shots) for task in tasks)

    def peak_memory(self) -> int:
        return peak_memory()


class RayCrew:
    def __init__(self, job: Job, model: Model, workers: int) -> None:
        environment = cluster.connect()
        from pipeline.stylize.pool import Pool

        self.pool = Pool(job, model, Workforce(workers=workers), environment, MeasuredActor)
        self.pool.wait_for_all()

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        return self.pool.run(iter(tasks), sum(len(task.shots) for task in tasks), len(tasks))

    def ask(self, method: str, tasks: Sequence[Task] | None = None) -> list[Any]:
        """Of all actors at once. Each gets an equal run of the tasks."""
        import ray

        calls = [getattr(hand.actor, method).remote for hand in self.pool.hands]
        if tasks is None:
            return ray.get([call() for call in calls])
        share = math.ceil(len(tasks) / len(calls))
        return ray.get([call(tasks[i * share :][:share]) for i, call in enumerate(calls)])

    def close(self) -> None:
        self.pool.close()


class LoneCrew:
    def __init__(self, job: Job, model: Model, threads: int) -> None:
        self.actor = MeasuredActor()
        self.actor.start(job, model, threads, 1, {})
        self.threads = ThreadPoolExecutor(2)  # kept, because each has cuDNN plans of its own

    def render(self, tasks: Sequence[Task]) -> Iterable[Outcome]:
        units = units_of(tasks, lambda: LONE_UNIT_COST)
        return self.threads.map(self.actor.render, (unit.tasks for unit in units))

    def ask(self, method: str, tasks: Sequence[Task] | None = None) -> list[Any]:
        return [getattr(self.actor, method)(*([] if tasks is None else [tasks]))]

    def close(self) -> None:
        self.threads.shutdown()
        del self.actor
