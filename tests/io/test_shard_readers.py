"""Whatever a shard holds, reading it gives its members or says what is wrong."""

import contextlib
import gzip
import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stylegrid.errors import BadInput
from stylegrid.io import readers, shards
from stylegrid_manifests import storage
from tests.datasets import noise, tar_of

IMAGE = noise(0, (4, 4))
MEMBERS = {"0.png": IMAGE, "0.txt": b"a", "é" * 60 + "/1.png": IMAGE}
many = settings(max_examples=150)


def parquet_of(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def tar_with(entries):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            entry.size = len(IMAGE) if kind in (tarfile.REGTYPE, b"Z") else 0
            archive.addfile(entry, io.BytesIO(IMAGE))
    return file.getvalue()


def copied(path):
    """Through the reader and the writer, as a mirror does it."""
    with contextlib.closing(shards.writer(str(path), file := io.BytesIO())) as writer:
        for batch in shards.batches(str(path)):
            writer.write(batch, dict(enumerate(batch.samples)))
    return file.getvalue()


def read_both_ways(path, data):
    path.write_bytes(data)
    with contextlib.suppress(BadInput):
        copied(path)
    with contextlib.suppress(BadInput):
        for member in readers.members(storage.File(str(path), len(data), str(hash(data)))):
            readers.read(member.uri)


SOUND = {
    "a.tar": tar_of(MEMBERS).rstrip(b"\0") + bytes(2048),
    "a.tar.gz": gzip.compress(tar_of(MEMBERS), mtime=0),
    "a.parquet": parquet_of(
        pa.table({"image": [{"bytes": IMAGE, "path": "a"}] * 3, "n": [1, 2, 3]})
    ),
}


@pytest.mark.parametrize("name", SOUND)
@many
@given(st.data())
def test_damaged_bytes_give_no_other_error(tmp_path_factory, name, choices):
    data = bytearray(SOUND[name])
    places = st.integers(0, len(data) - 1)
    for place, value in choices.draw(
        st.dictionaries(places, st.integers(0, 255), max_size=4)
    ).items():
        data[place] = value
    read_both_ways(
        tmp_path_factory.mktemp("shard") / name, bytes(data[: choices.draw(st.none() | places)])
    )


NAMES = st.sampled_from(
    ["a.png", "./a.png", "b.png", "b.json", "../c.png", "d/", "", ".", "/e.png"]
)
KINDS = st.sampled_from(
    [tarfile.REGTYPE, tarfile.LNKTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE, tarfile.FIFOTYPE, b"Z"]
)


@many
@given(st.lists(st.tuples(NAMES, KINDS, NAMES), max_size=5))
def test_any_kind_of_tar_entry_gives_no_other_error(tmp_path_factory, entries):
    read_both_ways(tmp_path_factory.mktemp("shard") / "a.tar", tar_with(entries))


VALUES = st.recursive(
    st.none() | st.integers() | st.just("Image"),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["image", "_type"]), inner)
    ),
    max_leaves=4,
)


@given(
    VALUES.map(lambda x: {"info": {"features": x}}).map(json.dumps)
    | VALUES.map(json.dumps)
    | st.binary()
)
def test_odd_features_do_not_hide_a_column_of_images(tmp_path_factory, notes):
    path = tmp_path_factory.mktemp("shard") / "a.parquet"
    path.write_bytes(parquet_of(pa.table({"image": [IMAGE]}, metadata={"huggingface": notes})))
    assert next(shards.batches(str(path))).samples[0][0].data == IMAGE


@pytest.mark.parametrize("kind", [pa.binary_view(), pa.large_binary()], ids=str)
@pytest.mark.parametrize("in_struct", [False, True])
def test_every_binary_type_holds_images(tmp_path, kind, in_struct):
    cells = pa.array([IMAGE, None, IMAGE], kind)
    cells = pa.StructArray.from_arrays([cells], ["bytes"]) if in_struct else cells
    table = pa.table({"image": cells, "note": pa.array(["a", "b", "c"], pa.string_view())})
    (path := tmp_path / "a.parquet").write_bytes(parquet_of(table))
    assert readers.read(f"{path}/image/00000002") == IMAGE
    assert pq.read_table(io.BytesIO(copied(path)))["note"] == table["note"]


@pytest.mark.parametrize("name", ["a.tar", "a.tgz"])
def test_hard_links_get_their_data_without_a_search(tmp_path, name, monkeypatch):
    monkeypatch.setattr(tarfile.TarFile, "_getmember", None)
    links = [(f"{n + 1}.png", tarfile.LNKTYPE, f"./{n}.png") for n in range(200)]
    pack, path = gzip.compress if name == "a.tgz" else bytes, tmp_path / name
    path.write_bytes(pack(tar_with([("0.png", tarfile.REGTYPE, ""), *links])))
    with tarfile.open(fileobj=io.BytesIO(copied(path))) as archive:
        assert [archive.extractfile(entry).read() for entry in archive] == [IMAGE] * 201
    path.write_bytes(pack(tar_with(links)))
    with pytest.raises(BadInput, match=r"the hard link 1\.png has no target"):
        copied(path)
