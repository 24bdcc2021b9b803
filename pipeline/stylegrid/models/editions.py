"""The shipped models and the default look. An edition never changes once it is released.

A root keeps the edition that it was begun with, so replaced weights stay in the package.
"""

from collections.abc import Mapping
from typing import NamedTuple

from stylegrid.models import files


class Edition(NamedTuple):
    cwft: tuple[str, str]  # the files of the full model and of the draft
    others: tuple[str, str]
    components: int
    bands_by: str  # what the default bands are halves of
    axes: Mapping[str, float]  # the defaults of a grid, where they are not the neutral values
    release: str  # the last one that draws its look
    look: str = ""  # the digest of the look's settings, in the ids of all but single passes

    def model(self, method: str, draft: bool) -> str:
        names = self.cwft if method == "cwft" else self.others
        return str(files.WEIGHTS / f"{names[draft]}.safetensors")


EDITIONS = {
    1: Edition(
        ("vgg/cwft", "vgg/cwft-draft"),
        ("vgg/projection", "vgg/projection-draft"),
        256,
        "count",
        {},
        "0.5.0",
    ),
    2: Edition(
        ("standalone",) * 2, ("standalone",) * 2, 64, "variance", {"abstraction": 0.5}, "0.5.0"
    ),
    3: Edition(("collage",) * 2, ("collage",) * 2, 64, "variance", {"abstraction": 0.3}, "0.5.0"),
    4: Edition(
        ("collage",) * 2, ("collage",) * 2, 64, "variance", {"abstraction": 0.3}, "0.6.0", "unset"
    ),
}
ON_VGG, LATEST = 1, max(EDITIONS)


def shipped(method: str = "cwft", draft: bool = False, edition: int = LATEST) -> str:
    return EDITIONS[edition].model(method, draft)


def with_digest(wanted: str) -> str | None:
    """The shipped file that holds these weights."""
    names = (name for one in reversed(EDITIONS.values()) for name in (*one.cwft, *one.others))
    paths = (str(files.WEIGHTS / f"{name}.safetensors") for name in dict.fromkeys(names))
    return next((path for path in paths if files.read_model(path).digest == wanted), None)
