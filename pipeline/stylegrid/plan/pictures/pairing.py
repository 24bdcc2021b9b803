"""Which styles and grid points each content meets. Workers that write shards use this too."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from stylegrid.config.grid import Sweep
from stylegrid.errors import Refused
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.pictures import draws
from stylegrid.plan.pictures.ids import Naming
from stylegrid.plan.pictures.tasks import Task, Tree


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


@dataclass(eq=False)
class Pairing:
    naming: Naming
    styles: Sequence[Input]
    sweep: Sweep
    each: int  # how many styles a content draws; with 0 it meets them all
    seed: int
    classes: str
    may_draw_itself: bool

    def top(self, place: int) -> str:
        """How a mirror's folders begin for the draw or the style at this place."""
        if self.each:
            return str(place + 1) if self.each > 1 else ""
        return os.path.splitext(self.styles[place].name)[0] if len(self.styles) > 1 else ""

    def folders(self, top: str, sweep: Sweep) -> list[str]:
        """Each point's folder in a mirror."""
        if not (self.naming.mirror and (top or len(sweep.points) > 1)):
            return [""] * len(sweep.points)
        return [",".join(filter(None, (top, label))) + "/" for label in sweep.labels]

    def trees(self) -> list[Tree]:
        return [
            Tree(folder, place, point)
            for place in range(self.each or len(self.styles))
            for point, folder in enumerate(self.folders(self.top(place), self.sweep))
        ]

    def task(self, inputs: InputSet, sweep: Sweep, top: str = "", copy: int = 0) -> Task:
        points = sweep.points
        if sweep.drawn:
            chance = partial(draws.chance, self.seed, inputs.content.name, copy)
            points = [point.drawn(chance) for point in points]
        outputs = self.naming.outputs(inputs, points, self.folders(top, sweep), copy)
        return Task(inputs, outputs, drawn=copy > 0)

    def meeting(self, content: Input, style: Input, place: int, broken: Collection[str]) -> Task:
        """`place` is the style's among all, or the number of the content's draw."""
        copy = place + 1 if self.each else 0
        inputs = InputSet(content, (style,), content.mask)
        task = self.task(inputs, self.sweep, self.top(place), copy)
        if self.classes != "any":
            task = task._replace(
                extra={"content_class": class_of(content), "style_class": class_of(style)}
            )
        # A style that is known to be broken is drawn only when no other is left.
        return task._replace(drawn=False) if broken and style.identity in broken else task

    def picks(self, content: Input, broken: Collection[str]) -> list[int]:
        """The places of the styles that it draws. `broken` are the identities of some styles."""
        styles, classes, own = self.styles, self.classes, class_of(content)
        pool = self._by_class.get(own, ()) if classes == "same_class" else range(len(styles))

        def is_allowed(place: int) -> bool:
            if classes == "other_class" and class_of(styles[place]) == own:
                return False
            is_itself = content.digest and styles[place].digest == content.digest
            return self.may_draw_itself or not is_itself

        def is_broken(place: int) -> bool:
            return styles[place].identity in broken

        picks = draws.draw_styles(self.seed, content.name, pool, self.each, is_allowed, is_broken)
        if len(picks) < self.each:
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
        place = self.picks(content, broken)[tree.place] if self.each else tree.place
        task = self.meeting(content, self.styles[place], tree.place, broken)
        return task._replace(outputs=[task.outputs[tree.point]])
