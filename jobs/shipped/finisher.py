"""Trains finisher.safetensors: python jobs/shipped/finisher.py OUTPUT PHOTOS PAINTINGS...

Its examples are drafts, which the renderer leaves unfinished.
"""

import random
import sys
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from stylegrid import Stylizer
from stylegrid.models import networks
from stylegrid.render.batch import find_subject
from stylegrid.render.devices import has_bfloat16
from stylegrid.render.style_loss import Observer, Targets, style_distance
from stylegrid.train.soap import Soap
from styleops import losses
from styleops.networks.finisher import Finisher
from styleops.painting.finishing import Tone, finish, grey_of, look_at
from styleops.pixels import halve, level_lightness, stretch

PAIRS, CROP, LARGE_SIDE = 600, 256, 384
STYLE_LAYERS = {"relu1_1": 1, "relu1_2": 1, "relu2_2": 1.6, "relu3_3": 3}
STYLE_LAYERS |= {"half relu1_2": 1, "half relu2_2": 1, "half relu3_3": 2}
WEIGHTS = {"style": 1, "tones": 3, "lattice": 0.3, "overshoot": 2}
# Steps, the learning rate and further weights. The second stage holds the photo less.
STAGES = (
    (7000, 0.002, {"spectrum": 0.35, "content": 0.5, "edges": 0.2}),
    (750, 0.0007, {"spectrum": 0.5, "content": 0.15, "edges": 0.15}),
)
CONTENT_LAYER, WINDOW, EDGE_SIDES = "relu4_2", 16, (86, 170)

DTYPE = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32
OBSERVER = Observer(STYLE_LAYERS | {CONTENT_LAYER: 0}, in_grey=True, dtype=DTYPE)


class Example(NamedTuple):
    picture: Tensor  # (1, H, W, 3) bytes, as are the next two
    photo: Tensor
    painting: Tensor
    subject: Tensor
    content: Tensor  # the photo's features
    targets: Targets
    scales: dict[str, Tensor]
    spectrum: Tensor  # the painting's
    spectrum_scale: Tensor


def spectrum(pixels: Tensor) -> Tensor:
    """The amplitudes of the short waves, at the whole size and at half."""
    taper, grey = torch.hann_window(WINDOW + 2, False)[1:-1], level_lightness(pixels)[:, :1]
    frequency = torch.fft.fftfreq(WINDOW)[:, None].hypot(torch.fft.rfftfreq(WINDOW))
    found = []
    for image in (grey, halve(grey)):
        windows = image[0, 0].unfold(0, WINDOW, 11).unfold(1, WINDOW, 11)
        waves = torch.fft.rfft2((windows - windows.mean((2, 3), True)) * taper.outer(taper))
        power = torch.view_as_real(waves).square().sum(4).mean((0, 1))
        found.append((power + 1e-8).sqrt() * frequency.clamp_max(0.2))
    return torch.stack(found).flatten(1)


@torch.no_grad()
def example(stylizer: Stylizer, photo_path: Path, painting_path: Path) -> Example:
    painting = Image.open(painting_path).convert("RGB")
    side = LARGE_SIDE if min(painting.size) >= LARGE_SIDE else CROP
    photo, painting = (
        ImageOps.fit(image, (side, side), Image.Resampling.LANCZOS)
        for image in (Image.open(photo_path).convert("RGB"), painting)
    )
    picture = stylizer.stylize(photo, painting, abstraction=random.triangular(0.15, 0.8, 0.3))
    picture, photo, painting = networks.uint8_of([picture, photo, painting]).split(1)
    subject = stretch(find_subject(photo).main, (side, side))
    rows, columns = (slice(n, n + CROP) for n in random.choices(range(side - CROP + 1), k=2))
    picture, photo = (uint8[:, rows, columns].contiguous() for uint8 in (picture, photo))
    ours, theirs = map(networks.to_pixels, (photo, painting))
    targets = {name: losses.Gaussian(x) for name, x in OBSERVER.see(theirs).items()}
    seen, wanted = OBSERVER.see(ours), spectrum(theirs)
    scales = {k: x for k, x in OBSERVER.scales(seen, targets).items() if k in STYLE_LAYERS}
    apart = (spectrum(ours) - wanted).norm(dim=1) + 0.1 * wanted.norm(dim=1)
    subject = F.avg_pool2d(subject[..., rows, columns], 8)
    return Example(
        picture, photo, painting, subject, seen[CONTENT_LAYER], targets, scales, wanted, 1 / apart
    )


def terms(finisher: Finisher, one: Example) -> dict[str, Tensor]:
    grey = grey_of(one.photo)
    with torch.autocast("cpu", enabled=torch.bfloat16 == DTYPE):
        wanted = look_at(finisher, one.painting).texture
        own = look_at(finisher, one.picture, None, wanted)
        photo = Tone.of(grey).standardise(grey)
        change = finish(finisher, one.picture, own, wanted, photo, one.subject)
    unclamped, change = networks.to_pixels(one.picture) + change, change / own.tone.deviation
    picture, photo = unclamped.clamp(0, 1), networks.to_pixels(one.photo)
    seen = OBSERVER.see(picture, shift=random.randrange(16))
    return {
        "style": style_distance(seen, one.targets, one.scales)[0],
        "spectrum": ((spectrum(picture) - one.spectrum).norm(dim=1) * one.spectrum_scale).mean(),
        "content": 1 - losses.correlation(seen[CONTENT_LAYER], one.content)[0],
        "edges": sum(losses.structure(picture, photo, side)[0] for side in EDGE_SIDES),
        # The style loss sees levelled lightness, so it would let the tones drift.
        "tones": F.avg_pool2d(change, WINDOW).square().mean(),
        "lattice": losses.lattice(change)[0],
        "overshoot": (unclamped - picture).abs().mean(),
    }


def train(
    finisher: Finisher, examples: list[Example], steps: int, rate: float, weights: dict[str, float]
) -> None:
    optimiser = Soap(finisher.parameters(), rate, DTYPE)
    for step in range(1, steps + 1):
        found = terms(finisher, random.choice(examples))
        optimiser.zero_grad()
        sum(weights[name] * value for name, value in found.items()).backward()
        torch.nn.utils.clip_grad_norm_(finisher.parameters(), 1)
        share = min(1, step / 30, 1.4 * (1 - step / steps))
        optimiser.param_groups[0]["lr"] = rate * share
        optimiser.step()
        if step % 250 == 0:
            print(step, *(f" {name} {value:.3f}" for name, value in found.items()), flush=True)


if __name__ == "__main__":
    output, *folders = map(Path, sys.argv[1:])
    random.seed(0)
    torch.manual_seed(0)
    photos, *paintings = (sorted(folder.iterdir()) for folder in folders)
    stylizer = Stylizer(quality="draft", device="cpu")
    examples = [
        example(stylizer, photo, paintings[n % len(paintings)][n // len(paintings)])
        for n, photo in enumerate(photos[:PAIRS])
    ]
    finisher = Finisher().to(memory_format=torch.channels_last)
    for steps, rate, weights in STAGES:
        train(finisher, examples, steps, rate, WEIGHTS | weights)
        output.write_bytes(networks.packed(finisher, {}))
