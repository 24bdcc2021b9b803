"""Stylizing in this process, without Ray or output files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stylegrid.choices import MethodName, Quality
from stylegrid.config import load as specs
from stylegrid.config.axes import Point
from stylegrid.config.checks import default_axes, model_for, require_drawable
from stylegrid.config.grid import Defaults, Grid
from stylegrid.config.render import RenderConfig
from stylegrid.errors import BadInput, Refused
from stylegrid.io import images, readers
from stylegrid.io.loading import Loader, load_content
from stylegrid.io.locations import located
from stylegrid.models import editions, files, networks
from stylegrid.render import devices
from stylegrid.render.compositing import Compositor
from stylegrid.render.content import render_each
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style

Source = Image.Image | str | os.PathLike[str] | bytes | np.ndarray | Tensor
Styles = Source | Style | Sequence[Source | Style]


def loader_of(source: Source) -> Loader:
    if isinstance(source, str | os.PathLike):
        uri = located("image", os.fspath(source))
        return Loader(uri, lambda *limits: images.decode(uri, readers.read(uri), *limits))
    if isinstance(source, bytes):
        return Loader("image", partial(images.decode, "image", source))
    return Loader("image", partial(_picture_of, _as_image(source)))


def load_image(source: Source, resize: images.Resize) -> Image.Image:
    return load_content(loader_of(source), None, resize)[0].image


def _picture_of(image: Image.Image, resize: images.Resize, max_pixels: int) -> images.Picture:
    try:
        return images.picture_of("image", image, resize, max_pixels)
    except (ValueError, OSError) as error:
        raise BadInput("image", str(error)) from None


def _as_image(source: object) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, np.ndarray) and source.ndim in (2, 3):
        planes = torch.tensor(np.atleast_3d(source).transpose(2, 0, 1).copy())
    elif isinstance(source, Tensor) and source.dim() in (2, 3):
        planes = source.view(-1, *source.shape[-2:])
    else:
        planes = torch.empty(0)
    if len(planes) not in (1, 3, 4):
        raise Refused(
            "An image is a path, a file's bytes, a PIL image, an (H, W, C) array or a (C, H, W) "
            "tensor, with 1, 3 or 4 channels."
        )
    return Image.fromarray(_as_uint8(planes[None])[0].squeeze(2).cpu().numpy())


def _as_uint8(pixels: Tensor) -> Tensor:
    """(B, C, H, W) to (B, H, W, C)."""
    if pixels.dtype == torch.uint8:
        return pixels.permute(0, 2, 3, 1)
    if not (pixels.is_floating_point() and ((pixels > -0.01) & (pixels < 1.01)).all()):
        raise Refused("Pixels are bytes, or floats from 0 to 1. Stylize before you normalise.")
    return networks.to_uint8(pixels.detach().float())


class Stylizer:
    """A loaded model. The arguments mean what the spec's keys of the same names do."""

    _last_points: tuple[str, list[Point]] = ("", [])

    def __init__(
        self,
        method: MethodName = "cwft",
        *,
        quality: Quality = "full",
        bands: Mapping[str, Any] | None = None,
        style_size: int | None = None,
        model: str | os.PathLike[str] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        edition: int | str | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        settings = {
            "method": method,
            "quality": quality,
            "bands": bands,
            "style_size": style_size,
            "model": model and os.fspath(model),
            "encoder": encoder and os.fspath(encoder),
            "edition": edition,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        config = specs.validated(RenderConfig, given, os.getcwd(), "Stylizer")
        self.config = config = config.in_edition(config.edition or editions.LATEST)
        file = model_for(config)
        self._parts = (files.with_encoder(file, config.encoder), config.spans(file.card.channels))
        self.renderer = Renderer(self._parts[0], config, self._parts[1], devices.chosen(device))

    def __getstate__(self) -> tuple[Any, ...]:
        """The weights as they are in their files, since the optimised networks do not pickle."""
        return self.config, self._parts, self.renderer.device

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.config, self._parts, device = state
        self.renderer = Renderer(self._parts[0], self.config, self._parts[1], device)

    def style(self, source: Source) -> Style:
        """Keep the result to spare describing the style for every picture."""
        return Style(loader_of(source), self.renderer)

    def stylize(self, content: Source, style: Styles, **options: Any) -> Image.Image:
        """One picture. Takes the options of `sweep`, with one value for each axis."""
        points, pictures = self._pictures(content, style, **options)
        if len(points) > 1:
            raise Refused("stylize: takes one value for each axis. Use sweep for several.")
        with devices.own_modes(self.renderer.device):
            return next(pictures)

    def sweep(
        self, content: Source, style: Styles, **options: Any
    ) -> Iterator[tuple[dict[str, Any], Image.Image]]:
        """Each point of a grid with its picture. A list of styles is a blend.

        Takes the axes of a spec's grid, and `size`, `preview_size`, `mask` and `outside`.
        """
        points, pictures = self._pictures(content, style, **options)
        # Picture by picture, because the caller's own code runs between them.
        advance = devices.own_modes(self.renderer.device)(pictures.__next__)
        return ((point.values(self.config.band_names), advance()) for point in points)

    def _pictures(
        self,
        content: Source,
        style: Styles,
        *,
        size: int | None = None,
        preview_size: int | None = None,
        mask: Source | None = None,
        outside: Source | Style | None = None,
        **grid: Any,
    ) -> tuple[list[Point], Iterator[Image.Image]]:
        if outside is not None and mask is None:
            raise Refused("outside: needs a mask.")
        if size is not None or preview_size is not None:
            sizes = {"size": size, "preview_size": preview_size}
            specs.validated(RenderConfig, sizes, "", "Stylizer")
        styles = self._styles(style)
        defaults = default_axes(self.config, self.renderer.card)
        points = [self.draw(p) for p in self._points(grid, len(styles), defaults)]
        region = None if mask is None else loader_of(mask)
        picture, shown = load_content(loader_of(content), region, images.Resize(size))
        compositor = Compositor(self.renderer, picture.image, shown, preview_size)
        other = None if outside is None else self._styles(outside)[0]
        return points, compositor.paint(styles, points, other)

    def batch(
        self, pixels: Tensor, style: Styles, *, per_image: bool = False, **grid: Any
    ) -> Tensor:
        """Stylize (B, 3, H, W) floats from 0 to 1, or bytes. The result is of the same kind.

        A list of styles is a blend, or with `per_image` one style for each image. An axis given as
        {"between": [low, high]} is drawn for each image, from torch's generator.
        """
        styles = self._styles(style)
        if per_image and len(styles) != len(pixels):
            raise Refused(f"batch: {len(pixels)} images need as many styles, not {len(styles)}.")
        point = self.point(grid, 1 if per_image else len(styles))
        blends = [[one] for one in styles] if per_image else [styles] * len(pixels)
        return self.render(pixels, blends, [self.draw(point) for _ in blends])

    def point(self, grid: Mapping[str, Any], styles: int = 1) -> Point:
        """The one point of a grid for tensors, which may hold ranges to `draw` from."""
        point, *others = self._points(grid, styles, {})
        if others:
            raise Refused("batch: takes one value for each axis. Use sweep for several.")
        return point

    @staticmethod
    def draw(point: Point) -> Point:
        return point.drawn(lambda name: torch.rand(()).item()) if point.is_drawn else point

    def render(
        self, pixels: Tensor, blends: Sequence[Sequence[Style]], points: Sequence[Point]
    ) -> Tensor:
        """`batch`, with a blend and a point for each image."""
        if pixels.dim() != 4 or pixels.shape[1] != 3:
            raise Refused("batch: takes (B, 3, H, W) pixels.")
        if not len(pixels):
            return pixels.clone()
        with devices.own_modes(self.renderer.device):
            batches = list(render_each(self.renderer, _as_uint8(pixels), blends, points))
        result = torch.cat([batch.checked() for batch in batches]).to(pixels.device)
        if pixels.dtype == torch.uint8:
            return result.permute(0, 3, 1, 2).contiguous()
        return networks.to_pixels(result).to(pixels.dtype)

    def _styles(self, style: Styles) -> list[Style]:
        is_list = isinstance(style, Sequence) and not isinstance(style, str | bytes)
        listed: Any = style if is_list else [style]
        if not listed:
            raise Refused("style: the list is empty. Name at least one.")
        return [self._own(one) if isinstance(one, Style) else self.style(one) for one in listed]

    def _own(self, style: Style) -> Style:
        """Another model's description of a style would be wrong for this one."""
        return style if style.renderer is self.renderer else Style(style.source, self.renderer)

    def _points(self, axes: Mapping[str, Any], styles: int, defaults: Defaults) -> list[Point]:
        """The last call's are kept, since a loop over images repeats its options."""
        key, last = repr((axes, styles, defaults)), self._last_points
        if last[0] != key:
            self._last_points = last = key, self._checked_points(axes, styles, defaults)
        return last[1]

    def _checked_points(
        self, axes: Mapping[str, Any], styles: int, defaults: Defaults
    ) -> list[Point]:
        grid = specs.validated(Grid, axes, "", "Stylizer")
        try:
            self.config.check(grid, styles)
        except ValueError as error:
            raise Refused(f"{error}.") from None
        points = list(grid.points(self.config.band_names, styles, defaults))
        for point in points:
            require_drawable(self.config, self.renderer.card, point)
        return points
