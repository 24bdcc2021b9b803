"""Which styles and grid points each content meets. Workers that write shards use this too."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from stylegrid.config.grid import Sweep
from stylegrid.errors import Refused
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.pictures import draws
from stylegrid.plan.pictures.ids import Naming
from stylegrid.plan.pictures.tasks import Task, Tree


class DrawRule(NamedTuple):
    each: int  # how many styles a content draws; with 0 it meets them all
    seed: int
    classes: str = "any"
    may_draw_itself: bool = False


def class_of(file: Input) -> str:
    return file.name.partition("/")[0]


def require_classes(place: str, files: Iterable[Input]) -> None:
    """With two folders under one, as in train/cat and train/dog, either could be the class."""
    folders: dict[str, str] = {}
    for file in files:
        folder = file.name.rpartition("/")[0]
        if not folder or folders.setdefault(class_of(file), folder) != folder:
            raise Refused(
                f"draw: the {place} {file.name} does not lie in a class folder. Name the folder "
                f"that holds the class folders as {place}."
            )


class Pairing:
    def __init__(
        self, naming: Naming, styles: Sequence[Input], sweep: Sweep, rule: DrawRule
    ) -> None:
        self.naming, self.styles, self.sweep, self.rule = naming, styles, sweep, rule

    def top(self, place: int) -> str:
        """How a mirror's folders begin for the draw or the style at this place."""
        if count := self.rule.each:
            return str(place + 1) if count > 1 else ""
        return os.path.splitext(self.styles[place].name)[0] if len(self.styles) > 1 else ""

    def folders(self, top: str, sweep: Sweep) -> list[str]:
        """Each point's folder in a mirror."""
        if not (self.naming.mirror and (top or len(sweep.points) > 1)):
            return [""] * len(sweep.points)
        return [",".join(filter(None, (top, label))) + "/" for label in sweep.labels]

    def trees(self) -> list[Tree]:
        return [
            Tree(folder, place, point)
            for place in range(self.rule.each or len(self.styles))
            for point, folder in enumerate(self.folders(self.top(place), self.sweep))
        ]

    def task(self, inputs: InputSet, sweep: Sweep, top: str = "", copy: int = 0) -> Task:
        points = sweep.points
        if sweep.drawn:
            chance = partial(draws.chance, self.rule.seed, inputs.content.name, copy)
            points = [point.drawn(chance) for point in points]
        outputs = self.naming.outputs(inputs, points, self.folders(top, sweep), copy)
        return Task(inputs, outputs, drawn=copy > 0)

    def meeting(self, content: Input, style: Input, place: int, broken: Collection[str]) -> Task:
        """`place` is the style's among all, or the number of the content's draw."""
        inputs, copy = (
            InputSet(content, (style,), content.mask),
            (place + 1) * bool(self.rule.each),
        )
        task = self.task(inputs, self.sweep, self.top(place), copy)
        if self.rule.classes != "any":
            task = task._replace(
                extra={"content_class": class_of(content), "style_class": class_of(style)}
            )
        # A style that is known to be broken is drawn only when no other is left.
        return task._replace(drawn=False) if broken and style.identity in broken else task

    def picks(self, content: Input, broken: Collection[str]) -> list[int]:
        """The places of the styles that it draws. `broken` are the identities of some styles."""
        count, seed, classes, may_draw_itself = self.rule
        styles, own = self.styles, class_of(content) if classes != "any" else None
        pool = self._by_class.get(own or "", ()) if classes == "same_class" else range(len(styles))

        def is_allowed(place: int) -> bool:
            if classes == "other_class" and class_of(styles[place]) == own:
                return False
            return may_draw_itself or not content.digest or styles[place].digest != content.digest

        picks = draws.draw_styles(
            seed, content.name, pool, count, is_allowed, lambda x: styles[x].identity in broken
        )
        if len(picks) < count:
            raise Refused(
                f"styles_per_image: {content.name} can draw only {len(picks)} of the styles, with "
                f"draw: {classes}, since no image draws itself. Add styles, or lower it."
            )
        return picks

    @cached_property
    def _by_class(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, style in enumerate(self.styles):
            places[class_of(style)].append(place)
        return dict(places)

    def task_in(self, tree: Tree, content: Input, broken: Collection[str]) -> Task:
        """The content's one picture in that tree."""
        place = self.picks(content, broken)[tree.place] if self.rule.each else tree.place
        task = self.meeting(content, self.styles[place], tree.place, broken)
        return task._replace(outputs=[task.outputs[tree.point]])
