"""The look is pinned: it cannot change without a new edition.

While an edition is unreleased, `python -m tests.render.test_look` draws its pictures anew and
prints its digest.
"""

import hashlib

import numpy as np
import pytest
from PIL import Image

from stylegrid import Stylizer
from stylegrid.models import editions, files
from styleops.painting.look import LOOK
from tests.helpers import PAINTINGS, PHOTOS, distance, shorten_best
from tests.servers import REPOSITORY

GOLDEN = REPOSITORY / f"tests/render/golden/edition_{editions.LATEST}"
METHODS, SIDES = ("cwft", "projection", "adain"), (128, 384, 700)
# In float32, `exact` is `full`.
QUALITIES = {"draft": "draft", "full": "full", "exact": "full", "best": "best"}
CELL = 64


def digest():
    weights = (
        files.digest(files.unpack(path)[0])
        for path in (files.SUBJECT_FINDER, files.FINISHER, files.NARROW_VGG)
    )
    return hashlib.sha256(repr((LOOK, *weights)).encode()).hexdigest()[:16]


def draw(method, quality, side, monkeypatch):
    """The whole picture shrunk, and a piece of it at 100%."""
    monkeypatch.setattr("stylegrid.render.devices.has_bfloat16", lambda device: False)
    # The digest holds the number of steps. More of them would magnify each processor's rounding.
    shorten_best(monkeypatch, (1, 1, 1))
    picture = Stylizer(method, quality=quality, device="cpu").stylize(
        PHOTOS[0], PAINTINGS[3], size=side
    )
    piece = picture.crop((side // 2, side // 2, side // 2 + CELL, side // 2 + CELL))
    return np.hstack([picture.resize((CELL, CELL), Image.Resampling.BOX), piece])


def test_the_editions_digest_is_that_of_the_look():
    assert editions.EDITIONS[editions.LATEST].look == digest()


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("method", METHODS)
def test_the_pictures_are_the_editions(method, quality, side, monkeypatch):
    golden = np.asarray(Image.open(GOLDEN / f"{method}_{QUALITIES[quality]}_{side}.png"))
    drawn = draw(method, quality, side, monkeypatch)
    assert distance(drawn[:, :CELL], golden[:, :CELL]) < 1
    # Another processor's rounding may choose another patch here and there.
    assert np.median(np.abs(drawn[:, CELL:] - golden[:, CELL:].astype(float))) <= 2


if __name__ == "__main__":
    GOLDEN.mkdir(parents=True, exist_ok=True)
    for method in METHODS:
        for quality in dict.fromkeys(QUALITIES.values()):
            for side in SIDES:
                drawn = draw(method, quality, side, pytest.MonkeyPatch())
                Image.fromarray(drawn).save(
                    GOLDEN / f"{method}_{quality}_{side}.png", optimize=True
                )
    print(digest())
