"""Units of work: cutting tasks into them, and isolating those that crash workers."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pipeline.stylize.work import Failure, Input, Task

# Encoding a content takes about as long as decoding this many pictures.
ENCODE_COST = 5
LAST_UNIT_COST, USUAL_UNIT_COST, MAX_UNIT_COST = 30, 128, 4096
# A much quicker unit spends its time on the call, and a much slower one is a lot to lose.
UNIT_SECONDS = 4
MAX_STRIKES = 2


class Unit(NamedTuple):
    tasks: list[Task]
    suspect: bool = False  # it runs alone, so that a crash can be laid at its door
    strikes: int = 0

    @property
    def pictures(self) -> int:
        return sum(len(task.shots) for task in self.tasks)

    @property
    def style_on_trial(self) -> Input | None:
        """After the last strike, each of the task's styles is tried by itself."""
        styles = self.tasks[0].cast.all_styles
        return styles[self.strikes - MAX_STRIKES] if self.strikes >= MAX_STRIKES else None


def units_of(tasks: Iterable[Task], next_budget: Callable[[], int]) -> Iterator[Unit]:
    """Units of about a budget of pictures' cost, cut early where neither input carries over."""
    unit: list[Task] = []
    cost, budget = 0, next_budget()
    for task in tasks:
        shots = task.shots
        while shots:
            new_content = not unit or unit[-1].cast.content != task.cast.content
            if unit:
                fresh = new_content and unit[-1].cast.styles != task.cast.styles
                if cost + len(shots) > budget or (fresh and 4 * cost >= budget):
                    yield Unit(unit)
                    unit, cost, budget, new_content = [], 0, next_budget(), True
            even = math.ceil(len(shots) / math.ceil(len(shots) / budget))
            part, shots = shots[:even], shots[even:]
            unit.append(Task(task.cast, part, task.drawn, task.extra))
            cost += len(part) + ENCODE_COST * new_content
    if unit:
        yield Unit(unit)


class Pace:
    """Sizes units: larger for quick workers, and smaller near the end of a job."""

    def __init__(self, pictures: int, tasks: int) -> None:
        self.pictures_left = pictures
        self._cost_a_picture = 1 + ENCODE_COST * tasks / max(pictures, 1)
        self._whole, self._size = pictures + ENCODE_COST * tasks, USUAL_UNIT_COST

    def budget(self, workers: int) -> int:
        share_left = self.pictures_left * self._cost_a_picture / workers
        least = min(LAST_UNIT_COST, self._whole / workers)
        return math.ceil(min(self._size, max(share_left, least)))

    def returned(self, pictures_made: int, seconds: float) -> None:
        if pictures_made:
            fitting = pictures_made * self._cost_a_picture * UNIT_SECONDS / seconds
            self._size = int(max(USUAL_UNIT_COST, min(fitting, 2 * self._size, MAX_UNIT_COST)))


class Quarantine:
    """Decides, in a bounded number of tries, which input is killing workers."""

    def __init__(self) -> None:
        self.waiting: deque[Unit] = deque()
        self._guilty: dict[Input, str] = {}
        self._last_words = ""

    def crashed(self, unit: Unit, reason: str) -> None:
        if style := unit.style_on_trial:
            self._convict(unit, style, reason)
        elif unit.suspect:
            self._last_words = reason
            self.waiting.append(unit._replace(strikes=unit.strikes + 1))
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
