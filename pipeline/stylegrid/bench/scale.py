"""The driver at scale, with rendering left out: workers write empty files and report real rows."""

import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from stylegrid.bench.workloads import Report, peak_memory
from stylegrid.config.stylize import Spec
from stylegrid.execute.actor import Actor
from stylegrid.execute.chunks import USUAL_CHUNK_COST, chunks_of
from stylegrid.execute.driver import execute
from stylegrid.models.files import Model
from stylegrid.plan.pictures.job import Job, Outcome
from stylegrid.plan.pictures.rows import row_of
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.plan.pictures.tasks import Task

STYLES = 80_000
FILES_PER_FOLDER = 1000


class IdleWorker:
    def __init__(self, job: Job) -> None:
        self.job, self.steps, self.saved, self.share = job, 0, 0, 0

    def render(self, tasks: Sequence[Task]) -> Outcome:
        outputs = [(task, output) for task in tasks for output in task.outputs]
        for _, output in outputs:
            _write(f"{self.job.root}/{output.path}", b"")
        self.steps = self.saved = self.saved + len(outputs)
        return Outcome(
            [row_of(self.job, t, o, o.id.encode(), (512, 512), "none") for t, o in outputs]
        )


class IdleActor(Actor):
    def start(
        self, job: Job, model: Model, threads: int, gpu_share: float, environment: dict[str, str]
    ) -> None:
        self.worker = IdleWorker(job)  # type: ignore[assignment]


def _write(path: str, data: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return _write(path, data)
    os.write(descriptor, data)
    os.close(descriptor)


def _rerun(spec: Spec) -> tuple[int, int]:
    return execute(SpecPlan(spec), {}).already_done, peak_memory()


def write_files(folder: str, count: int) -> str:
    """A few bytes each, under an image's name."""
    for number in range(count):
        path = f"{folder}/n{number // FILES_PER_FOLDER:08d}/image_{number:09d}.JPEG"
        _write(path, path.encode())
    return folder


def mirror_of(content: str, folder: str) -> Spec:
    keys = {"content": content, "style": write_files(f"{folder}/style", STYLES)}
    settings = {"output": f"{folder}/out", "styles_per_image": 1, "layout": "mirror"}
    return Spec.model_validate(keys | settings)


def timed_driver(spec: Spec, actor: type[Actor], pictures: int) -> dict[str, str]:
    # The rerun gets a process of its own, started now because it inherits this one's peak memory.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    fresh.submit(os.getpid).result()
    moments, processor = {"start": time.perf_counter()}, dict[str, float]()

    def progress(settled: float, total: int) -> None:
        moment = "dispatching" if settled else "planned"
        moments.setdefault(moment, time.perf_counter())
        processor.setdefault(moment, time.process_time())

    made = execute(SpecPlan(spec), {}, progress=progress, actor=actor).made
    moments["done"], busy = time.perf_counter(), time.process_time() - processor["dispatching"]
    peak = peak_memory()
    with fresh:
        done, rerun_peak = fresh.submit(_rerun, spec).result()
    rerun = time.perf_counter() - moments["done"]
    assert done == made == pictures
    return {
        "pictures": f"{pictures:,}",
        "list, hash and plan": f"{moments['planned'] - moments['start']:.1f} s",
        "dispatch and commit": f"{pictures / (moments['done'] - moments['dispatching']):,.0f}/s",
        "driver time a picture": f"{1e6 * busy / pictures:.1f} µs",
        "rerun, nothing to do": f"{rerun:.1f} s",
        "driver peak": f"{peak / 1e9:.2f} GB",
        "in the rerun": f"{rerun_peak / 1e9:.2f} GB",
    }


def measure_scale(folder: str, pictures: int) -> Report:
    spec = mirror_of(write_files(f"{folder}/content", pictures), folder)
    figures = timed_driver(spec, IdleActor, pictures)
    chunks = chunks_of(SpecPlan(spec).tasks(()), lambda: USUAL_CHUNK_COST)
    described = Counter(
        style for chunk in chunks for style in {t.inputs.styles for t in chunk.tasks}
    )
    yield (
        f"Rendering is left out. {STYLES:,} styles, one drawn per content, mirror layout, on disk."
    )
    yield [figures | {"descriptions a style, at most": f"{described.total() / len(described):.2f}"}]
