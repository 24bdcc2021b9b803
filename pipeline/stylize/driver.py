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

from manifests import storage
from manifests.root import unique_name
from pipeline import cluster, models
from pipeline.errors import Refused, Stopped
from pipeline.sources import refusing
from pipeline.stylize.actor import Actor, new_worker
from pipeline.stylize.failures import obsolete
from pipeline.stylize.ledger import Ledger
from pipeline.stylize.plan import Plan
from pipeline.stylize.survey import Survey, survey
from pipeline.stylize.work import Job, Outcome

if TYPE_CHECKING:
    from pipeline.stylize.pool import Pool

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


def look_over(plan: Plan) -> Survey:
    """Changes nothing."""
    with refusing("output", plan.root.uri):
        return survey(plan)


def carry_out(
    plan: Plan,
    record: dict[str, Any],
    replace: bool = False,
    progress: Progress = lambda settled, total: None,
    actor: type[Actor] = Actor,
) -> Result:
    """`record` is the resolved spec, which the root keeps."""
    started, root, found = time.monotonic(), plan.root, look_over(plan)
    if found.stale and not replace:
        raise Refused(
            f"output: {len(found.stale):,} finished pictures, such as {min(found.stale.values())}, "
            "were made from other inputs, settings or weights. "
            "Choose a new output, or pass --replace to delete them."
        )
    result = Result(root.uri, found.planned, found.done)
    if found.missing:
        with refusing("encoder", plan.look.encoder or ""):
            model = models.with_encoder(plan.decoder, plan.look.encoder)
    job = Job(unique_name(), root.uri, plan.look, plan.spans, plan.decoder.digest, replace)
    with refusing("output", root.uri):
        if found.missing or found.stale:
            root.manifest.begin(plan.extra_columns)
            root.record_run(
                job.run, {"spec": record, "model_digest": job.model_digest, "versions": _versions()}
            )
            _clear(plan, found)
        plan.inputs.remember()
    if found.missing:
        ledger = Ledger(root, job.run)
        try:
            _render(plan, found, job, model, ledger, progress, actor)
        except OSError as error:
            problem = f"{error.filename or root.uri}: {error.strerror}" if error.errno else error
            raise Stopped(f"Storage failed. {problem}. Mend that and run again.") from None
        result.made, result.failed, result.causes = ledger.made, ledger.failed, ledger.causes
    with contextlib.suppress(Refused, OSError):  # only tidying, which the next run can do
        root.prune_failures(partial(obsolete, plan, job.run))
    result.seconds = time.monotonic() - started
    return result


def _clear(plan: Plan, found: Survey) -> None:
    # Rows go first: a file without a row is harmless, and a row without a file is a lie.
    plan.root.manifest.retire({*found.stale, *found.lost})
    for path in found.stale.values():
        storage.patiently(storage.remove, f"{plan.root.uri}/{path}")


def _render(
    plan: Plan,
    found: Survey,
    job: Job,
    model: models.Model,
    ledger: Ledger,
    progress: Progress,
    actor: type[Actor],
) -> None:
    total, pool = len(found.missing), None
    progress(0, total)
    try:
        while found.missing:
            if total == 1 and not cluster.is_given():
                # Starting Ray would take several times as long as the picture.
                share = plan.workforce.gpus_per_worker
                worker = new_worker(job, model, os.cpu_count() or 1, 1 if share is None else share)
                outcomes: Iterable[Outcome] = [worker.render(list(found.to_do(plan)))]
            else:
                pool = pool or _open_pool(plan, job, model, actor)
                outcomes = pool.run(found.to_do(plan), len(found.missing), found.missing_tasks)
            for outcome in outcomes:
                ledger.add(outcome)
                ledger.stop_if_hopeless(total - ledger.made - ledger.failed)
                progress(ledger.made + ledger.failed + (pool.unreported if pool else 0), total)
            ledger.commit()
            if ledger.broken_styles - found.broken_styles:
                # Contents that drew a broken style now draw again.
                found = survey(plan)
                found.missing -= ledger.failed_ids
    finally:
        if pool:
            pool.close()
        ledger.commit()


def _open_pool(plan: Plan, job: Job, model: models.Model, actor: type[Actor]) -> "Pool":
    environment = cluster.connect()
    from pipeline.stylize.pool import Pool  # imports Ray, which must come after `connect`

    cluster.require_shared_by_all(job.record)
    return Pool(job, model, plan.workforce, environment, actor)


def _versions() -> dict[str, str]:
    packages = ("stylegrid", "torch", "ray", "pillow", "pyarrow")
    return {
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
