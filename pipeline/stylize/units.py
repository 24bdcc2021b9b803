"""Units of work: cutting tasks into them, and isolating those that crash workers."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.stylize.work import Failure, Input, Task

# Encoding a content takes about as long as decoding this many pictures.
ENCODE_COST = 5
CPU_UNIT_COST, GPU_UNIT_COST = 128, 512
MAX_STRIKES = 2


class Unit(NamedTuple):
    tasks: list[Task]
    suspect: bool = False  # it runs alone, so that a crash can be laid at its door
    strikes: int = 0

    @property
    def style_on_trial(self) -> Input | None:
        """After the last strike, each of the task's styles is tried by itself."""
        styles = self.tasks[0].cast.all_styles
        return styles[self.strikes - MAX_STRIKES] if self.strikes >= MAX_STRIKES else None


def units_of(tasks: Iterable[Task], budget: int) -> Iterator[Unit]:
    """Units of about `budget` pictures' cost, cut early where neither input carries over."""
    unit: list[Task] = []
    cost = 0
    for task in tasks:
        for start in range(0, len(task.shots), budget):
            part = task._replace(shots=task.shots[start : start + budget])
            new_content = not unit or unit[-1].cast.content != task.cast.content
            if unit:
                fresh = new_content and unit[-1].cast.styles != task.cast.styles
                if cost + len(part.shots) > budget or (fresh and 4 * cost >= budget):
                    yield Unit(unit)
                    unit, cost, new_content = [], 0, True
            unit.append(part)
            cost += len(part.shots) + ENCODE_COST * new_content
    if unit:
        yield Unit(unit)


class Quarantine:
    """Decides, in a bounded number of tries, which input is killing workers."""

    def __init__(self) -> None:
        self.waiting: deque[Unit] = deque()
        self._guilty: dict[Input, str] = {}
        self._last_words = ""

    def crashed(self, unit: Unit, alone: bool, reason: str) -> None:
        if style := unit.style_on_trial:
            self._convict(unit, style, reason)
        elif unit.suspect:
            self._last_words = reason
            self.waiting.append(unit._replace(strikes=unit.strikes + alone))
        else:
            self.waiting += (Unit([task], suspect=True) for task in unit.tasks)

    def acquitted(self, unit: Unit) -> None:
        """The style on trial did no harm. If none did, the content is at fault."""
        cast = unit.tasks[0].cast
        if unit.strikes + 1 < MAX_STRIKES + len(cast.all_styles):
            self.waiting.append(unit._replace(strikes=unit.strikes + 1))
        else:
            self._convict(unit, cast.content, self._last_words)

    def _convict(self, unit: Unit, file: Input, reason: str) -> None:
        self._guilty[file] = f"{reason}, every time"
        self.waiting.append(unit)

    def screen(self, unit: Unit) -> tuple[Unit, list[Failure]]:
        """Take out the tasks that need a convicted input."""
        if not self._guilty:
            return unit, []
        tasks, failures = [], []
        for task in unit.tasks:
            if culprit := next((file for file in task.cast.inputs if file in self._guilty), None):
                failures.append(Failure(task, culprit, self._guilty[culprit]))
            else:
                tasks.append(task)
        return unit._replace(tasks=tasks), failures
