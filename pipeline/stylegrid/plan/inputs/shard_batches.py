"""A shard's samples, a batch at a time, with the content that each image is."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stylegrid.config.stylize import Masks
from stylegrid.errors import BadInput
from stylegrid.io import readers, shards, sources
from stylegrid.io.formats import is_image_name, suffix
from stylegrid.io.samples import BATCH_SAMPLES, Batch, Member, Sample
from stylegrid.plan.inputs.files import MISSING, Input, md5, read_unchanged
from stylegrid.plan.inputs.masks import name_beside
from stylegrid_manifests.storage import File


class Packed(NamedTuple):
    """An image file that becomes a sample of a shard, with the files that belong to it."""

    key: str
    content: Input
    sidecars: tuple[Input, ...]
    label: int | None


class Roles(NamedTuple):
    """Which of a shard's images are no contents."""

    copied: Sequence[str] = ()
    masks: Masks | None = None
    only: frozenset[str] | None = None  # the contents' names, if an earlier run has settled them

    def is_content(self) -> Callable[[str], bool]:
        """Takes an image's name, which begins with its shard's."""
        if self.only is not None:
            return self.only.__contains__
        copied, masks = sources.matcher(self.copied), self.masks
        return lambda name: (
            not ((self.copied and copied(name)) or (masks and name_beside(masks, name) == name))
        )


class ShardSource(NamedTuple):
    """An input shard, or some files that are to become one."""

    file: File  # of the folder and with no size, if files are packed
    name: str
    pictures: int  # an estimate, unless files are packed
    packed: tuple[Packed, ...] = ()
    roles: Roles = Roles()


class ShardBatch(NamedTuple):
    batch: Batch
    contents: dict[str, Input]  # by the name of each member that is to be stylized
    held: dict[str, bytes]  # the images, by URI; the worker itself reads files that are packed


def batches_of(source: ShardSource) -> Iterator[ShardBatch]:
    return _of_files(source.packed) if source.packed else _of_shard(source)


def _of_shard(source: ShardSource) -> Iterator[ShardBatch]:
    uri, masks, seen = source.file.uri, source.roles.masks, set[str]()
    is_content = source.roles.is_content()
    try:
        for batch in shards.batches(uri):
            for column in batch.nested:
                if is_content(f"{source.name}/{column}"):
                    reason = (
                        f"the column {column} holds images in lists, structs or among other data; "
                        "give each image a column or a row, or name the column under copy"
                    )
                    raise BadInput(uri, reason)
            for member in itertools.chain(*batch.samples):
                if (hidden := _hiding(member)) and is_content(f"{source.name}/{member.name}"):
                    raise BadInput(uri, f"{hidden}, or name it under copy")
            found = [one for one in itertools.chain(*batch.samples) if one.is_image]
            contents, held = {}, {f"{uri}/{one.name}": one.data for one in found}
            for name, data, *_ in found:
                if not is_content(f"{source.name}/{name}"):
                    continue
                if name in seen:
                    raise BadInput(uri, f"it has two members named {name}; rename one")
                if re.search(r"[\udc80-\udcff]", name):
                    raise BadInput(uri, f"the name {name!a} is not UTF-8; rename that member")
                seen.add(name)
                mask = _mask(f"{uri}/{name_beside(masks, name)}", held, masks) if masks else None
                contents[name] = Input(f"{uri}/{name}", f"{source.name}/{name}", md5(data), mask)
            yield ShardBatch(batch, contents, held)
    except FileNotFoundError:
        raise BadInput(uri, MISSING) from None


def _hiding(member: Member) -> str | None:
    """How a member that is no image could still bring originals into the output."""
    name, data, _, entry = member
    if data and readers.is_archive(name):
        return f"the images in the archive {name} would not be stylized; unpack it"
    if entry and entry.issym() and is_image_name(name):
        return f"{name} is a symbolic link, and no image; pack it again with tar -h"
    return None


def _mask(uri: str, held: dict[str, bytes], masks: Masks) -> Input:
    digest = md5(held[uri]) if uri in held else ""
    return Input(uri, uri.rpartition("/")[2], digest, region=masks.region)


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
