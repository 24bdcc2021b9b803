"""What the painter is given: photos at their working size, and each picture's styles and point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from stylegrid.config.axes import MAX_STROKE, Point
from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style, for_each_style
from styleops.linalg import upload
from styleops.painting.brush import COMPONENTS, Brush, tilt
from styleops.painting.collage import working_size
from styleops.painting.finishing import Texture
from styleops.painting.guidance import Content, ImageStats
from styleops.painting.look import LOOK, Search
from styleops.painting.matching import Source
from styleops.painting.patches import Patches
from styleops.painting.subject import Subject, searched_size
from styleops.painting.variants import Variation
from styleops.pixels import neutral


def find_subject(uint8: Tensor, dtype: torch.dtype = torch.float32) -> Subject:
    """In (B, H, W, 3) bytes of any size."""
    small = scaling.resize(uint8, searched_size(*uint8.shape[1:3]))
    finder = networks.frozen(networks.subject_finder, uint8.device, dtype)
    return Subject.of(finder(networks.to_pixels(small, interleaved=True).to(dtype)))


class Photos(NamedTuple):
    """Contents of one size. None of this depends on a style."""

    uint8: Tensor  # (B, H, W, 3), at their own size
    visible: Tensor | None  # at the working size: the pixels that count in statistics
    content: Content  # at the working size
    subject: Subject

    @classmethod
    @torch.no_grad()
    def of(cls, renderer: Renderer, uint8: Tensor, visible: Tensor | None = None) -> "Photos":
        uint8 = upload(uint8, renderer.device)
        height, width = uint8.shape[1:3]
        share = max(LOOK.least_share, (min(height, width) / max(height, width)) ** 0.5)
        size = working_size(height, width, round(share * LOOK.working_side))
        if visible is not None:
            visible = scaling.resize_mask(visible, size)
        content = renderer.encode(scaling.resize(uint8, size), visible, whole=True).content
        assert content
        subject = find_subject(uint8, renderer.precision.decoder)
        return cls(
            uint8, None if visible is None else upload(visible, uint8.device), content, subject
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.uint8.shape[1], self.uint8.shape[2]

    @property
    def working_side(self) -> int:
        return min(self.content.photo.shape[2:])


@dataclass(frozen=True)
class Batch:
    """P pictures: of one photo, or each of its own. Every point is at alpha 1."""

    renderer: Renderer
    photos: Photos
    blends: Sequence[Sequence[Style]]
    points: Sequence[Point]
    brush: Brush
    strokes: Sequence[float]  # the scale of the paintings that patches are taken from

    @classmethod
    def of(
        cls,
        renderer: Renderer,
        photos: Photos,
        blends: Sequence[Sequence[Style]],
        points: Sequence[Point],
    ) -> "Batch":
        device, variants = renderer.device, [point.variant for point in points]
        betas = (renderer.for_every_band(point).beta[1:] for point in points)
        tilts = [tilt(renderer.bands, *both) for both in zip(betas, variants, strict=True)]
        abstractions, strokes = [], []
        for point, own in zip(points, tilts, strict=True):
            abstractions.append(
                min(1, point.abstraction * (1 + LOOK.bands.abstraction * max(0, own)))
            )
            strokes.append(min(MAX_STROKE, point.stroke * 2 ** (LOOK.bands.octaves * own)))
        brush = Brush(
            renderer.config.method,
            *renderer.strengths(points),
            renderer.column(abstractions),
            upload(torch.tensor(variants), device),
            Variation.of(variants, COMPONENTS, device) if any(variants) else None,
        )
        return cls(renderer, photos, blends, points, brush, strokes)

    @property
    def is_draft(self) -> bool:
        return self.renderer.config.quality == "draft"

    def stats(self) -> list[ImageStats]:
        side, strokes = self.photos.working_side, [point.stroke for point in self.points]
        return for_each_style(self.blends, strokes, lambda style, at: style.stats(at, side))

    def _patches(self, side: int, search: Search, halvings: int = 0) -> list[Patches]:
        def patches(style: Style, stroke: float) -> Patches:
            return style.patches(stroke, side, search, halvings)

        return for_each_style(self.blends, self.strokes, patches, Patches.stack)

    @cached_property
    def _finest(self) -> Source:
        """The collage's last level, whose components decide the gains of all."""
        paintings = self._patches(self.photos.working_side, LOOK.collage)
        gains = [self.brush.gains(one.keys.components, n) for n, one in enumerate(paintings)]
        return Source(paintings, gains, self.brush, LOOK.collage)

    def source(self, side: int, search: Search, halvings: int = 0, depth: float = 1.0) -> Source:
        paintings = self._patches(side, search, halvings)
        return self._finest._replace(paintings=paintings, search=search, depth=depth)

    def collage_sources(self) -> tuple[Source, Source]:
        return self.source(self.photos.working_side, LOOK.collage, 1, 0.25), self._finest

    def texture(self, side: int) -> Texture:
        """What the finisher is to give each picture."""
        each = for_each_style(self.blends, self.strokes, lambda style, at: style.texture(at, side))
        return Texture.blend(each, self.brush.shares(1.0))

    def palette(self) -> Tensor:
        """(P, 3, M) colours, in which each style of a blend has its share."""
        colours, *others = for_each_style(
            self.blends, self.strokes, lambda style, _: style.palette()
        )
        _, beta, mix = self.brush.strengths
        places = torch.arange(colours.shape[2], device=colours.device) / colours.shape[2]
        for index, other in enumerate(others, 1):
            colours = torch.where(places < mix[:, :index, :1].sum(1, keepdim=True), colours, other)
        offset = colours.mean(2, keepdim=True) - neutral(colours).view(3, 1)
        return colours + (beta[:, :1, None] - 1) * offset
