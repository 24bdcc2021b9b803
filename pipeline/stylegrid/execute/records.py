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
    """The runs that stopped early, unless a later one has finished as many of the same contents."""
    waiting: dict[str, Record] = {}
    for run, record in root.runs().items():
        if "result" in record:
            waiting = {name: early for name, early in waiting.items() if not _covers(record, early)}
        elif record.get("selection"):
            waiting[run] = record
    return waiting


def _covers(later: Record, earlier: Record) -> bool:
    return later["selection"] == earlier["selection"] and later["planned"] >= earlier["planned"]
