"""The plain per-picture loop: the baseline for speed, and the reference for the renderer.

It encodes both images, decomposes both and decodes, in float32 and torch's default layout.
"""

import torch
from PIL import Image
from torch import Tensor

from stylegrid.models import networks
from stylegrid.models.files import Model
from styleops import adain, component_transform, style_projection
from styleops.linalg import Components
from styleops.networks.guide import Guide
from styleops.pixels import whiten


class Plain:
    def __init__(self, model: Model, method: str, device: torch.device) -> None:
        self.method, self.device = method, device
        self.vgg = networks.vgg_of(model.vgg, model.file.card.skip_layers).to(device)
        self.decoder = networks.StyleModel.of(model.file).decoder.to(device)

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
            networks.to_pixels(networks.uint8_of([x]).to(self.device)) for x in (content, style)
        )
        levels = [
            ours.relu().lerp(self._transform(ours, theirs.relu(), beta), alpha)
            for ours, theirs in zip(self.vgg(photo), self.vgg(painting), strict=True)
        ]
        entered = [self.decoder.enter(maps, level) for level, maps in enumerate(levels)]
        own, colours = (Components.of(x[..., ::4, ::4].flatten(2)) for x in (photo, painting))
        means = (colours.mean, levels[0].mean((2, 3)))
        guide = Guide(photo, whiten(photo, own), colours.matrix(colours.scales), *means, None)
        return networks.images_of(self.decoder.finish(entered, guide))[0]

    def _transform(self, content: Tensor, style: Tensor, beta: float | Tensor) -> Tensor:
        if self.method == "cwft":
            return component_transform(content.relu(), style, beta)
        if self.method == "adain":
            return adain(content.relu(), style)
        return style_projection(content, style)
