"""Picking good pictures that differ from each other."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import yaml

from stylegrid.choose.catalogue import Catalogue, Entry
from stylegrid.choose.sheets import picks_sheet
from stylegrid.io import generated

# Distances between embeddings: nearer than the first is a twin, and the second is wholly different.
TWIN_DISTANCE, FULL_DISTANCE = 0.35, 2.0


def merit(entry: Entry) -> float:
    """High only if the picture has both the style and its subject."""
    style, subject, _ = entry.score or (0, 0, None)
    return (style or 0) * (subject or 0) ** 0.5


def pick(entries: Sequence[Entry], count: int) -> list[Entry]:
    """Each pick is the best by its merit times its distance from the picks so far.

    Fewer are given if only twins are left.
    """
    scored = sorted((entry for entry in entries if entry.score), key=lambda entry: entry.id)
    embeddings = np.array([entry.score.embedding for entry in scored if entry.score])
    merits, nearest = np.array([merit(entry) + 1e-3 for entry in scored]), FULL_DISTANCE
    picks: list[Entry] = []
    while scored and len(picks) < count:
        worth = np.where(np.less(nearest, TWIN_DISTANCE), 0, merits * nearest)
        if not worth[best := worth.argmax()]:
            break
        picks.append(scored[best])
        nearest = np.minimum(nearest, np.linalg.norm(embeddings - embeddings[best], axis=1))
    return picks


def pick_for_each_content(entries: Sequence[Entry], count: int) -> list[Entry]:
    by_content = defaultdict(list)
    for entry in entries:
        by_content[entry.inputs.content.name, entry.inputs.content.digest].append(entry)
    return [entry for key in sorted(by_content) for entry in pick(by_content[key], count)]


def sheet_beside(spec: str) -> str:
    """Refuses a spec's place, or its sheet's, that holds a file which `pick` did not write."""
    generated.require_free("--spec", spec)
    generated.require_free("--spec", sheet := f"{_stem(spec)}.jpg")
    return sheet


def write_picks(catalogue: Catalogue, picks: Sequence[Entry], spec: str) -> None:
    # A distilled model of the user's own has no other quality.
    can_be_best = not any(entry.config.model and entry.config.quality == "draft" for entry in picks)
    lines = [
        "#!/usr/bin/env -S stylegrid run",
        "kind: again",
        f"root: {_quote(catalogue.root.uri)}",
        f"output: {_quote(_stem(spec).rpartition('/')[2])}",
        "size: original",
        *["quality: best"] * can_be_best,
        "ids:",
        *(f"  - {_quote(entry.id)}" for entry in picks),
    ]
    generated.write_image(sheet_beside(spec), picks_sheet(catalogue, picks))
    generated.write_text(spec, "".join(f"{line}\n" for line in lines))


def _quote(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=math.inf).strip()


def _stem(spec: str) -> str:
    stem = spec.removesuffix(".yaml").removesuffix(".yml")
    return stem if stem != spec else f"{spec}-picks"
