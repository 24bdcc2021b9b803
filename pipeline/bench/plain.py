"""The plain per-picture loop: the baseline for speed, and the reference for the tuned path.

It encodes both images, decomposes both and decodes, in float32 and torch's default layout.
"""

import torch
from PIL import Image
from torch import Tensor

from pipeline import networks
from pipeline.models import Model
from styleops import adain, cwft, style_projection
from styleops.colour import recoloured
from styleops.statistics import Components


class Plain:
    def __init__(self, model: Model, method: str, device: torch.device) -> None:
        self.method, self.device = method, device
        self.vgg = networks.vgg(model.encoder).to(device)
        self.decoder = networks.Trained.of(model.decoder).decoder.to(device)

    @torch.no_grad()
    def __call__(
        self,
        content: Image.Image,
        style: Image.Image,
        alpha: float = 1.0,
        beta: float | Tensor = 1.0,
    ) -> Image.Image:
        """Both images' sides are multiples of 8."""
        photo, painting = (
            networks.to_pixels(networks.levels_of([x]).to(self.device)).contiguous()
            for x in (content, style)
        )
        ours, theirs = self.vgg(photo), self.vgg(painting).relu()
        strength: Tensor | float = 1.0
        if self.method == "cwft":
            target = Components.of(theirs.flatten(2))
            moved = cwft.transform_to(ours.relu(), target, beta)
            strength = (
                cwft.variance_shares(target) * torch.as_tensor(beta, device=self.device)
            ).sum()
        else:
            moved = (
                adain(ours.relu(), theirs)
                if self.method == "adain"
                else style_projection(ours, theirs)
            )
        stride = self.decoder.stride
        own, palette = (
            Components.of(x[..., ::stride, ::stride].flatten(2)) for x in (photo, painting)
        )
        guide = strength * recoloured(photo, own, palette) + palette.mean[..., None, None]
        pixels = self.decoder(ours.relu().lerp(moved, alpha), photo.lerp(guide, alpha), alpha)
        return networks.images_of(pixels)[0]
