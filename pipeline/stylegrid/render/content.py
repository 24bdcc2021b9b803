"""One content on its way to its pictures, by whichever path each point needs."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render import refining
from stylegrid.render.cascade import CascadePainter
from stylegrid.render.collage import CollagePainter
from stylegrid.render.devices import Rendered
from stylegrid.render.painter import Painter
from stylegrid.render.renderer import EncodedContent, Renderer
from stylegrid.render.styles import Style
from styleops.colour import with_colours_of
from styleops.terms import joined

MAX_KEPT_PIXELS = 2**25
PIXELS_AT_ONCE = 2**21


def is_single_pass(renderer: Renderer, point: Point) -> bool:
    return not (point.abstraction or renderer.config.quality == "best")


def render_each(
    renderer: Renderer, uint8: Tensor, blends: Sequence[Sequence[Style]], points: Sequence[Point]
) -> Iterator[Rendered]:
    """(B, H, W, 3) contents, each with a blend of its own and one point."""
    at_once = renderer.room(*uint8.shape[1:3])
    for first in range(0, len(uint8), at_once):
        part = slice(first, first + at_once)
        contents, styles, some = uint8[part], blends[part], points[part]
        if all(is_single_pass(renderer, point) for point in some):
            stats = [
                joined([style.stats(point.stroke) for style, point in zip(each, some, strict=True)])
                for each in zip(*styles, strict=True)
            ]
            yield from renderer.render(renderer.encode(contents), stats, some)
        else:
            for content, blend, point in zip(contents.split(1), styles, some, strict=True):
                yield from ContentRenderer(renderer, content).render(blend, [point])


class ContentRenderer:
    """Takes (1, H, W, 3) bytes. Only places in the (H, W) mask `visible` count in statistics."""

    def __init__(
        self,
        renderer: Renderer,
        uint8: Tensor,
        visible: Tensor | None = None,
        preview_size: int | None = None,
    ) -> None:
        self.renderer, self.uint8, self.visible = renderer, uint8, visible
        self.preview_size = (
            preview_size if (preview_size or 2**31) < min(uint8.shape[1:3]) else None
        )
        self._encoded: EncodedContent | None = None
        self._painter: Painter | None = None

    @torch.no_grad()
    def render(self, styles: Sequence[Style], points: Sequence[Point]) -> Iterator[Rendered]:
        """Batches of pictures, one picture per point."""
        paintings: dict[Point, Rendered] = {}

        def shared(point: Point) -> tuple[bool, float, int]:
            single = is_single_pass(self.renderer, point) and not self.preview_size
            return single, point.stroke, point.variant

        for (single, stroke, _), some in itertools.groupby(points, shared):
            if single:
                stats = [style.stats(stroke) for style in styles]
                self._encoded = self._encoded or self.renderer.encode(self.uint8, self.visible)
                yield from self.renderer.render(self._encoded, stats, list(some))
                continue
            kind = CollagePainter if self.renderer.card.collage else CascadePainter
            self._painter = self._painter or kind(
                self.renderer, self.uint8, self.visible, self.preview_size
            )
            for point in some:
                # At abstraction 0, alpha mixes the features, as it does in a single pass.
                whole = point.abstraction or self.renderer.config.quality == "best"
                key = point.painting if whole else point
                if key not in paintings:
                    if len(paintings) * self.uint8[..., 0].numel() > MAX_KEPT_PIXELS:
                        paintings.clear()
                    paintings[key] = self._painting(self._painter, styles, key)
                uint8, finite = paintings[key]
                yield Rendered(
                    uint8 if key == point else _faded(self._painter, uint8, point), finite
                )

    def _painting(self, painter: Painter, styles: Sequence[Style], point: Point) -> Rendered:
        best = self.renderer.config.quality == "best"
        picture = painter.paint(styles, point)
        uint8 = networks.to_uint8(
            refining.refined(painter, picture, styles, point) if best else picture
        )
        sides = painter.larger_sides(painter.working_side)
        for side in sides if point.abstraction or best else sides[-1:]:
            # Above the working size, `best` adds detail as a cascade does.
            at = point._replace(abstraction=point.abstraction or 0.01) if best else point
            uint8 = painter.enlarge(uint8, side, styles, at)
            if best and side == sides[0]:
                uint8 = refining.sharpened(painter, uint8, styles, point)
        return Rendered(uint8, painter.finite())


def _faded(painter: Painter, painting: Tensor, point: Point) -> Tensor:
    """The painting laid over the photo by alpha, with the photo's colours by keep_colour."""
    rows, strips = max(1, PIXELS_AT_ONCE // painting.shape[2]), []
    for photo, paint in zip(painter.uint8.split(rows, 1), painting.split(rows, 1), strict=True):
        mixed = photo.float().lerp_(paint.float(), point.alpha)
        if point.keep_colour:
            own, painted = (image.permute(0, 3, 1, 2) for image in (photo.float(), mixed))
            mixed = (
                with_colours_of(own, painted, point.keep_colour).permute(0, 2, 3, 1).clamp_(0, 255)
            )
        strips.append(mixed.round_().to(torch.uint8))
    return torch.cat(strips, 1)
