"""From a spec to its tasks, lazily, in an order that lets workers reuse what they encode."""

import os
import zlib
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from manifests.root import Root
from pipeline import models
from pipeline.errors import Refused
from pipeline.sources import refusing
from pipeline.stylize import draws
from pipeline.stylize.explicit import listed_pairs, written_pairs
from pipeline.stylize.grid import Span, Sweep, require_within_limit
from pipeline.stylize.inputs import Inputs
from pipeline.stylize.naming import Naming
from pipeline.stylize.spec import Look, Spec, Workforce
from pipeline.stylize.work import STYLES_PER_BLOCK, Cast, Input, Task


class Plan:
    """Some tasks under one look, for one root."""

    def __init__(self, look: Look, output: str, workforce: Workforce) -> None:
        self.look, self.root, self.workforce = look, Root(output), workforce
        self.decoder = decoder_for(look)
        self.spans = spans_for(look, self.decoder)
        self.naming = Naming(look, self.spans, self.decoder)
        self.inputs = Inputs(self.root)
        self.extra_columns: list[pa.Field] = []
        self.fixed: list[Task] = []
        self.whole_folders: set[str] = set()  # of contents, with no pattern or filter

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        yield from self.fixed

    def files(self) -> Iterator[Input]:
        return (file for task in self.fixed for file in task.cast.inputs)

    def content_names(self) -> set[str]:
        """The contents of which this plan holds every picture."""
        return set()


class SpecPlan(Plan):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec.look, spec.output, spec)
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
        yield from (file for cast, _, _ in self._pairs for file in cast.inputs)

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        if self.spec.styles_per_image:
            yield from self._drawn(self.spec.styles_per_image, broken_styles)
        else:
            yield from self._crossed()
        for cast, sweep, extra in self._pairs:
            yield self._task(cast, sweep)._replace(extra=extra)

    def content_names(self) -> set[str]:
        return {
            file.name for file in (*self.contents, *(cast.content for cast, _, _ in self._pairs))
        }

    def _task(self, cast: Cast, sweep: Sweep, tree: str = "", copy: int = 0) -> Task:
        points = sweep.points
        if sweep.drawn:
            chance = partial(draws.chance, self.spec.seed, cast.content.name, copy)
            points = [point.drawn(chance, self.bands) for point in points]
        trees = [""] * len(points)
        if self.naming.mirror and (tree or len(points) > 1):
            trees = [",".join(filter(None, (tree, label))) + "/" for label in sweep.labels]
        return Task(cast, self.naming.shots(cast, points, trees, copy), drawn=copy > 0)

    def _crossed(self) -> Iterator[Task]:
        block = max(1, STYLES_PER_BLOCK // len({point.stroke for point in self.sweep.points}))
        for start in range(0, len(self.styles), block):
            for content in self.contents:
                for style in self.styles[start : start + block]:
                    tree = os.path.splitext(style.name)[0] if len(self.styles) > 1 else ""
                    yield self._task(Cast(content, (style,)), self.sweep, tree)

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
            cast = Cast(self.contents[content], (self.styles[picks[place]],))
            task = self._task(cast, self.sweep, str(copy + 1) if copies > 1 else "", copy + 1)
            yield task._replace(drawn=False) if hopeless else task


def decoder_for(look: Look) -> models.DecoderFile:
    uri = look.model or models.shipped(look.method, look.quality == "draft")
    with refusing("model", uri):
        decoder = models.read_decoder(uri)
    if look.method not in decoder.card.methods:
        trained = " and ".join(decoder.card.methods)
        raise Refused(
            f"model: {uri} was trained for {trained}, not {look.method}. Set method to match."
        )
    if look.quality == "draft" and not decoder.card.student:
        raise Refused(
            f"quality: draft needs a distilled model, and {uri} is none. Distil one with `teacher`."
        )
    return decoder


def spans_for(look: Look, decoder: models.DecoderFile) -> tuple[Span, ...]:
    try:
        return look.spans(decoder.card.channels)
    except ValueError as error:
        raise Refused(f"bands: {error}.") from None
