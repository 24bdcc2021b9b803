"""How many workers a cluster gets, and what each reserves."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stylegrid.config.stylize import WorkerConfig

# What a worker on a CPU needs: for itself and one tile, and for each pixel of a large image.
WORKER_BYTES, BYTES_PER_PIXEL = 2 * 2**30, 48
# What `quality: best` needs beside that, for its gradients.
BEST_BYTES = 3 * 2**29
# Enough to encode 1,000 PNG files of 512 px a second.
MAX_CORES_PER_GPU = 48


class Resources(NamedTuple):
    workers: int
    cpus: int
    gpus: float

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")


def fit_resources(
    worker_config: WorkerConfig,
    nodes: Sequence[Mapping[str, float]],
    most: int,
    pixels: int = 0,
    best: bool = False,
) -> Resources:
    """Workers for these nodes' Ray resources.

    `most` is how many could find work, and `pixels` is the size of the largest image.
    """
    with_gpus = [node for node in nodes if node.get("GPU")]
    share = worker_config.gpus_per_worker
    if share or (with_gpus and share is None):
        gpus = sum(node["GPU"] for node in with_gpus)
        share = share or math.floor(1000 / math.ceil((worker_config.workers or 1) / gpus)) / 1000
        per_gpu = math.floor(1 / share + 1e-6)
        # The cores beside a GPU read and encode its images.
        cores = min((node.get("CPU", 0) / node["GPU"] / per_gpu for node in with_gpus), default=1)
        return Resources(
            max(1, min(worker_config.workers or int(gpus * per_gpu), most)),
            int(min(cores, MAX_CORES_PER_GPU)),
            share,
        )

    cores_by_node = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    each = WORKER_BYTES + BYTES_PER_PIXEL * pixels + BEST_BYTES * best
    # One thread a worker is the fastest use of a core, as far as memory allows.
    room = sum(
        min(int(node.get("CPU", 0)), max(1, int(node.get("memory", 0) // each))) for node in nodes
    )
    count = max(1, min(worker_config.workers or room, most))
    cpus = min(sum(cores_by_node) // count, min(cores_by_node, default=1))
    while cpus > 1 and sum(cores // cpus for cores in cores_by_node) < count:
        cpus -= 1
    return Resources(count, max(1, cpus), 0)
