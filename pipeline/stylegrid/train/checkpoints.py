"""Checkpoints: one whole safetensors file each, on disk or S3."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from stylegrid.errors import Refused
from stylegrid.models import files as models
from stylegrid_manifests import storage

Settings = dict[str, Any]

KEPT = 2


class Checkpoint(NamedTuple):
    step: int
    state: models.Arrays


def _listed(output: str) -> list[str]:
    uris = (file.uri for file in storage.walk(f"{output}/checkpoints"))
    return sorted(uri for uri in uris if re.search(r"/step-\d{9}\.safetensors$", uri))


def latest(output: str, differences: Callable[[Settings], list[str]]) -> Checkpoint | None:
    """Refuses one whose recipe has any `differences`."""
    if not (uris := _listed(output)):
        return None
    state, notes = models.unpack(uris[-1])
    if changed := differences(notes["recipe"]):
        raise Refused(
            f"output: {output} holds a run that differs in {', '.join(changed)}. Choose a new "
            "output; to build on that run, name its decoder under start_from."
        )
    return Checkpoint(notes["step"], state)


def save(output: str, recipe: Settings, checkpoint: Checkpoint) -> None:
    notes = {"format": models.FORMAT_VERSION, "step": checkpoint.step, "recipe": recipe}
    uri = f"{output}/checkpoints/step-{checkpoint.step:09d}.safetensors"
    storage.with_retries(storage.replace, uri, models.pack(checkpoint.state, notes))
    for old in storage.with_retries(_listed, output)[:-KEPT]:
        storage.with_retries(storage.remove, old)
