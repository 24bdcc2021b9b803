"""Labelled tables of images."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import font_roboto
from PIL import Image, ImageDraw, ImageFont, ImageOps

from stylegrid.io.images import on_white

PAPER, INK, FAINT_INK = "#f7f5f0", "#23211d", "#77716a"
MARGIN, GAP, LINE = 28, 6, 26


class Cell(NamedTuple):
    image: Image.Image | None
    caption: str = ""


@cache
def _font() -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accented letters.
    return ImageFont.truetype(font_roboto.font_files["Roboto"], 17)


def _fitted(image: Image.Image, width: int, height: int) -> Image.Image:
    return ImageOps.contain(on_white(image), (width, height), Image.Resampling.HAMMING)


def _write(
    page: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    room: int,
    anchor: str,
    ink: str = INK,
) -> None:
    # A Mac stores an accent apart from its letter.
    font, shown = _font(), unicodedata.normalize("NFC", " ".join(text.split()))
    while len(shown) > 4 and font.getlength(shown) > room:
        shown = shown[:-4] + "..."
    page.text(place, shown, ink, font, anchor)


def sheet(
    inputs: Sequence[Cell],
    rows: Sequence[Sequence[Cell]],
    column_labels: Sequence[str] = (),
    row_labels: Sequence[Sequence[str]] = (),
    footer: str = "",
) -> Image.Image:
    """The inputs down the left, and beside them the table. A row's label is a few lines."""
    first = next(cell.image for row in rows for cell in row if cell.image)
    scale = 300 / max(first.size)
    width, height = (max(round(side * scale), 120) for side in first.size)
    captions = max(
        (cell.caption.count("\n") + 1 for row in rows for cell in row if cell.caption), default=0
    )
    pitch = (width + GAP, height + GAP + captions * LINE)
    aside = [(_fitted(cell.image, 260, 320), cell.caption) for cell in inputs if cell.image]
    left = MARGIN + (260 + MARGIN) * bool(aside) + 160 * any(row_labels)
    top = MARGIN + LINE * bool(column_labels)
    aside_height = sum(image.height + 2 * LINE for image, _ in aside)
    bottom = top + max(len(rows) * pitch[1], aside_height)
    size = (
        left + max(map(len, rows)) * pitch[0] - GAP + MARGIN,
        bottom + MARGIN + LINE * bool(footer),
    )
    paper = Image.new("RGB", size, PAPER)
    page = ImageDraw.Draw(paper)

    y = top
    for image, caption in aside:
        paper.paste(image, (MARGIN, y))
        _write(page, (MARGIN, y + image.height + GAP), caption, 280, "la", FAINT_INK)
        y += image.height + 2 * LINE
    for column, label in enumerate(column_labels):
        _write(page, (left + column * pitch[0] + width / 2, top - GAP - 2), label, width, "md")
    for number, lines in enumerate(row_labels):
        for index, line in enumerate(lines):
            y = top + number * pitch[1] + (height - (len(lines) - 1) * LINE) // 2 + index * LINE
            _write(page, (left - 2 * GAP, y), line, 170, "rm")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            x, y = left + column * pitch[0], top + number * pitch[1]
            if cell.image:
                image = _fitted(cell.image, width, height)
                paper.paste(
                    image, (x + (width - image.width) // 2, y + (height - image.height) // 2)
                )
            for index, line in enumerate(cell.caption.splitlines()):
                _write(page, (x + width / 2, y + height + 3 + index * LINE), line, width, "ma")
    _write(page, (left, bottom + GAP), footer, size[0] - left, "la", FAINT_INK)
    return paper
