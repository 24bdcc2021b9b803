"""Does stylizing the training photos make a classifier more robust? docs/studies.md has the answer.

    python jobs/studies/pacs.py PACS PAINTINGS out/pacs

PACS is a folder of WebDataset shards named like photo-0000.tar, with a .jpg and a .cls for each
sample. Each arm and seed leaves a file in the output folder, so the script can be stopped and
started again.
"""

import io
import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, stdev

import click
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet18
from torchvision.transforms import v2

import stylegrid
from stylegrid.io import shards
from stylegrid.render.devices import has_bfloat16
from styleops import component_transform
from styleops.pixels import normalised

BASELINES = ("colour jitter", "RandConv", "TrivialAugment", "AugMix", "Fourier", "colour transfer")
OURS = ("CWFT", "CWFT with variants", "CWFT at abstraction 0.3")
TESTS = ("art_painting", "cartoon", "sketch")
CLASSES, SIDE, BATCH, LEARNING_RATE, EPOCHS = 7, 96, 32, 3e-3, 4
SEEDS, STUDENTS_T = 5, 2.776  # of a 95% interval
CHANCE = 0.5
# The strokes are as large, beside the image, as those of a 512 px style on a 384 px photo.
STYLE_SIDE = 128

Samples = tuple[list[Tensor], Tensor]
Augmentation = Callable[[Tensor], Tensor]


def domain(folder: Path, name: str) -> Samples:
    images, labels = [], []
    for shard in sorted(folder.glob(f"{name}-*.tar")):
        for sample in (
            one for batch in shards.batches(str(shard.resolve())) for one in batch.samples
        ):
            files = {member.name.rpartition(".")[2]: member.data for member in sample}
            image = Image.open(io.BytesIO(files["jpg"])).convert("RGB")
            images.append(v2.functional.pil_to_tensor(image))
            labels.append(int(files["cls"]))
    return images, torch.tensor(labels)


def random_convolution(images: Tensor) -> Tensor:
    """Z. Xu et al., 2021: a random filter of 1 to 7 pixels, mixed with the image."""
    results = []
    for image in images - 0.5:
        side = 2 * int(torch.randint(4, ())) + 1
        kernel = torch.randn(3, 3, side, side) / (3 * side**2) ** 0.5
        results.append(image.lerp(F.conv2d(image, kernel, padding="same"), torch.rand(())))
    return torch.stack(results) + 0.5


def mix_amplitudes(images: Tensor, paintings: Tensor) -> Tensor:
    """Q. Xu et al., 2021: each image keeps its phases, and its amplitudes near a painting's."""
    own, theirs = (torch.fft.rfft2(x) for x in (images, paintings))
    amplitudes = own.abs().lerp(theirs.abs(), torch.rand(len(images), 1, 1, 1))
    return torch.fft.irfft2(torch.polar(amplitudes, own.angle()))


def by_chance(change: Augmentation) -> Augmentation:
    """For a change that takes and gives a batch of floats."""

    def augment(images: Tensor) -> Tensor:
        chosen = torch.rand(len(images)) < CHANCE
        images[chosen] = (255 * change(images[chosen] / 255)).round().clamp(0, 255).byte()
        return images

    return augment


def to_each(transform: nn.Module) -> Augmentation:
    return lambda images: torch.stack([transform(image) for image in images])


def augmentation(arm: str, paintings: Path) -> Augmentation:
    """Of (B, 3, SIDE, SIDE) bytes."""
    if arm in ("Fourier", "colour transfer"):
        fit = v2.Compose([v2.Resize(SIDE), v2.CenterCrop(SIDE), v2.PILToTensor()])
        files = sorted(paintings.iterdir())
        styles = torch.stack([fit(Image.open(file).convert("RGB")) for file in files])
        change = mix_amplitudes if arm == "Fourier" else component_transform
        return by_chance(lambda x: change(x, styles[torch.randint(len(styles), x.shape[:1])] / 255))
    if arm in OURS[:2]:
        stylizer = stylegrid.Stylizer(quality="draft", style_size=STYLE_SIDE, device="cpu")
        variant = {"between": [1, 10**6]} if "variants" in arm else 0
        return stylegrid.RandomStyle(stylizer, paintings, CHANCE, variant=variant)
    return {
        "RandConv": by_chance(random_convolution),
        "TrivialAugment": to_each(v2.TrivialAugmentWide()),
        "AugMix": to_each(v2.AugMix()),
    }.get(arm, nn.Identity())


