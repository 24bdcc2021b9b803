"""What a job's output shards are made from."""

import contextlib
import itertools
import math
import os
import re
import tarfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from stylegrid.config.stylize import Spec
from stylegrid.errors import BadInput, Refused
from stylegrid.io import parquet, shards, sources
from stylegrid.io.formats import OUTPUT_SUFFIXES, is_gzipped_tar, suffix
from stylegrid.io.locations import refusing
from stylegrid.io.samples import Batch
from stylegrid.plan.inputs import annotations
from stylegrid.plan.inputs.files import Input, digest_of
from stylegrid.plan.inputs.shard_batches import Packed, Roles, ShardBatch, ShardSource, batches_of
from stylegrid_manifests.storage import File

MAX_PICTURES, MAX_SHARDS = 100_000_000, 1_000_000
# Shards are counted exactly if they are this small together. Otherwise their sizes give the count.
COUNTED_BYTES = 128 * 2**20
SHARDS_TRIED, SURVEYED_BYTES, SURVEYED_ROWS = 8, 256 * 2**20, 16


def _first_images(found: Iterable[ShardSource]) -> tuple[ShardSource, ShardBatch]:
    """Of the first shard that has images. A damaged one fails in the run."""
    problems = []
    for source in itertools.islice(found, SHARDS_TRIED):
        try:
            if first := next((work for work in batches_of(source) if work.contents), None):
                return source, first
            problems.append(f"{source.file.uri} has no member or cell of bytes to stylize")
        except BadInput as error:
            problems.append(str(error))
    raise Refused(f"content: {problems[0]}.")


def mirrored(named: Sequence[tuple[str, File]], roles: Roles) -> list[ShardSource]:
    """One for each input shard, by name."""
    by_name: dict[str, File] = {}
    for name, file in sorted(named):
        if (other := by_name.setdefault(name, file)).uri != file.uri:
            raise Refused(f"content: {other.uri} and {file.uri} would both be saved as {name}.")
    found = [ShardSource(file, name, 0, (), roles) for name, file in by_name.items()]
    with refusing("content", named[0][1].uri):
        per_byte = _pictures_per_byte(*_first_images(found))
        small = sum(file.size for file in by_name.values()) <= COUNTED_BYTES
        counts = [_count(source) if small else None for source in found]
    return [
        one._replace(pictures=max(1, round(per_byte * one.file.size)) if count is None else count)
        for one, count in zip(found, counts, strict=True)
    ]


def _count(source: ShardSource) -> int | None:
    try:
        return sum(len(work.contents) for work in batches_of(source))
    except BadInput:
        return None


def _pictures_per_byte(source: ShardSource, work: ShardBatch) -> float:
    members, pictures = list(itertools.chain(*work.batch.samples)), len(work.contents)
    if shards.is_parquet(source.name):
        cells = parquet.rows_with_images(source.file.uri)
        return cells * pictures / len(members) / source.file.size
    if is_gzipped_tar(source.name):  # which leaves little but the images
        return pictures / max(1, sum(map(len, work.held.values())))
    # From one member's header to the next there may be further headers, and there is padding.
    first, last = members[0].entry, members[-1].entry
    assert first and last
    blocks = math.ceil(last.size / tarfile.BLOCKSIZE)
    return pictures / (last.offset_data + blocks * tarfile.BLOCKSIZE - first.offset)


def _survey(found: Iterable[ShardSource]) -> Iterator[tuple[ShardSource, ShardBatch]]:
    """The start of each numbered series, and all of a lone tar, which may hold several folders."""
    series = defaultdict(list)
    for source in found:
        series[re.sub(r"\d+", "", source.name)].append(source)
    for alike in itertools.islice(series.values(), SHARDS_TRIED):
        whole = len(alike) == 1 and not shards.is_parquet(alike[0].name)
        for source in alike[:SHARDS_TRIED]:
            with contextlib.suppress(BadInput):  # it fails by name in the run
                for work in itertools.islice(batches_of(source), None if whole else 1):
                    yield source, work
                break


