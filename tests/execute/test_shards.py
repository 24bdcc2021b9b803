import hashlib
import io
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import stylegrid
from stylegrid.errors import Refused
from stylegrid.execute.driver import execute
from stylegrid.io import readers
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.datasets import tar_of
from tests.faulty import Faulty
from tests.helpers import command, distance, file_of, parsed, photo, quick_job, rows_of, spec_file


def members_of(uri):
    with tarfile.open(fileobj=io.BytesIO(storage.read(str(uri)))) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def samples(numbers):
    members = {}
    for number in numbers:
        members[f"{number:03d}.cls"] = b"%d" % (number % 3)
        members[f"{number:03d}.jpg"] = file_of(photo(number), "JPEG")
        members[f"{number:03d}.json"] = json.dumps({"caption": f"photo {number}"}).encode()
    return members


def shard_job(folder, shards=((2, 0, 1), (3, 4)), changes=None, **keys):
    for index, numbers in enumerate(shards):
        members = samples(numbers)
        members |= {
            name: data for name, data in (changes or {}).items() if name[:3] + ".cls" in members
        }
        storage.replace(f"{folder}/data/train-{index:03d}.tar", tar_of(members))
    settings = {"content": f"{folder}/data", "layout": "mirror", "styles_per_image": 1}
    return quick_job(folder, 0, 2, **settings | keys)


def assert_rows_locate_their_pictures(output, count):
    rows = rows_of(output)
    assert len(rows) == len({row["id"] for row in rows}) == count
    for row in rows:
        assert hashlib.sha256(readers.read(f"{output}/{row['path']}")).hexdigest() == row["sha256"]
    return rows


def test_each_tar_gives_one_with_the_same_samples(place):
    keys = shard_job(place, content=f"{place}/data/train-{{000..001}}.tar")
    result = stylegrid.run(keys)
    assert (result.planned, result.made, result.failed) == (5, 5, 0)
    for name in ("train-000.tar", "train-001.tar"):
        before, after = (
            members_of(f"{place}/{folder}/{name}") for folder in ("data", "out/images")
        )
        assert list(after) == list(before)
        assert all((after[name] == before[name]) != name.endswith(".jpg") for name in before)
    rows = assert_rows_locate_their_pictures(keys["output"], 5)
    assert "images/train-001.tar/004.jpg" in {row["path"] for row in rows}
    again = stylegrid.run(keys)
    assert (again.already_done, again.made) == (5, 0)
    assert "5 pictures, all whole" in command("verify", keys["output"]).output
    assert "5 contents in 2 styles, in 2 shards" in command("status", keys["output"]).output


def test_webdataset_and_datasets_load_the_tars(tmp_path):
    import datasets
    import webdataset

    stylegrid.run(shard_job(tmp_path))
    paths = sorted(map(str, (tmp_path / "out/images").iterdir()))
    loaded = webdataset.WebDataset(paths, shardshuffle=False).decode("pil").to_tuple("jpg", "cls")
    assert [(image.size, label) for image, label in loaded] == [
        ((64, 48), n) for n in (2, 0, 1, 0, 1)
    ]
    table = datasets.load_dataset(
        "webdataset", data_files=paths, split="train", cache_dir=str(tmp_path / "cache")
    )
    assert table[0]["json"] == {"caption": "photo 2"}
    assert table[4]["jpg"].size == (64, 48)


def parquet_job(folder, broken=None, **keys):
    import datasets

    mask = Image.new("P", (64, 48))
    mask.paste(1, (8, 8, 30, 30))
    files = [b"broken" if n == broken else file_of(photo(n), "JPEG") for n in range(4)]
    table = datasets.Dataset.from_dict(
        {
            "photo": [{"bytes": data, "path": f"{n}.jpg"} for n, data in enumerate(files)],
            "annotation": [{"bytes": file_of(mask), "path": None}] * 4,
            "label": [0, 1, 1, 0],
        },
        datasets.Features(
            photo=datasets.Image(),
            annotation=datasets.Image(),
            label=datasets.ClassLabel(names=["cat", "dog"]),
        ),
    )
    (folder / "data").mkdir()
    table.to_parquet(folder / "data/train-00000-of-00001.parquet", batch_size=3)
    return quick_job(folder, 0, 1, **{"content": f"{folder}/data", "layout": "mirror"} | keys)


