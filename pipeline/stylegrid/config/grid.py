"""The `grid` and `bands` of a spec, and the points that they span."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from stylegrid.config.fields import Section, Share, either, one_or_more
from stylegrid.errors import Refused

MAX_POINTS = 100_000
MAX_PICTURES = 20_000_000
MEAN = "mean"
ONLY_BAND = "all"  # of a method that has no components


class Between(Section):
    """A value drawn anew for each content, from the seed and the content's name."""

    between: tuple[Share, Share]


class BandRange(Section):
    """Style components from one edge up to another, the largest first. Give one of the three."""

    components: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]] | None = None
    """By number, from 0. A bare list means this."""
    count: tuple[Share, Share] | None = None
    """By share of their number."""
    variance: tuple[Share, Share] | None = None
    """By share of the style's variance."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        return {"components": value} if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _is_one_range(self) -> Self:
        given = [edges for edges in (self.components, self.count, self.variance) if edges]
        if len(given) != 1 or given[0][0] >= given[0][1]:
            raise ValueError("give one rising range, like [0, 16] or {variance: [0, 0.5]}")
        return self

    def span(self, channels: int) -> "Span":
        if self.components:
            return Span(self.components[0] / channels, self.components[1] / channels, False)
        start, stop = self.variance or self.count or (0, 1)
        return Span(start, stop, self.variance is not None)


class Span(NamedTuple):
    """A band in the terms of `styleops.cwft.Band`."""

    start: float
    stop: float
    by_variance: bool


def _vectors(value: Any) -> Any:
    nested = isinstance(value, list | tuple) and all(isinstance(v, list | tuple) for v in value)
    return value if nested else [value]


def _is_drawn(value: Any) -> bool:
    return isinstance(value, Between) or (isinstance(value, dict) and "between" in value)


Shares = Annotated[tuple[Share, ...], one_or_more(Share), Field(min_length=1)]
Stroke = Annotated[float, Field(ge=0.125, le=4)]
Weights = tuple[Annotated[float, Field(ge=0)], ...]
Mixes = Annotated[
    tuple[Weights, ...],
    BeforeValidator(_vectors, json_schema_input_type=Weights | list[Weights]),
    Field(min_length=1),
]
if TYPE_CHECKING:
    Axis = Shares | Between
    Betas = Axis | dict[str, Axis]
    MixesByBand = Mixes | dict[str, Mixes]
else:
    Axis = either(Shares, Between, lambda value: isinstance(value, dict | Between))
    Betas = either(Axis, dict[str, Axis], lambda v: isinstance(v, dict) and not _is_drawn(v))
    MixesByBand = either(Mixes, dict[str, Mixes], lambda value: isinstance(value, dict))


class Grid(Section):
    """Every value of each axis meets every value of the others."""

    alpha: Axis = (1.0,)
    """From the content (0) to full stylization (1)."""
    beta: Betas = {}
    """The strength of each band and of the `mean`, or one strength for all bands."""
    mix: MixesByBand = {}
    """A blend's weights, one per style: for each band and the `mean`, or for all alike."""
    keep_colour: Shares = (0.0,)
    """1 keeps the content's colours."""
    stroke: Annotated[tuple[Stroke, ...], one_or_more(Stroke), Field(min_length=1)] = (1.0,)
    """The style's scale. Larger gives larger strokes."""

    def _axes(self) -> list[Sequence[Any]]:
        betas = self.beta.values() if isinstance(self.beta, dict) else [self.beta]
        mixes = self.mix.values() if isinstance(self.mix, dict) else [self.mix]
        axes = [self.stroke, self.alpha, self.keep_colour, *betas, *mixes]
        return [[axis] if isinstance(axis, Between) else list(dict.fromkeys(axis)) for axis in axes]

    @property
    def size(self) -> int:
        return math.prod(map(len, self._axes()))

    @model_validator(mode="after")
    def _is_within_limit(self) -> Self:
        if self.size > MAX_POINTS:
            raise ValueError(f"{self.size:,} points are over the limit of {MAX_POINTS:,}")
        return self

    def points(self, bands: Sequence[str], styles: int) -> Iterator["Point"]:
        """A point may hold a `Between` in place of a number, until it is `drawn`."""
        names = (MEAN, *bands)
        for stroke, alpha, keep_colour, *rest in itertools.product(*self._axes()):
            values = iter(rest)
            beta = _by_name(self.beta, values, bands)
            mix = _by_name(self.mix, values, names)
            yield Point(
                alpha,
                tuple(beta.get(name, 1.0) for name in names),
                _shares_by_style(mix, bands, styles),
                keep_colour,
                stroke,
            )


