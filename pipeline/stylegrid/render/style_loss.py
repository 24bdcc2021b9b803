"""How far one picture is from its styles and from its photo, as the narrow VGG sees it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render.painter import Painter, mixed_palette, narrow_vgg
from stylegrid.render.styles import Style
from stylegrid.render.tiles import LEAST_SIDE, padded
from styleops import cascade, cwft, losses
from styleops.colour import levelled
from styleops.statistics import Components, mean_and_covariance
from styleops.terms import component_gains, per_component

STYLE_LAYERS = ("relu1_1", "relu1_2", "relu2_2", "relu3_3", "relu4_2")
PIXELS_WEIGHT = 0.4
# These are also compared at half the size, where they see larger shapes.
HALF_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_2")
# The betas act where the papers' transform does. The other layers keep the picture painted.
BAND_LAYERS = ("relu2_2", "relu3_3", "half relu2_2")
TRANSFORM_LAYER, TRANSFORM_RIDGE = "relu3_3", 0.3


class Weights(NamedTuple):
    style: tuple[float, ...]  # of each style layer
    content: float  # of the photo's deepest features, at half the size if `half` is set
    transform: float = 0  # of its features after the papers' transform
    half: float = 0  # of each style layer at half the size


class StyleLoss:
    """With `in_grey` the VGG sees the levelled lightness, so only strokes and shapes count."""

    def __init__(
        self,
        painter: Painter,
        photo: Tensor,
        styles: Sequence[Style],
        point: Point,
        weights: Weights,
        in_grey: bool,
    ) -> None:
        self.weights, self.in_grey = weights, in_grey
        # float16 lacks the range for gradients, and earlier editions' pictures must not change.
        halved = painter.renderer.precision.decoder == torch.bfloat16
        self.dtype = torch.bfloat16 if halved and painter.renderer.card.collage else torch.float32
        self.visible = painter.counted(photo.shape[2:])
        layers = {"pixels": PIXELS_WEIGHT, **dict(zip(STYLE_LAYERS, weights.style, strict=True))}
        layers |= {f"half {name}": weights.half for name in HALF_LAYERS if weights.half}
        self.targets = self._targets(painter, styles, point, min(photo.shape[2:]))
        own, total = self._samples(photo, self.visible), sum(layers.values())
        # Each layer's distance counts as a share of the photo's.
        self.scales = {
            name: weight / total / (self._distance(own, name) + 1e-3)
            for name, weight in layers.items()
        }
        self.content_layer = "half relu4_2" if weights.half else "relu4_2"
        self.content, features = own[self.content_layer], own[TRANSFORM_LAYER]
        root = cwft.root_and_inverse(self.targets[TRANSFORM_LAYER].covariance.float(), 1e-5)[0]
        whitening = cwft.whitening(*mean_and_covariance(features), TRANSFORM_RIDGE)
        self.transformed = root @ whitening @ features

    def __call__(self, picture: Tensor, shift: int) -> Tensor:
        seen, weights = self._samples(picture, self.visible, shift), self.weights
        return (
            sum(scale * self._distance(seen, name) for name, scale in self.scales.items())
            + weights.content * (1 - losses.correlation(seen[self.content_layer], self.content))
            + weights.transform * (1 - losses.correlation(seen[TRANSFORM_LAYER], self.transformed))
        )

    def _distance(self, samples: dict[str, Tensor], name: str) -> Tensor:
        return losses.wasserstein(losses.Gaussian(samples[name]), self.targets[name])

    def _samples(self, pixels: Tensor, visible: Tensor | None, shift: int = 0) -> dict[str, Tensor]:
        """`shift` moves the grid of the VGG's pooling, which would otherwise show."""
        down, across = shift % 4, shift // 4 % 4
        if min(pixels.shape[2:]) < LEAST_SIDE:
            pixels, visible = padded(pixels.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), None
        vgg = narrow_vgg(pixels.device, self.dtype)
        shown = (levelled(pixels) if self.in_grey else pixels).to(self.dtype)

        def shifted(x: Tensor) -> Tensor:
            return F.pad(x, (across, 0, down, 0), "reflect")[
                ..., : -down or None, : -across or None
            ]

        taps = vgg.taps(shifted(shown), STYLE_LAYERS)
        if self.weights.half:
            half = vgg.taps(F.avg_pool2d(shown, 2), HALF_LAYERS)
            taps |= {f"half {name}": maps for name, maps in half.items()}
        samples = {}
        for name, maps in {
            "pixels": shifted(pixels),
            **{k: x.relu().float() for k, x in taps.items()},
        }.items():
            inside = cascade.counted(visible, maps)
            samples[name] = maps.flatten(2) if inside is None else maps.flatten(2)[..., inside]
        return samples

    def _targets(
        self, painter: Painter, styles: Sequence[Style], point: Point, side: int
    ) -> dict[str, losses.Gaussian]:
        """At each layer, the mean and covariance that the transform would give."""
        point, bands = painter.renderer.for_every_band(point), painter.renderer.bands
        seen = [
            self._samples(networks.to_pixels(uint8.to(painter.device)), visible)
            for uint8, visible in (style.tensors(point.stroke, side) for style in styles)
        ]
        targets = {"pixels": losses.Gaussian(mixed_palette(styles, point)[None])}
        for name in seen[0].keys() - targets.keys():
            mean = root = torch.zeros((), device=painter.device)
            beta = point.beta[1:] if name in BAND_LAYERS else [1] * len(bands)
            for samples, (mix_of_mean, *mix) in zip(seen, point.mix, strict=True):
                style = Components.of(samples[name])
                gains = component_gains(style, bands, beta) * per_component(style, bands, mix)
                root = root + cwft.colouring(style, max(beta) * gains)
                mean = mean + mix_of_mean * style.mean
            targets[name] = losses.Gaussian.of_moments(mean, root @ root.mT)
        return targets
