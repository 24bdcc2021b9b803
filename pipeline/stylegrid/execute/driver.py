"""A plan carried out: survey, render what is missing, commit."""

import contextlib
import os
import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, Any

from stylegrid import cluster
from stylegrid.errors import Refused, Stopped
from stylegrid.execute.actor import Actor, new_worker
from stylegrid.execute.committer import Committer
from stylegrid.io.sources import refusing
from stylegrid.models import files as models
from stylegrid.plan.diff import PlanDiff, diff_plan
from stylegrid.plan.failures import obsolete
from stylegrid.plan.plan import Plan
from stylegrid.plan.tasks import Job, Outcome
from stylegrid_manifests import storage
from stylegrid_manifests.root import unique_name

if TYPE_CHECKING:
    from stylegrid.execute.pool import Pool

# Called with the pictures settled so far and the number to make.
Progress = Callable[[int, int], None]


@dataclass
class Result:
    """What a run did. `causes` gives the reason for each file at fault."""

    output: str
    planned: int
    already_done: int
    made: int = 0
    failed: int = 0
    seconds: float = 0
    causes: dict[str, str] = field(default_factory=dict)
    gallery: str | None = None
    sheets: str | None = None

    def absorb(self, other: "Result") -> None:
        for name in ("planned", "already_done", "made", "failed", "seconds"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.causes |= other.causes


def checked_diff(plan: Plan) -> PlanDiff:
    """Changes nothing."""
    with refusing("output", plan.root.uri):
        return diff_plan(plan)


def execute(
    plan: Plan,
    record: dict[str, Any],
    replace: bool = False,
    progress: Progress = lambda settled, total: None,
    actor: type[Actor] = Actor,
) -> Result:
    """`record` is the resolved spec, which the root keeps."""
    started, root, found = time.monotonic(), plan.root, checked_diff(plan)
    if found.stale and not replace:
        raise Refused(
            f"output: {len(found.stale):,} finished pictures, such as {min(found.stale.values())}, "
            "were made from other inputs, settings or weights. "
            "Choose a new output, or pass --replace to delete them."
        )
    result = Result(root.uri, found.planned, found.done)
    if found.missing:
        with refusing("encoder", plan.config.encoder or ""):
            model = models.with_encoder(plan.decoder, plan.config.encoder)
    job = Job(unique_name(), root.uri, plan.config, plan.spans, plan.decoder.digest, replace)
    with refusing("output", root.uri):
        if found.missing or found.stale:
            root.manifest.begin(plan.extra_columns)
            root.record_run(
                job.run, {"spec": record, "model_digest": job.model_digest, "versions": _versions()}
            )
            _clear(plan, found)
        plan.inputs.remember()
    if found.missing:
        committer = Committer(root, job.run)
        try:
            _render(plan, found, job, model, committer, progress, actor)
        except OSError as error:
            problem = f"{error.filename or root.uri}: {error.strerror}" if error.errno else error
            raise Stopped(f"Storage failed. {problem}. Mend that and run again.") from None
        result.made, result.failed, result.causes = (
            committer.made,
            committer.failed,
            committer.causes,
        )
    with contextlib.suppress(Refused, OSError):  # only tidying, which the next run can do
        root.prune_failures(partial(obsolete, plan, job.run))
    result.seconds = time.monotonic() - started
    return result


def _clear(plan: Plan, found: PlanDiff) -> None:
    # Rows go first: a file without a row is harmless, and a row without a file is a lie.
    plan.root.manifest.retire({*found.stale, *found.lost})
    for path in found.stale.values():
        storage.with_retries(storage.remove, f"{plan.root.uri}/{path}")


def _render(
    plan: Plan,
    found: PlanDiff,
    job: Job,
    model: models.Model,
    committer: Committer,
    progress: Progress,
    actor: type[Actor],
) -> None:
    total, pool = len(found.missing), None
    progress(0, total)
    try:
        while found.missing:
            if total == 1 and not cluster.is_given():
                # Starting Ray would take several times as long as the picture.
                share = plan.worker_config.gpus_per_worker
                worker = new_worker(job, model, os.cpu_count() or 1, 1 if share is None else share)
                outcomes: Iterable[Outcome] = [worker.render(list(found.to_do(plan)))]
            else:
                pool = pool or _open_pool(plan, job, model, actor)
                outcomes = pool.run(found.to_do(plan), len(found.missing), found.missing_tasks)
            for outcome in outcomes:
                committer.add(outcome)
                committer.stop_if_hopeless(total - committer.made - committer.failed)
                progress(
                    committer.made + committer.failed + (pool.unreported if pool else 0), total
                )
            committer.commit()
            if committer.broken_styles - found.broken_styles:
                # Contents that drew a broken style now draw again.
                found = diff_plan(plan)
                found.missing -= committer.failed_ids
    finally:
        if pool:
            pool.close()
        committer.commit()


def _open_pool(plan: Plan, job: Job, model: models.Model, actor: type[Actor]) -> "Pool":
    environment = cluster.connect()
    from stylegrid.execute.pool import Pool  # imports Ray, which must come after `connect`

    cluster.require_shared_by_all(job.record)
    return Pool(job, model, plan.worker_config, environment, actor)


def _versions() -> dict[str, str]:
    packages = ("stylegrid", "torch", "ray", "pillow", "pyarrow")
    return {
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
