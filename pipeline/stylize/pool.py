"""Ray actors kept supplied with units, and replaced when they die or hang."""

import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from pipeline.errors import Refused, Stopped
from pipeline.models import Model
from pipeline.stylize.actor import Actor
from pipeline.stylize.spec import Workforce
from pipeline.stylize.staffing import Staffing, staffing
from pipeline.stylize.units import ENCODE_COST, Pace, Quarantine, Unit, units_of
from pipeline.stylize.work import Job, Outcome, Task

UNITS_IN_FLIGHT = 2
MAX_FAILED_STARTS = 5
ROUND_SECONDS = 0.5
QUIET_SECONDS = 30
log = logging.getLogger("stylegrid")


@dataclass(eq=False)
class Hand:
    """The driver's view of one actor."""

    actor: Any
    gpus: float
    ready: bool = False
    leaving: bool = False
    units: dict[ray.ObjectRef, Unit] = field(default_factory=dict)
    pulse: ray.ObjectRef | None = None
    steps: int = 0
    silence: float = 0  # seconds with work and without progress
    saved: int = 0
    reported: int = 0


class Pool:
    def __init__(
        self,
        job: Job,
        model: Model,
        wish: Workforce,
        environment: dict[str, str],
        actor: type[Actor] = Actor,
    ) -> None:
        self.job, self.wish, self.environment = job, wish, environment
        self.model = ray.put(model)  # one copy per node, however many actors
        self.actor = ray.remote(actor)
        self.hands: list[Hand] = []
        self.quarantine = Quarantine()
        self._owners: dict[ray.ObjectRef, Hand] = {}
        self._staffing = Staffing(0, 0, 0)
        self._pace = Pace(0, 0)
        self._failed_starts = self._most = 0
        self._next_round = 0.0
        self._next_complaint = time.monotonic() + QUIET_SECONDS

    @property
    def unreported(self) -> int:
        """Pictures saved by units that have not yet returned."""
        return sum(max(0, hand.saved - hand.reported) for hand in self.hands)

    def wait_for_all(self) -> None:
        """For benchmarks, which time the start apart."""
        self._most = sys.maxsize
        while not (self.hands and all(hand.ready for hand in self.hands)):
            self._do_round()
            list(self._collect(wait=True))

    def run(self, tasks: Iterator[Task], pictures: int, task_count: int) -> Iterator[Outcome]:
        """Outcomes as they come, and an empty one at least every second."""
        self._most = max(task_count, pictures // ENCODE_COST)
        self._pace = Pace(pictures, task_count)
        self._next_round = 0
        self._do_round()
        units = units_of(tasks, lambda: self._pace.budget(self._staffing.workers))
        upcoming = next(units, None)
        while upcoming or self.quarantine.waiting or any(hand.units for hand in self.hands):
            for hand in sorted(self.hands, key=lambda hand: len(hand.units)):
                if hand.ready and not hand.units and self.quarantine.waiting:
                    yield self._give(hand, self.quarantine.waiting.popleft())
                elif upcoming and self._has_room(hand, upcoming):
                    self._pace.pictures_left -= upcoming.pictures
                    yield self._give(hand, upcoming)
                    upcoming = next(units, None)
            yield from self._collect(wait=not self._could_give(upcoming))
            self._do_round()

    def _has_room(self, hand: Hand, unit: Unit) -> bool:
        if hand.leaving or not hand.ready:
            return False
        if not hand.units:
            return True
        # A second unit hides reading and writing, but near the end it would leave others idle.
        plenty = self._pace.pictures_left > len(self.hands) * unit.pictures
        alone = any(unit.suspect for unit in hand.units.values())
        return plenty and len(hand.units) < UNITS_IN_FLIGHT and not alone

    def _could_give(self, upcoming: Unit | None) -> bool:
        if self.quarantine.waiting and any(hand.ready and not hand.units for hand in self.hands):
            return True
        return upcoming is not None and any(self._has_room(hand, upcoming) for hand in self.hands)

    def _give(self, hand: Hand, unit: Unit) -> Outcome:
        unit, failures = self.quarantine.screen(unit)
        if unit.tasks:
            if style := unit.style_on_trial:
                call = hand.actor.try_style.remote(style, unit.tasks[0].shots[0].point.stroke)
            else:
                call = hand.actor.render.remote(unit.tasks)
            hand.units[call], self._owners[call] = unit, hand
        return Outcome(failures=failures)

    def _collect(self, wait: bool) -> Iterator[Outcome]:
        calls = list(self._owners)
        if wait and calls:
            ray.wait(calls, timeout=ROUND_SECONDS)
        for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0] if calls else ():
            if hand := self._owners.pop(call, None):
                try:
                    yield self._accept(hand, call, ray.get(call))
                except RayError as error:
                    self._lose(hand, _reason_or_raise(error, hand.ready))
        yield Outcome()

    def _accept(self, hand: Hand, call: ray.ObjectRef, result: Any) -> Outcome:
        if not hand.ready:
            hand.ready, self._failed_starts = True, 0
        elif call == hand.pulse:
            if result[0] != hand.steps:
                hand.silence = 0
            hand.pulse, (hand.steps, hand.saved) = None, result
        elif (unit := hand.units.pop(call)).style_on_trial:
            self.quarantine.acquitted(unit)
        else:
            self._pace.returned(len(result.rows), result.seconds)
            hand.silence = 0
            hand.reported += len(result.rows)
            return result
        return Outcome()

    def _dismiss(self, hand: Hand) -> None:
        ray.kill(hand.actor)
        self.hands.remove(hand)
        self._owners = {call: owner for call, owner in self._owners.items() if owner is not hand}

    def _lose(self, hand: Hand, reason: str) -> None:
        self._dismiss(hand)
        log.warning("Replacing a worker: %s.", reason)
        for unit in hand.units.values():
            self.quarantine.crashed(unit, reason)
        self._failed_starts += not hand.ready
        exhausted = self._failed_starts >= MAX_FAILED_STARTS + self._staffing.workers
        if exhausted and not any(other.ready for other in self.hands):
            raise Stopped(f"Workers cannot start: {reason}.")

    def _do_round(self) -> None:
        """Hire up to the cluster's present size, and look for signs of life."""
        now = time.monotonic()
        if now < self._next_round:
            return
        interval = max(ROUND_SECONDS, len(self.hands) / 50)
        # Time that the driver spent elsewhere, waiting for the store say, is not held against them.
        waited, self._next_round = interval + min(now - self._next_round, interval), now + interval
        for hand in [hand for hand in self.hands if hand.units]:
            hand.silence += waited
            if hand.silence > self.wish.hung_after:
                self._lose(hand, f"the worker made no progress for {self.wish.hung_after:g} s")
            elif hand.pulse is None:
                hand.pulse = hand.actor.pulse.remote()
                self._owners[hand.pulse] = hand

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        count, cpus, gpus = wanted = staffing(self.wish, nodes, self._most)
        if (cpus, gpus) != (self._staffing.cpus, self._staffing.gpus):
            # Those still waiting may ask for a kind of node that is gone.
            for hand in [hand for hand in self.hands if not hand.ready]:
                self._dismiss(hand)
        self._staffing = wanted
        # Workers on CPUs make way for GPUs that join, whose cores they may have taken.
        for hand in self.hands[:]:
            hand.leaving = bool(gpus) and not hand.gpus
            if hand.leaving and not hand.units:
                self._dismiss(hand)
        for _ in range(count - sum(not hand.leaving for hand in self.hands)):
            # The last thread answers for the pulse.
            options = {"num_cpus": cpus, "num_gpus": gpus, "max_concurrency": UNITS_IN_FLIGHT + 1}
            hand = Hand(self.actor.options(**options).remote(), gpus)
            self.hands.append(hand)
            start = hand.actor.start.remote(
                self.job, self.model, max(1, cpus), gpus, self.environment
            )
            self._owners[start] = hand
        if any(hand.ready for hand in self.hands):
            self._next_complaint = now + QUIET_SECONDS
        elif now > self._next_complaint:
            self._next_complaint = now + 60
            free = ray.available_resources()
            log.warning(
                "Waiting for a worker with %s. The cluster has %g CPU and %g GPU free.",
                *(self._staffing, free.get("CPU", 0), free.get("GPU", 0)),
            )

    def close(self) -> None:
        for hand in self.hands:
            ray.kill(hand.actor)


def _reason_or_raise(error: RayError, started: bool) -> str:
    """Why a worker must go. Trouble with storage is no worker's fault, and ends the run."""
    if not isinstance(error, RayTaskError):
        short = isinstance(error, ray.exceptions.OutOfMemoryError)
        return "the worker ran out of memory" if short else "the worker crashed"
    if isinstance(error.cause, Refused) or (started and isinstance(error.cause, OSError)):
        raise error.cause from None
    return f"the worker failed with {type(error.cause).__name__}: {str(error.cause)[:200]}"
