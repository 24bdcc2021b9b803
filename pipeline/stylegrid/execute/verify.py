"""A root's files held against its manifest."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid.execute.copies import copy_files
from stylegrid.execute.driver import Progress, execute
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.digests import INPUT_COLUMNS, Inputs, flattened
from stylegrid.plan.inputs.files import Input, md5
from stylegrid.plan.missing.changed_sources import shards_of_changed_sources
from stylegrid.plan.missing.outdated import refuse_changing_inputs, rows_of_changed_inputs
from stylegrid.plan.pictures.replay import plans_to_restore
from stylegrid.plan.roots import input_finder
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root, unique_name
from stylegrid_manifests.schema import ShardRecord, shards_in

STYLE_COLUMNS = ("styles", "outside", "style_mask")


@dataclass(frozen=True)
class Findings:
    """Paths by id. A copied file's path is also its id, and a shard stands for its pictures."""

    pictures: int
    missing: dict[str, str]
    altered: dict[str, str]
    outdated: dict[str, str]  # an input has changed since
    stray: list[str]

    @property
    def clean(self) -> bool:
        return not (self.missing or self.altered or self.outdated or self.stray)


def verify(root: Root) -> Findings:
    """Reads the manifest a file at a time. Of pictures in shards it keeps only the shards."""
    root.manifest.catch_up()
    shards, copies, inputs = root.manifest.shards.values(), root.copies(), Inputs(root)
    paths = {shard.id: shard.path for shard in shards} | {path: path for path in copies}
    sums = {shard.id: shard.sha256 for shard in shards}
    pictures, old, now = 0, dict[str, str](), dict[str, str]()
    columns = ["id", "path", "sha256", *INPUT_COLUMNS, *INPUT_COLUMNS.values()]
    for rows in root.manifest.tables(columns):
        pictures, held = pictures + len(rows), shards_in(rows.schema)
        changed = paths_by_id(_outdated_rows(rows, held, inputs, now))
        for shard in held:
            if any(path.startswith(f"{shard.path}/") for path in changed.values()):
                old[shard.id] = shard.path
        if not held:
            old |= changed
            paths |= paths_by_id(rows)
            sums |= zip(rows["id"].to_pylist(), rows["sha256"].to_pylist(), strict=True)
    old |= {shard.id: shard.path for shard in shards_of_changed_sources(root, inputs)}
    files = set(root.paths("images"))

    def altered(digests: Mapping[str, str], digest: Callable[[str], str]) -> list[str]:
        present = [id_ for id_ in digests if paths[id_] in files]
        differs = in_threads(lambda id_: digest(paths[id_]) != digests[id_], present)
        return list(itertools.compress(present, differs))

    changed_ids = altered(sums, root.sha256)
    changed_ids += altered(
        {path: row["digest"] for path, row in copies.items()}, lambda path: md5(_read(root, path))
    )
    now = inputs.digests_of("input", (row["source"] for row in copies.values()))
    old |= {p: p for p, r in copies.items() if now.get(r["source"], r["digest"]) != r["digest"]}
    return Findings(
        pictures,
        {id_: path for id_, path in paths.items() if path not in files},
        {id_: paths[id_] for id_ in changed_ids},
        old,
        _strays(root, files, set(paths.values())),
    )


def paths_by_id(rows: pa.Table) -> dict[str, str]:
    return dict(zip(rows["id"].to_pylist(), rows["path"].to_pylist(), strict=True))


def _outdated_rows(
    rows: pa.Table, shards: Sequence[ShardRecord], inputs: Inputs, known: dict[str, str]
) -> pa.Table:
    """`known` keeps the digests of styles from one call to the next."""
    shared = flattened(rows, STYLE_COLUMNS).unique().to_pylist()
    own = flattened(rows, INPUT_COLUMNS.keys() - set(STYLE_COLUMNS))
    for shard in shards:  # whose members are judged together
        if not shard.is_packed:
            own = own.filter(pc.invert(pc.starts_with(own, f"{shard.source}/")))
    known |= inputs.digests_of("input", (uri for uri in shared if uri not in known))
    now = {uri: known[uri] for uri in shared if uri in known}
    now |= inputs.digests_of("input", own.unique().to_pylist())
    columns = (pa.array(values, pa.string()) for values in (now.keys(), now.values()))
    return rows.take(rows_of_changed_inputs(rows, *columns))


def _read(root: Root, path: str) -> bytes:
    try:
        return root.read(path)
    except FileNotFoundError:  # a broken link
        return b""


def _strays(root: Root, files: set[str], known: set[str]) -> list[str]:
    """What a link leads to is not the root's. The link is a stray, unless it holds pictures."""
    if storage.is_remote(root.uri):
        return sorted(files - known)
    strays = set()
    for path in files - known:
        names = path.split("/")
        above = ("/".join(names[:count]) for count in range(1, len(names)))
        strays.add(next((one for one in above if os.path.islink(f"{root.uri}/{one}")), path))
    links = strays - files
    in_use = {link for link in links if any(path.startswith(f"{link}/") for path in known)}
    return sorted(strays - in_use - {"images"})


def repair(root: Root, findings: Findings, progress: Progress) -> None:
    """Altered and stray files are set aside, never deleted. A row is only ever replaced."""
    batch, damaged = unique_name(), (findings.missing | findings.altered).keys()
    plans = list(plans_to_restore(root, damaged - findings.outdated.keys()))
    for plan in plans:
        plan.require_drawable(output.point for task in plan.fixed for output in task.outputs)
        plan.require_drawable(point for shard in plan.shards for point in plan.points_of(shard))
        refuse_changing_inputs(plan, thorough=True)
    for path in (*findings.altered.values(), *findings.stray):
        root.set_aside(path, batch)
    find, lost = input_finder(root), (x for path, x in root.copies().items() if path in damaged)
    copy_files(root, {x["path"]: Input(find(x["source"]), "", x["digest"]) for x in lost})
    for plan in plans:
        execute(plan, {"kind": "repair"}, progress=progress)
