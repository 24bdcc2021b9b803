"""Inputs and specs for benchmarks."""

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


def against_plain(folder: str, method: str, scale: int) -> dict[str, dict[str, Any]]:
    """5 x 5 grids for each pair, and a data set with sixteen contents to a style."""

    def inputs(name: str, contents: int, styles: int) -> dict[str, Any]:
        return {
            "content": write_textures(f"{folder}/{name}/content", contents, SIDE, 0),
            "style": write_textures(f"{folder}/{name}/style", styles, SIDE, 10_000),
        }

    second = {"beta": {"upper": STEPS}} if method == "cwft" else {"variant": [1, 2, 3, 4, 5]}
    pairs, grid = inputs("grid", 3 * scale, 2), {"alpha": STEPS, **second}
    loads: dict[str, dict[str, Any]] = {
        "5 x 5 grid, abstraction 0": pairs | {"grid": grid | {"abstraction": 0}},
        "5 x 5 grid, defaults": pairs | {"grid": grid},
        "one style each, abstraction 0": inputs("each", 32 * scale, 2 * scale)
        | {"styles_per_image": 1, "grid": {"abstraction": 0}},
    }
    if method == "cwft":
        betas = {"beta": {"upper": STEPS, "lower": STEPS}}
        loads["5 x 5 betas, defaults"] = inputs("betas", scale, 2) | {"grid": betas}
    return loads


def mirror(folder: str, scale: int) -> dict[str, Any]:
    """Sixteen contents to a style, as in ImageNet against WikiArt.

    It is a mirror's work. The layout is the grid's, so that each round can write new files.
    """
    return {
        "content": write_textures(f"{folder}/content", 64 * scale, MIRROR_SIZE, 0),
        "style": write_textures(f"{folder}/style", 4 * scale, SIDE, 10_000),
        "styles_per_image": 1,
        "grid": {"abstraction": 0},
    }
