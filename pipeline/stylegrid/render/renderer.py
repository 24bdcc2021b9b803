"""One pass from pixels to pixels: encode, transform, decode.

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
from stylegrid.render.cache import Cache
from stylegrid.render.devices import Budget, Precision, Rendered
from stylegrid.render.tiles import Tile, pad, padded_side, tiles
from styleops.kernels.optimize import optimize_for_inference
from styleops.linalg import Components, upload
from styleops.networks.finisher import Finisher
from styleops.networks.guide import Guide
from styleops.painting.guidance import Content, ImageStats, Terms
from styleops.painting.variants import Variation
from styleops.pixels import whiten, with_colours_of
from styleops.transforms.cwft import Band
from styleops.transforms.methods import METHODS, WHOLE
from styleops.transforms.terms import Part, Strengths, weighted_sum

MAX_KEPT_FEATURE_BYTES = 800 * 2**20
MAX_TILED_PIXELS_AT_ONCE = 128 * 2**20


@dataclass(frozen=True)
class EncodedContent:
    """Contents of one size."""

    uint8: Tensor  # (B, H, W, 3), padded to the networks' stride
    size: tuple[int, int]
    tiles: list[Tile]
    features: list[list[Tensor]]  # by tile and level, or none if they would not fit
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
        self.bands = tuple(Band(*span) for span in spans)
        self.cache = Cache()  # of what is known of styles
        # Called often, with the share that is done of a picture that takes long, or else with 0.
        self.on_progress: Callable[[float], None] = lambda share: None
        self.model = model
        self.load(Precision.fastest(config.quality, device))

    def load(self, precision: Precision) -> None:
        """Build the networks."""
        self.precision, device, model = precision, self.device, self.model

        def as_encoder(network: nn.Module) -> nn.Module:
            return optimize_for_inference(network, device, precision.encoder)

        own = networks.StyleModel.of(model.file)
        self.style_encoder = as_encoder(
            own.encoder or networks.vgg_of(model.vgg, self.card.skip_layers)
        )
        self.content_encoder = as_encoder(own.student) if own.student else self.style_encoder
        self.decoder = optimize_for_inference(own.decoder, device, precision.decoder)
        # CUDA's solvers load at first use, which fails if two threads get there together.
        torch.linalg.eigh(torch.eye(2, device=device))

    @property
    def finisher(self) -> Finisher:
        return networks.frozen(networks.finisher, self.device, self.precision.decoder)

    def room(self, *sides: int) -> int:
        """How many images of this size fit in a batch."""
        return max(1, self.budget.batch // math.prod(map(padded_side, sides)))

    @torch.no_grad()
    def describe(self, uint8: Tensor, visible: Tensor | None = None) -> ImageStats:
        """Styles, from (B, H, W, 3) bytes. Only places in the (H, W) mask `visible` count."""
        *_, (colours, *samples) = self._encode_tiles(self.style_encoder, pad(uint8), visible)
        return ImageStats(tuple(map(self.method.describe, samples)), Components.of(colours))

    @torch.inference_mode()
    def encode(
        self, uint8: Tensor, visible: Tensor | None = None, whole: bool = False
    ) -> EncodedContent:
        """Contents, in the same form. With `whole`, they are one tile whatever their size."""
        size, uint8 = (uint8.shape[1], uint8.shape[2]), pad(uint8)
        parts, features, pixels, (colours, *samples) = self._encode_tiles(
            self.content_encoder, uint8, visible, whole
        )
        stats = ImageStats(tuple(map(self.method.measure, samples)), Components.of(colours))
        encoded = EncodedContent(uint8, size, parts, features, stats, None)
        if len(parts) > 1:
            return encoded
        return replace(encoded, content=self._content(pixels, features[0], stats))

    def _pixels(self, uint8: Tensor, tile: Tile) -> Tensor:
        part = upload(tile.cut(uint8), self.device)
        return networks.to_pixels(part, interleaved=True)

    def _features(self, encoder: nn.Module, pixels: Tensor) -> list[Tensor]:
        levels = [maps.float() for maps in encoder(pixels.to(self.precision.encoder))]
        self.on_progress(0)
        return levels

    def _encode_tiles(
        self, encoder: nn.Module, uint8: Tensor, visible: Tensor | None, whole: bool = False
    ) -> tuple[list[Tile], list[list[Tensor]], Tensor, list[Tensor]]:
        """The tiles, their features, the last one's pixels, and samples of colours and features."""
        stride, (batch, height, width, _) = self.card.stride, uint8.shape
        every = self.card.sampling_step(height * width)
        counted = None if visible is None else _counted(visible, stride * every)
        most = height * width if whole else self.budget.tile // batch
        parts = tiles(height, width, most, self.card.reach)
        kept, samples = [], []
        for tile in parts:
            pixels = self._pixels(uint8, tile)
            levels = self._features(encoder, pixels)
            tile_bytes = sum(maps.nbytes for maps in levels)
            if len(parts) == 1 or len(parts) * tile_bytes <= MAX_KEPT_FEATURE_BYTES:
                kept.append(levels)
            scales = [stride, *(pixels.shape[2] // maps.shape[2] for maps in levels)]
            each = zip((pixels[..., ::stride, ::stride], *levels), scales, strict=True)
            samples.append([_sample(maps, tile, scale, every, counted) for maps, scale in each])
        joined = [
            (torch.cat(pieces, 1) if len(pieces) > 1 else pieces[0]).mT
            for pieces in zip(*samples, strict=True)
        ]
        return parts, kept, pixels, joined

    def _content(self, pixels: Tensor, levels: list[Tensor], whole: ImageStats) -> Content:
        prepared = list(map(self.method.prepare, levels, whole.levels))
        return Content(pixels, levels, prepared, whiten(pixels, whole.colours), {})

    def _tile(self, encoded: EncodedContent, index: int) -> Content:
        pixels = self._pixels(encoded.uint8, encoded.tiles[index])
        levels = (
            encoded.features[index]
            if encoded.features
            else self._features(self.content_encoder, pixels)
        )
        return self._content(pixels, levels, encoded.whole)

    @torch.inference_mode()
    def render(
        self, encoded: EncodedContent, styles: Sequence[ImageStats], points: Sequence[Point]
    ) -> Iterator[Rendered]:
        """Batches of pictures, one picture per point.

        One content meets every point, and those must share a variant. Several contents meet one
        point each.
        """
        height, width = encoded.size
        if encoded.content:
            for uint8, finite in self._render_tile(encoded.content, styles, points):
                yield Rendered(uint8[:, :height, :width], finite)
            return
        at_once = max(len(encoded.uint8), MAX_TILED_PIXELS_AT_ONCE // (height * width), 1)
        for first in range(0, len(points), at_once):
            some, sound = points[first : first + at_once], list[Tensor]()
            whole = torch.empty(
                len(some), *encoded.uint8.shape[1:], dtype=torch.uint8, device=self.device
            )
            for index, tile in enumerate(encoded.tiles):
                batches = list(self._render_tile(self._tile(encoded, index), styles, some))
                tile.paste(torch.cat([batch.uint8 for batch in batches]), whole)
                sound += (batch.finite for batch in batches)
            yield Rendered(whole[:, :height, :width], torch.stack(sound).all())

    def _render_tile(
        self, content: Content, styles: Sequence[ImageStats], points: Sequence[Point]
    ) -> Iterator[Rendered]:
        at_once = max(len(content.photo), self.room(*content.photo.shape[2:]))
        for some, entered, guide in self.transform(content, styles, points, at_once):
            pixels = self.decode(entered, guide)
            if any(amounts := [point.keep_colour for point in some]):
                pixels = with_colours_of(content.photo, pixels.clamp(0, 1), self.column(amounts))
            yield Rendered(networks.to_uint8(pixels), pixels.sum().isfinite())

    def transform(
        self, content: Content, styles: Sequence[ImageStats], points: Sequence[Point], at_once: int
    ) -> Iterator[tuple[Sequence[Point], list[Tensor], Guide]]:
        """Batches of points, with their features after the decoder's first layer, and a guide."""
        bands, strengths = self.strengths(points)
        variants = [point.variant for point in points]
        variants = variants[:1] if len(set(variants)) == 1 else variants
        variation = (
            Variation.of(variants, self.card.channels, self.device) if any(variants) else None
        )
        terms = Terms.of(self.method, content, styles, bands, variation)
        # At alpha 1 the content's own term has no weight.
        faded, entry = any(point.alpha < 1 for point in points), self.decoder.entry_matrix
        levels = [
            [part.features(entry) for part in [*([Part(own.relu())] if faded else []), *parts]]
            for own, parts in zip(content.features, terms.parts, strict=True)
        ]
        # The first layer is run on each term if that is cheaper than on each point's sum.
        entered = entry is not None or len(points) >= len(levels[0]) * len(levels[0][-1])
        if entered and entry is None:
            levels = [[self._enter(x, level) for x in maps] for level, maps in enumerate(levels)]
        for first in range(0, len(points), at_once):
            some = slice(first, first + at_once)
            at = Strengths(*(values[some] for values in strengths))
            weights, guide = terms.weigh(at, self.decoder.keeps_contrast)
            sums = [weighted_sum(maps, weights[:, -len(maps) :]) for maps in levels]
            if not faded:
                guide = guide._replace(alpha=None)
            if all(max(self.for_every_band(point).beta[1:]) == 1 for point in points[some]):
                guide = guide._replace(brushwork=None)
            if not entered:
                sums = [self.decoder.enter(maps, level) for level, maps in enumerate(sums)]
            yield points[some], sums, guide

    def decode(self, entered: Sequence[Tensor], guide: Guide) -> Tensor:
        pixels = self.decoder.finish(entered, guide, self.config.quality == "draft")
        self.on_progress(0)
        return pixels

    def for_every_band(self, point: Point) -> Point:
        """Components in no named band keep beta 1, and are mixed as the mean is."""
        gaps = len(self.bands) + 1 - len(point.beta)
        mixes = tuple((*mix, *[mix[0]] * gaps) for mix in point.mix)
        return point._replace(beta=(*point.beta, *[1.0] * gaps), mix=mixes)

    def strengths(self, points: Sequence[Point]) -> tuple[Sequence[Band], Strengths]:
        """Where every point treats all bands alike, they are one term."""
        points = [self.for_every_band(point) for point in points]
        alike = all(len(set(row[1:])) == 1 for p in points for row in (p.beta, *p.mix))
        alpha, beta, mix = (
            upload(torch.tensor([getattr(point, name) for point in points]).float(), self.device)
            for name in Strengths._fields
        )
        if alike:
            return WHOLE, Strengths(alpha, beta[..., :2], mix[..., :2])
        return self.bands, Strengths(alpha, beta, mix)

    def column(self, values: Sequence[float]) -> Tensor:
        """(P, 1, 1, 1), on the device."""
        return upload(torch.tensor(values, dtype=torch.float32).view(-1, 1, 1, 1), self.device)

    def _enter(self, features: Tensor, level: int) -> Tensor:
        if features.shape[2] > 1:
            return self.decoder.enter(features, level).float()
        # A mean is the same everywhere, and so is its result.
        return self.decoder.enter(features.expand(-1, -1, 2, 2), level)[..., :1, :1].float()


def _counted(visible: Tensor, step: int) -> Tensor | None:
    """The padded mask. With too few places to tell anything, all count."""
    counted = pad(visible[None, :, :, None])[0, ..., 0]
    return counted if counted[::step, ::step].sum() >= 4 else None


def _sample(maps: Tensor, tile: Tile, stride: int, every: int, counted: Tensor | None) -> Tensor:
    """(B, N, C), from the core of a tile's maps of this stride."""
    rows, columns = (axis.core_within(stride, every) for axis in tile)
    sample = maps[..., rows, columns].flatten(2).mT
    if counted is None:
        return sample
    inside = counted[tile.rows.low :: stride, tile.columns.low :: stride]
    return sample[:, inside[rows, columns].flatten()]
