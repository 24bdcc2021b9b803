"""Pictures as the columns that the gallery's page reads."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from stylegrid.choose.axes import axes_of, is_neutral, natural
from stylegrid.choose.catalogue import Entry
from stylegrid.config.axes import AXES
from stylegrid.plan.inputs.files import Input

EMBEDDING_SIZE = 16


class ShownInputs(Protocol):
    """What a page calls each input, and the path of its copy. An empty path shows none."""

    def name_of(self, file: Input) -> str: ...

    def photo_of(self, entry: Entry) -> str: ...

    def thumbnail_of(self, file: Input) -> str: ...


def picture_columns(entries: Sequence[Entry], inputs: ShownInputs) -> dict[str, Any]:
    """They hold no location, and of the inputs only what `inputs` gives."""
    return {
        "ids": [entry.id for entry in entries],
        "shapes": _axis("shape", [("{}/{}".format(*entry.size),) for entry in entries]),
        "axes": [*_input_axes(entries, inputs), *_setting_axes(entries)],
    }


def _input_axes(entries: Sequence[Entry], inputs: ShownInputs) -> list[dict[str, Any]]:
    """A value is a label, then a thumbnail and a caption for each file.

    Names alone could merge two files, so the digests tell the values apart too.
    """
    contents, styles, masks = [], [], []
    name, thumbnail = inputs.name_of, inputs.thumbnail_of
    for entry in entries:
        content, mask, outside = entry.inputs.content, entry.inputs.mask, entry.inputs.outside
        contents.append((name(content), content.digest, (inputs.photo_of(entry), name(content))))
        label = " + ".join(map(name, entry.inputs.styles))
        files = [(thumbnail(style), name(style)) for style in entry.inputs.styles]
        if outside:
            label += f", outside {name(outside)}"
            files.append((thumbnail(outside), f"outside the mask: {name(outside)}"))
        for part in dict.fromkeys(style.mask for style in entry.inputs.styles if style.mask):
            files.append((thumbnail(part), f"style mask: {name(part)}"))
        styles.append((label, "".join(file.identity for file in entry.inputs.all_styles), *files))
        shown = [(thumbnail(mask), f"mask: {name(mask)}")] if mask else []
        masks.append((name(mask) if mask else "", mask.identity if mask else "", *shown))
    axes = [_axis(*both) for both in (("content", contents), ("style", styles), ("mask", masks))]
    for axis in axes:
        axis["suffixes"] = _suffixes(axis["values"])
        axis["values"] = [(label or "none", *files) for label, _, *files in axis["values"]]
        axis["notable"] = any(value[1:] for value in axis["values"])
    return axes


def _suffixes(values: Sequence[tuple[Any, ...]]) -> dict[int, str]:
    """By place, what the page's address adds to a label that several values share."""
    counts = Counter(value[0] for value in values)
    return {
        place: f"/{hashlib.sha256(repr(value).encode()).hexdigest()[:6]}"
        for place, value in enumerate(values)
        if counts[value[0]] > 1
    }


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
        if on_grid or name in ("method", "quality"):
            axes.append(_axis(name, [(value,)]) | {"notable": True})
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


def score_columns(entries: Sequence[Entry]) -> dict[str, Any] | None:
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
