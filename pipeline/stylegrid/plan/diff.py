"""A plan held against what its root already has."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.errors import Refused
from stylegrid.plan.inputs import release_arrow_memory
from stylegrid.plan.plan import Plan
from stylegrid.plan.tasks import Input, Task
from stylegrid_manifests.root import Root

INPUT_COLUMNS = {
    "content": "content_digest",
    "styles": "style_digests",
    "mask": "mask_digest",
    "outside": "outside_digest",
}


@dataclass
class PlanDiff:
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
            outputs = {output.id: output for output in task.outputs if output.id in self.missing}
            if outputs:
                self.missing.difference_update(outputs)
                yield task._replace(outputs=list(outputs.values()))


def diff_plan(plan: Plan) -> PlanDiff:
    result = PlanDiff(plan.root.broken_styles())
    met, lost = _recorded(plan.root)
    release_arrow_memory()
    claims: dict[str, str] = {}

    for task in plan.tasks(result.broken_styles):
        before = len(result.missing)
        for output in task.outputs:
            if plan.naming.mirror:
                _claim(claims, output.path, task, met.get(output.id) or output.id in result.missing)
            if output.id in met:
                met[output.id] = True
            else:
                result.missing.add(output.id)
        result.missing_tasks += len(result.missing) > before

    unmet = {id_ for id_, planned in met.items() if not planned}
    result.done, result.lost = len(met) - len(unmet), lost & result.missing
    if unplanned := unmet | (lost - result.missing):
        result.stale = _stale(plan, unplanned, claims)
    return result


def _recorded(root: Root) -> tuple[dict[str, bool], set[str]]:
    """The ids of the rows with a file, each marked as not yet met, and of those without."""
    # Rows first, files second: a row then never looks lost because another driver just wrote it.
    rows = root.manifest.read(["id", "path"])
    present = pc.is_in(rows["path"], pa.array(root.paths("images"), pa.string()))
    whole, lost = (rows["id"].filter(some).to_pylist() for some in (present, pc.invert(present)))
    return dict.fromkeys(whole, False), set(lost)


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
