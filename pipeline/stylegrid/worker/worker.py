"""Turns tasks into files and rows. It runs as a Ray actor, or as it is.

Two calls of `render` may run at once: one computes while the other reads or writes.
"""

import itertools
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import torch

from stylegrid.errors import BadInput
from stylegrid.models import networks
from stylegrid.models.files import Model
from stylegrid.plan.tasks import Failure, Input, Job, Outcome, Output, Task
from stylegrid.render import devices
from stylegrid.render.renderer import Renderer
from stylegrid.worker.batching import BatchRunner
from stylegrid.worker.reader import LoadedContent, failures_from, load
from stylegrid.worker.writer import ImageWriter
from stylegrid_manifests.log import Row

MAX_PIXELS_AWAITING_SAVE = 2**26


class Worker:
    def __init__(self, job: Job, model: Model, threads: int, gpu_share: float) -> None:
        device = networks.default_device() if gpu_share else torch.device("cpu")
        torch.set_num_threads(threads)
        precision = devices.Precision.fastest(job.config.quality, device)
        self.config, self.writer = (
            job.config,
            ImageWriter(job, str(precision), device.type == "cuda"),
        )
        self.renderer = Renderer(model, job.config.method, job.spans, device, precision, gpu_share)
        self.batches = BatchRunner(job.config, self.renderer)
        # A CPU has nothing to gain from computing two units at once; a GPU hides its stalls.
        self._turn = nullcontext() if device.type == "cuda" else threading.Lock()
        self._ahead = 16 if device.type == "cuda" else 1
        self._readers = ThreadPoolExecutor(max(4, threads))
        self._writers = ThreadPoolExecutor(max(8, threads))
        self.steps = self.saved = 0
        self.renderer.on_progress = self._step

    def _step(self) -> None:
        self.steps += 1

    def render(self, tasks: Sequence[Task]) -> Outcome:
        outcome = Outcome()
        groups = itertools.groupby(tasks, lambda task: (task.inputs.content, task.inputs.mask))
        contents = self._read_ahead([list(group) for _, group in groups], outcome)
        saving: deque[tuple[Task, Output, Future[Row]]] = deque()
        first = list(itertools.islice(contents, 1))  # read while the other unit still computes
        with self._turn, devices.own_stream(self.renderer.device):
            for batch in self.batches.batches(itertools.chain(first, contents)):
                for loaded, task, output, image in self.batches.paint(batch, outcome):
                    picture = replace(loaded.picture, image=image)
                    saved = self._writers.submit(self.writer.save, task, output, picture)
                    saving.append((task, output, saved))
                    room = MAX_PIXELS_AWAITING_SAVE // (image.width * image.height)
                    while saving and (len(saving) > room or saving[0][2].done()):
                        self._record(*saving.popleft(), outcome)
        for entry in saving:
            self._record(*entry, outcome)
        return outcome

    def _record(self, task: Task, output: Output, saved: Future[Row], outcome: Outcome) -> None:
        try:
            outcome.rows.append(saved.result())
        except BadInput as error:
            content = task.inputs.content
            culprit = content if error.uri == content.uri else Input(error.uri, "", "")
            outcome.failures.append(Failure(task._replace(outputs=[output]), culprit, error.reason))
        self.saved += 1
        self._step()

    def _read_ahead(self, groups: list[list[Task]], outcome: Outcome) -> Iterator[LoadedContent]:
        reader = deque(
            self._readers.submit(load, self.config, tasks) for tasks in groups[: self._ahead]
        )
        for index, tasks in enumerate(groups):
            for later in groups[index + self._ahead :][:1]:
                reader.append(self._readers.submit(load, self.config, later))
            try:
                yield reader.popleft().result()
            except BadInput as error:
                outcome.failures += failures_from(tasks, error)