def painted_copy(pacs: Path, paintings: Path, output: Path) -> list[Tensor]:
    """Painting above abstraction 0 is too slow for a training loop, so each photo is done once."""
    spec = {"content": str(pacs / "photo-*.tar"), "style": str(paintings), "output": str(output)}
    stylegrid.run(spec | {"styles_per_image": 1, "layout": "mirror", "quality": "draft"})
    return domain(output / "images", "photo")[0]


def logits(network: nn.Module, images: Tensor) -> Tensor:
    pixels = images.to(next(network.parameters()).device) / 255
    with torch.autocast(pixels.device.type, torch.bfloat16, has_bfloat16(pixels.device)):
        return network(normalised(pixels).contiguous(memory_format=torch.channels_last)).float()


def trained(photos: Samples, copy: list[Tensor], augment: Augmentation) -> tuple[nn.Module, float]:
    """The network, and the seconds that `augment` took for an image."""
    network = resnet18()
    network.load_state_dict(
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    network.fc = nn.Linear(network.fc.in_features, CLASSES)
    network.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)
    crop = v2.Compose([v2.RandomResizedCrop(SIDE, scale=(0.7, 1)), v2.RandomHorizontalFlip()])
    jitter = to_each(v2.Compose([v2.ColorJitter(0.3, 0.3, 0.3, 0.3), v2.RandomGrayscale(0.1)]))
    (images, labels), seconds = photos, 0.0
    order = torch.cat([torch.randperm(len(images)) for _ in range(EPOCHS)])
    batches = order[: len(order) // BATCH * BATCH].view(-1, BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    for batch in batches:
        crops = torch.stack([crop((copy if torch.rand(()) < CHANCE else images)[n]) for n in batch])
        started = time.process_time()
        crops = augment(crops)
        seconds += time.process_time() - started
        found = logits(network, jitter(crops))
        optimiser.zero_grad()
        F.cross_entropy(found, labels[batch].to(found.device)).backward()
        optimiser.step()
        schedule.step()
    return network.eval(), seconds / batches.numel()


@torch.no_grad()
def accuracy(network: nn.Module, samples: Samples) -> float:
    images = torch.stack([v2.functional.resize(image, [SIDE, SIDE]) for image in samples[0]])
    found = torch.cat([logits(network, some) for some in images.split(BATCH)])
    return 100 * (found.argmax(1).cpu() == samples[1]).float().mean().item()


@click.command()
@click.argument("pacs", type=click.Path(exists=True, path_type=Path))
@click.argument("paintings", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--arm", "arms", type=click.Choice(BASELINES + OURS), multiple=True)
def main(pacs: Path, paintings: Path, output: Path, arms: tuple[str, ...]) -> None:
    output.mkdir(parents=True, exist_ok=True)
    photos, tests = domain(pacs, "photo"), [domain(pacs, name) for name in TESTS]
    print("| Arm |", " | ".join(TESTS), "| cartoon and sketch | ms an image |")
    for arm in arms or BASELINES + OURS:
        copy = painted_copy(pacs, paintings, output / "copy") if arm == OURS[2] else photos[0]
        augment, runs, costs = augmentation(arm, paintings), [], []
        for seed in range(SEEDS):
            if not (file := output / f"{arm}, seed {seed}.json").exists():
                torch.manual_seed(seed)
                network, cost = trained(photos, copy, augment)
                file.write_text(json.dumps([*(accuracy(network, x) for x in tests), cost]))
            *scores, cost = json.loads(file.read_text())
            runs.append([*scores, fmean(scores[1:])])
            costs.append(1000 * cost)
        cells = (
            f"{fmean(column):.1f} ± {STUDENTS_T * stdev(column) / SEEDS**0.5:.1f}"
            for column in zip(*runs, strict=True)
        )
        print(f"| {arm} |", " | ".join(cells), f"| {fmean(costs):.2f} |", flush=True)


if __name__ == "__main__":
    main()
