"""Inputs for benchmarks, made on the spot so that an installed package needs no samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from stylegrid.io import images
from stylegrid.io.threads import in_threads
from stylegrid_manifests import storage

STEPS = [0.2, 0.4, 0.6, 0.8, 1]


def texture(side: int, seed: int) -> Image.Image:
    """Noise at every scale, which compresses about as a photo does."""
    random, total = np.random.default_rng(seed), np.zeros((side, side, 3), np.float32)
    for cells in (4, 16, 64, 256):
        noise = Image.fromarray(random.integers(256, size=(cells, cells, 3), dtype=np.uint8))
        total += (
            np.asarray(noise.resize((side, side), Image.Resampling.BICUBIC)) - 127.5
        ) / cells**0.4
    return Image.fromarray((total + 127.5).clip(0, 255).astype(np.uint8))


def write_textures(folder: str, count: int, side: int, seed: int) -> str:
    """Shifts of one texture: a GPU needs thousands, and would wait a minute for new ones."""
    first = texture(side, seed)

    def write(numbers: Sequence[int]) -> list[None]:
        shifted = (ImageChops.offset(first, *divmod(number, first.height)) for number in numbers)
        files = (images.encode(images.Picture(image), "JPEG") for image in shifted)
        return list(map(storage.replace, (f"{folder}/{number}.jpg" for number in numbers), files))

    in_threads(write, range(count))
    return folder


def grid(folder: str, method: str, workers: int) -> dict[str, Any]:
    """A 5 x 5 grid for each pair, of two styles and eight contents a worker."""
    second = {"beta": {"upper": STEPS}} if method == "cwft" else {"keep_colour": STEPS}
    return {
        "content": write_textures(f"{folder}/content", 8 * workers, 512, 0),
        "style": write_textures(f"{folder}/style", 2, 512, 10_000),
        "grid": {"alpha": STEPS, **second},
    }


def one_style_each(folder: str, workers: int) -> dict[str, Any]:
    """Sixteen contents to a style, as in ImageNet against WikiArt."""
    return {
        "content": write_textures(f"{folder}/content", 32 * workers, 512, 0),
        "style": write_textures(f"{folder}/style", 2 * workers, 512, 10_000),
        "styles_per_image": 1,
    }
