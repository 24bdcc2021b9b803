"""A gallery that is safe to send: a folder that says nothing of where its pictures came from.

No file of the root is copied. Each image is encoded again from its pixels under a name of our own,
and the page gets only the data that is listed here.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from stylegrid.choose import stars
from stylegrid.choose.catalogue import Catalogue, Entry, jpeg_copy
from stylegrid.choose.columns import picture_columns
from stylegrid.choose.gallery import render_page, size_within_limit
from stylegrid.errors import Refused
from stylegrid.io import readers
from stylegrid.io.images import Resize
from stylegrid.io.locations import refusing
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.files import Input
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root

PICTURE_RESIZE, PICTURE_QUALITY = Resize(2048, enlarge=False), 92
Files = dict[str, Callable[[], bytes]]  # what makes each file, by its path in the folder


class ExportedInputs:
    """Inputs without their folders. Unless `photos`, each photo and mask is only a number."""

    def __init__(self, catalogue: Catalogue, entries: Sequence[Entry], photos: bool) -> None:
        self.files: Files = {}
        self._catalogue, self._paths = catalogue, dict[str, str]()
        # By digest, and of the whole root, because a photo may also serve as a style.
        private = [] if photos else [entry.inputs for entry in catalogue.entries]
        self._private = {file.digest for one in private for file in (one.content, one.mask) if file}
        inputs = [entry.inputs for entry in entries]
        self._numbers = (
            _number("Mask", (x.mask for one in inputs for x in (one, *one.styles) if x.mask))
            | _number("Style", (style for one in inputs for style in one.all_styles))
            | _number("Photo", (one.content for one in inputs))
        )

    def name_of(self, file: Input) -> str:
        if file.digest in self._private:
            return self._numbers[file]
        return re.split(r"[/\\]", file.name)[-1]  # a zip from Windows may have backslashes

    def photo_of(self, entry: Entry) -> str:
        return self._add(entry.inputs.content, self._catalogue.photo_of(entry))

    def thumbnail_of(self, file: Input) -> str:
        return self._add(file, self._catalogue.thumbnail_of(file))

    def _add(self, file: Input, path_in_root: str) -> str:
        if not path_in_root or file.digest in self._private:
            return ""
        # Its name in the root holds the input's MD5, by which a known file could be recognised.
        path = self._paths.setdefault(path_in_root, f"inputs/{len(self._paths)}.jpg")
        self.files[path] = self._catalogue.thumbnails[path_in_root]
        return path


def _number(noun: str, files: Iterable[Input]) -> dict[Input, str]:
    ordered = sorted(set(files), key=lambda file: (file.name, file.digest, file.uri))
    width = len(str(len(ordered)))
    return {file: f"{noun} {number:0{width}}" for number, file in enumerate(ordered, 1)}


def export_gallery(root: Root, folder: str, starred: bool, photos: bool) -> tuple[int, int]:
    """Gives how many pictures it exported, and how many it withheld because they are the photo."""
    _require_new(folder)
    size_within_limit(root)
    catalogue = Catalogue(root)
    wanted = _starred(catalogue) if starred else catalogue.entries
    if not (entries := [entry for entry in wanted if photos or entry.point["alpha"] != "0"]):
        hint = " At alpha 0 a picture is its photo, and needs --photos." if wanted else ""
        raise Refused(f"{root.uri} has no picture to export.{hint}")

    inputs, paths = ExportedInputs(catalogue, entries, photos), list[str]()
    files: Files = {"stars.css": partial(stars.as_css, {})}
    for entry in entries:
        uri = f"{root.uri}/{entry.path}"
        paths.append(f"pictures/{entry.id}.jpg")
        read = partial(readers.read, uri)
        files[paths[-1]] = partial(jpeg_copy, uri, read, PICTURE_RESIZE, PICTURE_QUALITY)
        files[f"thumbnails/{entry.id}.jpg"] = catalogue.thumbnails[entry.thumbnail]
    data = picture_columns(entries, inputs) | {
        # Not the root's own, which tells when it was begun and would show the sender's stars.
        "identity": hashlib.sha256(stars.identity(root).encode()).hexdigest()[:20],
        "base": "",
        "thumbnails": "thumbnails",
        "paths": paths,
    }
    files["index.html"] = render_page("Gallery", data).encode
    _write_folder(Path(folder), files | inputs.files)
    return len(entries), len(wanted) - len(entries)


def _require_new(folder: str) -> None:
    if storage.is_remote(folder):
        raise Refused("--export: name a folder on disk, and upload it once you have looked at it.")
    # What an earlier export left there, such as the photos, would be sent along.
    if os.path.lexists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        raise Refused(f"--export: {folder} is in use. Name a new folder, or an empty one.")


def _starred(catalogue: Catalogue) -> list[Entry]:
    ids = stars.starred_ids(stars.StarFiles(catalogue.root).read())
    if not (entries := [entry for entry in catalogue.entries if entry.id in ids]):
        raise Refused(
            f"--starred: {catalogue.root.uri} has no stars. Those of a page opened from disk are "
            f"in the browser until you press Save stars and put the file at {stars.PATH}."
        )
    return entries


def _write_folder(folder: Path, files: Files) -> None:
    """The folder stays empty until every file is made."""
    with refusing("--export", str(folder)):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as staging:

        def write(path: str) -> None:
            Path(staging, path).parent.mkdir(exist_ok=True)
            Path(staging, path).write_bytes(files[path]())

        in_threads(write, list(files))
        for made in list(Path(staging).iterdir()):
            made.rename(folder / made.name)
