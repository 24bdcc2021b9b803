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

from manifests.log import Row
from pipeline import networks
from pipeline.errors import BadInput
from pipeline.models import Model
from pipeline.stylize import devices
from pipeline.stylize.loading import Subject, failures_from, load
from pipeline.stylize.renderer import Renderer
from pipeline.stylize.saving import Saver
from pipeline.stylize.studio import Studio
from pipeline.stylize.work import Failure, Input, Job, Outcome, Shot, Task

MAX_PIXELS_AWAITING_SAVE = 2**26


class Worker:
    def __init__(self, job: Job, model: Model, threads: int, gpu_share: float) -> None:
        device = networks.default_device() if gpu_share else torch.device("cpu")
        torch.set_num_threads(threads)
        arithmetic = devices.Arithmetic.fastest(job.look.quality, device)
        self.look, self.saver = job.look, Saver(job, str(arithmetic), device.type == "cuda")
        self.renderer = Renderer(model, job.look.method, job.spans, device, arithmetic, gpu_share)
        self.studio = Studio(job.look, self.renderer)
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
        groups = itertools.groupby(tasks, lambda task: (task.cast.content, task.cast.mask))
        subjects = self._read_ahead([list(group) for _, group in groups], outcome)
        saving: deque[tuple[Task, Shot, Future[Row]]] = deque()
        first = list(itertools.islice(subjects, 1))  # read while the other unit still computes
        with self._turn, devices.own_stream(self.renderer.device):
            for batch in self.studio.batches(itertools.chain(first, subjects)):
                for subject, task, shot, image in self.studio.paint(batch, outcome):
                    picture = replace(subject.picture, image=image)
                    saved = self._writers.submit(self.saver.save, task, shot, picture)
                    saving.append((task, shot, saved))
                    room = MAX_PIXELS_AWAITING_SAVE // (image.width * image.height)
                    while saving and (len(saving) > room or saving[0][2].done()):
                        self._record(*saving.popleft(), outcome)
        for entry in saving:
            self._record(*entry, outcome)
        return outcome

    def _record(self, task: Task, shot: Shot, saved: Future[Row], outcome: Outcome) -> None:
        try:
            outcome.rows.append(saved.result())
        except BadInput as error:
            content = task.cast.content
            culprit = content if error.uri == content.uri else Input(error.uri, "", "")
            outcome.failures.append(Failure(task._replace(shots=[shot]), culprit, error.reason))
        self.saved += 1
        self._step()

    def _read_ahead(self, groups: list[list[Task]], outcome: Outcome) -> Iterator[Subject]:
        loading = deque(
            self._readers.submit(load, self.look, tasks) for tasks in groups[: self._ahead]
        )
        for index, tasks in enumerate(groups):
            for later in groups[index + self._ahead :][:1]:
                loading.append(self._readers.submit(load, self.look, later))
            try:
                yield loading.popleft().result()
            except BadInput as error:
                outcome.failures += failures_from(tasks, error)
