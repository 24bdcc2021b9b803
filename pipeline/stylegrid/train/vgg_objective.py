"""Training the decoder of a VGG, as the papers do."""

from collections.abc import Iterator

import torch
from torch import Tensor

from stylegrid.train.objective import Objective, full_strength
from stylegrid.train.perceptual import Encoded
from styleops import losses
from styleops.linalg import Components
from styleops.networks.guide import Guide
from styleops.painting.guidance import Content, ImageStats, Terms
from styleops.pixels import blurred, whiten
from styleops.transforms.methods import METHODS, WHOLE
from styleops.transforms.terms import weighted_sum


@torch.no_grad()
def transform(name: str, content: Encoded, style: Encoded) -> tuple[list[Tensor], Guide]:
    """The features of each level and the guide, as the renderer gives them to a decoder."""
    method, photo = METHODS[name](0.0), content.pixels
    if name not in content.by_method:
        prepared = [method.prepare(x, method.measure(x.flatten(2))) for x in content.levels]
        white = whiten(photo, Components.of(photo.flatten(2)))
        content.by_method[name] = Content(photo, content.levels, prepared, white)
    if name not in style.by_method:
        described = tuple(method.describe(x.flatten(2)) for x in style.levels)
        style.by_method[name] = ImageStats(described, Components.of(style.pixels.flatten(2)))
    terms = Terms.of(method, content.by_method[name], [style.by_method[name]], WHOLE)
    weights, guide = terms.weigh(full_strength(photo), keeps_contrast=False)
    sums = (weighted_sum([x.features() for x in parts], weights[:, 1:]) for parts in terms.parts)
    return [maps.contiguous(memory_format=torch.channels_last) for maps in sums], guide


class VggObjective(Objective):
    def _decode(self, levels: list[Tensor], guide: Guide) -> Tensor:
        decoder = self.model.decoder
        with self.perceptual.autocast(guide.photo.device):
            return decoder.finish([decoder.enter(x, n) for n, x in enumerate(levels)], guide)

    def _reconstruct(self, photo: Tensor, levels: list[Tensor]) -> Tensor:
        # Given only a blur of the pixels, a guided decoder has to draw the features' detail.
        same = torch.eye(3).to(photo)[None]
        guide = Guide(photo, blurred(photo), same, 0 * same[:, 0], 0 * same[:, 0], None)
        return self._decode([maps.relu() for maps in levels], guide)

    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        loss, terms = self.perceptual.loss, {}
        if loss.style == "reconstruction":
            picture = self._reconstruct(content.pixels, content.levels)
            wanted = content.levels[0].relu()
            terms["pixels"] = loss.style_weight * losses.pixel_error(picture, content.pixels)
        else:
            levels, guide = transform(method, content, style)
            picture, wanted = self._decode(levels, guide), levels[0]
        if loss.identity_weight:  # on a quarter of each crop, to save time
            own = (content, style)[seed % 2]
            photo, *levels = (
                x[..., : x.shape[2] // 2, : x.shape[3] // 2] for x in (own.pixels, *own.levels)
            )
            error = losses.pixel_error(self._reconstruct(photo, levels), photo)
            terms["identity"] = loss.identity_weight * error
        return terms | self.perceptual.terms(picture, content, style, wanted)

    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        for method in self.model.card.methods:
            yield method, self._decode(*transform(method, content, style)).clamp(0, 1)
