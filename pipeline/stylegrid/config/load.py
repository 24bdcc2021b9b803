"""Reading spec files, with errors that name the line and the mend."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from stylegrid.config.document import Document, Place
from stylegrid.config.fields import Section
from stylegrid.config.stylize import Again, Spec
from stylegrid.config.train import Recipe
from stylegrid.errors import Refused
from stylegrid.io.locations import located
from stylegrid_manifests import storage

AnySpec = Spec | Recipe | Again
Checked = TypeVar("Checked", bound=Section)

KINDS: dict[str, type[AnySpec]] = {"stylize": Spec, "train": Recipe, "again": Again}
MAX_BYTES = 2 * 2**20


def load(path: str, overrides: Mapping[str, Any] | None = None) -> AnySpec:
    """The spec in a YAML file. Keys in `overrides` replace the file's."""
    uri = located("spec", path)
    file = storage.find(uri)
    if file is None:
        raise Refused(f"{path} is not a file. Name a YAML spec, like jobs/stylize_grid.yaml.")
    if file.size > MAX_BYTES:
        raise Refused(f"{path} is over the limit of 2 MiB. Put long lists of pairs in a CSV file.")
    document = Document(path, storage.read(uri))
    values, lines = document.values, document.lines
    for key in overrides or {}:
        place = tuple(key.split("."))
        lines = {other: line for other, line in lines.items() if other[: len(place)] != place}
    return parse(overridden(values, overrides or {}), uri.rpartition("/")[0] or "/", path, lines)


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A key like `grid.alpha` reaches into a section."""
    result = dict(values)
    for key, value in overrides.items():
        name, _, rest = key.partition(".")
        if rest and not isinstance(result.setdefault(name, {}), dict):
            raise Refused(f"{key}: {name} is not a section of keys. Set {name} as a whole.")
        result[name] = overridden(result[name], {rest: value}) if rest else value
    return {name: value for name, value in result.items() if value is not None}


def setting(text: str) -> tuple[str, Any]:
    """From `key=value`, where the value is YAML."""
    key, equals, value = text.partition("=")
    if not equals:
        raise Refused(f"--set: write {text} as key=value, like grid.alpha=0.5.")
    return key, Document("--set", f"value: {value}".encode()).values.get("value")


def parse(
    values: Mapping[str, Any], folder: str, source: str, lines: Mapping[Place, int] | None = None
) -> AnySpec:
    kind = values.get("kind", "stylize")
    if not isinstance(kind, str) or kind not in KINDS:
        raise Refused(f"{source}: kind: {kind!r} is unknown. Use {', '.join(KINDS)}.")
    return validated(KINDS[kind], values, folder, source, lines)


def validated(
    section: type[Checked],
    values: Mapping[str, Any],
    folder: str,
    source: str,
    lines: Mapping[Place, int] | None = None,
) -> Checked:
    try:
        return section.model_validate(values, context={"folder": folder})
    except ValidationError as failure:
        # A mistyped key also leaves its true key missing; the typo is the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        # Pydantic adds the names of union branches to the place; they hold brackets or are types.
        place = tuple(p for p in error["loc"] if "[" not in str(p) and p != "constrained-int")
        problem = _explain(error)
        line = _line_of(place or tuple(problem.partition(":")[0].split(".")), lines or {})
        where = f"{source}, line {line}" if line else source
        keys = ".".join(part for part in place if isinstance(part, str))
        raise Refused(f"{where}: {keys + ': ' if keys else ''}{problem}.") from None


def json_schema() -> dict[str, Any]:
    return {"title": "stylegrid spec", **TypeAdapter(AnySpec).json_schema()}


def _explain(error: ErrorDetails) -> str:
    given = f"{error['input']!r:.60}"
    if error["type"] == "extra_forbidden":
        key, sections = str(error["loc"][-1]), json_schema()["$defs"].values()
        known = {name for section in sections for name in section["properties"]}
        if key in known:
            return "this key does not belong here. See its place in docs/spec.md"
        close = difflib.get_close_matches(key.lower(), known, 1)
        return f"unknown key. {f'Did you mean {close[0]}? If not, r' if close else 'R'}emove it"
    if error["type"] == "missing":
        return "is missing. Add it"
    if error["type"] == "model_type":
        return f"must hold keys with their values, not {given}"
    if error["type"] == "string_pattern_mismatch":
        return f"needs exactly one *, unlike {given}"
    if error["type"] == "value_error":
        return error["msg"].removeprefix("Value error, ")
    rule = re.sub("[Tt]uple", "list", error["msg"].replace("Input should", "must"))
    return f"{rule.partition(', unable')[0]}, not {given}"


def _line_of(place: Place, lines: Mapping[Place, int]) -> int | None:
    known: Place = ()
    for part in place:
        if (*known, part) in lines:
            known = (*known, part)
    return lines.get(known)
