"""The units of work: some pictures of the same inputs, or one shard."""

import hashlib
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from stylegrid.config.axes import Point
from stylegrid.plan.inputs.files import InputSet
from stylegrid.plan.inputs.shard_batches import ShardSource
from stylegrid_manifests.schema import ShardRecord

Entry = TypeVar("Entry", bound=tuple[Any, ...])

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


def in_cache_order(entries: Iterable[Entry]) -> list[Entry]:
    """Each begins with its inputs. By content while all styles fit a worker's cache, else by style.

    The groups are shuffled, so that one bad folder does not look like a run in which all fails.
    """
    entries = list(entries)
    if len({entry[0].styles for entry in entries}) <= STYLES_PER_BLOCK:
        return sorted(entries, key=lambda entry: zlib.crc32(entry[0].content.uri.encode()))
    return sorted(entries, key=lambda entry: zlib.crc32(repr(entry[0].styles).encode()))


def join_tasks(tasks: Iterable[Task]) -> list[Task]:
    """One task for all the outputs of the same inputs, so that they share its encoding."""
    joined: dict[tuple[InputSet, str], Task] = {}
    for task in tasks:
        if (first := joined.setdefault((task.inputs, repr(task.extra)), task)) is not task:
            first.outputs.extend(task.outputs)
    return in_cache_order(joined.values())


class Tree(NamedTuple):
    """One whole copy of the data set in a mirror."""

    folder: str  # ends with / unless it is empty
    place: int  # of its style, or the number of its draw
    point: int  # its place in the sweep


class Recorded(NamedTuple):
    """A shard that is to be made exactly as a manifest has it."""

    shard: ShardRecord
    tasks: dict[str, Task]  # by the name of each content


class ShardTask(NamedTuple):
    source: ShardSource
    tree: Tree
    key: str
    sha256: str = ""  # that the manifest has for the file at its path
    recorded: Recorded | None = None
    crashes: int = 0

    @property
    def path(self) -> str:
        return f"images/{self.tree.folder}{self.source.name}"

    @property
    def id(self) -> str:
        return hashlib.sha256(self.path.encode()).hexdigest()[:20]
