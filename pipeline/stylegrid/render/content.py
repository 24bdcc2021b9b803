"""Contents on their way to their pictures, by a single pass or by the painter."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from stylegrid.config.axes import Point
from stylegrid.io.images import Resize
from stylegrid.render import scaling
from stylegrid.render.batch import Batch, Photos
from stylegrid.render.devices import Rendered
from stylegrid.render.painter import fade, paint
from stylegrid.render.refining import refined_size
from stylegrid.render.renderer import EncodedContent, Renderer
from stylegrid.render.styles import Style, for_each_style
from styleops.linalg import upload
from styleops.painting.look import LOOK
from styleops.painting.subject import searched_size

MAX_KEPT_PIXELS = 2**25
# A single pass has its preview's look up to this short side and this many pixels.
MAX_PREVIEW_SIDE, MAX_PREVIEW_PIXELS = 512, 1_500_000


def room(renderer: Renderer, point: Point, height: int, width: int) -> int:
    """How many pictures of this size and kind fit in a batch."""
    if renderer.config.is_single_pass(point):
        return renderer.room(height, width)
    if renderer.config.quality == "best":
        # Its gradients take twice the memory, and a large picture is optimised a tile at a time.
        sizes = (refined_size(height, width), (LOOK.best.tile,) * 2)
        return max(1, min(renderer.room(height, width), *(renderer.room(*x) // 2 for x in sizes)))
    # A thumbnail counts as a whole picture, since it is enlarged to be searched.
    return min(renderer.room(height, width), renderer.room(*searched_size(height, width)))


@torch.no_grad()
def render_each(
    renderer: Renderer, uint8: Tensor, blends: Sequence[Sequence[Style]], points: Sequence[Point]
) -> Iterator[Rendered]:
    """(B, H, W, 3) contents, each with a blend of its own and one point."""
    done = 0
    for single, alike in _by_kind(renderer, points):
        for some in _in_batches(renderer, alike, uint8):
            contents, styles = uint8[done : done + len(some)], blends[done : done + len(some)]
            if single:
                stats = for_each_style(styles, [point.stroke for point in some], Style.stats)
                yield from renderer.render(renderer.encode(contents), stats, some)
            else:
                photos = Photos.of(renderer, contents)
                paintings = [point.painting for point in some]
                painted, finite = paint(Batch.of(renderer, photos, styles, paintings))
                yield Rendered(fade(photos.uint8, painted, some, renderer), finite)
            done += len(some)


def _by_kind(renderer: Renderer, points: Sequence[Point]) -> Iterator[tuple[bool, list[Point]]]:
    """Runs of points with a collage or without, and whether they are single passes."""
    for _, run in itertools.groupby(points, lambda point: bool(point.abstraction)):
        alike = list(run)
        yield renderer.config.is_single_pass(alike[0]), alike


def _in_batches(renderer: Renderer, points: list[Point], uint8: Tensor) -> Iterator[list[Point]]:
    at_once = room(renderer, points[0], *uint8.shape[1:3])
    return (points[first : first + at_once] for first in range(0, len(points), at_once))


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
        self._photos: Photos | None = None

    @torch.no_grad()
    def render(
        self, styles: Sequence[Style], points: Sequence[Point], start: Tensor | None = None
    ) -> Iterator[Rendered]:
        """Batches of pictures, one picture per point. `start` is a stored picture to follow."""
        start = start if start is None else upload(start, self.renderer.device)
        for single, alike in _by_kind(self.renderer, points):
            if not single:
                yield from self._paint(styles, alike, start)
            elif self.preview_size or start is not None:
                yield from (self._like_preview(styles, point, start) for point in alike)
            else:
                yield from self._single_passes(styles, alike)

    def _single_passes(self, styles: Sequence[Style], points: list[Point]) -> Iterator[Rendered]:
        for (stroke, _), some in itertools.groupby(points, lambda p: (p.stroke, p.variant)):
            stats = [style.stats(stroke) for style in styles]
            self._encoded = self._encoded or self.renderer.encode(self.uint8, self.visible)
            yield from self.renderer.render(self._encoded, stats, list(some))

    def _preview(self, side: int, styles: Sequence[Style], point: Point) -> Rendered:
        size = Resize(side).size(*self.uint8.shape[1:3])
        visible = None if self.visible is None else scaling.resize_mask(self.visible, size)
        small = ContentRenderer(self.renderer, scaling.resize(self.uint8, size), visible)
        return next(small.render(styles, [point]))

    def _like_preview(
        self, styles: Sequence[Style], point: Point, start: Tensor | None
    ) -> Rendered:
        """A single pass that only adds detail to a smaller one."""
        (uint8, finite), (height, width) = (
            next(self._single_passes(styles, [point])),
            self.uint8.shape[1:3],
        )
        if start is None:
            largest = int(min(height, width) * (MAX_PREVIEW_PIXELS / (height * width)) ** 0.5)
            side = min(self.preview_size or 1, MAX_PREVIEW_SIDE, largest) or 1
            start, sound = self._preview(side, styles, point)
            finite = finite & sound
        start = scaling.resize(start, min(start.shape[1:3], uint8.shape[1:3]))
        return Rendered(scaling.with_low_frequencies_of(start, uint8), finite)

    def _paint(
        self, styles: Sequence[Style], points: list[Point], start: Tensor | None
    ) -> Iterator[Rendered]:
        """Points that differ only in alpha and keep_colour share one painting."""
        renderer, kept = self.renderer, dict[Point, Rendered]()
        photos = self._photos = self._photos or Photos.of(renderer, self.uint8, self.visible)
        for some in _in_batches(renderer, points, self.uint8):
            if len(kept) * self.uint8[..., 0].numel() > MAX_KEPT_PIXELS:
                kept.clear()
            if new := list(dict.fromkeys(p.painting for p in some if p.painting not in kept)):
                batch = Batch.of(renderer, photos, [styles] * len(new), new)
                uint8, finite = paint(batch, None if start is None else (start, some[0]))
                kept |= {point: Rendered(uint8[n], finite) for n, point in enumerate(new)}
            paintings, flags = map(torch.stack, zip(*(kept[p.painting] for p in some), strict=True))
            yield Rendered(fade(photos.uint8, paintings, some, renderer), flags.all())
