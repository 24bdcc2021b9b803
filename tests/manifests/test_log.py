import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.dataset
import pytest

from stylegrid_manifests import storage
from stylegrid_manifests.errors import Incompatible
from stylegrid_manifests.log import Manifest
from stylegrid_manifests.schema import MANIFEST, VERSION_KEY, axis_column, to_parquet


def rows(*ids):
    return [{"id": str(id_)} for id_ in ids]


def begun(root, *extra):
    manifest = Manifest(str(root))
    manifest.begin(1, extra)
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
    manifest = begun(bucket)
    relay.lose_reply_to = rb"PUT \S*/00000001.parquet"
    manifest.commit(rows("a", "b"))
    manifest.commit(rows("b", "c"))
    assert relay.lost == 1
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


def test_a_root_takes_new_columns_and_a_plain_glob_reads_them(tmp_path):
    begun(tmp_path, pa.field("grain", pa.string())).commit([{"id": "a", "grain": "wheat"}])
    later = Manifest(str(tmp_path), [axis_column("grain", 0.0)])
    assert later.read(["id", "grain"])["grain"].to_pylist() == [0]
    later.begin(2, [pa.field("label", pa.string())])
    later.commit([{"id": "b", "grain": 0.5, "label": "cat"}])
    query = f"select id, grain, pair_grain, label from '{tmp_path}/manifest/*.parquet' order by id"
    assert duckdb.sql(query).fetchall() == [("a", 0, "wheat", None), ("b", 0.5, None, "cat")]
    assert later.beginning().edition == 1
    with pytest.raises(Incompatible, match="label"):
        begun(tmp_path, pa.field("label", pa.int64()))


def test_a_row_that_one_driver_retires_is_not_brought_back_by_another(place, monkeypatch):
    one, other = begun(place), begun(place)
    one.commit(rows("a", "b", "c"))
    store, retiring = storage.store_of(place), []
    read = store.read

    def read_then_let_the_other_in(uri):
        data = read(uri)
        if threading.current_thread() is threading.main_thread() and not retiring:
            retiring.append(threading.Thread(target=other.retire, args=({"b"},)))
            retiring[0].start()
            # On disk the other waits for our lock, so it cannot be waited for.
            retiring[0].join(None if storage.is_remote(place) else 0.2)
        return data

    monkeypatch.setattr(store, "read", read_then_let_the_other_in)
    one.retire({"a"})
    retiring[0].join()
    assert ids_in(place) == ["c"]


def test_damage_inside_a_page_names_the_file(tmp_path):
    begun(tmp_path).commit(rows(*range(500)))
    page = tmp_path / "manifest/00000001.parquet"
    data = page.read_bytes()
    page.write_bytes(data[:40] + bytes(60) + data[100:])
    with pytest.raises(Incompatible, match=r"00000001\.parquet is damaged"):
        ids_in(tmp_path)


def test_a_listing_that_hides_a_file_ends_a_commit(tmp_path, monkeypatch):
    manifest = begun(tmp_path)
    begun(tmp_path).commit(rows("a"))
    monkeypatch.setattr(storage, "walk", lambda folder: iter(()))
    with pytest.raises(OSError, match="listing"):
        manifest.commit(rows("b"))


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
        (to_parquet(MANIFEST.with_metadata({VERSION_KEY: "99"}).empty_table()), "newer"),
        (b"junk", "00000000.parquet is damaged.*run the spec again"),
    ],
    ids=["newer", "damaged"],
)
def test_a_file_that_cannot_be_understood_is_refused(tmp_path, data, message):
    storage.replace(f"{tmp_path}/manifest/00000000.parquet", data)
    with pytest.raises(Incompatible, match=message):
        begun(tmp_path)
