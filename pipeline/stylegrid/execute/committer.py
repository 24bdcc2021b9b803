"""What a run has achieved: committed in batches, and watched for wholesale failure."""

import time
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

import pyarrow as pa

from stylegrid.errors import Stopped
from stylegrid.plan.pictures.job import Failure, Outcome, ShardOutcome
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import ShardRecord

MAX_ROWS_PER_COMMIT = 20_000
# A run stops once this many files have failed, and nine pictures in ten with them.
HOPELESS_FILES = 20
# Drawn styles fail no picture, so they need a count of their own.
HOPELESS_STYLES = 100
FEW_ENOUGH_TO_FINISH = 100


class Committer:
    def __init__(self, root: Root, run: str, lost: Collection[str] = ()) -> None:
        """`lost` are the ids that have a row and no file. Their new rows replace the old."""
        self.root, self.run, self._lost = root, run, lost
        self.devices: set[str] = set()
        self.stages = {"workers": 0.0, "commit": 0.0}  # seconds, those of all chunks added up
        self.made = 0
        self.undone = 0  # pictures that counted as done, until their shard was read again
        self.failed_ids: set[str] = set()
        self.broken_styles: set[str] = set()
        self.causes: dict[str, str] = {}  # by the file at fault
        # A rerun that only retries the bad files of a good run is not hopeless.
        self._known_bad = set(root.failures()["path"].to_pylist() if root.manifest.ids else ())
        self._new_causes: dict[str, str] = {}
        self._rows: list[Row] = []
        self._failures: list[Row] = []
        self._shards: list[tuple[ShardRecord, pa.Table]] = []
        self._failed_in_shards = 0
        self._started = self._committed = time.monotonic()

    @property
    def failed(self) -> int:
        return len(self.failed_ids) + self._failed_in_shards

    def add(self, outcome: Outcome) -> None:
        self._rows += outcome.rows
        self.made += len(outcome.rows)
        self.stages["workers"] += outcome.seconds
        if outcome.device:
            self.devices.add(outcome.device)
        for failure in outcome.failures:
            self._add_failure(failure)
        if outcome.shard:
            self._add_shard(outcome.shard)
        # Often at first, when people are watching; later seldom, to keep the files few.
        now = time.monotonic()
        interval = min(60, max(2, (now - self._started) / 20))
        waiting = len(self._rows) + sum(len(rows) for _, rows in self._shards)
        if waiting >= MAX_ROWS_PER_COMMIT or now - self._committed > interval:
            self.commit()

    def _add_shard(self, outcome: ShardOutcome) -> None:
        task, finished, culprit, reason, reused = outcome
        old = self.root.manifest.shards.get(task.path) if task.sha256 else None
        kept = min(reused, old.pictures) if old else 0
        self.undone += old.pictures - kept if old else 0
        if finished:
            self._shards.append(finished)
            self.made += finished[0].pictures - kept
            self._failed_in_shards += len(finished[0].failures)
            for row in finished[0].failures:
                self._note_cause(row["path"], row["reason"])
            return
        self._failed_in_shards += max(1, task.source.pictures)
        self._note_cause(culprit, reason)
        row = {"id": task.id, "path": culprit, "reason": reason, "content": task.source.file.uri}
        self._failures.append(row | {"run": self.run, "time": datetime.now(UTC)})

    def _note_cause(self, uri: str, reason: str) -> None:
        self.causes[uri] = reason
        if uri not in self._known_bad:
            self._new_causes[uri] = reason

    def _add_failure(self, failure: Failure) -> None:
        task, culprit, reason, _ = failure
        self.causes[culprit.uri] = reason
        row = {"path": culprit.uri, "reason": reason, "digest": culprit.digest}
        row_of_run = {**row, "run": self.run, "time": datetime.now(UTC)}
        if failure.calls_for_another_draw:
            if culprit.identity not in self.broken_styles:
                self.broken_styles.add(culprit.identity)
                self._failures.append(row_of_run | {"digest": culprit.identity})
            return
        self._note_cause(culprit.uri, reason)
        inputs = {"content": task.inputs.content.uri, "styles": [s.uri for s in task.inputs.styles]}
        self._failures += ({**row_of_run, **inputs, "id": output.id} for output in task.outputs)
        self.failed_ids.update(output.id for output in task.outputs)

    def stop_if_hopeless(self, pictures_left: int) -> None:
        styles = len(self.broken_styles)
        many = len(self._new_causes) >= HOPELESS_FILES or styles >= HOPELESS_STYLES
        failed = self.failed + styles
        if many and failed > 9 * self.made and pictures_left > FEW_ENOUGH_TO_FINISH:
            reason = Counter((self._new_causes or self.causes).values()).most_common(1)[0][0]
            example = next(uri for uri, cause in self.causes.items() if cause == reason)
            raise Stopped(
                f"Stopped early: {failed:,} of the first {failed + self.made:,} "
                f"pictures failed, most like {example}: {reason}."
            )

    def commit(self) -> None:
        started = time.monotonic()
        self.root.manifest.revise({row["id"]: row for row in self._rows if row["id"] in self._lost})
        self.root.manifest.commit(self._rows)
        self._commit_shards()
        self.root.record_failures(self._failures)
        self._rows, self._failures, self._committed = [], [], time.monotonic()
        self.stages["commit"] += self._committed - started

    def _commit_shards(self) -> None:
        manifest = self.root.manifest
        known = ((manifest.shards.get(new.path), new) for new, _ in self._shards)
        manifest.retire_shards(
            [new.path for old, new in known if old and old._replace(run=new.run) != new]
        )
        manifest.commit_shards(self._shards)
        self._shards = []
