"""Units of work: cutting tasks into them, and isolating those that crash workers."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stylegrid.plan.tasks import Failure, Input, Task

# Encoding a content takes about as long as decoding this many pictures.
ENCODE_COST = 5
LAST_CHUNK_COST, USUAL_CHUNK_COST, MAX_CHUNK_COST = 30, 128, 4096
# A much quicker unit spends its time on the call, and a much slower one is a lot to lose.
CHUNK_SECONDS = 4
MAX_STRIKES = 2


class Chunk(NamedTuple):
    tasks: list[Task]
    suspect: bool = False  # it runs alone, so that a crash can be laid at its door
    strikes: int = 0

    @property
    def pictures(self) -> int:
        return sum(len(task.outputs) for task in self.tasks)

    @property
    def style_on_trial(self) -> Input | None:
        """After the last strike, each of the task's styles is tried by itself."""
        styles = self.tasks[0].inputs.all_styles
        return styles[self.strikes - MAX_STRIKES] if self.strikes >= MAX_STRIKES else None


def chunks_of(tasks: Iterable[Task], next_budget: Callable[[], int]) -> Iterator[Chunk]:
    """Units of about a budget of pictures' cost, cut early where neither input carries over."""
    chunk: list[Task] = []
    cost, budget = 0, next_budget()
    for task in tasks:
        outputs = task.outputs
        while outputs:
            new_content = not chunk or chunk[-1].inputs.content != task.inputs.content
            if chunk:
                fresh = new_content and chunk[-1].inputs.styles != task.inputs.styles
                if cost + len(outputs) > budget or (fresh and 4 * cost >= budget):
                    yield Chunk(chunk)
                    chunk, cost, budget, new_content = [], 0, next_budget(), True
            even = math.ceil(len(outputs) / math.ceil(len(outputs) / budget))
            part, outputs = outputs[:even], outputs[even:]
            chunk.append(Task(task.inputs, part, task.drawn, task.extra))
            cost += len(part) + ENCODE_COST * new_content
    if chunk:
        yield Chunk(chunk)


class ChunkSizer:
    """Sizes units: larger for quick workers, and smaller near the end of a job."""

    def __init__(self, pictures: int, tasks: int) -> None:
        self.pictures_left = pictures
        self._cost_a_picture = 1 + ENCODE_COST * tasks / max(pictures, 1)
        self._whole, self._size = pictures + ENCODE_COST * tasks, USUAL_CHUNK_COST

    def budget(self, workers: int) -> int:
        share_left = self.pictures_left * self._cost_a_picture / workers
        least = min(LAST_CHUNK_COST, self._whole / workers)
        return math.ceil(min(self._size, max(share_left, least)))

    def returned(self, pictures_made: int, seconds: float) -> None:
        if pictures_made:
            fitting = pictures_made * self._cost_a_picture * CHUNK_SECONDS / seconds
            self._size = int(max(USUAL_CHUNK_COST, min(fitting, 2 * self._size, MAX_CHUNK_COST)))


class Quarantine:
    """Decides, in a bounded number of tries, which input is killing workers."""

    def __init__(self) -> None:
        self.waiting: deque[Chunk] = deque()
        self._guilty: dict[Input, str] = {}
        self._last_words = ""

    def crashed(self, chunk: Chunk, reason: str) -> None:
        if style := chunk.style_on_trial:
            self._convict(chunk, style, reason)
        elif chunk.suspect:
            self._last_words = reason
            self.waiting.append(chunk._replace(strikes=chunk.strikes + 1))
        else:
            self.waiting += (Chunk([task], suspect=True) for task in chunk.tasks)

    def acquitted(self, chunk: Chunk) -> None:
        """The style on trial did no harm. If none did, the content is at fault."""
        inputs = chunk.tasks[0].inputs
        if chunk.strikes + 1 < MAX_STRIKES + len(inputs.all_styles):
            self.waiting.append(chunk._replace(strikes=chunk.strikes + 1))
        else:
            self._convict(chunk, inputs.content, self._last_words)

    def _convict(self, chunk: Chunk, file: Input, reason: str) -> None:
        self._guilty[file] = f"{reason}, every time"
        self.waiting.append(chunk)

    def screen(self, chunk: Chunk) -> tuple[Chunk, list[Failure]]:
        """Take out the tasks that need a convicted input."""
        if not self._guilty:
            return chunk, []
        tasks, failures = [], []
        for task in chunk.tasks:
            if culprit := next((file for file in task.inputs.files if file in self._guilty), None):
                failures.append(Failure(task, culprit, self._guilty[culprit]))
            else:
                tasks.append(task)
        return chunk._replace(tasks=tasks), failures
