"""What a run has achieved: committed in batches, and watched for wholesale failure."""

import time
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

from stylegrid.errors import Stopped
from stylegrid.plan.tasks import Failure, Outcome
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root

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
        self.failed_ids: set[str] = set()
        self.broken_styles: set[str] = set()
        self.causes: dict[str, str] = {}  # by the file at fault
        # A rerun that only retries the bad files of a good run is not hopeless.
        self._known_bad = set(root.failures()["path"].to_pylist() if root.manifest.ids else ())
        self._new_causes: dict[str, str] = {}
        self._rows: list[Row] = []
        self._failures: list[Row] = []
        self._started = self._committed = time.monotonic()

    @property
    def failed(self) -> int:
        return len(self.failed_ids)

    def add(self, outcome: Outcome) -> None:
        self._rows += outcome.rows
        self.made += len(outcome.rows)
        self.stages["workers"] += outcome.seconds
        if outcome.device:
            self.devices.add(outcome.device)
        for failure in outcome.failures:
            self._add_failure(failure)
        # Often at first, when people are watching; later seldom, to keep the files few.
        now = time.monotonic()
        interval = min(60, max(2, (now - self._started) / 20))
        if len(self._rows) >= MAX_ROWS_PER_COMMIT or now - self._committed > interval:
            self.commit()

    def _add_failure(self, failure: Failure) -> None:
        task, culprit, reason, lasting = failure
        self.causes[culprit.uri] = reason
        row = {"path": culprit.uri, "reason": reason, "digest": culprit.digest}
        row_of_run = {**row, "run": self.run, "time": datetime.now(UTC)}
        if task.drawn and lasting and culprit in task.inputs.styles:
            if culprit.digest not in self.broken_styles:
                self.broken_styles.add(culprit.digest)
                self._failures.append(row_of_run)
            return
        if culprit.uri not in self._known_bad:
            self._new_causes[culprit.uri] = reason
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
        self.root.record_failures(self._failures)
        self._rows, self._failures, self._committed = [], [], time.monotonic()
        self.stages["commit"] += self._committed - started
