"""From a spec to its tasks, lazily, in an order that lets workers reuse what they encode."""

import itertools
import logging
import posixpath
import zlib
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from stylegrid.config.checks import default_axes
from stylegrid.config.grid import require_within_limit
from stylegrid.config.stylize import Spec
from stylegrid.errors import Refused
from stylegrid.io.formats import stem
from stylegrid.plan import roots
from stylegrid.plan.inputs import annotations, selection, shard_sources
from stylegrid.plan.inputs.files import Input, digest_of
from stylegrid.plan.inputs.masks import with_masks
from stylegrid.plan.inputs.shard_batches import Roles, ShardSource
from stylegrid.plan.pictures.pairing import Pairing, require_classes
from stylegrid.plan.pictures.pairs import Sweeps, listed_pairs, written_pairs
from stylegrid.plan.pictures.plan import Plan
from stylegrid.plan.pictures.tasks import STYLES_PER_BLOCK, ShardTask, Task

# Roots that were begun in an earlier format keep their draws and their class numbers.
NEW_DRAWS_AND_CLASSES = 4
log = logging.getLogger("stylegrid")


class SpecPlan(Plan):
    def __init__(self, spec: Spec) -> None:
        root = roots.open_root(spec.output)
        super().__init__(*roots.as_begun(root, spec.config), root, spec)
        self.spec, begun = spec, root.manifest.beginning()
        self._is_older_root = begun.version < NEW_DRAWS_AND_CLASSES
        self._filters = selection.Filters(spec.include, spec.exclude, spec.copied)
        self.styles, self._chosen = self._styles(), self._selection()
        self.left_out, self.passed_over = self._chosen.left_out, self._chosen.passed_over
        if not (spec.include or spec.exclude or spec.limit):
            self.whole_folders = set(spec.content)

        self.contents, copied = self._chosen.contents, self._chosen.copied
        self._sources: list[ShardSource] = []
        if self._chosen.shards:
            self._sources = self._mirrored_shards()
        elif spec.shard_size:
            self._sources, copied = self._packed_shards(spec.shard_size)
        self._apply_limits()

        sweeps = Sweeps(self.config, spec.grid, default_axes(self.config, self.model.card))
        rule = (spec.styles_per_image or 0, spec.seed, spec.draw, self._is_older_root)
        self.pairing = Pairing(self.naming, self.styles, sweeps.of(spec.grid, 1), *rule)
        if isinstance(spec.pairs, str):
            self._pairs, self.extra_columns = listed_pairs(
                spec.pairs, sweeps, self.inputs, begun.columns
            )
        else:
            self._pairs = written_pairs(spec.pairs, sweeps, self.inputs)
        if spec.limit:
            names = sorted({inputs.content.name for inputs, _, _ in self._pairs})[: spec.limit]
            self._pairs = [pair for pair in self._pairs if pair[0].content.name <= names[-1]]
        if self._sources:
            self.shards, self.shard_pairing = self._shard_tasks(), self.pairing
        self.copies = self._placed(copied)

    def _styles(self) -> list[Input]:
        spec, listings = self.spec, self.inputs.listings("style", self.spec.style)
        styles = selection.by_name(self.inputs.of("style", x.folder, x.images) for x in listings)
        if spec.style_mask:
            styles = with_masks("style_mask", spec.style_mask, styles, self.inputs)
        if (spec.styles_per_image or 0) > len(styles):
            raise Refused(f"styles_per_image: there are only {len(styles)} styles. Lower it.")
        if spec.draw != "any":
            require_classes("style", styles)
        return styles

    def _selection(self) -> selection.Selection:
        spec = self.spec
        chosen = selection.select(self.inputs, spec.content, self._filters, not self.naming.mirror)
        if spec.mask and chosen.contents:
            chosen.contents = with_masks(
                "mask", spec.mask, chosen.contents, self.inputs, chosen.copied
            )
        if spec.content and not (chosen.contents or chosen.shards):
            raise Refused("content: include, exclude and copy leave no image. Loosen them.")
        if spec.draw != "any":
            require_classes("content", chosen.contents)
        return chosen

    def _mirrored_shards(self) -> list[ShardSource]:
        spec = self.spec
        if self.contents or spec.pairs:
            raise Refused(
                "content: a mirror takes shards or image files, not both. Name "
                f"{self.contents[0].name if self.contents else 'the pairs'} under copy or exclude, "
                "or in another spec."
            )
        if spec.shard_size:
            raise Refused(
                "shard_size: these contents are shards, and each keeps its own. Remove it."
            )
        if spec.draw != "any":
            raise Refused("draw: needs class folders, and these contents are shards. Remove it.")
        if spec.mask and spec.mask.folder:
            raise Refused("mask: the contents are shards, so name a member or a column.")
        return shard_sources.mirrored(self._chosen.shards, Roles(spec.copied, spec.mask))

    def _packed_shards(self, size: int) -> tuple[list[ShardSource], list[Input]]:
        self.classes = shard_sources.folders_of(self.contents)
        if self.classes and not self._is_older_root:
            self.classes = selection.class_folders(self._chosen)
        elif not self.classes and any("/" in file.name for file in self.contents):
            odd = next(file.name for file in self.contents if file.name.count("/") != 1)
            log.warning("No sample gets a .cls, since %s is not exactly one folder deep.", odd)
        samples, loose = shard_sources.samples_of(
            self.contents, self._chosen.copied, self.classes, self.spec.format
        )
        return shard_sources.packed(samples, size, min(self.spec.content)), loose

    def _apply_limits(self) -> None:
        spec, limit = self.spec, self.spec.limit or len(self.contents)
        each = (spec.styles_per_image or len(self.styles)) * sum(grid.size for grid in spec.grid)
        if self._sources:
            shard_sources.require_within_limit(self._sources, each)
            self._sources = shard_sources.first_of(self._sources, spec.limit)
            taken = [sample.content for source in self._sources for sample in source.packed]
            self.left_out.update(file.name for file in set(self.contents).difference(taken))
            self.contents = taken
        else:
            self.left_out.update(file.name for file in self.contents[limit:])
            del self.contents[limit:]
            require_within_limit(len(self.contents) * each)
            # Shuffled, so that one bad folder does not look like a run in which everything fails.
            self.contents.sort(key=lambda file: zlib.crc32(file.name.encode()))

    def _shard_tasks(self) -> list[ShardTask]:
        """A shard's key covers all that decides its pictures, apart from its own source."""
        spec, styles = self.spec, [(style.name, style.identity) for style in self.styles]
        pool, keys = (digest_of(styles, 64), spec.styles_per_image), {}
        masks = spec.mask and spec.mask.model_dump(include={"member", "column", "labels", "invert"})
        for tree in self.pairing.trees():
            point = self.naming.key(self.pairing.sweep.points[tree.point])
            parts = (point, pool if spec.styles_per_image else styles[tree.place], spec.seed)
            further = (spec.draw, masks) if masks or spec.draw != "any" else ()
            keys[tree] = digest_of((*parts, spec.copied, *further), 32)
        return [ShardTask(source, *tree) for source in self._sources for tree in keys.items()]

    def _placed(self, copied: Sequence[Input]) -> dict[str, Input]:
        """Each tree of the mirror gets its own copy, so that each is a whole data set."""
        if not copied:
            return {}
        trees, places = {tree.folder for tree in self.pairing.trees()}, dict[str, Input]()
        for file, tree in itertools.product(copied, trees):
            other = places.setdefault(path := f"images/{tree}{file.name}", file)
            if other.uri != file.uri:
                raise Refused(f"copy: {other.uri} and {file.uri} would both be saved as {path}.")
        if self.left_out and (recorded := self.root.copies()):
            # The label of a content that is left out stays as it is, like its picture.
            for key in (stem, lambda name: stem(posixpath.basename(name))):
                held = set(map(key, self.left_out)).difference(key(x.name) for x in self.contents)
                places = {
                    p: x for p, x in places.items() if p not in recorded or key(x.name) not in held
                }
        return places

    def empty_folders(self) -> list[str]:
        if self._sources or not self.naming.mirror:
            return []
        names = selection.empty_folders(self.spec.content, self._filters)
        return [f"images/{tree.folder}{name}" for name in names for tree in self.pairing.trees()]

    def files(self) -> Iterator[Input]:
        for file in itertools.chain(self.contents, self.styles):
            yield file
            if file.mask:
                yield file.mask
        yield from (file for inputs, _, _ in self._pairs for file in inputs.files)

    def tasks(self, broken_styles: Collection[str]) -> Iterator[Task]:
        if not self._sources:
            yield from self._drawn(broken_styles) if self.spec.styles_per_image else self._crossed()
        for inputs, sweep, extra in self._pairs:
            yield self.pairing.task(inputs, sweep)._replace(extra=extra)

    def _all_contents(self) -> list[Input]:
        return [*self.contents, *(inputs.content for inputs, _, _ in self._pairs)]

    def content_names(self) -> set[str]:
        return {file.name for file in self._all_contents()} | {one.name for one in self._sources}

    def refuse_harm(self) -> None:
        spec, chosen = self.spec, self._chosen
        if chosen.shards:
            shard_sources.refuse_harm(spec, self._sources)
        elif self.naming.mirror and not spec.paint_label_maps:
            annotations.refuse_other_roles(list(dict.fromkeys(self._all_contents())))
        annotations.refuse_untrue(spec, chosen.copied, self.contents, chosen.folders)
        for content in self.contents if self._sources and spec.styles_per_image else ():
            self.pairing.picks(content, ())  # which refuses one that has too few styles to draw

    @property
    def selection(self) -> str:
        spec = self.spec
        listed = [spec.pairs] if isinstance(spec.pairs, str) else [p.content for p in spec.pairs]
        # Without their folders, which may move.
        names = sorted(map(posixpath.basename, (*spec.content, *listed)))
        return digest_of([names, spec.include, spec.limit])

    def _crossed(self) -> Iterator[Task]:
        strokes = {point.stroke for point in self.pairing.sweep.points}
        block = max(1, STYLES_PER_BLOCK // len(strokes))
        for start in range(0, len(self.styles), block):
            for content in self.contents:
                for place, style in enumerate(self.styles[start : start + block], start):
                    yield self.pairing.meeting(content, style, place, ())

    def _drawn(self, broken: Collection[str]) -> Iterator[Task]:
        """Grouped by style, so that each is described about once. The groups are shuffled too."""
        pairing = self.pairing
        drawn = (pick for content in self.contents for pick in pairing.picks(content, broken))
        picks = np.fromiter(drawn, np.int32)
        order = np.random.default_rng(0).permutation(len(self.styles)).astype(np.int32)
        for place in order[picks].argsort(kind="stable"):
            content, copy = divmod(int(place), pairing.each)
            yield pairing.meeting(self.contents[content], self.styles[picks[place]], copy, broken)
