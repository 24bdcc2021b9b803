"""Ray actors kept supplied with chunks, and replaced when they die or hang."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from stylegrid import cluster
from stylegrid.config.stylize import WorkerConfig
from stylegrid.errors import Refused, Stopped
from stylegrid.execute.actor import Actor, Heartbeat
from stylegrid.execute.chunks import MAX_SHARD_CRASHES, Chunk, ChunkSizer, Quarantine, chunks_of
from stylegrid.execute.resources import Resources, fit_resources
from stylegrid.models.files import Model
from stylegrid.plan.pictures.job import Job, Outcome, ShardOutcome
from stylegrid.plan.pictures.tasks import ShardTask, Task

CHUNKS_IN_FLIGHT = 2
MAX_FAILED_STARTS = 5
ROUND_SECONDS = 0.5
QUIET_SECONDS = 30
log = logging.getLogger("stylegrid")


@dataclass(eq=False)
class ActorState:
    """The driver's view of one actor."""

    actor: Any
    gpus: float
    question: ray.ObjectRef | None  # the one open call that is no chunk: a start or a heartbeat
    scheduled: bool = False  # Ray has given it a place, and it has been told to start
    ready: bool = False
    leaving: bool = False
    chunks: dict[ray.ObjectRef, Chunk] = field(default_factory=dict)
    last: Heartbeat = field(default_factory=Heartbeat)
    silence: float = 0  # seconds without progress, while it starts or has work
    reported: int = 0

    @property
    def is_busy(self) -> bool:
        return bool(self.chunks) or (self.scheduled and not self.ready)


