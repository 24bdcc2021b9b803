"""From a manifest's row back to what its picture was made of: the inverse of `Saver.row`."""

import json
import posixpath

from manifests.log import Row
from pipeline.stylize.grid import MEAN, Point
from pipeline.stylize.spec import Look
from pipeline.stylize.work import Cast, Input


def look_of(row: Row) -> Look:
    settings = json.loads(row["look"])
    del settings["model_digest"]
    return Look.model_validate(settings)


def point_of(row: Row, bands: tuple[str, ...]) -> Point:
    names, beta, mix = (MEAN, *bands), dict(row["beta"]), dict(row["mix"])
    shares = zip(*(mix.get(name, [1.0]) for name in names), strict=True)
    betas = tuple(beta.get(name, 1.0) for name in names)
    return Point(row["alpha"], betas, tuple(shares), row["keep_colour"], row["stroke"])


def cast_of(row: Row) -> Cast:
    def file(uri: str, digest: str) -> Input:
        return Input(uri, posixpath.basename(uri), digest)

    return Cast(
        Input(row["content"], row["content_name"], row["content_digest"]),
        tuple(map(file, row["styles"], row["style_digests"])),
        row["mask"] and file(row["mask"], row["mask_digest"]),
        row["outside"] and file(row["outside"], row["outside_digest"]),
    )
