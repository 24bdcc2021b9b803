"""Plans made from a manifest's rows: to render pictures again, or to restore them."""

import json
import logging
from collections.abc import Collection, Iterator
from itertools import groupby

from manifests.log import Row
from manifests.root import Root
from manifests.schema import MANIFEST
from pipeline.errors import Refused
from pipeline.sources import existing_root
from pipeline.stylize.plan import Plan
from pipeline.stylize.rows import cast_of, look_of, point_of
from pipeline.stylize.spec import Again, Look, Workforce
from pipeline.stylize.work import Shot, Task

log = logging.getLogger("stylegrid")


def _joined(tasks: list[Task]) -> list[Task]:
    """One task for all the shots of a cast, so that they share its encoding."""
    ordered = sorted(tasks, key=lambda task: repr(task.cast))
    groups = (list(same) for _, same in groupby(ordered, lambda task: (task.cast, task.extra)))
    return [
        same[0]._replace(shots=[shot for task in same for shot in task.shots]) for same in groups
    ]


def _by_look(
    entries: list[tuple[Look, Row]], output: str, wish: Workforce
) -> Iterator[tuple[Plan, list[Row]]]:
    groups: dict[str, tuple[Look, list[Row]]] = {}
    for look, row in entries:
        groups.setdefault(look.model_dump_json(), (look, []))[1].append(row)
    return ((Plan(look, output, wish), rows) for look, rows in groups.values())


def _same_weights(plan: Plan, row: Row) -> bool:
    return json.loads(row["look"])["model_digest"] == plan.decoder.digest


def plans_again(spec: Again) -> list[Plan]:
    rows = existing_root(spec.root).manifest.with_ids(spec.ids).to_pylist()
    if unknown := set(spec.ids) - {row["id"] for row in rows}:
        raise Refused(
            f"ids: {spec.root} has no picture {min(unknown)}. Copy the id from its gallery."
        )
    plans = []
    for plan, some in _by_look([(_changed(spec, row), row) for row in rows], spec.output, spec):
        casts = [cast_of(row) for row in some]
        files = {file for cast in casts for file in cast.inputs}
        now = plan.inputs.digests_of("root", (file.uri for file in files))
        if changed := [file.uri for file in files if now.get(file.uri) != file.digest]:
            raise Refused(
                f"{min(changed)} has moved or changed since its picture was made. Put it back."
            )
        if any(
            row["quality"] == plan.look.quality and not _same_weights(plan, row) for row in some
        ):
            log.warning("The decoder has changed since these pictures were made; they will differ.")
        points = (point_of(row, plan.look.band_names) for row in some)
        plan.fixed = _joined(
            [Task(c, plan.naming.shots(c, [p], [""])) for c, p in zip(casts, points, strict=True)]
        )
        plans.append(plan)
    return plans


def _changed(spec: Again, row: Row) -> Look:
    look = look_of(row)
    changes: dict[str, object] = {
        "layout": "grid",
        "quality": spec.quality or look.quality,
        "format": spec.format or look.format,
    }
    if spec.size:
        size = None if spec.size == "original" else spec.size
        if look.crop and look.size:
            if size is None:
                raise Refused("size: these pictures were cropped, so give the size as a number.")
            changes["crop"] = round(look.crop * size / look.size)
        preview = look.preview_size or max(32, min(row["width"], row["height"], 4096))
        changes |= {"size": size, "preview_size": preview if spec.like_preview else None}
    return look.model_copy(update=changes)


def plans_to_restore(root: Root, ids: Collection[str]) -> Iterator[Plan]:
    """The same ids at the same paths. Pictures whose decoder has changed cannot be restored."""
    entries = [(look_of(row), row) for row in root.manifest.with_ids(ids).to_pylist()]
    for plan, rows in _by_look(entries, root.uri, Workforce()):
        tasks = []
        for row in rows:
            shot = Shot(row["id"], row["path"], point_of(row, plan.look.band_names))
            extra = {name: value for name, value in row.items() if name not in MANIFEST.names}
            if _same_weights(plan, row):
                tasks.append(Task(cast_of(row), [shot], extra=extra))
        plan.fixed = _joined(tasks)
        if tasks:
            yield plan
