import os

import pytest

from stylegrid_manifests import storage


def test_create_never_replaces(place):
    assert storage.create(f"{place}/a", b"first", place)
    assert not storage.create(f"{place}/a", b"second", place)
    assert storage.create(f"{place}/a", b"first", place)
    assert [file.uri for file in storage.walk(place)] == [f"{place}/a"]
    assert storage.read(f"{place}/a") == b"first"


def test_a_name_is_never_a_pattern(place):
    names = ["a1.png", "a[1].png", "é #2 100%?.png", "*.png"]
    for name in names:
        storage.replace(f"{place}/{name}", name.encode())
    assert [storage.read(f"{place}/{name}").decode() for name in names] == names
    storage.remove(f"{place}/a[1].png")
    storage.remove(f"{place}/*.png")
    assert {file.uri for file in storage.walk(place)} == {
        f"{place}/{names[0]}",
        f"{place}/{names[2]}",
    }


def test_a_stamp_follows_the_bytes_and_a_folder_is_no_file(place):
    storage.replace(f"{place}/in/a", b"one")
    before = storage.find(f"{place}/in/a")
    assert [before] == list(storage.walk(place))
    storage.replace(f"{place}/in/a", b"two")
    assert storage.find(f"{place}/in/a").stamp != before.stamp
    assert storage.find(f"{place}/in") is None


def test_walking_follows_links_but_not_in_a_circle(tmp_path):
    storage.replace(f"{tmp_path}/data/a", b"a")
    os.makedirs(tmp_path / "links")
    os.symlink(tmp_path / "data", tmp_path / "links/data")
    os.symlink(tmp_path / "links", tmp_path / "data/back")
    assert [file.uri for file in storage.walk(f"{tmp_path}/links")] == [f"{tmp_path}/links/data/a"]


def test_an_outage_is_not_mistaken_for_a_missing_file(bucket, relay):
    relay.down = True
    with pytest.raises(storage.Unavailable):
        storage.find(f"{bucket}/a")


def test_an_upload_cut_off_before_its_body_leaves_no_file(bucket, relay):
    relay.drop_uploads = True
    with pytest.raises(storage.Unavailable):
        storage.create(f"{bucket}/a", b"picture", bucket)
    assert storage.find(f"{bucket}/a") is None
