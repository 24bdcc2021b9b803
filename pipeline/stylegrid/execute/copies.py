"""Carrying a data set's annotations over to its mirror, unchanged."""

import contextlib
from collections.abc import Mapping, Sequence

from stylegrid.errors import BadInput
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs.files import Input, md5, read_unchanged
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root


def copy_files(root: Root, files: Mapping[str, Input]) -> dict[str, str]:
    """`files` are by their path in the root. Gives the reason for each that was not copied."""
    if not files:
        return {}
    recorded, present, causes = root.copies(), set(root.paths("images")), {}

    def copy(path: str) -> Row:
        data = read_unchanged(files[path])
        if not root.create(path, data):
            if md5(root.read(path)) != recorded.get(path, {}).get("digest"):
                reason = "a file that stylegrid did not copy is in the way; move it"
                raise BadInput(f"{root.uri}/{path}", reason)
            root.replace(path, data)
        return {"path": path, "source": files[path].uri, "digest": md5(data)}

    def try_to_copy(path: str) -> Row | None:
        try:
            return copy(path)
        except BadInput as error:
            causes[error.uri] = error.reason
            return None

    def is_current(path: str) -> bool:
        row, (uri, _, digest, *_) = recorded.get(path, {}), files[path]
        return path in present and (row.get("source"), row.get("digest")) == (uri, digest)

    rows = in_threads(try_to_copy, [path for path in files if not is_current(path)])
    root.record_copies(list(filter(None, rows)))
    return causes


def delete_copies(root: Root, paths: Sequence[str]) -> None:
    """One that the user has changed stays, as a stray."""
    recorded = root.copies() if paths else {}
    root.record_copies([{"path": path} for path in paths])
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if md5(root.read(path)) == recorded[path]["digest"]:
                root.remove(path)
