"""Keeps Ray and the S3 client on this machine, and shares one server of each among the tests."""

import contextlib
import logging
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import hypothesis
import pytest

from stylegrid.cluster import PRIVATE_RAY
from tests import servers

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
hypothesis.settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.helpers")
S3_PORT = servers.free_port()


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would the drivers that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Ray reads its settings on import, and asks the clouds who hosts it unless HOME has this file.
    for name, default in (("HF_HOME", ".cache/huggingface"), ("GIT_CONFIG_GLOBAL", ".gitconfig")):
        os.environ.setdefault(name, str(Path.home() / default))
    home = Path(tempfile.mkdtemp(prefix="stylegrid-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
        del os.environ[name]
    os.environ.update(
        PRIVATE_RAY,
        HOME=str(home),
        XDG_STATE_HOME=str(home / "state"),
        # Two busy processes and torch's spinning threads would starve each other on two cores.
        OMP_NUM_THREADS="1",
        OMP_WAIT_POLICY="PASSIVE",
        PATH=f"{servers.BIN}:{os.environ['PATH']}",
        PYTHONPATH=str(servers.REPOSITORY),
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        HF_DATASETS_OFFLINE="1",
        HF_UPDATE_DOWNLOAD_COUNTS="0",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test-key-id",
        AWS_SECRET_ACCESS_KEY=secrets.token_hex(16),
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{S3_PORT}",
    )


def pytest_collection_modifyitems(items):
    """Training holds the longest test, which would leave a core idle if it came last."""
    items.sort(key=lambda item: item.path.parent.name != "train")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip fails: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def relay():
    if not servers.weed_program():
        pytest.skip("SeaweedFS is not installed: `make tools` gets it")
    port = servers.free_port()
    relay = servers.Relay(S3_PORT, port)
    # Short, because a socket's path is.
    with tempfile.TemporaryDirectory() as folder, relay.listener, servers.seaweed(folder, port):
        yield relay


@pytest.fixture
def bucket(relay):
    yield f"s3://tests/{uuid.uuid4().hex}"
    relay.reset()


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    return str(tmp_path / "place") if request.param == "disk" else request.getfixturevalue("bucket")


@pytest.fixture(scope="session")
def head():
    """A Ray head with its job server, started from the repository as the README says."""
    port, dashboard = servers.free_port(), servers.free_port()
    command = ["ray", "start", "--head", "--block", "--num-cpus=2", f"--port={port}"]
    command += [
        f"--dashboard-port={dashboard}",
        f"--dashboard-agent-listen-port={servers.free_port()}",
    ]
    command += [
        f"--ray-client-server-port={servers.free_port()}",
        "--object-store-memory=500000000",
    ]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        open(f"{folder}/log", "w") as log,
        servers.process(
            [*command, f"--temp-dir={folder}"], cwd=servers.REPOSITORY, stdout=log, stderr=log
        ) as child,
    ):
        servers.wait_for(lambda: "Ray runtime started" in Path(log.name).read_text())
        yield {
            "RAY_ADDRESS": f"127.0.0.1:{port}",
            "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}",
        }
        import ray

        ray.shutdown()  # a driver that loses its head is ended by Ray
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):  # the group is killed next
            child.wait(2)


@pytest.fixture(autouse=True)
def without_ray_unless_asked(request, monkeypatch):
    """An earlier test may have joined the head, which would give every small job its own actors."""
    if "on_ray" not in request.fixturenames:
        monkeypatch.setattr("stylegrid.cluster.is_given", lambda: False)


@pytest.fixture
def warnings_logged(caplog, monkeypatch):
    """The command line takes our log for itself."""
    monkeypatch.setattr(logging.getLogger("stylegrid"), "propagate", True)
    return caplog


@pytest.fixture
def on_ray(head):
    """This process as a driver on the shared head."""
    import ray

    if not ray.is_initialized():
        ray.init(head["RAY_ADDRESS"], log_to_driver=False)


@pytest.fixture(scope="session")
def stylizer():
    from stylegrid import Stylizer

    return Stylizer(quality="exact", style_size=96)
