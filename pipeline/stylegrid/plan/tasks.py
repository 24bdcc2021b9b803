"""What passes between the planner, the workers and the committer."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from stylegrid.config.axes import Point
from stylegrid.config.bands import Span
from stylegrid.config.render import RenderConfig
from stylegrid_manifests.log import Row
from stylegrid_manifests.schema import ShardRecord
from stylegrid_manifests.storage import File

if TYPE_CHECKING:
    from stylegrid.plan.pairing import Pairing

# The planner takes styles in blocks of this many, and a worker's cache holds a block.
STYLES_PER_BLOCK = 256


class Input(NamedTuple):
    uri: str
    name: str  # relative to the folder that the spec names
    digest: str  # MD5, or the ETag on S3; empty if the file could not be read


class InputSet(NamedTuple):
    """The inputs of one picture."""

    content: Input
    styles: tuple[Input, ...]
    mask: Input | None = None
    outside: Input | None = None

    @property
    def all_styles(self) -> tuple[Input, ...]:
        return (*self.styles, self.outside) if self.outside else self.styles

    @property
    def files(self) -> tuple[Input, ...]:
        return (self.content, *self.all_styles, *([self.mask] if self.mask else []))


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


class Packed(NamedTuple):
    """An image file that becomes a sample of a shard, with the files that belong to it."""

    key: str
    content: Input
    sidecars: tuple[Input, ...]
    label: int | None


class ShardSource(NamedTuple):
    """An input shard, or some files that are to become one."""

    file: File  # of the folder, if files are packed
    name: str
    pictures: int  # an estimate, unless files are packed
    packed: tuple[Packed, ...] = ()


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


@dataclass(frozen=True)
class Job:
    """What holds for all of a run's tasks."""

    run: str
    root: str
    config: RenderConfig
    spans: tuple[Span, ...]
    model_digest: str
    replace: bool = False  # whether another of our pictures may be overwritten
    pairing: "Pairing | None" = None  # if the job writes shards

    @cached_property
    def look(self) -> str:
        """The manifest's column of that name."""
        settings = self.config.model_dump(mode="json", exclude_none=True)
        return json.dumps({**settings, "model_digest": self.model_digest})

    @property
    def record(self) -> str:
        """The file that the driver writes first, and every worker must be able to see."""
        return f"{self.root}/runs/{self.run}.json"


class Failure(NamedTuple):
    task: Task  # with the outputs that failed
    culprit: Input
    reason: str
    lasting: bool = False  # no run, setting or machine could use these bytes

    @property
    def calls_for_another_draw(self) -> bool:
        return self.task.drawn and self.lasting and self.culprit in self.task.inputs.styles


class ShardOutcome(NamedTuple):
    """A shard that is finished and has its rows, or else the file at fault and the reason."""

    task: ShardTask
    finished: tuple[ShardRecord, pa.Table] | None = None
    culprit: str = ""
    reason: str = ""
    reused: int = 0  # pictures, from an earlier file at its path


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    seconds: float = 0
    device: str = ""
    shard: ShardOutcome | None = None

    @property
    def made(self) -> int:
        return (
            self.shard.finished[0].pictures
            if self.shard and self.shard.finished
            else len(self.rows)
        )
