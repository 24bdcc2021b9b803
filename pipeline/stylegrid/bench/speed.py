"""Whole jobs through the workers, with JPEG files written, against a baseline in the same run."""

import importlib.util
import itertools
import multiprocessing
import os
import time
import timeit
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from statistics import fmean, median
from typing import Any, NamedTuple

import torch

from stylegrid.bench import peer, workloads
from stylegrid.bench.plain import Plain
from stylegrid.bench.runners import LocalRunner, RayRunner
from stylegrid.bench.workloads import Report
from stylegrid.choices import MethodName
from stylegrid.config.stylize import Spec
from stylegrid.execute.committer import Committer
from stylegrid.execute.driver import whole_model
from stylegrid.io.textures import texture
from stylegrid.models import editions, files
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.render import devices

HAS_RAY = importlib.util.find_spec("ray") is not None
Runner = RayRunner | LocalRunner


class Timing(NamedTuple):
    """Seconds a picture, of all workers together."""

    whole: float
    rendering: float  # the processor time of the threads that render, within `whole`
    baseline: float
    pictures: int
    peak_bytes: int


def _workers() -> int:
    return (torch.cuda.device_count() or os.cpu_count() or 1) if HAS_RAY else 1


def _heading(method: str) -> str:
    how = f"{_workers()} Ray workers" if HAS_RAY else "without Ray"
    return f"{method} on {devices.name_of(devices.chosen(None))}, {os.cpu_count()} cores, {how}"


def _scale(quality: str) -> int:
    """Quicker work needs more of it, or the idle time at the end would count for much."""
    return _workers() * (16 if torch.cuda.is_available() else 1) * (2 if quality == "draft" else 1)


def measure_speed(folder: str, method: MethodName, qualities: Sequence[str], rounds: int) -> Report:
    """Against the plain loop, which runs the papers' method on the VGG for every picture."""
    torch.set_num_threads(os.cpu_count() or 1)
    yield _heading(method)
    model = files.with_encoder(files.read_model(editions.shipped(method, edition=editions.ON_VGG)))
    photo, painting = (texture(workloads.SIDE, seed) for seed in (0, 1))
    plain = partial(Plain(model, method, devices.chosen(None)), photo, painting)
    rows = []
    for quality in qualities:
        loads = workloads.against_plain(f"{folder}/{quality}-inputs", method, _scale(quality))
        settings = {"method": method, "quality": quality, "output": f"{folder}/{quality}"}
        baseline = partial(_quickest, plain)
        for load, timing in _timings(settings, loads, baseline, rounds):
            rows.append({"quality": quality, "work": load, **_columns(timing, "plain")})
    yield rows


def _quickest(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=2))


def measure_against_peer(folder: str, method: MethodName, rounds: int) -> Report:
    yield "Stylizer.stylize on one core, in multiples of the peer's speed. At 0: a single pass"
    yield list(peer.on_one_core(method))
    yield _heading(method)
    cores, size = os.cpu_count() or 1, workloads.MIRROR_SIZE
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as processes:

        def baseline() -> float:
            return (
                fmean(processes.map(peer.seconds_a_picture, [size] * cores, [12] * cores)) / cores
            )

        loads = {"a mirror of JPEG files": workloads.mirror(f"{folder}/inputs", _scale("draft"))}
        settings = {"method": method, "quality": "draft", "output": f"{folder}/out"}
        timings = _timings(settings, loads, baseline, rounds)
        yield [{"work": load, **_columns(timing, "peer")} for load, timing in timings]


def _columns(timing: Timing, baseline: str) -> dict[str, str]:
    return {
        "pictures": str(timing.pictures),
        "ms a picture": f"{1000 * timing.whole:.1f}",
        f"{baseline}, ms": f"{1000 * timing.baseline:,.1f}",
        "speed-up": f"{timing.baseline / timing.whole:.2f}x",
        "over rendering": f"{timing.whole / timing.rendering - 1:+.0%}",
        "worker peak": f"{timing.peak_bytes / 1e9:.1f} GB",
    }


def _timings(
    settings: Mapping[str, Any],
    loads: Mapping[str, Mapping[str, Any]],
    baseline: Callable[[], float],
    rounds: int,
) -> Iterator[tuple[str, Timing]]:
    """The median round of each load. Starting the workers is not timed."""
    specs = {
        name: Spec.model_validate({**settings, "format": "jpeg", **keys})
        for name, keys in loads.items()
    }
    first = SpecPlan(next(iter(specs.values())))
    job, model = first.job(), whole_model(first)
    first.root.manifest.begin(editions.LATEST)
    first.root.record_run(job.run, {"spec": {"kind": "bench"}})
    with closing(
        RayRunner(job, model, _workers()) if HAS_RAY else LocalRunner(job, model)
    ) as runner:
        for load, spec in specs.items():
            # A worker's first pictures also pay for its memory and its kernels' set-up.
            list(runner.render(list(itertools.islice(_fresh(spec, -1).tasks(()), 2 * _workers()))))
            before = baseline()  # and after each round, since a shared machine's speed drifts
            timed = [(*_round(runner, job, spec, n), baseline()) for n in range(rounds)]
            wholes, renderings, pictures, baselines = zip(*timed, strict=True)
            middle = median(wholes), median(renderings), median([before, *baselines])
            yield load, Timing(*middle, pictures[0], max(runner.ask("peak_memory")))


def _fresh(spec: Spec, round_number: int) -> SpecPlan:
    """Another JPEG quality gives new ids, so each round writes new files."""
    return SpecPlan(spec.model_copy(update={"jpeg_quality": 90 + round_number}))


def _round(runner: Runner, job: Job, spec: Spec, number: int) -> tuple[float, float, int]:
    runner.ask("forget")
    started, plan = time.perf_counter(), _fresh(spec, number)
    committer = Committer(plan.root, job.run)
    for outcome in runner.render(list(plan.tasks(()))):
        committer.add(outcome)
    committer.commit()
    whole, made = time.perf_counter() - started, committer.made
    return whole / made, fmean(runner.ask("rendering_seconds")) / made, made
