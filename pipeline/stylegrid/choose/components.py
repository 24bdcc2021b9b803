"""A sheet of what each band of a style does to a content."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from PIL import Image

from stylegrid.config.checks import model_for
from stylegrid.config.render import RenderConfig
from stylegrid.errors import Refused
from stylegrid.io import generated
from stylegrid.io.drawing import Cell, sheet
from stylegrid.io.images import Resize
from stylegrid.io.locations import located, refusing
from stylegrid.models.editions import PAPER
from stylegrid.stylizer import Stylizer, load_image
from stylegrid_manifests import storage

SIZE = 384
# The first components hold far more variance each, so the bands widen.
EDGES = (2, 6, 14, 32)


def write_components(
    content: str, style: str, output: str | None, edges: Sequence[int], model: str | None
) -> str:
    content, style = located("content", content), located("style", style)
    uri = located("--output", output or f"components__{Path(content).stem}__{Path(style).stem}.png")
    for place, file in (("content", content), ("style", style)):
        with refusing(place, file):
            if not storage.find(file):
                raise Refused(f"{place}: {file} is not a file. Name one image.")
    generated.require_free("--output", uri)
    # An edge past the standalone model's components asks for the paper's.
    model = model if model in (None, PAPER) else located("--model", str(model))
    named = {"bands": {"first": (0, max(edges or EDGES))}, "model": model}
    channels = model_for(RenderConfig.model_validate(named)).card.channels
    drawn = components_sheet(content, style, sorted({0, *(edges or EDGES), channels}), model)
    generated.write_image(uri, drawn)
    return uri


def components_sheet(
    content: str, style: str, edges: Sequence[int], model: str | None
) -> Image.Image:
    bands = {f"{start}-{stop}": (start, stop) for start, stop in pairwise(edges)}
    stylizer = Stylizer(bands=bands, model=model)
    photo, painting = load_image(content, Resize(SIZE)), stylizer.style(style)
    shares = painting.stats().levels[0].variance_shares[0]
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