def test_a_parquet_shard_keeps_its_columns_and_features(tmp_path):
    import datasets

    keys = parquet_job(tmp_path, broken=1, format="png")
    with pytest.raises(Refused, match=r"annotation/0+ looks like a label map"):
        stylegrid.run(keys)
    result = stylegrid.run(keys | {"copy": "annotation"})
    assert (result.made, result.failed) == (3, 1)
    before, after = (
        datasets.Dataset.from_parquet(
            str(next(folder.iterdir())), cache_dir=str(tmp_path / "cache")
        )
        for folder in (tmp_path / "data", tmp_path / "out/images")
    )
    assert after.features == before.features
    assert list(after["label"]) == [0, 1, 0]
    assert after[1]["annotation"] == before[2]["annotation"]
    assert after[1]["photo"].format == "PNG" and distance(after[1]["photo"], before[2]["photo"]) > 3
    assert after.data["photo"][1]["path"].as_py() == "2.png"
    rows = assert_rows_locate_their_pictures(keys["output"], 3)
    assert (rows[1]["content"][-14:], rows[1]["path"][-14:]) == ("photo/00000002", "photo/00000001")


def test_a_parquet_file_serves_as_contents_and_styles_of_a_grid(tmp_path):
    cells = pa.array([file_of(photo(n), "JPEG") for n in range(2)])
    pq.write_table(pa.table({"jpg": cells, "other": [b"a", b"b"]}), tmp_path / "images.parquet")
    keys = quick_job(tmp_path, 0, 0) | dict.fromkeys(
        ("content", "style"), f"{tmp_path}/images.parquet"
    )
    assert stylegrid.run(keys).made == 4


def test_a_member_that_fails_is_a_failure_row_and_its_shard_is_not_redone(tmp_path):
    keys = shard_job(tmp_path, changes={"000.jpg": b"not an image"})
    first, shard = stylegrid.run(keys), tmp_path / "out/images/train-000.tar"
    assert (first.made, first.failed) == (4, 1)
    assert {name[:3] for name in members_of(shard)} == {"002", "001"}
    (failure,) = open_root(keys["output"]).failures().to_pylist()
    assert failure["path"] == f"{tmp_path}/data/train-000.tar/000.jpg"
    runs, second = len(open_root(keys["output"]).runs()), stylegrid.run(keys)
    assert (second.planned, second.already_done, second.made, second.failed) == (5, 4, 0, 1)
    assert len(open_root(keys["output"]).runs()) == runs
    assert "1 more failed" in command("verify", keys["output"]).output

    kept = members_of(shard)["001.jpg"]
    (tmp_path / "data/train-000.tar").write_bytes(tar_of(samples((2, 0, 1))))
    mended = stylegrid.run(keys)
    assert (mended.made, mended.failed) == (1, 0)
    assert members_of(shard)["001.jpg"] == kept
    assert_rows_locate_their_pictures(keys["output"], 5)
    assert command("verify", keys["output"]).exit_code == 0


def test_a_truncated_shard_fails_whole_and_the_others_go_on(tmp_path):
    keys, shard = shard_job(tmp_path), tmp_path / "data/train-001.tar"
    whole = shard.read_bytes()
    with tarfile.open(shard) as archive:
        shard.write_bytes(whole[: archive.getmembers()[3].offset])
    assert stylegrid.run(keys).causes == {str(shard): "the archive is not whole; download it again"}
    assert os.listdir(tmp_path / "out/images") == ["train-000.tar"]
    shard.write_bytes(whole)
    assert stylegrid.run(keys).made == 2
    assert command("verify", keys["output"]).exit_code == 0


def test_contents_draw_again_past_a_broken_style(tmp_path):
    keys = shard_job(tmp_path)
    (tmp_path / "paintings/s0.png").write_bytes(b"broken")
    result = stylegrid.run(keys)
    assert (result.made, result.failed) == (5, 0)
    assert {row["styles"][0][-6:] for row in rows_of(keys["output"])} == {"s1.png"}


def test_a_shard_without_rows_gets_them_back_without_rendering(tmp_path, monkeypatch):
    keys = shard_job(tmp_path)
    stylegrid.run(keys)
    before = rows_of(keys["output"])
    shutil.rmtree(tmp_path / "out/manifest")
    monkeypatch.setattr("stylegrid.render.renderer.Renderer.encode", None)
    stylegrid.run(keys)
    after = assert_rows_locate_their_pictures(keys["output"], 5)
    assert [row["id"] for row in after] == [row["id"] for row in before]


def test_two_drivers_leave_each_row_once(place):
    keys = shard_job(place)
    with ThreadPoolExecutor(2) as drivers:
        results = list(drivers.map(stylegrid.run, [keys] * 2))
    assert [result.failed for result in results] == [0, 0]
    assert_rows_locate_their_pictures(keys["output"], 5)
    assert command("verify", keys["output"]).exit_code == 0


