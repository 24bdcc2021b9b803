"""Draws a figure of either paper as one labelled sheet: python jobs/papers/figures.py NAME FILE

NAME is choi_5, choi_6, choi_7, choi_8 or huang_3. Choi's take their settings from the specs here,
and a third argument names another decoder for them.
"""

import sys
from pathlib import Path

import torch
from PIL import Image

from stylegrid import Stylizer
from stylegrid.config import load as specs
from stylegrid.config.grid import Sweep
from stylegrid.io import sources
from stylegrid.io.drawing import Cell, sheet
from stylegrid.io.images import Resize
from stylegrid.models import networks
from stylegrid.render.compositing import Compositor
from stylegrid.stylizer import load_image
from styleops.linalg import Components
from styleops.painting.guidance import ImageStats

HERE = Path(__file__).parent
SAMPLES = HERE.parent / "samples"
SIZE = Resize(256)
HUANG_PAIRS = (
    ("photos/astronaut.jpg", "contrasting/hokusai_great_wave.jpg"),
    ("photos/chelsea.jpg", "contrasting/kandinsky_composition_viii.jpg"),
    ("photos/coffee.jpg", "paintings/van_gogh_church_at_auvers.jpg"),
)


def whitened(stylizer: Stylizer, photo: Image.Image) -> Image.Image:
    """Equation 6 alone: the transform to a style of mean 0 and covariance 1."""
    renderer, count = stylizer.renderer, stylizer.renderer.card.channels
    white, colours = (
        Components(torch.zeros(1, n), torch.eye(n)[None], torch.ones(1, n)) for n in (count, 3)
    )
    encoded = renderer.encode(networks.uint8_of([photo]))
    (rendered,) = renderer.render(encoded, [ImageStats((white,), colours)], [stylizer.point({})])
    return Image.fromarray(rendered.checked()[0].numpy())


def choi(number: str, model: str = "paper") -> Image.Image:
    spec = specs.load(str(HERE / f"choi_figure_{number}.yaml"))
    bands = spec.bands if "bands" in spec.model_fields_set else None
    stylizer = Stylizer(model=model, bands=bands, style_size=spec.style_size, device="cpu")
    listed = sorted(file.uri for x in spec.style for file in sources.expand("style", x).images)
    blends = [pair.style for pair in spec.pairs] or [[uri] for uri in listed]
    photo = load_image((spec.content or [spec.pairs[0].content])[0], Resize(spec.size))
    compositor = Compositor(stylizer.renderer, photo, None, None)
    sweep = Sweep.of(spec.grid, stylizer.config.band_names, len(blends[0]), {})
    rows = [
        [Cell(x) for x in compositor.paint([*map(stylizer.style, blend)], sweep.points)]
        for blend in blends
    ]
    inputs, title = [Cell(photo, "content")], f"Choi's figure {number}"
    styles = [Cell(load_image(uri, SIZE)) for blend in blends for uri in blend]
    labels = [label.replace("_", " ").split(",") for label in sweep.labels]
    if number in "78":  # one pair over two axes
        side = round(len(labels) ** 0.5)
        rows = [rows[0][first : first + side] for first in range(0, len(labels), side)]
        across, down = (
            [next(part for part in label if band in part) for label in some]
            for band, some in (("lower", labels[:side]), ("upper", labels[::side]))
        )
        return sheet(inputs + styles, rows, across, [[x] for x in down], title)
    across = [label[0] for label in labels]
    if number == "5":
        inputs.append(Cell(whitened(stylizer, photo), "whitened content"))
        across = ["mean style", *(f"+ {band}%" for band in spec.bands), "whole style"]
    rows = [[*row, style] for row, style in zip(rows, styles, strict=True)]
    return sheet(inputs, rows, [*across, "style"], footer=title)


def huang() -> Image.Image:
    names = {"cwft": "WCT", "adain": "AdaIN", "projection": "Style Projection + skips + KL"}
    stylizers = [Stylizer(method, model="paper", style_size=SIZE.short_side) for method in names]
    rows = []
    for pair in HUANG_PAIRS:
        images = [load_image(SAMPLES / name, Resize(384, crop=384)) for name in pair]
        rows.append([Cell(x) for x in (*images, *(one.stylize(*images) for one in stylizers))])
    across = ["content", "style", *names.values()]
    return sheet([], rows, across, footer="Huang's figure 3")


if __name__ == "__main__":
    paper, _, number = sys.argv[1].partition("_")
    (choi(number, *sys.argv[3:]) if paper == "choi" else huang()).convert("RGB").save(sys.argv[2])
