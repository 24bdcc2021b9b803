"""Pictures a second against the plain loop, with JPEG files written."""

import importlib.util
import itertools
import os
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from stylegrid.bench import workloads
from stylegrid.bench.plain import Plain
from stylegrid.bench.runners import LocalRunner, RayRunner
from stylegrid.cli import terminal
from stylegrid.cli.terminal import say
from stylegrid.config.stylize import Spec
from stylegrid.config.train import NETWORKS
from stylegrid.execute.committer import Committer
from stylegrid.models import files as models
from stylegrid.models import networks
from stylegrid.plan.plan import SpecPlan
from stylegrid.plan.tasks import Job
from stylegrid.render.devices import Precision
from stylegrid.stylizer import Stylizer
from stylegrid_manifests.root import unique_name
from styleops.decoder import Decoder
from styleops.layers import fold_upsampling

HAS_RAY = importlib.util.find_spec("ray") is not None


def _seconds(action: Callable[[], object]) -> float:
    """The median of a few calls, after one to warm up. The action must wait for its device."""
    return median(timeit.repeat(action, number=1, repeat=3)[1:])


def measure_speed(
    folder: str, method: models.MethodName, qualities: Sequence[str], rounds: int
) -> None:
    device = networks.default_device()
    torch.set_num_threads(os.cpu_count() or 1)
    workers = (torch.cuda.device_count() or os.cpu_count() or 1) if HAS_RAY else 1
    name = (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else torch.cpu.get_capabilities()["cpu_name"]
    )
    runner = f"{workers} Ray workers" if HAS_RAY else "without Ray"
    say(f"{method} at 512 px on {name}, {os.cpu_count()} cores, {runner}")
    plain = _plain_loop(method, device)
    rows = []
    for quality in qualities:
        # Quicker work needs more of it, or the idle time at the end would count for much.
        scale = workers * (16 if device.type == "cuda" else 1) * (3 if quality == "draft" else 1)
        loads = {
            "5 x 5 grid": workloads.grid(f"{folder}/grid-{scale}", method, scale),
            "one style each": workloads.one_style_each(f"{folder}/each-{scale}", scale),
        }
        settings = {
            "method": method,
            "quality": quality,
            "format": "jpeg",
            "output": f"{folder}/{quality}",
        }
        rows += _measure_quality(
            {load: Spec.model_validate(settings | keys) for load, keys in loads.items()},
            plain,
            workers if HAS_RAY else 0,
            rounds,
        )
    terminal.table(rows)
    if "full" in qualities:
        rate = next(float(row["pictures/s"]) for row in rows if row["quality"] == "full")
        _describe_device(method, device, rate / (workers if device.type == "cuda" else 1))


def _plain_loop(method: str, device: torch.device) -> Callable[[], float]:
    """Gives what times one picture of it."""
    model = models.with_encoder(models.read_decoder(models.shipped(method)))
    plain, mirrored, card = (
        Plain(model, method, device),
        Plain(model, method, device),
        model.decoder.card,
    )
    mirrored.decoder = Decoder(card.channels, NETWORKS["mirror"][card.stride], skips=False).to(
        device
    )
    pair = (workloads.texture(512, 0), workloads.texture(512, 1))
    ours, theirs = (1000 * _seconds(partial(loop, *pair)) for loop in (plain, mirrored))
    say(f"Plain loop: {ours:,.0f} ms a picture; with the papers' larger decoder, {theirs:,.0f} ms")
    return lambda: min(timeit.repeat(partial(plain, *pair), number=1, repeat=2))


