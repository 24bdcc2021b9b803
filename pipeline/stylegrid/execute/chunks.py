"""Chunks of work: cutting tasks into them, and isolating those that crash workers."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stylegrid.plan.inputs.files import Input
from stylegrid.plan.pictures.job import Failure
from stylegrid.plan.pictures.tasks import ShardTask, Task

# Encoding a content takes about as long as decoding this many pictures.
ENCODE_COST = 5
LAST_CHUNK_COST, USUAL_CHUNK_COST, MAX_CHUNK_COST = 30, 128, 4096
# A much quicker chunk spends its time on the call, and a much slower one is a lot to lose.
CHUNK_SECONDS = 4
MAX_CRASHES = 2
MAX_SHARD_CRASHES = 8


class Chunk(NamedTuple):
    tasks: list[Task]
    alone: bool = False  # so that a crash can be traced to it
    crashes: tuple[str, ...] = ()  # the reason for each, while it ran alone
    untried_styles: tuple[Input, ...] = ()  # the first is tried by itself, in place of the tasks
    shard: ShardTask | None = None  # in place of the tasks

    @property
    def pictures(self) -> int:
        if self.shard:
            return self.shard.source.pictures
        return sum(len(task.outputs) for task in self.tasks)


def chunks_of(tasks: Iterable[Task | ShardTask], next_budget: Callable[[], int]) -> Iterator[Chunk]:
    """Chunks of about a budget of pictures' cost, cut early where neither input carries over."""
    chunk: list[Task] = []
    cost, budget = 0, next_budget()
    for task in tasks:
        if isinstance(task, ShardTask):
            yield Chunk([], shard=task)
            continue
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
    """Sizes chunks: larger for quick workers, and smaller near the end of a job."""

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
    """Finds out, in a bounded number of tries, which input is killing workers."""

    def __init__(self) -> None:
        self.waiting: deque[Chunk] = deque()
        self._at_fault: dict[Input, str] = {}

    def crashed(self, chunk: Chunk, reason: str) -> None:
        if chunk.shard:  # its next worker looks for the member at fault
            shard = chunk.shard._replace(crashes=chunk.shard.crashes + 1)
            self.waiting.append(Chunk([], alone=True, shard=shard))
        elif chunk.untried_styles:
            self._blame(chunk, chunk.untried_styles[0], reason)
        elif not chunk.alone:
            self.waiting += (Chunk([task], alone=True) for task in chunk.tasks)
        else:
            crashes = (*chunk.crashes, reason)
            styles = chunk.tasks[0].inputs.all_styles if len(crashes) >= MAX_CRASHES else ()
            self.waiting.append(chunk._replace(crashes=crashes, untried_styles=styles))

    def style_passed(self, chunk: Chunk) -> None:
        """If no style does harm by itself, the content is at fault."""
        if rest := chunk.untried_styles[1:]:
            self.waiting.append(chunk._replace(untried_styles=rest))
        else:
            self._blame(chunk, chunk.tasks[0].inputs.content, chunk.crashes[-1])

    def _blame(self, chunk: Chunk, file: Input, reason: str) -> None:
        self._at_fault[file] = f"{reason}, every time"
        self.waiting.append(chunk)

    def screen(self, chunk: Chunk) -> tuple[Chunk, list[Failure]]:
        """Take out the tasks that need an input at fault."""
        if not self._at_fault:
            return chunk, []
        tasks, failures = [], []
        for task in chunk.tasks:
            if culprit := next((f for f in task.inputs.files if f in self._at_fault), None):
                failures.append(Failure(task, culprit, self._at_fault[culprit]))
            else:
                tasks.append(task)
        return chunk._replace(tasks=tasks), failures
