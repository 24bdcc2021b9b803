"""A data set's annotations: a mirror must neither paint them nor make them untrue."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from stylegrid.config.stylize import Spec
from stylegrid.errors import Refused
from stylegrid.io import decoding, readers
from stylegrid.io.formats import FORMAT_OF_SUFFIX, LOSSY, suffix
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.files import Input

HINT = re.compile(r"mask|label|(?<![a-z])(seg|gt|ann)|trimap|instance|panoptic|semantic", re.I)
# All candidates are opened up to this many. Beyond it, some of each kind of name are.
MAX_OPENED, LEAST_OF_A_KIND = 600, 3
MAX_LABELS, LEAST_FLAT_SHARE = 256, 0.85
# These hold classes or notes, and no pixel positions.
SIZE_FREE_SUFFIXES = {"", "cls", "csv", "md", "tsv", "txt"}


def refuse_label_maps(
    contents: Sequence[Input], read: Callable[[str], bytes] = readers.read
) -> None:
    """Label maps have a few flat colours. So do logos, so a name, a mode or a twin must agree."""
    kinds = defaultdict(list)
    for file in contents:
        if FORMAT_OF_SUFFIX.get(suffix(file.name)) not in LOSSY or HINT.search(file.name):
            kinds[_kind(file.name)].append(file)
    if not kinds:
        return
    stems = Counter(_stem(file.name) for file in contents)
    each = max(LEAST_OF_A_KIND, MAX_OPENED // len(kinds))
    hinted_first = sorted(kinds, key=lambda kind: not HINT.search(kind))[:MAX_OPENED]
    sample = [file for kind in hinted_first for file in kinds[kind][:each]]

    def label_maps(files: Sequence[Input]) -> list[Input]:
        return [file for file in files if _is_label_map(file, stems[_stem(file.name)] > 1, read)]

    if found := in_threads(label_maps, sample):
        example = min(file.name for file in found)
        raise Refused(
            f"content: {example} looks like a label map, whose labels painting would destroy. "
            "Name such files under `copy` to carry them over unchanged, or under `exclude` to "
            "leave them out. If they are pictures, set `paint_label_maps: true`."
        )


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def _kind(name: str) -> str:
    """Alike for the files of one role, such as all of gtFine/*/*_labelIds.png."""
    folder, _, base = re.sub(r"\d+", "", name).rpartition("/")
    ending = base.rpartition("_")[2] if "_" in base else suffix(base)
    return f"{folder}/{ending}"


def _is_label_map(file: Input, has_twin: bool, read: Callable[[str], bytes]) -> bool:
    with suppress(Exception):  # a file that cannot be read fails later, by name
        image = decoding.opened(read(file.uri))
        hinted = bool(HINT.search("/".join(file.uri.split("/")[-2 - file.name.count("/") :])))
        if not (hinted or has_twin or image.mode[0] in "PLI1"):
            return False
        values = np.atleast_3d(np.asarray(image))
        rows = values[:: max(1, len(values) // 128)]
        flat = (rows[:, 1:] == rows[:, :-1]).all(2).mean()
        if flat < LEAST_FLAT_SHARE:
            return False
        # A deep TIFF has been scaled to 8 bits, which merges its small labels into one.
        colours = len(np.unique(rows.reshape(-1, rows.shape[2]), axis=0))
        return colours <= MAX_LABELS and (
            colours > 1 or hinted or has_twin or image.format == "TIFF"
        )
    return False


def refuse_resizing(spec: Spec, copied: Sequence[str], contents: Sequence[Input]) -> None:
    if not (spec.size and copied):
        return
    # A text file with an image's own name holds its boxes as shares, which only a crop spoils.
    boxed = {_stem(file.name) for file in contents} if spec.crop else set()
    for name in copied:
        kind = suffix(name)
        if kind not in SIZE_FREE_SUFFIXES or (kind == "txt" and _stem(name) in boxed):
            raise misfit("copy", name)


def misfit(place: str, name: str) -> Refused:
    return Refused(
        f"{place}: {name} would no longer fit its images once they are resized or cropped. "
        "Remove size and crop."
    )
