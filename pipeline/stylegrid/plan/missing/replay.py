"""Plans made from a manifest's rows: to render pictures again, or to restore them."""

import contextlib
import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, product

from stylegrid.config.axes import Point
from stylegrid.config.checks import model_for, require_fit
from stylegrid.config.load import validated
from stylegrid.config.render import MAX_SIDE, RenderConfig
from stylegrid.config.stylize import Again, Spec, WorkerConfig
from stylegrid.errors import Refused
from stylegrid.models.files import ModelFile
from stylegrid.plan import roots
from stylegrid.plan.inputs.files import Input, pixels_of
from stylegrid.plan.missing.shard_diff import ShardDiff, diff_shards
from stylegrid.plan.pictures.plan import Plan, SpecPlan
from stylegrid.plan.pictures.rows import config_of, inputs_of
from stylegrid.plan.pictures.tasks import Output, Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import ShardRecord

log = logging.getLogger("stylegrid")


def _joined(tasks: Iterable[Task]) -> list[Task]:
    """One task for all the outputs of the same inputs, so that they share its encoding."""
    ordered = sorted(tasks, key=lambda task: repr(task.inputs))
    groups = (list(same) for _, same in groupby(ordered, lambda task: (task.inputs, task.extra)))
    return [same[0]._replace(outputs=[o for task in same for o in task.outputs]) for same in groups]


def _changed_files(plan: Plan, tasks: Iterable[Task]) -> set[Input]:
    files = {file for task in tasks for file in task.inputs.files}
    now = plan.inputs.digests_of("root", (file.uri for file in files), known=files)
    return {file for file in files if now.get(file.uri) != file.digest}


def plans_again(spec: Again) -> list[Plan]:
    source = roots.existing_root(spec.root)
    rows, find = source.manifest.with_ids(spec.ids).to_pylist(), roots.input_finder(source)
    if unknown := set(spec.ids) - {row["id"] for row in rows}:
        raise Refused(
            f"ids: {spec.root} has no picture {min(unknown)}. Copy the id from its gallery."
        )
    groups, plans = defaultdict(list), []
    for row in rows:
        groups[row["look"], _changed(spec, row).model_dump_json(exclude_none=True)].append(row)
    for (look, _), some in groups.items():
        config = _changed(spec, some[0])
        plan = Plan(config, _model(source, look, config), roots.open_root(spec.output), spec)
        tasks = []
        for row in some:
            inputs, point = inputs_of(row, find), Point.of(row, config.band_names)
            tasks.append(Task(inputs, plan.naming.outputs(inputs, [point], [""])))
        if changed := _changed_files(plan, tasks):
            raise Refused(
                f"{min(changed).uri} has moved or changed since its picture was made. If it has "
                "moved, run the picture's spec from the new place, which records that."
            )
        plan.fixed = _joined(tasks)
        plans.append(plan)
    return plans


def _model(source: Root, look: str, config: RenderConfig) -> ModelFile:
    """The picture's own model, unless its edition has another file for the new quality."""
    if config.model_file() == config_of(look).model_file():
        if model := roots.model_of_rows(source, look):
            if config.quality != config_of(look).quality:
                require_fit(config, model.card, config.model_file())
            return model
        log.warning("The model has changed since these pictures were made, so they will differ.")
    return model_for(config)


def _changed(spec: Again, row: Row) -> RenderConfig:
    config = config_of(row["look"])
    changes: dict[str, object] = {
        "layout": "grid",
        "quality": spec.quality or config.quality,
        "format": spec.format or config.format,
    }
    if spec.size:
        size = None if spec.size == "original" else spec.size
        if config.crop and config.size:
            size = size or _own_short_side(spec, row)
            changes["crop"] = round(config.crop * size / config.size)
        preview = config.preview_size or max(32, min(row["width"], row["height"], 4096))
        changes |= {"size": size, "preview_size": preview if spec.like_preview else None}
    return config.model_copy(update=changes)


def _own_short_side(spec: Again, row: Row) -> int:
    """A crop is a share of the short side, so it needs that side as a number."""
    content = inputs_of(row, roots.input_finder(roots.open_root(spec.root))).content
    return min(*pixels_of(content), MAX_SIDE) or row["width"]


def plans_to_restore(root: Root, ids: Collection[str]) -> Iterator[Plan]:
    """The same ids at the same paths, as far as their inputs and their model can be had."""
    by_look, find = defaultdict(list), roots.input_finder(root)
    for row in root.manifest.with_ids(ids).to_pylist():
        by_look[row["look"]].append(row)
    for look, rows in by_look.items():
        if not (model := roots.model_of_rows(root, look)):
            continue
        plan, tasks = Plan(config_of(look), model, root, WorkerConfig()), []
        for row in rows:
            output = Output(row["id"], row["path"], Point.of(row, plan.config.band_names))
            extra = {name: value for name, value in row.items() if name not in roots.COLUMN_NAMES}
            tasks.append(Task(inputs_of(row, find), [output], extra=extra))
        changed = _changed_files(plan, tasks)
        plan.fixed = _joined(task for task in tasks if changed.isdisjoint(task.inputs.files))
        if plan.fixed:
            yield plan


def shards_to_restore(
    root: Root, shards: Sequence[ShardRecord]
) -> Iterator[tuple[Plan, ShardDiff]]:
    """From the specs of the runs that planned them, as far as those still give the same shards."""
    runs, keys = root.runs(), {shard.path: shard.key for shard in shards}
    specs = (run["spec"] for run in runs.values() if run.get("shards") and "content" in run["spec"])
    looks = dict.fromkeys(shard.look for shard in shards)
    for text, look in product(dict.fromkeys(map(json.dumps, reversed(list(specs)))), looks):
        settings = config_of(look).model_dump(mode="json", exclude_none=True)
        with contextlib.suppress(Refused):  # its inputs have moved
            values = json.loads(text) | settings | {"output": root.uri}
            plan = SpecPlan(validated(Spec, values, "/", "runs"))
            plan.copies, tasks = {}, diff_shards(plan).tasks
            if tasks := [task for task in tasks if keys.get(task.path) == task.key]:
                keys = {path: keys[path] for path in keys.keys() - {task.path for task in tasks}}
                estimate = sum(task.source.pictures for task in tasks)
                yield plan, ShardDiff(set(), tasks=tasks, estimate=estimate)
        if not keys:
            return