def test_verify_repairs_shards_and_again_and_the_gallery_read_them(tmp_path):
    keys = shard_job(tmp_path, styles_per_image=2)
    stylegrid.run(keys)
    lost, altered = (tmp_path / f"out/images/{name}.tar" for name in ("1/train-000", "2/train-001"))
    before = [lost.read_bytes(), altered.read_bytes()]
    lost.unlink()
    altered.write_bytes(before[1].replace(b"photo 4", b"photo 5"))
    found = command("verify", keys["output"])
    assert (
        found.exit_code == 1 and "1/train-000.tar" in found.output and "2/train-001" in found.output
    )
    assert command("verify", keys["output"], "--repair").exit_code == 0
    assert [lost.read_bytes(), altered.read_bytes()] == before
    assert b"photo 5" in next((tmp_path / "out/set-aside").rglob("*.tar")).read_bytes()

    row = assert_rows_locate_their_pictures(keys["output"], 10)[0]
    command("again", keys["output"], row["id"], "--output", tmp_path / "again")
    (again,) = rows_of(tmp_path / "again")
    pictures = (f"{tmp_path}/again/{again['path']}", f"{keys['output']}/{row['path']}")
    # One is a PNG and the other a JPEG.
    assert distance(*(Image.open(io.BytesIO(readers.read(uri))) for uri in pictures)) < 3
    assert command("gallery", keys["output"]).exit_code == 0
    copy = f"gallery/thumbnails/{row['id']}-large.jpg"
    assert copy in (tmp_path / "out/gallery/index.html").read_text()
    assert Image.open(tmp_path / "out" / copy).size == (64, 48)


def test_other_settings_or_inputs_need_replace(tmp_path):
    keys = shard_job(tmp_path)
    stylegrid.run(keys)
    with pytest.raises(Refused, match="2 finished shards"):
        stylegrid.run(keys | {"seed": 1})
    assert stylegrid.run(keys | {"seed": 1}, replace=True).made == 5

    changed = samples((3, 4)) | {"004.jpg": file_of(photo(4).rotate(1), "JPEG")}
    (tmp_path / "data/train-001.tar").write_bytes(tar_of(changed))
    assert "outdated" in command("verify", keys["output"]).output
    assert "--replace" in command("run", spec_file(tmp_path, keys | {"seed": 1})).output
    assert stylegrid.run(keys | {"seed": 1}, replace=True).failed == 0
    assert_rows_locate_their_pictures(keys["output"], 5)
    assert command("verify", keys["output"]).exit_code == 0


def test_moved_inputs_are_recorded_and_nothing_is_rewritten(tmp_path):
    keys, shard = shard_job(tmp_path), tmp_path / "out/images/train-000.tar"
    stylegrid.run(keys)
    written = shard.stat().st_mtime_ns
    shutil.move(tmp_path / "data", tmp_path / "moved")
    result = stylegrid.run(keys | {"content": f"{tmp_path}/moved"})
    assert (result.already_done, result.made, shard.stat().st_mtime_ns) == (5, 0, written)
    assert all("/moved/" in row["content"] for row in rows_of(keys["output"]))


def test_a_users_file_at_a_shards_path_stays(tmp_path):
    keys = shard_job(tmp_path)
    storage.replace(f"{tmp_path}/out/images/train-000.tar", mine := tar_of(samples([7])))
    assert "in the way" in "".join(stylegrid.run(keys, replace=True).causes.values())
    assert (tmp_path / "out/images/train-000.tar").read_bytes() == mine


def test_limit_takes_whole_shards_which_count_later(tmp_path):
    keys = shard_job(tmp_path)
    assert stylegrid.run(keys | {"limit": 2}).made == 3
    plan = command("plan", spec_file(tmp_path, keys), "--time").output
    assert "5 pictures: 3 already done, 2 to render" in plan and "core-hours" in plan
    assert stylegrid.run(keys).made == 2


@pytest.mark.parametrize(
    ("keys", "changes", "message"),
    [
        ({"size": 32}, {"000.json": b'{"width": 64}'}, r"002\.json .* would no longer fit"),
        ({}, {"000.seg.png": file_of(Image.new("L", (64, 48)))}, "looks like a label map"),
        ({"exclude": "*.json"}, {}, "whole shards only"),
        ({"shard_size": 2}, {}, "each keeps its own"),
        ({"content": "data/train-{000..002}.tar"}, {}, r"train-002\.tar is not there"),
        ({"content": "data/train-{0..999999999}.tar"}, {}, "over the limit"),
    ],
)
def test_refusals(tmp_path, monkeypatch, keys, changes, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refused, match=message):
        stylegrid.run(shard_job(tmp_path, changes=changes, **keys))
    assert not (tmp_path / "out").exists()


