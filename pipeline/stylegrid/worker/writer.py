"""From a rendered picture to its file and its row."""

import contextlib
import errno
import io
import json
import posixpath
import re
import tempfile
from dataclasses import replace
from typing import Protocol

from stylegrid.errors import BadInput
from stylegrid.io import encoding, images
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.rows import row_of
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

# These concern one path. Any other error of the store would meet every picture, and ends the run.
PATH_ERRORS = {errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ}


class Writer(Protocol):
    def write(self, task: Task, output: Output, picture: images.Picture) -> Row:
        """Store a picture whole or not at all. Several threads call this at once."""


class Encoder:
    """Gives a picture's file, with its recipe inside."""

    def __init__(self, job: Job, arithmetic: str, on_gpu: bool = False) -> None:
        self.job, self.arithmetic = job, arithmetic
        # Writing a JPEG to memory is quicker, but Pillow holds the GIL: 500 a second at most.
        self._scratch = tempfile.TemporaryFile if on_gpu else io.BytesIO
        settings = json.loads(job.look)
        self._public = {key: settings[key] for key in settings if key not in ("model", "encoder")}

    def encoded(self, task: Task, output: Output, picture: images.Picture) -> bytes:
        config = self.job.config
        kind, recipe = (config.file_format or picture.kind).upper(), self._recipe(task, output)
        picture = replace(picture, dpi=(self.job.dpi, self.job.dpi)) if self.job.dpi else picture
        # Loaders ignore a profile, and it would add 600 bytes to each of a mirror's files.
        options = (config.jpeg_quality, recipe, self._scratch, config.layout != "mirror")
        try:
            return encoding.encode(picture, kind, *options)
        except (OSError, ValueError) as error:  # WebP, for one, stops at 16,383 pixels a side
            if getattr(error, "errno", None):  # the system's trouble, not the picture's
                raise
            reason = f"it cannot be saved as {kind}: {error}"
            raise BadInput(task.inputs.content.uri, reason) from None

    def _recipe(self, task: Task, output: Output) -> str:
        """Travels with the picture, so it names files without their folders."""

        def named(file: Input | None) -> dict[str, str] | None:
            return file and {"name": posixpath.basename(file.name), "digest": file.digest}

        inputs = task.inputs
        recipe = {
            "stylegrid": output.id,
            "content": named(inputs.content),
            "styles": [named(style) for style in inputs.styles],
            "mask": named(inputs.mask),
            "outside": named(inputs.outside),
            "style_mask": named(inputs.styles[0].mask),
            "start_picture": named(inputs.start),
            **output.point.values(self.job.config.band_names),
            **self._public,
        }
        return json.dumps({key: value for key, value in recipe.items() if value is not None})


def id_in(data: bytes) -> str | None:
    """The id in a file's recipe. None if stylegrid did not write one there."""
    found = re.match(r'{"stylegrid": "(\w+)"', encoding.description_of(data))
    return found and found[1]


class MemoryWriter:
    """Keeps the files by their ids, for a shard."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.files = encoder, dict[str, bytes]()

    def write(self, task: Task, output: Output, picture: images.Picture) -> Row:
        self.files[output.id] = self.encoder.encoded(task, output, picture)
        return {"id": output.id}


class FileWriter:
    """One file for each picture."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.job, self.root = encoder, encoder.job, Root(encoder.job.root)

    def write(self, task: Task, output: Output, picture: images.Picture) -> Row:
        data = self.encoder.encoded(task, output, picture)
        try:
            if not self.root.create(output.path, data):
                data = self._settle(output, data)
        except OSError as error:
            if error.errno not in PATH_ERRORS:
                raise
            reason = f"its picture cannot be saved at that path: {error.strerror}"
            raise BadInput(task.inputs.content.uri, reason) from None
        return row_of(self.job, task, output, data, picture.stored_size, self.encoder.arithmetic)

    def _settle(self, output: Output, data: bytes) -> bytes:
        """A file is already there. Keep it if it is this very picture, from a crash or a rival."""
        uri, found = f"{self.root.uri}/{output.path}", self.root.read(output.path)
        if (own := id_in(found)) == output.id:
            with contextlib.suppress(BadInput):  # a damaged one makes way
                images.decode(uri, found, images.Resize())
                return found
        elif not own:
            raise BadInput(uri, "a file that stylegrid did not write is in the way; move it")
        elif not self.job.replace:
            raise BadInput(uri, "a picture with other settings is in the way; pass --replace")
        # An editor keeps our recipe in a file that it has changed, so this one may hold work.
        self.root.set_aside(output.path, self.job.run)
        return data if self.root.create(output.path, data) else self._settle(output, data)
