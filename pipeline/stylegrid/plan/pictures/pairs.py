"""Pairs that a spec names one by one, in its own text or in a list."""

import os
import posixpath
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from stylegrid.config.axes import AXES
from stylegrid.config.grid import Sweep, require_within_limit
from stylegrid.config.stylize import Pair, Spec
from stylegrid.errors import Refused
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.inputs.pair_files import read_pairs
from stylegrid.plan.pictures.tasks import STYLES_PER_BLOCK

Explicit = tuple[InputSet, Sweep, dict[str, Any] | None]
Numbers = tuple[tuple[str, float], ...]


def written_pairs(spec: Spec, pairs: Sequence[Pair], finder: Inputs) -> list[Explicit]:
    require_within_limit(sum(grid.size for pair in pairs for grid in pair.grid or spec.grid))
    uris = [
        uri for pair in pairs for uri in (pair.content, *pair.style, pair.mask, pair.outside) if uri
    ]
    digests = finder.digests_of("pairs", uris)
    if absent := next((uri for uri in uris if uri not in digests), None):
        raise Refused(
            f"pairs: {absent} is not a file. Mend the path; it starts at the spec's folder."
        )
    explicit: list[Explicit] = []
    for pair in pairs:
        grids = pair.grid or spec.grid
        inputs = _input_set(
            pair.content,
            os.path.basename(pair.content),
            pair.style,
            pair.mask,
            pair.outside,
            digests,
        )
        explicit.append(
            (inputs, Sweep.of(grids, spec.band_names, len(pair.style), spec.default_axes), None)
        )
    return _grouped(explicit)


def listed_pairs(spec: Spec, uri: str, finder: Inputs) -> tuple[list[Explicit], list[pa.Field]]:
    pairs, extra_columns = read_pairs(uri)
    require_within_limit(len(pairs) * sum(grid.size for grid in spec.grid))
    uris = (u for pair in pairs for u in (pair.content, *pair.styles, pair.mask, pair.outside) if u)
    digests = finder.digests_of("pairs", uris)
    if not any(pair.content in digests for pair in pairs):
        raise Refused(
            f"{uri}, row {pairs[0].line}: {pairs[0].content} is not a file, nor is any other "
            "content. Mend the paths; relative ones start at this file's folder."
        )
    sweep = lru_cache(1024)(partial(_sweep_with, spec))
    explicit: dict[tuple[InputSet, Numbers], Explicit] = {}
    for pair in pairs:
        name = _name_from(uri.rpartition("/")[0], pair.content)
        inputs = _input_set(pair.content, name, pair.styles, pair.mask, pair.outside, digests)
        try:
            entry = (inputs, sweep(pair.numbers, len(pair.styles)), pair.extra)
            if repr(explicit.setdefault((inputs, pair.numbers), entry)[2]) != repr(pair.extra):
                raise ValueError("an earlier row has this pair with other values; keep one")
        except ValueError as error:
            raise Refused(f"{uri}, row {pair.line}: {error}.") from None
    return _grouped(list(explicit.values())), extra_columns


def _name_from(folder: str, uri: str) -> str:
    """The path from the list's folder, less any steps up. No other row can change it."""
    if uri.startswith(f"{folder}/"):
        return uri[len(folder) + 1 :]
    path, start = (f"/{text.rpartition('://')[2]}" for text in (uri, folder))
    return re.sub(r"^(\.\./)+", "", posixpath.relpath(path, start))


def _sweep_with(spec: Spec, numbers: Numbers, styles: int) -> Sweep:
    """The spec's grids, with a row's own values in place of those axes."""
    given = {name: (value,) for name, value in numbers}
    betas = {name[5:]: value for name, value in given.items() if name.startswith("beta_")}
    scalars = {name: values for name, values in given.items() if name in AXES}
    grids = []
    for grid in spec.grid:
        beta: Any = given.get("beta", grid.beta)
        if betas:
            beta = (
                beta if isinstance(beta, dict) else dict.fromkeys(spec.band_names, beta)
            ) | betas
        grids.append(grid.model_copy(update={**scalars, "beta": beta}))
        spec.check(grids[-1], styles)
    return Sweep.of(grids, spec.band_names, styles, spec.default_axes)


def _input_set(
    content: str,
    name: str,
    styles: Iterable[str],
    mask: str | None,
    outside: str | None,
    digests: dict[str, str],
) -> InputSet:
    def file(uri: str) -> Input:
        return Input(uri, os.path.basename(uri), digests.get(uri, ""))

    return InputSet(
        file(content)._replace(name=name),
        tuple(map(file, styles)),
        file(mask) if mask else None,
        file(outside) if outside else None,
    )


def _grouped(pairs: list[Explicit]) -> list[Explicit]:
    """By content while all the styles fit a worker's cache, and by style beyond that.

    The groups are shuffled, so that one bad folder does not look like a run in which all fails.
    """
    if len({inputs.styles for inputs, _, _ in pairs}) <= STYLES_PER_BLOCK:
        return sorted(pairs, key=lambda pair: zlib.crc32(pair[0].content.uri.encode()))
    return sorted(pairs, key=lambda pair: zlib.crc32(repr(pair[0].styles).encode()))
