"""Executing a plan: find what is missing, render it, and commit the rows."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from stylegrid import cluster
from stylegrid.errors import Refused, Stopped
from stylegrid.execute import records
from stylegrid.execute.actor import Actor
from stylegrid.execute.chunks import ENCODE_COST
from stylegrid.execute.committer import Committer
from stylegrid.execute.copies import copy_files, delete_copies
from stylegrid.execute.local import LocalPool
from stylegrid.io.locations import refusing
from stylegrid.io.threads import in_threads
from stylegrid.models import files
from stylegrid.plan import roots
from stylegrid.plan.missing.diff import PlanDiff, diff_plan
from stylegrid.plan.missing.failures import obsolete
from stylegrid.plan.missing.outdated import Stored, refuse_changing_inputs
from stylegrid.plan.pictures.job import Job, Outcome
from stylegrid.plan.pictures.plan import Plan
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

# Called with the pictures settled so far and the number to make.
Progress = Callable[[float, int], None]

# Up to this many pictures take less time than starting Ray would save.
SMALL_JOB = 100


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
    copied: int = 0
    uncopied: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)  # files, by suffix
    gallery: str | None = None
    sheets: str | None = None

    def absorb(self, other: "Result") -> None:
        for name in ("planned", "already_done", "made", "failed", "seconds", "copied", "uncopied"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.causes |= other.causes


def checked_diff(plan: Plan, replace: bool) -> PlanDiff:
    """Refuses all that a run would refuse before it writes. Changes nothing."""
    with refusing("output", plan.root.uri):
        refuse_changing_inputs(plan, thorough=replace)
        diff = diff_plan(plan)
        copied = plan.root.copies() if plan.copies else {}
    new_copies = any(
        copied.get(path, {}).get("digest") != x.digest for path, x in plan.copies.items()
    )
    if (diff.has_work or new_copies) and not replace:
        refuse_changing_inputs(plan, thorough=True)
    if diff.to_make or diff.outdated.paths or new_copies:
        plan.refuse_harm()
    if (stale := diff.outdated.paths) and not replace:
        only_copies = len(stale) == len(diff.outdated.copies)
        kind = "copies" if only_copies else "shards" if plan.shards else "pictures"
        raise Refused(
            f"output: {len(stale):,} finished {kind}, such as {min(stale)}, "
            "were made from other inputs, settings or weights. "
            "Choose a new output, or pass --replace to delete them."
        )
    return diff


def whole_model(plan: Plan) -> files.Model:
    with refusing("encoder", plan.config.encoder or ""):
        return files.with_encoder(plan.model, plan.config.encoder)


def execute(
    plan: Plan,
    spec: dict[str, Any],
    replace: bool = False,
    progress: Progress = lambda settled, total: None,
    actor: type[Actor] = Actor,
) -> Result:
    """`spec` is the resolved spec, which the root keeps."""
    root, diff, job = plan.root, checked_diff(plan, replace), plan.job(replace)
    model = whole_model(plan) if diff.needs_workers else None
    with refusing("output", root.uri):
        resumed = any(
            records.covers(plan.selection, diff.planned, bool(plan.shards), run)
            for run in records.unfinished(root).values()
        )
        record = _begin(plan, diff, job, spec) if diff.has_work or resumed else None
        roots.keep_model(root, plan.config, plan.model)
        plan.inputs.remember()
    plan_seconds = time.monotonic() - plan.started
    try:
        uncopied, committer = copy_files(root, plan.copies), Committer(root, job.run, diff.lost)
        if model:
            # An input may have killed the last run. In an actor it kills no more than the actor.
            _render(plan, diff, job, model, committer, progress, actor, isolate=resumed)
        result = _result(plan, diff, committer, uncopied)
        if record:
            root.record_run(job.run, record | {"result": _summary(result, plan_seconds, committer)})
    except OSError as error:
        problem = f"{error.filename or root.uri}: {error.strerror}" if error.errno else error
        raise Stopped(f"Storage failed. {problem}. Mend that and run again.") from None
    with contextlib.suppress(Refused, OSError):  # only tidying, which the next run can do
        root.prune_failures(partial(obsolete, plan, job.run, committer.failed_ids))
    return result


def _result(plan: Plan, diff: PlanDiff, committer: Committer, uncopied: dict[str, str]) -> Result:
    # Members of shards that no run could use are not tried again, and still count as failed.
    lasting = {row["path"]: row["reason"] for row in diff.lasting_failures}
    done, failed = diff.done - committer.undone, committer.failed + len(diff.lasting_failures)
    return Result(
        plan.root.uri,
        planned=done + committer.made + failed if plan.shards else diff.planned,
        already_done=done,
        made=committer.made,
        failed=failed,
        seconds=time.monotonic() - plan.started,
        causes=committer.causes | lasting | uncopied | plan.unfound,
        copied=len(plan.copies) - len(uncopied),
        uncopied=len(uncopied),
        passed_over=plan.passed_over,
    )


def _begin(plan: Plan, diff: PlanDiff, job: Job, spec: dict[str, Any]) -> records.Record:
    root = plan.root
    root.require_safe_writes()
    root.manifest.begin(plan.config.edition or 1, plan.extra_columns)
    record = {
        "spec": spec,
        # A repair leaves no work of its own behind: what it misses, `verify` finds again.
        "selection": None if spec.get("kind") == "repair" else plan.selection,
        "planned": diff.planned,
        "shards": bool(plan.shards),
        "model_digest": job.model_digest,
        "versions": records.versions(),
    }
    root.record_run(job.run, record)
    root.manifest.revise(diff.revised)
    _delete(root, diff.outdated.files)
    delete_copies(root, diff.outdated.copies)
    if plan.classes is not None:
        root.record_classes(plan.classes)
    root.make_folders(plan.empty_folders())
    return record


def _delete(root: Root, files: Sequence[Stored]) -> None:
    """A file with other bytes than its row records is the user's, and stays where it is."""

    def delete(file: Stored) -> None:
        if root.sha256(file.path) == file.sha256:
            root.remove(file.path)

    # Rows go first: a file without a row is harmless, and a row without a file misleads.
    root.manifest.retire({file.id for file in files})
    in_threads(delete, files)


