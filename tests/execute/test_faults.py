"""Each fault ends with exactly one row and one whole file for each picture that can be made."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stylegrid.errors import Stopped
from stylegrid.execute import pool
from stylegrid.execute.actor import Actor
from stylegrid.execute.driver import execute
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests import faulty
from tests.helpers import (
    assert_whole,
    command,
    file_of,
    painting,
    parsed,
    photo,
    quick_job,
    shell,
    spec_file,
)
from tests.servers import process, wait_for

GRID = {"alpha": [number / 10 for number in range(1, 11)]}
needs_ray = pytest.mark.usefixtures("on_ray")


def run(keys, actor=Actor, **options):
    return execute(SpecPlan(parsed(keys)), {}, actor=actor, **options)


def job(*arguments, **keys):
    """A mirror, which has no gallery to write."""
    return quick_job(*arguments, **{"layout": "mirror", "workers": 1, **keys})


@pytest.fixture
def hangs_are_noticed(monkeypatch):
    """Once a worker has frozen, its silence counts as long, however slow the machine is."""
    do_round = pool.Pool._do_round

    def round_after_a_long_time(self):
        if (witness := Path.home() / f"{self.job.run}-frozen").exists() and self.actors:
            witness.unlink()
            self.actors[0].silence, self._next_round = self.worker_config.hung_after, 0
        do_round(self)

    monkeypatch.setattr(pool.Pool, "_do_round", round_after_a_long_time)


@needs_ray
@pytest.mark.parametrize("fault", ["kill", "hang"])
def test_a_killed_or_hung_worker_is_replaced(bucket, fault, hangs_are_noticed, warnings_logged):
    keys = job(bucket, 7)
    storage.replace(f"{keys['content']}/{fault}.png", file_of(photo(9)))
    assert run(keys, faulty.Faulty).failed == 0
    assert ("no progress" if fault == "hang" else "crashed") in warnings_logged.text
    assert_whole(keys["output"], 8)


@needs_ray
def test_a_worker_that_hangs_while_starting_is_replaced(tmp_path, hangs_are_noticed):
    assert run(job(tmp_path), faulty.HangsWhileStarting).made == 2


@needs_ray
def test_an_input_that_always_crashes_its_worker_fails_alone(bucket):
    keys = job(bucket, 5, 1)
    storage.replace(f"{keys['content']}/poison.png", file_of(photo(9)))
    result = run(keys, faulty.Faulty)
    assert result.causes == {f"{keys['content']}/poison.png": "the worker crashed, every time"}
    assert_whole(keys["output"], 5)
    assert len(open_root(keys["output"]).failures()) == 1


@needs_ray
def test_a_drawn_style_that_crashes_its_worker_fails_and_is_tried_again(tmp_path, monkeypatch):
    keys = job(tmp_path, 1, 1, styles_per_image=2, workers=None)
    storage.replace(f"{keys['style']}/poison.png", file_of(painting(1)))
    result = run(keys | {"workers": 1}, faulty.Faulty)
    assert (result.failed, list(result.causes)) == (1, [f"{keys['style']}/poison.png"])
    monkeypatch.setattr("stylegrid.cluster.is_given", lambda: False)
    assert run(keys).made == 1
    assert len({row["styles"][0] for row in assert_whole(keys["output"], 2)}) == 2


def test_out_of_memory_tries_smaller_batches_and_tiles_before_a_failure_row(tmp_path, monkeypatch):
    faulty.limit_memory(monkeypatch)
    keys = job(tmp_path, 0, workers=None)
    for number, size in enumerate([(350, 350), (350, 350), (600, 600), (50, 37)]):
        storage.replace(f"{keys['content']}/p{number}.png", file_of(photo(number, size)))
    assert run(keys).causes == {f"{keys['content']}/p3.png": "out of memory; set a smaller size"}
    assert_whole(keys["output"], 3)


@needs_ray
def test_a_full_disk_stops_the_run_and_leaves_no_partial_file(tmp_path):
    keys = job(tmp_path, 8)
    with pytest.raises(Stopped, match="No space left"):
        run(keys, faulty.FullDisk)
    assert 0 < len(open_root(keys["output"]).paths("images")) < 8
    run(keys)
    assert_whole(keys["output"], 8)


@needs_ray
def test_a_run_waits_out_an_outage_and_a_lost_reply(bucket, relay):
    keys, cuts = job(bucket, 3, grid=GRID), []
    relay.lose_reply_to = rb"PUT \S*/manifest/00000001.parquet"

    def cut_once(settled, total):
        if not cuts:
            cuts.append(True)
            relay.down_for = 12

    assert run(keys, progress=cut_once).failed == 0
    assert relay.down_for <= 0 and relay.lost == 1
    assert_whole(keys["output"], 30)


@needs_ray
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
def test_a_stopped_driver_is_unfinished_and_resumes(bucket, relay, head, tmp_path, ending):
    keys, relay.hold_after = job(bucket, 3, grid=GRID), 10
    start = ["stylegrid", "run", spec_file(tmp_path, keys)]
    with process(start, env=os.environ | head, stderr=subprocess.PIPE) as driver:
        wait_for(lambda: relay.held)
        driver.send_signal(ending)
        words = driver.communicate()[1]
    relay.hold_after = None
    if ending == signal.SIGINT:
        assert driver.returncode == 1 and "Interrupted" in words and "Traceback" not in words
    checked = command("verify", keys["output"])
    assert checked.exit_code == 1 and "all whole" not in checked.output
    assert run(keys).made > 0
    assert_whole(keys["output"], 30)
    assert command("verify", keys["output"]).exit_code == 0


@needs_ray
def test_a_stopped_job_resumes(bucket, relay, head, tmp_path):
    from ray.job_submission import JobSubmissionClient

    keys, jobs = job(bucket, 3, grid=GRID), JobSubmissionClient(head["RAY_API_SERVER_ADDRESS"])
    relay.hold_after = 10
    submitted = jobs.submit_job(entrypoint=str(spec_file(tmp_path, keys)))
    wait_for(lambda: relay.held)
    jobs.stop_job(submitted)
    wait_for(lambda: jobs.get_job_status(submitted).is_terminal())
    relay.hold_after = None
    assert "Interrupted" in jobs.get_job_logs(submitted)
    assert run(keys).made > 0
    assert_whole(keys["output"], 30)


def test_two_drivers_share_one_root(bucket, relay, head, tmp_path):
    keys, relay.hold_after = job(bucket, 5, grid=GRID), 0
    start = ["stylegrid", "run", spec_file(tmp_path, keys)]
    with (
        process(start, env=os.environ | head) as one,
        process(start, env=os.environ | head) as other,
    ):
        wait_for(lambda: len(open_root(keys["output"]).runs()) == 2)
        relay.hold_after = None
        assert (one.wait(), other.wait()) == (0, 0)
    assert_whole(keys["output"], 50)


@needs_ray
def test_a_job_without_workers_says_what_it_waits_for(tmp_path, monkeypatch, warnings_logged):
    monkeypatch.setattr(pool, "QUIET_SECONDS", 0)

    def give_up_once_told(settled, total):
        if warnings_logged.text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(job(tmp_path, gpus_per_worker=1), progress=give_up_once_told)
    assert "Waiting for a worker with 1 CPU and 1 GPU" in warnings_logged.text


NODES_COME_AND_GO = """
import sys, time
import ray
from ray.cluster_utils import Cluster
from stylegrid.config import load
from stylegrid.execute import chunks
from stylegrid.execute.driver import execute
from stylegrid.plan.pictures.spec_plan import SpecPlan
from tests.faulty import OnFakeGpu

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
nodes = [cluster.add_node(num_cpus=1)]
ray.init(cluster.address)
chunks.ChunkSizer.budget = lambda self, workers: 10

def change_the_nodes(settled, total):
    if settled and len(nodes) == 1:
        nodes.append(cluster.add_node(num_cpus=1, num_gpus=1))
        time.sleep(1)  # past the pool's next round, so that it sees the node before it finishes
    # A worker holds the new node's GPU, though the first node is still there.
    if len(nodes) == 2 and "GPU" not in ray.available_resources():
        cluster.remove_node(nodes[1], allow_graceful=False)
        nodes.append(cluster.add_node(num_cpus=1, num_gpus=1))
        cluster.remove_node(nodes[0], allow_graceful=False)
        print("swapped with pictures left:", settled < total)

execute(SpecPlan(load.load(sys.argv[1])), {}, progress=change_the_nodes, actor=OnFakeGpu)
ray.shutdown()
cluster.shutdown()
"""


def test_a_removed_node_is_survived_and_an_added_one_is_used(bucket, tmp_path):
    keys = job(bucket, 8, grid=GRID, workers=None)
    result = shell(sys.executable, "-c", NODES_COME_AND_GO, spec_file(tmp_path, keys))
    assert result.returncode == 0 and "swapped with pictures left: True" in result.stdout, (
        result.stdout
    )
    assert_whole(keys["output"], 80)
