"""Jobs and manifests from Python."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from stylegrid import running
from stylegrid.config import load as specs
from stylegrid.config.train import Recipe
from stylegrid.errors import Refused
from stylegrid.execute.driver import Result
from stylegrid.plan.roots import existing_root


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
