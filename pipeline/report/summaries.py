"""A few lines on what a spec would do, and on what a root holds."""

from itertools import islice
from statistics import fmean

import pyarrow.compute as pc
from rich.filesize import decimal

from manifests.root import Root
from pipeline import images, running, terminal
from pipeline.errors import BadInput
from pipeline.specs import AnySpec
from pipeline.stylize.driver import look_over
from pipeline.stylize.inputs import read_unchanged
from pipeline.stylize.plan import Plan
from pipeline.stylize.work import Task
from pipeline.terminal import count, say
from pipeline.train.recipe import Recipe

SAMPLED_TASKS = 8
BYTES_PER_PIXEL = {"JPEG": 0.6, "WEBP": 0.45, "AVIF": 0.45, "PNG": 2.1}


def describe_spec(spec: AnySpec) -> None:
    if isinstance(spec, Recipe):
        steps = f"{count(spec.steps, 'step')} of {count(spec.batch, 'pair')}"
        say(f"Train for {' and '.join(spec.method)}: {steps}")
        say(f"Output: {spec.output}/decoder.safetensors")
        return
    for plan in running.plans_of(spec):
        found = look_over(plan)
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
    content, look = task.cast.content, plan.look
    try:
        width, height = images.Framing(look.size).size(*images.size_of(read_unchanged(content)))
    except (BadInput, ZeroDivisionError):
        return 0
    kind = images.FORMAT_OF_SUFFIX.get(images.suffix(task.shots[0].path), "")
    return (look.crop**2 if look.crop else width * height) * BYTES_PER_PIXEL.get(kind, 3)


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
