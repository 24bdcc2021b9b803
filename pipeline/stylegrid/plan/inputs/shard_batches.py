"""A shard's samples, a batch at a time, with the content that each image is."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from stylegrid.config.stylize import Spec
from stylegrid.errors import BadInput
from stylegrid.io import shards
from stylegrid.io.formats import suffix
from stylegrid.io.samples import BATCH_SAMPLES, Batch, Member, Sample
from stylegrid.plan.inputs.files import Input, md5, read_unchanged
from stylegrid.plan.inputs.shard_sources import Packed, ShardSource, painted


class ShardBatch(NamedTuple):
    batch: Batch
    contents: dict[str, Input]  # by the name of each member that is to be stylized
    held: dict[Input, bytes]  # none of files that are packed, which the worker reads


def batches_of(source: ShardSource, spec: Spec) -> Iterator[ShardBatch]:
    return _of_files(source.packed) if source.packed else _of_shard(source, spec)


def _of_shard(source: ShardSource, spec: Spec) -> Iterator[ShardBatch]:
    uri, is_painted, seen = source.file.uri, painted(spec, source.name), set[str]()
    try:
        for batch in shards.batches(uri):
            contents, held = {}, {}
            for name, data, *_ in filter(is_painted, itertools.chain(*batch.samples)):
                if name in seen:
                    raise BadInput(uri, f"it has two members named {name}; rename one")
                if re.search(r"[\udc80-\udcff]", name):
                    raise BadInput(uri, f"the name {name!a} is not UTF-8; rename that member")
                seen.add(name)
                contents[name] = Input(f"{uri}/{name}", f"{source.name}/{name}", md5(data))
                held[contents[name]] = data
            yield ShardBatch(batch, contents, held)
    except FileNotFoundError:
        raise BadInput(uri, "the file is not there") from None


def _of_files(packed: tuple[Packed, ...]) -> Iterator[ShardBatch]:
    for first in range(0, len(packed), BATCH_SAMPLES):
        some = packed[first : first + BATCH_SAMPLES]
        samples = list(map(_sample_of, some))
        contents = {sample[0].name: one.content for sample, one in zip(samples, some, strict=True)}
        yield ShardBatch(Batch(samples), contents, {})


def _sample_of(packed: Packed) -> Sample:
    key, content, sidecars, label = packed
    members = [Member(f"{key}.{suffix(content.name)}", b"", True)]
    members += (Member(f"{key}.{suffix(x.name)}", read_unchanged(x), False) for x in sidecars)
    return members if label is None else [*members, Member(f"{key}.cls", b"%d" % label, False)]