class Pool:
    def __init__(
        self,
        job: Job,
        model: Model,
        worker_config: WorkerConfig,
        environment: dict[str, str],
        actor: type[Actor],
        pixels: int,
    ) -> None:
        self.job, self.worker_config, self.environment = job, worker_config, environment
        self.pixels = pixels  # of the largest image
        self.model = ray.put(model)  # one copy per node, however many actors
        self.actor: Any = ray.remote(actor)
        self.actors: list[ActorState] = []
        self.quarantine = Quarantine()
        self._resources = Resources(0, 0, 0)
        self._sizer = ChunkSizer(0, 0)
        self._failed_starts = self._most = 0
        self._next_round = 0.0
        self._next_complaint = time.monotonic() + QUIET_SECONDS

    @property
    def unreported(self) -> float:
        """Pictures saved by chunks that have not yet returned."""
        return sum(max(0, state.last.saved - state.reported) for state in self.actors)

    def run(
        self, tasks: Iterable[Task | ShardTask], pictures: int, task_count: int, most: int
    ) -> Iterator[Outcome]:
        """Outcomes as they come, and an empty one at least every second.

        `most` is how many workers could find work. If they are few, each gets more of the cores.
        """
        self._most, self._sizer, self._next_round = most, ChunkSizer(pictures, task_count), 0
        self._do_round()
        chunks = chunks_of(tasks, lambda: self._sizer.budget(self._resources.workers))
        upcoming = next(chunks, None)
        while upcoming or self.quarantine.waiting or any(state.chunks for state in self.actors):
            gave = False
            for state in sorted(self.actors, key=lambda state: len(state.chunks)):
                if state.ready and not state.chunks and self.quarantine.waiting:
                    yield self._give(state, self.quarantine.waiting.popleft())
                    gave = True
                elif upcoming and self._has_room(state, upcoming):
                    self._sizer.pictures_left -= upcoming.pictures
                    yield self._give(state, upcoming)
                    upcoming, gave = next(chunks, None), True
            yield from self._collect(wait=not gave)
            self._do_round()

    def _has_room(self, state: ActorState, chunk: Chunk) -> bool:
        if state.leaving or not state.ready:
            return False
        if not state.chunks:
            return True
        # A second chunk hides reading and writing, but near the end it would leave others idle.
        plenty = self._sizer.pictures_left > len(self.actors) * chunk.pictures
        alone = any(chunk.alone for chunk in state.chunks.values())
        return plenty and len(state.chunks) < CHUNKS_IN_FLIGHT and not alone

    def _give(self, state: ActorState, chunk: Chunk) -> Outcome:
        chunk, failures = self.quarantine.screen(chunk)
        if chunk.shard and chunk.shard.crashes > MAX_SHARD_CRASHES:
            source, reason = chunk.shard.source.file.uri, "it crashed its worker every time"
            return Outcome(shard=ShardOutcome(chunk.shard, None, source, reason))
        if chunk.tasks or chunk.shard:
            if chunk.untried_styles:
                point = chunk.tasks[0].outputs[0].point
                call = state.actor.try_style.remote(chunk.untried_styles[0], point)
            else:
                call = state.actor.render.remote(chunk.shard or chunk.tasks)
            state.chunks[call] = chunk
        return Outcome(failures=failures)

    def _collect(self, wait: bool) -> Iterator[Outcome]:
        owners = {call: x for x in self.actors for call in (*x.chunks, x.question) if call}
        if wait:
            ray.wait(list(owners), timeout=ROUND_SECONDS)
        for call in ray.wait(list(owners), num_returns=len(owners), timeout=0)[0]:
            if (state := owners[call]) in self.actors:  # an earlier call may have shown it dead
                try:
                    yield self._accept(state, call, ray.get(call))
                except RayError as error:
                    self._lose(state, _reason_or_raise(error, state.ready))
        yield Outcome()

    def _accept(self, state: ActorState, call: ray.ObjectRef, result: Any) -> Outcome:
        if not state.scheduled:
            threads, state.scheduled = max(1, self._resources.cpus), True
            settings = (self.job, self.model, threads, state.gpus, self.environment)
            state.question = state.actor.start.remote(*settings)
        elif not state.ready:
            state.ready, state.question, state.silence, self._failed_starts = True, None, 0, 0
        elif call == state.question:
            if result.steps != state.last.steps:
                state.silence = 0
            state.question, state.last = None, result
        elif (chunk := state.chunks.pop(call)).untried_styles:
            self.quarantine.style_passed(chunk)
        else:
            self._sizer.returned(result.made, result.seconds)
            state.silence = 0
            state.reported += result.made
            return result
        return Outcome()

    def _remove(self, state: ActorState) -> None:
        ray.kill(state.actor)
        self.actors.remove(state)

    def _lose(self, state: ActorState, reason: str) -> None:
        self._remove(state)
        log.warning("Replacing a worker: %s.", reason)
        for chunk in state.chunks.values():
            self.quarantine.crashed(chunk, reason)
        self._failed_starts += not state.ready
        exhausted = self._failed_starts >= MAX_FAILED_STARTS + self._resources.workers
        if exhausted and not any(other.ready for other in self.actors):
            raise Stopped(f"Workers cannot start: {reason}.")

    def _do_round(self) -> None:
        """Add actors up to the cluster's present size, and look for signs of life."""
        now = time.monotonic()
        if now < self._next_round:
            return
        interval = max(ROUND_SECONDS, len(self.actors) / 50)
        # Time that the driver spent elsewhere, such as waiting for the store, does not count.
        waited, self._next_round = interval + min(now - self._next_round, interval), now + interval
        hung_after = self.worker_config.hung_after
        for state in [state for state in self.actors if state.is_busy]:
            state.silence += waited
            if state.silence > hung_after:
                self._lose(state, f"the worker made no progress for {hung_after:g} s")
            elif not state.question:
                state.question = state.actor.heartbeat.remote()

        best = self.job.config.quality == "best"
        count, cpus, gpus = wanted = fit_resources(
            self.worker_config, cluster.nodes(), self._most, self.pixels, best
        )
        if (cpus, gpus) != (self._resources.cpus, self._resources.gpus):
            # Those still waiting may ask for a kind of node that is gone.
            for state in [state for state in self.actors if not state.ready]:
                self._remove(state)
        self._resources = wanted
        # Workers on CPUs make way for GPUs that join, whose cores they may have taken.
        for state in self.actors[:]:
            state.leaving = bool(gpus) and not state.gpus
            if state.leaving and not state.chunks:
                self._remove(state)
        for _ in range(count - sum(not state.leaving for state in self.actors)):
            # The last thread answers for the heartbeat.
            options = {"num_cpus": cpus, "num_gpus": gpus, "max_concurrency": CHUNKS_IN_FLIGHT + 1}
            actor = self.actor.options(**options).remote()
            # Waiting for a place may take any time. Starting, once it has one, may not.
            self.actors.append(ActorState(actor, gpus, actor.heartbeat.remote()))
        if any(state.ready for state in self.actors):
            self._next_complaint = now + QUIET_SECONDS
        elif now > self._next_complaint:
            self._next_complaint = now + 60
            free = ray.available_resources()
            log.warning(
                "Waiting for a worker with %s. The cluster has %g CPU and %g GPU free.",
                *(self._resources, free.get("CPU", 0), free.get("GPU", 0)),
            )

    def close(self) -> None:
        for state in self.actors:
            ray.kill(state.actor)


def _reason_or_raise(error: RayError, started: bool) -> str:
    """Why a worker must go. Trouble with storage is no worker's fault, and ends the run."""
    if not isinstance(error, RayTaskError):
        short = isinstance(error, ray.exceptions.OutOfMemoryError)
        return "the worker ran out of memory" if short else "the worker crashed"
    if isinstance(error.cause, Refused) or (started and isinstance(error.cause, OSError)):
        raise error.cause from None
    return f"the worker failed with {type(error.cause).__name__}: {str(error.cause)[:200]}"
