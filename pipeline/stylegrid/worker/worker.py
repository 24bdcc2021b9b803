"""Turns tasks into files and rows. It runs in a Ray actor, or in the driver's own process.

Two calls of `render` may run at once: one computes while the other reads or writes.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

from stylegrid.errors import BadInput
from stylegrid.models.files import Model
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.job import Failure, Job, Outcome
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid.render import devices
from stylegrid.render.renderer import Renderer
from stylegrid.worker.batching import BatchRunner
from stylegrid.worker.reader import LoadedContent, failures_from, load
from stylegrid.worker.writer import Encoder, FileWriter, Writer
from stylegrid_manifests.log import Row

# Of the images that wait to be rendered, and of those that wait to be saved.
MAX_WAITING_PIXELS = {"cpu": 2**23, "cuda": 2**26}
MAX_READ_AHEAD = {"cpu": 2, "cuda": 16}


class Worker:
    def __init__(
        self, job: Job, model: Model, threads: int, device: str | None, gpu_share: float = 1.0
    ) -> None:
        place = devices.chosen(device)
        self.card = model.file.card
        self.config, on_gpu = job.config, place.type == "cuda"
        self.renderer = Renderer(model, job.config, job.spans, place, gpu_share)
        self.encoder = Encoder(job, str(self.renderer.precision), on_gpu)
        self.writer: Writer = FileWriter(self.encoder)
        self.runner = BatchRunner(self.renderer)
        # A CPU has nothing to gain from computing two chunks at once; a GPU hides its stalls.
        self._turn = nullcontext() if on_gpu else threading.Lock()
        self._ahead, self._room = MAX_READ_AHEAD[place.type], MAX_WAITING_PIXELS[place.type]
        self._readers = ThreadPoolExecutor(max(4, threads))
        self._writers = ThreadPoolExecutor(max(8, threads))
        self.steps = self.saved = 0
        self.share = 0.0  # of the picture in hand, where one takes long
        self.on_progress: Callable[[], None] = lambda: None
        self.renderer.on_progress = self.step

    def step(self, share: float) -> None:
        self.steps, self.share = self.steps + 1, share or self.share
        self.on_progress()

    def render(
        self, tasks: Sequence[Task], writer: Writer | None = None, held: Mapping[str, bytes] = {}
    ) -> Outcome:
        """`held` are the inputs that have been read already, by URI."""
        write = (writer or self.writer).write
        outcome = Outcome(device=devices.name_of(self.renderer.device))
        groups = itertools.groupby(tasks, lambda task: (task.inputs.content, task.inputs.mask))
        contents = self._read_ahead(deque(list(group) for _, group in groups), held, outcome)
        saving: deque[tuple[Task, Output, Future[Row]]] = deque()
        first = list(itertools.islice(contents, 1))  # read while the other chunk still computes
        with self._turn, devices.own_stream(self.renderer.device):
            for batch in self.runner.batches(itertools.chain(first, contents)):
                for loaded, task, output, image in self.runner.render(batch, outcome):
                    picture = replace(loaded.picture, image=image)
                    saved = self._writers.submit(write, task, output, picture)
                    saving.append((task, output, saved))
                    room = 0 if self.share else self._room // math.prod(image.size)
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
        self.saved, self.share = self.saved + 1, 0
        self.step(0)

    def _read_ahead(
        self, groups: deque[list[Task]], held: Mapping[str, bytes], outcome: Outcome
    ) -> Iterator[LoadedContent]:
        """The last image's size decides how many of the next are read meanwhile."""
        reading: deque[tuple[list[Task], Future[LoadedContent]]] = deque()

        def start(count: int) -> None:
            while groups and len(reading) < count:
                tasks = groups.popleft()
                reading.append((tasks, self._readers.submit(load, self.config, tasks, held)))

        while groups or reading:
            start(1)
            tasks, future = reading.popleft()
            try:
                loaded = future.result()
            except BadInput as error:
                outcome.failures += failures_from(tasks, error)
                continue
            start(min(self._ahead, self._room // math.prod(loaded.picture.image.size)))
            yield loaded