def _measure_quality(
    loads: dict[str, Spec], plain: Callable[[], float], ray_workers: int, rounds: int
) -> list[dict[str, str]]:
    started, first = time.perf_counter(), SpecPlan(next(iter(loads.values())))
    root, model = first.root, models.with_encoder(first.decoder)
    job = Job(unique_name(), root.uri, first.config, first.spans, first.decoder.digest)
    root.manifest.begin()
    root.record_run(job.run, {"spec": {"kind": "bench"}})
    runner = (
        RayRunner(job, model, ray_workers)
        if ray_workers
        else LocalRunner(job, model, os.cpu_count() or 1)
    )
    start_up, rows = time.perf_counter() - started, []
    for load, spec in loads.items():
        # A worker's first pictures also pay for its memory and its kernels' set-up.
        trial = SpecPlan(spec.model_copy(update={"jpeg_quality": 89})).tasks(())
        list(runner.render(list(itertools.islice(trial, 2 * max(1, ray_workers)))))
        before = plain()  # and after each round, since a shared machine's speed drifts
        # Another JPEG quality gives new ids, so each round writes new files.
        specs = (spec.model_copy(update={"jpeg_quality": 90 + n}) for n in range(rounds))
        timed = [(_round(runner, job, each), plain()) for each in specs]
        times, baselines = zip(*timed, strict=True)
        seconds, baseline = median(t.whole for t in times), median([before, *baselines])
        device = networks.default_device()
        row = {
            "quality": spec.quality,
            "work": load,
            "arithmetic": str(Precision.fastest(spec.quality, device)),
            "ms a picture": f"{1000 * seconds:.1f}",
            "pictures/s": f"{1 / seconds:.2f}",
            "plain, ms": f"{1000 * baseline:,.0f}",
            "against plain": f"{baseline / seconds:.1f}x",
            "over bare renderer": f"{median(t.whole / t.bare for t in times) - 1:+.0%}",
            "JPEG's part": f"{median(t.coding / t.bare for t in times):.0%}",
            "worker peak": f"{max(runner.ask('peak_memory')) / 1e9:.1f} GB",
            "start-up": f"{start_up:.1f} s",
        }
        if ray_workers and device.type == "cpu":
            # Both times are of the same seconds, so a machine's drift cancels out.
            row["over its own rendering"] = f"{median(t.whole / t.own for t in times) - 1:+.0%}"
        rows.append(row)
    runner.close()
    return rows


class Times(NamedTuple):
    """Seconds a picture, for the whole crew."""

    whole: float
    own: float  # the renderer's processor time within `whole`
    bare: float  # the renderer alone, in a run of its own
    coding: float


def _round(runner: RayRunner | LocalRunner, job: Job, spec: Spec) -> Times:
    runner.ask("forget")
    started, plan = time.perf_counter(), SpecPlan(spec)
    tasks, committer = list(plan.tasks(())), Committer(plan.root, job.run)
    for outcome in runner.render(tasks):
        committer.add(outcome)
    committer.commit()
    whole, own = time.perf_counter() - started, runner.ask("computing_seconds")
    runner.ask("forget")
    bare, coding = zip(*runner.ask("bare_seconds", tasks), strict=True)
    return Times(*(total / committer.made for total in (whole, *map(fmean, (own, bare, coding)))))


def _describe_device(
    method: models.MethodName, device: torch.device, pictures_a_second: float
) -> None:
    stylizer = Stylizer(method)
    pair = (workloads.texture(256, 0), workloads.texture(256, 1))
    seconds = _seconds(lambda: stylizer.stylize(*pair))
    say(f"One 256 px pair: {1000 * seconds:.0f} ms (Choi reports 200 ms on a GTX 1080 Ti)")

    side = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=device).to(stylizer.renderer.decoder.entry_bias)
    # The best of many: a disturbed product would flatter our share of the rate.
    products = timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=20)
    peak = 2 * side**3 / min(products)
    card = stylizer.renderer.card
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        decoder = Decoder(card.channels, card.stages, card.skips)
        fold_upsampling(decoder)
        side = 512 // card.stride
        decoder.finish(
            torch.empty(1, card.stages[0][0], side, side), torch.empty(1, 3, 512, 512), 1
        )
    flops = counter.get_total_flops()
    say(
        f"Decoding a grid picture is {flops / 1e9:.1f} GFLOP of direct convolution: at `full`, "
        f"{flops * pictures_a_second / peak:.0%} of the measured matrix rate "
        f"of {peak / 1e9:,.0f} GFLOP/s"
    )
