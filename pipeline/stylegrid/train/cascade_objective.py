"""Training a standalone model as it is used: in one pass and in a cascade, as a draft and whole."""

import random
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from stylegrid.models.networks import StyleModel
from stylegrid.train.objective import Objective
from stylegrid.train.perceptual import Encoded
from styleops import cascade
from styleops.transforms import cwft
from styleops.pixels import whiten
from styleops.networks.guide import Collage, Guide
from styleops.transforms.methods import METHODS, WHOLE
from styleops.linalg import Components, widened

SINGLE_PASS_SHARE = 0.35
DRAFT_SHARE_OF_SINGLE_PASSES, DRAFT_SHARE_OF_CASCADES = 0.6, 0.1
LEAST_ABSTRACTION = 0.3
# At abstraction 1, the content term has lost this share of its weight.
CONTENT_RELIEF = 0.3
VGG_RIDGE = 0.3


class CascadeObjective(Objective):
    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        draws = random.Random(seed)
        single = draws.random() < SINGLE_PASS_SHARE
        abstraction = 0.0 if single else draws.uniform(LEAST_ABSTRACTION, 1)
        draft = draws.random() < (
            DRAFT_SHARE_OF_SINGLE_PASSES if single else DRAFT_SHARE_OF_CASCADES
        )
        # The model works on turned crops, so it cannot learn a hatching that the VGG misses.
        turns, images = draws.randrange(4), (content.pixels, content.features, style.pixels)
        photo, features, painting = (image.rot90(turns, (2, 3)) for image in images)
        painted = self._paint(method, photo, features, painting, abstraction, draft, seed)
        start, picture = (image.rot90(-turns, (2, 3)) for image in painted)
        wanted = self._wanted(content.features if single else start, style, single)
        terms = self.perceptual.terms(picture, content, style, wanted)
        shares = {"content": 1 - CONTENT_RELIEF * abstraction, "smoothness": 1 - abstraction}
        return {name: shares.get(name, 1) * values for name, values in terms.items()}

    @torch.no_grad()
    def _wanted(self, start: Tensor, style: Encoded, is_encoded: bool) -> Tensor | None:
        """The papers' transform on the VGG's features of what the last level paints over.

        It says which mark belongs where, which the style loss leaves open.
        """
        if not self.perceptual.loss.transform_weight:
            return None
        layer = self.perceptual.layer
        features = (
            start if is_encoded else self.perceptual.vgg.taps(start.clamp(0, 1), [layer])[layer]
        )
        return cwft.differentiable_transform(features.relu(), style.features.relu(), VGG_RIDGE)

    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        images = (content.pixels, content.features, style.pixels)
        first = self.model.card.methods[0]
        uses = {f"{first} draft": (first, 0.0, True), f"{first} cascade": (first, 0.8, False)}
        uses |= {method: (method, 0.0, False) for method in self.model.card.methods}
        for name, (method, abstraction, draft) in uses.items():
            yield name, self._paint(method, *images, abstraction, draft, 0)[1].clamp(0, 1)

    def _paint(
        self,
        method: str,
        photo: Tensor,
        vgg_features: Tensor,
        painting: Tensor,
        abstraction: float,
        draft: bool,
        seed: int,
    ) -> tuple[Tensor, Tensor]:
        """What the last level paints over, and the picture."""
        colours = Components.of(painting.flatten(2))
        if not abstraction:
            return photo, self._pass(method, photo, painting, colours, 0.0, draft)
        freedom = cascade.freedom(abstraction, cascade.subject_map(vgg_features))
        white, change = whiten(photo, Components.of(photo.flatten(2))), None
        colouring = colours.matrix(colours.scales)
        for level in reversed(range(self.perceptual.recipe.levels)):
            size = (photo.shape[2] >> level,) * 2
            small, small_white, style = (cascade.resized(x, size) for x in (photo, white, painting))
            plain, pixels = cascade.Level.of(small, small_white).start(
                colouring, colours.mean, change, freedom, seed
            )
            palette = Components.of(style.flatten(2))
            picture = self._pass(method, pixels, style, palette, abstraction, draft and not level)
            change = picture.clamp(0, 1) - plain
        return pixels, picture

    def _pass(
        self,
        name: str,
        pixels: Tensor,
        painting: Tensor,
        colours: Components,
        abstraction: float,
        draft: bool,
        collage: Collage | None = None,
        gains: Callable[[Components], Tensor] | None = None,
        model: StyleModel | None = None,
    ) -> Tensor:
        """The renderer's single pass at full strength, with gradients through the statistics.

        `gains` gives a beta for each of a style's components. `model` defaults to our own.
        """
        model = model or self.model
        encoder, decoder, ridge = model.encoder, model.decoder, model.card.ridge
        assert encoder
        with self.perceptual.autocast(pixels.device):
            content, style = (widened(encoder(image)) for image in (pixels, painting))
        if name == "cwft":
            moved = cwft.differentiable_transform(content.relu(), style.relu(), ridge)
            if gains:
                moved = cwft.rescaled(moved, Components.of(style.relu().flatten(2)), gains)
        else:
            method = METHODS[name](ridge)
            prepared = method.prepare(content, method.measure(content.flatten(2)))
            mean, (part,) = method.split(prepared, method.describe(style.flatten(2)), WHOLE, None)
            moved = part.features() + mean[..., None, None]
        ones = pixels.new_ones(len(pixels), 1)
        guide = Guide(
            pixels,
            whiten(pixels, Components.of(pixels.flatten(2))),
            colours.matrix(colours.scales),
            colours.mean,
            style.relu().mean((2, 3)),
            None,
            abstraction * ones,
            collage=collage,
        )
        with self.perceptual.autocast(pixels.device):
            return decoder.finish(decoder.enter(moved), guide, draft)
