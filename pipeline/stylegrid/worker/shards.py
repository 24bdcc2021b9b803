"""From an input shard, or from some files, to a shard of pictures and its rows.

The shard is written to a temporary file, and put in its place once it is whole.
"""

import os
import tempfile
from typing import IO

import pyarrow as pa

from stylegrid.errors import BadInput
from stylegrid.io import images, shards
from stylegrid.io.formats import OUTPUT_SUFFIXES
from stylegrid.io.samples import Member, ShardWriter
from stylegrid.plan.inputs.digests import md5_of
from stylegrid.plan.inputs.files import CHANGED, MISSING
from stylegrid.plan.inputs.shard_batches import ShardBatch, batches_of
from stylegrid.plan.pictures.job import Failure, Outcome, ShardOutcome
from stylegrid.plan.pictures.rows import packed_columns, row_of
from stylegrid.plan.pictures.tasks import ShardTask
from stylegrid.plan.roots import open_root
from stylegrid.render import devices
from stylegrid.worker.shard_pictures import EarlierPictures, ShardPictures
from stylegrid.worker.worker import Worker
from stylegrid_manifests import storage
from stylegrid_manifests.log import Row
from stylegrid_manifests.schema import ShardRecord


class Overtaken(Exception):
    """Another driver's worker finished the same shard first."""


def render_shard(worker: Worker, task: ShardTask) -> Outcome:
    while True:
        try:
            return ShardRun(worker, task).outcome()
        except Overtaken:  # the next run of the loop takes that shard's pictures
            task = task._replace(sha256="")
        except BadInput as error:
            return Outcome(shard=ShardOutcome(task, None, error.uri, error.reason))


class ShardRun:
    def __init__(self, worker: Worker, task: ShardTask) -> None:
        self.worker, self.task, self.job = worker, task, worker.encoder.job
        self.root = open_root(self.job.root)
        self.uri = f"{self.root.uri}/{task.path}"
        self.tables: list[pa.Table] = []
        self.failures: list[Row] = list(task.recorded.shard.failures) if task.recorded else []
        self.retry = bool(task.recorded and task.recorded.shard.retry)
        self._packed = {sample.content: packed_columns(sample) for sample in task.source.packed}

    def _scratch(self) -> IO[bytes]:
        """Beside the output if that is a disk, since the system's folder may be in memory."""
        local = not storage.is_remote(self.root.uri)
        return tempfile.TemporaryFile(dir=f"{self.root.uri}/.staging" if local else None)

    def _source_digest(self) -> str:
        """A shard that a manifest records is made from the same bytes, or not at all."""
        file, recorded = self.task.source.file, self.task.recorded
        old = recorded and recorded.shard
        if self.task.source.packed:
            return file.stamp
        if old and old.is_packed:
            raise BadInput(file.uri, "its files differ from those that were packed")
        if not (digest := md5_of(file.uri)):
            raise BadInput(
                file.uri, "the file cannot be read" if storage.find(file.uri) else MISSING
            )
        if old and (old.source_digest not in ("", digest) or old.source_size != file.size):
            raise BadInput(file.uri, CHANGED)
        return digest

    def outcome(self) -> Outcome:
        present, source_digest = self.root.sha256(self.task.path), self._source_digest()
        with self._scratch() as file, self._scratch() as kept:
            earlier = EarlierPictures(kept)
            # A shard that was changed since its record may hold pictures that were edited.
            if present and self.task.sha256 in ("", present):
                earlier.gather(self.uri)
            pictures, writer = (
                ShardPictures(self.worker, self.task, earlier),
                shards.writer(self.uri, file),
            )
            try:
                for work in batches_of(self.task.source):
                    self._write(writer, pictures, work)
                    self.worker.step(0)
            finally:
                writer.close()
            rows = pa.concat_tables([self.root.manifest.schema.empty_table(), *self.tables])
            if self.failures and not rows:
                raise BadInput(self.failures[0]["path"], self.failures[0]["reason"])
            if self.task.recorded and len(rows) != self.task.recorded.shard.pictures:
                raise BadInput(self.task.source.file.uri, CHANGED)
            sha256, size = storage.digest(file, "sha256"), file.tell()
            if sha256 != present:
                self._publish(file, present, earlier)
        record = ShardRecord(
            self.task.id,
            self.task.path,
            self.task.key,
            *self.task.source.file,
            bytes=size,
            sha256=sha256,
            pictures=len(rows),
            failures=self.failures,
            retry=self.retry,
            run=self.job.run,
            look=self.job.look,
            source_digest=source_digest,
        )
        return Outcome(
            failures=pictures.broken_styles,
            device=devices.name_of(self.worker.renderer.device),
            shard=ShardOutcome(self.task, (record, rows), reused=earlier.found - earlier.left),
        )

    def _write(self, writer: ShardWriter, pictures: ShardPictures, work: ShardBatch) -> None:
        """A sample with a picture that failed is left out whole."""
        batch, contents, held = work
        made, failed = pictures.of(list(contents.values()), held)
        kept, written = {}, []
        for place, sample in enumerate(batch.samples):
            own = [contents.get(member.name) for member in sample]
            if failure := next((failed[content] for content in own if content in failed), None):
                for content in filter(None, own):
                    self._fail(failed.get(content) or failure._replace(task=made[content].task))
                continue
            if not all(content in made for content in filter(None, own)):  # as it was recorded
                continue
            kept[place] = [
                self._stylized(member, made[content].data) if content else member
                for member, content in zip(sample, own, strict=True)
            ]
            if len({member.name for member in kept[place]}) < len({one.name for one in sample}):
                reason = f"with format, two members beside {sample[0].name} would have one name"
                raise BadInput(self.task.source.file.uri, reason)
            written += own
        rows, arithmetic = [], self.worker.encoder.arithmetic
        for name, source in zip(writer.write(batch, kept), written, strict=True):
            if source:
                task, data = made[source]
                output = task.outputs[0]._replace(path=f"{self.task.path}/{name}")
                row = row_of(self.job, task, output, data, images.size_of(data), arithmetic)
                rows.append(row | self._packed.get(source, {}))
        self.tables.append(pa.Table.from_pylist(rows, self.root.manifest.schema))

    def _stylized(self, member: Member, data: bytes) -> Member:
        kind, name = self.job.config.file_format, member.name
        name = f"{os.path.splitext(name)[0]}.{OUTPUT_SUFFIXES[kind]}" if kind else name
        return member._replace(name=name, data=data)

    def _fail(self, failure: Failure) -> None:
        task, culprit, reason, lasting = failure
        self.retry |= not (lasting and culprit.digest)
        inputs = {"content": task.inputs.content.uri, "styles": [s.uri for s in task.inputs.styles]}
        row = {"id": task.outputs[0].id, "path": culprit.uri, "digest": culprit.digest}
        self.failures.append(row | inputs | {"reason": reason})

    def _publish(self, file: IO[bytes], present: str, earlier: EarlierPictures) -> None:
        path, recorded = self.task.path, self.task.sha256
        if present and not (recorded or earlier.found):
            raise BadInput(self.uri, "a file that stylegrid did not write is in the way; move it")
        if earlier.left and not self.job.replace:
            reason = "it holds pictures of other inputs or settings; pass --replace"
            raise BadInput(self.uri, reason)
        if present and self.root.sha256(path) != present:
            raise Overtaken
        if present and present == recorded:
            self.root.remove(path)
        elif present:
            self.root.set_aside(path, self.job.run)
        if not self.root.upload(path, file):
            if not self.root.sha256(path):
                raise BadInput(self.uri, "a folder is in the way; move it")
            raise Overtaken
