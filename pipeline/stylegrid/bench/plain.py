"""The plain per-picture loop: the baseline for speed, and the reference for the renderer.

It encodes both images, decomposes both and decodes, in float32 and torch's default layout.
"""

import torch
from PIL import Image
from torch import Tensor

from stylegrid.models import networks
from stylegrid.models.files import Model
from styleops import adain
from styleops.transforms import cwft
from styleops import style_projection
from styleops.pixels import shares_within, whiten
from styleops.networks.guide import Guide
from styleops.linalg import Components


class Plain:
    def __init__(self, model: Model, method: str, device: torch.device) -> None:
        self.method, self.device = method, device
        self.vgg = networks.vgg_of(model.vgg).to(device)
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
        ours, theirs = self.vgg(photo), self.vgg(painting).relu()
        stride = photo.shape[2] // ours.shape[2]
        own, palette = (
            Components.of(x[..., ::stride, ::stride].flatten(2)) for x in (photo, painting)
        )
        colour_beta = torch.ones_like(palette.scales)
        if self.method == "cwft":
            target = Components.of(theirs.flatten(2))
            moved = cwft.transform_to(ours.relu(), target, beta)
            widths = target.variance_shares.T
            by_component = shares_within(palette, widths.cumsum(0) - widths, widths.cumsum(0))
            colour_beta = (torch.as_tensor(beta, device=self.device) * by_component.T).sum(1)[None]
        elif self.method == "adain":
            moved = adain(ours.relu(), theirs)
        else:
            moved = style_projection(ours, theirs)
        ones = photo.new_ones(1, 1)
        colours = (cwft.colouring(palette, colour_beta), palette.mean)
        guide = Guide(
            photo, whiten(photo, own), *colours, ones, alpha * ones[None, None], 0 * ones
        )
        pixels = self.decoder.finish(self.decoder.enter(ours.relu().lerp(moved, alpha)), guide)
        return networks.images_of(pixels)[0]
