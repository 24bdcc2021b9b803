"""Plans made from a manifest's rows: to render pictures again, or to restore them."""

import json
import logging
from collections.abc import Collection, Iterator
from itertools import groupby

from stylegrid.config.stylize import Again, RenderConfig, WorkerConfig
from stylegrid.errors import Refused
from stylegrid.io.sources import existing_root
from stylegrid.plan.plan import Plan
from stylegrid.plan.rows import config_of, inputs_of, point_of
from stylegrid.plan.tasks import Output, Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import MANIFEST

log = logging.getLogger("stylegrid")


def _joined(tasks: list[Task]) -> list[Task]:
    """One task for all the shots of a cast, so that they share its encoding."""
    ordered = sorted(tasks, key=lambda task: repr(task.inputs))
    groups = (list(same) for _, same in groupby(ordered, lambda task: (task.inputs, task.extra)))
    return [
        same[0]._replace(outputs=[output for task in same for output in task.outputs])
        for same in groups
    ]


def _by_config(
    entries: list[tuple[RenderConfig, Row]], output: str, worker_config: WorkerConfig
) -> Iterator[tuple[Plan, list[Row]]]:
    groups: dict[str, tuple[RenderConfig, list[Row]]] = {}
    for config, row in entries:
        groups.setdefault(config.model_dump_json(), (config, []))[1].append(row)
    return ((Plan(config, output, worker_config), rows) for config, rows in groups.values())


def _same_weights(plan: Plan, row: Row) -> bool:
    return json.loads(row["look"])["model_digest"] == plan.decoder.digest


def plans_again(spec: Again) -> list[Plan]:
    rows = existing_root(spec.root).manifest.with_ids(spec.ids).to_pylist()
    if unknown := set(spec.ids) - {row["id"] for row in rows}:
        raise Refused(
            f"ids: {spec.root} has no picture {min(unknown)}. Copy the id from its gallery."
        )
    plans = []
    for plan, some in _by_config([(_changed(spec, row), row) for row in rows], spec.output, spec):
        input_sets = [inputs_of(row) for row in some]
        files = {file for inputs in input_sets for file in inputs.files}
        now = plan.inputs.digests_of("root", (file.uri for file in files))
        if changed := [file.uri for file in files if now.get(file.uri) != file.digest]:
            raise Refused(
                f"{min(changed)} has moved or changed since its picture was made. Put it back."
            )
        if any(
            row["quality"] == plan.config.quality and not _same_weights(plan, row) for row in some
        ):
            log.warning("The decoder has changed since these pictures were made; they will differ.")
        points = (point_of(row, plan.config.band_names) for row in some)
        plan.fixed = _joined(
            [
                Task(c, plan.naming.outputs(c, [p], [""]))
                for c, p in zip(input_sets, points, strict=True)
            ]
        )
        plans.append(plan)
    return plans


def _changed(spec: Again, row: Row) -> RenderConfig:
    config = config_of(row)
    changes: dict[str, object] = {
        "layout": "grid",
        "quality": spec.quality or config.quality,
        "format": spec.format or config.format,
    }
    if spec.size:
        size = None if spec.size == "original" else spec.size
        if config.crop and config.size:
            if size is None:
                raise Refused("size: these pictures were cropped, so give the size as a number.")
            changes["crop"] = round(config.crop * size / config.size)
        preview = config.preview_size or max(32, min(row["width"], row["height"], 4096))
        changes |= {"size": size, "preview_size": preview if spec.like_preview else None}
    return config.model_copy(update=changes)


def plans_to_restore(root: Root, ids: Collection[str]) -> Iterator[Plan]:
    """The same ids at the same paths. Pictures whose decoder has changed cannot be restored."""
    entries = [(config_of(row), row) for row in root.manifest.with_ids(ids).to_pylist()]
    for plan, rows in _by_config(entries, root.uri, WorkerConfig()):
        tasks = []
        for row in rows:
            output = Output(row["id"], row["path"], point_of(row, plan.config.band_names))
            extra = {name: value for name, value in row.items() if name not in MANIFEST.names}
            if _same_weights(plan, row):
                tasks.append(Task(inputs_of(row), [output], extra=extra))
        plan.fixed = _joined(tasks)
        if tasks:
            yield plan
