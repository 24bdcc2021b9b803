"""Whole jobs as a user runs them, against a baseline in the same run."""

import multiprocessing
import os
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean, median
from typing import Any

import torch

from stylegrid import running
from stylegrid.bench import peer, workloads
from stylegrid.bench.plain import Plain
from stylegrid.bench.workloads import Report
from stylegrid.choices import MethodName
from stylegrid.config.stylize import Spec
from stylegrid.io.textures import texture
from stylegrid.models import editions, files
from stylegrid.render import devices


def _heading(method: str) -> str:
    return f"{method} on {devices.name_of(devices.chosen(None))}, {os.cpu_count()} cores"


def _scale() -> int:
    return 16 * torch.cuda.device_count() or os.cpu_count() or 1


def measure_speed(folder: str, method: MethodName, qualities: Sequence[str], rounds: int) -> Report:
    """Against the plain loop, which runs the papers' method on the VGG for every picture."""
    torch.set_num_threads(os.cpu_count() or 1)
    yield _heading(method)
    model = files.with_encoder(files.read_model(editions.shipped(method, edition=editions.ON_VGG)))
    photo, painting = (texture(workloads.SIDE, seed) for seed in (0, 1))
    plain = partial(Plain(model, method, devices.chosen(None)), photo, painting)
    loads, rows = workloads.against_plain(f"{folder}/inputs", method, _scale()), []
    for quality in qualities:
        for number, (load, keys) in enumerate(loads.items()):
            spec = keys | {"method": method, "quality": quality}
            output = f"{folder}/{quality}-{number}"
            figures = _compare(spec, output, partial(_quickest, plain), rounds)
            rows.append({"quality": quality, "work": load, **figures})
    yield rows


def _quickest(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=2))


def measure_against_peer(folder: str, method: MethodName, rounds: int) -> Report:
    yield "Stylizer.stylize on one core, in multiples of the peer's speed. At 0: a single pass"
    cores, size = os.cpu_count() or 1, workloads.MIRROR_SIZE
    yield list(peer.on_one_core(method))
    torch.set_num_threads(cores)
    yield f"A mirror of JPEG files: {_heading(method)}"
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as processes:

        def baseline() -> float:
            each = processes.map(peer.seconds_a_picture, [size] * cores, [12] * cores)
            return fmean(each) / cores

        spec = workloads.mirror(f"{folder}/inputs", _scale()) | {"method": method}
        yield [_compare(spec, f"{folder}/out", baseline, rounds)]


def _compare(
    keys: Mapping[str, Any], output: str, baseline: Callable[[], float], rounds: int
) -> dict[str, str]:
    """The median round. The baseline runs between them, since a shared machine's speed drifts."""
    baselines, timed = [baseline()], []
    for number in range(rounds):
        spec = Spec.model_validate({**keys, "format": "jpeg", "output": f"{output}-{number}"})
        timed.append(_time(spec))
        baselines.append(baseline())
    pictures, rendered, whole = map(median, zip(*timed, strict=True))
    return {
        "pictures": f"{pictures:.0f}",
        "ms a picture": f"{1000 * whole:.1f}",
        "of which scores and gallery": f"{1000 * (whole - rendered):.1f}",
        "baseline, ms": f"{1000 * median(baselines):,.1f}",
        "speed-up": f"{median(baselines) / whole:.2f}x",
    }


def _time(spec: Spec) -> tuple[int, float, float]:
    """Its pictures, and the seconds for each after the first, until all are saved and in all."""
    moments = {0.0: time.perf_counter()}

    def progress(settled: float, total: int) -> None:
        moments.setdefault(settled, time.perf_counter())

    made = running.run(spec, progress=progress).made
    ended, first = time.perf_counter(), min((n for n in moments if 0 < n < made), default=0)
    rendered, whole = (
        (x - moments[first]) / (made - first) for x in (moments[max(moments)], ended)
    )
    return made, rendered, whole
