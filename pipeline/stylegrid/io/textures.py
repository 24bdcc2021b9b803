"""Making and comparing test pictures, so that an installed package needs no samples."""

import math

import numpy as np
from PIL import Image


def texture(side: int, seed: int) -> Image.Image:
    """Noise at every scale, which compresses about as a photo does."""
    random, total = np.random.default_rng(seed), np.zeros((side, side, 3), np.float32)
    for cells in (4, 16, 64, 256):
        noise = Image.fromarray(random.integers(256, size=(cells, cells, 3), dtype=np.uint8))
        total += (
            np.asarray(noise.resize((side, side), Image.Resampling.BICUBIC)) - 127.5
        ) / cells**0.4
    return Image.fromarray((total + 127.5).clip(0, 255).astype(np.uint8))


def psnr(a: Image.Image, b: Image.Image) -> float:
    error = np.mean(np.square(np.asarray(a, np.float64) - np.asarray(b)))
    return 10 * math.log10(255**2 / error) if error else math.inf
