"""The shipped models and the default axes. An edition never changes once it is released.

A root keeps the edition that it was begun with, so replaced weights stay in the package.
"""

from collections.abc import Mapping
from typing import NamedTuple, get_args

from stylegrid.choices import MethodName
from stylegrid.models import files

PAPER = "paper"  # as a spec's `model`: the network of the paper that its method is from


class Edition(NamedTuple):
    cwft: tuple[str, str]  # the files of the full model and of the draft
    others: tuple[str, str]
    release: str  # the last one that draws its look
    axes: Mapping[str, float]  # the defaults of a grid, where they are not the neutral values
    components: int = 64
    bands_by: str = "variance"  # what the default bands are halves of
    trims_borders: bool = False  # whether a single pass leaves a style's flat border out
    look: str = ""  # the digest of the look's settings, in the ids of all but single passes

    def model(self, method: str, draft: bool) -> str:
        return _path((self.cwft if method == "cwft" else self.others)[draft])


EDITIONS = {
    1: Edition(
        ("vgg/cwft", "vgg/cwft-draft"),
        ("vgg/projection", "vgg/projection-draft"),
        "0.5.0",
        {},
        components=256,
        bands_by="count",
    ),
    2: Edition(("standalone",) * 2, ("standalone",) * 2, "0.5.0", {"abstraction": 0.5}),
    3: Edition(("collage",) * 2, ("collage",) * 2, "0.5.0", {"abstraction": 0.3}),
    4: Edition(
        ("collage",) * 2,
        ("collage",) * 2,
        "0.6.0",
        {"abstraction": 0.3},
        look="8e2eabc2f92e19f9",
        trims_borders=True,
    ),
}
ON_VGG, FIRST_WITH_PAPERS, LATEST = 1, 4, max(EDITIONS)


def _path(name: str) -> str:
    return str(files.WEIGHTS / f"{name}.safetensors")


def shipped(method: str = "cwft", draft: bool = False, edition: int = LATEST) -> str:
    return EDITIONS[edition].model(method, draft)


def paper(method: str) -> str:
    return _path(f"paper/{method}")


def with_digest(wanted: str) -> str | None:
    """The shipped file that holds these weights."""
    names = (name for one in reversed(EDITIONS.values()) for name in (*one.cwft, *one.others))
    paths = [*map(_path, dict.fromkeys(names)), *map(paper, get_args(MethodName))]
    return next((path for path in paths if files.read_model(path).digest == wanted), None)
