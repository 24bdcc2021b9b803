"""What a job's output shards are made from. Only the start of the first input shard is read."""

import hashlib
import itertools
import math
import os
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from stylegrid.config.stylize import Spec
from stylegrid.errors import BadInput, Refused
from stylegrid.io import parquet, shards, sources
from stylegrid.io.formats import OUTPUT_SUFFIXES, suffix
from stylegrid.io.locations import refusing
from stylegrid.io.samples import Batch, Member
from stylegrid.plan.inputs import annotations
from stylegrid.plan.inputs.files import Input
from stylegrid_manifests.storage import File

MAX_PICTURES, MAX_SHARDS = 100_000_000, 1_000_000
# Shards are counted exactly if they are this small together. Otherwise their sizes give the count.
COUNTED_BYTES = 128 * 2**20
SHARDS_TRIED = 8
# The names of JSON keys and of columns that hold positions in pixels.
IN_PIXELS = re.compile(
    r"(?<![a-z])(width|height|b?box(es)?|keypoints|landmarks|segmentation|polygons?|objects)(?![a-z])",
    re.IGNORECASE,
)


class Packed(NamedTuple):
    """An image file that becomes a sample of a shard, with the files that belong to it."""

    key: str
    content: Input
    sidecars: tuple[Input, ...]
    label: int | None


class ShardSource(NamedTuple):
    """An input shard, or some files that are to become one."""

    file: File  # of the folder, if files are packed
    name: str
    pictures: int  # an estimate, unless files are packed
    packed: tuple[Packed, ...] = ()


def painted(spec: Spec, shard: str) -> Callable[[Member], bool]:
    """Whether a member of the shard of this name is stylized. The others are kept as they are."""
    if not spec.copied:
        return lambda member: member.is_image
    copied = sources.matcher(spec.copied)
    return lambda member: member.is_image and not copied(f"{shard}/{member.name}")


def _first_images(spec: Spec, named: Iterable[tuple[str, File]]) -> tuple[str, File, Batch]:
    """Of the first shard that begins with images. A damaged one fails in the run."""
    problems = []
    for name, file in itertools.islice(named, SHARDS_TRIED):
        try:
            batch = next(shards.batches(file.uri), Batch([]))
        except (BadInput, FileNotFoundError) as error:
            problems.append(str(error))
            continue
        if any(map(painted(spec, name), itertools.chain(*batch.samples))):
            return name, file, batch
        problems.append(f"{file.uri} begins with no image to stylize")
    raise Refused(f"content: {problems[0]}.")


def mirrored(
    spec: Spec, named: list[tuple[str, File]], files: Sequence[Input]
) -> list[ShardSource]:
    """One for each input shard, by name. `files` are the contents that lie in none."""
    if files or spec.pairs:
        raise Refused(
            "content: a mirror takes shards or image files, not both. Name "
            f"{files[0].name if files else 'the pairs'} under copy or exclude, or in another spec."
        )
    if spec.shard_size:
        raise Refused("shard_size: these contents are shards, and each keeps its own. Remove it.")
    by_name: dict[str, File] = {}
    for name, file in sorted(named):
        if (other := by_name.setdefault(name, file)).uri != file.uri:
            raise Refused(f"content: {other.uri} and {file.uri} would both be saved as {name}.")
    with refusing("content", named[0][1].uri):
        per_byte = _pictures_per_byte(spec, *_first_images(spec, by_name.items()))
        small = sum(file.size for file in by_name.values()) <= COUNTED_BYTES
        counts = (_count(spec, *one) if small else None for one in by_name.items())
        return [
            ShardSource(file, name, max(1, round(per_byte * file.size)) if count is None else count)
            for (name, file), count in zip(by_name.items(), counts, strict=True)
        ]


def _count(spec: Spec, name: str, file: File) -> int | None:
    is_painted, batches = painted(spec, name), shards.batches(file.uri)
    try:
        return sum(is_painted(x) for batch in batches for sample in batch.samples for x in sample)
    except (BadInput, FileNotFoundError):
        return None


def _pictures_per_byte(spec: Spec, name: str, file: File, batch: Batch) -> float:
    members = [member for sample in batch.samples for member in sample]
    pictures = sum(map(painted(spec, name), members))
    if shards.is_parquet(name):
        return parquet.rows_with_images(file.uri) * pictures / len(members) / file.size
    # From one member's header to the next there may be further headers, and there is padding.
    first, last = members[0].entry, members[-1].entry
    assert first and last
    blocks = math.ceil(last.size / tarfile.BLOCKSIZE)
    return pictures / (last.offset_data + blocks * tarfile.BLOCKSIZE - first.offset)


