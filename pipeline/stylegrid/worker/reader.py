"""Reading a task's inputs as images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from PIL import Image

from stylegrid.config.render import RenderConfig
from stylegrid.errors import BadInput, Undecodable
from stylegrid.io import decoding, images
from stylegrid.io.loading import Loader, load_content, masked
from stylegrid.plan.inputs.files import Input, read_unchanged
from stylegrid.plan.pictures.job import Failure
from stylegrid.plan.pictures.tasks import Task


class LoadedContent(NamedTuple):
    """A content as loaded, with its tasks."""

    tasks: list[Task]
    picture: images.Picture
    mask: Image.Image | None


def loader_of(file: Input, data: bytes | None = None) -> Loader:
    """A style's mask becomes its transparency."""
    if file.mask:
        return masked(
            loader_of(file._replace(mask=None), data), loader_of(file.mask), file.mask.region
        )

    def decoded(*limits: Any) -> images.Picture:
        return images.decode(file.uri, read_unchanged(file) if data is None else data, *limits)

    return Loader(file.uri, decoded)


def load(config: RenderConfig, tasks: list[Task], held: Mapping[str, bytes]) -> LoadedContent:
    """`held` are the inputs that have been read already, by URI."""
    content, mask = tasks[0].inputs.content._replace(mask=None), tasks[0].inputs.mask
    data = held[content.uri] if content.uri in held else read_unchanged(content)
    picture, region = load_content(
        loader_of(content, data),
        mask and loader_of(mask, held.get(mask.uri)),
        images.Resize(config.size, config.crop),
        mask and mask.region,
    )
    if config.layout == "mirror":
        if part := decoding.unread_part(data, picture.kind):
            raise Undecodable(content.uri, f"it has {part}, and its picture would lose some")
    else:
        dpi = picture.dpi[::-1] if picture.dpi and picture.orientation > 4 else picture.dpi
        picture = replace(picture, orientation=1, dpi=dpi)
    return LoadedContent(tasks, picture, region)


def load_start(task: Task) -> Image.Image | None:
    """The stored picture that the task starts from: upright, and at its own size."""
    start = task.inputs.start
    return start and loader_of(start).load(images.Resize(), images.MAX_PIXELS).image


def failures_from(tasks: Sequence[Task], error: BadInput) -> list[Failure]:
    culprit = next(file for file in tasks[0].inputs.files if file.uri == error.uri)
    # A file without a digest could not be read at all. It gets one, and another try, once it can.
    lasting = isinstance(error, Undecodable) or not culprit.digest
    return [Failure(task, culprit, error.reason, lasting) for task in tasks]
