"""A plan held against what its root already has."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.errors import Refused
from stylegrid.plan.inputs.digests import INPUT_COLUMNS, release_arrow_memory
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.rows import LOCATION_COLUMNS, locations_of
from stylegrid.plan.pictures.tasks import Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

# In place of a recorded row's fingerprint, once the plan has met the row.
MET = None


@dataclass
class PlanDiff:
    broken_styles: set[str]
    done: int = 0
    missing: set[str] = field(default_factory=set)
    missing_tasks: int = 0
    lost: set[str] = field(default_factory=set)  # missing, though they have a row
    stale: dict[str, str] = field(default_factory=dict)  # the path of each outdated row, by id
    stale_copies: list[str] = field(default_factory=list)  # paths
    revised: dict[str, Row] = field(default_factory=dict)  # moved inputs and corrected labels

    @property
    def planned(self) -> int:
        return self.done + self.to_make

    @property
    def to_make(self) -> int:
        return len(self.missing)

    @property
    def needs_workers(self) -> bool:
        return bool(self.missing)

    @property
    def has_work(self) -> bool:
        return bool(self.needs_workers or self.stale or self.stale_copies or self.revised)

    def to_do(self, plan: Plan) -> Iterator[Task]:
        """Each missing picture once, even if the plan names it twice."""
        waiting = set(self.missing)
        for task in plan.tasks(self.broken_styles):
            if outputs := {output.id: output for output in task.outputs if output.id in waiting}:
                waiting.difference_update(outputs)
                yield task._replace(outputs=list(outputs.values()))


def diff_plan(plan: Plan) -> PlanDiff:
    diff = PlanDiff(plan.root.broken_styles(), stale_copies=stale_copies(plan))
    described = [*LOCATION_COLUMNS, *(column.name for column in plan.extra_columns)]
    recorded, lost = _recorded(plan.root, described)
    release_arrow_memory()
    claims: dict[str, str] = {}
    if plan.naming.mirror and plan.root.has("images/shard-000000.tar"):
        plan.root.manifest.catch_up()
        if any(shard.source in plan.whole_folders for shard in plan.root.manifest.shards.values()):
            raise Refused(
                f"output: {plan.root.uri} holds these pictures in shards. Set shard_size."
            )

    for task in plan.tasks(diff.broken_styles):
        before, values = len(diff.missing), locations_of(task.inputs) | (task.extra or {})
        fingerprint = _fingerprint(map(values.get, described)) if recorded else 0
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
        diff.missing_tasks += len(diff.missing) > before

    unmet = {id_ for id_, known in recorded.items() if known is not MET}
    diff.done, diff.lost = len(recorded) - len(unmet), lost & diff.missing
    if unplanned := unmet | (lost - diff.missing):
        diff.stale = _stale(plan, unplanned, claims)
    return diff


def stale_copies(plan: Plan) -> list[str]:
    """The paths of those whose source has left a folder that the plan takes whole."""
    folders = tuple(f"{folder}/" for folder in plan.whole_folders)
    recorded = plan.root.copies().items() if plan.copies and folders else ()
    left = (path for path, row in recorded if row["source"].startswith(folders))
    return [path for path in left if path not in plan.copies]


def _fingerprint(values: Iterable[object]) -> int:
    return hash(repr(tuple(values)))


def _recorded(root: Root, described: list[str]) -> tuple[dict[str, int | None], set[str]]:
    """The fingerprint of each row that has a file, and the ids of those that have none."""
    # Rows first, files second: a row then never looks lost because another driver just wrote it.
    fingerprints: dict[str, int | None] = {}
    places = []
    for table in root.manifest.tables(["id", "path", *described], of_shards=False):
        absent = [None] * len(table)
        columns = (table[n].to_pylist() if n in table.column_names else absent for n in described)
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


def _stale(plan: Plan, unplanned: set[str], claims: dict[str, str]) -> dict[str, str]:
    """Of the rows that the plan does not hold, those that would pass as current."""
    named = ["id", "path", "content_name", "content"]
    columns = list(dict.fromkeys([*named, *INPUT_COLUMNS, *INPUT_COLUMNS.values()]))
    rows = plan.root.manifest.with_ids(unplanned, columns)
    files = pa.Table.from_batches(_batches(plan.files()))
    stale = paths_by_id(rows.take(outdated(rows, files["uri"], files["digest"])))
    if plan.naming.mirror:
        # A mirror holds one spec's pictures of each content, or loaders would read old trees too.
        names = plan.content_names()
        for id_, path, name, uri in zip(*(rows[key].to_pylist() for key in named), strict=True):
            # The plan has every image of a folder that it lists whole, so this one has left it.
            gone = uri.removesuffix(f"/{name}") in plan.whole_folders
            if name in names or path in claims or gone:
                stale[id_] = path
    return stale


def _claim(claims: dict[str, str], path: str, task: Task, repeated: bool) -> None:
    uri = task.inputs.content.uri
    if path in claims and not (repeated and claims[path] == uri):
        rivals = f"Two pictures of {uri}" if claims[path] == uri else f"{claims[path]} and {uri}"
        raise Refused(
            f"{rivals} would both be saved as {path}. Rename or drop one, or use layout: grid."
        )
    claims[path] = uri


def outdated(rows: pa.Table, uris: pa.Array, digests: pa.Array) -> pa.Array:
    """The indices of the rows that were made from other bytes than these files now hold."""
    indices = []
    for uri_column, digest_column in INPUT_COLUMNS.items():
        named, recorded = (rows[name].combine_chunks() for name in (uri_column, digest_column))
        owners = None
        if pa.types.is_list(named.type):
            owners, named, recorded = (
                pc.list_parent_indices(named),
                named.flatten(),
                recorded.flatten(),
            )
        if named.null_count < len(named):
            current = digests.take(pc.index_in(named, uris))
            changed = pc.indices_nonzero(
                pc.and_(pc.not_equal(current, recorded), pc.not_equal(current, ""))
            )
            indices += (changed if owners is None else owners.take(changed)).to_pylist()
    return pa.array(sorted(set(indices)), pa.int64())


def paths_by_id(rows: pa.Table) -> dict[str, str]:
    return dict(zip(rows["id"].to_pylist(), rows["path"].to_pylist(), strict=True))


def _batches(files: Iterator[Input]) -> Iterable[pa.RecordBatch]:
    while some := list(itertools.islice(files, 65536)):
        yield pa.record_batch({"uri": [f.uri for f in some], "digest": [f.digest for f in some]})
