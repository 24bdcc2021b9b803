"""Turns tasks into files and rows. It runs as a Ray actor, or as it is.

Two calls of `render` may run at once: one computes while the other reads or writes.
"""

import copy
import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import torch
from PIL import Image

from manifests.log import Row
from pipeline import images, networks
from pipeline.errors import BadInput, Unreachable
from pipeline.images import Framing, Picture
from pipeline.models import Model
from pipeline.stylize import devices, painter
from pipeline.stylize.inputs import read_unchanged
from pipeline.stylize.renderer import Renderer
from pipeline.stylize.saving import Saver
from pipeline.stylize.work import STYLES_PER_BLOCK, Failure, Input, Job, Outcome, Shot, Task
from styleops.terms import Summary

MAX_PIXELS_AWAITING_SAVE = 2**26
LEAST_TILE_PIXELS = 2**16


class Subject(NamedTuple):
    """A content as loaded, with its tasks."""

    tasks: list[Task]
    picture: Picture
    mask: Image.Image | None


Painted = Iterator[tuple[Subject, Task, Shot, Image.Image]]


class Worker:
    def __init__(self, job: Job, model: Model, threads: int, gpu_share: float) -> None:
        device = networks.default_device() if gpu_share else torch.device("cpu")
        torch.set_num_threads(threads)
        arithmetic = devices.Arithmetic.fastest(job.look.quality, device)
        self.look, self.saver = job.look, Saver(job, str(arithmetic))
        self.renderer = Renderer(model, job.look.method, job.spans, device, arithmetic)
        self.budget = self.renderer.budget = devices.Budget.of(device, gpu_share)
        # A CPU has nothing to gain from computing two units at once; a GPU hides its stalls.
        self._turn = nullcontext() if device.type == "cuda" else threading.Lock()
        self._ahead = 16 if device.type == "cuda" else 1
        self._readers, self._writers = (
            ThreadPoolExecutor(max(4, threads)),
            ThreadPoolExecutor(max(8, threads)),
        )
        self.steps = self.saved = 0
        self.renderer.on_progress = self._step
        self.style = lru_cache(2 * STYLES_PER_BLOCK)(self._describe)

    def _step(self) -> None:
        self.steps += 1

    def render(self, tasks: Sequence[Task]) -> Outcome:
        outcome = Outcome()
        groups = itertools.groupby(tasks, lambda task: (task.cast.content, task.cast.mask))
        subjects = self._read_ahead([list(group) for _, group in groups], outcome)
        saving: deque[tuple[Task, Shot, Future[Row]]] = deque()
        first = list(itertools.islice(subjects, 1))  # read while the other unit still computes
        with self._turn, devices.own_stream(self.renderer.device):
            for batch in self.batches(itertools.chain(first, subjects)):
                for subject, task, shot, image in self.paint(batch, outcome):
                    picture = replace(subject.picture, image=image)
                    saving.append(
                        (task, shot, self._writers.submit(self.saver.save, task, shot, picture))
                    )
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
        loading = deque(self._readers.submit(self.load, tasks) for tasks in groups[: self._ahead])
        for index, tasks in enumerate(groups):
            for later in groups[index + self._ahead :][:1]:
                loading.append(self._readers.submit(self.load, later))
            try:
                yield loading.popleft().result()
            except BadInput as error:
                outcome.failures += _failures(tasks, error)

    def load(self, tasks: list[Task]) -> Subject:
        content, _, mask_file, _ = tasks[0].cast
        framing = Framing(self.look.size, self.look.crop)
        picture = _read(content, framing, painter.MAX_CONTENT_PIXELS)
        if self.look.layout != "mirror":
            picture = replace(picture, orientation=1)
        if mask_file is None:
            return Subject(tasks, picture, None)
        mask = painter.mask_of(_read(mask_file, framing, painter.MAX_CONTENT_PIXELS).image)
        if not painter.same_shape(mask, picture.image):
            raise BadInput(mask_file.uri, "the mask has other proportions than its content")
        return Subject(tasks, picture, mask)

    def _describe(self, file: Input, stroke: float) -> Summary | BadInput:
        """Gives the error instead of raising it, so that the cache remembers a broken style too."""
        try:
            framing = painter.style_framing(self.look.style_size, stroke)
            image = _read(file, framing, painter.MAX_STYLE_PIXELS).image
            if image.mode == "RGBA" and not image.getbbox():
                raise BadInput(file.uri, "the style is wholly transparent")
            with devices.own_stream(self.renderer.device):  # finished before other streams read it
                return painter.describe(self.renderer, image)
        except BadInput as error:
            return copy.copy(error)  # without the traceback, which holds the file's bytes

    def _styles(self, files: Sequence[Input]) -> painter.Styles:
        def summaries(stroke: float) -> list[Summary]:
            found = [self.style(file, stroke) for file in files]
            for error in found:
                if isinstance(error, BadInput):
                    raise copy.copy(error)
            return [summary for summary in found if isinstance(summary, Summary)]

        return summaries

    def batches(self, subjects: Iterable[Subject]) -> Iterator[list[Subject]]:
        """Plain contents that want one picture each go together if their size and style agree."""
        waiting: dict[object, list[Subject]] = {}
        for subject in subjects:
            image, (task, *others) = subject.picture.image, subject.tasks
            plain = image.mode == "RGB" and not (subject.mask or self.look.preview_size)
            room = self.renderer.budget.batch // (image.width * image.height)
            if not plain or others or len(task.shots) > 1 or room < 2:
                yield [subject]
                continue
            key = (image.size, task.cast.styles, task.shots[0].point.stroke)
            waiting.setdefault(key, []).append(subject)
            if len(waiting[key]) >= room:
                yield waiting.pop(key)
        yield from waiting.values()

    def paint(self, batch: list[Subject], outcome: Outcome) -> Painted:
        if len(batch) > 1:
            tasks = [subject.tasks[0] for subject in batch]
            shots = [task.shots[0] for task in tasks]
            try:
                styles = self._styles(tasks[0].cast.styles)(shots[0].point.stroke)
                scene = self.renderer.encode(networks.levels_of([s.picture.image for s in batch]))
                levels = self.renderer.render(scene, styles, [shot.point for shot in shots])
                yield from zip(batch, tasks, shots, list(painter.as_images(levels)), strict=True)
                return
            except Exception as error:  # one by one, they will show which is at fault
                if devices.is_out_of_memory(error):
                    self._shrink()
        for subject in batch:
            yield from self._paint_alone(subject, outcome)

    def _paint_alone(self, subject: Subject, outcome: Outcome) -> Painted:
        canvas = None
        for task in subject.tasks:
            shots = deque(task.shots)
            styles = self._styles(task.cast.styles)
            outside = task.cast.outside and self._styles([task.cast.outside])
            while shots:
                canvas = canvas or painter.Canvas(
                    self.renderer, subject.picture.image, subject.mask, self.look.preview_size
                )
                try:
                    styles(shots[0].point.stroke)  # a broken one spares encoding the content
                    for image in canvas.paint(styles, [shot.point for shot in shots], outside):
                        yield subject, task, shots.popleft(), image
                except BadInput as error:
                    outcome.failures += _failures([task._replace(shots=list(shots))], error)
                    break
                except Exception as error:
                    short, canvas = devices.is_out_of_memory(error), None
                    if short and self._shrink():
                        continue
                    if not (short or isinstance(error, FloatingPointError)):
                        raise
                    reason = "out of memory; set a smaller size" if short else str(error)
                    outcome.failures.append(
                        Failure(task._replace(shots=list(shots)), task.cast.content, reason)
                    )
                    break

    def _shrink(self) -> bool:
        """Halve batches and tiles. At the limit the input is at fault, and they are restored."""
        smaller = self.renderer.budget.halved()
        possible = smaller.tile >= LEAST_TILE_PIXELS
        self.renderer.budget = smaller if possible else self.budget
        return possible


def _read(file: Input, framing: Framing, max_pixels: int) -> Picture:
    try:
        return images.decode(file.uri, read_unchanged(file), framing, max_pixels)
    except MemoryError:
        raise BadInput(file.uri, "out of memory; shrink the file") from None


def _failures(tasks: Sequence[Task], error: BadInput) -> list[Failure]:
    culprit = next(file for file in tasks[0].cast.inputs if file.uri == error.uri)
    lasting = not (isinstance(error, Unreachable) and culprit.digest)
    return [Failure(task, culprit, error.reason, lasting) for task in tasks]
