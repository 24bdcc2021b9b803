"""A plan: some pictures with the same settings, for one root."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa

from stylegrid.config.axes import Point
from stylegrid.config.checks import require_drawable
from stylegrid.config.render import RenderConfig
from stylegrid.config.stylize import WorkerConfig
from stylegrid.io.images import Resize
from stylegrid.models.files import ModelFile
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input, digest_of, pixels_of
from stylegrid.plan.pictures.ids import Naming
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.pairing import Pairing
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid_manifests.root import Root, unique_name


class Plan:
    def __init__(
        self,
        config: RenderConfig,
        model: ModelFile,
        root: Root,
        worker_config: WorkerConfig,
        dpi: int | None = None,
    ) -> None:
        self.config, self.model, self.root, self.worker_config = config, model, root, worker_config
        self.started, self.dpi = time.monotonic(), dpi
        self.spans = config.spans(model.card.channels)
        self.naming = Naming(config, self.spans, model, dpi)
        self.inputs = Inputs(root)
        self.fixed: list[Task] = []
        self.shards: list[ShardTask] = []
        self.shard_pairing: Pairing | None = None  # with which workers plan a shard's pictures
        self.copies: dict[str, Input] = {}  # by their path in the root
        self.classes: list[str] | None = None  # if it packs files, by their numbers
        self.extra_columns: list[pa.Field] = []
        self.whole_folders: set[str] = set()  # of contents, with no pattern or filter
        self.left_out: set[str] = set()  # the names of contents, by a filter or the limit
        self.passed_over: Counter[str] = Counter()  # files that are no images, by suffix
        self.unfound: dict[str, str] = {}  # inputs that cannot be had, with the reason

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        """Of the pictures that are files of their own."""
        yield from self.fixed

    def in_detail(self, shard: ShardTask) -> ShardTask:
        """As its worker needs it, which may be too large to hold for all shards at once."""
        return shard

    def points_of(self, shard: ShardTask) -> Iterable[Point]:
        assert self.shard_pairing
        return [self.shard_pairing.sweep.points[shard.tree.point]]

    def files(self) -> Iterator[Input]:
        """The inputs of its pictures, apart from the members of shards."""
        return (file for task in self.fixed for file in task.inputs.files)

    def content_names(self) -> set[str]:
        """The contents and the shards of which this plan holds every picture."""
        return set()

    def empty_folders(self) -> list[str]:
        """Paths in the root."""
        return []

    def refuse_harm(self) -> None:
        """Checks that cost reading, and so are made only when there is work to do."""

    def require_drawable(self, points: Iterable[Point]) -> None:
        for point in points:
            require_drawable(self.config, self.model.card, point)

    @property
    def selection(self) -> str:
        """Equal for runs over the same contents. The last of those says if the work is finished."""
        outputs = (output for task in self.fixed for output in task.outputs)
        return digest_of(sorted([*(x.id for x in outputs), *(x.id for x in self.shards)]))

    def job(self, replace: bool = False) -> Job:
        settings = (self.config, self.spans, self.model.digest, replace)
        return Job(unique_name(), self.root.uri, *settings, self.shard_pairing, self.dpi)

    def most_pixels(self) -> int:
        """About the most that a worker will hold of one image, judged by the largest files."""
        sizes = [size for size in map(pixels_of, self.inputs.largest) if all(size)]
        resized = Resize(self.config.size).size
        # An image that is shrunk at once takes a small part of the memory that rendering does.
        return max((max(math.prod(resized(*x)), math.prod(x) // 8) for x in sizes), default=0)
