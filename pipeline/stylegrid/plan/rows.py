"""From a manifest's row back to what its picture was made of: the inverse of `Saver.row`."""

import json
import posixpath

from stylegrid.config.grid import MEAN, Point
from stylegrid.config.stylize import RenderConfig
from stylegrid.plan.tasks import Input, InputSet
from stylegrid_manifests.log import Row


def config_of(row: Row) -> RenderConfig:
    settings = json.loads(row["look"])
    del settings["model_digest"]
    return RenderConfig.model_validate(settings)


def point_of(row: Row, bands: tuple[str, ...]) -> Point:
    names, beta, mix = (MEAN, *bands), dict(row["beta"]), dict(row["mix"])
    shares = zip(*(mix.get(name, [1.0]) for name in names), strict=True)
    betas = tuple(beta.get(name, 1.0) for name in names)
    return Point(row["alpha"], betas, tuple(shares), row["keep_colour"], row["stroke"])


def inputs_of(row: Row) -> InputSet:
    def file(uri: str, digest: str) -> Input:
        return Input(uri, posixpath.basename(uri), digest)

    return InputSet(
        Input(row["content"], row["content_name"], row["content_digest"]),
        tuple(map(file, row["styles"], row["style_digests"])),
        row["mask"] and file(row["mask"], row["mask_digest"]),
        row["outside"] and file(row["outside"], row["outside_digest"]),
    )
