"""The pictures for a shard's members: found in an earlier copy of the shard, or else rendered."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from stylegrid.config.checks import require_drawable
from stylegrid.errors import BadInput
from stylegrid.io import shards
from stylegrid.plan.inputs.files import CHANGED, Input
from stylegrid.plan.pictures.job import Failure, Outcome
from stylegrid.plan.pictures.tasks import ShardTask, Task
from stylegrid.worker.worker import Worker
from stylegrid.worker.writer import MemoryWriter, id_in
from stylegrid_manifests.root import Root


class Made(NamedTuple):
    task: Task
    data: bytes


class EarlierPictures:
    """Those in the file at a shard's path, kept in a temporary file by the ids in their recipes."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._places = scratch, dict[str, tuple[int, int]]()
        self.found = 0

    def gather(self, uri: str) -> None:
        with contextlib.suppress(BadInput, FileNotFoundError):
            for batch in shards.batches(uri):
                for member in (one for sample in batch.samples for one in sample if one.is_image):
                    if id_ := id_in(member.data):
                        self._places[id_] = (self._scratch.tell(), self._scratch.write(member.data))
        self.found = len(self._places)

    def take(self, id_: str) -> bytes | None:
        if not (place := self._places.pop(id_, None)):
            return None
        self._scratch.seek(place[0])
        return self._scratch.read(place[1])

    @property
    def left(self) -> int:
        return len(self._places)


class CrashTrace:
    """Once a shard has killed a worker, each content is noted in the root before it is rendered.

    The next worker takes the last one noted to be at fault.
    """

    def __init__(self, root: Root, run: str, task: ShardTask) -> None:
        self.root, self.path = root, f".staging/{run}-{task.id}.json"
        self.at_fault: list[str] = json.loads(root.read(self.path)) if root.has(self.path) else []

    @contextlib.contextmanager
    def trying(self, content: Input) -> Iterator[None]:
        self.root.replace(self.path, json.dumps([*self.at_fault, content.uri]).encode())
        yield
        self.root.replace(self.path, json.dumps(self.at_fault).encode())


class ShardPictures:
    def __init__(self, worker: Worker, task: ShardTask, earlier: EarlierPictures) -> None:
        job, root = worker.encoder.job, Root(worker.encoder.job.root)
        self.worker, self.task, self.earlier = worker, task, earlier
        self.trace = CrashTrace(root, job.run, task) if task.crashes else None
        self.broken_styles: list[Failure] = []
        self._broken: set[str] = set()

    def _task_of(self, content: Input) -> Task:
        if not self.task.recorded:
            pairing = self.worker.encoder.job.pairing
            assert pairing
            return pairing.task_in(self.task.tree, content, self._broken)
        task = self.task.recorded.tasks[content.name]
        if task.inputs.content.digest != content.digest:
            raise BadInput(content.uri, CHANGED)
        return task._replace(inputs=task.inputs._replace(content=content))

    def of(
        self, contents: Sequence[Input], held: Mapping[str, bytes]
    ) -> tuple[dict[Input, Made], dict[Input, Failure]]:
        """`held` are the inputs that have been read already, by URI."""
        made, failed = dict[Input, Made](), dict[Input, Failure]()
        if recorded := self.task.recorded:
            contents = [content for content in contents if content.name in recorded.tasks]
        # Contents that drew a broken style come round again.
        while waiting := [one for one in contents if one not in made and one not in failed]:
            tasks = list(map(self._task_of, waiting))
            writer, missing = MemoryWriter(self.worker.encoder), []
            for task in tasks:
                if data := self.earlier.take(task.outputs[0].id):
                    writer.files[task.outputs[0].id] = data
                else:
                    require_drawable(self.worker.config, self.worker.card, task.outputs[0].point)
                    missing.append(task)
            for failure in self._rendered(missing, writer, held).failures:
                if recorded:
                    raise BadInput(failure.culprit.uri, failure.reason)
                if failure.calls_for_another_draw:
                    self._broken.add(failure.culprit.identity)
                    self.broken_styles.append(failure)
                else:
                    failed[failure.task.inputs.content] = failure
            for task in tasks:
                if data := writer.files.get(task.outputs[0].id):
                    made[task.inputs.content] = Made(task, data)
            self.worker.saved += len(tasks) - len(missing)
        return made, failed

    def _rendered(
        self, tasks: list[Task], writer: MemoryWriter, held: Mapping[str, bytes]
    ) -> Outcome:
        if not self.trace:
            return self.worker.render(tasks, writer, held)
        outcome = Outcome()
        for task in tasks:
            if (content := task.inputs.content).uri in self.trace.at_fault:
                outcome.failures.append(Failure(task, content, "the worker crashed on it"))
                continue
            with self.trace.trying(content):
                outcome.failures += self.worker.render([task], writer, held).failures
        return outcome