def _by_name(axes: Any, values: Iterator[Any], everything: Sequence[str]) -> dict[str, Any]:
    if isinstance(axes, dict):
        return {name: next(values) for name in axes}
    return dict.fromkeys(everything, next(values))


def _shares_by_style(
    mix: Mapping[str, Weights], bands: Sequence[str], styles: int
) -> tuple[tuple[float, ...], ...]:
    if styles == 1:
        return ((1.0,) * (len(bands) + 1),)
    columns = [_normalised(mix.get(band, (1,) * styles)) for band in bands]
    mean = _normalised(mix.get(MEAN) or [sum(row) for row in zip(*columns, strict=True)])
    return tuple(zip(mean, *columns, strict=True))


def _normalised(weights: Sequence[float]) -> list[float]:
    return [round(weight / sum(weights), 9) for weight in weights]


class Point(NamedTuple):
    alpha: float
    beta: tuple[float, ...]  # for the mean, then for each band
    mix: tuple[tuple[float, ...], ...]  # for each style, in the order of `beta`
    keep_colour: float
    stroke: float

    @property
    def is_drawn(self) -> bool:
        return any(isinstance(value, Between) for value in (self.alpha, *self.beta))

    def drawn(self, chance: Callable[[str], float], bands: Sequence[str]) -> "Point":
        """`chance` gives a number from 0 to 1 for an axis's name."""
        # One range given for all bands is one object, and is drawn once.
        shared: dict[int, float] = {}

        def value(axis: Any, name: str) -> float:
            if not isinstance(axis, Between):
                return axis
            low, high = axis.between
            return shared.setdefault(id(axis), round(low + (high - low) * chance(name), 4))

        betas = (
            value(b, f"beta {name}") for b, name in zip(self.beta, (MEAN, *bands), strict=True)
        )
        return self._replace(alpha=value(self.alpha, "alpha"), beta=tuple(betas))

    def values(self, bands: Sequence[str]) -> dict[str, Any]:
        """As the manifest has them."""
        names, shares = (MEAN, *bands), zip(*self.mix, strict=True)
        return {
            "alpha": self.alpha,
            "beta": dict(zip(names, self.beta, strict=True)) if ONLY_BAND not in bands else {},
            "mix": dict(zip(names, shares, strict=True)) if len(self.mix) > 1 else {},
            "keep_colour": self.keep_colour,
            "stroke": self.stroke,
        }

    def labels(self, bands: Sequence[str]) -> dict[str, str]:
        """Each axis's name and this point's value on it, as people read them."""
        values = self.values(bands)
        labels = {"alpha": _short(self.alpha)}
        labels |= {f"beta {name}": _short(beta) for name, beta in values["beta"].items()}
        for name, shares in values["mix"].items():
            labels[f"mix {name}"] = ":".join(f"{share:.3g}" for share in shares)
        return labels | {"keep_colour": _short(self.keep_colour), "stroke": _short(self.stroke)}


def _short(value: Any) -> str:
    return "drawn" if isinstance(value, Between) else f"{value:g}"


class Sweep(NamedTuple):
    """A spec's grids, laid out for a blend of some number of styles."""

    points: list[Point]
    labels: list[str]  # the axes that tell the points apart
    drawn: bool

    @classmethod
    def of(cls, grids: Sequence[Grid], bands: Sequence[str], styles: int) -> "Sweep":
        points = list(dict.fromkeys(p for grid in grids for p in grid.points(bands, styles)))
        axes = [point.labels(bands) for point in points]
        varied = [name for name in axes[0] if any(axis[name] != axes[0][name] for axis in axes)]
        labels = [",".join(f"{name}={axis[name]}" for name in varied) for axis in axes]
        labels = [label.replace(" ", "_").replace(":", "-") for label in labels]
        return cls(points, labels, any(point.is_drawn for point in points))


def require_within_limit(pictures: int) -> None:
    if pictures > MAX_PICTURES:
        raise Refused(
            f"The spec asks for {pictures:,} pictures, over the limit of {MAX_PICTURES:,}. "
            "Set styles_per_image, or split the job between outputs."
        )
