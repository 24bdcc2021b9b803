"""Running a stylizing spec from start to gallery."""

import contextlib
import logging
from collections.abc import Sequence

from stylegrid import cluster
from stylegrid.choose.gallery import PAGE, refresh_gallery
from stylegrid.config.stylize import Again, Spec
from stylegrid.errors import Refused
from stylegrid.execute.driver import Progress, Result, checked_diff, execute
from stylegrid.plan import roots
from stylegrid.plan.pictures.again import plans_again
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.replay import plans_of_recipe
from stylegrid.plan.pictures.spec_plan import SpecPlan


def plans_of(spec: Spec | Again) -> Sequence[Plan]:
    cluster.require_supported_system()
    cluster.refuse_upload_cache(spec.output)
    if isinstance(spec, Spec):
        return [SpecPlan(spec)]
    return plans_of_recipe(spec) if spec.whole else plans_again(spec)


def run(
    spec: Spec | Again, replace: bool = False, progress: Progress = lambda settled, total: None
) -> Result:
    record, plans = spec.model_dump(mode="json", exclude_none=True), plans_of(spec)
    for plan in plans[1:]:  # so that any refusal comes before any work
        checked_diff(plan, replace)
    result, *others = (execute(plan, record, replace, progress) for plan in plans)
    for other in others:
        result.absorb(other)
    root, config = roots.open_root(spec.output), plans[0].config
    if isinstance(spec, Spec) and not spec.edition and config.edition:
        with contextlib.suppress(OSError):  # a finished root may be read-only
            roots.tell_once_of_new_edition(root, config.edition)
    try:
        if refresh_gallery(root, result.planned, config.layout == "mirror"):
            result.gallery = f"{root.uri}/{PAGE}"
            result.sheets = f"{root.uri}/sheets" if root.paths("sheets") else None
    except (Refused, OSError) as error:  # the pictures are what was asked for, and they are done
        logging.getLogger("stylegrid").warning("The gallery was not written. %s", error)
    return result
