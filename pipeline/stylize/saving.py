"""From a rendered picture to its file and its row."""

import contextlib
import hashlib
import io
import json
import posixpath
import tempfile
from datetime import UTC, datetime

from manifests import storage
from manifests.log import Row
from manifests.root import Root
from pipeline import images
from pipeline.errors import BadInput
from pipeline.stylize.work import Input, Job, Shot, Task


class Saver:
    def __init__(self, job: Job, arithmetic: str, on_gpu: bool = False) -> None:
        self.job, self.arithmetic, self.root = job, arithmetic, Root(job.root)
        # Writing a JPEG to memory is quicker, but Pillow holds the GIL: 500 a second at most.
        self._scratch = tempfile.TemporaryFile if on_gpu else io.BytesIO
        self.bands = job.look.band_names
        look = job.look.model_dump(mode="json", exclude_none=True)
        self.look = json.dumps({**look, "model_digest": job.model_digest})
        self.public_look = {k: v for k, v in look.items() if k not in ("model", "encoder")}

    def save(self, task: Task, shot: Shot, picture: images.Picture) -> Row:
        kind = (self.job.look.file_format or picture.kind).upper()
        try:
            data = images.encode(
                picture, kind, self.job.look.jpeg_quality, self._recipe(task, shot), self._scratch
            )
        except (OSError, ValueError) as error:  # WebP, for one, stops at 16,383 pixels a side
            if getattr(error, "errno", None):  # the system's trouble, not the picture's
                raise
            raise BadInput(
                task.cast.content.uri, f"it cannot be saved as {kind}: {error}"
            ) from None
        if not self.root.create(shot.path, data):
            data = self._settle(shot, data)
        return self.row(task, shot, data, picture.stored_size)

    def _settle(self, shot: Shot, data: bytes) -> bytes:
        """A file is already there. Keep it if it is this very picture, from a crash or a rival."""
        uri, found = f"{self.root.uri}/{shot.path}", self.root.read(shot.path)
        description = images.description_of(found)
        if description.startswith(f'{{"stylegrid": "{shot.id}"'):
            with contextlib.suppress(BadInput):  # a damaged one is replaced
                images.decode(uri, found, images.Framing())
                return found
        elif not description.startswith('{"stylegrid": '):
            raise BadInput(uri, "a file that stylegrid did not write is in the way; move it")
        elif not self.job.replace:
            raise BadInput(uri, "a picture with other settings is in the way; pass --replace")
        storage.patiently(storage.replace, uri, data)
        return data

    def _recipe(self, task: Task, shot: Shot) -> str:
        """Travels with the picture, so it names files without their folders."""

        def named(file: Input | None) -> dict[str, str] | None:
            return file and {"name": posixpath.basename(file.name), "digest": file.digest}

        cast = task.cast
        recipe = {
            "stylegrid": shot.id,
            "content": named(cast.content),
            "styles": [named(style) for style in cast.styles],
            "mask": named(cast.mask),
            "outside": named(cast.outside),
            **shot.point.values(self.bands),
            **self.public_look,
            "model_digest": self.job.model_digest,
        }
        return json.dumps({key: value for key, value in recipe.items() if value is not None})

    def row(self, task: Task, shot: Shot, data: bytes, size: tuple[int, int]) -> Row:
        content, styles, mask, outside = task.cast
        return {
            **(task.extra or {}),
            "id": shot.id,
            "path": shot.path,
            "content": content.uri,
            "styles": [style.uri for style in styles],
            "method": self.job.look.method,
            **shot.point.values(self.bands),
            "mask": mask and mask.uri,
            "outside": outside and outside.uri,
            "width": size[0],
            "height": size[1],
            "bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "quality": self.job.look.quality,
            "arithmetic": self.arithmetic,
            "content_name": content.name,
            "content_digest": content.digest,
            "style_digests": [style.digest for style in styles],
            "mask_digest": mask and mask.digest,
            "outside_digest": outside and outside.digest,
            "look": self.look,
            "run": self.job.run,
            "time": datetime.now(UTC),
        }
