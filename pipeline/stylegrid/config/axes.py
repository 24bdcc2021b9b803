"""The axes of a grid. `Point` is their one table.

A field that is added to `Point` becomes a key of `grid`, a keyword in Python, a part of the id, a
column of the manifest and an axis of the gallery. Its default is its neutral value, at which
pictures keep the ids that they had before the axis existed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, get_type_hints

MEAN = "mean"
ONLY_BAND = "all"  # of a method that has no components
MAX_STROKE = 4


class Axis(NamedTuple):
    low: float
    high: float
    description: str
    drawable: bool = True


class Draw(NamedTuple):
    """Stands for a value that is drawn anew for each content. Draws of one name are equal."""

    name: str
    low: float
    high: float

    def value(self, chance: float) -> float:
        if isinstance(self.low, int):
            low, high = sorted((self.low, self.high))
            return min(high, low + int((high - low + 1) * chance))
        return round(self.low + (self.high - self.low) * chance, 4)


class Point(NamedTuple):
    alpha: Annotated[float, Axis(0, 1, "From the content (0) to full stylization (1).")] = 1.0
    beta: tuple[float, ...] = (1.0, 1.0)  # for the mean, then for each band
    mix: tuple[tuple[float, ...], ...] = ((1.0, 1.0),)  # for each style, in the order of `beta`
    keep_colour: Annotated[float, Axis(0, 1, "1 keeps the content's colours.")] = 0.0
    stroke: Annotated[
        float, Axis(0.125, MAX_STROKE, "Larger gives larger strokes.", drawable=False)
    ] = 1.0
    abstraction: Annotated[
        float, Axis(0, 1, "How far the style's large shapes replace the photo's. 0 is one pass.")
    ] = 0.0
    variant: Annotated[int, Axis(0, 2**31, "A seeded variation on the style. 0 is none.")] = 0

    @property
    def is_drawn(self) -> bool:
        return any(isinstance(value, Draw) for value in (*self, *self.beta))

    @property
    def painting(self) -> "Point":
        """Points with the same painting differ only in how it is laid over the photo."""
        return self._replace(alpha=1.0, keep_colour=0.0)

    def drawn(self, chance: Callable[[str], float]) -> "Point":
        """`chance` gives a number from 0 to 1 for a draw's name, and is asked once for each."""
        draws = dict.fromkeys(value for value in (*self, *self.beta) if isinstance(value, Draw))
        values: dict[Any, Any] = {draw: draw.value(chance(draw.name)) for draw in draws}
        scalars = Point._make(values.get(value, value) for value in self)
        return scalars._replace(beta=tuple(values.get(beta, beta) for beta in self.beta))

    def values(self, bands: Sequence[str]) -> dict[str, Any]:
        """As the manifest has them."""
        names, shares = (MEAN, *bands), zip(*self.mix, strict=True)
        return self._asdict() | {
            "beta": dict(zip(names, self.beta, strict=True)) if ONLY_BAND not in bands else {},
            "mix": dict(zip(names, shares, strict=True)) if len(self.mix) > 1 else {},
        }

    @classmethod
    def of(cls, values: Mapping[str, Any], bands: Sequence[str]) -> "Point":
        """The inverse of `values`."""
        names, beta, mix = (MEAN, *bands), dict(values["beta"]), dict(values["mix"])
        return cls(
            beta=tuple(beta.get(name, 1.0) for name in names),
            mix=tuple(zip(*(mix.get(name, [1.0]) for name in names), strict=True)),
            **{name: values[name] for name in AXES},
        )

    def labels(self, bands: Sequence[str]) -> dict[str, str]:
        """Each axis's name and this point's value on it, as people read them."""
        labels: dict[str, str] = {}
        for axis, value in self.values(bands).items():
            if isinstance(value, dict):
                labels |= {f"{axis} {band}": _short(one) for band, one in value.items()}
            else:
                labels[axis] = _short(value)
        return labels


# The axes that hold one number. `beta` and `mix` hold one for each band.
AXES: dict[str, Axis] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Point, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}
NEUTRAL: dict[str, float] = {name: Point._field_defaults[name] for name in AXES}


def _short(value: Any) -> str:
    if isinstance(value, Draw):
        return "drawn"
    if isinstance(value, tuple):
        return ":".join(f"{share:.3g}" for share in value)
    return str(value) if isinstance(value, int) else f"{value:g}"
