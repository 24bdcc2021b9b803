"""Each fault ends with exactly one row and one whole file for each picture that can be made."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from stylegrid.errors import Stopped
from stylegrid.execute import pool
from stylegrid.execute.actor import Actor
from stylegrid.execute.driver import execute
from stylegrid.plan.plan import SpecPlan
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from tests import faulty
from tests.helpers import (
    assert_whole,
    file_of,
    job,
    painting,
    parsed,
    photo,
    shell,
    spec_file,
)
from tests.servers import process, wait_for

pytestmark = pytest.mark.usefixtures("on_ray")
GRID = {"alpha": [number / 40 for number in range(1, 41)]}


def run(keys, actor=Actor, **options):
    return execute(SpecPlan(parsed(keys)), {}, actor=actor, **options)


def files_in(keys):
    return len(Root(keys["output"]).paths("images"))


@pytest.mark.parametrize("fault", ["kill", "hang"])
def test_a_killed_or_hung_worker_is_replaced(bucket, fault):
    keys = job(bucket, 7, hung_after=5)
    storage.replace(f"{keys['content']}/{fault}.png", file_of(photo(9)))
    assert run(keys, faulty.Faulty).failed == 0
    assert_whole(keys["output"], 8)


def test_an_input_that_always_crashes_its_worker_fails_alone(bucket):
    keys = job(bucket, 5, 1, workers=1)
    storage.replace(f"{keys['content']}/poison.png", file_of(photo(9)))
    result = run(keys, faulty.Faulty)
    assert result.causes == {f"{keys['content']}/poison.png": "the worker crashed, every time"}
    assert_whole(keys["output"], 5)
    assert len(Root(keys["output"]).failures()) == 1


def test_a_drawn_style_that_crashes_its_worker_is_passed_over(bucket):
    keys = job(bucket, 1, 1, styles_per_image=2, layout="mirror")
    storage.replace(f"{keys['style']}/poison.png", file_of(painting(1)))
    result = run(keys, faulty.Faulty)
    assert (result.failed, list(result.causes)) == (0, [f"{keys['style']}/poison.png"])
    assert_whole(keys["output"], 2)


def test_out_of_memory_tries_smaller_batches_and_tiles_before_a_failure_row(bucket):
    keys = job(bucket, 0, workers=1)
    for number, size in enumerate([(240, 240), (240, 240), (330, 330), (50, 37)]):
        storage.replace(f"{keys['content']}/p{number}.png", file_of(photo(number, size)))
    assert run(keys, faulty.ShortOfMemory).causes == {
        f"{keys['content']}/p3.png": "out of memory; set a smaller size"
    }
    assert_whole(keys["output"], 3)


def test_a_full_disk_stops_the_run_and_leaves_no_partial_file(tmp_path):
    keys = job(tmp_path, 8)
    with pytest.raises(Stopped, match="No space left"):
        run(keys, faulty.FullDisk)
    assert 0 < files_in(keys) < 8
    run(keys)
    assert_whole(keys["output"], 8)


def test_a_run_waits_out_an_outage_and_a_lost_reply(bucket, relay):
    keys, lost = job(bucket, 6, grid=GRID), relay.lost
    restore = threading.Timer(6, setattr, (relay, "down", False))

    def cut_once(settled, total):
        if 0 < settled < total and restore.ident is None:
            relay.down, relay.lose_reply_to = True, b"00000001.parquet HTTP"
            restore.start()

    assert run(keys, progress=cut_once).failed == 0
    assert restore.ident and relay.lost == lost + 1
    assert_whole(keys["output"], 240)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
def test_a_stopped_driver_resumes(bucket, head, tmp_path, ending):
    keys = job(bucket, 10, grid=GRID)
    with process(
        ["stylegrid", "run", spec_file(tmp_path, keys)],
        env=os.environ | head,
        stderr=subprocess.PIPE,
    ) as driver:
        wait_for(lambda: files_in(keys) > 20)
        driver.send_signal(ending)
        words = driver.communicate()[1]
    if ending == signal.SIGINT:
        assert driver.returncode == 1 and "Interrupted" in words and "Traceback" not in words
    assert run(keys).made > 0
    assert_whole(keys["output"], 400)


def test_a_stopped_job_resumes(bucket, head, tmp_path):
    from ray.job_submission import JobSubmissionClient

    keys, jobs = job(bucket, 10, grid=GRID), JobSubmissionClient(head["RAY_API_SERVER_ADDRESS"])
    submitted = jobs.submit_job(entrypoint=str(spec_file(tmp_path, keys)))
    wait_for(lambda: files_in(keys) > 20)
    jobs.stop_job(submitted)
    wait_for(lambda: jobs.get_job_status(submitted).is_terminal())
    assert "Interrupted" in jobs.get_job_logs(submitted)
    assert run(keys).made > 0
    assert_whole(keys["output"], 400)


def test_two_drivers_share_one_root(bucket, head, tmp_path):
    keys = job(bucket, 5, grid=GRID, workers=1)
    start = ["stylegrid", "run", spec_file(tmp_path, keys)]
    with (
        process(start, env=os.environ | head) as one,
        process(start, env=os.environ | head) as other,
    ):
        assert (one.wait(), other.wait()) == (0, 0)
    assert len(Root(keys["output"]).runs()) == 2
    assert_whole(keys["output"], 200)


def test_a_job_without_workers_says_what_it_waits_for(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pool, "QUIET_SECONDS", 0)
    monkeypatch.setattr(pool.log, "propagate", True)

    def give_up_once_told(settled, total):
        if caplog.text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(job(tmp_path, gpus_per_worker=1), progress=give_up_once_told)
    assert "Waiting for a worker with 1 CPU and 1 GPU" in caplog.text


NODES_COME_AND_GO = """
import sys
import ray
from ray.cluster_utils import Cluster
from stylegrid import running
from stylegrid.config import load as specs

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
nodes = [cluster.add_node(num_cpus=1)]
ray.init(cluster.address)

def change_the_nodes(settled, total):
    if settled and len(nodes) == 1:
        nodes.append(cluster.add_node(num_cpus=1, num_gpus=1))
    # A worker holds the new node's GPU, though the first node is still there.
    if len(nodes) == 2 and "GPU" not in ray.available_resources():
        cluster.remove_node(nodes[1], allow_graceful=False)
        nodes.append(cluster.add_node(num_cpus=1, num_gpus=1))
        cluster.remove_node(nodes[0], allow_graceful=False)
        print("swapped with pictures left:", settled < total)

running.run(specs.load(sys.argv[1]), progress=change_the_nodes)
ray.shutdown()
cluster.shutdown()
"""


def test_a_removed_node_is_survived_and_an_added_one_is_used(bucket, tmp_path):
    keys = job(bucket, 20, grid=GRID)
    result = shell(sys.executable, "-c", NODES_COME_AND_GO, spec_file(tmp_path, keys))
    assert result.returncode == 0 and "swapped with pictures left: True" in result.stdout, (
        result.stdout
    )
    assert_whole(keys["output"], 800)
