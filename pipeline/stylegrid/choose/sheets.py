"""Contact sheets: one for each pair that has several pictures, and one of the picks."""

import hashlib
import io
import itertools
import math
from collections.abc import Sequence

from PIL import Image

from stylegrid.choose.axes import axes_of, is_neutral, natural
from stylegrid.choose.catalogue import Catalogue, Entry
from stylegrid.io import encoding, generated
from stylegrid.io.drawing import Cell, sheet
from stylegrid.plan.pictures.ids import pair_stem

MAX_CELLS = 400
LOOSE_COLUMNS = 6
# Sheets in roots of version 1 are known by this description, and have no checksum.
VERSION_1_SIGNATURE = "stylegrid contact sheet"


def write_sheets(catalogue: Catalogue, only_remove: bool) -> None:
    """Our sheets of pictures that are gone are removed. One that was edited is left alone."""
    root, pairs = catalogue.root, dict[str, list[Entry]]()
    for entry in () if only_remove else catalogue.entries:
        inputs = [(file.name, file.digest) for file in entry.inputs.files]
        key = hashlib.sha256(repr((inputs, entry.settings)).encode()).hexdigest()[:8]
        pairs.setdefault(f"sheets/{pair_stem(entry.inputs)}__{key}.jpg", []).append(entry)
    wanted = {path: some for path, some in pairs.items() if 1 < len(some) <= MAX_CELLS}
    for path in root.paths("sheets"):
        data = root.read(path)
        if not (
            generated.is_untouched(data) or encoding.description_of(data) == VERSION_1_SIGNATURE
        ):
            wanted.pop(path, None)
        elif path not in wanted:
            root.remove(path)
    for path, some in wanted.items():
        generated.write_image(f"{root.uri}/{path}", _contact_sheet(catalogue, some))


def _cell(catalogue: Catalogue, path: str, caption: str = "") -> Cell:
    data = catalogue.thumbnail(path)
    return Cell(Image.open(io.BytesIO(data)) if data else Image.new("RGB", (4, 3), "grey"), caption)


def _in_rows(cells: Sequence[Cell], columns: int = LOOSE_COLUMNS) -> list[Sequence[Cell]]:
    return [cells[start : start + columns] for start in range(0, len(cells), columns)]


def picks_sheet(catalogue: Catalogue, picks: Sequence[Entry]) -> Image.Image:
    cells = []
    for entry in picks[:MAX_CELLS]:
        unusual = (f"{n} {value}" for n, value in entry.point.items() if not is_neutral(n, value))
        lines = (" + ".join(s.name for s in entry.inputs.styles), ", ".join(unusual), entry.id)
        cells.append(_cell(catalogue, entry.thumbnail, "\n".join(lines)))
    return sheet([], _in_rows(cells, 4 if len(cells) <= 24 else LOOSE_COLUMNS))


def _contact_sheet(catalogue: Catalogue, entries: Sequence[Entry]) -> Image.Image:
    first, (columns, fixed, _) = entries[0], axes_of([entry.point for entry in entries])
    axes = {name: sorted(set(values), key=natural) for name, values in columns.items()}
    content, *files = first.inputs.files
    roles = {first.inputs.mask: "mask: ", first.inputs.outside: "outside: "}
    inputs = [_cell(catalogue, catalogue.photo_of(first), content.name)]
    inputs += (
        _cell(catalogue, catalogue.thumbnail_of(f), roles.get(f, "") + f.name) for f in files
    )
    unusual = (f"{name} {value}" for name, value in fixed.items() if not is_neutral(name, value))
    footer = "   ".join((first.config.method, *unusual))
    at = {
        tuple(values[index] for values in columns.values()): entry.thumbnail
        for index, entry in enumerate(entries)
    }
    if len(at) < math.prod(map(len, axes.values())) or len(axes) < 2:
        # One axis, or points that are no full grid: each says where it stands.
        places = sorted(at, key=lambda place: [natural(value) for value in place])
        captions = ("\n".join(map(" ".join, zip(axes, place, strict=True))) for place in places)
        cells = [_cell(catalogue, at[p], text) for p, text in zip(places, captions, strict=True)]
        return sheet(inputs, _in_rows(cells), footer=footer)
    *down, across = axes
    lines = list(itertools.product(*(axes[name] for name in down)))
    return sheet(
        inputs,
        [[_cell(catalogue, at[*line, value]) for value in axes[across]] for line in lines],
        [f"{across} {value}" for value in axes[across]],
        [list(map(" ".join, zip(down, line, strict=True))) for line in lines],
        footer,
    )
