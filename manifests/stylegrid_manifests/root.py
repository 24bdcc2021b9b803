"""An output root: its pictures, its manifest, and the smaller records beside them."""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid_manifests import storage
from stylegrid_manifests.log import Manifest, Row
from stylegrid_manifests.schema import DIGESTS, FAILURES, open_parquet, to_parquet


def unique_name() -> str:
    """Sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}"


class Root:
    def __init__(self, uri: str) -> None:
        self.uri, self.manifest = uri, Manifest(uri)

    def create(self, path: str, data: bytes) -> bool:
        return storage.with_retries(
            storage.create, f"{self.uri}/{path}", data, f"{self.uri}/.staging"
        )

    def read(self, path: str) -> bytes:
        return storage.with_retries(storage.read, f"{self.uri}/{path}")

    def paths(self, folder: str) -> list[str]:
        """Of every file under a folder, from the root."""
        start = len(self.uri) + 1
        return storage.with_retries(
            lambda: [uri[start:] for uri in storage.uris(f"{self.uri}/{folder}")]
        )

    def set_aside(self, path: str, batch: str) -> None:
        """Move a file out of the way without losing it."""
        self.create(f"set-aside/{batch}/{path}", self.read(path))
        storage.with_retries(storage.remove, f"{self.uri}/{path}")

    def record_run(self, run: str, record: dict[str, Any]) -> None:
        self.create(f"runs/{run}.json", json.dumps(record, indent=2).encode())

    def runs(self) -> list[str]:
        paths = self.paths("runs")
        return sorted(
            path[len("runs/") : -len(".json")] for path in paths if path.endswith(".json")
        )

    def run(self, run: str) -> dict[str, Any]:
        return json.loads(self.read(f"runs/{run}.json"))

    def record_failures(self, rows: Sequence[Row]) -> None:
        self._append("failures", pa.Table.from_pylist(rows, FAILURES))

    def failures(self) -> pa.Table:
        """The latest failure of each picture that still has no row, and of each unusable style."""
        table = self._gather("failures", FAILURES)
        return table.filter(pa.array(self._current(table), pa.bool_()))

    def prune_failures(self, obsolete: Callable[[pa.Table], list[bool]]) -> None:
        """Drop all others, and those that `obsolete` marks."""
        files = self._tables("failures")
        table = pa.concat_tables([FAILURES.empty_table(), *files.values()])
        gone = pa.array(obsolete(table), pa.bool_())
        keep, start = pc.and_not(pa.array(self._current(table), pa.bool_()), gone), 0
        for path, rows in files.items():
            kept, start = rows.filter(keep.slice(start, len(rows))), start + len(rows)
            if len(kept) < len(rows):
                storage.with_retries(storage.replace, f"{self.uri}/{path}", to_parquet(kept))

    def _current(self, failures: pa.Table) -> list[bool]:
        if failures:
            self.manifest.catch_up()
        keys = pc.coalesce(failures["id"], failures["path"]).to_pylist()
        latest = {key: index for index, key in enumerate(keys)}
        return [
            latest[key] == index and key not in self.manifest.ids for index, key in enumerate(keys)
        ]

    def broken_styles(self) -> set[str]:
        """Their digests."""
        table = self._gather("failures", FAILURES)
        return set(table.filter(pc.is_null(table["id"]))["digest"].to_pylist())

    def record_digests(self, table: pa.Table) -> None:
        self._append("digests", table.cast(DIGESTS))

    def digests(self) -> pa.Table:
        """What earlier runs learnt of files on disk, so that they need not be read again."""
        return self._gather("digests", DIGESTS)

    def _append(self, folder: str, table: pa.Table) -> None:
        if table:
            self.create(f"{folder}/{unique_name()}.parquet", to_parquet(table))

    def _tables(self, folder: str) -> dict[str, pa.Table]:
        paths = (
            path for path in self.paths(folder) if re.fullmatch(rf"{folder}/[\w-]+\.parquet", path)
        )
        return {
            path: open_parquet(f"{self.uri}/{path}", self.read(path)).read()
            for path in sorted(paths)
        }

    def _gather(self, folder: str, schema: pa.Schema) -> pa.Table:
        return pa.concat_tables([schema.empty_table(), *self._tables(folder).values()])
