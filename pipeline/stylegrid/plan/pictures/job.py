"""What a worker is told of a run, and what it reports."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from stylegrid.config.bands import Span
from stylegrid.config.render import RenderConfig
from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.pairing import Pairing
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid_manifests.log import Row
from stylegrid_manifests.schema import ShardRecord


@dataclass(frozen=True)
class Job:
    """What holds for all of a run's tasks."""

    run: str
    root: str
    config: RenderConfig
    spans: tuple[Span, ...]
    model_digest: str
    replace: bool = False  # whether another of our pictures may be overwritten
    pairing: Pairing | None = None  # if workers plan the pictures of shards
    dpi: int | None = None  # of a print

    @cached_property
    def look(self) -> str:
        """The manifest's column of that name."""
        settings = self.config.model_dump(mode="json", exclude_none=True)
        settings |= {"dpi": self.dpi} if self.dpi else {}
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
