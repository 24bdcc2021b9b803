"""Giving every picture of a root its scores. What is scored already is not scored again."""

import os
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid import cluster
from stylegrid.execute.driver import Progress
from stylegrid.io.images import Resize
from stylegrid.plan.inputs.digests import INPUT_COLUMNS
from stylegrid.plan.pictures.rows import config_of, inputs_of
from stylegrid.plan.roots import input_finder
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

# More than this many are worth starting Ray for.
MOST_SCORED_HERE = 2000
PICTURES_PER_TASK, ROWS_PER_FILE = 250, 5000


def score_root(root: Root, progress: Progress = lambda settled, total: None) -> int:
    """Gives the number of pictures that it scored."""
    current = set(_keys(root.manifest.read(["id", "sha256"])))

    def still_holds(table: pa.Table) -> list[bool]:
        # A picture whose inputs were away is scored again, since they may be back.
        whole = pc.is_valid(table["subject_kept"]).to_pylist()
        return [ok and key in current for key, ok in zip(_keys(table), whole, strict=True)]

    root.prune_scores(still_holds)
    unscored = {id_ for id_, _ in current - set(_keys(root.scores()))}
    done, waiting = 0, list[Row]()
    try:
        for rows in _scored(root, _tasks(root, unscored), len(unscored)) if unscored else ():
            done, waiting = done + len(rows), waiting + rows
            progress(done, len(unscored))
            if len(waiting) >= ROWS_PER_FILE:
                root.record_scores(waiting)
                waiting = []
    finally:
        root.record_scores(waiting)
    return done


def _keys(table: pa.Table) -> Iterator[tuple[str, str]]:
    return zip(table["id"].to_pylist(), table["sha256"].to_pylist(), strict=True)


def _tasks(root: Root, ids: set[str]) -> Iterator[list[Row]]:
    columns = ["id", "sha256", "path", "width", "height", "look", "content_name"]
    table = root.manifest.with_ids(ids, [*columns, *INPUT_COLUMNS, *INPUT_COLUMNS.values()])
    find, configs = (
        input_finder(root),
        {x: config_of(x) for x in table["look"].unique().to_pylist()},
    )
    for batch in table.sort_by([("content", "ascending"), ("path", "ascending")]).to_batches(
        PICTURES_PER_TASK
    ):
        rows = batch.to_pylist()
        for row in rows:
            config = configs[row["look"]]
            resize = Resize(config.size, config.crop) if config.crop else Resize(512, enlarge=False)
            row |= {"inputs": inputs_of(row, find), "resize": resize}
        yield rows


def _score(root: str, pictures: list[Row], environment: dict[str, str]) -> list[Row]:
    os.environ.update(environment)
    from stylegrid.choose.scorer import score_pictures  # loads torch

    return score_pictures(root, pictures)


def _scored(root: Root, tasks: Iterator[list[Row]], count: int) -> Iterator[list[Row]]:
    if count <= MOST_SCORED_HERE:
        yield from (_score(root.uri, task, {}) for task in tasks)
        return
    with cluster.connected(f"{root.uri}/manifest") as environment:
        import ray

        remote, running = ray.remote(num_cpus=1)(_score), list[ray.ObjectRef]()
        for task in tasks:
            running.append(remote.remote(root.uri, task, environment))
            if len(running) > 2 * ray.cluster_resources().get("CPU", 1):
                (finished,), running = ray.wait(running)
                yield ray.get(finished)
        yield from map(ray.get, running)


def ruined_pictures(root: Root, threshold: float) -> list[str]:
    """The locations of those whose subject_kept is under the threshold, the worst first."""
    scores = root.scores().select(["id", "subject_kept"])
    low = scores.filter(pc.field("subject_kept") < threshold)
    rows = low.join(root.manifest.read(["id", "path"]), "id", join_type="inner")
    return [f"{root.uri}/{path}" for path in rows.sort_by("subject_kept")["path"].to_pylist()]
