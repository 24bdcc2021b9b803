"""Carrying a data set's annotations over to its mirror, unchanged."""

from collections.abc import Sequence

from stylegrid.errors import BadInput
from stylegrid.io.threads import in_threads
from stylegrid.plan.inputs import md5, read_unchanged
from stylegrid.plan.tasks import Input
from stylegrid_manifests.log import Row
from stylegrid_manifests.root import Root


def copy_files(root: Root, files: Sequence[Input]) -> dict[str, str]:
    """Gives the reason for each file that could not be copied."""
    if not files:
        return {}
    recorded, present, causes = root.copies(), set(root.paths("images")), {}

    def copy(file: Input) -> Row:
        path, data = f"images/{file.name}", read_unchanged(file)
        if not root.create(path, data):
            if md5(root.read(path)) != recorded.get(path, {}).get("digest"):
                reason = "a file that stylegrid did not copy is in the way; move it"
                raise BadInput(f"{root.uri}/{path}", reason)
            root.replace(path, data)
        return {"path": path, "source": file.uri, "digest": md5(data)}

    def copy_some(some: Sequence[Input]) -> list[Row]:
        rows = []
        for file in some:
            try:
                rows.append(copy(file))
            except BadInput as error:
                causes[error.uri] = error.reason
        return rows

    def is_current(file: Input) -> bool:
        row = recorded.get(path := f"images/{file.name}", {})
        return path in present and (row.get("source"), row.get("digest")) == (file.uri, file.digest)

    root.record_copies(in_threads(copy_some, [file for file in files if not is_current(file)]))
    return causes