def _summary(result: Result, plan_seconds: float, committer: Committer) -> Row:
    stages = {"plan": plan_seconds, "render": result.seconds - plan_seconds, **committer.stages}
    return {
        **{name: getattr(result, name) for name in ("already_done", "made", "failed")},
        "seconds": round(result.seconds, 2),
        "stages": {name: round(seconds, 2) for name, seconds in stages.items()},
        "devices": sorted(committer.devices),
    }


def _render(
    plan: Plan,
    diff: PlanDiff,
    job: Job,
    model: files.Model,
    committer: Committer,
    progress: Progress,
    actor: type[Actor],
    isolate: bool,
) -> None:
    total = max(1, diff.to_make)
    progress(0, total)

    def report() -> None:
        progress(min(total, committer.made + committer.failed + pool.unreported), total)

    def settle(outcomes: Iterator[Outcome]) -> None:
        for outcome in outcomes:
            committer.add(outcome)
            committer.stop_if_hopeless(total - committer.made - committer.failed)
            report()

    wanted = plan.worker_config
    with contextlib.ExitStack() as stack:
        stack.callback(committer.commit)
        if total > SMALL_JOB or isolate or wanted.workers or cluster.is_given():
            environment = stack.enter_context(cluster.connected(job.record))
            from stylegrid.execute.pool import Pool  # imports Ray, which must come after that

            on_ray = Pool(job, model, wanted, environment, actor, plan.most_pixels())
            pool: Pool | LocalPool = stack.enter_context(contextlib.closing(on_ray))
        else:
            pool = LocalPool(job, model, wanted, report)
        if count := len(diff.shards):
            pictures = sum(task.source.pictures for task in diff.shards)
            settle(pool.run(map(plan.in_detail, diff.shards), pictures, count, count))
        while pictures := len(diff.missing):
            most = max(diff.missing_tasks, pictures // ENCODE_COST)
            settle(pool.run(diff.to_do(plan), pictures, diff.missing_tasks, most))
            committer.commit()
            if committer.broken_styles <= diff.broken_styles:
                return
            # Contents that drew a broken style now draw again, which gives their pictures new ids.
            diff = diff_plan(plan)
            committer.failed_ids &= diff.missing
            diff.missing -= committer.failed_ids
