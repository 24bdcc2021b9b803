"""The tuned path from pixels to pixels. It knows nothing of files or Ray.

A content is encoded once and a style described once. The decoder's first layer runs once per
term of a pair, and each grid point is a weighted sum of those results.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stylegrid.config.grid import Point, Span
from stylegrid.models import networks
from stylegrid.models.files import Model
from stylegrid.render.devices import Budget, Precision, downloads, upload
from stylegrid.render.tiles import ALIGNMENT, Tile, tiles
from styleops.colour import with_colours_of
from styleops.cwft import Band
from styleops.encoder import Vgg
from styleops.layers import optimize_for_inference
from styleops.methods import METHODS
from styleops.statistics import Components
from styleops.terms import WHOLE, Content, ImageStats, Terms, term_weights, weighted_sum

LEAST_SIDE = 32
# Past this many values, an image's statistics come from an even sample of its positions.
MAX_SAMPLE_VALUES = 2**25
MAX_KEPT_FEATURE_BYTES = 800 * 2**20
MAX_CANVAS_PIXELS = 128 * 2**20
# Further than any output pixel can see, in strides of the transform's layer.
HALO_STRIDES = 14


@dataclass(frozen=True)
class EncodedContent:
    """Encoded contents of one size."""

    uint8: Tensor  # (B, H, W, 3) bytes, padded to the networks' stride
    size: tuple[int, int]
    tiles: list[Tile]
    features: list[Tensor]  # by tile, or none if they would not fit
    whole: ImageStats
    content: Content | None  # prepared once, if there is only one tile


class Renderer:
    def __init__(
        self,
        model: Model,
        method: str,
        spans: Sequence[Span],
        device: torch.device,
        precision: Precision,
        gpu_share: float = 1.0,
    ) -> None:
        self.card, self.method = model.decoder.card, METHODS[method]
        self.device, self.precision = device, precision
        self.budget = Budget.of(device, gpu_share)
        self.bands = [Band(*span) for span in spans]
        self.on_progress: Callable[[], None] = lambda: None
        model = networks.StyleModel.of(model.decoder)
        self.vgg = optimize_for_inference(networks.vgg(model.encoder), device, precision.encoder)
        self.encoder = (
            optimize_for_inference(model.student, device, precision.encoder)
            if model.student
            else self.vgg
        )
        self.decoder = optimize_for_inference(model.decoder, device, precision.decoder)
        # CUDA's solvers load at first use, which fails if two threads get there together.
        torch.linalg.eigh(torch.eye(2, device=device))

    def room(self, *sides: int) -> int:
        """How many images of this size fit in a batch."""
        return max(1, self.budget.batch // math.prod(map(_padded_side, sides)))

    @torch.no_grad()
    def describe(self, uint8: Tensor, visible: Tensor | None = None) -> ImageStats:
        """Styles, from (B, H, W, 3) bytes. Only places in the (H, W) mask `visible` count."""
        uint8 = _padded(uint8)
        _, _, sample, colours = self._encode_tiles(self.vgg, uint8, visible)
        return ImageStats(self.method.describe(sample), Components.of(colours))

    @torch.no_grad()
    def encode(self, uint8: Tensor, visible: Tensor | None = None) -> EncodedContent:
        """Contents, in the same form."""
        size, uint8 = (uint8.shape[1], uint8.shape[2]), _padded(uint8)
        parts, features, sample, colours = self._encode_tiles(self.encoder, uint8, visible)
        whole = ImageStats(self.method.measure(sample), Components.of(colours))
        encoded = EncodedContent(uint8, size, parts, features, whole, None)
        return replace(encoded, content=self._content(encoded, 0)) if len(parts) == 1 else encoded

    def _pixels(self, uint8: Tensor, tile: Tile) -> Tensor:
        return networks.to_pixels(
            upload(uint8[:, tile.rows.whole, tile.columns.whole], self.device)
        )

    def _features(self, encoder: Vgg, pixels: Tensor) -> Tensor:
        encode = encoder.in_strips if pixels.is_cpu else encoder
        features = encode(pixels.to(self.precision.encoder)).float()
        self.on_progress()
        return features

    def _encode_tiles(
        self, encoder: Vgg, uint8: Tensor, visible: Tensor | None
    ) -> tuple[list[Tile], list[Tensor], Tensor, Tensor]:
        """The tiles, their features, and samples of the whole image's features and colours."""
        stride, (batch, height, width, _) = self.card.stride, uint8.shape
        values = height * width // stride**2 * self.card.channels
        every = math.ceil(math.sqrt(values / MAX_SAMPLE_VALUES))
        counted = None if visible is None else _counted(visible, stride, every)
        parts = tiles(height, width, self.budget.tile // batch, HALO_STRIDES * stride)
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
        return parts, kept, sample, colours

    def _content(self, encoded: EncodedContent, index: int) -> Content:
        pixels = self._pixels(encoded.uint8, encoded.tiles[index])
        features = (
            encoded.features[index] if encoded.features else self._features(self.encoder, pixels)
        )
        return Content.of(self.method, pixels, features, encoded.whole)

    @torch.no_grad()
    def render(
        self, encoded: EncodedContent, styles: Sequence[ImageStats], points: Sequence[Point]
    ) -> Iterator[Tensor]:
        """Batches of (P, H, W, 3) bytes in host memory, one picture per point.

        One content meets every point; several contents meet one point each.
        """
        height, width = encoded.size
        if encoded.content:
            for uint8 in _finished(self._paint(encoded.content, styles, points)):
                yield uint8[:, :height, :width]
            return
        at_once = max(len(encoded.uint8), MAX_CANVAS_PIXELS // (height * width), 1)
        for first in range(0, len(points), at_once):
            some = points[first : first + at_once]
            compositor = encoded.uint8.new_empty(len(some), *encoded.uint8.shape[1:])
            for index, (rows, columns) in enumerate(encoded.tiles):
                painted = torch.cat(
                    list(_finished(self._paint(self._content(encoded, index), styles, some)))
                )
                compositor[:, rows.core, columns.core] = painted[
                    :, rows.core_within(), columns.core_within()
                ]
            yield compositor[:, :height, :width]

    def _paint(
        self, content: Content, styles: Sequence[ImageStats], points: Sequence[Point]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of bytes on the device, each with whether its pixels were finite."""
        bands, weighed = self._bands_for(points)
        terms = Terms.of(self.method, content, styles, bands)
        table = [[p.alpha, p.keep_colour, *term_weights(p.alpha, p.beta, p.mix)] for p in weighed]
        numbers = upload(torch.tensor(table), self.device)
        contents, _, height, width = content.pixels.shape
        shared = contents == 1 and len(points) > 1 + len(styles) * len(bands)
        entered = list(map(self._enter, terms.features, terms.guides)) if shared else []
        at_once = max(contents, self.room(height, width))
        for first in range(0, len(points), at_once):
            rows = numbers[first : first + at_once]
            (alpha, keep_colour), weights = rows.T[:2, :, None, None, None], rows[:, 2:]
            guide = terms.guide(weights)
            if shared:
                pixels = self.decoder.finish(weighted_sum(entered, weights), guide, alpha)
            else:
                pixels = self.decoder(weighted_sum(terms.features, weights), guide, alpha)
            if any(point.keep_colour for point in points[first : first + at_once]):
                pixels = with_colours_of(content.pixels, pixels.clamp(0, 1), keep_colour)
            yield networks.to_uint8(pixels), pixels.sum().isfinite()
            self.on_progress()

    def _bands_for(self, points: Sequence[Point]) -> tuple[Sequence[Band], list[Point]]:
        """The bands that these points need, and the points with a beta and a mix for each."""
        # Components in no named band keep beta 1, and are mixed as the mean is.
        gaps = len(self.bands) + 1 - len(points[0].beta)
        rows = [
            [(*p.beta, *[1.0] * gaps), *((*mix, *[mix[0]] * gaps) for mix in p.mix)] for p in points
        ]
        alike = all(len(set(row[1:])) == 1 for point in rows for row in point)
        kept = slice(2 if alike else None)
        weighed = [
            point._replace(beta=beta[kept], mix=tuple(mix[kept] for mix in mixes))
            for point, (beta, *mixes) in zip(points, rows, strict=True)
        ]
        return WHOLE if alike else self.bands, weighed

    def _enter(self, features: Tensor, tint: Tensor) -> Tensor:
        if features.shape[2] > 1:
            return self.decoder.enter(features, tint).float()
        # A mean is the same everywhere, and so is its result.
        side = 2 * self.card.stride
        entered = self.decoder.enter(features.expand(-1, -1, 2, 2), tint.expand(-1, -1, side, side))
        return entered[..., :1, :1].float()


def _finished(batches: Iterator[tuple[Tensor, Tensor]]) -> Iterator[Tensor]:
    for uint8, finite in downloads(batches):
        if not finite:
            raise FloatingPointError("the model gave values that are not numbers")
        yield uint8


def _padded_side(length: int) -> int:
    return max(LEAST_SIDE, math.ceil(length / ALIGNMENT) * ALIGNMENT)


def _padded(uint8: Tensor) -> Tensor:
    """Mirrored at the right and the bottom, up to a size that the networks take."""
    for axis in (1, 2):
        length = uint8.shape[axis]
        wanted = _padded_side(length)
        if wanted > length:
            places = torch.arange(length, wanted) % (2 * length)
            margin = uint8.index_select(axis, torch.minimum(places, 2 * length - 1 - places))
            uint8 = torch.cat([uint8, margin], axis)
    return uint8


def _counted(visible: Tensor, stride: int, every: int) -> Tensor | None:
    """The visible places of the feature map. With too few to tell anything, all count."""
    counted = _padded(visible[None, :, :, None])[0, ::stride, ::stride, 0]
    return counted if counted[::every, ::every].sum() >= 4 else None
