"""Which of a root's pictures, shards and copies a plan outdates, and may therefore delete."""

import itertools
import os
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.config.axes import Point
from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers
from stylegrid.models.editions import LATEST
from stylegrid.plan.inputs.digests import INPUT_COLUMNS
from stylegrid.plan.inputs.shard_batches import batches_of
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.rows import config_of
from stylegrid.plan.pictures.tasks import ShardTask
from stylegrid.plan.roots import source_name
from stylegrid_manifests import storage
from stylegrid_manifests.log import Row
from stylegrid_manifests.schema import ShardRecord

# The driver reads this much of input shards that were written anew. Workers judge the others.
INSPECTED_BYTES = 2**30
# A run may change or delete any file in these folders of its root.
OUR_FOLDERS = ("images", "gallery", "sheets")


class Stored(NamedTuple):
    """A picture's file, or a shard."""

    id: str
    path: str
    sha256: str


class Outdated:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._inspected = plan, 0
        self.files: list[Stored] = []  # to delete before any work
        self.copies: list[str] = []
        self.paths: set[str] = set()  # of these, and of shards that will lose pictures

    def _delete(self, file: Stored | ShardRecord) -> None:
        self.files.append(Stored(file.id, file.path, file.sha256))
        self.paths.add(file.path)

    @cached_property
    def _names(self) -> set[str]:
        return self.plan.content_names()

    def _speaks_for(self, name: str, uri: str) -> bool:
        """Whether the plan has all that a mirror is to hold of the content or shard of this name.

        It has every image of a folder that it lists whole, so any other has left that folder.
        """
        return name in self._names or uri.removesuffix(f"/{name}") in self.plan.whole_folders

    def judge_unplanned_pictures(self, ids: set[str], planned_paths: Collection[str]) -> None:
        named = ["id", "path", "sha256", "content_name"]
        columns = [*named, *INPUT_COLUMNS, *INPUT_COLUMNS.values()]
        rows = self.plan.root.manifest.with_ids(ids, columns)
        uris = pa.array([file.uri for file in self.plan.files()], pa.string())
        digests = pa.array([file.digest for file in self.plan.files()], pa.string())
        changed = set(rows_of_changed_inputs(rows, uris, digests).to_pylist())
        values = zip(*(rows[key].to_pylist() for key in (*named, "content")), strict=True)
        for index, (id_, path, sha256, name, uri) in enumerate(values):
            # A mirror holds one spec's pictures of each content, or loaders would read old trees.
            in_the_way = self.plan.naming.mirror and (
                path in planned_paths or self._speaks_for(name, uri)
            )
            if in_the_way or index in changed:
                self._delete(Stored(id_, path, sha256))

    def judge_lost_pictures(self, ids: set[str]) -> None:
        """No repair can draw those of an earlier look, so a run in the current one drops them."""
        if ids and self.plan.config.edition == LATEST:
            columns = [*Stored._fields, "look", "abstraction"]
            for row in self.plan.root.manifest.with_ids(ids, columns).to_pylist():
                config, point = config_of(row["look"]), Point(abstraction=row["abstraction"])
                if config.edition != LATEST and not config.is_single_pass(point):
                    self._delete(Stored(row["id"], row["path"], row["sha256"]))

    def judge_unplanned_shards(self, shards: Iterable[ShardRecord]) -> None:
        for shard in shards:
            if not shard.is_packed:
                if self._speaks_for(source_name(shard), shard.source):
                    self._delete(shard)
            elif self._names:
                rows = self._rows(shard)
                if self._renumbers or any(
                    self._speaks_for(x["content_name"], x["content"]) for x in rows
                ):
                    self._require_all_accounted_for(shard, rows)
                    self._delete(shard)

    def judge_shard(self, old: ShardRecord, task: ShardTask) -> bool:
        """False if the recorded shard at the task's path has to go."""
        if old.key != task.key or (old.is_packed and self._renumbers):
            if old.is_packed:
                self._require_all_accounted_for(old, self._rows(old))
            self._delete(old)
            return False
        if gone := self._gone(old, task):
            if old.is_packed:
                self._require_all_accounted_for(old, gone)
            self.paths.add(old.path)
        return True

    @cached_property
    def _renumbers(self) -> bool:
        recorded, classes = self.plan.root.classes(), self.plan.classes
        return classes is not None and classes[: len(recorded)] != recorded

    def _rows(self, shard: ShardRecord) -> list[Row]:
        columns = ["path", "content", "content_name", "content_digest", "mask_digest"]
        return self.plan.root.manifest.rows_of_shard(shard.path, columns).to_pylist()

    def _gone(self, old: ShardRecord, task: ShardTask) -> list[Row]:
        """The shard's rows whose content or mask its source no longer holds."""
        source = task.source
        if (old.source_size, old.source_stamp) == source.file[1:]:
            return []
        self._inspected += source.file.size
        # Only a spec's plan has a pairing. Workers hold any other against its record.
        if self._inspected > INSPECTED_BYTES or not self.plan.shard_pairing:
            return []
        unpacked = (x for work in batches_of(source) for x in work.contents.values())
        try:
            contents = [sample.content for sample in source.packed] or list(unpacked)
        except BadInput:  # its worker reports that, and the finished shard stays
            return []
        now = {(file.name, file.digest, file.mask and file.mask.digest) for file in contents}
        return [
            x
            for x in self._rows(old)
            if (x["content_name"], x["content_digest"], x["mask_digest"]) not in now
        ]

    def _require_all_accounted_for(self, shard: ShardRecord, rows: Iterable[Row]) -> None:
        """A packed shard goes whole, so none of these contents may be one that is only left out."""
        for row in rows:
            name, uri = row["content_name"], row["content"]
            if not self._speaks_for(name, uri) and (
                name in self.plan.left_out or readers.find(uri)
            ):
                raise Refused(
                    f"output: {shard.path} would have to be packed again, and it holds {name}, "
                    "which this run leaves out. Run without limit, include and exclude, or "
                    "choose a new output."
                )

    def judge_copies(self) -> None:
        """Those from a folder that a mirror takes whole, and no longer copies."""
        plan = self.plan
        folders = tuple(f"{folder}/" for folder in plan.whole_folders)
        for path, row in plan.root.copies().items() if plan.naming.mirror and folders else ():
            if path not in plan.copies and row["source"].startswith(folders):
                self.copies.append(path)
                self.paths.add(path)


