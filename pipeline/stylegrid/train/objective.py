"""What one batch of pairs costs a decoder.

The style term is a share of the content's own distance from the style. That puts every style loss
and every layer on one scale, on which 1 means that nothing has moved.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from stylegrid.config.train import Recipe
from stylegrid.models.networks import StyleModel
from styleops import losses
from styleops.colour import blurred
from styleops.cwft import Band
from styleops.encoder import Vgg
from styleops.methods import METHODS
from styleops.statistics import Components, widened
from styleops.terms import WHOLE, Content, ImageStats, Terms, term_weights, weighted_sum

Samples = dict[str, Tensor]


@dataclass(frozen=True)
class Encoded:
    """Crops with all that can be known of them before they meet a partner."""

    pixels: Tensor
    features: Tensor  # at the transform's layer, before the ReLU
    stats: Callable[[str], ImageStats]  # by method
    samples: Samples  # at the content layers
    gaussians: dict[str, losses.Gaussian]  # at the style layers


class Setting(NamedTuple):
    alpha: float = 1.0
    beta: tuple[float, ...] = (1.0, 1.0)  # for the mean, then for each band
    bands: tuple[Band, ...] = WHOLE

    @classmethod
    def random(cls, method: str, seed: int) -> "Setting":
        draw = random.Random(seed).uniform
        if method != "cwft":
            return cls(draw(0.4, 1))
        edge = draw(0.2, 0.9)
        bands = (Band(0, edge, by_variance=True), Band(edge, 1, by_variance=True))
        return cls(draw(0.6, 1), (1.0, draw(0.2, 1), draw(0, 1)), bands)


FULL_STRENGTH = Setting()


def transformed(
    method: str, content: Encoded, style: Encoded, setting: Setting
) -> tuple[Tensor, Tensor]:
    """The features and the guide that a decoder is given."""
    source = Content.of(METHODS[method], content.pixels, content.features, content.stats(method))
    terms = Terms.of(METHODS[method], source, [style.stats(method)], setting.bands)
    row = term_weights(setting.alpha, setting.beta, [[1.0] * len(setting.beta)])
    weights = content.pixels.new_tensor([row])
    return weighted_sum(terms.features, weights), terms.guide(weights)


class Objective:
    def __init__(
        self, recipe: Recipe, vgg: Vgg, model: StyleModel, teacher: StyleModel | None, mixed: bool
    ) -> None:
        self.recipe, self.loss, self.layer = recipe, recipe.loss, recipe.transform_layer
        self.vgg, self.model, self.teacher, self.mixed = vgg, model, teacher, mixed

    def _autocast(self) -> torch.autocast:
        device = self.model.decoder.entry_bias.device
        # Gradients need bfloat16's range, and whitening needs float16's digits.
        dtype = torch.bfloat16 if torch.is_grad_enabled() else torch.float16
        return torch.autocast(device.type, dtype, enabled=self.mixed)

    def _decode(
        self, networks: StyleModel, features: Tensor, guide: Tensor, alpha: float
    ) -> Tensor:
        with self._autocast():
            return networks.decoder(features, guide, alpha)

    def _see(self, pixels: Tensor) -> tuple[Tensor, Samples]:
        with self._autocast():
            taps = self.vgg.taps(pixels, self.recipe.vgg_taps)
        samples = {name: widened(maps).relu().flatten(2) for name, maps in taps.items()}
        return widened(taps[self.layer]), {"pixels": pixels.flatten(2), **samples}

    @torch.no_grad()
    def encode(self, pixels: Tensor, as_style: bool) -> Encoded:
        features, samples = self._see(pixels)
        kept = set() if as_style else {*self.loss.content_layers, self.layer}
        return Encoded(
            pixels,
            features,
            _statistics(pixels, features, as_style),
            {name: x for name, x in samples.items() if name in kept},
            {
                name: losses.Gaussian(x)
                for name, x in samples.items()
                if name in self.loss.style_layers
            },
        )

    def as_rendered(self, content: Encoded) -> Encoded:
        """The content through the encoder that will render it: the student, if there is one."""
        if not self.model.student:
            return content
        features = self.model.student(content.pixels)
        statistics = _statistics(content.pixels, features.detach(), as_style=False)
        return replace(content, features=features, stats=statistics)

    def paint(
        self, method: str, content: Encoded, style: Encoded, setting: Setting = FULL_STRENGTH
    ) -> Tensor:
        inputs = transformed(method, content, style, setting)
        return self._decode(self.model, *inputs, setting.alpha)

    def terms(self, method: str, content: Encoded, style: Encoded, seed: int) -> dict[str, Tensor]:
        """Each weighted term, as (B,) values."""
        loss, terms, rendered = self.loss, {}, self.as_rendered(content)
        if loss.style == "reconstruction":
            # Given only a blur of the pixels, the decoder has to draw the detail from the features.
            wanted = content.features.relu()
            picture = self._decode(self.model, wanted, blurred(content.pixels), 1.0)
            terms["pixels"] = loss.style_weight * losses.pixel_error(picture, content.pixels)
        else:
            wanted, guide = transformed(method, rendered, style, FULL_STRENGTH)
            picture = self._decode(self.model, wanted, guide, 1.0)
        if not picture.isfinite().all():  # the decompositions below would raise
            return {"style": picture.sum((1, 2, 3))}

        clamped = picture.clamp(0, 1)
        if self.teacher:
            # The student's own features would be a target that it could move.
            wanted, guide = transformed(method, content, style, FULL_STRENGTH)
            gap = losses.pixel_error(picture, self._decode(self.teacher, wanted, guide, 1.0))
            # The draft must follow a grid too, so one random point of it is compared as well.
            at = Setting.random(method, seed)
            taught = self._decode(self.teacher, *transformed(method, content, style, at), at.alpha)
            gap = gap + losses.pixel_error(self.paint(method, rendered, style, at), taught)
            terms["teacher"] = loss.teacher_weight * gap / 2
            terms["features"] = loss.feature_weight * losses.unexplained(
                rendered.features.flatten(2), content.features.flatten(2)
            )
        if loss.is_perceptual:
            terms |= self._perceptual(self._see(clamped)[1], wanted.flatten(2), content, style)
        if loss.smoothness_weight:
            terms["smoothness"] = loss.smoothness_weight * losses.roughness(clamped, content.pixels)
        if loss.lattice_weight:
            terms["lattice"] = loss.lattice_weight * losses.lattice(picture)
        # Clamped pixels get no other gradient.
        return terms | {"overshoot": (picture - clamped).abs().mean((1, 2, 3))}

    def _perceptual(
        self, seen: Samples, wanted: Tensor, content: Encoded, style: Encoded
    ) -> dict[str, Tensor]:
        loss, ours = self.loss, seen[self.layer]
        terms = {"content": loss.content_weight * self._content(seen, content)}
        if loss.style != "reconstruction":
            terms["style"] = loss.style_weight * self._style(seen, content, style)
        if loss.transform_weight:
            terms["transform"] = loss.transform_weight * (1 - losses.correlation(ours, wanted))
        if loss.kl_weight:
            terms["kl"] = loss.kl_weight * losses.kl_divergence(ours, content.samples[self.layer])
        return terms

    def scores(self, pictures: Tensor, content: Encoded, style: Encoded) -> dict[str, float]:
        """The style and content terms without their weights. Lower is better."""
        if not self.loss.is_perceptual:
            return {}
        seen = self._see(pictures)[1]
        return {
            "style": self._style(seen, content, style).mean().item(),
            "content": self._content(seen, content).mean().item(),
        }

    def _content(self, seen: Samples, content: Encoded) -> Tensor:
        def distance(name: str) -> Tensor:
            if self.loss.content == "distance":
                return losses.relative_error(seen[name], content.samples[name])
            return 1 - losses.correlation(seen[name], content.samples[name])

        return _weighted_mean(distance, self.loss.content_layers)

    def _style(self, seen: Samples, content: Encoded, style: Encoded) -> Tensor:
        distance = losses.STYLE_LOSSES.get(self.loss.style, losses.wasserstein)

        def share_left(name: str) -> Tensor:
            target = style.gaussians[name]
            start = distance(content.gaussians[name], target)
            return distance(losses.Gaussian(seen[name]), target) / (start + 1e-3)

        return _weighted_mean(share_left, self.loss.style_layers).float()


def _statistics(pixels: Tensor, features: Tensor, as_style: bool) -> Callable[[str], ImageStats]:
    colours = Components.of(pixels.flatten(2))

    @cache
    def stats(method: str) -> ImageStats:
        summarise = METHODS[method].describe if as_style else METHODS[method].measure
        return ImageStats(summarise(features.flatten(2)), colours)

    return stats


def _weighted_mean(value: Callable[[str], Tensor], weights: dict[str, float]) -> Tensor:
    total = torch.stack([weight * value(name) for name, weight in weights.items()]).sum(0)
    return total / sum(weights.values())
