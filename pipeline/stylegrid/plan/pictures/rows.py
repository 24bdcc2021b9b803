"""From a picture to its manifest row, and from a row back to what the picture was made of."""

import hashlib
import json
import posixpath
from collections.abc import Callable
from datetime import UTC, datetime

from stylegrid.config.render import RenderConfig
from stylegrid.io.formats import stem
from stylegrid.io.masks import Region
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.inputs.shard_batches import Packed
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid_manifests.log import Row

LOCATION_COLUMNS = ("content", "styles", "mask", "outside", "style_mask", "start_picture")
CLASS_COLUMNS = ("content_class", "style_class")


def locations_of(inputs: InputSet) -> Row:
    content, styles, mask, outside, start = inputs
    others = (file and file.uri for file in (mask, outside, styles[0].mask, start))
    return dict(zip(LOCATION_COLUMNS, (content.uri, [s.uri for s in styles], *others), strict=True))


def row_of(
    job: Job, task: Task, output: Output, data: bytes, size: tuple[int, int], arithmetic: str
) -> Row:
    content, styles, mask, outside, start = task.inputs
    style_mask = styles[0].mask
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
        "mask_region": _region_text(mask),
        "style_mask_digest": style_mask and style_mask.digest,
        "style_mask_region": _region_text(style_mask),
        "start_picture_digest": start and start.digest,
        "look": job.look,
        "run": job.run,
        "time": datetime.now(UTC),
    }


def _region_text(mask: Input | None) -> str | None:
    return json.dumps(mask.region._asdict()) if mask and mask.region else None


def packed_columns(sample: Packed) -> Row:
    """The other members of a picture's sample."""
    return {
        "sidecars": [file.uri for file in sample.sidecars],
        "sidecar_digests": [file.digest for file in sample.sidecars],
        "packed_cls": sample.label,
    }


def config_of(look: str) -> RenderConfig:
    settings = {"edition": 1} | json.loads(look)
    keys = settings.keys() - {"model_digest", "dpi"}
    return RenderConfig.model_validate({key: settings[key] for key in keys})


def dpi_of(look: str) -> int | None:
    return json.loads(look).get("dpi")


def inputs_of(row: Row, find: Callable[[str], str] = str) -> InputSet:
    """`find` gives where a recorded file is now."""

    def optional(column: str) -> Input | None:
        if not row.get(column):
            return None
        values = json.loads(row.get(f"{column}_region") or "{}")
        region = Region(tuple(values["labels"]), values["invert"]) if values else None
        return _file(row[column], row[f"{column}_digest"], find)._replace(region=region)

    styles = zip(row["styles"], row["style_digests"], strict=True)
    return InputSet(
        Input(find(row["content"]), row["content_name"], row["content_digest"]),
        tuple(_file(*style, find, optional("style_mask")) for style in styles),
        *map(optional, ("mask", "outside", "start_picture")),
    )


def packed_of(row: Row, shard_path: str, find: Callable[[str], str]) -> Packed:
    key = stem(row["path"].removeprefix(f"{shard_path}/"))
    sidecars = (_file(*x, find) for x in zip(row["sidecars"], row["sidecar_digests"], strict=True))
    return Packed(key, inputs_of(row, find).content, tuple(sidecars), row["packed_cls"])


def _file(uri: str, digest: str, find: Callable[[str], str], mask: Input | None = None) -> Input:
    return Input(find(uri), posixpath.basename(uri), digest, mask)
