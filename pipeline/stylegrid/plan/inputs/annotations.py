"""A data set's annotations: a mirror must neither paint them nor make them untrue."""

import heapq
import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stylegrid.config.stylize import Spec
from stylegrid.errors import BadInput, Refused
from stylegrid.io import decoding, readers, sidecars, sources
from stylegrid.io.formats import (
    FORMAT_OF_SUFFIX,
    LOSSY,
    OUTPUT_SUFFIXES,
    is_image_name,
    stem,
    suffix,
)
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.files import Input

Read = Callable[[str], bytes]

LABEL_WORDS = re.compile(
    r"mask|label|(?<![a-z])(seg|gt|ann|parts?(?![a-z]))|truth|trimap|instance|panoptic|semantic",
    re.I,
)
DATA_WORDS = re.compile(r"depth|(?<![a-z])(disp(arity)?|normals|normal.?map|flow)(?![a-z])", re.I)
# All candidates are opened up to this many. Beyond it, some of each kind of name are.
MAX_OPENED, LEAST_OF_A_KIND = 600, 3
MAX_LABELS, LEAST_FLAT_SHARE = 256, 0.85
SEARCHED_BYTES, HASHED_CONTENTS = 2**24, 8
ABSOLUTE_PATH = re.compile(
    r"""(?<![^\s"',;>\[])(?:/|(?:s3|gs|gcs|az|abfs|file)://|[A-Za-z]:\\)[^\r\n\t"',;<]{1,4096}"""
)
BASE64_IMAGE = re.compile(r"(?:/9j/|iVBORw0KGgo|UklGR|R0lGOD)[\w+/\\]{200}", re.ASCII)


class Appearance(NamedTuple):
    flat: bool  # a few colours, in large areas
    blank: bool
    palette: bool
    grey: bool
    deep: bool  # grey, in more than 8 bits


def refuse_other_roles(contents: Sequence[Input], read: Read = readers.read) -> None:
    """Label maps are flat, but so are logos; depth is grey, but so are some photos.

    So each sign needs a second one: a telling name, or another image of the same scene.
    """
    sample = _sample(
        file
        for file in contents
        if FORMAT_OF_SUFFIX.get(suffix(file.name)) not in LOSSY or _is_telling(file.name)
    )
    if not sample:
        return
    stems, twins = Counter(_base(file.name) for file in contents), _twins(sample, contents)
    files = list(dict.fromkeys([*sample, *twins.values(), *contents[:LEAST_OF_A_KIND]]))
    seen = in_threads(lambda file: _appearance(file, read), files)
    looks = {file: look for file, look in zip(files, seen, strict=True) if look}
    in_colour = {kind_of(file.name) for file, look in looks.items() if not look.grey}
    all_deep = all(look.deep for look in looks.values())
    for file in sorted(looks.keys() & set(sample), key=lambda file: file.name):
        look, twin = looks[file], twins.get(file)
        place = "/".join(file.uri.split("/")[-2 - file.name.count("/") :])
        told = LABEL_WORDS.search(place) or stems[_base(file.name)] > 1
        if look.flat and (told or look.deep or ((look.grey or look.palette) and not look.blank)):
            sign = "looks like a label map"
        elif look.deep and not all_deep:
            sign = "has one channel of more than 8 bits, as depth has, unlike other contents"
        elif twin and DATA_WORDS.search(file.name):
            sign = f"is named like data about {twin.name}"
        elif twin and kind_of(twin.name) in in_colour and kind_of(file.name) not in in_colour:
            sign = f"has one channel, and is numbered like {twin.name}, which has colours"
        else:
            continue
        raise Refused(
            f"content: {file.name} {sign}, and painting would destroy its values. Name such files "
            "under `copy` to carry them over unchanged, or under `exclude` to leave them out. "
            "If they are pictures, set `paint_label_maps: true`."
        )


def _is_telling(name: str) -> bool:
    return bool(LABEL_WORDS.search(name) or DATA_WORDS.search(name))


def _base(name: str) -> str:
    return stem(name.rpartition("/")[2])


def kind_of(name: str) -> str:
    """Alike for the files of one role, such as all of gtFine/*/*_labelIds.png."""
    folder, _, base = re.sub(r"\d+", "", name).rpartition("/")
    words = base.strip("_").split("_")
    return f"{folder}/{words[-2:] if len(words) > 1 else base.partition('.')[2]}"


