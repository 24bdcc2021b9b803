"""Joining a Ray cluster, or starting a private one on this machine."""

import atexit
import logging
import os
import secrets
import shutil
import signal
import site
import socket
import sys
import tempfile
import threading
from pathlib import Path

from stylegrid.errors import Refused
from stylegrid_manifests import storage

# Ray reads these when it is imported. Left alone, it listens on a routable address and reports
# its use. Real clusters need routable addresses, so only the embedded one gets them.
PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_PROMETHEUS_HOST": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def is_given() -> bool:
    """`ray job submit` sets RAY_ADDRESS; a program may also have called `ray.init` itself."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


def connect() -> dict[str, str]:
    """Gives the environment that workers must take on."""
    on_terminate = signal.getsignal(signal.SIGTERM)
    if not is_given():
        _start_embedded()
    import ray

    if not ray.is_initialized():
        try:
            ray.init(logging_level=logging.ERROR)
        except (ConnectionError, ValueError):
            raise Refused(
                f"No Ray cluster answers at {os.environ['RAY_ADDRESS']}. "
                "Use `ray job submit` for an http address, or unset RAY_ADDRESS to work here."
            ) from None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray has put its own handler in our place
    return dict(_embedded_environment)


_embedded_environment: dict[str, str] = {}


def _start_embedded() -> None:
    os.environ.update(PRIVATE_RAY, RAY_AUTH_TOKEN=secrets.token_hex(32))
    import ray
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case a caller imported Ray before we could speak
    # Ray asks the clouds' metadata addresses who hosts it unless it finds this file in HOME.
    # Workers get the true HOME back, where the S3 credentials are.
    home = Path(tempfile.mkdtemp(prefix="stylegrid-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    _embedded_environment["HOME"] = str(Path.home())
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ["HOME"] = str(home)
    try:
        ray.init(
            "local", include_dashboard=False, logging_level=logging.ERROR, object_store_memory=2**29
        )
    finally:
        os.environ.update(_embedded_environment)


def refuse_upload_cache(output: str) -> None:
    if not storage.is_remote(output) and "runtime_resources" in Path(output).resolve().parts:
        raise Refused(
            f"output: {output} lies in Ray's cache of the uploaded folder, which Ray deletes. "
            "Use an s3:// URI or an absolute path, in the spec or with --output."
        )


def require_shared(marker: str) -> None:
    """Run on a worker: the driver has just written `marker` under the output."""
    if not storage.is_remote(marker) and not os.path.exists(marker):
        raise Refused(
            f"output: the machine {socket.gethostname()} cannot see {marker}, so the results would "
            "be scattered over several disks. Use an s3:// URI, or a folder that all mount."
        )


def require_shared_by_all(marker: str) -> None:
    """Ask every other machine, before any work. Machines that join later ask as they start."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    if storage.is_remote(marker) or not others:
        return
    ask = ray.remote(num_cpus=0)(require_shared)
    for answer in [
        ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote(
            marker
        )
        for node in others
    ]:
        try:
            ray.get(answer)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
