"""What a plan will cost, from the sizes of a few inputs or from a short pilot."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from statistics import fmean

from rich.filesize import decimal

from stylegrid.cli.terminal import count
from stylegrid.errors import BadInput
from stylegrid.execute.driver import whole_model
from stylegrid.io import formats, images
from stylegrid.io.images import Resize
from stylegrid.plan.inputs.files import pixels_of
from stylegrid.plan.inputs.shard_batches import batches_of
from stylegrid.plan.missing.diff import PlanDiff
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.tasks import Task
from stylegrid_manifests import storage
from stylegrid_manifests.storage.store import BLOCK_BYTES

SAMPLED_TASKS = 8
BYTES_PER_PIXEL = {"JPEG": 0.6, "WEBP": 0.45, "AVIF": 0.45, "HEIF": 0.45, "PNG": 2.1}
PILOT_SECONDS, PILOT_TASKS, PILOT_PICTURES_A_TASK = 10, 64, 32


def rough_bytes(plan: Plan, diff: PlanDiff) -> float | None:
    sampled = islice(_first_tasks(plan, diff), SAMPLED_TASKS)
    sizes = [size for task, held in sampled if (size := _bytes(plan, task, held))]
    return diff.to_make * fmean(sizes) if sizes else None


def _first_tasks(plan: Plan, diff: PlanDiff) -> Iterator[tuple[Task, dict[str, bytes]]]:
    """Each with its content's bytes, if those have come out of a shard."""
    if not diff.shards:
        yield from ((task, {}) for task in diff.to_do(plan))
        return
    shard = plan.in_detail(diff.shards[0])
    with contextlib.suppress(BadInput, StopIteration, IsADirectoryError):
        _, contents, held = next(batches_of(shard.source))
        for content in contents.values():
            if plan.shard_pairing:
                yield plan.shard_pairing.task_in(shard.tree, content, ()), held
            elif shard.recorded and content.name in shard.recorded.tasks:
                yield shard.recorded.tasks[content.name], held


def _bytes(plan: Plan, task: Task, held: dict[str, bytes]) -> float:
    config, content = plan.config, task.inputs.content
    size = images.size_of(held[content.uri]) if content.uri in held else pixels_of(content)
    if not all(size):
        return 0
    width, height = Resize(config.size).size(*size)
    kind = formats.FORMAT_OF_SUFFIX.get(formats.suffix(task.outputs[0].path), "JPEG")
    return (config.crop**2 if config.crop else width * height) * BYTES_PER_PIXEL.get(kind, 3)


def pilot(plan: Plan, diff: PlanDiff) -> str | None:
    """The cost in words, from the first tasks in a temporary folder. None if they all fail."""
    from stylegrid.worker.worker import Worker  # loads torch

    device = "cpu" if plan.worker_config.gpus_per_worker == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        job = replace(plan.job(), root=folder)
        worker = Worker(job, whole_model(plan), os.cpu_count() or 1, device)
        on_gpu = worker.renderer.device.type == "cuda"
        # Cores are counted by the processor's time, which adds up over threads.
        clock = time.perf_counter if on_gpu else time.process_time
        timed, deadline = [], time.monotonic() + PILOT_SECONDS
        for task, held in islice(_first_tasks(plan, diff), PILOT_TASKS):
            started = clock()
            some = task._replace(outputs=task.outputs[:PILOT_PICTURES_A_TASK])
            rows = worker.render([some], held=held).rows
            timed += [((clock() - started) / len(rows), row["bytes"]) for row in rows]
            if len(timed) > len(rows) and time.monotonic() > deadline:
                break
    if not timed:
        return None
    seconds, size = (diff.to_make * fmean(column) for column in zip(*timed, strict=True))
    return (
        f"From a pilot of {count(len(timed), 'picture')}: "
        f"{seconds / 3600:.3g} {'GPU' if on_gpu else 'core'}-hours, {decimal(round(size))}, "
        f"{count(_requests(plan, diff, size), 'request')} to stores"
    )


def _requests(plan: Plan, diff: PlanDiff, size: float) -> int:
    """For contents and pictures. Styles add at most one for each picture."""
    writes = storage.is_remote(plan.root.uri)
    if not diff.shards:
        reads = sum(storage.is_remote(task.inputs.content.uri) for task in diff.to_do(plan))
        return reads + writes * diff.to_make
    sources = (task.source for task in diff.shards if storage.is_remote(task.source.file.uri))
    reads = sum(len(source.packed) or 4 + 2 * source.file.size // BLOCK_BYTES for source in sources)
    return reads + writes * (3 * len(diff.shards) + int(size) // (4 * BLOCK_BYTES))
