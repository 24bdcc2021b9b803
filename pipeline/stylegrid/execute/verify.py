"""A root's files held against its manifest."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from stylegrid.execute.copies import copy_files
from stylegrid.execute.driver import Progress, execute
from stylegrid.io.threads import in_threads
from stylegrid.plan.diff import outdated, paths_by_id
from stylegrid.plan.inputs import INPUT_COLUMNS, Inputs, flattened, md5
from stylegrid.plan.replay import plans_to_restore
from stylegrid.plan.tasks import Input
from stylegrid_manifests import storage
from stylegrid_manifests.root import Root, unique_name


@dataclass(frozen=True)
class Findings:
    """Paths by id. A copied file's path is also its id."""

    pictures: int
    missing: dict[str, str]
    altered: dict[str, str]
    outdated: dict[str, str]  # an input has changed since
    stray: list[str]

    @property
    def clean(self) -> bool:
        return not (self.missing or self.altered or self.outdated or self.stray)


def verify(root: Root) -> Findings:
    rows = root.manifest.read(["id", "path", "sha256", *INPUT_COLUMNS, *INPUT_COLUMNS.values()])
    files, pictures, copies = set(root.paths("images")), paths_by_id(rows), root.copies()
    paths = pictures | {path: path for path in copies}

    def altered(digests: Mapping[str, str], digest: Callable[[bytes], str]) -> list[str]:
        present = [id_ for id_ in digests if paths[id_] in files]
        return in_threads(
            lambda ids: [i for i in ids if digest(_read(root, paths[i])) != digests[i]], present
        )

    sums = dict(zip(pictures, rows["sha256"].to_pylist(), strict=True))
    changed = altered(sums, lambda data: hashlib.sha256(data).hexdigest())
    changed += altered({path: row["digest"] for path, row in copies.items()}, md5)
    sources = [
        *flattened(rows, INPUT_COLUMNS).unique().to_pylist(),
        *(r["source"] for r in copies.values()),
    ]
    now = Inputs(root).digests_of("input", sources)
    old_copies = {
        p: p for p, r in copies.items() if now.get(r["source"], r["digest"]) != r["digest"]
    }
    old = outdated(rows, pa.array(now.keys(), pa.string()), pa.array(now.values(), pa.string()))
    return Findings(
        len(pictures),
        {id_: path for id_, path in paths.items() if path not in files},
        {id_: paths[id_] for id_ in changed},
        paths_by_id(rows.take(old)) | old_copies,
        _strays(root, files, set(paths.values())),
    )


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
    for path in (*findings.altered.values(), *findings.stray):
        root.set_aside(path, batch)
    copies = {path: row for path, row in root.copies().items() if path in damaged}
    copy_files(
        root, {path: Input(row["source"], "", row["digest"]) for path, row in copies.items()}
    )
    for plan in plans_to_restore(root, damaged - findings.outdated.keys()):
        execute(plan, {"kind": "repair"}, progress=progress)
