"""A stylizing spec."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from stylegrid.choices import Format, Quality
from stylegrid.config.fields import (
    Count,
    Location,
    Locations,
    OutputLocation,
    Section,
    either,
    one_or_more,
)
from stylegrid.config.grid import Grid
from stylegrid.config.render import RenderConfig, Side
from stylegrid.io.sources import checked_filter

Pattern = Annotated[str, Field(min_length=1), AfterValidator(checked_filter)]
Patterns = Annotated[tuple[Pattern, ...], one_or_more(str)]
Grids = Annotated[tuple[Grid, ...], one_or_more(Grid), Field(min_length=1)]

# Longer than a worker waits for S3, or an outage would look like a hang.
LEAST_HUNG_AFTER = 660


class Pair(Section):
    content: Location
    style: Annotated[Locations, Field(min_length=1)]
    """A list is a blend."""
    mask: Location | None = None
    """The style applies where this image is white."""
    outside: Location | None = None
    """A second style, for where the mask is black."""
    grid: Grids | None = None
    """In place of the spec's grid."""

    @model_validator(mode="after")
    def _outside_has_mask(self) -> Self:
        if self.outside and not self.mask:
            raise ValueError("outside needs a mask")
        return self


if TYPE_CHECKING:
    Pairs = str | tuple[Pair, ...]
else:
    Pairs = either(Location, tuple[Pair, ...], lambda value: not isinstance(value, str))


class WorkerConfig(Section):
    workers: Count | None = None
    """Omitted: fit the cluster."""
    gpus_per_worker: Annotated[float, Field(ge=0, le=1)] | None = None
    """Omitted: 1 if the cluster has GPUs, or less if `workers` needs it. Set it to autoscale."""
    hung_after: Annotated[float, Field(ge=LEAST_HUNG_AFTER)] = 900
    """Seconds without progress after which a worker is replaced."""


class Spec(RenderConfig, WorkerConfig):
    """Render every content with every style, and every pair, at each point of the grid."""

    kind: Literal["stylize"] = "stylize"
    content: Locations = ()
    """Files, folders, archives, shards or patterns, on disk or in a store."""
    style: Locations = ()
    """The same."""
    include: Patterns = ()
    """Keep only the contents whose relative path matches one of these."""
    exclude: Patterns = ()
    copied: Patterns = Field((), alias="copy")
    """In a mirror, files to carry over unchanged, such as annotations and label maps."""
    paint_label_maps: bool = False
    """In a mirror, stylize images that look like segmentation masks too."""
    shard_size: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """In a mirror of files, pack the pictures into WebDataset shards of this many."""
    limit: Count | None = None
    """Render only this many of the contents. A later run without it does the rest."""
    pairs: Pairs = ()
    """Explicit pairs, or a CSV or Parquet file of them."""
    grid: Grids = (Grid(),)
    """A list of grids gives the points of them all."""
    styles_per_image: Count | None = None
    """Draw this many styles for each content, instead of using all."""
    seed: int = 0
    output: OutputLocation

    @model_validator(mode="after")
    def _spec_is_coherent(self) -> Self:
        if bool(self.content) != bool(self.style) or not (self.content or self.pairs):
            raise ValueError("give both content and style, or pairs")
        if self.styles_per_image and not self.style:
            raise ValueError("styles_per_image: draws from style, so give content and style")
        if self.copied and not (self.layout == "mirror" and self.content):
            raise ValueError("copy: needs layout: mirror, and content")
        if self.shard_size and (self.layout != "mirror" or self.pairs):
            raise ValueError("shard_size: needs layout: mirror, and content in place of pairs")
        listed = () if isinstance(self.pairs, str) else self.pairs
        for grid in self.grid:
            self.check(grid, 1)
            blends = isinstance(self.pairs, str) or any(len(pair.style) > 1 for pair in listed)
            if grid.mix != {} and not blends:
                raise ValueError("grid.mix: needs a blend; give a pair a list of styles")
        for pair in listed:
            for grid in pair.grid or self.grid:
                self.check(grid, len(pair.style))
        return self

    @property
    def config(self) -> RenderConfig:
        given = self.model_fields_set & RenderConfig.model_fields.keys()
        return RenderConfig.model_construct(**{name: getattr(self, name) for name in given})


class Again(WorkerConfig):
    """Render pictures of an earlier run again, by id."""

    kind: Literal["again"]
    root: Location
    ids: Annotated[tuple[str, ...], one_or_more(str), Field(min_length=1)]
    output: OutputLocation
    size: Side | Literal["original"] | None = None
    """Omitted: as before. `original` is the content's own size."""
    quality: Quality | None = None
    format: Format | None = None
    like_preview: bool = True
    """At a larger size, keep the look of the earlier picture."""
