"""Which recorded failures no longer hold."""

from collections.abc import Collection

import pyarrow as pa

from stylegrid.io import shards
from stylegrid.plan.missing.shard_diff import ShardDiff
from stylegrid.plan.pictures.plan import Plan
from stylegrid_manifests import storage
from stylegrid_manifests.log import Row


def obsolete(plan: Plan, run: str, failed: Collection[str], failures: pa.Table) -> list[bool]:
    """Whether each failure's file has been mended or removed, or its pair tried in another way.

    `failed` are the ids that this run ended without. Its other failures were of abandoned draws.
    """
    if not failures:
        return []
    rows = failures.to_pylist()
    # This run has retried all that it planned, so an older failure of its pairs had other settings.
    earlier = {_pair(row) for row in rows if row["id"] and row["run"] < run}
    earlier -= {_pair(row) for row in rows if row["run"] == run}
    input_sets = (task.inputs for task in plan.tasks(plan.root.broken_styles())) if earlier else ()
    retried = earlier.intersection((c.content.uri, *(s.uri for s in c.styles)) for c in input_sets)
    pictures = f"{plan.root.uri}/images/"
    now = plan.inputs.digests_of(
        "input", (row["path"] for row in rows if not row["path"].startswith(pictures))
    )
    # Draws pass over a broken style by its digest, wherever it has moved.
    in_use = {file.digest for file in plan.files()} if failures["id"].null_count else set()
    return [
        (
            now.get(row["path"], "") != row["digest"]
            and not (row["id"] is None and row["digest"] in in_use)
        )
        or (row["run"] < run and _pair(row) in retried)
        or (row["run"] == run and row["id"] is not None and row["id"] not in failed)
        for row in rows
    ]


def obsolete_of_shards(diff: ShardDiff, run: str, failures: pa.Table) -> list[bool]:
    """Whether each is an earlier failure of a shard that this run has settled, or that has gone."""
    ours = {task.id for task in diff.tasks} | {shard.id for shard in diff.settled}
    return [
        (row["id"] in ours and row["run"] < run)
        or (shards.is_shard(row["content"] or "") and not storage.find(row["content"]))
        for row in failures.to_pylist()
    ]


def _pair(failure: Row) -> tuple[str, ...]:
    return (failure["content"], *(failure["styles"] or ()))
