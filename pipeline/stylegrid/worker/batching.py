"""A worker's computing: keeping styles described, batching contents, and short memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

from PIL import Image

from stylegrid.errors import BadInput
from stylegrid.models import networks
from stylegrid.plan.pictures.job import Failure, Outcome
from stylegrid.plan.pictures.tasks import STYLES_PER_BLOCK, Output, Task
from stylegrid.render import devices
from stylegrid.render.compositing import Compositor, as_images
from stylegrid.render.content import render_each, room
from stylegrid.render.inputs import inside_border
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style
from stylegrid.worker.reader import LoadedContent, failures_from, load_start, loader_of

LEAST_TILE_PIXELS = 2**16
# Among many sizes few batches fill, and the device must not wait for them.
BATCHES_WAITING = 2
# A shortage of memory may pass, so the whole budget is tried again after this many batches.
BATCHES_BEFORE_RETRY = 16

Rendering = Iterator[tuple[LoadedContent, Task, Output, Image.Image]]


class BatchRunner:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer, self.whole_budget = renderer, renderer.budget
        self.style = lru_cache(2 * STYLES_PER_BLOCK)(lambda file: Style(loader_of(file), renderer))
        self._since_shortage = 0

    def _room(self, loaded: LoadedContent) -> int:
        return room(self.renderer, loaded.tasks[0].outputs[0].point, *loaded.picture.image.size)

    def _can_share_a_batch(self, loaded: LoadedContent) -> bool:
        image, (task, *others) = loaded.picture.image, loaded.tasks
        return (
            not (others or loaded.mask or self.renderer.config.preview_size)
            and len(task.outputs) == len(task.inputs.styles) == 1
            and not task.inputs.start
            and self._room(loaded) > 1
            and image.mode == "RGB"
            and not inside_border(image)
        )

    def batches(self, contents: Iterable[LoadedContent]) -> Iterator[list[LoadedContent]]:
        """Plain contents that want one picture each go together if their sizes agree."""
        waiting: dict[tuple[int, int], list[LoadedContent]] = {}
        for loaded in contents:
            if not self._can_share_a_batch(loaded):
                yield [loaded]
                continue
            size = loaded.picture.image.size
            waiting.setdefault(size, []).append(loaded)
            pixels = {size: len(same) * math.prod(size) for size, same in waiting.items()}
            if len(waiting[size]) >= self._room(loaded):
                yield waiting.pop(size)
            elif sum(pixels.values()) > BATCHES_WAITING * self.renderer.budget.batch:
                yield waiting.pop(max(pixels, key=pixels.__getitem__))
        yield from waiting.values()

    def render(self, batch: list[LoadedContent], outcome: Outcome) -> Rendering:
        with devices.own_modes(self.renderer.device):  # a small job runs in its caller's process
            yield from self._render(batch, outcome)

    def _render(self, batch: list[LoadedContent], outcome: Outcome) -> Rendering:
        self._since_shortage += 1
        if self._since_shortage > BATCHES_BEFORE_RETRY:
            self.renderer.budget = self.whole_budget
        if len(batch) > 1:
            tasks = [loaded.tasks[0] for loaded in batch]
            outputs = [task.outputs[0] for task in tasks]
            try:
                uint8 = networks.uint8_of([loaded.picture.image for loaded in batch])
                blends = [[self.style(task.inputs.styles[0])] for task in tasks]
                rendered = render_each(self.renderer, uint8, blends, [o.point for o in outputs])
                yield from zip(batch, tasks, outputs, list(as_images(rendered)), strict=True)
                return
            except Exception as error:  # one by one, they will show which is at fault
                if devices.is_out_of_memory(error):
                    self._shrink()
                elif not isinstance(error, BadInput | FloatingPointError):
                    raise
        for loaded in batch:
            yield from self._render_alone(loaded, outcome)

    def _render_alone(self, loaded: LoadedContent, outcome: Outcome) -> Rendering:
        compositor, preview_size = None, self.renderer.config.preview_size
        for task in loaded.tasks:
            outputs, styles = deque(task.outputs), list(map(self.style, task.inputs.styles))
            outside = task.inputs.outside and self.style(task.inputs.outside)
            while outputs:
                try:
                    compositor = compositor or Compositor(
                        self.renderer, loaded.picture.image, loaded.mask, preview_size
                    )
                    points = [output.point for output in outputs]
                    for image in compositor.paint(styles, points, outside, load_start(task)):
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
                    left = task._replace(outputs=list(outputs))
                    outcome.failures.append(Failure(left, task.inputs.content, reason))
                    break

    def _shrink(self) -> bool:
        """Halve batches and tiles. At the limit the input is at fault, and they are restored."""
        smaller, self._since_shortage = self.renderer.budget.halved(), 0
        possible = smaller.tile >= LEAST_TILE_PIXELS
        self.renderer.budget = smaller if possible else self.whole_budget
        return possible
