"""Sorting the files of a spec's folders into contents, shards, copies and the rest."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stylegrid.io import sources
from stylegrid.io.formats import is_hidden, is_image_name, suffix
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input
from stylegrid_manifests import storage
from stylegrid_manifests.storage import File


class Filters(NamedTuple):
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    copied: Sequence[str] = ()


@dataclass
class Selection:
    """Names are relative to the `folders`."""

    folders: list[str] = field(default_factory=list)
    contents: list[Input] = field(default_factory=list)  # in the order of their names
    shards: list[tuple[str, File]] = field(default_factory=list)  # with their names
    copied: list[Input] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)  # the names of images, by a filter
    passed_over: Counter[str] = field(default_factory=Counter)  # other files, by suffix


def select(
    finder: Inputs, locations: Sequence[str], filters: Filters, open_shards: bool
) -> Selection:
    chosen, contents = Selection(), []
    included, excluded, copied = (sources.matcher(x) if x else None for x in filters)
    for listing in finder.listings("content", locations, open_shards):
        start, carried = len(listing.folder) + 1, []
        kept = images, others, shards = list[File](), list[File](), list[File]()
        for files, into in zip(listing[1:], kept, strict=True):
            for file in files:
                name = file.uri[start:]
                unwanted = excluded and excluded(name)
                if not unwanted and copied and copied(name):
                    carried.append(file)
                elif not (unwanted or (included and not included(name))):
                    into.append(file)
                elif into is images:
                    chosen.left_out.add(name)
        chosen.folders.append(listing.folder)
        chosen.copied += finder.of("copy", listing.folder, carried)
        chosen.shards += ((file.uri[start:], file) for file in shards)
        chosen.passed_over.update(suffix(file.uri) for file in others)
        contents.append(finder.of("content", listing.folder, images))
    chosen.contents = by_name(contents)
    return chosen


def by_name(listed: Iterable[list[Input]]) -> list[Input]:
    """Sorted, so that nothing depends on the order of a spec or a listing."""
    files, *more = [*listed] or [[]]
    if more:
        every = [file for some in (files, *more) for file in some]
        files = list({file.uri: file for file in reversed(every)}.values())
    files.sort(key=lambda file: file.name)
    return files


def class_folders(chosen: Selection) -> list[str]:
    """As torchvision's ImageFolder numbers them: empty ones, and those left out, count too."""
    names = itertools.chain(chosen.left_out, (x.name for x in (*chosen.contents, *chosen.copied)))
    found = {name.partition("/")[0] for name in names if "/" in name}
    for folder in chosen.folders:
        if storage.is_remote(folder):
            paths = (uri[len(folder) + 1 :] for uri in storage.uris(folder))
            found.update(path.partition("/")[0] for path in paths if "/" in path)
        else:
            found.update(next(os.walk(folder), ("", [], []))[1])
    return sorted(itertools.filterfalse(is_hidden, found))


def empty_folders(locations: Sequence[str], filters: Filters) -> list[str]:
    """Those on disk with no image, which a mirror needs so that its classes keep their numbers."""
    included, excluded, found = *map(sources.matcher, filters[:2]), []
    for location in itertools.filterfalse(storage.is_remote, locations):
        for folder, below, files in os.walk(location):
            below[:] = itertools.filterfalse(is_hidden, below)
            if not below and all(map(is_hidden, filter(is_image_name, files))):
                found.append(os.path.relpath(folder, location))
    return [
        x for x in found if not excluded(f"{x}/") and (included(f"{x}/") or not filters.include)
    ]
