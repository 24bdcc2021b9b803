"""Scores of models on held-out pairs."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import torch
from PIL import Image
from torch import Tensor

from stylegrid.choices import MethodName, Quality
from stylegrid.errors import Refused
from stylegrid.io import images
from stylegrid.io.locations import located
from stylegrid.io.sources import expand
from stylegrid.io.textures import psnr
from stylegrid.models import editions, files
from stylegrid.stylizer import Stylizer, load_image
from stylegrid.train.judges import Judges, Samples
from styleops import losses

# A picture larger than the first is scored at 100%, and otherwise shrunk to the second.
PRINT_SIDE, SCORED_SIDE = 1000, 384


def shrink(image: Image.Image, side: int) -> Image.Image:
    return images.resized(image, images.Resize(side, enlarge=False).size(*image.size))


class Reference:
    """One pair as one judge sees it."""

    def __init__(self, content: Samples, style: Samples) -> None:
        self.content = content
        self.styles = [losses.Gaussian(sample) for sample in style]
        self.starts = {name: self._distances(name, content) for name in losses.STYLE_LOSSES}

    def _distances(self, loss: str, samples: Samples) -> Tensor:
        distance, pairs = losses.STYLE_LOSSES[loss], zip(samples, self.styles, strict=True)
        return torch.cat([distance(losses.Gaussian(x), style) for x, style in pairs])

    def left(self, loss: str, picture: Samples) -> float:
        """The picture's distance from the style, as a share of the content's."""
        return (self._distances(loss, picture) / self.starts[loss]).mean().item()

    def kept(self, picture: Samples) -> float:
        """The per-channel correlation with the content, in the two deeper layers."""
        pairs = zip(picture[2:], self.content[2:], strict=True)
        centred = ([x - x.mean(2, keepdim=True) for x in pair] for pair in pairs)
        return fmean(torch.cosine_similarity(a, b, 2).mean().item() for a, b in centred)


def _stylizers(
    names: Sequence[str],
    methods: Sequence[MethodName],
    quality: Quality | None,
    encoder: str | None,
) -> dict[tuple[str, str], Stylizer]:
    """By the model's name and the method."""
    stylizers: dict[tuple[str, str], Stylizer] = {}
    named = {"shipped": editions.shipped(), editions.PAPER: editions.PAPER}
    for name in names or ["shipped"]:
        uri = named.get(name) or located("model", name)
        # There is a paper's network for each of the shipped model's methods.
        card = files.read_model(editions.shipped() if name in named else uri).card
        chosen = quality or ("draft" if card.student else "full")
        for method in dict.fromkeys(card.methods):
            if not methods or method in methods:
                stylizers[name, method] = Stylizer(
                    method, quality=chosen, model=uri, encoder=encoder
                )
    if not stylizers:
        raise Refused("--method: none of these models was trained for it. Leave it out.")
    return stylizers


def evaluate(
    models: Sequence[str],
    content: str,
    style: str,
    methods: Sequence[MethodName],
    quality: Quality | None,
    abstraction: float,
    size: int | None,
    encoder: str | None,
) -> list[dict[str, str]]:
    photos, paintings = (
        sorted(file.uri for file in expand(place, located(place, source)).images)
        for place, source in (("--content", content), ("--style", style))
    )
    if len(photos) < len(paintings):
        raise Refused(f"{len(paintings)} styles need at least as many contents, not {len(photos)}.")
    encoder = encoder and located("--encoder", encoder)
    stylizers = _stylizers(models, methods, quality, encoder)
    judges = Judges(encoder)
    scores = {key: defaultdict[str, list[float]](list) for key in stylizers}
    for pair in zip(photos, itertools.cycle(paintings)):
        photo, painting = (images.on_white(load_image(uri, images.Resize(size))) for uri in pair)
        small = [
            shrink(image, SCORED_SIDE) if min(photo.size) > PRINT_SIDE else image
            for image in (photo, painting)
        ]
        seen, faces = (judges(small[0]), judges(small[1])), judges.faces_in(small[0])
        references = {judge: Reference(seen[0][judge], seen[1][judge]) for judge in seen[0]}
        firsts: dict[str, Image.Image] = {}  # by method
        for key, stylizer in stylizers.items():
            (_, unchanged), (_, picture) = stylizer.sweep(
                photo, painting, alpha=[0, 1], abstraction=abstraction
            )
            row = scores[key]
            row["alpha 0, dB"].append(psnr(unchanged, photo))
            row["from the first, dB"].append(psnr(picture, firsts.setdefault(key[1], picture)))
            if (side := min(picture.size)) > PRINT_SIDE:
                pieces = (judges.close_up(shrink(x, side)) for x in (photo, painting, picture))
                reference = Reference(next(pieces), next(pieces))
                row["close_up"].append(reference.left("wasserstein", next(pieces)))
                picture = shrink(picture, SCORED_SIDE)
            for box in faces:
                row["face_kept"].append(judges.subject_kept(picture.crop(box), small[0].crop(box)))
            judged = judges(picture)
            row["brush_left"].append(references["brush"].left("wasserstein", judged["brush"]))
            row["subject_kept"].append(judges.subject_kept(picture, small[0]))
            for judge in ("VGG", "ResNet"):
                reference = references[judge]
                row[f"{judge} style_left"].append(reference.left("wasserstein", judged[judge]))
                row[f"{judge} content_kept"].append(reference.kept(judged[judge]))
            for loss in ("mean_covariance", "mean_deviation"):
                row[loss].append(references["VGG"].left(loss, judged["VGG"]))
            error = losses.relative_error(judged["VGG"][2], references["VGG"].content[2])
            row["content distance"].append(error.item())
    return [
        {"model": name, "method": method, **{k: f"{fmean(v):.3f}" for k, v in row.items()}}
        for (name, method), row in scores.items()
    ]
