"""What `runs/` keeps of each run. A record without a `result` is of a run that did not finish."""

import platform
from importlib import metadata
from typing import Any

from stylegrid_manifests.root import Root

Record = dict[str, Any]


def versions() -> dict[str, str]:
    names = ("stylegrid", "torch", "ray", "pillow", "pyarrow")
    installed = {name: x.version for name in names for x in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def unfinished(root: Root) -> dict[str, Record]:
    """The runs that stopped early, unless a later one has finished as many of the same contents."""
    waiting: dict[str, Record] = {}
    for run, record in root.runs().items():
        if "result" in record:
            later = (record["selection"], record["planned"], record.get("shards", False))
            waiting = {name: early for name, early in waiting.items() if not covers(*later, early)}
        elif record.get("selection"):
            waiting[run] = record
    return waiting


def covers(selection: str | None, planned: int, shards: bool, earlier: Record) -> bool:
    """The pictures in shards are only estimated, so their count says nothing."""
    return selection == earlier["selection"] and (shards or planned >= earlier["planned"])
