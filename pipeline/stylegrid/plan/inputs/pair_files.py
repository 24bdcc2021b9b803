"""Lists of pairs in CSV or Parquet files."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stylegrid.config.axes import AXES, NEUTRAL
from stylegrid.errors import Refused
from stylegrid.io.formats import is_image_name
from stylegrid.io.locations import locate, refusing
from stylegrid.plan.roots import COLUMN_NAMES
from stylegrid_manifests import storage

HEADER_SEARCH_LINES = 20
AXIS_COLUMN = rf"{'|'.join(AXES)}|(?:beta|mix)(_.+)?"
Line = tuple[int, dict[str, Any]]

log = logging.getLogger("stylegrid")


@dataclass(frozen=True, slots=True)
class Listed:
    line: int
    content: str
    style: tuple[str, ...]
    mask: str | None
    outside: str | None
    numbers: tuple[tuple[str, Any], ...]  # the axes that the row gives
    extra: dict[str, Any]


def read_pairs(uri: str, known: Collection[str] = ()) -> tuple[list[Listed], list[pa.Field]]:
    """The pairs, and the columns that pass through to a manifest that has the `known` ones."""
    with refusing("pairs", uri):
        if not storage.find(uri):
            raise Refused(f"pairs: {uri} is not a file. Name a CSV or Parquet file.")
        data = storage.read(uri)
    fields, lines = (_parquet if data.startswith(b"PAR1") else _csv)(uri, data)
    names = [field.name for field in fields]
    if repeated := [name for name in names if [n.lower() for n in names].count(name.lower()) > 1]:
        raise Refused(f"{uri}: the column {repeated[0]!r} stands twice. Rename one.")
    numeric = [name for name in names if re.fullmatch(AXIS_COLUMN, name)]
    # Earlier releases took only alpha and beta as axes, and their roots keep their pictures.
    for name in [name for name in numeric if _free_name(name) in known]:
        log.warning("%s: this output was begun with %s as a plain column, not an axis.", uri, name)
        numeric.remove(name)
    extra = {
        field.name: field.with_name(_free_name(field.name)).with_nullable(True)
        for field in fields
        if field.name not in ("content", "style", "mask", "outside", *numeric)
    }
    folder, pairs = uri.rpartition("/")[0], []

    def located(cell: object) -> str:
        """A list may be made on Windows. Beside a slash, a backslash is part of a name."""
        path = str(cell)
        return locate(path if "/" in path else path.replace("\\", "/"), folder)

    for line, row in lines:
        try:
            styles = row["style"] if isinstance(row["style"], list) else [row["style"]]
            if not (row["content"] and styles and all(styles)):
                raise ValueError("content or style is empty")
            if row.get("outside") and not row.get("mask"):
                raise ValueError("outside needs a mask")
            content, style = located(row["content"]), tuple(map(located, styles))
            mask, outside = (located(row[x]) if row.get(x) else None for x in ("mask", "outside"))
            numbers = tuple((n, _value(n, row[n])) for n in numeric if row[n] not in (None, ""))
        except ValueError as error:
            raise Refused(f"{uri}, row {line}: {error}. Mend or remove the row.") from None
        kept = {field.name: row[name] for name, field in extra.items()}
        pairs.append(Listed(line, content, style, mask, outside, numbers, kept))
    if not pairs:
        raise Refused(f"{uri} lists no pairs. Add rows under its header.")
    return pairs, list(extra.values())


def _free_name(name: str) -> str:
    return f"pair_{name}" if name.lower() in COLUMN_NAMES else name


def _column_name(text: str) -> str:
    """Our own columns may be typed in any case, and as words."""
    joined = re.sub(r"(?i)(?<=^keep)[ _-]colou?r$", "_colour", text.strip())
    ours = re.fullmatch(rf"content|style|mask|outside|{AXIS_COLUMN}", joined, re.IGNORECASE)
    return joined.removesuffix(band := ours[1] or "").lower() + band if ours else text.strip()


def _value(axis: str, value: Any) -> Any:
    if axis.startswith("mix"):
        weights = value if isinstance(value, list) else str(value).split(":")
        return tuple(_number(f"each weight of {axis}, as in 1:3,", x, 0, 100) for x in weights)
    if not isinstance(NEUTRAL.get(axis), int):
        return _number(axis, value, *AXES.get(axis, (0, 1))[:2])
    low, high, *_ = AXES[axis]
    # In 1.000 the mark may part thousands.
    if not (whole := re.fullmatch(r"(\d{1,10})([.,]00?)?", str(value))) or int(whole[1]) > high:
        raise ValueError(f"{axis} must be a whole number from {low} to {high}, not {value!r}")
    return int(whole[1])


def _number(name: str, value: Any, low: float, high: float) -> float:
    # In numbers this small, a comma can only be a decimal mark.
    text = str(value).replace(",", ".")
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = -1
    if not low <= number <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}")
    return number


def _parquet(uri: str, data: bytes) -> tuple[list[pa.Field], list[Line]]:
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise Refused(f"{uri} is not a whole Parquet file: {error}") from None
    table = table.rename_columns([_column_name(name) for name in table.column_names])
    if not {"content", "style"} <= set(table.column_names):
        raise Refused(f"{uri} needs columns named content and style. Rename them.")
    # Categories from pandas would fix this file's own index width in the manifest.
    fields = [
        f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
        for f in table.schema
    ]
    return fields, list(enumerate(table.to_pylist(), 1))


def _csv(uri: str, data: bytes) -> tuple[list[pa.Field], list[Line]]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"{uri} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.") from None
    # The header shows the delimiter, and may stand under a title.
    for delimiter in ",;\t|":
        rows = _rows(uri, text, delimiter)
        for _, cells in itertools.islice(rows, HEADER_SEARCH_LINES):
            header = [_column_name(cell) for cell in cells]
            if {"content", "style"} <= set(header):
                lines = [(n, _named(uri, n, header, row)) for n, row in rows if any(row)]
                _require_closed_quotes(uri, text, delimiter)
                return [pa.field(name, pa.string()) for name in header if name], lines
    raise Refused(f"{uri} needs a header with columns named content and style. Add one.")


def _rows(
    uri: str, text: str, delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise Refused(f"{uri}, row {line}: a quote is not closed. Mend the row.") from None


def _require_closed_quotes(uri: str, text: str, delimiter: str) -> None:
    """An open quote takes in the rows up to the next quote, or all the rest."""
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    tidy = re.sub(rf'" +(?={re.escape(delimiter)}|\r|$)', '"', text, flags=re.MULTILINE)
    for line, cells in _rows(uri, tidy, delimiter, strict=True):
        swallowed = (part for cell in cells for part in cell.splitlines()[1:])
        if any(sum(map(is_image_name, map(str.strip, p.split(delimiter)))) > 1 for p in swallowed):
            raise Refused(f"{uri}, row {line}: a quote is not closed. Mend the row.")


def _named(uri: str, line: int, header: list[str], cells: list[str]) -> dict[str, Any]:
    if any(cells[len(header) :]):
        raise Refused(f"{uri}, row {line} has more cells than the header. Quote names with commas.")
    return {
        name: cell or None for name, cell in itertools.zip_longest(header, cells[: len(header)])
    }
