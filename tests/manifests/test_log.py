from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pytest

from stylegrid_manifests import storage
from stylegrid_manifests.log import Manifest
from stylegrid_manifests.schema import MANIFEST, VERSION_KEY, Incompatible, to_parquet


def rows(*ids):
    return [{"id": str(id_)} for id_ in ids]


def begun(root, *extra):
    manifest = Manifest(str(root))
    manifest.begin(extra)
    return manifest


def ids_in(root):
    return sorted(Manifest(str(root)).read(["id"])["id"].to_pylist())


def test_racing_writers_commit_each_id_once(place):
    def write(offset):
        manifest = begun(place)
        for start in range(offset, 40, 4):
            manifest.commit(rows(*range(start, start + 6)))

    with ThreadPoolExecutor(4) as writers:
        list(writers.map(write, range(4)))
    assert ids_in(place) == sorted(map(str, range(45)))


def test_a_commit_whose_reply_is_lost_lands_once(bucket, relay):
    manifest, lost = begun(bucket), relay.lost
    relay.lose_reply_to = b"00000001.parquet"
    manifest.commit(rows("a", "b"))
    manifest.commit(rows("b", "c"))
    assert relay.lost == lost + 1
    assert ids_in(bucket) == ["a", "b", "c"]


def test_plain_readers_see_one_schema(tmp_path):
    begun(tmp_path, pa.field("label", pa.int64())).commit([{"id": "a", "label": 7}])
    begun(tmp_path).commit(rows("b"))
    query = f"select id, label from '{tmp_path}/manifest/*.parquet' order by id"
    assert duckdb.sql(query).fetchall() == [("a", 7), ("b", None)]
    assert pyarrow.dataset.dataset(tmp_path / "manifest").to_table()["label"].to_pylist() == [
        7,
        None,
    ]


def test_a_root_takes_no_new_columns(tmp_path):
    begun(tmp_path)
    with pytest.raises(Incompatible, match="label"):
        begun(tmp_path, pa.field("label", pa.string()))


def test_a_retired_id_can_be_committed_again(place):
    manifest = begun(place)
    manifest.commit(rows("a", "b"))
    manifest.retire({"a"})
    assert ids_in(place) == ["b"]
    manifest.commit(rows("a"))
    assert ids_in(place) == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (to_parquet(MANIFEST.with_metadata({VERSION_KEY: "2"}).empty_table()), "newer"),
        (b"junk", "damaged"),
    ],
    ids=["newer", "damaged"],
)
def test_a_file_that_cannot_be_understood_is_refused(tmp_path, data, message):
    storage.replace(f"{tmp_path}/manifest/00000000.parquet", data)
    with pytest.raises(Incompatible, match=message):
        begun(tmp_path)
