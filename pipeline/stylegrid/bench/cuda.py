"""Checks and times the CUDA path without Ray, Arrow or a network: python -m stylegrid.bench.cuda"""

import sys
import time
from collections.abc import Callable, Iterator

import torch

from stylegrid.doctor import examine
from stylegrid.io.textures import psnr, texture
from stylegrid.render import devices
from stylegrid.stylizer import Stylizer

SECONDS_EACH = 5.0
GRID_SIDE, DRAFT_SIDE, BATCH, PAINTED_BATCH = 512, 224, 256, 32
STEPS = [0.2, 0.4, 0.6, 0.8, 1]


def _rate(call: Callable[[], int]) -> str:
    """`call` gives the number of pictures that it made, and waits for them."""
    call()
    started, pictures = time.perf_counter(), 0
    while not pictures or time.perf_counter() - started < SECONDS_EACH:
        pictures += call()
    return f"{pictures / (time.perf_counter() - started):,.1f} pictures a second"


def report(device: torch.device) -> Iterator[str]:
    photo, painting = texture(GRID_SIDE, 0), texture(GRID_SIDE, 1)
    for method in ("cwft", "projection", "adain"):
        ours, exact = (
            Stylizer(method, device=device),
            Stylizer(method, quality="exact", device="cpu"),
        )
        for abstraction in (0, 0.7):
            pair = (
                x.stylize(photo, painting, size=GRID_SIDE // 2, abstraction=abstraction)
                for x in (ours, exact)
            )
            yield f"{method}, abstraction {abstraction}: {psnr(*pair):.0f} dB from the CPU"
    full, draft = Stylizer(device=device), Stylizer(quality="draft", device=device)
    style = full.style(painting)
    for name, axes in (("at abstraction 0", {"abstraction": 0}), ("at the defaults", {})):
        grid = {"alpha": STEPS, "beta": {"upper": STEPS}, **axes}
        rate = _rate(lambda: len(list(full.sweep(photo, style, **grid))))  # noqa: B023
        yield f"A full 5 x 5 grid of {GRID_SIDE} px {name}: {rate}"
    pixels, known = (
        torch.rand(BATCH, 3, DRAFT_SIDE, DRAFT_SIDE, device=device),
        draft.style(painting),
    )
    yield f"Drafts of {DRAFT_SIDE} px in batches: {_rate(lambda: len(draft.batch(pixels, known)))}"
    photos = torch.rand(PAINTED_BATCH, 3, GRID_SIDE, GRID_SIDE, device=device)
    rate = _rate(lambda: len(full.batch(photos, style, abstraction=0.3)))
    yield f"Default pictures of {GRID_SIDE} px in batches: {rate}"
    best = Stylizer(quality="best", device=device)
    yield f"best at {GRID_SIDE} px: {_rate(lambda: bool(best.stylize(photo, painting)))}"


if __name__ == "__main__":
    findings = list(examine(None))
    for finding in findings:
        print(finding.text)
    for line in report(devices.chosen("cuda")):
        print(line, flush=True)
    sys.exit(not all(finding.sound for finding in findings))
