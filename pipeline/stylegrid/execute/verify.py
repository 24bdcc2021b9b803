"""A root's files held against its manifest."""

import hashlib
from dataclasses import dataclass

import pyarrow as pa

from stylegrid.execute.driver import Progress, execute
from stylegrid.io.threads import in_threads
from stylegrid.plan.diff import INPUT_COLUMNS, outdated, paths_by_id
from stylegrid.plan.inputs import Inputs
from stylegrid.plan.replay import plans_to_restore
from stylegrid_manifests.root import Root, unique_name


@dataclass(frozen=True)
class Findings:
    pictures: int
    missing: dict[str, str]  # paths by id
    altered: dict[str, str]
    outdated: dict[str, str]  # an input has changed since
    stray: list[str]

    @property
    def clean(self) -> bool:
        return not (self.missing or self.altered or self.outdated or self.stray)


def audit(root: Root) -> Findings:
    rows = root.manifest.read(["id", "path", "sha256", *INPUT_COLUMNS, *INPUT_COLUMNS.values()])
    files, paths = set(root.paths("images")), paths_by_id(rows)
    sums = dict(zip(paths, rows["sha256"].to_pylist(), strict=True))
    altered = in_threads(
        lambda ids: [i for i in ids if hashlib.sha256(root.read(paths[i])).hexdigest() != sums[i]],
        [id_ for id_, path in paths.items() if path in files],
    )
    columns = (rows[name].combine_chunks() for name in INPUT_COLUMNS)
    uris = (column.flatten() if pa.types.is_list(column.type) else column for column in columns)
    now = Inputs(root).digests_of(
        "input", (u for c in uris for u in c.unique().drop_null().to_pylist())
    )
    changed = outdated(rows, pa.array(now.keys(), pa.string()), pa.array(now.values(), pa.string()))
    return Findings(
        len(paths),
        {id_: path for id_, path in paths.items() if path not in files},
        {id_: paths[id_] for id_ in altered},
        paths_by_id(rows.take(changed)),
        sorted(files - set(paths.values())),
    )


def repair(root: Root, findings: Findings, progress: Progress) -> None:
    """Altered and stray files are set aside, never deleted."""
    batch = unique_name()
    for path in (*findings.altered.values(), *findings.stray):
        root.set_aside(path, batch)
    ids = (findings.missing | findings.altered).keys() - findings.outdated.keys()
    for plan in plans_to_restore(root, ids):
        execute(plan, {"kind": "repair"}, progress=progress)
