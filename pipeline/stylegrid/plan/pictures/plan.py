"""From a spec to its tasks, lazily, in an order that lets workers reuse what they encode."""

import dataclasses
import hashlib
import itertools
import posixpath
import time
import zlib
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from stylegrid.config.checks import spans_for
from stylegrid.config.grid import Sweep, require_within_limit
from stylegrid.config.render import RenderConfig
from stylegrid.config.stylize import Spec, WorkerConfig
from stylegrid.errors import Refused
from stylegrid.io import sources
from stylegrid.io.formats import suffix
from stylegrid.io.images import Resize
from stylegrid.models.files import ModelFile
from stylegrid.plan import roots
from stylegrid.plan.inputs import annotations, shard_sources
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input, InputSet, pixels_of
from stylegrid.plan.inputs.shard_sources import ShardSource
from stylegrid.plan.pictures.ids import Naming
from stylegrid.plan.pictures.job import Job
from stylegrid.plan.pictures.pairing import Pairing
from stylegrid.plan.pictures.pairs import listed_pairs, written_pairs
from stylegrid.plan.pictures.tasks import STYLES_PER_BLOCK, Task
from stylegrid_manifests.root import Root, unique_name
from stylegrid_manifests.storage import File


class Plan:
    """Some tasks with the same settings, for one root."""

    def __init__(
        self, config: RenderConfig, model: ModelFile, root: Root, worker_config: WorkerConfig
    ) -> None:
        self.config, self.model, self.root, self.worker_config = config, model, root, worker_config
        self.started = time.monotonic()
        self.spans = spans_for(config, model)
        self.naming = Naming(config, self.spans, model)
        self.inputs = Inputs(root)
        self.fixed: list[Task] = []
        self.extra_columns: list[pa.Field] = []
        self.whole_folders: set[str] = set()  # of contents, with no pattern or filter
        self.sources: list[ShardSource] = []  # if it writes shards, which workers plan in detail
        self.copies: dict[str, Input] = {}  # by their path in the root
        self.passed_over: Counter[str] = Counter()  # files that are no images, by suffix

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        yield from self.fixed

    def files(self) -> Iterator[Input]:
        return (file for task in self.fixed for file in task.inputs.files)

    def content_names(self) -> set[str]:
        """The contents of which this plan holds every picture."""
        return set()

    def refuse_harm(self) -> None:
        """Checks that cost reading, and so are made only when there is work to do."""

    @property
    def selection(self) -> str:
        """Equal for runs over the same contents. The last of those says if the work is finished."""
        return _digest(sorted(output.id for task in self.fixed for output in task.outputs))

    def job(self, replace: bool = False) -> Job:
        return Job(
            unique_name(), self.root.uri, self.config, self.spans, self.model.digest, replace
        )

    def most_pixels(self) -> int:
        """About the most that a worker will hold of one image, judged by the largest files."""
        sizes = [size for size in map(pixels_of, self.inputs.largest) if all(size)]
        # An image that is shrunk at once takes a small part of the memory that rendering does.
        pixels = (max(_area(Resize(self.config.size).size(*s)), _area(s) // 8) for s in sizes)
        return max(pixels, default=0)


class SpecPlan(Plan):
    def __init__(self, spec: Spec) -> None:
        root = roots.open_root(spec.output)
        super().__init__(*roots.as_begun(root, spec.config), root, spec)
        self.spec = spec = spec.model_copy(update={"edition": self.config.edition})
        self.bands = spec.band_names
        self._copied: list[Input] = []
        styles = (
            self.inputs.of("style", listing.folder, listing.images)
            for listing in self.inputs.listings("style", spec.style)
        )
        self.styles, self.inputs.largest = _by_name(styles), []
        self._shards: list[tuple[str, File]] = []  # with their names
        listings = self.inputs.listings("content", spec.content, not self.naming.mirror)
        self.contents = _by_name(map(self._select, listings))
        if spec.content and not (self.contents or self._shards):
            raise Refused("content: include, exclude and copy leave no image. Loosen them.")
        annotations.refuse_resizing(spec, [file.name for file in self._copied], self.contents)
        if not (spec.include or spec.exclude or spec.limit):
            self.whole_folders = set(spec.content)
        if (spec.styles_per_image or 0) > len(self.styles):
            raise Refused(f"styles_per_image: there are only {len(self.styles)} styles. Lower it.")
        each = (spec.styles_per_image or len(self.styles)) * sum(grid.size for grid in spec.grid)
        if self._shards:
            self.sources = shard_sources.mirrored(spec, self._shards, self.contents)
        elif spec.shard_size:
            self.sources, self._copied = shard_sources.packed(spec, self.contents, self._copied)
        else:
            del self.contents[spec.limit or len(self.contents) :]
        # Shuffled, so that one bad folder does not look like a run in which everything fails.
        self.contents.sort(key=lambda file: zlib.crc32(file.name.encode()))
        if self.sources:
            shard_sources.require_within_limit(self.sources, each)
        else:
            require_within_limit(len(self.contents) * each)
        self.sweep = Sweep.of(spec.grid, self.bands, 1, spec.default_axes)
        self.pairing = Pairing(spec, self.naming, self.styles, self.sweep)
        if isinstance(spec.pairs, str):
            self._pairs, self.extra_columns = listed_pairs(spec, spec.pairs, self.inputs)
        else:
            self._pairs = written_pairs(spec, spec.pairs, self.inputs)
        self.copies = self._placed(self._copied)
        if spec.limit:
            names = sorted({inputs.content.name for inputs, _, _ in self._pairs})[: spec.limit]
            self._pairs = [pair for pair in self._pairs if pair[0].content.name <= names[-1]]

    def _placed(self, copied: list[Input]) -> dict[str, Input]:
        """Each tree of the mirror gets its own copy, so that each is a whole data set."""
        if not copied:
            return {}
        trees, places = {tree.folder for tree in self.pairing.trees()}, dict[str, Input]()
        for file, tree in itertools.product(copied, trees):
            if (
                other := places.setdefault(path := f"images/{tree}{file.name}", file)
            ).uri != file.uri:
                raise Refused(f"copy: {other.uri} and {file.uri} would both be saved as {path}.")
        return places

    def job(self, replace: bool = False) -> Job:
        return dataclasses.replace(
            super().job(replace), pairing=self.pairing if self.sources else None
        )

    def _select(self, listing: sources.Listing) -> list[Input]:
        """The contents of one listing. Its other files are noted as shards, copies or neither."""
        spec, start = self.spec, len(listing.folder) + 1
        _, images, others, shards = listing
        if spec.exclude:
            excluded = sources.matcher(spec.exclude)
            images, others, shards = (
                [f for f in x if not excluded(f.uri[start:])] for x in listing[1:]
            )
        if spec.copied:
            copied = sources.matcher(spec.copied)
            carried = [file for file in (*images, *others, *shards) if copied(file.uri[start:])]
            largest = self.inputs.largest
            self._copied += self.inputs.of("copy", listing.folder, carried)
            self.inputs.largest = largest
            images, others, shards = (
                [f for f in x if not copied(f.uri[start:])] for x in (images, others, shards)
            )
        if spec.include:
            included = sources.matcher(spec.include)
            images, others, shards = (
                [f for f in x if included(f.uri[start:])] for x in (images, others, shards)
            )
        self._shards += ((file.uri[start:], file) for file in shards)
        self.passed_over.update(suffix(file.uri) for file in others)
        return self.inputs.of("content", listing.folder, images)

    def files(self) -> Iterator[Input]:
        yield from self.contents
        yield from self.styles
        yield from (file for inputs, _, _ in self._pairs for file in inputs.files)

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        if self.spec.styles_per_image:
            yield from self._drawn(self.spec.styles_per_image, broken_styles)
        else:
            yield from self._crossed()
        for inputs, sweep, extra in self._pairs:
            yield self.pairing.task(inputs, sweep)._replace(extra=extra)

    def _all_contents(self) -> list[Input]:
        return [*self.contents, *(inputs.content for inputs, _, _ in self._pairs)]

    def content_names(self) -> set[str]:
        return {file.name for file in self._all_contents()}

    def refuse_harm(self) -> None:
        if self._shards:
            shard_sources.refuse_harm(self.spec, self.sources)
        elif self.naming.mirror and not self.spec.paint_label_maps:
            annotations.refuse_label_maps(list(dict.fromkeys(self._all_contents())))

    @property
    def selection(self) -> str:
        spec = self.spec
        listed = [spec.pairs] if isinstance(spec.pairs, str) else [p.content for p in spec.pairs]
        # Without their folders, which may move.
        names = sorted(map(posixpath.basename, (*spec.content, *listed)))
        return _digest([names, spec.include, spec.limit])

    def _crossed(self) -> Iterator[Task]:
        block = max(1, STYLES_PER_BLOCK // len({point.stroke for point in self.sweep.points}))
        for start in range(0, len(self.styles), block):
            for content in self.contents:
                for place, style in enumerate(self.styles[start : start + block], start):
                    inputs = InputSet(content, (style,))
                    yield self.pairing.task(inputs, self.sweep, self.pairing.top(place))

    def _drawn(self, copies: int, broken_styles: Collection[str]) -> Iterator[Task]:
        """Grouped by style, so that each is described about once. The groups are shuffled too."""
        pairing = self.pairing
        broken = pairing.broken_places(broken_styles)
        drawn = (pick for content in self.contents for pick in pairing.picks(content, broken))
        picks = np.fromiter(drawn, np.int32)
        order = np.random.default_rng(0).permutation(len(self.styles)).astype(np.int32)
        for place in order[picks].argsort(kind="stable"):
            content, copy = divmod(int(place), copies)
            inputs = InputSet(self.contents[content], (self.styles[picks[place]],))
            task = pairing.task(inputs, self.sweep, pairing.top(copy), copy + 1)
            yield task if len(broken) < len(self.styles) else task._replace(drawn=False)


def _by_name(listed: Iterator[list[Input]]) -> list[Input]:
    """Sorted, so that nothing depends on the order of a spec or a listing."""
    files, *more = [*listed] or [[]]
    if more:
        every = [file for some in (files, *more) for file in some]
        files = list({file.uri: file for file in reversed(every)}.values())
    files.sort(key=lambda file: file.name)
    return files


def _area(size: tuple[int, int]) -> int:
    return size[0] * size[1]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
