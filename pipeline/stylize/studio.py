"""A worker's computing: styles kept described, contents batched, and memory run out of."""

import copy
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from PIL import Image

from pipeline import networks
from pipeline.errors import BadInput
from pipeline.stylize import devices, painter
from pipeline.stylize.loading import Subject, failures_from, read_image
from pipeline.stylize.renderer import Renderer
from pipeline.stylize.spec import Look
from pipeline.stylize.work import STYLES_PER_BLOCK, Failure, Input, Outcome, Shot, Task
from styleops.terms import Summary, joined

LEAST_TILE_PIXELS = 2**16
# Among many sizes few batches fill, and the device must not wait for them.
BATCHES_WAITING = 2

Painted = Iterator[tuple[Subject, Task, Shot, Image.Image]]


class Studio:
    def __init__(self, look: Look, renderer: Renderer) -> None:
        self.look, self.renderer, self.whole_budget = look, renderer, renderer.budget
        self.style = lru_cache(2 * STYLES_PER_BLOCK)(self._describe)

    def _describe(self, file: Input, stroke: float) -> Summary | BadInput:
        """Gives the error instead of raising it, so that the cache remembers a broken style too."""
        try:
            framing = painter.style_framing(self.look.style_size, stroke)
            image = read_image(file, framing, painter.MAX_STYLE_PIXELS).image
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
        """Plain contents that want one picture each go together if their sizes agree."""
        waiting: dict[tuple[int, int], list[Subject]] = {}
        for subject in subjects:
            image, (task, *others) = subject.picture.image, subject.tasks
            plain = image.mode == "RGB" and not (subject.mask or self.look.preview_size)
            single = not others and len(task.shots) == len(task.cast.styles) == 1
            room = self.renderer.room(*image.size)
            if not (plain and single) or room < 2:
                yield [subject]
                continue
            waiting.setdefault(image.size, []).append(subject)
            pixels = {size: len(same) * math.prod(size) for size, same in waiting.items()}
            if len(waiting[image.size]) >= room:
                yield waiting.pop(image.size)
            elif sum(pixels.values()) > BATCHES_WAITING * self.renderer.budget.batch:
                yield waiting.pop(max(pixels, key=pixels.__getitem__))
        yield from waiting.values()

    def paint(self, batch: list[Subject], outcome: Outcome) -> Painted:
        if len(batch) > 1:
            tasks = [subject.tasks[0] for subject in batch]
            shots = [task.shots[0] for task in tasks]
            try:
                styles = [
                    self._styles(task.cast.styles)(shot.point.stroke)[0]
                    for task, shot in zip(tasks, shots, strict=True)
                ]
                scene = self.renderer.encode(networks.levels_of([s.picture.image for s in batch]))
                levels = self.renderer.render(scene, [joined(styles)], [s.point for s in shots])
                yield from zip(batch, tasks, shots, list(painter.as_images(levels)), strict=True)
                return
            except Exception as error:  # one by one, they will show which is at fault
                if devices.is_out_of_memory(error):
                    self._shrink()
                elif not isinstance(error, BadInput | FloatingPointError):
                    raise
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
                    outcome.failures += failures_from([task._replace(shots=list(shots))], error)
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
        self.renderer.budget = smaller if possible else self.whole_budget
        return possible
