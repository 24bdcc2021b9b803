"""Field types that stylizing and training specs share."""

import os
import posixpath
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


class Section(BaseModel):
    """A mapping in a spec."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def locate(text: str, folder: str) -> str:
    """An absolute path or s3:// URI. Relative paths start at `folder`."""
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL character")
    scheme, marked, rest = text.removeprefix("file://").partition("://")
    if not marked:
        path = os.path.expanduser(scheme)
        if folder.startswith("s3://") and not os.path.isabs(path):
            return "s3://" + posixpath.normpath(f"{folder.removeprefix('s3://')}/{path}")
        return os.path.abspath(os.path.join(folder, path))
    if scheme != "s3":
        raise ValueError("only paths and s3:// URIs can be used")
    if ":" in rest.partition("/")[0] or "X-Amz-" in rest:
        raise ValueError("write s3://bucket/key, and keep credentials in the AWS_ variables")
    return f"s3://{rest.rstrip('/')}"


def _located(text: str, info: ValidationInfo) -> str:
    return locate(text, (info.context or {}).get("folder", ""))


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
