"""Trains subject.safetensors: python jobs/shipped/subject.py OUTPUT FOLDER...

The labels are model-labelled. MTCNN gives the faces (`pip install --no-deps facenet-pytorch`),
and the energy of the narrow VGG's deepest features gives the subject.
"""

import math
import random
import sys
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from facenet_pytorch import MTCNN
from PIL import Image, ImageDraw
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render.devices import has_bfloat16
from stylegrid.train.soap import Soap
from styleops.kernels.optimize import optimize_for_inference
from styleops.networks.subject import STRIDE, SubjectFinder
from styleops.pixels import lightness

STEPS, BATCH, CROP, LEARNING_RATE = 16000, 16, 128, 0.003
FACE_SIDES, MAX_ZOOM = (10, 130, 18), 4  # the least, the most and the commonest
FACE_CROP_SHARE, FACE_WEIGHT, MISS_WEIGHT, FALSE_ALARM_WEIGHT = 0.45, 3, 3, 4
SURE, POSSIBLE = 0.95, 0.7


class Example(NamedTuple):
    image: Image.Image
    labels: Image.Image  # the subject, the faces, and the places that may be faces
    faces: list[list[float]]


@torch.no_grad()
def label(path: Path, detector: MTCNN, vgg: torch.nn.Module) -> Example:
    image = Image.open(path).convert("RGB")
    features = vgg.taps(networks.to_pixels(networks.uint8_of([image])), ["relu4_2"])["relu4_2"]
    energy = F.avg_pool2d(features.relu().norm(dim=1), 5, 1, 2, count_include_pad=False)
    low, high = energy.quantile(torch.tensor([0.5, 0.92]))
    subject = networks.images_of(((energy - low) / (high - low)).expand(1, 3, -1, -1))[0]
    sure, possible, faces = Image.new("L", image.size), Image.new("L", image.size), []
    boxes, chances = detector.detect(image)
    for box, chance in zip(boxes, chances, strict=True) if boxes is not None else ():
        ImageDraw.Draw(sure if chance > SURE else possible).ellipse(box.tolist(), 255)
        faces += [box.tolist()] * bool(chance > SURE)
    subject = subject.convert("L").resize(image.size, Image.Resampling.BILINEAR)
    return Example(image, Image.merge("RGB", (subject, sure, possible)), faces)


def draw_crop(example: Example, on_a_face: bool) -> list[Image.Image]:
    """The image and its labels, zoomed, tilted and perhaps mirrored."""
    # Further than faces are zoomed, or the network would take any blur for a face.
    zoom = MAX_ZOOM ** random.uniform(-0.15, 1.5)
    x, y = (n / 2 + random.uniform(-0.5, 0.5) * (n - CROP / zoom) for n in example.image.size)
    if on_a_face:
        left, top, right, bottom = random.choice(example.faces)
        side = math.exp(random.triangular(*map(math.log, FACE_SIDES)))
        zoom = min(MAX_ZOOM, max(0.5, side / (bottom - top)))
        middle = ((left + right) / 2, (top + bottom) / 2)
        x, y = (n + random.uniform(-0.35, 0.35) * CROP / zoom for n in middle)
    angle, flip = random.gauss(0, 0.22), random.choice((-1, 1))
    cos, sin = math.cos(angle) / zoom, math.sin(angle) / zoom
    rows = ((flip * cos, -sin, x), (flip * sin, cos, y))
    matrix = [n for a, b, c in rows for n in (a, b, c - (a + b) * CROP / 2)]
    how = ((CROP, CROP), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return [image.transform(*how) for image in example[:2]]


def jitter(pixels: Tensor) -> Tensor:
    def factor(spread: float, channels: int = 1) -> Tensor:
        return (spread * torch.randn(len(pixels), channels, 1, 1)).exp()

    saturation = factor(0.35) * (torch.rand(len(pixels), 1, 1, 1) > 0.15)
    pixels = lightness(pixels).lerp(pixels, saturation) * factor(0.3) * factor(0.07, 3)
    return pixels.clamp(1e-3, 1) ** factor(0.25)


def train(finder: SubjectFinder, examples: list[Example]) -> None:
    with_faces = [example for example in examples if example.faces]
    dtype = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32
    optimiser = Soap(finder.parameters(), LEARNING_RATE, dtype)
    for step in range(STEPS):
        on_faces = [random.random() < FACE_CROP_SHARE for _ in range(BATCH)]
        crops = [draw_crop(random.choice(with_faces if on else examples), on) for on in on_faces]
        pixels, labels = (
            networks.to_pixels(networks.uint8_of(x)) for x in zip(*crops, strict=True)
        )
        subject, face, possible = F.avg_pool2d(labels, STRIDE).unbind(1)
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            found = finder(jitter(pixels)).float().unbind(1)
        false_alarms = found[1].detach().sigmoid() * (F.max_pool2d(face, 3, 1, 1) == 0)
        weights = FACE_WEIGHT * (1 - possible) * (1 + FALSE_ALARM_WEIGHT * false_alarms)
        losses = [
            F.binary_cross_entropy_with_logits(found[0], subject),
            F.binary_cross_entropy_with_logits(
                found[1], face, weights, pos_weight=torch.tensor(MISS_WEIGHT)
            ),
        ]
        optimiser.zero_grad()
        sum(losses).backward()
        share = min(1, (step + 1) / 40, 2 * (1 - step / STEPS))
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * share
        optimiser.step()
        if step % 200 == 0:
            print(f"step {step}  subject {losses[0]:.3f}  faces {losses[1]:.3f}", flush=True)


if __name__ == "__main__":
    output, *folders = sys.argv[1:]
    random.seed(0)
    torch.manual_seed(0)
    teachers = (
        MTCNN(min_face_size=16, thresholds=[0.6, 0.6, POSSIBLE]),
        optimize_for_inference(networks.narrow_vgg(), torch.device("cpu")),
    )
    paths = [path for folder in folders for path in sorted(Path(folder).iterdir())]
    finder = SubjectFinder().to(memory_format=torch.channels_last)
    train(finder, [label(path, *teachers) for path in paths])
    Path(output).write_bytes(networks.packed(finder, {}))
