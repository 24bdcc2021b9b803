"""One contact sheet for each pair that has several pictures."""

import hashlib
import io
import itertools
import math
from collections.abc import Sequence

from PIL import Image

from stylegrid.io import images
from stylegrid.plan.ids import pair_stem
from stylegrid.report.axes import axes_of, natural
from stylegrid.report.catalogue import Entry, thumbnail_of
from stylegrid.report.drawing import Cell, sheet
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root

MAX_CELLS = 400
LOOSE_COLUMNS = 6
SIGNATURE = "stylegrid contact sheet"


def write_sheets(root: Root, entries: Sequence[Entry]) -> None:
    """Needs the thumbnails. Our sheets of pictures that are gone are removed."""
    pairs: dict[str, list[Entry]] = {}
    for entry in entries:
        inputs = [(file.name, file.digest) for file in entry.inputs.files]
        key = hashlib.sha256(repr((inputs, entry.settings)).encode()).hexdigest()[:8]
        pairs.setdefault(f"sheets/{pair_stem(entry.inputs)}__{key}.jpg", []).append(entry)
    wanted = {path: some for path, some in pairs.items() if 1 < len(some) <= MAX_CELLS}
    for path, some in wanted.items():
        data = images.encode(images.Picture(_contact_sheet(root, some)), "JPEG", 92, SIGNATURE)
        storage.with_retries(storage.replace, f"{root.uri}/{path}", data)
    for path in root.paths("sheets") - wanted.keys():
        if images.description_of(root.read(path)) == SIGNATURE:
            storage.with_retries(storage.remove, f"{root.uri}/{path}")


def _contact_sheet(root: Root, entries: Sequence[Entry]) -> Image.Image:
    def cell(path: str | None, caption: str = "") -> Cell:
        try:
            return Cell(Image.open(io.BytesIO(root.read(path))) if path else None, caption)
        except FileNotFoundError:
            return Cell(None, caption)

    first, (columns, fixed) = entries[0], axes_of([entry.point for entry in entries])
    axes = {name: sorted(set(values), key=natural) for name, values in columns.items()}
    inputs = [cell(first.content_thumbnail, first.inputs.content.name)]
    inputs += (cell(thumbnail_of(style), style.name) for style in first.inputs.all_styles)
    unusual = (f"{name} {value}" for name, value in fixed.items() if value != _usual(name))
    footer = "   ".join((first.config.method, *unusual))
    at = {
        tuple(values[index] for values in columns.values()): entry.thumbnail
        for index, entry in enumerate(entries)
    }
    if len(at) < math.prod(map(len, axes.values())) or len(axes) < 2:
        # One axis, or points that are no full grid: each says where it stands.
        places = sorted(at, key=lambda place: [natural(value) for value in place])
        cells = [cell(at[p], "\n".join(map(" ".join, zip(axes, p, strict=True)))) for p in places]
        rows = [cells[i : i + LOOSE_COLUMNS] for i in range(0, len(cells), LOOSE_COLUMNS)]
        return sheet(inputs, rows, footer=footer)
    *down, across = axes
    lines = list(itertools.product(*(axes[name] for name in down)))
    return sheet(
        inputs,
        [[cell(at[*line, value]) for value in axes[across]] for line in lines],
        [f"{across} {value}" for value in axes[across]],
        [list(map(" ".join, zip(down, line, strict=True))) for line in lines],
        footer,
    )


def _usual(axis: str) -> str:
    return "0" if axis == "keep_colour" else "1"
