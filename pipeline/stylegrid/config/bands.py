"""The `bands` of a spec: names for ranges of a style's components."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from stylegrid.config.fields import Section, Share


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
