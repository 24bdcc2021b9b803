"""Keeping a sample's record of its image's checksum and size true, as img2dataset writes them."""

import contextlib
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from stylegrid.io import images
from stylegrid.io.samples import Sample

CHECKSUMS = ("md5", "sha1", "sha256", "sha512")
KEYS = (*CHECKSUMS, "width", "height")
Changes = Sequence[tuple[bytes, bytes]]


def changes_between(before: Sample, after: Sample) -> Changes:
    """The old and the new bytes of each image that was stylized."""
    pairs = ((old.data, new.data) for old, new in zip(before, after, strict=True))
    return [(old, new) for old, new in pairs if old and old != new]


def checksum(kind: str, data: bytes) -> str:
    return hashlib.new(kind, data, usedforsecurity=False).hexdigest()


def corrections(notes: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    """New values for those that were true of an old image. Others describe something else."""
    new: dict[str, Any] = {}
    for before, after in changes:
        for kind in CHECKSUMS:
            if kind in notes and notes[kind] == checksum(kind, before):
                new[kind] = checksum(kind, after)
        size = (notes.get("width"), notes.get("height"))
        if all(size) and size == images.size_of(before) != images.size_of(after):
            new["width"], new["height"] = images.size_of(after)
    return new


def correct_json(data: bytes, changes: Changes) -> bytes:
    with contextlib.suppress(ValueError, RecursionError):
        if changes and isinstance(notes := json.loads(data), dict):
            new = corrections(notes, changes)
            return json.dumps(notes | new).encode() if new else data
    return data
