"""One pass from pixels to pixels.

A content is encoded once and a style described once. The decoder's first layer runs once per
term of a pair, and each grid point is a weighted sum of those results.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from stylegrid.config.axes import Point
from stylegrid.config.bands import Span
from stylegrid.config.render import RenderConfig
from stylegrid.models import networks
from stylegrid.models.files import Model
from stylegrid.render.devices import Budget, Precision, Rendered, upload
from stylegrid.render.tiles import Tile, padded, padded_side, tiles
from styleops.colour import whitened, with_colours_of
from styleops.cwft import Band
from styleops.guide import Collage
from styleops.kernels.optimize import optimize_for_inference
from styleops.methods import METHODS, WHOLE, Part
from styleops.statistics import Components
from styleops.terms import Content, ImageStats, Strengths, Terms, weighted_sum
from styleops.variants import Variation

# Past this many values, an image's statistics come from an even sample of its positions.
MAX_SAMPLE_VALUES = 2**25
# A standalone model has few channels, so far fewer positions tell their covariance.
STANDALONE_SAMPLE_VALUES = 2**18
MAX_KEPT_FEATURE_BYTES = 800 * 2**20
MAX_TILED_PIXELS_AT_ONCE = 128 * 2**20


@dataclass(frozen=True)
class EncodedContent:
    """Contents of one size."""

    uint8: Tensor  # (B, H, W, 3), padded to the networks' stride
    size: tuple[int, int]
    tiles: list[Tile]
    features: list[Tensor]  # by tile, or none if they would not fit
    whole: ImageStats
    content: Content | None  # prepared once, if there is only one tile


class Renderer:
    def __init__(
        self,
        model: Model,
        config: RenderConfig,
        spans: Sequence[Span],
        device: torch.device,
        gpu_share: float = 1.0,
    ) -> None:
        self.config, self.card, self.device = config, model.file.card, device
        self.method = METHODS[config.method](self.card.ridge)
        self.budget = Budget.of(device, gpu_share)
        self.bands = [Band(*span) for span in spans]
        # Called often, with the share that is done of a picture that takes long, or else with 0.
        self.on_progress: Callable[[float], None] = lambda share: None
        self.model = model
        self.load(Precision.fastest(config.quality, device))

    def load(self, precision: Precision) -> None:
        """Build the networks."""
        self.precision, device = precision, self.device

        def as_encoder(network: nn.Module) -> nn.Module:
            return optimize_for_inference(network, device, precision.encoder)

        own = networks.StyleModel.of(self.model.file)
        self.style_encoder = as_encoder(own.encoder or networks.vgg_of(self.model.vgg))
        self.content_encoder = as_encoder(own.student) if own.student else self.style_encoder
        self.decoder = optimize_for_inference(own.decoder, device, self.precision.decoder)
        # CUDA's solvers load at first use, which fails if two threads get there together.
        torch.linalg.eigh(torch.eye(2, device=device))

    def room(self, *sides: int) -> int:
        """How many images of this size fit in a batch."""
        return max(1, self.budget.batch // math.prod(map(padded_side, sides)))

    @torch.no_grad()
    def describe(self, uint8: Tensor, visible: Tensor | None = None) -> ImageStats:
        """Styles, from (B, H, W, 3) bytes. Only places in the (H, W) mask `visible` count."""
        *_, sample, colours = self._encode_tiles(self.style_encoder, padded(uint8), visible)
        return ImageStats(self.method.describe(sample), Components.of(colours))

    @torch.inference_mode()
    def encode(self, uint8: Tensor, visible: Tensor | None = None) -> EncodedContent:
        """Contents, in the same form."""
        size, uint8 = (uint8.shape[1], uint8.shape[2]), padded(uint8)
        parts, features, pixels, sample, colours = self._encode_tiles(
            self.content_encoder, uint8, visible
        )
        whole = ImageStats(self.method.measure(sample), Components.of(colours))
        encoded = EncodedContent(uint8, size, parts, features, whole, None)
        if len(parts) > 1:
            return encoded
        return replace(encoded, content=self._content(pixels, features[0], whole))

    def _pixels(self, uint8: Tensor, tile: Tile) -> Tensor:
        part = upload(uint8[:, tile.rows.whole, tile.columns.whole], self.device)
        return networks.to_pixels(part, interleaved=self.card.standalone)

    def _features(self, encoder: nn.Module, pixels: Tensor) -> Tensor:
        features = encoder(pixels.to(self.precision.encoder)).float()
        self.on_progress(0)
        return features

    def _encode_tiles(
        self, encoder: nn.Module, uint8: Tensor, visible: Tensor | None
    ) -> tuple[list[Tile], list[Tensor], Tensor, Tensor, Tensor]:
        """The tiles, their features, the last one's pixels, and samples of features and colours."""
        stride, (batch, height, width, _) = self.card.stride, uint8.shape
        values = height * width // stride**2 * self.card.channels
        every = math.ceil(math.sqrt(values / MAX_SAMPLE_VALUES))
        if self.card.standalone:
            every = max(1, round(math.sqrt(values / STANDALONE_SAMPLE_VALUES)))
        counted = None if visible is None else _counted(visible, stride, every)
        parts = tiles(height, width, self.budget.tile // batch, self.card.reach)
        kept, samples = [], []
        for tile in parts:
            pixels = self._pixels(uint8, tile)
            features = self._features(encoder, pixels)
            if len(parts) == 1 or 4 * batch * values <= MAX_KEPT_FEATURE_BYTES:
                kept.append(features)
            rows, columns = (axis.core_within(stride, every) for axis in tile)
            both = [
                maps[..., rows, columns].flatten(2).mT
                for maps in (features, pixels[..., ::stride, ::stride])
            ]
            if counted is not None:
                inside = counted[tile.rows.low // stride :, tile.columns.low // stride :]
                both = [sample[:, inside[rows, columns].flatten()] for sample in both]
            samples.append(both)
        sample, colours = (
            (torch.cat(pieces, 1) if len(pieces) > 1 else pieces[0]).mT
            for pieces in zip(*samples, strict=True)
        )
        return parts, kept, pixels, sample, colours

    def _content(self, pixels: Tensor, features: Tensor, whole: ImageStats) -> Content:
        prepared = self.method.prepare(features, whole.features)
        return Content(pixels, features, prepared, whitened(pixels, whole.colours), {})

    def _tile(self, encoded: EncodedContent, index: int) -> Content:
        pixels = self._pixels(encoded.uint8, encoded.tiles[index])
        features = (
            encoded.features[index]
            if encoded.features
            else self._features(self.content_encoder, pixels)
        )
        return self._content(pixels, features, encoded.whole)

    @torch.inference_mode()
    def render(
        self,
        encoded: EncodedContent,
        styles: Sequence[ImageStats],
        points: Sequence[Point],
        coarse: bool = False,
        collage: Collage | None = None,
    ) -> Iterator[Rendered]:
        """Batches of pictures, one picture per point.

        One content meets every point, and those must share a variant. Several contents meet one
        point each. A cascade's `coarse` levels are never drafts, so a draft has the same shapes.
        """
        (height, width), draft = encoded.size, self.config.quality == "draft" and not coarse
        if encoded.content:
            for uint8, finite in self._decode(encoded.content, styles, points, draft, collage):
                yield Rendered(uint8[:, :height, :width], finite)
            return
        at_once = max(len(encoded.uint8), MAX_TILED_PIXELS_AT_ONCE // (height * width), 1)
        for first in range(0, len(points), at_once):
            some, sound = points[first : first + at_once], list[Tensor]()
            whole = torch.empty(
                len(some), *encoded.uint8.shape[1:], dtype=torch.uint8, device=self.device
            )
            for index, (rows, columns) in enumerate(encoded.tiles):
                under = collage and collage.within(rows.whole, columns.whole)
                batches = list(self._decode(self._tile(encoded, index), styles, some, draft, under))
                tile = torch.cat([batch.uint8 for batch in batches])
                whole[:, rows.core, columns.core] = tile[
                    :, rows.core_within(), columns.core_within()
                ]
                sound += (batch.finite for batch in batches)
            yield Rendered(whole[:, :height, :width], torch.stack(sound).all())

    def _decode(
        self,
        content: Content,
        styles: Sequence[ImageStats],
        points: Sequence[Point],
        draft: bool,
        collage: Collage | None,
    ) -> Iterator[Rendered]:
        contents, _, height, width = content.photo.shape
        bands, strengths = self._strengths(points)
        variants = [point.variant for point in points[:contents]]
        variation = (
            Variation.of(variants, self.card.channels, self.device) if any(variants) else None
        )
        if (
            variation and points[0].abstraction and not collage
        ):  # a cascade has turned its palette already
            variation = variation._replace(angle=0 * variation.angle)
        terms = Terms.of(self.method, content, styles, bands, variation)
        # At alpha 1 the content's own term has no weight.
        faded = any(point.alpha < 1 for point in points)
        parts = [Part(content.features.relu()), *terms.parts] if faded else terms.parts
        # The first layer is run on each term if that is cheaper than on each point's sum.
        entry = self.decoder.entry_matrix
        shared = entry is not None or (contents == 1 and len(points) >= len(parts))
        maps = [part.features(entry) for part in parts]
        maps = list(map(self._enter, maps)) if shared and entry is None else maps
        at_once = max(contents, self.room(height, width))
        for first in range(0, len(points), at_once):
            some = slice(first, first + at_once)
            at = Strengths(*(values[some] for values in strengths))
            weights, guide = terms.weighed(at, keep_contrast=self.card.standalone)
            summed = weighted_sum(maps, weights[:, -len(maps) :])
            guide = guide._replace(alpha=guide.alpha if faded else None, collage=collage)
            if all(max(self.for_every_band(point).beta[1:]) == 1 for point in points[some]):
                guide = guide._replace(brushwork=None)
            pixels = self.decoder.finish(
                summed if shared else self.decoder.enter(summed), guide, draft
            )
            if any(amounts := [point.keep_colour for point in points[some]]):
                amount = upload(torch.tensor(amounts), self.device)[:, None, None, None]
                pixels = with_colours_of(content.photo, pixels.clamp(0, 1), amount)
            yield Rendered(networks.to_uint8(pixels), pixels.sum().isfinite())
            self.on_progress(0)

    def for_every_band(self, point: Point) -> Point:
        """Components in no named band keep beta 1, and are mixed as the mean is."""
        gaps = len(self.bands) + 1 - len(point.beta)
        mixes = tuple((*mix, *[mix[0]] * gaps) for mix in point.mix)
        return point._replace(beta=(*point.beta, *[1.0] * gaps), mix=mixes)

    def _strengths(self, points: Sequence[Point]) -> tuple[Sequence[Band], Strengths]:
        """Where every point treats all bands alike, they are one term."""
        points = [self.for_every_band(point) for point in points]
        alike = all(len(set(row[1:])) == 1 for p in points for row in (p.beta, *p.mix))
        alpha, abstraction, beta, mix = (
            upload(torch.tensor([getattr(point, name) for point in points]).float(), self.device)
            for name in Strengths._fields
        )
        if alike:
            return WHOLE, Strengths(alpha, abstraction, beta[..., :2], mix[..., :2])
        return self.bands, Strengths(alpha, abstraction, beta, mix)

    def _enter(self, features: Tensor) -> Tensor:
        if features.shape[2] > 1:
            return self.decoder.enter(features).float()
        # A mean is the same everywhere, and so is its result.
        return self.decoder.enter(features.expand(-1, -1, 2, 2))[..., :1, :1].float()


def _counted(visible: Tensor, stride: int, every: int) -> Tensor | None:
    """The visible places of the feature map. With too few to tell anything, all count."""
    counted = padded(visible[None, :, :, None])[0, ::stride, ::stride, 0]
    return counted if counted[::every, ::every].sum() >= 4 else None
