"""From a picture to its manifest row, and from a row back to what the picture was made of."""

import hashlib
import json
import posixpath
from collections.abc import Callable
from datetime import UTC, datetime

from stylegrid.config.render import RenderConfig
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid_manifests.log import Row

LOCATION_COLUMNS = ("content", "styles", "mask", "outside")


def locations_of(inputs: InputSet) -> Row:
    content, styles, mask, outside, _ = inputs
    uris = (content.uri, [s.uri for s in styles], mask and mask.uri, outside and outside.uri)
    return dict(zip(LOCATION_COLUMNS, uris, strict=True))


def row_of(
    job: Job, task: Task, output: Output, data: bytes, size: tuple[int, int], arithmetic: str
) -> Row:
    content, styles, mask, outside, _ = task.inputs
    return {
        **(task.extra or {}),
        **locations_of(task.inputs),
        **output.point.values(job.config.band_names),
        "id": output.id,
        "path": output.path,
        "method": job.config.method,
        "width": size[0],
        "height": size[1],
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "quality": job.config.quality,
        "arithmetic": arithmetic,
        "content_name": content.name,
        "content_digest": content.digest,
        "style_digests": [style.digest for style in styles],
        "mask_digest": mask and mask.digest,
        "outside_digest": outside and outside.digest,
        "look": job.look,
        "run": job.run,
        "time": datetime.now(UTC),
    }


def config_of(look: str) -> RenderConfig:
    settings = {"edition": 1} | json.loads(look)
    del settings["model_digest"]
    return RenderConfig.model_validate(settings)


def inputs_of(row: Row, find: Callable[[str], str] = str) -> InputSet:
    """`find` gives where a recorded file is now."""

    def file(uri: str, digest: str) -> Input:
        return Input(find(uri), posixpath.basename(uri), digest)

    return InputSet(
        file(row["content"], row["content_digest"])._replace(name=row["content_name"]),
        tuple(map(file, row["styles"], row["style_digests"])),
        row["mask"] and file(row["mask"], row["mask_digest"]),
        row["outside"] and file(row["outside"], row["outside_digest"]),
    )
