"""The gallery: one static page, with the manifest inside it as columns."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from stylegrid.errors import Refused
from stylegrid.report.axes import axes_of, natural
from stylegrid.report.catalogue import Entry, entries, make_thumbnails, thumbnail_of
from stylegrid.report.sheets import write_sheets
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root

PAGE = "gallery/index.html"
SIGNATURE = b'<meta name="generator" content="stylegrid">'
MAX_PICTURES = 500_000
# Up to here a root gets contact sheets, and its gallery unasked.
SMALL_ROOT = 2_000
MAX_FAILURES_LISTED = 5_000
_SOURCES = Path(__file__).parent / "page"


def write_gallery(root: Root) -> None:
    uri = f"{root.uri}/{PAGE}"
    if storage.find(uri) and SIGNATURE not in root.read(PAGE):
        raise Refused(f"{uri} is not a stylegrid gallery, and would be overwritten. Move it.")
    if (count := root.manifest.read(["id"]).num_rows) > MAX_PICTURES:
        raise Refused(
            f"{root.uri} has {count:,} pictures, over a gallery's limit of {MAX_PICTURES:,}."
        )
    pictures = entries(root)
    make_thumbnails(root, pictures)
    if count <= SMALL_ROOT:
        write_sheets(root, pictures)
    storage.with_retries(storage.replace, uri, page(root, pictures).encode())


def refresh_gallery(root: Root, planned: int) -> bool:
    """Write it if the root is small or has one, unless it is current. False if there is none."""
    existing = storage.find(f"{root.uri}/{PAGE}")
    # The size of the plan spares a large job from reading its manifest once more.
    if not existing and (planned > SMALL_ROOT or len(root.manifest.read(["id"])) > SMALL_ROOT):
        return False
    if not (existing and _state(root).encode() in root.read(PAGE)):
        write_gallery(root)
    return True


def _state(root: Root) -> str:
    """Changes whenever what the page shows does."""
    ids = root.manifest.read(["id"])["id"].to_pylist()
    failures = root.failures().select(["id", "path", "reason"]).to_pydict()
    return hashlib.sha256(repr((root.uri, ids, failures)).encode()).hexdigest()


def page(root: Root, pictures: Sequence[Entry]) -> str:
    script = "\n".join(
        (_SOURCES / name).read_text("utf-8")
        for name in ("model.js", "views.js", "viewer.js", "main.js")
    )
    template = jinja2.Environment(autoescape=True).from_string(
        (_SOURCES / "index.html").read_text("utf-8")
    )
    return template.render(
        title=root.uri.rpartition("/")[2],
        data=_data(root, pictures),
        style=(_SOURCES / "gallery.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(root: Root, pictures: Sequence[Entry]) -> dict[str, Any]:
    # A name alone could merge two files, so inputs are told apart by their thumbnails too.
    contents = [(entry.inputs.content.name, entry.content_thumbnail) for entry in pictures]
    styles = [(e.style_label, *map(thumbnail_of, e.inputs.all_styles)) for e in pictures]
    axes = [_axis("content", contents), _axis("style", styles)]
    axes.append(
        _axis("mask", [(e.inputs.mask.name if e.inputs.mask else "none",) for e in pictures])
    )
    varying, fixed = axes_of([entry.point | entry.settings for entry in pictures])
    axes += (_axis(name, [(value,) for value in values]) for name, values in varying.items())
    axes += (_axis(name, [(value,)]) for name, value in fixed.items())
    failures = (
        root.failures()
        .select(["path", "reason"])
        .group_by(["path", "reason"])
        .aggregate([([], "count_all")])
    )
    return {
        "root": root.uri,
        "state": _state(root),
        "ids": [entry.id for entry in pictures],
        "paths": [entry.path for entry in pictures],
        "axes": axes,
        "failures": failures.sort_by("reason").slice(0, MAX_FAILURES_LISTED).to_pylist(),
        "failedFiles": failures.num_rows,
    }


def _axis(name: str, values: Sequence[tuple[str, ...]]) -> dict[str, Any]:
    """Each distinct value once, as a label and its thumbnails, and each picture's place."""
    distinct = sorted(set(values), key=lambda value: (natural(value[0]), value))
    places = {value: index for index, value in enumerate(distinct)}
    at = [places[value] for value in values] if len(distinct) > 1 else None
    return {"name": name, "values": distinct, "at": at}