def _sample(files: Iterable[Input]) -> list[Input]:
    kinds = defaultdict(list)
    for file in files:
        kinds[kind_of(file.name)].append(file)
    each = max(LEAST_OF_A_KIND, MAX_OPENED // max(1, len(kinds)))
    telling_first = sorted(kinds, key=lambda kind: not _is_telling(kind))[:MAX_OPENED]
    return [file for kind in telling_first for file in kinds[kind][:each]]


def _twins(sample: Sequence[Input], contents: Sequence[Input]) -> dict[Input, Input]:
    """For each file, one of another kind that has the same numbers in its name, or its name."""

    def scene(name: str) -> str:
        base = name.rpartition("/")[2].partition(".")[0]
        return " ".join(re.findall(r"\d+", base)) or base

    scenes = {scene(file.name): dict[str, Input]() for file in sample}
    for file in contents:
        if (kinds := scenes.get(scene(file.name))) is not None and len(kinds) < LEAST_OF_A_KIND:
            kinds.setdefault(kind_of(file.name), file)
    return {
        file: twin
        for file in sample
        for kind, twin in scenes[scene(file.name)].items()
        if kind != kind_of(file.name) and not _is_telling(twin.name)
    }


def _appearance(file: Input, read: Read) -> Appearance | None:
    with suppress(Exception):  # a file that cannot be read fails later, by name
        image = decoding.opened(read(file.uri), exact=True)
        decoding.require_within_limit(image.size)
        values = np.atleast_3d(np.asarray(image))
        rows = values[:: max(1, len(values) // 128)]
        flat = (rows[:, 1:] == rows[:, :-1]).all(2).mean() >= LEAST_FLAT_SHARE
        colours = len(np.unique(rows.reshape(-1, rows.shape[2]), axis=0)) if flat else 0
        grey, deep = image.mode[0] in "LI1F", image.mode[0] in "IF"
        return Appearance(0 < colours <= MAX_LABELS, colours == 1, image.mode[0] == "P", grey, deep)
    return None


def refuse_untrue(
    spec: Spec,
    kept: Sequence[Input],
    contents: Sequence[Input],
    folders: list[str],
    read: Read = readers.read,
) -> None:
    """`kept` go unchanged beside the pictures of the `contents`.

    Those lie in the `folders`. Without any, they are members of shards.
    """
    vouched = sources.matcher(spec.still_true)
    # A `.cls` is one class, by WebDataset's rules.
    if not (kept := [x for x in kept if suffix(x.name) != "cls" and not vouched(x.name)]):
        return
    notes = [file for file in kept if not is_image_name(file.name)]
    if spec.size:
        doubt = "may hold sizes or positions in pixels, and would no longer fit the resized images"
        raise _untrue(kept[0], doubt, "Remove size and crop")
    renamed = [file.name for file in contents if _is_renamed(spec, file.name)]
    # In a shard a key joins a sample's members, whatever their suffixes.
    if notes and renamed and folders and not spec.shard_size:
        doubt = f"may name the images, and format changes names such as {renamed[0]}"
        raise _untrue(notes[0], doubt, "Remove format")
    _search(notes, contents, set(map(posixpath.basename, renamed)), folders, read)


def _is_renamed(spec: Spec, name: str) -> bool:
    # A sample's key has no dot, and its suffix is in lower case.
    if spec.shard_size and ("." in _base(name) or not name.endswith(suffix(name))):
        return True
    return spec.format is not None and not name.endswith(f".{OUTPUT_SUFFIXES[spec.format]}")


def _untrue(file: Input, doubt: str, mend: str) -> Refused:
    return Refused(
        f"copy: {file.name} {doubt}. {mend}. If such files are right as they are, name them "
        "under `still_true`."
    )


def _search(
    notes: list[Input], contents: Sequence[Input], old: set[str], folders: list[str], read: Read
) -> None:
    """Refuse notes that belong to the original images, or use the `old` names of renamed ones."""
    # A list stands for many images, so those come before the files that belong to one.
    bases = {_base(file.name) for file in contents}
    sample = _sample(sorted(notes, key=lambda file: _base(file.name) in bases))
    noted, checksums = {_base(file.name) for file in sample}, dict[str, str]()
    originals = {file.name: file.uri for file in contents if folders}
    for name in heapq.nsmallest(HASHED_CONTENTS, originals, lambda x: (_base(x) not in noted, x)):
        with suppress(BadInput, OSError):
            data = read(originals[name])
            checksums |= {sidecars.checksum(kind, data): name for kind in sidecars.CHECKSUMS}
    tops = tuple(f"{folder}/" for folder in folders)

    def is_original(path: str) -> bool:
        parts = re.split(r"[/\\]+", path.split()[0])
        endings = itertools.accumulate(reversed(parts), lambda tail, part: f"{part}/{tail}")
        return f"{path.strip()}/".startswith(tops) or any(x in originals for x in endings)

    def sign_in(file: Input) -> str | None:
        try:
            text = read(file.uri)[:SEARCHED_BYTES].decode(errors="replace")
        except (BadInput, OSError):  # it fails by name when it is copied
            return None
        if BASE64_IMAGE.search(text):
            return "holds an image of its own, which would not be stylized"
        if path := next(filter(is_original, ABSOLUTE_PATH.findall(text)), None):
            return f"names the originals by an absolute path, {path.strip()}"
        if used := old and old.intersection(re.findall(r"[\w.-]+", text)):
            return f"names {min(used)}, which gets another name in its shard"
        name = next((name for checksum, name in checksums.items() if checksum in text), None)
        return name and f"holds the checksum of the original {name}"

    for file, sign in zip(sample, in_threads(sign_in, sample), strict=True):
        if sign:
            raise _untrue(file, sign, "Mend it or leave it out")
