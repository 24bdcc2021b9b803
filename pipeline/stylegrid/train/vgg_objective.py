"""Training the decoder of a VGG, and distilling one."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from stylegrid.models.networks import StyleModel
from stylegrid.train.objective import Objective
from stylegrid.train.perceptual import Encoded, PerceptualLoss
from styleops import losses
from styleops.pixels import blurred, whiten
from styleops.transforms.cwft import Band
from styleops.networks.guide import Decoder, Guide
from styleops.transforms.methods import METHODS, WHOLE
from styleops.linalg import Components
from styleops.painting.terms import Content, ImageStats, Strengths, Terms, weighted_sum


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
    name: str, content: Encoded, style: Encoded, at: Setting = FULL_STRENGTH
) -> tuple[Tensor, Guide]:
    """The features and the guide that a decoder is given."""
    method, photo = METHODS[name](0.0), content.pixels
    for crops, summarise in ((content, method.measure), (style, method.describe)):
        if name not in crops.statistics:
            sample, colours = crops.features.detach().flatten(2), crops.pixels.flatten(2)
            crops.statistics[name] = ImageStats(summarise(sample), Components.of(colours))
    own = content.statistics[name]
    prepared = method.prepare(content.features, own.features)
    source = Content(photo, content.features, prepared, whiten(photo, own.colours))
    terms = Terms.of(method, source, [style.statistics[name]], at.bands)
    row = (at.alpha, 0.0, at.beta, [[1.0] * len(at.beta)])
    strengths = Strengths(*(photo.new_tensor([value]) for value in row))
    weights, guide = terms.weighed(strengths, keep_contrast=False)
    return weighted_sum(
        [content.features.relu(), *(part.features() for part in terms.parts)], weights
    ), guide


class VggObjective(Objective):
    def __init__(
        self, model: StyleModel, perceptual: PerceptualLoss, teacher: Decoder | None
    ) -> None:
        super().__init__(model, perceptual)
        self.teacher = teacher

    def _decode(self, decoder: Decoder, features: Tensor, guide: Guide) -> Tensor:
        with self.perceptual.autocast(features.device):
            return decoder.finish(decoder.enter(features), guide)

    def _as_rendered(self, content: Encoded) -> Encoded:
        """The content through the encoder that will render it: the student, if there is one."""
        if not self.model.student:
            return content
        return replace(content, features=self.model.student(content.pixels), statistics={})

    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        loss, decoder, terms = self.perceptual.loss, self.model.decoder, {}
        rendered = self._as_rendered(content)
        wanted, guide = transformed(method, rendered, style)
        if loss.style == "reconstruction":
            # Given only a blur of the pixels, the decoder has to draw the detail from the features.
            wanted = content.features.relu()
            picture = self._decode(decoder, wanted, guide.unchanged(blurred(content.pixels)))
            terms["pixels"] = loss.style_weight * losses.pixel_error(picture, content.pixels)
        else:
            picture = self._decode(decoder, wanted, guide)
        if self.teacher:
            # The student's own features would be a target that it could move.
            wanted, guide = transformed(method, content, style)
            gap = losses.pixel_error(picture, self._decode(self.teacher, wanted, guide))
            # The draft must follow a grid too, so one random point of it is compared as well.
            at = Setting.random(method, seed)
            gap = gap + losses.pixel_error(
                self._decode(decoder, *transformed(method, rendered, style, at)),
                self._decode(self.teacher, *transformed(method, content, style, at)),
            )
            terms["teacher"] = loss.teacher_weight * gap / 2
            terms["features"] = loss.feature_weight * losses.unexplained(
                rendered.features.flatten(2), content.features.flatten(2)
            )
        return terms | self.perceptual.terms(picture, content, style, wanted)

    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        for method in self.model.card.methods:
            inputs = transformed(method, self._as_rendered(content), style)
            yield method, self._decode(self.model.decoder, *inputs).clamp(0, 1)
