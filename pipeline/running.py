"""Running a stylizing spec from start to gallery."""

import logging

from manifests import storage
from manifests.root import Root
from pipeline import cluster
from pipeline.errors import Refused
from pipeline.report.gallery import PAGE, write_gallery
from pipeline.stylize.again import plans_again
from pipeline.stylize.driver import Progress, Result, carry_out
from pipeline.stylize.plan import Plan, SpecPlan
from pipeline.stylize.spec import Again, Spec

MAX_PICTURES_FOR_UNASKED_GALLERY = 2_000


def plans_of(spec: Spec | Again) -> list[Plan]:
    cluster.refuse_upload_cache(spec.output)
    return plans_again(spec) if isinstance(spec, Again) else [SpecPlan(spec)]


def run(
    spec: Spec | Again, replace: bool = False, progress: Progress = lambda settled, total: None
) -> Result:
    record = spec.model_dump(mode="json", exclude_none=True)
    result, *others = (carry_out(plan, record, replace, progress) for plan in plans_of(spec))
    for other in others:
        result.absorb(other)
    if result.planned <= MAX_PICTURES_FOR_UNASKED_GALLERY:
        result.gallery = _refreshed_gallery(Root(spec.output), bool(result.made or result.failed))
        if result.gallery and Root(spec.output).paths("sheets"):
            result.sheets = f"{spec.output}/sheets"
    return result


def _refreshed_gallery(root: Root, changed: bool) -> str | None:
    uri = f"{root.uri}/{PAGE}"
    if root.manifest.read(["id"]).num_rows > MAX_PICTURES_FOR_UNASKED_GALLERY:
        return None
    try:
        if changed or not storage.find(uri):
            write_gallery(root)
    except Refused as refusal:  # the pictures are what was asked for, and they are done
        logging.getLogger("stylegrid").warning("%s", refusal)
        return None
    return uri
