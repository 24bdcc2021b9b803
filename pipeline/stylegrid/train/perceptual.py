"""How far pictures are from their styles and contents, as a VGG sees them.

The style term is a share of the content's own distance from the style. That puts every style loss
and every layer on one scale, on which 1 means that nothing has moved.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.train import Recipe
from styleops import losses
from styleops.linalg import widened
from styleops.networks.vgg import Vgg
from styleops.pixels import level_lightness, lightness

Samples = dict[str, Tensor]

BRUSH_LAYERS = ("relu1_2", "relu2_2", "relu3_3")
# A channel that hardly ever fires is not amplified more than this many times a usual one.
MAX_CHANNEL_GAIN = 20


@dataclass(frozen=True)
class Encoded:
    """Crops with all that can be known of them before they meet a partner."""

    pixels: Tensor
    levels: list[Tensor]  # at the transform's layer and the skip layers, before the ReLU
    samples: Samples  # at the content layers
    gaussians: dict[str, losses.Gaussian]  # at the style and brush layers
    by_method: dict[str, Any] = field(default_factory=dict)  # each one's statistics, once needed


class PerceptualLoss:
    def __init__(self, recipe: Recipe, vgg: Vgg, mixed: bool) -> None:
        self.recipe, self.loss, self.layer = recipe, recipe.loss, recipe.transform_layer
        self.vgg, self.mixed = vgg, mixed
        self._brush_layers = {f"brush {name}": 1.0 for name in BRUSH_LAYERS}
        self._gains: dict[str, Tensor] = {}

    def autocast(self, device: torch.device) -> torch.autocast:
        # Gradients need bfloat16's range. Whitening a VGG's features needs more digits than it has.
        if torch.is_grad_enabled() or (device.type == "cpu" and self.recipe.standalone):
            return torch.autocast(device.type, torch.bfloat16, enabled=self.mixed)
        return torch.autocast(device.type, torch.float16, self.mixed and device.type == "cuda")

    @torch.no_grad()
    def normalise(self, pixels: Tensor) -> None:
        """From now on, each channel counts as if its mean over these crops were 1."""
        means = {name: x.mean((0, 2))[:, None] for name, x in self._see(pixels)[1].items()}
        self._gains = {
            name: 1 / mean.clamp_min(mean.mean() / MAX_CHANNEL_GAIN)
            for name, mean in means.items()
            if name != "pixels"
        }

    def _see(self, pixels: Tensor) -> tuple[list[Tensor], Samples]:
        with self.autocast(pixels.device):
            taps = self.vgg.taps(pixels, self.recipe.vgg_taps)
            if self.loss.brush_weight:
                grey = (level_lightness if self.loss.levelled else lightness)(pixels)[:, :1]
                grey = F.avg_pool2d(grey, 2).expand(-1, 3, -1, -1)
                brush = self.vgg.taps(grey, BRUSH_LAYERS).values()
                taps |= zip(self._brush_layers, brush, strict=True)
        samples = {name: widened(maps).relu().flatten(2) for name, maps in taps.items()}
        samples |= {name: samples[name] * gain for name, gain in self._gains.items()}
        levels = [widened(taps[name]) for name in (self.layer, *self.recipe.skip_layers)]
        return levels, {"pixels": pixels.flatten(2), **samples}

    @torch.no_grad()
    def encode(self, pixels: Tensor, as_style: bool) -> Encoded:
        levels, samples = self._see(pixels)
        kept = set() if as_style else {*self.loss.content_layers, self.layer}
        styled = samples.keys() & {*self.loss.style_layers, *self._brush_layers}
        return Encoded(
            pixels,
            levels,
            {name: samples[name] for name in samples.keys() & kept},
            {name: losses.Gaussian(samples[name]) for name in styled},
        )

    def terms(
        self, picture: Tensor, content: Encoded, style: Encoded, wanted: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Each weighted term, as (B,) values. `wanted` are the transformed features."""
        if not picture.isfinite().all():  # the decompositions below would raise
            return {"style": picture.sum((1, 2, 3)) * torch.nan}
        loss, clamped = self.loss, picture.clamp(0, 1)
        terms = self._by_vgg(clamped, content, style, wanted) if loss.is_perceptual else {}
        if loss.smoothness_weight:
            terms["smoothness"] = loss.smoothness_weight * losses.roughness(clamped, content.pixels)
        if loss.lattice_weight:
            terms["lattice"] = loss.lattice_weight * losses.lattice(picture)
        # Clamped pixels get no other gradient.
        overshoot = (picture - clamped).abs().mean((1, 2, 3))
        return terms | {"overshoot": loss.overshoot_weight * overshoot}

    def _by_vgg(
        self, picture: Tensor, content: Encoded, style: Encoded, wanted: Tensor | None
    ) -> dict[str, Tensor]:
        loss, seen = self.loss, self._see(picture)[1]
        ours = seen[self.layer]
        terms = {"content": loss.content_weight * self._content(seen, content)}
        if loss.style != "reconstruction":
            left = self._style(seen, content, style, loss.style_layers)
            terms["style"] = loss.style_weight * left
        if loss.brush_weight:
            left = self._style(seen, content, style, self._brush_layers)
            terms["brush"] = loss.brush_weight * left
        if loss.transform_weight and wanted is not None:
            apart = 1 - losses.correlation(ours, wanted.flatten(2))
            terms["transform"] = loss.transform_weight * apart
        if loss.kl_weight:
            terms["kl"] = loss.kl_weight * losses.kl_divergence(ours, content.samples[self.layer])
        return terms

    def scores(self, pictures: Tensor, content: Encoded, style: Encoded) -> dict[str, float]:
        """The style and content terms without their weights. Lower is better."""
        if not self.loss.is_perceptual:
            return {}
        seen = self._see(pictures)[1]
        return {
            "style": self._style(seen, content, style, self.loss.style_layers).mean().item(),
            "content": self._content(seen, content).mean().item(),
        }

    def _content(self, seen: Samples, content: Encoded) -> Tensor:
        def distance(name: str) -> Tensor:
            if self.loss.content == "distance":
                return losses.relative_error(seen[name], content.samples[name])
            return 1 - losses.correlation(seen[name], content.samples[name])

        return _weighted_mean(distance, self.loss.content_layers)

    def _style(
        self, seen: Samples, content: Encoded, style: Encoded, layers: dict[str, float]
    ) -> Tensor:
        distance = losses.STYLE_LOSSES.get(self.loss.style, losses.wasserstein)

        def share_left(name: str) -> Tensor:
            target = style.gaussians[name]
            start = distance(content.gaussians[name], target)
            return distance(losses.Gaussian(seen[name]), target) / (start + 1e-3)

        return _weighted_mean(share_left, layers).float()


def _weighted_mean(value: Callable[[str], Tensor], weights: dict[str, float]) -> Tensor:
    total = torch.stack([weight * value(name) for name, weight in weights.items()]).sum(0)
    return total / sum(weights.values())
