"""The driver at scale, with rendering left out: workers write empty files and report real rows."""

import os
import time
from collections.abc import Sequence

from pipeline import terminal
from pipeline.bench.crews import peak_memory
from pipeline.models import Model
from pipeline.stylize.actor import Actor
from pipeline.stylize.driver import carry_out
from pipeline.stylize.plan import SpecPlan
from pipeline.stylize.saving import Saver
from pipeline.stylize.spec import Spec
from pipeline.stylize.units import CPU_UNIT_COST, units_of
from pipeline.stylize.work import Job, Outcome, Task

STYLES = 80_000
FILES_PER_FOLDER = 1000


class IdleActor(Actor):
    def start(
        self, job: Job, model: Model, threads: int, gpu_share: float, environment: dict[str, str]
    ) -> None:
        self.saver, self.saved = Saver(job, "none"), 0

    def render(self, tasks: Sequence[Task]) -> Outcome:
        shots = [(task, shot) for task in tasks for shot in task.shots]
        for _, shot in shots:
            _write(f"{self.saver.root.uri}/{shot.path}", b"")
        self.saved += len(shots)
        return Outcome(
            [self.saver.row(task, shot, shot.id.encode(), (512, 512)) for task, shot in shots]
        )

    def pulse(self) -> tuple[int, int]:
        return self.saved, self.saved


def _write(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def measure_scale(folder: str, pictures: int) -> None:
    for kind, count in (("content", pictures), ("style", STYLES)):
        for number in range(count):
            path = f"{folder}/{kind}/n{number // FILES_PER_FOLDER:08d}/{kind}_{number:09d}.JPEG"
            _write(path, path.encode())
    keys = {"content": f"{folder}/content", "style": f"{folder}/style", "output": f"{folder}/out"}
    spec = Spec.model_validate({**keys, "styles_per_image": 1, "layout": "mirror"})

    moments = {"start": time.perf_counter()}

    def progress(settled: int, total: int) -> None:
        moments.setdefault("dispatching" if settled else "planned", time.perf_counter())

    made = carry_out(SpecPlan(spec), {}, progress=progress, actor=IdleActor).made
    moments["done"] = time.perf_counter()
    plan = SpecPlan(spec)
    assert carry_out(plan, {}).already_done == made == pictures
    rerun, peak = time.perf_counter() - moments["done"], peak_memory()

    by_unit = [
        {task.cast.styles for task in unit.tasks}
        for unit in units_of(plan.tasks(()), CPU_UNIT_COST)
    ]
    described = sum(map(len, by_unit)) / len(set().union(*by_unit))
    terminal.say(
        f"Rendering is left out. {STYLES:,} styles, one drawn per content, mirror layout, on disk."
    )
    terminal.table([{
        "pictures": f"{pictures:,}",
        "list, hash and plan": f"{moments['planned'] - moments['start']:.1f} s",
        "dispatch and commit": f"{pictures / (moments['done'] - moments['dispatching']):,.0f}/s",
        "rerun, nothing to do": f"{rerun:.1f} s",
        "driver peak": f"{peak / 1e9:.2f} GB",
        "descriptions a style, at most": f"{described:.2f}",
    }])  # fmt: skip
