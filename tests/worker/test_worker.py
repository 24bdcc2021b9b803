"""A worker set up as on a GPU, run on the CPU."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch

import stylegrid
from stylegrid import Stylizer
from stylegrid.errors import Refused
from stylegrid.models import files as models
from stylegrid.plan.pictures.job import Outcome
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.render.devices import Budget
from stylegrid.worker import batching
from stylegrid.worker.reader import load
from stylegrid.worker.worker import Worker
from stylegrid_manifests import storage
from tests.helpers import file_of, job, opened, parsed, photo, worst


def worker_and_tasks(keys, pixels):
    plan = SpecPlan(parsed(keys | {"styles_per_image": 1, "quality": "exact", "layout": "mirror"}))
    worker = Worker(plan.job(), models.with_encoder(plan.model), 1, "cpu")
    worker.renderer.budget = Budget(pixels, pixels)
    worker._turn, worker._ahead = nullcontext(), 16
    return worker, list(plan.tasks(()))


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
def test_two_chunks_at_once_batch_across_styles_and_give_each_its_own_picture(tmp_path, method):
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
        alone = stylizer.stylize(row["content"], row["styles"], alpha=row["alpha"], abstraction=0)
        assert worst(opened(f"{keys['output']}/{row['path']}"), alone) <= 2


def test_batches_fit_their_budget_and_few_contents_wait_for_one(tmp_path):
    keys, budget = job(tmp_path, 0), 3 * 40 * 40
    for number in range(60):
        size = (33, 33) if number % 2 else (33, 10 + number // 2)
        storage.replace(f"{keys['content']}/{number}.png", file_of(photo(0, size)))
    worker, tasks = worker_and_tasks(keys, budget)
    unread, done = iter(tasks), 0
    for batch in worker.runner.batches(load(worker.config, [task], {}) for task in unread):
        assert len(batch) <= 3 and len({loaded.picture.image.size for loaded in batch}) == 1
        done += len(batch)
        assert len(tasks) - unread.__length_hint__() - done < 25
    assert done == 60


def test_a_passing_shortage_of_memory_does_not_shrink_the_budget_for_good(tmp_path):
    worker, tasks = worker_and_tasks(job(tmp_path, 1), 2**20)
    whole, encode, errors = worker.runner.whole_budget, worker.renderer.encode, []

    def encode_or_fail(*arguments):
        if errors:
            raise errors.pop()
        return encode(*arguments)

    worker.renderer.encode, worker.renderer.budget = encode_or_fail, whole
    errors += map(RuntimeError, ("CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED"))
    assert len(worker.render(tasks).rows) == 1
    assert worker.renderer.budget == whole.halved().halved()
    for _ in range(batching.BATCHES_BEFORE_RETRY + 1):
        worker.render(tasks)
    assert worker.renderer.budget == whole


def test_large_images_are_not_read_ahead(tmp_path, monkeypatch):
    worker, tasks = worker_and_tasks(job(tmp_path, 6), 2**20)
    started, submit = [], worker._readers.submit
    monkeypatch.setattr(worker._readers, "submit", lambda *call: started.append(1) or submit(*call))
    for room, expected in ((64 * 48 - 1, 1), (3 * 64 * 48, 4)):
        worker._room = room
        started.clear()
        next(worker._read_ahead(deque([task] for task in tasks), {}, Outcome()))
        assert len(started) == expected


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_a_worker_that_cannot_use_its_gpu_says_so(tmp_path):
    with pytest.raises(Refused, match="GPU cannot be used"):
        stylegrid.run(job(tmp_path, gpus_per_worker=1))
