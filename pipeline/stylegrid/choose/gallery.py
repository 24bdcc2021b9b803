"""The gallery: one static page, with the manifest inside it as columns."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from stylegrid.choose.axes import axes_of, is_neutral, natural
from stylegrid.choose.catalogue import Catalogue, Entry
from stylegrid.choose.picks import pick
from stylegrid.choose.scores import score_root
from stylegrid.choose.sheets import write_sheets
from stylegrid.config.axes import AXES
from stylegrid.errors import Refused
from stylegrid_manifests.root import Root

PAGE = "gallery/index.html"
SIGNATURE = b'<meta name="generator" content="stylegrid">'
MAX_PICTURES = 500_000
# Up to here a root gets scores and contact sheets, and a grid gets its gallery unasked.
SMALL_ROOT = 2_000
MAX_FAILURES_LISTED = 5_000
PICKS, EMBEDDING_SIZE = 12, 16
SCRIPTS = ("model.js", "stars.js", "parts.js", "grid.js", "lists.js", "viewer.js", "main.js")
_SOURCES = Path(__file__).parent / "page"


def size_within_limit(root: Root) -> int:
    if (count := root.manifest.read(["id"]).num_rows) > MAX_PICTURES:
        raise Refused(
            f"{root.uri} has {count:,} pictures, over a gallery's limit of {MAX_PICTURES:,}."
        )
    return count


def write_gallery(root: Root) -> None:
    earlier = root.read(PAGE) if root.has(PAGE) else SIGNATURE
    if SIGNATURE not in earlier:
        raise Refused(
            f"{root.uri}/{PAGE} is not a stylegrid gallery, and would be overwritten. Move it."
        )
    count = size_within_limit(root)
    if 1 < count <= SMALL_ROOT:
        score_root(root)
    catalogue = Catalogue(root)
    catalogue.write_thumbnails()
    if (current := page(catalogue).encode()) != earlier:
        write_sheets(catalogue, only_remove=count > SMALL_ROOT)
        root.replace(PAGE, current)


def refresh_gallery(root: Root, planned: int, mirror: bool) -> bool:
    """Write it if the root has one, or is a small grid. False if there is none."""
    # The size of the plan spares a large job from reading its manifest once more.
    large = mirror or planned > SMALL_ROOT
    if not root.has(PAGE) and (large or len(root.manifest.read(["id"])) > SMALL_ROOT):
        return False
    write_gallery(root)
    return True


def identity(root: Root) -> str:
    """Names a root wherever it is moved, so that the browser finds its stars."""
    return min(root.paths("runs"), default="root").removeprefix("runs/").removesuffix(".json")


def page(catalogue: Catalogue) -> str:
    script = "\n".join((_SOURCES / name).read_text("utf-8") for name in SCRIPTS)
    template = jinja2.Environment(autoescape=True).from_string(
        (_SOURCES / "index.html").read_text("utf-8")
    )
    return template.render(
        title=catalogue.root.uri.rpartition("/")[2],
        data=_data(catalogue),
        style=(_SOURCES / "gallery.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data(catalogue: Catalogue) -> dict[str, Any]:
    root, entries = catalogue.root, catalogue.entries
    failures = root.failures().select(["path", "reason"]).group_by(["path", "reason"])
    causes = failures.aggregate([([], "count_all")]).sort_by(
        [("reason", "ascending"), ("path", "ascending")]
    )
    places = {entry.id: index for index, entry in enumerate(entries)}
    return {
        "root": root.uri,
        "identity": identity(root),
        "mirror": any(entry.config.layout == "mirror" for entry in entries),
        "ids": list(places),
        "paths": [entry.shown for entry in entries],
        "axes": [*_input_axes(catalogue), *_setting_axes(entries)],
        "scores": _scores(entries),
        "picks": [places[entry.id] for entry in pick(entries, PICKS)],
        "failures": causes.slice(0, MAX_FAILURES_LISTED).to_pylist(),
        "failedFiles": causes.num_rows,
    }


def _input_axes(catalogue: Catalogue) -> list[dict[str, Any]]:
    """A value is a label, then a thumbnail and a caption for each file.

    Names alone could merge two files, so the digests tell the values apart too.
    """
    contents, styles, masks = [], [], []
    for entry in catalogue.entries:
        content, blend, mask, outside, _ = entry.inputs
        contents.append((content.name, content.digest, (catalogue.photo_of(entry), content.name)))
        label = " + ".join(style.name for style in blend)
        files = [(catalogue.thumbnail_of(style), style.name) for style in blend]
        if outside:
            label += f", outside {outside.name}"
            files.append((catalogue.thumbnail_of(outside), f"outside the mask: {outside.name}"))
        styles.append((label, "".join(file.digest for file in entry.inputs.all_styles), *files))
        shown = [(catalogue.thumbnail_of(mask), f"mask: {mask.name}")] if mask else []
        masks.append((mask.name if mask else "", mask.digest if mask else "", *shown))
    axes = [_axis(*both) for both in (("content", contents), ("style", styles), ("mask", masks))]
    for axis in axes:
        axis["values"] = [(label or "none", *files) for label, _, *files in axis["values"]]
        axis["notable"] = any(value[1:] for value in axis["values"])
    return axes


def _setting_axes(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    varying, fixed, following = axes_of([entry.point | entry.settings for entry in entries])
    axes = []
    for name, values in varying.items():
        axis = _axis(name, [(value,) for value in values])
        is_number = name in AXES or name.startswith("beta")
        axes.append(axis | {"notable": True, "drawn": is_number and _is_drawn(entries, values)})
    for name, values in following.items():
        axes.append(
            _axis(name, [(value,) for value in values]) | {"notable": True, "follows": True}
        )
    for name, value in fixed.items():
        on_grid = name in entries[0].point and not is_neutral(name, value)
        axes.append(_axis(name, [(value,)]) | {"notable": on_grid or name in ("method", "quality")})
    return axes


def _is_drawn(entries: Sequence[Entry], values: Sequence[str]) -> bool:
    """On a grid, each content has most of an axis's values. Drawn values are each one's own."""
    by_content = defaultdict(set)
    for entry, value in zip(entries, values, strict=True):
        by_content[entry.inputs.content].add(value)
    distinct = set(values)
    return "none" not in distinct and len(distinct) >= 2 * max(map(len, by_content.values()))


def _axis(name: str, values: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """Each distinct value once, and each picture's place among them."""
    distinct = sorted(set(values), key=lambda value: (natural(value[0]), value))
    places = {value: index for index, value in enumerate(distinct)}
    at = [places[value] for value in values] if len(distinct) > 1 else None
    return {"name": name, "values": distinct, "at": at}


def _scores(entries: Sequence[Entry]) -> dict[str, Any] | None:
    """Percentages, and the embeddings' leading principal components as bytes."""
    scored = [index for index, entry in enumerate(entries) if entry.score]
    if not scored:
        return None
    centred = np.array([entry.score.embedding for entry in entries if entry.score])
    centred -= centred.mean(0)
    leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -EMBEDDING_SIZE:]
    embeddings = np.full((len(entries), EMBEDDING_SIZE), 127, np.int8)
    embeddings[scored] = (127 * leading / (np.abs(leading).max() + 1e-9)).round()

    def percentages(column: int) -> list[int | None]:
        values: list[Any] = [entry.score and entry.score[column] for entry in entries]
        return [None if value is None else round(100 * value) for value in values]

    return {
        "style reached": percentages(0),
        "subject kept": percentages(1),
        "embeddings": base64.b64encode(embeddings.tobytes()).decode(),
    }
