"""The suites of `stylegrid bench`."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence

from stylegrid.bench.workloads import Report
from stylegrid.choices import MethodName
from stylegrid.errors import Refused
from stylegrid.io.locations import located, refusing
from stylegrid_manifests import storage
from stylegrid_manifests.root import unique_name


def run_suite(
    suite: str,
    method: MethodName,
    qualities: Sequence[str],
    output: str | None,
    pictures: int,
    rounds: int,
) -> Report:
    # Each is imported alone, because the scale suite measures a driver without torch.
    qualities = qualities or ("full", "draft")
    with _scratch(output and located("--output", output)) as folder:
        if suite == "peer":
            from stylegrid.bench.speed import measure_against_peer

            yield from measure_against_peer(folder, method, rounds)
        elif suite == "speed":
            from stylegrid.bench.speed import measure_speed

            yield from measure_speed(folder, method, qualities, rounds)
        elif suite == "calls":
            from stylegrid.bench.calls import measure_calls

            yield measure_calls(folder)
        elif suite in ("sizes", "print"):
            from stylegrid.bench.sizes import measure_sizes

            yield measure_sizes(suite, method, qualities)
        elif storage.is_remote(folder):
            raise Refused(f"--output: the {suite} suite runs on disk. Name a folder.")
        elif suite == "shards":
            from stylegrid.bench.shard_scale import measure_shard_scale

            yield from measure_shard_scale(folder, pictures)
        else:
            from stylegrid.bench.scale import measure_scale

            yield from measure_scale(folder, pictures)


@contextlib.contextmanager
def _scratch(parent: str | None) -> Iterator[str]:
    if not (parent and storage.is_remote(parent)):
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            yield folder
        return
    folder = f"{parent}/bench-{unique_name()}"
    with refusing("--output", folder):
        storage.replace(f"{folder}/started", b"bench")
    try:
        yield folder
    finally:
        for file in list(storage.walk(folder)):
            storage.remove(file.uri)
