"""stylegrid's Python API. docs/python.md has examples."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from stylegrid import running
from stylegrid.config import load as specs
from stylegrid.config.train import Recipe
from stylegrid.errors import BadInput, Refused, Stopped
from stylegrid.execute.driver import Result
from stylegrid.io.sources import existing_root
from stylegrid.stylizer import RandomStyle, Style, Stylizer
from stylegrid_manifests.schema import Incompatible

__all__ = [
    "BadInput",
    "Incompatible",
    "RandomStyle",
    "Refused",
    "Result",
    "Stopped",
    "Style",
    "Stylizer",
    "read_manifest",
    "run",
]


def run(spec: str | os.PathLike[str] | Mapping[str, Any], *, replace: bool = False) -> Result:
    """Render a spec's missing pictures. It is a file, or a mapping with paths from this folder."""
    parsed = (
        specs.parse(spec, os.getcwd(), "spec")
        if isinstance(spec, Mapping)
        else specs.load(os.fspath(spec))
    )
    if isinstance(parsed, Recipe):
        raise Refused("kind: run takes stylizing specs. Train with `stylegrid run`.")
    return running.run(parsed, replace)


def read_manifest(root: str | os.PathLike[str]) -> pa.Table:
    """One row for each finished picture under an output root, on disk or S3."""
    return existing_root(os.fspath(root)).manifest.read()
