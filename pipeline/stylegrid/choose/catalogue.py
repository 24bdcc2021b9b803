"""A root's pictures as people browse them: each at a place on named axes, with a thumbnail."""

import contextlib
import json
import math
import re
import threading
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from stylegrid.config.stylize import RenderConfig
from stylegrid.errors import BadInput
from stylegrid.io import images
from stylegrid.io.images import Picture, Resize
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs import read_unchanged
from stylegrid.plan.rows import config_of, inputs_of, point_of
from stylegrid.plan.tasks import Input, InputSet
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import MANIFEST

THUMBNAILS = "gallery/thumbnails"
THUMBNAIL_SIDE = 320
# Inputs are also shown large, beside a result, unless there are very many.
INPUT_SIDE = 1024
MAX_LARGE_INPUTS = 1000
LARGE_PIXELS = 8_000_000

_UNCROPPED = RenderConfig()
_one_large_image = threading.Lock()


class Entry(NamedTuple):
    id: str
    path: str
    size: tuple[int, int]
    inputs: InputSet
    config: RenderConfig
    settings: dict[str, str]  # the axes that come from the look
    point: dict[str, str]  # the axes that come from the grid

    @property
    def thumbnail(self) -> str:
        return f"{THUMBNAILS}/{self.id}.jpg"

    @property
    def content_thumbnail(self) -> str:
        cut = f"-{self.config.size}-{self.config.crop}" if self.config.crop else ""
        return thumbnail_of(self.inputs.content, cut)

    @property
    def style_label(self) -> str:
        label = " + ".join(style.name for style in self.inputs.styles)
        return f"{label} / {self.inputs.outside.name}" if self.inputs.outside else label


def thumbnail_of(file: Input, variant: str = "") -> str:
    return f"{THUMBNAILS}/{''.join(filter(str.isalnum, file.digest))}{variant}.jpg"


def entries(root: Root) -> list[Entry]:
    @lru_cache
    def settled(text: str) -> tuple[RenderConfig, dict[str, str]]:
        config = config_of({"look": text})
        values = config.model_dump(exclude={"bands", "model", "encoder"})
        settings = {
            name: "default" if value is None else str(value) for name, value in values.items()
        }
        edges = (
            f"{name} {band.model_dump(exclude_none=True)}" for name, band in config.bands.items()
        )
        bands = re.sub(r"[{}']", "", "; ".join(edges))
        return config, settings | {"bands": bands, "model": json.loads(text)["model_digest"][:8]}

    found = []
    for table in root.manifest.tables([name for name in MANIFEST.names if name != "time"]):
        for row in table.to_pylist():
            config, settings = settled(row["look"])
            point = point_of(row, config.band_names).labels(config.band_names)
            size = (row["width"], row["height"])
            found.append(
                Entry(row["id"], row["path"], size, inputs_of(row), config, settings, point)
            )
    return found


def make_thumbnails(root: Root, pictures: Sequence[Entry]) -> None:
    """Those that are not there yet. One that cannot be made is left out, and shows as a blank."""
    inputs: dict[str, tuple[Input, RenderConfig]] = {}
    for entry in pictures:
        inputs[entry.content_thumbnail] = (entry.inputs.content, entry.config)
        inputs |= {thumbnail_of(style): (style, _UNCROPPED) for style in entry.inputs.all_styles}
    side = INPUT_SIDE if len(inputs) <= MAX_LARGE_INPUTS else THUMBNAIL_SIDE

    def of_input(file: Input, config: RenderConfig) -> Picture:
        resize = Resize(config.size, config.crop) if config.crop else Resize(side, enlarge=False)
        return _shrunk(file.uri, read_unchanged(file), resize)

    def of_result(path: str) -> Picture:
        return _shrunk(path, root.read(path), Resize(THUMBNAIL_SIDE, enlarge=False))

    makers = {path: partial(of_input, *source) for path, source in inputs.items()}
    makers |= {entry.thumbnail: partial(of_result, entry.path) for entry in pictures}

    def make(paths: Sequence[str]) -> list[None]:
        for path in paths:
            with contextlib.suppress(BadInput, FileNotFoundError):
                image = makers[path]().image
                image.thumbnail((4 * side, 4 * side))
                root.create(path, images.encode(Picture(image), "JPEG", 88))
        return []

    in_threads(make, list(makers.keys() - root.paths(THUMBNAILS)))


def _shrunk(uri: str, data: bytes, resize: Resize) -> Picture:
    large = math.prod(images.size_of(data)) > LARGE_PIXELS
    with _one_large_image if large else contextlib.nullcontext():
        return images.decode(uri, data, resize)
