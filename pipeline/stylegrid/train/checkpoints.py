"""Checkpoints: one whole safetensors file each, on disk or S3."""

import re
from typing import Any, NamedTuple

from stylegrid.models import files as models
from stylegrid_manifests import storage

KEPT = 2


class Checkpoint(NamedTuple):
    step: int
    recipe: dict[str, Any]
    state: models.Arrays


def _listed(output: str) -> list[str]:
    uris = (file.uri for file in storage.walk(f"{output}/checkpoints"))
    return sorted(uri for uri in uris if re.search(r"/step-\d{9}\.safetensors$", uri))


def latest(output: str) -> Checkpoint | None:
    if not (uris := _listed(output)):
        return None
    state, notes = models.unpack(uris[-1])
    return Checkpoint(notes["step"], notes["recipe"], state)


def save(output: str, checkpoint: Checkpoint) -> None:
    notes = {"format": models.FORMAT_VERSION, "step": checkpoint.step, "recipe": checkpoint.recipe}
    uri = f"{output}/checkpoints/step-{checkpoint.step:09d}.safetensors"
    storage.replace(uri, models.pack(checkpoint.state, notes))
    for old in _listed(output)[:-KEPT]:
        storage.remove(old)
