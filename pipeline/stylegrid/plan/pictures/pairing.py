"""Which styles and grid points each content meets. Workers that write shards use this too."""

import os
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from stylegrid.config.grid import Sweep
from stylegrid.config.stylize import Spec
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.pictures import draws
from stylegrid.plan.pictures.ids import Naming
from stylegrid.plan.pictures.tasks import Task, Tree


class Pairing(NamedTuple):
    spec: Spec
    naming: Naming
    styles: Sequence[Input]
    sweep: Sweep

    def top(self, place: int) -> str:
        """How a mirror's folders begin for the draw or the style at this place."""
        if count := self.spec.styles_per_image:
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
            for place in range(self.spec.styles_per_image or len(self.styles))
            for point, folder in enumerate(self.folders(self.top(place), self.sweep))
        ]

    def task(self, inputs: InputSet, sweep: Sweep, top: str = "", copy: int = 0) -> Task:
        points = sweep.points
        if sweep.drawn:
            chance = partial(draws.chance, self.spec.seed, inputs.content.name, copy)
            points = [point.drawn(chance) for point in points]
        outputs = self.naming.outputs(inputs, points, self.folders(top, sweep), copy)
        return Task(inputs, outputs, drawn=copy > 0)

    def broken_places(self, digests: Collection[str]) -> set[int]:
        return {place for place, style in enumerate(self.styles) if style.digest in digests}

    def picks(self, content: Input, broken: Collection[int]) -> list[int]:
        """The places of the styles that it draws."""
        copies, pool = self.spec.styles_per_image or 0, len(self.styles)
        broken = broken if len(broken) < pool else ()
        return draws.draw_styles(self.spec.seed, content.name, pool, copies, broken)

    def task_in(self, tree: Tree, content: Input, broken: Collection[int]) -> Task:
        """The content's one picture in that tree."""
        drawn = bool(self.spec.styles_per_image)
        style = self.styles[self.picks(content, broken)[tree.place] if drawn else tree.place]
        copy = drawn * (tree.place + 1)
        task = self.task(InputSet(content, (style,)), self.sweep, self.top(tree.place), copy)
        can_draw_again = drawn and len(broken) < len(self.styles)
        return Task(task.inputs, [task.outputs[tree.point]], can_draw_again)
