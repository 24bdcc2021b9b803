"""Which recorded failures no longer hold."""

from collections.abc import Collection

import pyarrow as pa

from stylegrid.io import shards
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
    now = plan.inputs.digests_of(
        "input", (row["path"] for row in rows if row["digest"] is not None)
    )
    # Draws pass over a broken style by its identity, wherever it has moved.
    in_use = {file.identity for file in plan.files()} if failures["id"].null_count else set()
    planned_shards = {task.id for task in plan.shards}

    def is_obsolete(row: Row) -> bool:
        if row["id"] is None:
            return row["digest"] not in in_use and now.get(row["path"], "") != row["digest"]
        if row["styles"] is None:  # of a whole shard
            gone = shards.is_shard(row["content"]) and not storage.find(row["content"])
            return row["run"] < run and (gone or row["id"] in planned_shards)
        if row["run"] == run:
            return row["id"] not in failed
        changed = now.get(row["path"], "") != row["digest"]
        return changed or (row["run"] < run and _pair(row) in retried)

    return list(map(is_obsolete, rows))


def _pair(failure: Row) -> tuple[str, ...]:
    return (failure["content"], *(failure["styles"] or ()))
