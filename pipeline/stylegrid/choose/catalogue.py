"""A root's pictures as people browse them: each at a place on named axes, with thumbnails."""

import contextlib
import json
import math
import re
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from stylegrid.config.axes import Point
from stylegrid.config.render import RenderConfig
from stylegrid.errors import BadInput
from stylegrid.io import encoding, images, readers
from stylegrid.io.images import Picture, Resize
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input, InputSet, read_unchanged
from stylegrid.plan.pictures.rows import config_of, inputs_of
from stylegrid.plan.roots import COLUMN_NAMES, input_finder
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import shards_in

THUMBNAILS = "gallery/thumbnails"
THUMBNAIL_NAME = re.compile(rf"{THUMBNAILS}/[0-9a-f]{{20}}[\w-]*\.jpg")
THUMBNAIL_SIDE = 320
# A photo is also shown large, under its picture, unless there are very many.
PHOTO_SIDE, MAX_LARGE_PHOTOS = 1024, 1000
LARGE_PIXELS = 8_000_000

_one_large_image = threading.Lock()


class Score(NamedTuple):
    style_reached: float | None
    subject_kept: float | None
    embedding: np.ndarray


class Entry(NamedTuple):
    id: str
    path: str
    size: tuple[int, int]
    inputs: InputSet
    config: RenderConfig
    settings: dict[str, str]  # the axes that come from the settings
    point: dict[str, str]  # the axes that come from the grid
    score: Score | None
    in_shard: bool = False

    @property
    def thumbnail(self) -> str:
        return f"{THUMBNAILS}/{self.id}.jpg"

    @property
    def shown(self) -> str:
        """A browser cannot look into a shard, so it gets a copy."""
        return f"{THUMBNAILS}/{self.id}-large.jpg" if self.in_shard else self.path


class Catalogue:
    """Holds only the pictures whose files are there, and the inputs that are as they were."""

    def __init__(self, root: Root) -> None:
        self.root, self.entries = root, _entries(root)
        files = {file for entry in self.entries for file in entry.inputs.files}
        now = Inputs(root).digests_of("input", (file.uri for file in files), known=files)
        self._unchanged = {file for file in files if now.get(file.uri) == file.digest}
        few = len({entry.inputs.content for entry in self.entries}) <= MAX_LARGE_PHOTOS
        self._photo_side = PHOTO_SIDE if few else THUMBNAIL_SIDE
        # What makes each thumbnail that the page shows, by its path.
        self.thumbnails: dict[str, Callable[[], bytes]] = {}
        for entry in self.entries:
            read = partial(readers.read, f"{root.uri}/{entry.path}")
            if entry.in_shard:
                self.thumbnails[entry.shown] = partial(
                    jpeg_copy, entry.path, read, _small(PHOTO_SIDE)
                )
            self.thumbnails[entry.thumbnail] = partial(jpeg_copy, entry.path, read, _small())
            self.photo_of(entry)
            for file in entry.inputs.files[1:]:
                self.thumbnail_of(file)

    def name_of(self, file: Input) -> str:
        return file.name

    def photo_of(self, entry: Entry) -> str:
        """The content as the picture frames it, and no larger than the picture."""
        side, config = min(self._photo_side, max(*entry.size, 64)), entry.config
        if config.crop and config.size:
            resize = Resize(round(config.size * min(1, side / config.crop)), min(side, config.crop))
        else:
            resize = _small(min(self._photo_side, *entry.size))
        return self.thumbnail_of(entry.inputs.content, resize)

    def thumbnail_of(self, file: Input, resize: Resize | None = None) -> str:
        """Empty for a file that was removed or replaced, of which no copy may stay."""
        if file not in self._unchanged:
            return ""
        resize = resize or _small()
        name = "".join(filter(str.isalnum, file.digest))
        path = f"{THUMBNAILS}/{name}-{resize.short_side}-{resize.crop or 0}.jpg"
        if path not in self.thumbnails:
            read = partial(read_unchanged, file)
            self.thumbnails[path] = partial(jpeg_copy, file.uri, read, resize)
        return path

    def thumbnail(self, path: str) -> bytes | None:
        """From the root if it is there. None if it cannot be made."""
        with contextlib.suppress(FileNotFoundError):
            return self.root.read(path) if path in self.thumbnails else None
        with contextlib.suppress(BadInput, FileNotFoundError):
            return self.thumbnails[path]()
        return None

    def write_thumbnails(self) -> None:
        """Those that are not there yet. Any that the page no longer shows are removed."""
        present = set(self.root.paths(THUMBNAILS))

        def write(path: str) -> None:
            if data := self.thumbnail(path):
                self.root.create(path, data)

        in_threads(write, list(self.thumbnails.keys() - present))
        for path in filter(THUMBNAIL_NAME.fullmatch, present - self.thumbnails.keys()):
            self.root.remove(path)


def _small(side: int = THUMBNAIL_SIDE) -> Resize:
    return Resize(side, enlarge=False)


def jpeg_copy(uri: str, read: Callable[[], bytes], resize: Resize, quality: int = 88) -> bytes:
    """Made from the pixels alone, so it has none of the file's metadata."""
    data = read()
    large = math.prod(images.size_of(data)) > LARGE_PIXELS
    with _one_large_image if large else contextlib.nullcontext():
        image = images.decode(uri, data, resize).image
    image.thumbnail((4 * min(image.size),) * 2)
    return encoding.encode(Picture(image), "JPEG", quality)


@cache
def _settings(look: str) -> tuple[RenderConfig, dict[str, str]]:
    config = config_of(look)
    values = config.model_dump(exclude={"bands", "model", "encoder"})
    settings = {name: "default" if value is None else str(value) for name, value in values.items()}
    edges = (f"{name} {band.model_dump(exclude_none=True)}" for name, band in config.bands.items())
    bands = re.sub(r"[{}']", "", "; ".join(edges))
    return config, settings | {"bands": bands, "model": json.loads(look)["model_digest"][:8]}


def _entries(root: Root) -> list[Entry]:
    scores, found = _scores(root), []
    present, find, labels = set(root.paths("images")), input_finder(root), cache(Point.labels)
    for table in root.manifest.tables(sorted(COLUMN_NAMES - {"time", "run", "arithmetic"})):
        shards = shards_in(table.schema)
        whole = tuple(f"{shard.path}/" for shard in shards if shard.path in present)
        for row in table.to_pylist():
            if row["path"] in present or row["path"].startswith(whole):
                config, settings = _settings(row["look"])
                point = labels(Point.of(row, config.band_names), config.band_names)
                size, score = (row["width"], row["height"]), scores.get((row["id"], row["sha256"]))
                inputs = inputs_of(row, find)
                found.append(
                    Entry(
                        row["id"],
                        row["path"],
                        size,
                        inputs,
                        config,
                        settings,
                        point,
                        score,
                        bool(shards),
                    )
                )
    return found


def _scores(root: Root) -> dict[tuple[str, str], Score]:
    if not (table := root.scores()):
        return {}
    embeddings = table["embedding"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    columns = (table[name].to_pylist() for name in table.column_names[:-1])
    return {
        (id_, sha256): Score(style, subject, embedding)
        for id_, sha256, style, subject, embedding in zip(*columns, embeddings, strict=True)
    }
