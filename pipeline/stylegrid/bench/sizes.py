"""Time per pixel and peak memory of one single-threaded worker, by picture size."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from stylegrid.bench.workloads import peak_memory
from stylegrid.io import encoding, images
from stylegrid.io.textures import texture

SIDES = {"sizes": (256, 512, 1024, 2048), "print": (7072,)}


def measure_sizes(suite: str, method: str, qualities: Sequence[str]) -> list[dict[str, str]]:
    # A process each, because a peak cannot be reset.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as fresh:
        return [
            fresh.submit(_measure, method, q, side).result()
            for q in qualities
            for side in SIDES[suite]
        ]


def _measure(method: Any, quality: Any, side: int) -> dict[str, str]:
    import torch

    from stylegrid.stylizer import Stylizer

    torch.set_num_threads(1)
    stylizer = Stylizer(method, quality=quality)
    content = texture(min(side, 2048), 0).resize((side, side))
    style = stylizer.style(texture(512, 1))
    stylizer.stylize(texture(256, 2), style)
    started = time.perf_counter()
    picture = stylizer.stylize(content, style)
    seconds = time.perf_counter() - started
    encoding.encode(images.Picture(picture), "PNG")
    return {
        "quality": quality,
        "side": str(side),
        "seconds": f"{seconds:.2f}",
        "µs a pixel": f"{1e6 * seconds / side**2:.2f}",
        "peak": f"{peak_memory() / 1e9:.1f} GB",
    }
