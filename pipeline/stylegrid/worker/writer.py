"""From a rendered picture to its file and its row."""

import contextlib
import hashlib
import io
import json
import posixpath
import tempfile
from datetime import UTC, datetime

from stylegrid.errors import BadInput
from stylegrid.io import images
from stylegrid.plan.tasks import Input, Job, Output, Task
from stylegrid_manifests import storage
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root


class ImageWriter:
    def __init__(self, job: Job, precision: str, on_gpu: bool = False) -> None:
        self.job, self.precision, self.root = job, precision, Root(job.root)
        # Writing a JPEG to memory is quicker, but Pillow holds the GIL: 500 a second at most.
        self._scratch = tempfile.TemporaryFile if on_gpu else io.BytesIO
        self.bands = job.config.band_names
        config = job.config.model_dump(mode="json", exclude_none=True)
        self.config = json.dumps({**config, "model_digest": job.model_digest})
        self.public_config = {k: v for k, v in config.items() if k not in ("model", "encoder")}

    def save(self, task: Task, output: Output, picture: images.Picture) -> Row:
        kind = (self.job.config.file_format or picture.kind).upper()
        try:
            data = images.encode(
                picture,
                kind,
                self.job.config.jpeg_quality,
                self._recipe(task, output),
                self._scratch,
            )
        except (OSError, ValueError) as error:  # WebP, for one, stops at 16,383 pixels a side
            if getattr(error, "errno", None):  # the system's trouble, not the picture's
                raise
            raise BadInput(
                task.inputs.content.uri, f"it cannot be saved as {kind}: {error}"
            ) from None
        if not self.root.create(output.path, data):
            data = self._settle(output, data)
        return self.row(task, output, data, picture.stored_size)

    def _settle(self, output: Output, data: bytes) -> bytes:
        """A file is already there. Keep it if it is this very picture, from a crash or a rival."""
        uri, found = f"{self.root.uri}/{output.path}", self.root.read(output.path)
        description = images.description_of(found)
        if description.startswith(f'{{"stylegrid": "{output.id}"'):
            with contextlib.suppress(BadInput):  # a damaged one is replaced
                images.decode(uri, found, images.Resize())
                return found
        elif not description.startswith('{"stylegrid": '):
            raise BadInput(uri, "a file that stylegrid did not write is in the way; move it")
        elif not self.job.replace:
            raise BadInput(uri, "a picture with other settings is in the way; pass --replace")
        storage.with_retries(storage.replace, uri, data)
        return data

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
            **output.point.values(self.bands),
            **self.public_config,
            "model_digest": self.job.model_digest,
        }
        return json.dumps({key: value for key, value in recipe.items() if value is not None})

    def row(self, task: Task, output: Output, data: bytes, size: tuple[int, int]) -> Row:
        content, styles, mask, outside = task.inputs
        return {
            **(task.extra or {}),
            "id": output.id,
            "path": output.path,
            "content": content.uri,
            "styles": [style.uri for style in styles],
            "method": self.job.config.method,
            **output.point.values(self.bands),
            "mask": mask and mask.uri,
            "outside": outside and outside.uri,
            "width": size[0],
            "height": size[1],
            "bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "quality": self.job.config.quality,
            "arithmetic": self.precision,
            "content_name": content.name,
            "content_digest": content.digest,
            "style_digests": [style.digest for style in styles],
            "mask_digest": mask and mask.digest,
            "outside_digest": outside and outside.digest,
            "look": self.config,
            "run": self.job.run,
            "time": datetime.now(UTC),
        }
