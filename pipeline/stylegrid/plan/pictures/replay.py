"""Plans that make what a manifest records: to repair its root, or to make that root elsewhere."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache

from stylegrid.config.axes import Point
from stylegrid.config.stylize import Again, WorkerConfig
from stylegrid.errors import Refused
from stylegrid.io import readers
from stylegrid.models.files import ModelFile
from stylegrid.plan import roots
from stylegrid.plan.inputs import selection, shard_sources
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.inputs.own_copies import OwnCopies
from stylegrid.plan.inputs.shard_batches import Packed, Roles, ShardSource
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.rows import CLASS_COLUMNS, config_of, dpi_of, inputs_of, packed_of
from stylegrid.plan.pictures.tasks import Output, Recorded, ShardTask, Task, Tree, join_tasks
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root, is_in_images
from stylegrid_manifests.schema import ShardRecord, shards_in
from stylegrid_manifests.storage import File

# From where an input was to where it is.
Find = Callable[[str], str]


class Replay(Plan):
    """The same ids at the same paths, for the rows of `source` that have one `look`."""

    def __init__(
        self,
        source: Root,
        look: str,
        model: ModelFile,
        root: Root,
        workers: WorkerConfig,
        find: Find,
    ) -> None:
        super().__init__(config_of(look), model, root, workers, dpi_of(look))
        self.source, self.find = source, find
        self.extra_columns = roots.extra_columns(source)
        self._carried = [*CLASS_COLUMNS, *(column.name for column in self.extra_columns)]
        self._earlier_packings = cache(lambda: packed_by_runs(source, self.inputs, find))

    def task_of(self, row: Row, find: Find) -> Task:
        output = Output(row["id"], row["path"], Point.of(row, self.config.band_names))
        extra = {name: row[name] for name in self._carried if row.get(name) is not None}
        return Task(inputs_of(row, find), [output], extra=extra or None)

    def add_shard(self, record: ShardRecord) -> None:
        uri, name = self.find(record.source), roots.source_name(record)
        absent = File(uri, record.source_size, record.source_stamp)
        file = absent if record.is_packed else readers.find(uri) or absent
        tree = Tree(record.path.removeprefix("images/").removesuffix(name), 0, 0)
        self.shards.append(ShardTask(ShardSource(file, name, record.pictures), tree, record.key))

    def in_detail(self, shard: ShardTask) -> ShardTask:
        record, source = self.source.manifest.shards[shard.path], shard.source
        rows = self.source.manifest.rows_of_shard(shard.path).to_pylist()

        def find(uri: str) -> str:
            inside = not record.is_packed and uri.startswith(f"{record.source}/")
            return source.file.uri + uri[len(record.source) :] if inside else self.find(uri)

        tasks = {row["content_name"]: self.task_of(row, find) for row in rows}
        if not record.is_packed:
            # The name under which the spec knew the shard, which its contents' names begin with.
            member = rows[0]["content"][len(record.source) :] if rows else ""
            name = rows[0]["content_name"].removesuffix(member) if rows else ""
            failed = (name + row["content"][len(record.source) :] for row in record.failures)
            tree = shard.tree._replace(folder=shard.path.removeprefix("images/").removesuffix(name))
            source = source._replace(name=name, roles=Roles(only=frozenset([*tasks, *failed])))
            shard = shard._replace(tree=tree)
        elif record.source_digest:
            source = source._replace(packed=tuple(packed_of(x, record.path, find) for x in rows))
        else:
            source = source._replace(packed=self._earlier_packings().get(record.source_stamp, ()))
        if self.root.uri != self.source.uri:  # whose failures are not tried again
            failures = [
                x | {"content": find(x["content"]), "path": find(x["content"])}
                for x in record.failures
            ]
            record = record._replace(failures=[] if record.is_packed else failures, retry=False)
        return shard._replace(source=source, recorded=Recorded(record, tasks))

    def empty_folders(self) -> list[str]:
        return self.source.folders() if self.source.uri != self.root.uri else []

    def points_of(self, shard: ShardTask) -> Iterable[Point]:
        rows = self.source.manifest.rows_of_shard(shard.path, ["path", "abstraction"])
        return (Point(abstraction=value) for value in rows["abstraction"].unique().to_pylist())


def packed_by_runs(root: Root, finder: Inputs, find: Find = str) -> dict[str, tuple[Packed, ...]]:
    """The shards that the runs' specs would pack now, by their stamps.

    Before version 4 of the format, rows did not hold the other members of their samples.
    """
    found: dict[str, tuple[Packed, ...]] = {}
    specs = {repr(run["spec"]): run["spec"] for run in root.runs().values()}
    for spec in (spec for spec in specs.values() if spec.get("shard_size")):
        filters = selection.Filters(spec["include"], spec["exclude"], spec["copy"])
        with contextlib.suppress(Refused):  # its inputs have gone
            chosen = selection.select(finder, list(map(find, spec["content"])), filters, False)
            classes = shard_sources.folders_of(chosen.contents)
            samples, _ = shard_sources.samples_of(chosen.contents, chosen.copied, classes, None)
            shards = shard_sources.packed(samples, spec["shard_size"], "")
            found |= {shard.file.stamp: shard.packed for shard in shards}
    return found


def _replays(
    source: Root, ids: Collection[str] | None, root: Root, workers: WorkerConfig, find: Find
) -> list[Replay]:
    """Of the pictures and shards with these ids, or of all. A look may lack its model."""
    plans = []

    @cache
    def plan_of(look: str) -> Replay | None:
        if model := roots.model_of_rows(source, look):
            plans.append(Replay(source, look, model, root, workers, find))
            return plans[-1]
        if ids is None:
            raise Refused(f"root: {source.uri}/models lacks a model that its pictures need.")
        return None

    def require_in_images(path: str) -> None:
        if not is_in_images(path):
            raise Refused(f"root: the manifest of {source.uri} names {path}, outside images/.")

    source.manifest.catch_up()
    for record in source.manifest.shards.values():
        if (ids is None or record.id in ids) and (plan := plan_of(record.look)):
            require_in_images(record.path)
            plan.add_shard(record)
    for table in filter(len, source.manifest.tables(of_shards=False)):
        wanted = [ids is None or id_ in ids for id_ in table["id"].to_pylist()]
        for row in table.filter(wanted).to_pylist():
            if plan := plan_of(row["look"]):
                require_in_images(row["path"])
                plan.fixed.append(plan.task_of(row, find))
    for plan in plans:
        plan.fixed = join_tasks(plan.fixed)
    return plans


def plans_to_restore(root: Root, ids: Collection[str]) -> Iterator[Plan]:
    """As far as their inputs and their model can be had."""
    for plan in _replays(root, ids, root, WorkerConfig(), roots.input_finder(root)):
        changed = plan.inputs.changed(plan.files())
        plan.fixed = [x for x in plan.fixed if changed.isdisjoint(f.uri for f in x.inputs.files)]
        if plan.fixed or plan.shards:
            yield plan


def plans_of_recipe(spec: Again) -> Sequence[Plan]:
    source, root = roots.existing_root(spec.root), roots.open_root(spec.output)
    if root.uri == source.uri:
        raise Refused("output: is the root itself. Choose a new folder, or use verify --repair.")
    source.manifest.catch_up()
    copies, shards = source.copies(), source.manifest.shards.values()
    own = OwnCopies(Inputs(root), spec.content, spec.style, spec.mask, not shards)
    own.look_for_shards((x.source, roots.source_name(x)) for x in shards if not x.is_packed)
    for table in source.manifest.tables():
        own.look_for_inputs(table, [x.source for x in shards_in(table.schema) if not x.is_packed])
    own.look_for("content", (Input(x["source"], "", x["digest"]) for x in copies.values()))
    if not (plans := _replays(source, None, root, spec, own.find)):
        raise Refused(f"root: {source.uri} has no finished picture.")
    own.require_some()
    plans[0].inputs, plans[0].unfound = own.finder, own.unfound
    plans[0].classes = source.classes() or None
    for path, row in copies.items():
        plans[0].copies[path] = Input(own.find(row["source"]), "", row["digest"])
    return plans
