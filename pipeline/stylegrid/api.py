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
from stylegrid_manifests.flat import flat_tables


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


def read_manifest(root: str | os.PathLike[str], *, flat: bool = False) -> pa.Table:
    """One row for each finished picture under an output root.

    With `flat` there is a column `style`, and one for each band in place of `beta` and `mix`.
    """
    manifest = existing_root(os.fspath(root)).manifest
    return (
        pa.concat_tables(flat_tables(manifest), promote_options="default")
        if flat
        else manifest.read()
    )
