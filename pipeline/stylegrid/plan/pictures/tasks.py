"""The units of work: some pictures of the same inputs, or one shard."""

import hashlib
from typing import Any, NamedTuple

from stylegrid.config.axes import Point
from stylegrid.plan.inputs.files import InputSet
from stylegrid.plan.inputs.shard_sources import ShardSource

# The planner takes styles in blocks of this many, and a worker's cache holds a block.
STYLES_PER_BLOCK = 256


class Output(NamedTuple):
    id: str
    path: str
    point: Point


class Task(NamedTuple):
    inputs: InputSet
    outputs: list[Output]
    drawn: bool = False  # another style may stand in for a broken one
    extra: dict[str, Any] | None = None  # further columns for the manifest


class Tree(NamedTuple):
    """One whole copy of the data set in a mirror."""

    folder: str  # ends with / unless it is empty
    place: int  # of its style, or the number of its draw
    point: int  # its place in the sweep


class ShardTask(NamedTuple):
    source: ShardSource
    tree: Tree
    key: str
    recorded: str = ""  # the SHA-256 that the manifest has for it
    crashes: int = 0

    @property
    def path(self) -> str:
        return f"images/{self.tree.folder}{self.source.name}"

    @property
    def id(self) -> str:
        return hashlib.sha256(self.path.encode()).hexdigest()[:20]