def refuse_harm(spec: Spec, shard_sources: Sequence[ShardSource]) -> None:
    with refusing("content", shard_sources[0].file.uri):
        shard, _, batch = _first_images(spec, ((one.name, one.file) for one in shard_sources))
    is_painted = painted(spec, shard)
    members = {f"{shard}/{one.name}": one for sample in batch.samples for one in sample}
    if spec.exclude and (name := next(filter(sources.matcher(spec.exclude), members), None)):
        raise Refused(f"exclude: leaves out whole shards only. To keep {name} as it is, use copy.")
    if not spec.paint_label_maps:
        contents = [Input(name, name, "") for name, member in members.items() if is_painted(member)]
        annotations.refuse_label_maps(contents, lambda name: members[name].data)
    if spec.size:
        for name, member in members.items():
            if not is_painted(member) and _is_in_pixels(member):
                raise annotations.misfit("content", name)
        for column in batch.rows.schema if batch.rows else ():
            if IN_PIXELS.search(f"{column.name} {column.type}"):
                raise annotations.misfit("content", f"the column {column.name}")


def _is_in_pixels(member: Member) -> bool:
    if suffix(member.name) == "json":
        keys = re.findall(rb'"([^"]*)"\s*:', member.data)
        return bool(IN_PIXELS.search(b" ".join(keys).decode(errors="replace")))
    return member.is_image or suffix(member.name) not in annotations.SIZE_FREE_SUFFIXES


def packed(
    spec: Spec, contents: Sequence[Input], copied: Sequence[Input]
) -> tuple[list[ShardSource], list[Input]]:
    """The contents in shuffled shards, and the copies that belong to no content."""
    assert spec.shard_size
    stems, sidecars = {os.path.splitext(file.name)[0] for file in contents}, defaultdict(list)
    for file in copied:
        stem = os.path.splitext(file.name)[0]
        sidecars[stem if stem in stems else None].append(file)
    folders = {file.name.rpartition("/")[0] for file in contents}
    in_classes = all(folder and "/" not in folder for folder in folders)
    labels = {folder: label for label, folder in enumerate(sorted(folders))} if in_classes else {}
    samples: dict[str, Packed] = {}
    for file in sorted(contents, key=lambda file: zlib.crc32(file.name.encode())):
        stem = os.path.splitext(file.name)[0]
        folder, slash, base = stem.rpartition("/")
        key = folder + slash + base.replace(".", "_")  # a dot would end the key
        own = tuple(sidecars.get(stem, ()))
        ending = OUTPUT_SUFFIXES.get(spec.format or "", suffix(file.name))
        if twin := next((x for x in own if suffix(x.name) == ending), None):
            raise Refused(
                f"format: {file.name} would take the name of {twin.name}. Choose another."
            )
        label = None if any(suffix(x.name) == "cls" for x in own) else labels.get(folder)
        if (other := samples.setdefault(key, Packed(key, file, own, label))).content != file:
            raise Refused(
                f"content: {other.content.uri} and {file.uri} would both be the sample {key}."
            )
    ordered, made = list(samples.values()), list[ShardSource]()
    for first in range(0, len(ordered), spec.shard_size):
        some = tuple(ordered[first : first + spec.shard_size])
        files = [(x.key, x.label, [f.digest for f in (x.content, *x.sidecars)]) for x in some]
        stamp = hashlib.sha256(ascii(files).encode()).hexdigest()[:32]
        name = f"shard-{len(made):06d}.tar"
        made.append(ShardSource(File(min(spec.content), 0, stamp), name, len(some), some))
    return made, sidecars[None]


def require_within_limit(shard_sources: Sequence[ShardSource], trees: int) -> None:
    pictures, count = trees * sum(x.pictures for x in shard_sources), trees * len(shard_sources)
    # The pictures are estimated, so a job at the very limit is let through.
    if pictures > 1.1 * MAX_PICTURES or count > MAX_SHARDS:
        raise Refused(
            f"The spec asks for about {pictures:,} pictures in {count:,} shards, over the limit "
            f"of {MAX_PICTURES:,} in {MAX_SHARDS:,}. Split the job between outputs."
        )
