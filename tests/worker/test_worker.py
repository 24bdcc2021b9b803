"""A worker set up as on a GPU, run on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from stylegrid import Stylizer
from stylegrid.models import files as models
from stylegrid.plan.plan import SpecPlan
from stylegrid.plan.tasks import Job
from stylegrid.render.devices import Budget
from stylegrid.worker.reader import load
from stylegrid.worker.worker import Worker
from stylegrid_manifests import storage
from tests.helpers import file_of, job, opened, parsed, photo, worst


def worker_and_tasks(keys, pixels):
    plan = SpecPlan(parsed(keys | {"styles_per_image": 1, "quality": "exact"}))
    run = Job("run", plan.root.uri, plan.config, plan.spans, plan.decoder.digest)
    worker = Worker(run, models.with_encoder(plan.decoder), 1, 1)
    worker.renderer.budget = Budget(pixels, pixels)
    worker._turn, worker._ahead = nullcontext(), 16
    return worker, list(plan.tasks(()))


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
def test_two_units_at_once_batch_across_styles_and_give_each_its_own_picture(tmp_path, method):
    keys = job(tmp_path, 8, 4, method=method, grid={"alpha": {"between": [0.5, 1]}})
    worker, tasks = worker_and_tasks(keys, 2**20)
    encode, batches = worker.renderer.encode, []
    worker.renderer.encode = lambda uint8: batches.append(len(uint8)) or encode(uint8)
    with ThreadPoolExecutor(2) as threads:
        outcomes = list(threads.map(worker.render, [tasks[::2], tasks[1::2]]))
    rows = [row for outcome in outcomes for row in outcome.rows]
    assert batches == [4, 4] and len(rows) == 8
    stylizer = Stylizer(method, quality="exact")
    for row in rows:
        alone = stylizer.stylize(row["content"], row["styles"], alpha=row["alpha"])
        assert worst(opened(f"{keys['output']}/{row['path']}"), alone) <= 2


def test_batches_fit_their_budget_and_few_contents_wait_for_one(tmp_path):
    keys, budget = job(tmp_path, 0), 3 * 40 * 40
    for number in range(60):
        size = (33, 33) if number % 2 else (33, 10 + number // 2)
        storage.replace(f"{keys['content']}/{number}.png", file_of(photo(0, size)))
    worker, tasks = worker_and_tasks(keys, budget)
    unread, done = iter(tasks), 0
    for batch in worker.batches.batches(load(worker.config, [task]) for task in unread):
        assert len(batch) <= 3 and len({loaded.picture.image.size for loaded in batch}) == 1
        done += len(batch)
        assert len(tasks) - unread.__length_hint__() - done < 25
    assert done == 60
