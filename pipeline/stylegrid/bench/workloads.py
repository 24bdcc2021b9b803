"""Inputs and specs for benchmarks."""

import resource
import sys
from collections.abc import Iterator
from typing import Any

from PIL import ImageChops

from stylegrid.io import encoding, images
from stylegrid.io.textures import texture
from stylegrid.io.threads import in_threads
from stylegrid_manifests import storage

# Lines of text and tables.
Report = Iterator[str | list[dict[str, str]]]

STEPS = [0.2, 0.4, 0.6, 0.8, 1]
SIDE = 512
MIRROR_SIZE = (500, 375)  # ImageNet's commonest


def write_textures(folder: str, count: int, size: int | tuple[int, int], seed: int) -> str:
    """Shifts of one texture: a GPU needs thousands, and would wait a minute for new ones."""
    first = texture(size, seed) if isinstance(size, int) else texture(max(size), seed).resize(size)

    def write(number: int) -> None:
        image = ImageChops.offset(first, *divmod(number, first.height))
        storage.replace(f"{folder}/{number}.jpg", encoding.encode(images.Picture(image), "JPEG"))

    in_threads(write, range(count))
    return folder


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _inputs(folder: str, contents: int, styles: int, size: tuple[int, int]) -> dict[str, Any]:
    return {
        "content": write_textures(f"{folder}/content", contents, size, 0),
        "style": write_textures(f"{folder}/style", styles, SIDE, 10_000),
    }


def against_plain(folder: str, method: str, scale: int) -> dict[str, dict[str, Any]]:
    """5 x 5 grids for each pair. Only CWFT has bands, so the others vary their variants."""
    pairs = _inputs(folder, scale, 2, (SIDE, SIDE))
    one: dict[str, Any]
    two: dict[str, Any]
    if method == "cwft":
        one, two = {"beta": {"upper": STEPS}}, {"beta": {"upper": STEPS, "lower": STEPS}}
    else:
        one, two = {"variant": [1, 2, 3, 4, 5]}, {"variant": list(range(25))}
    return {
        "25 brushes, defaults": pairs | {"grid": two},
        "25 brushes, abstraction 0": pairs | {"grid": two | {"abstraction": 0}},
        "5 brushes x 5 alphas, defaults": pairs | {"grid": one | {"alpha": STEPS}},
    }


def mirror(folder: str, scale: int) -> dict[str, Any]:
    """Sixteen contents to a style, as in ImageNet against WikiArt."""
    settings = {"styles_per_image": 1, "layout": "mirror", "quality": "draft"}
    return (
        _inputs(folder, 128 * scale, 8 * scale, MIRROR_SIZE)
        | settings
        | {"grid": {"abstraction": 0}}
    )
