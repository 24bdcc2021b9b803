"""The settings that decide a picture."""

import itertools
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stylegrid.choices import Format, MethodName, Quality
from stylegrid.config.axes import MEAN, ONLY_BAND, Point
from stylegrid.config.bands import BandRange, Span
from stylegrid.config.fields import Location, Section, location_or
from stylegrid.config.grid import Grid
from stylegrid.errors import Refused
from stylegrid.models.editions import EDITIONS, FIRST_WITH_PAPERS, LATEST, ON_VGG, PAPER, paper

MAX_SIDE = 12_000
MAX_BLEND = 16

Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Edition = Annotated[
    Annotated[int, Field(ge=1, le=LATEST)],
    BeforeValidator(
        lambda value: LATEST if value == "latest" else value,
        json_schema_input_type=int | Literal["latest"],
    ),
]


def _halves(measure: str) -> dict[str, BandRange]:
    halves = {"upper": (0, 0.5), "lower": (0.5, 1)}
    return {name: BandRange.model_validate({measure: half}) for name, half in halves.items()}


class RenderConfig(Section):
    """The settings that decide a picture, apart from its inputs, weights and grid point."""

    method: MethodName = "cwft"
    bands: Annotated[dict[str, BandRange], Field(min_length=1)] = _halves(EDITIONS[LATEST].bands_by)
    """Names for ranges of a style's components. Those in no band stay at full strength."""
    size: Side | None = None
    """The output's short side. Omitted: the content's own size."""
    crop: Side | None = None
    """After resizing, keep a square of this side from the centre."""
    style_size: Annotated[int, Field(ge=32, le=2048)] | None = None
    """The style's short side. Omitted: its own, up to 512."""
    preview_size: Annotated[int, Field(ge=32, le=4096)] | None = None
    """Make a large picture look like its preview with this short side."""
    quality: Quality = "full"
    format: Format | None = None
    """Omitted: png, or each input's own format in the mirror layout."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 95
    """For JPEG, WebP and AVIF."""
    layout: Literal["grid", "mirror"] = "grid"
    """`mirror` gives images/ the inputs' tree, names and formats."""
    model: Annotated[str, Field(min_length=1), location_or("paper")] | None = None
    """`paper` for the method's own network, or a model's file. Omitted: the edition's model."""
    edition: Edition | None = None
    """Which shipped weights and defaults to use. Omitted: those that the output was begun with."""
    encoder: Location | None = None
    """A safetensors file of the VGG's weights. Omitted: from Hugging Face."""

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(self.bands) if self.method == "cwft" else (ONLY_BAND,)

    @property
    def file_format(self) -> str | None:
        """None keeps each input's own."""
        return self.format or (None if self.layout == "mirror" else "png")

    @property
    def trims_borders(self) -> bool:
        return EDITIONS[self.edition or LATEST].trims_borders

    def is_single_pass(self, point: Point) -> bool:
        """Whether the model's file alone decides the picture, and no look has a part in it."""
        return not (point.abstraction or self.quality == "best")

    def in_edition(self, edition: int) -> Self:
        """With that edition's bands, unless these settings name their own."""
        # The paper's halves are by number.
        measure = "count" if self.model == PAPER else EDITIONS[edition].bands_by
        bands = self.bands if "bands" in self.model_fields_set else _halves(measure)
        return self.model_copy(update={"edition": edition, "bands": bands})

    def model_file(self) -> str:
        number = self.edition or LATEST
        edition, draft = EDITIONS[number], self.quality == "draft"
        numbered = (band.components[1] for band in self.bands.values() if band.components)
        # Only the models on a VGG take its weights, or have so many components.
        on_vgg = self.encoder or max(numbered, default=0) > edition.components
        if self.model == PAPER or (on_vgg and not self.model and number >= FIRST_WITH_PAPERS):
            return paper(self.method)
        return self.model or (EDITIONS[ON_VGG] if on_vgg else edition).model(self.method, draft)

    @property
    def own_model(self) -> str | None:
        """The user's own file, if `model` names one."""
        return None if self.model == PAPER else self.model

    def spans(self, channels: int) -> tuple[Span, ...]:
        """One per band, then one for each gap between them."""
        if self.method != "cwft":
            return (Span(0, 1, False),)
        spans = [band.span(channels) for band in self.bands.values()]
        for name, span in zip(self.bands, spans, strict=True):
            if span.stop > 1:
                raise Refused(
                    f"bands: {name} runs past the model's {channels} components; shorten it."
                )
        by_variance = spans[0].by_variance
        if any(span.by_variance != by_variance for span in spans):
            raise Refused("bands: cut all of them by variance, or none.")
        edges = [0, *(edge for span in sorted(spans) for edge in span[:2]), 1]
        if any(left > right for left, right in itertools.pairwise(edges)):
            raise Refused("bands: two of them overlap; let one end where the next starts.")
        gaps = zip(edges[::2], edges[1::2], strict=True)
        return (*spans, *(Span(start, stop, by_variance) for start, stop in gaps if start < stop))

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for name in self.bands:
            if name in (MEAN, ONLY_BAND, "between") or not re.fullmatch(r"[\w-]{1,32}", name):
                raise ValueError(f"bands: {name!r} cannot name a band; use another plain word")
        if self.crop and self.crop > (self.size or 0):
            raise ValueError(f"crop: {self.crop} needs a size of at least {self.crop}")
        return self

    def check(self, grid: Grid, styles: int) -> None:
        """Refuse a grid that does not fit these bands, or a blend of this many styles."""
        if self.method != "cwft" and grid.beta != {}:
            raise ValueError(
                f"grid.beta: {self.method} has no components for beta to weigh. "
                "Remove beta, or use method: cwft"
            )
        if styles > MAX_BLEND:
            raise ValueError(f"style: a blend of {styles} is over the limit of {MAX_BLEND}")
        known = (*self.band_names, MEAN)
        for axis, values in (("beta", grid.beta), ("mix", grid.mix)):
            for name in values if isinstance(values, dict) else ():
                if name not in known:
                    raise ValueError(f"grid.{axis}.{name}: no such band; use {', '.join(known)}")
        mixes = grid.mix.values() if isinstance(grid.mix, dict) else [grid.mix]
        for weights in itertools.chain(*mixes) if styles > 1 else ():
            if len(weights) != styles or not sum(weights):
                raise ValueError(
                    f"grid.mix: {list(weights)} needs {styles} weights, one per style of the "
                    "blend, not all 0. Write several mixes like [[1, 0], [0.5, 0.5]]"
                )
