"""What a plan will cost, from the sizes of a few inputs or from a short pilot."""

import os
import tempfile
import time
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from stylegrid.execute.driver import whole_model
from stylegrid.io import formats
from stylegrid.io.images import Resize
from stylegrid.plan.diff import PlanDiff
from stylegrid.plan.inputs import pixels_of
from stylegrid.plan.plan import Plan
from stylegrid.plan.tasks import Task
from stylegrid_manifests import storage

SAMPLED_TASKS = 8
BYTES_PER_PIXEL = {"JPEG": 0.6, "WEBP": 0.45, "AVIF": 0.45, "HEIF": 0.45, "PNG": 2.1}
PILOT_SECONDS, PILOT_TASKS, PILOT_PICTURES_A_TASK = 10, 64, 32


class Estimate(NamedTuple):
    pilot_pictures: int
    device: str  # "core" or "GPU"
    seconds: float  # of one such device
    bytes: float
    requests: int


def rough_bytes(plan: Plan, diff: PlanDiff) -> float | None:
    sizes = [
        size for task in islice(diff.to_do(plan), SAMPLED_TASKS) if (size := _bytes(plan, task))
    ]
    return len(diff.missing) * fmean(sizes) if sizes else None


def _bytes(plan: Plan, task: Task) -> float:
    config, size = plan.config, pixels_of(task.inputs.content)
    if not all(size):
        return 0
    width, height = Resize(config.size).size(*size)
    kind = formats.FORMAT_OF_SUFFIX.get(formats.suffix(task.outputs[0].path), "")
    return (config.crop**2 if config.crop else width * height) * BYTES_PER_PIXEL.get(kind, 3)


def pilot(plan: Plan, diff: PlanDiff) -> Estimate | None:
    """Renders the first tasks into a temporary folder. None if none of them gives a picture."""
    from stylegrid.worker.worker import Worker  # loads torch

    device = "cpu" if plan.worker_config.gpus_per_worker == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(
            replace(plan.job(), root=folder), whole_model(plan), os.cpu_count() or 1, device
        )
        on_gpu = worker.renderer.device.type == "cuda"
        # Cores are counted by the processor's time, which adds up over threads.
        clock, deadline = (
            time.perf_counter if on_gpu else time.process_time,
            time.monotonic() + PILOT_SECONDS,
        )
        timed = []
        for task in islice(diff.to_do(plan), PILOT_TASKS):
            started = clock()
            rows = worker.render([task._replace(outputs=task.outputs[:PILOT_PICTURES_A_TASK])]).rows
            timed += [((clock() - started) / len(rows), row["bytes"]) for row in rows if rows]
            if len(timed) > len(rows) and time.monotonic() > deadline:
                break
    if not timed:
        return None
    count, reads = len(diff.missing), 0
    for task in diff.to_do(plan):
        reads += storage.is_remote(task.inputs.content.uri)
    seconds, size = (count * fmean(column) for column in zip(*timed, strict=True))
    requests = reads + count * storage.is_remote(plan.root.uri)
    return Estimate(len(timed), "GPU" if on_gpu else "core", seconds, size, requests)
