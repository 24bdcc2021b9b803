"""Benchmarks. Each compares figures from one run, so run them on an idle machine."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence

from stylegrid.errors import Refused
from stylegrid.execute.actor import use_huge_pages
from stylegrid.io.sources import located, refusing
from stylegrid.models.files import MethodName
from stylegrid_manifests import storage
from stylegrid_manifests.root import unique_name


def run_suite(
    suite: str,
    method: MethodName,
    qualities: Sequence[str],
    output: str | None,
    pictures: int,
    rounds: int,
) -> None:
    use_huge_pages()  # for the plain loop too
    qualities = qualities or ("exact", "full", "draft")
    with _scratch(output and located("--output", output)) as folder:
        if suite == "speed":
            from stylegrid.bench.speed import measure_speed

            measure_speed(folder, method, qualities, rounds)
        elif suite in ("sizes", "print"):
            from stylegrid.bench.sizes import measure_sizes

            measure_sizes(suite, method, qualities)
        elif storage.is_remote(folder):
            raise Refused("--output: the scale suite runs on disk. Name a folder.")
        else:
            from stylegrid.bench.scale import measure_scale

            measure_scale(folder, pictures)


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
