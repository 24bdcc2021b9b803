"""A worker's computing: styles kept described, contents batched, and memory run out of."""

import copy
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from PIL import Image

from stylegrid.config.stylize import RenderConfig
from stylegrid.errors import BadInput
from stylegrid.models import networks
from stylegrid.plan.tasks import STYLES_PER_BLOCK, Failure, Input, Outcome, Output, Task
from stylegrid.render import compositing, devices
from stylegrid.render.renderer import Renderer
from stylegrid.worker.reader import LoadedContent, failures_from, read_image
from styleops.terms import ImageStats, joined

LEAST_TILE_PIXELS = 2**16
# Among many sizes few batches fill, and the device must not wait for them.
BATCHES_WAITING = 2

Painted = Iterator[tuple[LoadedContent, Task, Output, Image.Image]]


class BatchRunner:
    def __init__(self, config: RenderConfig, renderer: Renderer) -> None:
        self.config, self.renderer, self.whole_budget = config, renderer, renderer.budget
        self.style = lru_cache(2 * STYLES_PER_BLOCK)(self._describe)

    def _describe(self, file: Input, stroke: float) -> ImageStats | BadInput:
        """Gives the error instead of raising it, so that the cache remembers a broken style too."""
        try:
            resize = compositing.style_resize(self.config.style_size, stroke)
            image = read_image(file, resize, compositing.MAX_STYLE_PIXELS).image
            if image.mode == "RGBA" and not image.getbbox():
                raise BadInput(file.uri, "the style is wholly transparent")
            with devices.own_stream(self.renderer.device):  # finished before other streams read it
                return compositing.describe(self.renderer, image)
        except BadInput as error:
            return copy.copy(error)  # without the traceback, which holds the file's bytes

    def _styles(self, files: Sequence[Input]) -> compositing.Styles:
        def statistics(stroke: float) -> list[ImageStats]:
            found = [self.style(file, stroke) for file in files]
            for error in found:
                if isinstance(error, BadInput):
                    raise copy.copy(error)
            return [stats for stats in found if isinstance(stats, ImageStats)]

        return statistics

    def batches(self, contents: Iterable[LoadedContent]) -> Iterator[list[LoadedContent]]:
        """Plain contents that want one picture each go together if their sizes agree."""
        waiting: dict[tuple[int, int], list[LoadedContent]] = {}
        for loaded in contents:
            image, (task, *others) = loaded.picture.image, loaded.tasks
            plain = image.mode == "RGB" and not (loaded.mask or self.config.preview_size)
            single = not others and len(task.outputs) == len(task.inputs.styles) == 1
            room = self.renderer.room(*image.size)
            if not (plain and single) or room < 2:
                yield [loaded]
                continue
            waiting.setdefault(image.size, []).append(loaded)
            pixels = {size: len(same) * math.prod(size) for size, same in waiting.items()}
            if len(waiting[image.size]) >= room:
                yield waiting.pop(image.size)
            elif sum(pixels.values()) > BATCHES_WAITING * self.renderer.budget.batch:
                yield waiting.pop(max(pixels, key=pixels.__getitem__))
        yield from waiting.values()

    def paint(self, batch: list[LoadedContent], outcome: Outcome) -> Painted:
        if len(batch) > 1:
            tasks = [loaded.tasks[0] for loaded in batch]
            outputs = [task.outputs[0] for task in tasks]
            try:
                styles = [
                    self._styles(task.inputs.styles)(output.point.stroke)[0]
                    for task, output in zip(tasks, outputs, strict=True)
                ]
                encoded = self.renderer.encode(networks.uint8_of([s.picture.image for s in batch]))
                uint8 = self.renderer.render(encoded, [joined(styles)], [s.point for s in outputs])
                yield from zip(
                    batch, tasks, outputs, list(compositing.as_images(uint8)), strict=True
                )
                return
            except Exception as error:  # one by one, they will show which is at fault
                if devices.is_out_of_memory(error):
                    self._shrink()
                elif not isinstance(error, BadInput | FloatingPointError):
                    raise
        for loaded in batch:
            yield from self._paint_alone(loaded, outcome)

    def _paint_alone(self, loaded: LoadedContent, outcome: Outcome) -> Painted:
        compositor = None
        for task in loaded.tasks:
            outputs = deque(task.outputs)
            styles = self._styles(task.inputs.styles)
            outside = task.inputs.outside and self._styles([task.inputs.outside])
            while outputs:
                compositor = compositor or compositing.Compositor(
                    self.renderer, loaded.picture.image, loaded.mask, self.config.preview_size
                )
                try:
                    styles(outputs[0].point.stroke)  # a broken one spares encoding the content
                    for image in compositor.paint(
                        styles, [output.point for output in outputs], outside
                    ):
                        yield loaded, task, outputs.popleft(), image
                except BadInput as error:
                    outcome.failures += failures_from([task._replace(outputs=list(outputs))], error)
                    break
                except Exception as error:
                    short, compositor = devices.is_out_of_memory(error), None
                    if short and self._shrink():
                        continue
                    if not (short or isinstance(error, FloatingPointError)):
                        raise
                    reason = "out of memory; set a smaller size" if short else str(error)
                    outcome.failures.append(
                        Failure(task._replace(outputs=list(outputs)), task.inputs.content, reason)
                    )
                    break

    def _shrink(self) -> bool:
        """Halve batches and tiles. At the limit the input is at fault, and they are restored."""
        smaller = self.renderer.budget.halved()
        possible = smaller.tile >= LEAST_TILE_PIXELS
        self.renderer.budget = smaller if possible else self.whole_budget
        return possible
