"""Plans for chosen pictures: to print them larger, or to give their look to other photos."""

import hashlib
import logging
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stylegrid.config.axes import Point
from stylegrid.config.bands import BandRange
from stylegrid.config.checks import model_for, require_fit
from stylegrid.config.render import MAX_SIDE, RenderConfig
from stylegrid.config.stylize import PRINT_DPI, Again, inches
from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers
from stylegrid.models.editions import LATEST
from stylegrid.models.files import ModelFile
from stylegrid.plan import roots
from stylegrid.plan.inputs.files import Input, InputSet, md5, pixels_of
from stylegrid.plan.inputs.selection import Filters, select
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.rows import config_of, dpi_of, inputs_of
from stylegrid.plan.pictures.tasks import Task, join_tasks
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

log = logging.getLogger("stylegrid")


def plans_again(spec: Again) -> list[Plan]:
    source, output = roots.existing_root(spec.root), roots.open_root(spec.output)
    rows, find = source.manifest.with_ids(spec.ids).to_pylist(), roots.input_finder(source)
    if unknown := set(spec.ids) - {row["id"] for row in rows}:
        raise Refused(
            f"ids: {spec.root} has no picture {min(unknown)}. Copy the id from its gallery."
        )
    groups, plans = defaultdict(list), []
    for row in rows:
        inputs, old = inputs_of(row, find), config_of(row["look"])
        if spec.content and inputs.mask:
            raise Refused(f"content: {row['id']} has a mask, which fits no other photo. Use pairs.")
        point, config = Point.of(row, old.band_names), _changed(spec, row, inputs.content)
        inputs = inputs._replace(start=_start(spec, source, row, inputs, config, point))
        refined = not spec.content and old.is_single_pass(point) and config.quality == "best"
        edition = LATEST if inputs.start or refined else spec.edition or old.edition or LATEST
        config = config.model_copy(update={"edition": edition})
        groups[row["look"], config.model_dump_json(exclude_none=True)].append((inputs, point))
    for (look, settings), some in groups.items():
        needs_collage = any(inputs.start or point.abstraction for inputs, point in some)
        config = RenderConfig.model_validate_json(settings)
        config, model = _model(source, look, config, needs_collage)
        dpi = spec.dpi or (PRINT_DPI if spec.width else None if spec.size else dpi_of(look))
        plans.append(plan := Plan(config, model, output, spec, dpi))
        plan.fixed = _tasks(plan, some, spec.content)
    return plans


def _tasks(
    plan: Plan, chosen: Sequence[tuple[InputSet, Point]], photos: Sequence[str]
) -> list[Task]:
    recorded = {file for inputs, _ in chosen for file in inputs.files[bool(photos) :]}
    if changed := plan.inputs.changed(recorded):
        raise Refused(
            f"{min(changed)} has moved or changed since its picture was made. If it has "
            "moved, run the picture's spec from the new place, which records that."
        )
    if photos:
        contents = select(plan.inputs, photos, Filters(), open_shards=True).contents
        chosen = [(x._replace(content=new), point) for x, point in chosen for new in contents]
    return join_tasks(Task(x, plan.naming.outputs(x, [point], [""])) for x, point in chosen)


def _start(
    spec: Again, source: Root, row: Row, inputs: InputSet, config: RenderConfig, point: Point
) -> Input | None:
    """The stored picture, unless its row alone gives what is asked for."""
    old = config_of(row["look"])
    if spec.content or not spec.like_preview:
        return None
    if old.is_single_pass(point) and config.is_single_pass(point) and not inputs.start:
        return None
    if old.edition == LATEST and (config.size, config.quality) == (old.size, old.quality):
        return inputs.start
    uri = f"{source.uri}/{row['path']}"
    try:
        data = readers.read(uri)
    except (BadInput, FileNotFoundError):
        data = b""
    if hashlib.sha256(data).hexdigest() == row["sha256"]:
        return Input(uri, posixpath.basename(uri), md5(data))
    if old.edition != LATEST and not old.is_single_pass(point):
        raise Refused(
            f"ids: {uri} is missing or has been changed, and this release does not draw its look. "
            "Put the file back, or pass --unlike-preview with --edition latest."
        )
    log.warning("%s is missing or has been changed, so it is painted anew.", uri)
    return inputs.start


def _model(
    source: Root, look: str, config: RenderConfig, needs_collage: bool
) -> tuple[RenderConfig, ModelFile]:
    """The picture's own model, unless the edition or the quality calls for another file."""
    old, model = config_of(look), roots.model_of_rows(source, look)
    if config.edition == LATEST and needs_collage and not (model and model.card.collage):
        channels = model.card.channels if model else model_for(old).card.channels
        bands = {name: _as_share(band, channels) for name, band in config.bands.items()}
        config = config.model_copy(update={"model": None, "encoder": None, "bands": bands})
    elif config.model_file() == old.model_file():
        if model:
            if config.quality != old.quality:
                require_fit(config, model.card, config.model_file())
            return config, model
        log.warning("The model has changed since these pictures were made, so they will differ.")
    return config, model_for(config)


def _as_share(band: BandRange, channels: int) -> BandRange:
    """Another model has another number of components."""
    start, stop, _ = band.span(channels)
    return BandRange(count=(start, stop)) if band.components else band


def _changed(spec: Again, row: Row, content: Input) -> RenderConfig:
    config = config_of(row["look"])
    changes: dict[str, Any] = {
        "layout": "grid",
        "quality": spec.quality or config.quality,
        "format": spec.format or config.format,
    }
    if spec.size or spec.width:
        size = _size(spec, config, content)
        if config.crop and config.size:
            # A crop is a share of the short side, so it needs that side as a number.
            size = size or min(*pixels_of(content), MAX_SIDE) or row["width"]
            changes["crop"] = round(config.crop * size / config.size)
        preview = config.preview_size or max(32, min(row["width"], row["height"], 4096))
        changes |= {"size": size, "preview_size": preview if spec.like_preview else None}
    return config.model_copy(update=changes)


def _size(spec: Again, config: RenderConfig, content: Input) -> int | None:
    """The short side, before any crop."""
    if not spec.width:
        return spec.size if isinstance(spec.size, int) else None
    if spec.content:
        raise Refused("width: other photos have other proportions. Set size and dpi.")
    width, height = pixels_of(content)
    share = (config.size or 0) / config.crop if config.crop else min(1, height / max(1, width)) or 1
    size = round(inches(spec.width) * (spec.dpi or PRINT_DPI) * share)
    if not 1 <= size <= MAX_SIDE:
        raise Refused(
            f"width: that gives a short side of {size:,} pixels, and the limit is {MAX_SIDE:,}. "
            "Change the width or the dpi."
        )
    return size
