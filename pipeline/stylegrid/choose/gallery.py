"""The gallery: one static page, with the manifest inside it as columns."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from stylegrid.choose import stars
from stylegrid.choose.catalogue import THUMBNAILS, Catalogue
from stylegrid.choose.columns import picture_columns, score_columns
from stylegrid.choose.picks import pick
from stylegrid.choose.scores import score_root
from stylegrid.choose.sheets import write_sheets
from stylegrid.errors import Refused
from stylegrid_manifests.root import Root

PAGE = "gallery/index.html"
SIGNATURE = b'<meta name="generator" content="stylegrid">'
MAX_PICTURES = 500_000
# Up to here a root gets scores and contact sheets, and a grid gets its gallery unasked.
SMALL_ROOT = 2_000
MAX_FAILURES_LISTED = 5_000
PICKS = 12
SCRIPTS = ("model", "stars", "specs", "parts", "grid", "lists", "viewer", "address", "main")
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


def page(catalogue: Catalogue, served: bool = False) -> str:
    """The root's own page, which names the root and the files that failed."""
    root, entries = catalogue.root, catalogue.entries
    failures = root.failures().select(["path", "reason"]).group_by(["path", "reason"])
    causes = failures.aggregate([([], "count_all")]).sort_by(
        [("reason", "ascending"), ("path", "ascending")]
    )
    places = {entry.id: index for index, entry in enumerate(entries)}
    data = picture_columns(entries, catalogue) | {
        "root": root.uri,
        "served": served,
        "identity": stars.identity(root),
        "mirror": any(entry.config.layout == "mirror" for entry in entries),
        "base": "../",
        "thumbnails": THUMBNAILS,
        "paths": [entry.shown for entry in entries],
        "scores": score_columns(entries),
        "picks": [places[entry.id] for entry in pick(entries, PICKS)],
        "failures": causes.slice(0, MAX_FAILURES_LISTED).to_pylist(),
        "failedFiles": causes.num_rows,
    }
    return render_page(root.uri.rpartition("/")[2], data)


def render_page(title: str, data: dict[str, Any]) -> str:
    script = "\n".join((_SOURCES / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    template = jinja2.Environment(autoescape=True).from_string(
        (_SOURCES / "index.html").read_text("utf-8")
    )
    return template.render(
        title=title,
        data=data,
        style=(_SOURCES / "gallery.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
