"""A mirror paints nothing that is no photo, and copies nothing that it has made untrue."""

import base64
import hashlib
import io
import json
import os
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
import yaml
from PIL import Image

import stylegrid
from stylegrid import Refused
from tests.datasets import members_of, put, snapshot, tar_of
from tests.helpers import command, file_of, photo, quick_job
from tests.servers import REPOSITORY

JPEG, PNG = file_of(photo(), "JPEG"), file_of(photo(1))
SLOPE = np.add.outer(np.arange(48) * 3, np.arange(64))
DEPTH = file_of(Image.fromarray((SLOPE * 19).astype(np.uint16)))
GREY = file_of(Image.fromarray(SLOPE.astype(np.uint8)))
FLAT = file_of(Image.fromarray((SLOPE // 100 * 9).astype(np.uint8)).convert("RGB"))


def mirror_of(folder, files, **keys):
    for name, data in files.items():
        data = data.replace("HERE", f"{folder}/photos") if isinstance(data, str) else data
        put(folder / "photos" / name, data)
    return quick_job(folder, 0, layout="mirror", **keys)


def again(keys, output):
    inputs = ("--content", keys["content"], "--style", keys["style"])
    return command("again", keys["output"], "--all", *inputs, "--output", output)


def tiff_of(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def parquet_of(metadata=None, **columns):
    pq.write_table(pa.table(columns, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("room/other_07.png", DEPTH),
        ("range/a.tif", tiff_of(SLOPE.astype(np.float32), photometric="minisblack")),
        ("room/ir_07.png", GREY),
        ("normals/07.jpg", JPEG),
        ("ground_truth/07.jpg", file_of(Image.open(io.BytesIO(GREY)), "JPEG")),
        ("room/rgb_07_parts_1.png", FLAT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_data_beside_the_photos_is_not_painted(tmp_path, name, data):
    keys = mirror_of(tmp_path, {"room/rgb_07.jpg": JPEG, name: data})
    with pytest.raises(Refused, match=f"{name} .*`copy`.*paint_label_maps"):
        stylegrid.run(keys)
    assert stylegrid.run(keys | {"copy": name}).made == 1


@pytest.mark.parametrize(
    "files",
    [
        {"a/0.png": DEPTH, "b/0.png": DEPTH},
        {"normal/0.png": GREY, "ill/0.png": GREY},
        {"left/0.png": PNG, "right/0.png": PNG},
        {"flowers/0.jpg": JPEG, "cat/0.png": GREY, "cat/1.png": PNG},
    ],
    ids=["X-rays", "grey classes", "stereo", "one grey photo"],
)
def test_photos_of_one_role_are_painted(tmp_path, files):
    assert stylegrid.run(mirror_of(tmp_path, files)).made == len(files)


@pytest.mark.parametrize(
    ("keys", "text", "seen"),
    [
        ({"size": 32}, "Car 60 30 90 60", "would no longer fit"),
        ({"format": "jpeg"}, '{"file_name": "a.png"}', "format changes names such as train/a.png"),
        ({"format": "jpeg", "shard_size": 9}, '{"file_name": "a.png"}', "names a.png"),
        ({}, "HERE/train/a.png\n", "absolute path"),
        ({}, "/on/another/machine/train/a.png 3\n", "absolute path"),
        ({}, "TRAIN,gs://bucket/train/a.png,cat", "absolute path"),
        ({}, "path: HERE\n", "absolute path"),
        ({}, json.dumps({"imageData": base64.b64encode(JPEG).decode()}), "an image of its own"),
        ({}, f"{hashlib.sha256(PNG).hexdigest()}  a.png", "checksum"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_copy_that_may_be_untrue_is_refused_until_the_user_vouches(tmp_path, keys, text, seen):
    keys = mirror_of(tmp_path, {"train/a.png": PNG, "notes.txt": text}, copy="*.txt", **keys)
    with pytest.raises(Refused, match=f"notes.txt .*{seen}.*`still_true`"):
        stylegrid.run(keys)
    assert not (tmp_path / "out").exists()
    assert stylegrid.run(keys | {"still_true": "notes.txt"}).copied == 1


def test_packing_renames_no_image_that_a_copy_names(tmp_path):
    files = {"a_jpg.rf.1.jpg": JPEG, "coco.json": '{"file_name": "a_jpg.rf.1.jpg"}'}
    with pytest.raises(Refused, match="gets another name"):
        stylegrid.run(mirror_of(tmp_path, files, copy="*.json", shard_size=9))


def test_packing_says_which_image_costs_the_classes(tmp_path, warnings_logged):
    stylegrid.run(mirror_of(tmp_path, {"cat/0.jpg": JPEG, "banner.png": PNG}, shard_size=9))
    assert "since banner.png is not" in warnings_logged.text


def test_checksums_are_found_where_only_some_notes_are_searched(tmp_path):
    files = {f"{n}.jpg": JPEG + bytes(n) for n in range(40)}
    files["39.json"] = hashlib.sha256(files["39.jpg"]).hexdigest()
    with pytest.raises(Refused, match="checksum"):
        stylegrid.run(mirror_of(tmp_path, files, copy="*.json"))


def test_earlier_copies_do_not_stay_beside_resized_pictures(tmp_path):
    keys = mirror_of(tmp_path, {"a.png": PNG, "a.txt": "Car 60 30 90 60"})
    stylegrid.run(keys | {"copy": "*.txt"})
    stylegrid.run(keys | {"size": 32}, replace=True)
    assert os.listdir(tmp_path / "out/images") == ["a.png"]


NOTES = {f"Annotations/{n}.xml": b"<a/>" for n in range(130)}


@pytest.mark.parametrize(
    "shards",
    [
        {"voc.tar": NOTES | {"JPEGImages/1.jpg": JPEG, "maps/1.png": FLAT}},
        {"images.tar": {"birds/1.jpg": JPEG}, "more.tar": {"maps/1.png": FLAT}},
    ],
    ids=["later in a tar", "in another tar"],
)
def test_label_maps_are_found_in_tars_of_folders(tmp_path, shards):
    keys = mirror_of(tmp_path, {name: tar_of(members) for name, members in shards.items()})
    with pytest.raises(Refused, match=r"maps/1\.png looks like a label map"):
        stylegrid.run(keys)
    assert stylegrid.run(keys | {"copy": "maps"}).made == 1


def test_an_archive_in_a_tar_passes_only_under_copy(tmp_path):
    train = tar_of({"n01.tar": tar_of({"0.jpg": JPEG})})
    keys = mirror_of(tmp_path, {"train.tar": train, "val.tar": tar_of({"0.jpg": JPEG})})
    (reason,) = stylegrid.run(keys).causes.values()
    assert "the archive n01.tar" in reason and os.listdir(tmp_path / "out/images") == ["val.tar"]
    assert not stylegrid.run(keys | {"copy": "n01.tar"}, replace=True).causes


def test_a_tar_keeps_no_link_to_an_original(tmp_path):
    keys = mirror_of(tmp_path, {"0.tar": tar_of({"0.jpg": JPEG})})
    os.symlink("/photos/1.jpg", tmp_path / "link")
    with tarfile.open(tmp_path / "photos/0.tar", "a") as archive:
        archive.add(tmp_path / "link", "1.jpg")
    with pytest.raises(Refused, match="tar -h"):
        stylegrid.run(keys)


def test_a_column_of_text_hides_no_original(tmp_path):
    text = pa.array([base64.b64encode(file_of(photo(), "WEBP")).decode()]).dictionary_encode()
    with pytest.raises(Refused, match="an image of its own"):
        stylegrid.run(mirror_of(tmp_path, {"0.parquet": parquet_of(image=[JPEG], small=text)}))


def test_again_asks_for_masks_that_it_was_not_given(tmp_path):
    put(tmp_path / "labels/a.png", FLAT)
    keys = mirror_of(tmp_path, {"a.png": PNG}, mask={"folder": f"{tmp_path}/labels", "labels": 9})
    stylegrid.run(keys)
    assert "with --mask" in again(keys, tmp_path / "new").output


LAYOUTS = {
    "coco": {
        "train2017/000000000009.jpg": JPEG,
        "annotations/instances_train2017.json": '{"coco_url": "http://a.org/train2017/000000000009.jpg"}',
        "annotations/panoptic_train2017/000000000009.png": FLAT,
        "stuff_train2017_pixelmaps/000000000009.png": FLAT,
    },
    "segmentation cityscapes": {
        "leftImg8bit/train/ulm/ulm_000000_000019_leftImg8bit.png": PNG,
        "gtFine/train/ulm/ulm_000000_000019_gtFine_color.png": FLAT,
        "disparity/train/ulm/ulm_000000_000019_disparity.png": DEPTH,
        "camera/train/ulm/ulm_000000_000019_camera.json": "{}",
    },
    "segmentation voc": {
        "VOC2012/JPEGImages/2007_000032.jpg": JPEG,
        "VOC2012/SegmentationClass/2007_000032.png": FLAT,
        "VOC2012/Annotations/2007_000032.xml": "<filename>2007_000032.jpg</filename>",
        "VOC2012/ImageSets/Main/train.txt": "2007_000032",
    },
    "segmentation ade20k": {
        "images/ADE/training/a/ADE_train_00000001.jpg": JPEG,
        "images/ADE/training/a/ADE_train_00000001.json": "{}",
        "images/ADE/training/a/ADE_train_00000001_seg.png": FLAT,
        "images/ADE/training/a/ADE_train_00000001_parts_1.png": FLAT,
        "images/ADE/training/a/ADE_train_00000001/instance_000_ADE_train_00000001.png": FLAT,
    },
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_shipped_specs_paint_only_the_photos_of_their_data_sets(tmp_path, name):
    spec = yaml.safe_load((REPOSITORY / f"jobs/datasets/{name.split()[0]}.yaml").read_text())
    stylegrid.run(spec | mirror_of(tmp_path, LAYOUTS[name]))
    before, after = snapshot(tmp_path / "photos"), snapshot(tmp_path / "out/images")
    assert before.keys() == after.keys()
    assert [x for x in before if before[x] != after[x]] == [next(iter(LAYOUTS[name]))]


@pytest.mark.parametrize("kind", ["tar", "parquet"])
def test_img2datasets_checksum_and_size_stay_true(tmp_path, kind):
    notes = {
        "sha256": hashlib.sha256(JPEG).hexdigest(),
        "md5": "of the download",
        "width": 64,
        "height": 48,
    }
    shard = tar_of({"0.jpg": JPEG, "0.json": json.dumps(notes).encode()})
    files = {"0.tar": shard, "0.parquet": parquet_of(key=["0"])}
    if kind == "parquet":
        files = {"0.parquet": parquet_of(jpg=[JPEG], **{x: [notes[x]] for x in notes})}
    keys = mirror_of(tmp_path, files, size=24)
    with pytest.raises(Refused, match="still_true"):
        stylegrid.run(keys)
    stylegrid.run(keys | {"still_true": ["*.json", *notes]})
    if kind == "tar":
        members = members_of(tmp_path / "out/images/0.tar")
        new, image = json.loads(members["0.json"]), members["0.jpg"]
    else:
        (new,) = pq.read_table(tmp_path / "out/images/0.parquet").to_pylist()
        image = new.pop("jpg")
    assert new == notes | {"sha256": hashlib.sha256(image).hexdigest(), "width": 32, "height": 24}


def test_every_image_in_a_tar_is_stylized_whatever_its_name(tmp_path):
    images = dict.fromkeys([".cache/0.jpg", "a/./1.jpg", ".2.jpg", "3.img", "../4.jpg"], JPEG)
    others = {"._5.jpg": b"\0\5\26\7 Mac OS X", "6.txt": b"BMW, P1 and GIF8"}
    result = stylegrid.run(mirror_of(tmp_path, {"0.tar": tar_of(images | others)}))
    after = members_of(tmp_path / "out/images/0.tar")
    assert (result.made, result.failed) == (5, 0) and JPEG not in after.values()
    assert {name: after[name] for name in others} == others


@pytest.mark.parametrize(
    "cells",
    [[[JPEG]], [{"left": JPEG}], [{"bytes": JPEG, "small": JPEG}], [b"text"] * 20 + [JPEG]],
    ids=["list", "struct", "beside bytes", "late"],
)
def test_images_within_a_parquet_column_pass_only_under_copy(tmp_path, cells):
    shard = parquet_of(image=[JPEG] + [None] * (len(cells) - 1), more=cells)
    keys = mirror_of(tmp_path, {"0.parquet": shard})
    with pytest.raises(Refused, match="the column more holds images"):
        stylegrid.run(keys)
    assert stylegrid.run(keys | {"copy": "more"}).made == 1


def test_a_cell_with_only_a_path_says_so(tmp_path):
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    features = {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}
    shard = parquet_of(features, image=pa.array([{"path": "a.jpg"}], kind))
    keys = mirror_of(tmp_path, {"0.parquet": shard})
    for layout in ("mirror", "grid"):
        with pytest.raises(Refused, match="holds paths, and not the images"):
            stylegrid.run(keys | {"layout": layout})


def test_a_mirror_drops_no_frame_or_band_in_silence(tmp_path):
    more = {"save_all": True, "append_images": [photo(1), photo(2)]}
    files = {f"a.{x}": file_of(photo(), x, **more) for x in ("gif", "tiff", "png", "webp", "mpo")}
    bands = np.dstack([np.asarray(photo()), SLOPE.astype(np.uint8)])
    files["b.tif"] = tiff_of(bands, photometric="rgb", extrasamples=["unspecified"])
    files["c.tif"] = tiff_of(bands, photometric="rgb", extrasamples=["unassalpha"])
    result = stylegrid.run(mirror_of(tmp_path, files))
    assert sorted(os.listdir(tmp_path / "out/images")) == ["a.mpo", "c.tif"]
    assert sorted(reason[7:14] for reason in result.causes.values()) == ["3 frame"] * 4 + [
        "4 bands"
    ]


def test_a_mirror_has_the_empty_class_folders_that_are_not_excluded(tmp_path):
    keys = mirror_of(
        tmp_path, {"ant/0.jpg": JPEG, "bee/README": "", "cow/0.jpg": JPEG, "x/.keep": ""}
    )
    stylegrid.run(keys | {"exclude": "x"})
    again(keys, tmp_path / "new")
    for root in ("out", "new"):
        assert sorted(os.listdir(tmp_path / root / "images")) == ["ant", "bee", "cow"]
