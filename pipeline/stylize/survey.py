"""A plan held against what its root already has."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import Refused
from pipeline.stylize.plan import Plan
from pipeline.stylize.work import Input, Task

INPUT_COLUMNS = {
    "content": "content_digest",
    "styles": "style_digests",
    "mask": "mask_digest",
    "outside": "outside_digest",
}


@dataclass
class Survey:
    broken_styles: set[str]
    done: int = 0
    missing: set[str] = field(default_factory=set)
    missing_tasks: int = 0
    lost: set[str] = field(default_factory=set)  # missing, though they have a row
    stale: dict[str, str] = field(default_factory=dict)  # the path of each outdated row, by id

    @property
    def planned(self) -> int:
        return self.done + len(self.missing)

    def to_do(self, plan: Plan) -> Iterator[Task]:
        """Gives each missing picture once, and empties `missing` as it goes."""
        for task in plan.tasks(self.broken_styles):
            shots = {shot.id: shot for shot in task.shots if shot.id in self.missing}
            if shots:
                self.missing.difference_update(shots)
                yield task._replace(shots=list(shots.values()))


def survey(plan: Plan) -> Survey:
    result = Survey(plan.root.broken_styles())
    # Rows first, files second: a row then never looks lost because another driver just wrote it.
    columns = ["id", "path", "content_name", *INPUT_COLUMNS, *INPUT_COLUMNS.values()]
    rows = plan.root.manifest.read(columns)
    if rows:
        files = pa.Table.from_batches(_batches(plan.files()))
        result.stale = paths_by_id(rows.take(outdated(rows, files["uri"], files["digest"])))
    rows = rows.select(["id", "path", "content_name"])
    present = pc.is_in(rows["path"], pa.array(plan.root.paths("images"), pa.string()))
    lost = set(rows.filter(pc.invert(present))["id"].to_pylist())
    unmet = set(rows.filter(present)["id"].to_pylist())
    finished = len(unmet)
    met: set[str] = set()
    claims: dict[str, str] = {}

    for task in plan.tasks(result.broken_styles):
        before = len(result.missing)
        for shot in task.shots:
            if plan.naming.mirror:
                _claim(claims, shot.path, task, shot.id in met or shot.id in result.missing)
            if shot.id in unmet:
                unmet.remove(shot.id)
                met.add(shot.id)
            elif shot.id not in met:
                result.missing.add(shot.id)
        result.missing_tasks += len(result.missing) > before

    result.done, result.lost = finished - len(unmet), lost & result.missing
    if plan.naming.mirror and (unmet or lost):
        # A mirror holds one spec's pictures of each content, or loaders would read old trees too.
        others = rows.filter(pc.is_in(rows["id"], pa.array(unmet | lost, pa.string())))
        names = plan.content_names()
        for id_, path, name in zip(*(column.to_pylist() for column in others.columns), strict=True):
            if name in names or path in claims:
                result.stale[id_] = path
    result.stale = {
        id_: path for id_, path in result.stale.items() if id_ not in met and id_ not in result.lost
    }
    return result


def _claim(claims: dict[str, str], path: str, task: Task, repeated: bool) -> None:
    uri = task.cast.content.uri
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
