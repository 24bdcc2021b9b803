"""A sheet of what each band of a style does to a content."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from PIL import Image

from stylegrid.errors import Refused
from stylegrid.io import images
from stylegrid.io.images import Resize
from stylegrid.io.sources import located, refusing
from stylegrid.report.drawing import Cell, sheet
from stylegrid.stylizer import Stylizer, load_image
from stylegrid_manifests import storage
from styleops import cwft

SIZE = 384
# The first components hold far more variance each, so the bands widen.
EDGES = (2, 8, 32, 128)
SIGNATURE = "stylegrid components"


def write_components(
    content: str, style: str, output: str | None, edges: Sequence[int], model: str | None
) -> str:
    content, style = located("content", content), located("style", style)
    uri = located("--output", output or f"components__{Path(content).stem}__{Path(style).stem}.png")
    for place, file in (("content", content), ("style", style)):
        with refusing(place, file):
            if not storage.find(file):
                raise Refused(f"{place}: {file} is not a file. Name one image.")
    if storage.find(uri) and images.description_of(storage.read(uri)) != SIGNATURE:
        raise Refused(f"--output: {uri} is another file, and would be overwritten. Name a new one.")
    drawn = components_sheet(content, style, sorted({0, *(edges or EDGES), 256}), model)
    kind = images.FORMAT_OF_SUFFIX.get(images.suffix(uri), "PNG")
    storage.replace(uri, images.encode(images.Picture(drawn), kind, description=SIGNATURE))
    return uri


def components_sheet(
    content: str, style: str, edges: Sequence[int], model: str | None
) -> Image.Image:
    bands = {f"{start}-{stop}": (start, stop) for start, stop in pairwise(edges)}
    stylizer = Stylizer(bands=bands, model=model)
    photo, painting = load_image(content, Resize(SIZE)), stylizer.style(style)
    shares = cwft.variance_shares(painting.stats().features)[0]
    rows = {
        "up to it": lambda band, other: other <= band,
        "without it": lambda band, other: other != band,
        "alone": lambda band, other: other == band,
    }

    def cell(band: int, keeps: Callable[[int, int], bool]) -> Cell:
        beta = {name: float(keeps(band, other)) for other, name in enumerate(bands)}
        return Cell(stylizer.stylize(photo, painting, beta=beta))

    return sheet(
        [Cell(photo, "content"), Cell(load_image(style, Resize(SIZE)), "style")],
        [[cell(band, keeps) for band in range(len(bands))] for keeps in rows.values()],
        [f"[{a}, {b}]: {shares[a:b].sum():.0%} of variance" for a, b in bands.values()],
        [[label] for label in rows],
        "Each column is a band of the style's components, as a spec's bands would name it.",
    )
