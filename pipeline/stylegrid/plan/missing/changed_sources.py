"""The shards whose source has changed, judged without a spec. As for files, only bytes count."""

import itertools
from collections.abc import Iterator

from stylegrid.errors import BadInput
from stylegrid.io import shards
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import md5
from stylegrid.plan.inputs.shard_sources import other_columns
from stylegrid.plan.pictures.replay import packed_by_runs
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from stylegrid_manifests.schema import ShardRecord


def shards_of_changed_sources(root: Root, finder: Inputs) -> Iterator[ShardRecord]:
    """Since version 4 of the format, the files of a packed shard are judged by its rows."""
    recorded = root.manifest.shards.values()
    written = [
        shard
        for shard in recorded
        if (source := storage.find(shard.source))
        and source[1:] != (shard.source_size, shard.source_stamp)
    ]
    digested = [shard for shard in written if shard.source_digest]
    now = finder.digests_of("input", (shard.source for shard in digested))
    yield from (shard for shard in digested if now.get(shard.source) != shard.source_digest)
    yield from (shard for shard in written if not shard.source_digest and _differs(root, shard))
    earlier = [shard for shard in recorded if shard.is_packed and not shard.source_digest]
    if earlier and (stamps := packed_by_runs(root, finder)):
        yield from (shard for shard in earlier if shard.source_stamp not in stamps)


def _differs(root: Root, shard: ShardRecord) -> bool:
    """Before version 4 a source had no digest, so it is held against the rows and the output."""
    rows = root.manifest.rows_of_shard(shard.path, ["path", "content", "content_digest"])
    try:
        images, others = _digests(shard.source)
        comparable = not shard.failures and root.sha256(shard.path) == shard.sha256
        if comparable and others != _digests(f"{root.uri}/{shard.path}")[1]:
            return True
    except BadInput:
        return True
    return any(images.get(x["content"]) != x["content_digest"] for x in rows.to_pylist())


def _digests(uri: str) -> tuple[dict[str, str], list[str]]:
    """Of each image by its URI, and of all else in order."""
    images, others = {}, []
    for batch in shards.batches(uri):
        for name, data, is_image, _ in itertools.chain(*batch.samples):
            if is_image:
                images[f"{uri}/{name}"] = md5(data)
            else:
                others.append(md5(data))
        if batch.rows is not None:
            rows = batch.rows.select(other_columns(batch)).to_pylist()
            others += (md5(ascii(row).encode()) for row in rows)
    return images, others
