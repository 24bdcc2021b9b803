"""The manifest with one plain value in each cell, for pandas and Hugging Face's datasets."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from stylegrid_manifests.log import Manifest

MAPS = ("beta", "mix")


def flat_tables(manifest: Manifest) -> Iterator[pa.Table]:
    """One for each file, all with the same columns.

    `style` joins a blend's styles with " + ". The maps become `beta_<band>` and `mix_<band>`.
    """
    keys: dict[str, set[str]] = {name: set() for name in MAPS}
    for table in manifest.tables(MAPS):
        for name in MAPS:
            for chunk in table[name].chunks:
                keys[name].update(chunk.keys.unique().to_pylist())
    for table in manifest.tables():
        added = {"style": pc.binary_join(table["styles"], " + ")}
        for name in MAPS:
            for key in sorted(keys[name]):
                added[f"{name}_{key}"] = pc.map_lookup(table[name], key, "first")
        # A pair list may have brought a column of one of these names.
        names = [f"pair_{name}" if name in added else name for name in table.column_names]
        columns = dict(zip(names, table.columns, strict=True)) | added
        yield pa.table({name: column for name, column in columns.items() if name not in MAPS})
