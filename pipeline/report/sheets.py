"""One contact sheet for each pair that has several pictures."""

import hashlib
import io
import itertools
import math
from collections.abc import Sequence

from PIL import Image

from manifests import storage
from manifests.root import Root
from pipeline import images
from pipeline.report.catalogue import Entry, natural, thumbnail_of
from pipeline.report.drawing import Cell, sheet
from pipeline.stylize.naming import pair_stem

MAX_CELLS = 400
LOOSE_COLUMNS = 6
SIGNATURE = "stylegrid contact sheet"


def write_sheets(root: Root, entries: Sequence[Entry]) -> None:
    """Needs the thumbnails. Our sheets of pictures that are gone are removed."""
    pairs: dict[str, list[Entry]] = {}
    for entry in entries:
        inputs = [(file.name, file.digest) for file in entry.cast.inputs]
        key = hashlib.sha256(repr((inputs, entry.settings)).encode()).hexdigest()[:8]
        pairs.setdefault(f"sheets/{pair_stem(entry.cast)}__{key}.jpg", []).append(entry)
    wanted = {path: some for path, some in pairs.items() if 1 < len(some) <= MAX_CELLS}
    for path, some in wanted.items():
        data = images.encode(images.Picture(_contact_sheet(root, some)), "JPEG", 92, SIGNATURE)
        storage.patiently(storage.replace, f"{root.uri}/{path}", data)
    for path in root.paths("sheets") - wanted.keys():
        if images.description_of(root.read(path)) == SIGNATURE:
            storage.patiently(storage.remove, f"{root.uri}/{path}")


def _contact_sheet(root: Root, entries: Sequence[Entry]) -> Image.Image:
    def cell(path: str | None, caption: str = "") -> Cell:
        try:
            return Cell(Image.open(io.BytesIO(root.read(path))) if path else None, caption)
        except FileNotFoundError:
            return Cell(None, caption)

    first, axes = entries[0], _axes(entries)
    inputs = [cell(first.content_thumbnail, first.cast.content.name)]
    inputs += (cell(thumbnail_of(style), style.name) for style in first.cast.all_styles)
    fixed = (f"{n} {v}" for n, v in first.point.items() if n not in axes and v != _usual(n))
    footer = "   ".join((first.look.method, *fixed))
    at = {tuple(entry.point[name] for name in axes): entry.thumbnail for entry in entries}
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


def _axes(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """Those that vary, less any that merely follow from the others, as a blend's mean does."""
    names = [name for name in entries[0].point if len({e.point[name] for e in entries}) > 1]
    for name in sorted(names, key=lambda name: name != "mix mean"):
        rest = [other for other in names if other != name]
        places = {tuple(entry.point[other] for other in rest) for entry in entries}
        if name.startswith("mix") and rest and len(places) == len(entries):
            names = rest
    return {name: sorted({e.point[name] for e in entries}, key=natural) for name in names}


def _usual(axis: str) -> str:
    return "0" if axis == "keep_colour" else "1"
