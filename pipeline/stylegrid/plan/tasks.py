"""What passes between the planner, the workers and the committer."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from stylegrid.config.axes import Point
from stylegrid.config.bands import Span
from stylegrid.config.stylize import RenderConfig
from stylegrid_manifests.log import Row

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


@dataclass(frozen=True)
class Job:
    """What holds for all of a run's tasks."""

    run: str
    root: str
    config: RenderConfig
    spans: tuple[Span, ...]
    model_digest: str
    replace: bool = False  # whether another of our pictures may be overwritten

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


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    seconds: float = 0
    device: str = ""
