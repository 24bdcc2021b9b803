"""Pairs that a spec names one by one, in its own text or in a list."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from stylegrid.config.axes import AXES
from stylegrid.config.grid import Defaults, Grid, Sweep, require_within_limit
from stylegrid.config.render import RenderConfig
from stylegrid.config.stylize import Pair
from stylegrid.errors import Refused
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input, InputSet
from stylegrid.plan.inputs.pair_files import Listed, read_pairs
from stylegrid.plan.pictures.tasks import in_cache_order

Explicit = tuple[InputSet, Sweep, dict[str, Any] | None]
Numbers = tuple[tuple[str, Any], ...]


class Sweeps(NamedTuple):
    """Lays out the spec's grids, or a pair's own."""

    config: RenderConfig
    grids: Sequence[Grid]
    defaults: Defaults

    def of(self, grids: Sequence[Grid], styles: int) -> Sweep:
        return Sweep.of(grids, self.config.band_names, styles, self.defaults)

    def with_row(self, numbers: Numbers, styles: int) -> Sweep:
        """With a row's own values in place of those axes."""
        given = {name: (value,) for name, value in numbers}
        grids = []
        for grid in self.grids:
            update: dict[str, Any] = {name: given[name] for name in given if name in AXES}
            for axis in ("beta", "mix"):
                values: Any = given.get(axis, getattr(grid, axis))
                own = {x.partition("_")[2]: given[x] for x in given if x.startswith(f"{axis}_")}
                if own and not isinstance(values, dict):
                    values = dict.fromkeys(self.config.band_names, values)
                update[axis] = values | own if own else values
            grids.append(grid.model_copy(update=update))
            self.config.check(grids[-1], styles)
        return self.of(grids, styles)


def written_pairs(pairs: Sequence[Pair], sweeps: Sweeps, finder: Inputs) -> list[Explicit]:
    require_within_limit(sum(grid.size for pair in pairs for grid in pair.grid or sweeps.grids))
    digests = finder.digests_of("pairs", _uris(pairs))
    if absent := next((uri for uri in _uris(pairs) if uri not in digests), None):
        raise Refused(
            f"pairs: {absent} is not a file. Mend the path; it starts at the spec's folder."
        )
    explicit: list[Explicit] = []
    for pair in pairs:
        inputs = _input_set(pair, posixpath.basename(pair.content), digests)
        explicit.append((inputs, sweeps.of(pair.grid or sweeps.grids, len(pair.style)), None))
    return in_cache_order(explicit)


def listed_pairs(
    uri: str, sweeps: Sweeps, finder: Inputs, columns: Collection[str]
) -> tuple[list[Explicit], list[pa.Field]]:
    """`columns` are those that the manifest has already."""
    pairs, extra_columns = read_pairs(uri, columns)
    require_within_limit(len(pairs) * sum(grid.size for grid in sweeps.grids))
    digests = finder.digests_of("pairs", _uris(pairs))
    if not any(pair.content in digests for pair in pairs):
        raise Refused(
            f"{uri}, row {pairs[0].line}: {pairs[0].content} is not a file, nor is any other "
            "content. Mend the paths; relative ones start at this file's folder."
        )
    sweep = lru_cache(1024)(sweeps.with_row)
    explicit: dict[tuple[InputSet, Numbers], Explicit] = {}
    for pair in pairs:
        inputs = _input_set(pair, _name_from(uri.rpartition("/")[0], pair.content), digests)
        try:
            entry = (inputs, sweep(pair.numbers, len(pair.style)), pair.extra)
            if repr(explicit.setdefault((inputs, pair.numbers), entry)[2]) != repr(pair.extra):
                raise ValueError("an earlier row has this pair with other values; keep one")
        except ValueError as error:
            raise Refused(f"{uri}, row {pair.line}: {error}.") from None
    return in_cache_order(explicit.values()), extra_columns


def _name_from(folder: str, uri: str) -> str:
    """The path from the list's folder, less any steps up. No other row can change it."""
    if uri.startswith(f"{folder}/"):
        return uri[len(folder) + 1 :]
    path, start = (f"/{text.rpartition('://')[2]}" for text in (uri, folder))
    return re.sub(r"^(\.\./)+", "", posixpath.relpath(path, start))


def _uris(pairs: Iterable[Pair | Listed]) -> Iterable[str]:
    return (uri for x in pairs for uri in (x.content, *x.style, x.mask, x.outside) if uri)


def _input_set(pair: Pair | Listed, name: str, digests: dict[str, str]) -> InputSet:
    def file(uri: str) -> Input:
        return Input(uri, posixpath.basename(uri), digests.get(uri, ""))

    mask, outside = (file(uri) if uri else None for uri in (pair.mask, pair.outside))
    content = file(pair.content)._replace(name=name)
    return InputSet(content, tuple(map(file, pair.style)), mask, outside)
