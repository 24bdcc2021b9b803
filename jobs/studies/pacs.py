"""Does stylizing the training photos make a classifier more robust? docs/studies.md has the answer.

    python jobs/studies/pacs.py PACS PAINTINGS out/pacs

PACS is a folder of WebDataset shards named like photo-0000.tar, with a .jpg and a .cls for each
sample. Each arm and seed leaves a file in the output folder, so the script can be stopped and
started again.
"""

import io
import json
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

from stylegrid import RandomStyle, Stylizer
from stylegrid.io import shards
from stylegrid.render.devices import has_bfloat16
from styleops.pixels import normalised

ARMS = ("crop and flip", "colour", "adain", "cwft", "cwft with variants")
TESTS = ("art_painting", "cartoon", "sketch")
CLASSES, SIDE, BATCH, LEARNING_RATE = 7, 96, 32, 3e-3
# The strokes are as large, beside the image, as those of a 512 px style on a 384 px photo.
STYLE_SIDE = 128
EDITION = 2

Samples = tuple[list[Tensor], Tensor]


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


def augmentation(arm: str, paintings: Path) -> v2.Compose:
    steps = [v2.RandomResizedCrop(SIDE, scale=(0.7, 1)), v2.RandomHorizontalFlip()]
    if arm in ARMS[2:]:
        stylizer = Stylizer(
            arm.split()[0], quality="draft", style_size=STYLE_SIDE, edition=EDITION, device="cpu"
        )
        variant = {"between": [1, 10**6]} if "variants" in arm else 0
        steps.append(RandomStyle(stylizer, paintings, p=0.5, variant=variant))
    if arm != ARMS[0]:
        steps += [v2.ColorJitter(0.3, 0.3, 0.3, 0.3), v2.RandomGrayscale(0.1)]
    return v2.Compose(steps)


def logits(network: nn.Module, images: list[Tensor]) -> Tensor:
    pixels = torch.stack(images).to(next(network.parameters()).device) / 255
    with torch.autocast(pixels.device.type, torch.bfloat16, has_bfloat16(pixels.device)):
        return network(normalised(pixels).contiguous(memory_format=torch.channels_last)).float()


def trained(photos: Samples, augment: v2.Compose, epochs: int) -> nn.Module:
    network = resnet18()
    network.load_state_dict(
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    network.fc = nn.Linear(network.fc.in_features, CLASSES)
    network.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)
    images, labels = photos
    order = torch.cat([torch.randperm(len(images)) for _ in range(epochs)])
    batches = order[: len(order) // BATCH * BATCH].view(-1, BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
    for batch in batches:
        found = logits(network, [augment(images[index]) for index in batch])
        optimiser.zero_grad()
        F.cross_entropy(found, labels[batch].to(found.device)).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, samples: Samples) -> float:
    images = [v2.functional.resize(image, [SIDE, SIDE]) for image in samples[0]]
    found = torch.cat(
        [logits(network, images[n : n + BATCH]) for n in range(0, len(images), BATCH)]
    )
    return 100 * (found.argmax(1).cpu() == samples[1]).float().mean().item()


@click.command()
@click.argument("pacs", type=click.Path(exists=True, path_type=Path))
@click.argument("paintings", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--arm", "arms", type=click.Choice(ARMS), multiple=True, default=ARMS)
@click.option("--epochs", default=4)
@click.option("--seeds", type=click.IntRange(2), default=3)
def main(
    pacs: Path, paintings: Path, output: Path, arms: list[str], epochs: int, seeds: int
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    photos, tests = domain(pacs, "photo"), [domain(pacs, name) for name in TESTS]
    print("| Arm |", " | ".join(TESTS), "| cartoon and sketch |")
    for arm in arms:
        runs = []
        for seed in range(seeds):
            if not (file := output / f"{arm}, {epochs} epochs, seed {seed}.json").exists():
                torch.manual_seed(seed)
                network = trained(photos, augmentation(arm, paintings), epochs)
                file.write_text(json.dumps([accuracy(network, samples) for samples in tests]))
            scores = json.loads(file.read_text())
            runs.append([*scores, fmean(scores[1:])])
        cells = (f"{fmean(column):.1f} ± {stdev(column):.1f}" for column in zip(*runs, strict=True))
        print(f"| {arm} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
