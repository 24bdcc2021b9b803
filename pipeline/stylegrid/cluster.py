"""Joining a Ray cluster, or starting a private one on this machine."""

import logging
import os
import re
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from stylegrid.errors import Refused, Stopped
from stylegrid_manifests import storage

# Ray reads these when it is imported. Left alone, it listens on a routable address and reports
# its use. Real clusters need routable addresses, so only the private one gets them.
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
# Ray counts the graphics cores of Apple's M1, M2 and so on as a GPU. NVIDIA's M60 is a real one.
APPLE_CHIP = re.compile(r"accelerator_type:(Apple.*|M\d(\D.*)?)")


def require_supported_system() -> None:
    if sys.platform == "win32":
        raise Refused("Jobs do not run on Windows itself. Run stylegrid in WSL 2.")


def use_huge_pages() -> None:
    """Before torch is imported. It spares the page faults of each large feature map."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def is_given() -> bool:
    """`ray job submit` sets RAY_ADDRESS; a program may also have called `ray.init` itself."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


@contextmanager
def connected(marker: str) -> Iterator[dict[str, str]]:
    """Gives the variables that workers must take on. Every machine must see the file `marker`.

    A private cluster ends with the block, and leaves no variable, file or process behind.
    """
    on_terminate = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        environment = _join() if is_given() else _start_private(stack)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray has put its own handler in our place
        _require_shared_by_all(marker)
        yield environment


def _join() -> dict[str, str]:
    import ray

    if not ray.is_initialized():
        try:
            ray.init(logging_level=logging.ERROR)
        except Exception as error:  # Ray raises several kinds, some of them bare
            raise Refused(
                f"No Ray cluster answers at {os.environ['RAY_ADDRESS']} ({_first_line(error)}). "
                "Use `ray job submit` for an http address, or unset RAY_ADDRESS to work here."
            ) from None
    return {}


@cache
def _token() -> str:
    """One for the whole process, because Ray keeps the first that it has read."""
    return secrets.token_hex(32)


def _start_private(stack: ExitStack) -> dict[str, str]:
    # Workers get the true HOME back, where the S3 credentials are.
    own, before = {"HOME": str(Path.home())}, dict(os.environ)
    settings = {"RAY_AUTH_TOKEN": _token(), "PYTHONUSERBASE": site.getuserbase(), **PRIVATE_RAY}
    # Ray's sockets go in this folder, and their paths must be short.
    parent = None if len(tempfile.gettempdir()) < 16 else "/tmp"
    stack.callback(_restore_environment, before)
    folder = stack.enter_context(tempfile.TemporaryDirectory(None, "stylegrid-", parent, True))
    # Ray asks the clouds' metadata addresses who hosts it unless it finds this file in HOME.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(settings, HOME=folder)
    import ray
    from ray._private import ray_constants

    # In case a caller imported Ray before the variables were set.
    routable, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", routable)
    stack.callback(ray.shutdown)
    try:
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            object_store_memory=2**29,
            _temp_dir=folder,
        )
    except Exception as error:  # a timeout is a bare Exception
        raise Stopped(
            f"Ray did not start ({_first_line(error)}). The machine may be overloaded. "
            "Run the same command again."
        ) from None
    os.environ.update(own)
    return own


def _restore_environment(before: Mapping[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def nodes() -> list[dict[str, float]]:
    """The resources of each live node."""
    import ray

    return [usable(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def usable(resources: Mapping[str, float]) -> dict[str, float]:
    apple = any(map(APPLE_CHIP.fullmatch, resources))
    return {name: amount for name, amount in resources.items() if not (apple and name == "GPU")}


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


def _require_shared_by_all(marker: str) -> None:
    """Ask every other machine, before any work. Machines that join later ask as they start."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    if storage.is_remote(marker) or not others:
        return
    ask = ray.remote(num_cpus=0)(require_shared)
    places = (NodeAffinitySchedulingStrategy(node, soft=True) for node in others)
    for answer in [ask.options(scheduling_strategy=place).remote(marker) for place in places]:
        try:
            ray.get(answer)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
