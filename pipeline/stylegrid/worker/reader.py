"""Reading a task's inputs as images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from stylegrid.config.stylize import RenderConfig
from stylegrid.errors import BadInput, Unreachable
from stylegrid.io import images
from stylegrid.io.images import Picture, Resize
from stylegrid.plan.inputs import read_unchanged
from stylegrid.plan.tasks import Failure, Input, Task
from stylegrid.render import compositing


class LoadedContent(NamedTuple):
    """A content as loaded, with its tasks."""

    tasks: list[Task]
    picture: Picture
    mask: Image.Image | None


def load(config: RenderConfig, tasks: list[Task]) -> LoadedContent:
    content, _, mask_file, _ = tasks[0].inputs
    resize = Resize(config.size, config.crop)
    picture = read_image(content, resize, compositing.MAX_CONTENT_PIXELS)
    if config.layout != "mirror":
        picture = replace(picture, orientation=1)
    if mask_file is None:
        return LoadedContent(tasks, picture, None)
    mask = compositing.mask_of(read_image(mask_file, resize, compositing.MAX_CONTENT_PIXELS).image)
    if not compositing.same_shape(mask, picture.image):
        raise BadInput(mask_file.uri, "the mask has other proportions than its content")
    return LoadedContent(tasks, picture, mask)


def read_image(file: Input, resize: Resize, max_pixels: int) -> Picture:
    try:
        return images.decode(file.uri, read_unchanged(file), resize, max_pixels)
    except MemoryError:
        raise BadInput(file.uri, "out of memory; shrink the file") from None


def failures_from(tasks: Sequence[Task], error: BadInput) -> list[Failure]:
    culprit = next(file for file in tasks[0].inputs.files if file.uri == error.uri)
    lasting = not (isinstance(error, Unreachable) and culprit.digest)
    return [Failure(task, culprit, error.reason, lasting) for task in tasks]
