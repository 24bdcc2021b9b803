"""Running a stylizing spec from start to gallery."""

import logging

from manifests.root import Root
from pipeline import cluster
from pipeline.errors import Refused
from pipeline.report.gallery import PAGE, refresh_gallery
from pipeline.stylize.again import plans_again
from pipeline.stylize.driver import Progress, Result, carry_out
from pipeline.stylize.plan import Plan, SpecPlan
from pipeline.stylize.spec import Again, Spec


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
    root = Root(spec.output)
    try:
        if refresh_gallery(root, result.planned):
            result.gallery = f"{root.uri}/{PAGE}"
            result.sheets = f"{root.uri}/sheets" if root.paths("sheets") else None
    except Refused as refusal:  # the pictures are what was asked for, and they are done
        logging.getLogger("stylegrid").warning("%s", refusal)
    return result