def test_a_folder_becomes_shards_with_labels_and_sidecars(tmp_path):
    for number, name in enumerate(["cat/a", "cat/b.1", "dog/a", "dog/c", "dog/d"]):
        storage.replace(f"{tmp_path}/data/{name}.JPEG", file_of(photo(number), "JPEG"))
    (tmp_path / "data/dog/c.txt").write_text("a caption")
    (tmp_path / "data/classes.txt").write_text("cat dog")
    keys = shard_job(tmp_path, (), shard_size=2, copy="*.txt")
    assert stylegrid.run(keys | {"limit": 1}).made == 2
    assert stylegrid.run(keys).made == 3
    names = sorted(os.listdir(tmp_path / "out/images"))
    assert names == ["classes.txt", "shard-000000.tar", "shard-000001.tar", "shard-000002.tar"]
    members = {}
    for name in names[1:]:
        members |= members_of(tmp_path / "out/images" / name)
    assert (members["cat/b_1.cls"], members["dog/a.cls"]) == (b"0", b"1")
    assert members["dog/c.txt"] == b"a caption"
    assert_rows_locate_their_pictures(keys["output"], 5)
    assert command("verify", keys["output"]).exit_code == 0


def test_a_member_that_kills_workers_is_found_and_the_rest_are_written(tmp_path, on_ray):
    keys = shard_job(tmp_path, ((0, 1),), {"001.poison.jpg": file_of(photo(5), "JPEG")}, workers=1)
    result = execute(SpecPlan(parsed(keys)), {}, actor=Faulty)
    assert result.causes == {
        f"{tmp_path}/data/train-000.tar/001.poison.jpg": "the worker crashed on it"
    }
    assert {name[:3] for name in members_of(tmp_path / "out/images/train-000.tar")} == {"000"}


def test_a_damaged_shard_fails_by_name_wherever_it_stands(tmp_path):
    keys, image = shard_job(tmp_path, format="jpeg"), file_of(photo(), "JPEG")
    (tmp_path / "data/a-empty.tar").touch()
    (tmp_path / "data/latin.tar").write_bytes(tar_of({"caf\udce9.jpg": image}))
    (tmp_path / "data/twins.tar").write_bytes(tar_of({"0.jpg": image, "0.png": image}))
    (tmp_path / "data/z-link.tar").symlink_to("gone")
    result = stylegrid.run(keys)
    # The pictures of a shard that cannot be read are estimated from its size.
    assert (result.made, len(result.causes)) == (5, 4) and result.failed >= 4
    assert sorted(os.listdir(tmp_path / "out/images")) == ["train-000.tar", "train-001.tar"]


def test_a_finished_shard_whose_input_breaks_shows_in_status_until_it_is_mended(tmp_path):
    keys, shard = shard_job(tmp_path), tmp_path / "data/train-001.tar"
    stylegrid.run(keys)
    shard.write_bytes(b"x" * len(whole := shard.read_bytes()))
    result = stylegrid.run(keys)
    assert result.already_done == 3 and result.failed
    assert "not whole" in command("status", keys["output"]).output
    shard.write_bytes(whole.replace(b"photo 4", b"photo 5"))
    assert "outdated" in command("verify", keys["output"]).output
    assert stylegrid.run(keys).already_done == 5
    assert b"photo 5" in (tmp_path / "out/images/train-001.tar").read_bytes()
    assert command("verify", keys["output"]).exit_code == 0


def test_parquet_shards_with_nulls_or_no_rows(tmp_path):
    keys, image = shard_job(tmp_path, ()), file_of(photo(), "JPEG")
    (tmp_path / "data").mkdir()
    for name, cells in (("a", []), ("b", [None] * 40 + [image])):
        pq.write_table(
            pa.table({"jpg": pa.array(cells, pa.binary())}), tmp_path / f"data/{name}.parquet"
        )
    assert stylegrid.run(keys).made == 1
    empty, sparse = (pq.read_table(tmp_path / f"out/images/{name}.parquet") for name in "ab")
    assert (len(empty), len(sparse)) == (0, 41) and sparse["jpg"][40].as_py() != image
    as_grid = stylegrid.run(keys | {"layout": "grid", "output": f"{tmp_path}/grid"})
    assert (as_grid.made, as_grid.failed) == (1, 0)


def test_a_banner_does_not_hide_the_shards_beside_it(tmp_path):
    keys = shard_job(tmp_path)
    (tmp_path / "data/banner.jpg").write_bytes(file_of(photo(), "JPEG"))
    with pytest.raises(Refused, match=r"banner\.jpg under copy or exclude"):
        stylegrid.run(keys)
    assert stylegrid.run(keys | {"exclude": "banner.jpg"}).made == 5


@pytest.mark.parametrize("sizes", [(None, 2), (2, None)])
def test_a_root_holds_a_folder_as_files_or_as_shards(tmp_path, sizes):
    keys = quick_job(tmp_path, layout="mirror")
    stylegrid.run(keys | {"shard_size": sizes[0]})
    with pytest.raises(Refused, match="shard_size"):
        stylegrid.run(keys | {"shard_size": sizes[1]})
