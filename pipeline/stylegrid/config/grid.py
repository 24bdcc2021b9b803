"""The `grid` of a spec, and the points that it spans."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, create_model, model_serializer, model_validator

from stylegrid.config.axes import AXES, MEAN, NEUTRAL, Draw, Point
from stylegrid.config.fields import Section, Share, either, one_or_more
from stylegrid.errors import Refused

# The values of the axes that a grid leaves out, where they are not the neutral ones.
Defaults = Mapping[str, float]

MAX_POINTS = 100_000
MAX_PICTURES = 20_000_000


def _vectors(value: Any) -> Any:
    nested = isinstance(value, list | tuple) and all(isinstance(v, list | tuple) for v in value)
    return value if nested else [value]


def _is_drawn(value: Any) -> bool:
    return isinstance(value, Section) or (isinstance(value, dict) and "between" in value)


def _values_of(name: str, number: Any, drawable: bool = True) -> Any:
    """The type of a key that takes a number, a list of them, or a range to draw from."""
    listed = Annotated[tuple[number, ...], one_or_more(number), Field(min_length=1)]
    between = create_model(
        f"Drawn{name.title().replace('_', '')}",
        __base__=Section,
        __doc__="A value drawn anew for each content, from the seed and the content's name.",
        between=(tuple[number, number], ...),
    )
    return either(listed, between, lambda v: isinstance(v, dict | Section)) if drawable else listed


def _key_of(name: str) -> Any:
    low, high, description, drawable = AXES[name]
    number = Annotated[type(NEUTRAL[name]), Field(ge=low, le=high)]  # type: ignore[valid-type]
    return _values_of(name, number, drawable), Field((), description=description)


if TYPE_CHECKING:
    Betas = Any
    MixesByBand = Any
    ScalarAxes = Section
else:
    Weights = tuple[Annotated[float, Field(ge=0)], ...]
    Mixes = Annotated[
        tuple[Weights, ...],
        BeforeValidator(_vectors, json_schema_input_type=Weights | list[Weights]),
        Field(min_length=1),
    ]
    Beta = _values_of("beta", Share)
    Betas = either(Beta, dict[str, Beta], lambda v: isinstance(v, dict) and not _is_drawn(v))
    MixesByBand = either(Mixes, dict[str, Mixes], lambda value: isinstance(value, dict))
    ScalarAxes = create_model("Axes", __base__=Section, **{name: _key_of(name) for name in AXES})


class Grid(ScalarAxes):
    """Every value of each axis meets every value of the others."""

    beta: Betas = {}
    """The strength of each band and of the `mean`, or one strength for all bands."""
    mix: MixesByBand = {}
    """A blend's weights, one per style: for each band and the `mean`, or for all alike."""

    def _axes(self, bands: Sequence[str], defaults: Defaults) -> dict[str, list[Any]]:
        """The values of each axis. Those that change a style's description come first."""
        names = sorted(AXES, key=lambda name: name in ("alpha", "keep_colour"))
        given: dict[str, Any] = {
            name: getattr(self, name) or [defaults.get(name, NEUTRAL[name])] for name in names
        }
        for kind, axes in (("beta", self.beta), ("mix", self.mix)):
            by_band = axes if isinstance(axes, dict) else {"": axes}
            given |= {f"{kind} {band}": values for band, values in by_band.items()}
        return {
            # One range for all bands is drawn once, under the name of the first.
            name: [Draw(f"beta {bands[0]}" if name == "beta " else name, *values.between)]
            if _is_drawn(values)
            else list(dict.fromkeys(values))
            for name, values in given.items()
        }

    @property
    def size(self) -> int:
        return math.prod(map(len, self._axes([""], {}).values()))

    @model_serializer(mode="wrap")
    def _without_unset_axes(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """So that the spec which a run records is itself valid."""
        return {name: values for name, values in dump(self).items() if values}

    @model_validator(mode="after")
    def _is_within_limit(self) -> Self:
        if self.size > MAX_POINTS:
            raise ValueError(f"{self.size:,} points are over the limit of {MAX_POINTS:,}")
        return self

    def points(self, bands: Sequence[str], styles: int, defaults: Defaults) -> Iterator[Point]:
        """A point may hold a `Draw` in place of a number, until it is `drawn`."""
        axes, names = self._axes(bands, defaults), (MEAN, *bands)
        for values in itertools.product(*axes.values()):
            at = dict(zip(axes, values, strict=True))
            beta = (at.get(f"beta {band}", at.get("beta ", 1.0)) for band in bands)
            mix = {name: at.get(f"mix {name}", at.get("mix ")) for name in names}
            yield Point(
                beta=(at.get(f"beta {MEAN}", 1.0), *beta),
                mix=_shares_by_style(mix, bands, styles),
                **{name: at[name] for name in AXES},
            )


def _shares_by_style(
    mix: Mapping[str, Any], bands: Sequence[str], styles: int
) -> tuple[tuple[float, ...], ...]:
    if styles == 1:
        return ((1.0,) * (len(bands) + 1),)
    columns = [_normalised(mix[band] or (1,) * styles) for band in bands]
    mean = _normalised(mix[MEAN] or [sum(row) for row in zip(*columns, strict=True)])
    return tuple(zip(mean, *columns, strict=True))


def _normalised(weights: Sequence[float]) -> list[float]:
    return [round(weight / sum(weights), 9) for weight in weights]


class Sweep(NamedTuple):
    """A spec's grids, laid out for a blend of some number of styles."""

    points: list[Point]
    labels: list[str]  # the axes that tell the points apart
    drawn: bool

    @classmethod
    def of(
        cls, grids: Sequence[Grid], bands: Sequence[str], styles: int, defaults: Defaults
    ) -> "Sweep":
        spanned = (point for grid in grids for point in grid.points(bands, styles, defaults))
        points = list(dict.fromkeys(spanned))
        # Points that share a painting stand together, so that they reach one worker.
        order = {key: n for n, key in enumerate(dict.fromkeys(p.painting for p in points))}
        points.sort(key=lambda point: order[point.painting] if point.abstraction else -1)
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
