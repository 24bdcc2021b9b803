"""A stylizing spec."""

import re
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
from stylegrid.config.render import Edition, RenderConfig, Side
from stylegrid.io.masks import Region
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


Starred = Annotated[str, Field(pattern=r"^[^*]*\*[^*]*$")]


class MaskNames(Section):
    """How a mask's path differs from its image's. The * of both stands for the same text."""

    image: Starred = "*"
    mask: Starred = "*"


class Masks(Section):
    """Where each image's mask is. Give one of `folder`, `member` and `column`."""

    folder: Location | None = None
    """Holds each mask under its image's relative path, with any image suffix."""
    pattern: MaskNames = MaskNames()
    member: Annotated[str, Field(min_length=1)] | None = None
    """How the mask's name ends in a WebDataset sample, like seg.png."""
    column: Annotated[str, Field(min_length=1)] | None = None
    """The masks' column in a Parquet file."""
    labels: Annotated[tuple[Annotated[int, Field(ge=0)], ...], one_or_more(int)] = ()
    """The classes of a label map to take. Omitted: the files are ordinary masks."""
    invert: bool = False

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if sum(map(bool, (self.folder, self.member, self.column))) != 1:
            raise ValueError("give one of folder, member and column")
        if self.pattern != MaskNames() and not self.folder:
            raise ValueError("pattern needs folder")
        return self

    @property
    def region(self) -> Region | None:
        """None for an ordinary mask."""
        labels = tuple(sorted(set(self.labels)))
        return Region(labels, self.invert) if labels or self.invert else None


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
    still_true: Patterns = ()
    """Copied files, members and columns that stay true of the stylized images."""
    paint_label_maps: bool = False
    """In a mirror, stylize images that look like label maps or depth too."""
    mask: Masks | None = None
    """Stylize only a part of each content."""
    style_mask: Masks | None = None
    """Take each style from a part of its image."""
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
    draw: Literal["any", "same_class", "other_class"] = "any"
    """Which styles a content may draw, by their class folders."""
    seed: int = 0
    output: OutputLocation

    @model_validator(mode="after")
    def _spec_is_coherent(self) -> Self:
        if bool(self.content) != bool(self.style) or not (self.content or self.pairs):
            raise ValueError("give both content and style, or pairs")
        if self.styles_per_image and not self.style:
            raise ValueError("styles_per_image: draws from style, so give content and style")
        if self.draw != "any" and not self.styles_per_image:
            raise ValueError("draw: needs styles_per_image")
        for key in ("mask", "style_mask"):
            if getattr(self, key) and self.pairs:
                raise ValueError(f"{key}: is for content and style; give a pair its own mask")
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


INCHES = {"in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4}
PRINT_DPI = 300


def inches(text: str) -> float:
    # A comma before three digits could also part thousands.
    if not (found := re.fullmatch(r"(\d{1,5}(?:\.\d+|,\d\d?)?) *(in|cm|mm)", text.lower())):
        raise ValueError(f"write a length like 60cm or 24in, not {text!r:.40}")
    return float(found[1].replace(",", ".")) * INCHES[found[2]]


def _checked_length(text: str) -> str:
    inches(text)
    return text


class Again(WorkerConfig):
    """Render pictures of an earlier run again: some by id, or all from other copies of inputs."""

    kind: Literal["again"]
    root: Location
    ids: Annotated[tuple[str, ...], one_or_more(str)] = ()
    whole: bool = Field(False, alias="all")
    """Make the whole root again, from your own copies of its inputs."""
    content: Locations = ()
    """With `ids`, other photos to give the pictures' look. With `all`, where the contents are."""
    style: Locations = ()
    """With `all`, where the styles are."""
    mask: Locations = ()
    """With `all`, where the masks are, if they lie elsewhere."""
    output: OutputLocation
    size: Side | Literal["original"] | None = None
    """Omitted: as before. `original` is the content's own size."""
    width: Annotated[str, AfterValidator(_checked_length)] | None = None
    """The width on paper, like 60cm or 24in, in place of `size`."""
    dpi: Annotated[int, Field(ge=10, le=4800)] | None = None
    """Written into the file. With `width` the default is 300."""
    quality: Quality | None = None
    format: Format | None = None
    like_preview: bool = True
    """Start from the stored picture. Otherwise paint it anew."""
    edition: Edition | None = None
    """`latest` lets a picture of an earlier look be painted anew, in the current one."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.ids) == self.whole:
            raise ValueError("ids: name some pictures, or else set all")
        if self.size and self.width:
            raise ValueError("width: takes the place of size; remove one")
        if not self.whole and (self.style or self.mask):
            raise ValueError("style and mask are only for all; a picture keeps its own")
        if self.whole and not (self.content and self.style):
            raise ValueError("all: needs content and style, the folders of your copies")
        for key in ("size", "width", "dpi", "quality", "format", "edition"):
            if self.whole and getattr(self, key):
                raise ValueError(f"{key}: all makes the very same pictures; remove it")
        return self