def refuse_harm(spec: Spec, found: Sequence[ShardSource]) -> None:
    """The checks of a mirror of files, on the first images and on some of each kind of name."""
    members, painted, kinds, size = dict[str, bytes](), dict[str, Input](), Counter[str](), 0
    with refusing("content", found[0].file.uri):
        for source, (batch, contents, _) in _survey(found):
            is_first = contents and not painted
            own = {one.name: one.data for one in itertools.chain(*batch.samples)} | _columns(batch)
            for member, data in own.items():
                name = f"{source.name}/{member}"
                kinds[kind := annotations.kind_of(name)] += 1
                if is_first or kinds[kind] <= annotations.LEAST_OF_A_KIND:
                    members[name], size = data, size + len(data)
                    if content := contents.get(member):
                        painted[name] = content._replace(uri=name)
            if size > SURVEYED_BYTES:
                break
    if name := next(filter(sources.matcher(spec.exclude), members), ""):
        raise Refused(f"exclude: leaves out whole shards only. To keep {name} as it is, use copy.")
    masks = [content.mask for content in painted.values() if content.mask]
    if masks and not any(mask.digest for mask in masks):
        raise Refused(f"mask: the first samples have none, such as {masks[0].uri}. Mend its name.")
    if not spec.paint_label_maps:
        annotations.refuse_other_roles([*painted.values()], members.__getitem__)
    kept = [Input(name, name, "") for name in members if members[name] and name not in painted]
    annotations.refuse_untrue(spec, kept, [*painted.values()], [], members.__getitem__)


def other_columns(batch: Batch) -> list[str]:
    """The Parquet columns that hold no image in this batch."""
    images = {one.name.rpartition("/")[0] for one in itertools.chain(*batch.samples)}
    return [x for x in batch.rows.column_names if x not in images] if batch.rows else []


def _columns(batch: Batch) -> dict[str, bytes]:
    """The text of each Parquet column that holds neither images nor classes."""
    if not (rows := batch.rows):
        return {}
    names = (x for x in other_columns(batch) if x not in parquet.class_columns(rows.schema))
    return {name: ascii(rows[name][:SURVEYED_ROWS].to_pylist()).encode() for name in names}


def folders_of(contents: Iterable[Input]) -> list[str]:
    """In name order. Empty unless every content lies exactly one folder deep."""
    folders = {file.name.rpartition("/")[0] for file in contents}
    return sorted(folders) if all(folder and "/" not in folder for folder in folders) else []


def samples_of(
    contents: Sequence[Input], copied: Sequence[Input], classes: Sequence[str], format: str | None
) -> tuple[list[Packed], list[Input]]:
    """The contents as shuffled samples, and the copies that belong to no content."""
    stems, sidecars = {os.path.splitext(file.name)[0] for file in contents}, defaultdict(list)
    for file in copied:
        stem = os.path.splitext(file.name)[0]
        sidecars[stem if stem in stems else None].append(file)
    labels = {folder: label for label, folder in enumerate(classes)}
    samples: dict[str, Packed] = {}
    for file in sorted(contents, key=lambda file: zlib.crc32(file.name.encode())):
        stem = os.path.splitext(file.name)[0]
        folder, slash, base = stem.rpartition("/")
        key = folder + slash + base.replace(".", "_")  # a dot would end the key
        own = tuple(sidecars.get(stem, ()))
        ending = OUTPUT_SUFFIXES.get(format or "", suffix(file.name))
        if twin := next((x for x in own if suffix(x.name) == ending), None):
            raise Refused(
                f"format: {file.name} would take the name of {twin.name}. Choose another."
            )
        label = None if any(suffix(x.name) == "cls" for x in own) else labels.get(folder)
        if (other := samples.setdefault(key, Packed(key, file, own, label))).content != file:
            raise Refused(
                f"content: {other.content.uri} and {file.uri} would both be the sample {key}."
            )
    return list(samples.values()), sidecars[None]


def packed(samples: Sequence[Packed], size: int, folder: str) -> list[ShardSource]:
    made = list[ShardSource]()
    for first in range(0, len(samples), size):
        some = tuple(samples[first : first + size])
        files = [(x.key, x.label, [f.identity for f in (x.content, *x.sidecars)]) for x in some]
        name = f"shard-{len(made):06d}.tar"
        made.append(ShardSource(File(folder, 0, digest_of(files, 32)), name, len(some), some))
    return made


def first_of(found: Sequence[ShardSource], limit: int | None) -> list[ShardSource]:
    """Whole shards, as many as hold the first `limit` contents."""
    before = itertools.accumulate((source.pictures for source in found), initial=0)
    return [one for one, count in zip(found, before, strict=False) if count < (limit or math.inf)]


def require_within_limit(found: Sequence[ShardSource], trees: int) -> None:
    pictures, count = trees * sum(x.pictures for x in found), trees * len(found)
    # The pictures are estimated, so a job at the very limit is let through.
    if pictures > 1.1 * MAX_PICTURES or count > MAX_SHARDS:
        raise Refused(
            f"The spec asks for about {pictures:,} pictures in {count:,} shards, over the limit "
            f"of {MAX_PICTURES:,} in {MAX_SHARDS:,}. Split the job between outputs."
        )
