"""Reading a task's inputs as images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from pipeline import images
from pipeline.errors import BadInput, Unreachable
from pipeline.images import Framing, Picture
from pipeline.stylize import painter
from pipeline.stylize.inputs import read_unchanged
from pipeline.stylize.spec import Look
from pipeline.stylize.work import Failure, Input, Task


class Subject(NamedTuple):
    """A content as loaded, with its tasks."""

    tasks: list[Task]
    picture: Picture
    mask: Image.Image | None


def load(look: Look, tasks: list[Task]) -> Subject:
    content, _, mask_file, _ = tasks[0].cast
    framing = Framing(look.size, look.crop)
    picture = read_image(content, framing, painter.MAX_CONTENT_PIXELS)
    if look.layout != "mirror":
        picture = replace(picture, orientation=1)
    if mask_file is None:
        return Subject(tasks, picture, None)
    mask = painter.mask_of(read_image(mask_file, framing, painter.MAX_CONTENT_PIXELS).image)
    if not painter.same_shape(mask, picture.image):
        raise BadInput(mask_file.uri, "the mask has other proportions than its content")
    return Subject(tasks, picture, mask)


def read_image(file: Input, framing: Framing, max_pixels: int) -> Picture:
    try:
        return images.decode(file.uri, read_unchanged(file), framing, max_pixels)
    except MemoryError:
        raise BadInput(file.uri, "out of memory; shrink the file") from None


def failures_from(tasks: Sequence[Task], error: BadInput) -> list[Failure]:
    culprit = next(file for file in tasks[0].cast.inputs if file.uri == error.uri)
    lasting = not (isinstance(error, Unreachable) and culprit.digest)
    return [Failure(task, culprit, error.reason, lasting) for task in tasks]