def rows_of_changed_inputs(rows: pa.Table, uris: pa.Array, digests: pa.Array) -> pa.Array:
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


def refuse_changing_inputs(plan: Plan, thorough: bool) -> None:
    """No input may lie where the run writes or deletes. `thorough` follows every link."""
    root, real_folder = plan.root, cache(os.path.realpath)
    folders, present = {f"{root.uri}/{name}" for name in OUR_FOLDERS}, list[str]()
    if not storage.is_remote(root.uri):
        present = root.paths("images") if thorough else []
        folders |= {f"{root.uri}/{path.rpartition('/')[0]}" for path in present}
        folders = set(map(real_folder, folders))
    tops = {x for x in folders if os.path.dirname(x) not in folders}
    ours = tuple(f"{folder}/" for folder in tops)
    # A print may start from a picture of its own root, which its plan never outdates.
    starts = {task.inputs.start.uri for task in plan.fixed if task.inputs.start}
    sidecars = (x for task in plan.shards for sample in task.source.packed for x in sample.sidecars)
    files = itertools.chain(plan.files(), plan.copies.values(), sidecars)
    uris = (file.uri for file in files if file.uri not in starts)
    for uri in itertools.chain(uris, (task.source.file.uri for task in plan.shards)):
        place = uri
        if not storage.is_remote(uri):
            folder, _, name = uri.rpartition("/")
            linked = present and os.path.islink(uri)
            place = os.path.realpath(uri) if linked else f"{real_folder(folder)}/{name}"
        if place.startswith(ours):
            raise Refused(f"output: the input {uri} lies inside it. Choose another output.")
