"""What `runs/` keeps of each run. A record without a `result` is of a run that did not finish."""

import platform
from importlib import metadata
from typing import Any

from stylegrid_manifests.root import Root

Record = dict[str, Any]


def versions() -> dict[str, str]:
    installed = {found.name.lower(): found.version for found in _distributions()}
    return {"python": platform.python_version(), **installed}


def _distributions() -> list[metadata.Distribution]:
    names = ("stylegrid", "torch", "ray", "pillow", "pyarrow")
    return [found for name in names for found in metadata.distributions(name=name)]


def unfinished(root: Root) -> dict[str, Record]:
    """The runs that stopped early, unless a later one over the same contents has finished."""
    runs = root.runs()
    latest = {record.get("selection"): run for run, record in runs.items()}
    return {run: runs[run] for key, run in latest.items() if key and "result" not in runs[run]}
