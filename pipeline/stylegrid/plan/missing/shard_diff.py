"""A plan of shards held against what its root already has. No picture's row is read."""

import hashlib
import itertools
from dataclasses import dataclass, field

from stylegrid.errors import Refused
from stylegrid.plan.inputs.shard_sources import ShardSource
from stylegrid.plan.missing.diff import PlanDiff, stale_copies
from stylegrid.plan.pictures.plan import SpecPlan
from stylegrid.plan.pictures.tasks import ShardTask, Tree
from stylegrid_manifests.schema import ShardRecord


@dataclass
class ShardDiff(PlanDiff):
    """`stale` holds shards. Of those, `unwanted` cannot be brought up to date."""

    tasks: list[ShardTask] = field(default_factory=list)
    unwanted: list[ShardRecord] = field(default_factory=list)
    settled: list[ShardRecord] = field(default_factory=list)
    estimate: int = 0  # of the pictures that are missing

    @property
    def to_make(self) -> int:
        return self.estimate

    @property
    def needs_workers(self) -> bool:
        return bool(self.tasks)

    @property
    def planned(self) -> int:
        return super().planned + sum(len(shard.failures) for shard in self.settled)


def _key(plan: SpecPlan, tree: Tree, pool: str) -> str:
    spec = plan.spec
    styles = (pool, spec.styles_per_image) if spec.styles_per_image else plan.styles[tree.place][1:]
    parts = (plan.naming.key(plan.sweep.points[tree.point]), styles, spec.seed, spec.copied)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _within_limit(plan: SpecPlan) -> list[ShardSource]:
    """Whole shards, as many as hold the first `limit` contents."""
    before = itertools.accumulate((source.pictures for source in plan.sources), initial=0)
    limit = plan.spec.limit or float("inf")
    return [source for source, count in zip(plan.sources, before, strict=False) if count < limit]


def diff_shards(plan: SpecPlan) -> ShardDiff:
    plan.root.manifest.catch_up()
    recorded, present = dict(plan.root.manifest.shards), set(plan.root.paths("images"))
    if plan.spec.shard_size and len(plan.root.manifest.ids) > len(recorded):
        raise Refused(f"shard_size: {plan.root.uri} holds pictures as files. Choose a new output.")
    diff = ShardDiff(plan.root.broken_styles(), stale_copies=stale_copies(plan))
    pool = hashlib.sha256(ascii([style[1:] for style in plan.styles]).encode()).hexdigest()
    keys = {tree: _key(plan, tree, pool) for tree in plan.pairing.trees()}
    wanted = {source.name for source in _within_limit(plan)}
    for source, (tree, key) in itertools.product(plan.sources, keys.items()):
        task = ShardTask(source, tree, key)
        old = recorded.pop(task.path, None)
        if old and old.path in present and old.key != key:
            diff.unwanted.append(old)
        if source.name not in wanted:
            continue
        if not (old and old.path in present and old.key == key):
            diff.tasks.append(task)
            diff.estimate += source.pictures
            continue
        diff.done += old.pictures
        if _has_changed(source, old):
            diff.stale[old.id] = old.path
        if old.retry or (old.source, old.source_size, old.source_stamp) != source.file:
            diff.tasks.append(task._replace(recorded=old.sha256))
            diff.estimate += len(old.failures)
        else:
            diff.settled.append(old)
    # A mirror holds one spec's pictures of each content, or loaders would read old trees too.
    ours, folders = {x.file.uri for x in plan.sources}, tuple(f"{x}/" for x in plan.whole_folders)
    diff.unwanted += (
        x for x in recorded.values() if x.source in ours or x.source.startswith(folders)
    )
    diff.stale |= {shard.id: shard.path for shard in diff.unwanted}
    return diff


def _has_changed(source: ShardSource, old: ShardRecord) -> bool:
    """As far as a listing tells. A shard's stamp also changes when it is only copied."""
    if source.packed:
        return source.file.stamp != old.source_stamp and not old.failures
    return source.file.size != old.source_size and not old.failures
