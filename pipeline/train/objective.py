"""What one batch of pairs costs a decoder. Each term is about 1 when nothing has been learnt."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline.networks import Trained
from pipeline.train.recipe import Recipe
from styleops import losses
from styleops.colour import blurred
from styleops.cwft import Band
from styleops.encoder import Vgg
from styleops.methods import METHODS
from styleops.statistics import Components, widened
from styleops.terms import WHOLE, Content, Summary, Terms, term_weights, weighted_sum


@dataclass(frozen=True)
class Encoded:
    """Crops with all that can be known of them before they meet a partner."""

    pixels: Tensor
    features: Tensor  # at the transform's layer, before the ReLU
    samples: dict[str, Tensor]  # at the content layers
    gaussians: dict[str, losses.Gaussian]  # at the style layers
    summary: Callable[[str], Summary]  # by method


class Objective:
    def __init__(
        self, recipe: Recipe, vgg: Vgg, trained: Trained, teacher: Trained | None, mixed: bool
    ) -> None:
        self.recipe, self.loss, self.layer = recipe, recipe.loss, recipe.transform_layer
        self.vgg, self.trained, self.teacher, self.mixed = vgg, trained, teacher, mixed

    def _run(self, network: Callable[..., Tensor], *inputs: Tensor | float) -> Tensor:
        with self._autocast():
            return widened(network(*inputs))

    def _autocast(self) -> torch.autocast:
        device = self.trained.decoder.entry_bias.device
        return torch.autocast(device.type, torch.bfloat16, enabled=self.mixed)

    def _see(self, pixels: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        with self._autocast():
            taps = self.vgg.taps(pixels, self.recipe.vgg_taps)
        samples = {name: widened(maps).relu().flatten(2) for name, maps in taps.items()}
        return widened(taps[self.layer]), {"pixels": pixels.flatten(2), **samples}

    @torch.no_grad()
    def encode(self, pixels: Tensor, as_style: bool) -> Encoded:
        features, samples = self._see(pixels)

        @cache
        def summary(name: str) -> Summary:
            summarise = METHODS[name].describe if as_style else METHODS[name].measure
            return Summary(summarise(features.flatten(2)), colours)

        colours = Components.of(samples["pixels"])
        kept = () if as_style else (*self.loss.content_layers, self.layer)
        gaussians = {name: losses.Gaussian(samples[name]) for name in self.loss.style_layers}
        return Encoded(pixels, features, {name: samples[name] for name in kept}, gaussians, summary)

    def terms(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The pictures, and each weighted term as (B,) values."""
        if self.loss.style == "reconstruction":
            picture, error = self._reconstruct(content)
            terms = {"pixels": error + self._reconstruct(style)[1]}
            if not self.loss.content_weight:
                return picture, terms
        elif self.teacher:
            picture, terms = self._imitate(self.teacher, method, content, style, seed)
        else:
            picture, terms = self.paint(method, content, style), {}
        if not picture.isfinite().all():  # the decompositions below would raise
            return picture, {"style": picture.sum((1, 2, 3))}

        clamped = picture.clamp(0, 1)
        _, samples = self._see(clamped)
        terms["content"] = self.loss.content_weight * self._content(samples, content)
        if self.loss.style != "reconstruction":
            terms["style"] = self.loss.style_weight * self._style(samples, content, style)
        if self.loss.transform_weight:
            wanted = self._transformed(method, content, style, 1.0, (1.0, 1.0), WHOLE)[0].flatten(2)
            likeness = losses.correlation(samples[self.layer], wanted)
            terms["transform"] = self.loss.transform_weight * (1 - likeness)
        if self.loss.kl_weight:
            divergence = losses.kl_divergence(samples[self.layer], content.samples[self.layer])
            terms["kl"] = self.loss.kl_weight * divergence
        if self.loss.smoothness_weight:
            roughness = losses.roughness(clamped, content.pixels)
            terms["smoothness"] = self.loss.smoothness_weight * roughness
        if self.loss.lattice_weight:
            terms["lattice"] = self.loss.lattice_weight * losses.lattice(picture)
        # Clamped pixels get no other gradient.
        terms["overshoot"] = (picture - clamped).abs().mean((1, 2, 3))
        return picture, terms

    def scores(self, pictures: Tensor, content: Encoded, style: Encoded) -> dict[str, float]:
        """The style and content terms without their weights. Lower is better."""
        _, samples = self._see(pictures)
        return {
            "style": self._style(samples, content, style).mean().item(),
            "content": self._content(samples, content).mean().item(),
        }

    def _reconstruct(self, crops: Encoded) -> tuple[Tensor, Tensor]:
        # Given only a blur of the pixels, the decoder has to draw the detail from the features.
        picture = self._run(self.trained.decoder, crops.features.relu(), blurred(crops.pixels), 1.0)
        error = (picture - crops.pixels).square().mean((1, 2, 3))
        return picture, 10 * (error + 1e-6).sqrt()

    def _content(self, samples: dict[str, Tensor], content: Encoded) -> Tensor:
        def distance(name: str) -> Tensor:
            if self.loss.content == "distance":
                return losses.relative_error(samples[name], content.samples[name])
            return 1 - losses.correlation(samples[name], content.samples[name])

        return _weighted_mean(distance, self.loss.content_layers)

    def _style(self, samples: dict[str, Tensor], content: Encoded, style: Encoded) -> Tensor:
        """As a share of the content's distance, which puts every loss and layer on one scale."""
        distance = losses.STYLE_LOSSES.get(self.loss.style, losses.wasserstein)

        def share_left(name: str) -> Tensor:
            target = style.gaussians[name]
            start = distance(content.gaussians[name], target)
            return distance(losses.Gaussian(samples[name]), target) / (start + 1e-3)

        return _weighted_mean(share_left, self.loss.style_layers)

    def paint(self, method: str, content: Encoded, style: Encoded) -> Tensor:
        """The fully stylized pictures."""
        seen = self._as_student_sees(method, content)[0] if self.trained.student else content
        return self._decode(self.trained, method, seen, style, 1.0, (1.0, 1.0), WHOLE)

    def _decode(
        self,
        networks: Trained,
        method: str,
        content: Encoded,
        style: Encoded,
        alpha: float,
        beta: tuple[float, ...],
        bands: tuple[Band, ...],
    ) -> Tensor:
        return self._run(
            networks.decoder, *self._transformed(method, content, style, alpha, beta, bands), alpha
        )

    def _transformed(
        self,
        method: str,
        content: Encoded,
        style: Encoded,
        alpha: float,
        beta: tuple[float, ...],
        bands: tuple[Band, ...],
    ) -> tuple[Tensor, Tensor]:
        whole = content.summary(method)
        source = Content.of(METHODS[method], content.pixels, content.features, whole)
        terms = Terms.of(METHODS[method], source, [style.summary(method)], bands)
        weights = content.pixels.new_tensor([term_weights(alpha, beta, [[1.0] * len(beta)])])
        return weighted_sum(terms.features, weights), terms.guide(weights)

    def _as_student_sees(self, method: str, content: Encoded) -> tuple[Encoded, Tensor]:
        """The content with the student's features, and their error."""
        assert self.trained.student
        predicted = self._run(self.trained.student, content.pixels)
        # Below zero only the sign matters, but a little slope keeps dead channels learning.
        ours, theirs = (F.leaky_relu(x, 0.2).flatten(2) for x in (predicted, content.features))
        features = predicted.detach().nan_to_num(0, 0, 0)
        whole = Summary(
            METHODS[method].measure(features.flatten(2)), content.summary(method).colours
        )
        seen = replace(content, features=features, summary=lambda _: whole)
        return seen, losses.relative_error(ours, theirs)

    def _imitate(
        self, teacher: Trained, method: str, content: Encoded, style: Encoded, seed: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Match the teacher at full strength, and at one random point of a grid."""
        seen, error = self._as_student_sees(method, content)
        draw = random.Random(seed).uniform
        edge = draw(0.3, 0.9)
        elsewhere: tuple[float, tuple[float, ...], tuple[Band, ...]] = (
            draw(0.4, 1),
            (1.0, 1.0),
            WHOLE,
        )
        if method == "cwft":
            bands = (Band(0, edge, by_variance=True), Band(edge, 1, by_variance=True))
            elsewhere = (draw(0.6, 1), (1.0, draw(0.2, 1), draw(0, 1)), bands)
        pictures, gaps = [], []
        for point in ((1.0, (1.0, 1.0), WHOLE), elsewhere):
            pictures.append(self._decode(self.trained, method, seen, style, *point))
            lesson = self._decode(teacher, method, content, style, *point)
            gaps.append((pictures[-1] - lesson).abs().mean((1, 2, 3)))
        gap = self.loss.teacher_weight * torch.stack(gaps).mean(0)
        return pictures[0], {"student": error, "teacher": gap}


def _weighted_mean(value: Callable[[str], Tensor], weights: dict[str, float]) -> Tensor:
    total = torch.stack([weight * value(name) for name, weight in weights.items()]).sum(0)
    return total / sum(weights.values())
