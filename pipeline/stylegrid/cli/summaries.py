"""A few lines on what a spec would do, and on what a root holds."""

from itertools import islice
from statistics import fmean

import pyarrow.compute as pc
from rich.filesize import decimal

from stylegrid import running
from stylegrid.cli import terminal
from stylegrid.cli.terminal import count, say
from stylegrid.config.load import AnySpec
from stylegrid.config.train import Recipe
from stylegrid.errors import BadInput
from stylegrid.execute.driver import checked_diff
from stylegrid.io import images
from stylegrid.plan.inputs import read_unchanged
from stylegrid.plan.plan import Plan
from stylegrid.plan.tasks import Task
from stylegrid_manifests.root import Root

SAMPLED_TASKS = 8
BYTES_PER_PIXEL = {"JPEG": 0.6, "WEBP": 0.45, "AVIF": 0.45, "PNG": 2.1}


def describe_spec(spec: AnySpec) -> None:
    if isinstance(spec, Recipe):
        steps = f"{count(spec.steps, 'step')} of {count(spec.batch, 'pair')}"
        say(f"Train for {' and '.join(spec.method)}: {steps}")
        say(f"Output: {spec.output}/decoder.safetensors")
        return
    for plan in running.plans_of(spec):
        found = checked_diff(plan)
        planned, missing = found.planned, len(found.missing)
        sampled = [
            size
            for task in islice(found.to_do(plan), SAMPLED_TASKS)
            if (size := _rough_bytes(plan, task))
        ]
        rough = f", roughly {decimal(round(missing * fmean(sampled)))}" if sampled else ""
        say(
            f"{count(planned, 'picture')}: {found.done:,} already done, "
            f"{missing:,} to render{rough}"
        )
        terminal.list_some("outdated, so the run needs --replace", sorted(found.stale.values()))
    say(f"Output: {spec.output}")


def _rough_bytes(plan: Plan, task: Task) -> float:
    content, config = task.inputs.content, plan.config
    try:
        width, height = images.Resize(config.size).size(*images.size_of(read_unchanged(content)))
    except (BadInput, ZeroDivisionError):
        return 0
    kind = images.FORMAT_OF_SUFFIX.get(images.suffix(task.outputs[0].path), "")
    return (config.crop**2 if config.crop else width * height) * BYTES_PER_PIXEL.get(kind, 3)


def describe_root(root: Root) -> None:
    rows, failures, runs = (
        root.manifest.read(["content", "styles", "bytes"]),
        root.failures(),
        root.runs(),
    )
    contents, styles = (
        len(column.unique()) for column in (rows["content"], pc.list_flatten(rows["styles"]))
    )
    size = decimal(pc.sum(rows["bytes"]).as_py() or 0)
    say(
        f"{count(len(rows), 'picture')} ({size}) "
        f"of {count(contents, 'content')} in {count(styles, 'style')}"
    )
    if runs:
        say(f"{count(len(runs), 'run')}, the last recorded in runs/{runs[-1]}.json")
    passed_over = failures["id"].null_count
    say(
        f"{len(failures) - passed_over:,} failed"
        + (f", {count(passed_over, 'broken style')} passed over" if passed_over else "")
    )
    terminal.list_causes(
        dict(zip(failures["path"].to_pylist(), failures["reason"].to_pylist(), strict=True))
    )
