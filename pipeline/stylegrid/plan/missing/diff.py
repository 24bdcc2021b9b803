"""A plan held against what its root already has, whether that is files or shards.

One rule says what is outdated: a recorded file that the plan would not make as it is, unless the
plan leaves its contents out. `outdated.py` has it.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.errors import Refused
from stylegrid.plan.inputs.digests import release_arrow_memory
from stylegrid.plan.missing.outdated import Outdated
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.rows import CLASS_COLUMNS, LOCATION_COLUMNS, locations_of
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

# In place of a recorded row's fingerprint, once the plan has met the row.
MET = None


@dataclass
class PlanDiff:
    broken_styles: set[str]
    outdated: Outdated
    done: int = 0
    missing: set[str] = field(default_factory=set)  # the ids of pictures that are files
    missing_tasks: int = 0
    lost: set[str] = field(default_factory=set)  # missing, though they have a row
    revised: dict[str, Row] = field(default_factory=dict)  # moved inputs and corrected labels
    shards: list[ShardTask] = field(default_factory=list)  # to write, or to read again
    missing_in_shards: int = 0  # pictures, as an estimate
    lasting_failures: list[Row] = field(default_factory=list)  # in shards that are finished

    @property
    def planned(self) -> int:
        return self.done + self.to_make + len(self.lasting_failures)

    @property
    def to_make(self) -> int:
        return len(self.missing) + self.missing_in_shards

    @property
    def needs_workers(self) -> bool:
        return bool(self.missing or self.shards)

    @property
    def has_work(self) -> bool:
        return bool(self.needs_workers or self.outdated.paths or self.revised)

    def to_do(self, plan: Plan) -> Iterator[Task]:
        """Each missing picture once, even if the plan names it twice."""
        waiting = set(self.missing)
        for task in plan.tasks(self.broken_styles):
            if outputs := {output.id: output for output in task.outputs if output.id in waiting}:
                waiting.difference_update(outputs)
                yield task._replace(outputs=list(outputs.values()))


def diff_plan(plan: Plan) -> PlanDiff:
    """Refuses a plan that lacks a picture which this release cannot draw."""
    diff = PlanDiff(plan.root.broken_styles(), Outdated(plan))
    if plan.shards or (plan.naming.mirror and plan.root.has("images/shard-000000.tar")):
        _match_shards(plan, diff)
    if not plan.shards or plan.fixed:
        _match_pictures(plan, diff)
    diff.outdated.judge_copies()
    return diff


def _match_shards(plan: Plan, diff: PlanDiff) -> None:
    """No picture's row is read, unless a shard's source has changed."""
    plan.root.manifest.catch_up()
    unplanned, present = dict(plan.root.manifest.shards), set(plan.root.paths("images"))
    if plan.classes is not None and len(plan.root.manifest.ids) > len(unplanned):
        raise Refused(f"shard_size: {plan.root.uri} holds pictures as files. Choose a new output.")
    if not plan.shards and any(x.source in plan.whole_folders for x in unplanned.values()):
        raise Refused(f"output: {plan.root.uri} holds these pictures in shards. Set shard_size.")
    for task in plan.shards:
        old = unplanned.pop(task.path, None)
        kept = old and diff.outdated.judge_shard(old, task) and old.path in present
        if not (old and kept):
            plan.require_drawable(plan.points_of(task))
            diff.shards.append(task)
            diff.missing_in_shards += task.source.pictures
            continue
        diff.done += old.pictures
        if old.retry or (old.source, old.source_size, old.source_stamp) != task.source.file:
            if old.retry or old.path in diff.outdated.paths:
                plan.require_drawable(plan.points_of(task))
            diff.shards.append(task._replace(sha256=old.sha256))
            diff.missing_in_shards += len(old.failures)
        else:
            diff.lasting_failures += old.failures
    if plan.shards:
        diff.outdated.judge_unplanned_shards(unplanned.values())


def _match_pictures(plan: Plan, diff: PlanDiff) -> None:
    extra = [*CLASS_COLUMNS, *(column.name for column in plan.extra_columns)]
    described, blank = [*LOCATION_COLUMNS, *extra], dict.fromkeys(extra)
    recorded, lost = _recorded(plan.root, described)
    release_arrow_memory()
    claims: dict[str, str] = {}
    for task in plan.tasks(diff.broken_styles):
        before, values, fingerprint = len(diff.missing), blank, 0
        if recorded:
            values = locations_of(task.inputs) | blank | (task.extra or {})
            fingerprint = _fingerprint(map(values.get, described))
        for id_, path, _ in task.outputs:
            known = recorded.get(id_, 0)
            if plan.naming.mirror:
                _claim(claims, path, task, known is MET or id_ in diff.missing)
            if id_ not in recorded:
                diff.missing.add(id_)
            elif known is not MET:
                recorded[id_] = MET
                if known != fingerprint:
                    diff.revised[id_] = values
        if len(diff.missing) > before:
            diff.missing_tasks += 1
            plan.require_drawable(x.point for x in task.outputs if x.id in diff.missing)

    unmet = {id_ for id_, known in recorded.items() if known is not MET}
    diff.done, diff.lost = diff.done + len(recorded) - len(unmet), lost & diff.missing
    if unplanned := unmet | (lost - diff.missing):
        diff.outdated.judge_unplanned_pictures(unplanned, claims)
    diff.outdated.judge_lost_pictures(lost - diff.missing - {x.id for x in diff.outdated.files})


def _fingerprint(values: Iterable[object]) -> int:
    return hash(repr(tuple(values)))


def _recorded(root: Root, described: list[str]) -> tuple[dict[str, int | None], set[str]]:
    """The fingerprint of each row that has a file, and the ids of those that have none."""
    # Rows first, files second: a row then never looks lost because another driver just wrote it.
    fingerprints: dict[str, int | None] = {}
    places = []
    for table in root.manifest.tables(["id", "path", *described], of_shards=False):
        absent = [None] * len(table)
        used = {n for n in table.column_names if table[n].null_count < len(table)}
        columns = (table[n].to_pylist() if n in used else absent for n in described)
        rows = map(_fingerprint, zip(*columns, strict=True))
        fingerprints.update(zip(table["id"].to_pylist(), rows, strict=True))
        places.append(table.select(["id", "path"]))
    if not fingerprints:
        return {}, set()
    table = pa.concat_tables(places)
    # A stray's name need not be UTF-8.
    paths = pa.array(map(os.fsencode, root.paths("images")), pa.binary())
    present = pc.is_in(table["path"].cast(pa.binary()), paths)
    lost = set(table["id"].filter(pc.invert(present)).to_pylist())
    for id_ in lost:
        del fingerprints[id_]
    return fingerprints, lost


def _claim(claims: dict[str, str], path: str, task: Task, repeated: bool) -> None:
    uri = task.inputs.content.uri
    if path in claims and not (repeated and claims[path] == uri):
        rivals = f"Two pictures of {uri}" if claims[path] == uri else f"{claims[path]} and {uri}"
        raise Refused(
            f"{rivals} would both be saved as {path}. Rename or drop one, or use layout: grid."
        )
    claims[path] = uri
