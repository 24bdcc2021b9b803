"""Stylizing in this process, without Ray or files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from stylegrid.config import load as specs
from stylegrid.config.fields import locate
from stylegrid.config.grid import Grid, Point
from stylegrid.config.stylize import Quality, RenderConfig
from stylegrid.errors import BadInput, Refused
from stylegrid.io import images
from stylegrid.models import files as models
from stylegrid.models import networks
from stylegrid.plan.plan import decoder_for, spans_for
from stylegrid.render import compositing
from stylegrid.render.devices import Precision
from stylegrid.render.renderer import Renderer
from stylegrid_manifests import storage
from styleops.terms import ImageStats

Source = Image.Image | str | os.PathLike[str]

MAX_STYLES_KEPT = 2048


def load_image(
    source: Source, resize: images.Resize, max_pixels: int = compositing.MAX_CONTENT_PIXELS
) -> Image.Image:
    if isinstance(source, Image.Image):
        try:
            return images.framed(source, resize, max_pixels).image
        except ValueError as error:
            raise BadInput("image", str(error)) from None
    uri = locate(os.fspath(source), os.getcwd())
    return images.decode(uri, storage.read(uri), resize, max_pixels).image


class Style:
    """A style image, described once however often it is used. `Stylizer.style` makes one."""

    def __init__(self, source: Source, renderer: Renderer, style_size: int | None) -> None:
        self.source, self._renderer, self._size = source, renderer, style_size
        self._statistics: dict[float, ImageStats] = {}

    def stats(self, stroke: float = 1.0) -> ImageStats:
        if stroke not in self._statistics:
            resize = compositing.style_resize(self._size, stroke)
            image = load_image(self.source, resize, compositing.MAX_STYLE_PIXELS)
            self._statistics[stroke] = compositing.describe(self._renderer, image)
        return self._statistics[stroke]


Styles = Source | Style | Sequence[Source | Style]


class Stylizer:
    """A loaded model. The arguments mean what the spec's keys of the same names do."""

    def __init__(
        self,
        method: models.MethodName = "cwft",
        *,
        quality: Quality = "full",
        bands: Mapping[str, Any] | None = None,
        style_size: int | None = None,
        model: str | os.PathLike[str] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        files = {"model": model and os.fspath(model), "encoder": encoder and os.fspath(encoder)}
        settings = {
            "method": method,
            "quality": quality,
            "bands": bands,
            "style_size": style_size,
            **files,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        self.config = config = specs.validated(RenderConfig, given, os.getcwd(), "Stylizer")
        decoder, place = decoder_for(config), torch.device(device or networks.default_device())
        self.renderer = Renderer(
            models.with_encoder(decoder, config.encoder),
            method,
            spans_for(config, decoder),
            place,
            Precision.fastest(quality, place),
        )

    def style(self, source: Source) -> Style:
        """Keep the result to spare describing the style for every picture."""
        return Style(source, self.renderer, self.config.style_size)

    def stylize(self, content: Source, style: Styles, **options: Any) -> Image.Image:
        """One picture. Takes the options of `sweep`, with one value for each axis."""
        pictures = self.sweep(content, style, **options)
        _, picture = next(pictures)
        if next(pictures, None):
            raise Refused("stylize: takes one value for each axis. Use sweep for several.")
        return picture

    def sweep(
        self,
        content: Source,
        style: Styles,
        *,
        size: int | None = None,
        preview_size: int | None = None,
        mask: Source | None = None,
        outside: Source | Style | None = None,
        **grid: Any,
    ) -> Iterator[tuple[dict[str, Any], Image.Image]]:
        """Each point of a grid with its picture. A list of styles is a blend.

        `grid` takes a spec's axes: alpha, beta, mix, keep_colour and stroke.
        """
        count, styles = self._described(style)
        points, resize = self._points(grid, count), images.Resize(size)
        image = load_image(content, resize)
        region = compositing.mask_of(load_image(mask, resize)) if mask else None
        if (region and not compositing.same_shape(region, image)) or (outside and not region):
            raise Refused("mask: needs to be given, with the proportions of the content.")
        compositor = compositing.Compositor(self.renderer, image, region, preview_size)
        pictures = compositor.paint(
            styles, points, self._described(outside)[1] if outside else None
        )
        # Picture by picture, because the caller's own code runs between them.
        advance = self._without_autocast()(pictures.__next__)
        return ((point.values(self.config.band_names), advance()) for point in points)

    def batch(self, pixels: Tensor, style: Styles, **grid: Any) -> Tensor:
        """Stylize (B, 3, H, W) floats from 0 to 1, or bytes. The result is of the same kind.

        An axis given as {"between": [low, high]} is drawn for each image, from torch's generator.
        """
        as_bytes = pixels.dtype == torch.uint8
        if (
            pixels.dim() != 4
            or pixels.shape[1] != 3
            or not (as_bytes or ((pixels > -0.01) & (pixels < 1.01)).all())
        ):
            raise Refused(
                "batch: takes (B, 3, H, W) pixels from 0 to 1. Stylize before you normalise."
            )
        count, styles = self._described(style)
        uint8 = (
            pixels.permute(0, 2, 3, 1) if as_bytes else networks.to_uint8(pixels.detach().float())
        ).cpu()
        point, *others = self._points(grid, count, draw=False)
        if others:
            raise Refused("batch: takes one value for each axis. Use sweep for several.")
        done: list[Tensor] = []
        with self._without_autocast():
            for some in uint8.split(self.renderer.room(*uint8.shape[1:3])):
                encoded, points = self.renderer.encode(some), [self._drawn(point) for _ in some]
                done += self.renderer.render(encoded, styles(point.stroke), points)
        result = torch.cat(done).to(pixels.device).permute(0, 3, 1, 2).contiguous()
        return result if as_bytes else (result / 255).to(pixels.dtype)

    def _without_autocast(self) -> torch.autocast:
        """A training loop's autocast would halve the precision of the encoder."""
        return torch.autocast(self.renderer.device.type, enabled=False)

    def _described(self, style: Styles) -> tuple[int, compositing.Styles]:
        listed = style if isinstance(style, Sequence) and not isinstance(style, str) else [style]
        styles = [one if isinstance(one, Style) else self.style(one) for one in listed]
        return len(styles), lambda stroke: [one.stats(stroke) for one in styles]

    def _points(self, axes: Mapping[str, Any], styles: int, draw: bool = True) -> list[Point]:
        grid = specs.validated(Grid, axes, "", "Stylizer")
        try:
            self.config.check(grid, styles)
        except ValueError as error:
            raise Refused(f"{error}.") from None
        points = list(grid.points(self.config.band_names, styles))
        return [self._drawn(point) for point in points] if draw else points

    def _drawn(self, point: Point) -> Point:
        return point.drawn(lambda _: torch.rand(()).item(), self.config.band_names)


class RandomStyle:
    """An augmentation for (B, 3, H, W) batches: each image gets a random style with chance `p`.

    It draws from torch's generator, so `torch.manual_seed` repeats it.
    """

    def __init__(
        self, stylizer: Stylizer, styles: Sequence[Source], p: float = 0.5, **grid: Any
    ) -> None:
        self.stylizer, self.p, self.grid = stylizer, p, grid
        self.styles = list(styles)
        self._style = lru_cache(MAX_STYLES_KEPT)(lambda index: stylizer.style(self.styles[index]))

    def __call__(self, pixels: Tensor) -> Tensor:
        picks = torch.randint(len(self.styles), (len(pixels),))
        picks[torch.rand(len(pixels)) >= self.p] = -1
        result = pixels.clone()
        for index in picks[picks >= 0].unique().tolist():
            chosen = picks == index
            result[chosen] = self.stylizer.batch(pixels[chosen], self._style(index), **self.grid)
        return result
