"""From a spec to its tasks, lazily, in an order that lets workers reuse what they encode."""

import os
import zlib
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from stylegrid.config.grid import Span, Sweep, require_within_limit
from stylegrid.config.stylize import RenderConfig, Spec, WorkerConfig
from stylegrid.errors import Refused
from stylegrid.io.sources import refusing
from stylegrid.models import files as models
from stylegrid.plan import draws
from stylegrid.plan.ids import Naming
from stylegrid.plan.inputs import Inputs
from stylegrid.plan.pairs import listed_pairs, written_pairs
from stylegrid.plan.tasks import STYLES_PER_BLOCK, Input, InputSet, Task
from stylegrid_manifests.root import Root


class Plan:
    """Some tasks under one look, for one root."""

    def __init__(self, config: RenderConfig, output: str, worker_config: WorkerConfig) -> None:
        self.config, self.root, self.worker_config = config, Root(output), worker_config
        self.decoder = decoder_for(config)
        self.spans = spans_for(config, self.decoder)
        self.naming = Naming(config, self.spans, self.decoder)
        self.inputs = Inputs(self.root)
        self.extra_columns: list[pa.Field] = []
        self.fixed: list[Task] = []
        self.whole_folders: set[str] = set()  # of contents, with no pattern or filter

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        yield from self.fixed

    def files(self) -> Iterator[Input]:
        return (file for task in self.fixed for file in task.inputs.files)

    def content_names(self) -> set[str]:
        """The contents of which this plan holds every picture."""
        return set()


class SpecPlan(Plan):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec.config, spec.output, spec)
        self.spec, self.bands = spec, spec.band_names
        self.styles = self.inputs.matching("style", spec.style)
        self.contents = self.inputs.matching("content", spec.content, spec.include, spec.exclude)
        if not (spec.include or spec.exclude):
            self.whole_folders = set(spec.content)
        # Shuffled, so that one bad folder does not look like a run in which everything fails.
        self.contents.sort(key=lambda file: zlib.crc32(file.name.encode()))
        if (spec.styles_per_image or 0) > len(self.styles):
            raise Refused(f"styles_per_image: there are only {len(self.styles)} styles. Lower it.")
        points = sum(grid.size for grid in spec.grid)
        require_within_limit(
            len(self.contents) * (spec.styles_per_image or len(self.styles)) * points
        )
        self.sweep = Sweep.of(spec.grid, self.bands, 1)
        if isinstance(spec.pairs, str):
            self._pairs, self.extra_columns = listed_pairs(spec, spec.pairs, self.inputs)
        else:
            self._pairs = written_pairs(spec, spec.pairs, self.inputs)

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
            yield self._task(inputs, sweep)._replace(extra=extra)

    def content_names(self) -> set[str]:
        return {
            file.name
            for file in (*self.contents, *(inputs.content for inputs, _, _ in self._pairs))
        }

    def _task(self, inputs: InputSet, sweep: Sweep, tree: str = "", copy: int = 0) -> Task:
        points = sweep.points
        if sweep.drawn:
            chance = partial(draws.chance, self.spec.seed, inputs.content.name, copy)
            points = [point.drawn(chance, self.bands) for point in points]
        trees = [""] * len(points)
        if self.naming.mirror and (tree or len(points) > 1):
            trees = [",".join(filter(None, (tree, label))) + "/" for label in sweep.labels]
        return Task(inputs, self.naming.outputs(inputs, points, trees, copy), drawn=copy > 0)

    def _crossed(self) -> Iterator[Task]:
        block = max(1, STYLES_PER_BLOCK // len({point.stroke for point in self.sweep.points}))
        for start in range(0, len(self.styles), block):
            for content in self.contents:
                for style in self.styles[start : start + block]:
                    tree = os.path.splitext(style.name)[0] if len(self.styles) > 1 else ""
                    yield self._task(InputSet(content, (style,)), self.sweep, tree)

    def _drawn(self, copies: int, broken_styles: Collection[str]) -> Iterator[Task]:
        """Grouped by style, so that each is described about once. The groups are shuffled too."""
        broken = {i for i, style in enumerate(self.styles) if style.digest in broken_styles}
        hopeless = len(broken) == len(self.styles)
        picks = np.fromiter(
            (
                pick
                for content in self.contents
                for pick in draws.draw_styles(
                    self.spec.seed,
                    content.name,
                    len(self.styles),
                    copies,
                    () if hopeless else broken,
                )
            ),
            np.int32,
        )
        order = np.random.default_rng(0).permutation(len(self.styles)).astype(np.int32)
        for place in order[picks].argsort(kind="stable"):
            content, copy = divmod(int(place), copies)
            inputs = InputSet(self.contents[content], (self.styles[picks[place]],))
            task = self._task(inputs, self.sweep, str(copy + 1) if copies > 1 else "", copy + 1)
            yield task._replace(drawn=False) if hopeless else task


def decoder_for(config: RenderConfig) -> models.DecoderFile:
    uri = config.model or models.shipped(config.method, config.quality == "draft")
    with refusing("model", uri):
        decoder = models.read_decoder(uri)
    if config.method not in decoder.card.methods:
        model = " and ".join(decoder.card.methods)
        raise Refused(
            f"model: {uri} was trained for {model}, not {config.method}. Set method to match."
        )
    if config.quality == "draft" and not decoder.card.student:
        raise Refused(
            f"quality: draft needs a distilled model, and {uri} is none. Distil one with `teacher`."
        )
    return decoder


def spans_for(config: RenderConfig, decoder: models.DecoderFile) -> tuple[Span, ...]:
    try:
        return config.spans(decoder.card.channels)
    except ValueError as error:
        raise Refused(f"bands: {error}.") from None
