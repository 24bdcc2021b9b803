"""Field types that stylizing and training specs share."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
)

from stylegrid.io.locations import locate, writable


class Section(BaseModel):
    """A mapping in a spec."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


def _located(text: str, info: ValidationInfo) -> str:
    return locate(text, (info.context or {}).get("folder", ""))


def location_or(*names: str) -> AfterValidator:
    """For a string that is one of these names, or else a location."""
    return AfterValidator(lambda text, info: text if text in names else _located(text, info))


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def one_or_more(item: Any) -> BeforeValidator:
    """Lets a single item stand for a list of one."""
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


def either(first: Any, second: Any, is_second: Callable[[Any], bool]) -> Any:
    """A union chosen by the value's shape, so that an error speaks of one branch only."""
    return Annotated[
        Annotated[first, Tag("[first]")] | Annotated[second, Tag("[second]")],
        Discriminator(lambda value: "[second]" if is_second(value) else "[first]"),
    ]


Location = Annotated[str, Field(min_length=1), AfterValidator(_located)]
Locations = Annotated[tuple[Location, ...], one_or_more(str)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
OutputLocation = Annotated[Location, AfterValidator(writable)]
