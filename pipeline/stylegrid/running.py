"""Running a stylizing spec from start to gallery."""

import logging

from stylegrid import cluster
from stylegrid.config.stylize import Again, Spec
from stylegrid.errors import Refused
from stylegrid.execute.driver import Progress, Result, execute
from stylegrid.plan.plan import Plan, SpecPlan
from stylegrid.plan.replay import plans_again
from stylegrid.report.gallery import PAGE, refresh_gallery
from stylegrid_manifests.root import Root


def plans_of(spec: Spec | Again) -> list[Plan]:
    cluster.refuse_upload_cache(spec.output)
    return plans_again(spec) if isinstance(spec, Again) else [SpecPlan(spec)]


def run(
    spec: Spec | Again, replace: bool = False, progress: Progress = lambda settled, total: None
) -> Result:
    record = spec.model_dump(mode="json", exclude_none=True)
    result, *others = (execute(plan, record, replace, progress) for plan in plans_of(spec))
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
