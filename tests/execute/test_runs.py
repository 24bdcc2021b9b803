import json
import os
import re
import shutil

import fsspec
import pytest
from PIL import Image

import stylegrid
from stylegrid import Refused
from stylegrid.io import encoding
from stylegrid.models import editions
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.helpers import (
    assert_whole,
    command,
    file_of,
    job,
    opened,
    photo,
    quick_job,
    rows_of,
    spec_file,
    worst,
)


def test_running_again_does_only_what_is_missing(place, tmp_path, stylizer):
    keys = job(place, 2, 2, grid={"alpha": [0.5, 1]}, style_size=96, quality="exact")
    assert stylegrid.run(keys).made == 8
    row = assert_whole(keys["output"], 8)[0]
    expected = stylizer.stylize(
        opened(row["content"]), opened(row["styles"][0]), alpha=row["alpha"]
    )
    assert worst(opened(f"{keys['output']}/{row['path']}"), expected) <= 1
    assert (row["width"], row["height"], dict(row["beta"])) == (
        64,
        48,
        {"mean": 1, "upper": 1, "lower": 1},
    )
    assert len(open_root(keys["output"]).paths("sheets")) == 4
    assert stylegrid.run(keys).made == 0

    keys["grid"]["beta"] = {"upper": [0.5, 1]}
    storage.remove(f"{keys['output']}/{row['path']}")
    assert (
        "16 pictures: 7 already done, 9 to render, roughly"
        in command("plan", spec_file(tmp_path, keys)).output
    )
    assert stylegrid.run(keys).made == 9
    assert_whole(keys["output"], 16)
    assert "16 pictures" in command("status", keys["output"]).output


def test_an_unreadable_image_is_a_failure_row_and_is_retried(tmp_path):
    keys = quick_job(tmp_path, 3)
    bad = tmp_path / "photos/p1.png"
    bad.write_bytes(bad.read_bytes()[:500])
    result = command("run", spec_file(tmp_path, keys))
    assert result.exit_code == 1
    assert_whole(keys["output"], 2)
    (failure,) = open_root(keys["output"]).failures().to_pylist()
    assert (failure["path"], failure["reason"]) == (str(bad), "the file is truncated")
    assert f"the file is truncated: 1 file\n  {bad}" in command("status", keys["output"]).output

    assert command("run", tmp_path / "job.yaml", "--allow-failures").exit_code == 0
    checked = command("verify", keys["output"])
    assert checked.exit_code == 1 and "1 more failed" in checked.output

    bad.write_bytes(file_of(photo(1)))
    assert command("run", tmp_path / "job.yaml").exit_code == 0
    assert "0 failed" in command("status", keys["output"]).output


def test_a_mirror_has_the_inputs_tree_names_formats_and_layout(place):
    keys, exif = quick_job(place, 0, 3, layout="mirror", styles_per_image=1), Image.Exif()
    exif[0x0112] = 6
    files = {
        "n01/turned.JPEG": file_of(photo(), "JPEG", exif=exif),
        "n01/truly a png.jpg": file_of(photo(1)),
        "n02/é [1] #2 100%.webp": file_of(photo(2, (3, 2)), "WEBP"),
        "n02/misnamed.heic": file_of(photo(2), "JPEG"),
        "n02/a.tif": file_of(photo(3), "TIFF"),
        "n02/twin.tif": file_of(photo(3), "TIFF"),
    }
    for name, data in files.items():
        storage.replace(f"{keys['content']}/{name}", data)
    stylegrid.run(keys)
    assert {row["path"] for row in assert_whole(keys["output"], 6)} == {
        f"images/{name}" for name in files
    }
    for name in files:
        before, after = (
            opened(f"{folder}/{name}") for folder in (keys["content"], f"{keys['output']}/images")
        )
        assert (after.format, after.size, after.getexif().get(0x0112)) == (
            before.format,
            before.size,
            before.getexif().get(0x0112),
        )


def test_a_broken_style_costs_no_content_its_picture(tmp_path):
    keys = quick_job(tmp_path, 6, 4, layout="mirror", styles_per_image=2, size=40, crop=32)
    (tmp_path / "paintings/s1.png").write_bytes(b"junk")
    result = stylegrid.run(keys)
    assert (result.made, result.failed, list(result.causes)) == (
        12,
        0,
        [f"{tmp_path}/paintings/s1.png"],
    )
    rows = assert_whole(keys["output"], 12)
    assert {(row["path"][:9], row["width"], row["height"]) for row in rows} == {
        ("images/1/", 32, 32),
        ("images/2/", 32, 32),
    }
    shutil.move(keys["style"], tmp_path / "moved")
    keys["style"] = f"{tmp_path}/moved"
    assert [stylegrid.run(keys).already_done for _ in range(2)] == [12, 12]
    with pytest.raises(Refused, match="12 finished pictures"):
        stylegrid.run(keys | {"styles_per_image": 1})


@pytest.mark.parametrize("layout", ["grid", "mirror"])
def test_a_changed_input_is_neither_passed_as_current_nor_silently_replaced(tmp_path, layout):
    keys = quick_job(tmp_path, layout=layout)
    stylegrid.run(keys)
    os.utime(tmp_path / "photos/p1.png")
    before = (tmp_path / "photos/p0.png").stat()
    (tmp_path / "photos/p0.png").write_bytes(file_of(photo(3)))
    os.utime(tmp_path / "photos/p0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(keys)
    assert "outdated: 1 file" in command("verify", keys["output"]).output
    assert stylegrid.run(keys, replace=True).made == 1
    assert_whole(keys["output"], 2)


def test_a_mirror_refuses_other_settings_and_keeps_a_strangers_file(tmp_path):
    keys = quick_job(tmp_path, layout="mirror")
    storage.replace(f"{keys['output']}/images/p0.png", file_of(photo(3)))
    result = stylegrid.run(keys, replace=True)
    assert (result.made, result.failed) == (1, 1)
    assert storage.read(f"{keys['output']}/images/p0.png") == file_of(photo(3))
    for change in ({"grid": {"alpha": 0.5}}, {"grid": {"alpha": [0.5, 1]}}, {"method": "adain"}):
        with pytest.raises(Refused, match="--replace"):
            stylegrid.run(keys | change)
        assert command("plan", spec_file(tmp_path, keys | change)).exit_code == 2


def test_verify_finds_and_repairs_missing_altered_and_stray_files(place):
    output = quick_job(place, 3)["output"]
    storage.replace(
        f"{place}/pairs.csv",
        b"content,style,label\n"
        + b"".join(b"photos/p%d.png,paintings/s0.png,cat\n" % n for n in range(3)),
    )
    stylegrid.run({"pairs": f"{place}/pairs.csv", "output": output})
    gone, altered, _ = (f"{output}/{row['path']}" for row in rows_of(output))
    storage.remove(gone)
    storage.replace(altered, b"retouched")
    storage.replace(f"{output}/images/notes.txt", b"mine")
    report = command("verify", output)
    assert report.exit_code == 1
    assert all(f"{kind}: 1 file" in report.output for kind in ("missing", "altered", "stray"))

    assert command("verify", output, "--repair").exit_code == 0
    assert [row["label"] for row in assert_whole(output, 3)] == ["cat"] * 3
    assert {storage.read(file.uri) for file in storage.walk(f"{output}/set-aside")} == {
        b"retouched",
        b"mine",
    }


def test_a_picture_carries_its_recipe_and_renders_again_by_id(tmp_path):
    keys = quick_job(tmp_path, 1, 3)
    Image.linear_gradient("L").resize((64, 48)).save(tmp_path / "mask.png")
    styles = [f"{tmp_path}/paintings/s{n}.png" for n in range(3)]
    pair = {
        "content": f"{tmp_path}/photos/p0.png",
        "style": styles[:2],
        "mask": f"{tmp_path}/mask.png",
        "outside": styles[2],
    }
    grid = {"beta": {"top": 0.5}, "mix": {"top": [1, 3]}, "keep_colour": 0.5, "stroke": 2}
    stylegrid.run(
        {
            "pairs": [pair],
            "bands": {"top": [0, 4]},
            "grid": grid,
            "size": 32,
            "output": keys["output"],
        }
    )
    (row,) = rows_of(keys["output"])
    recipe = encoding.description_of(storage.read(f"{keys['output']}/{row['path']}"))
    assert str(tmp_path) not in recipe
    assert json.loads(recipe)["mix"]["top"] == [0.25, 0.75]

    assert command("again", keys["output"], row["id"], "--output", tmp_path / "same").exit_code == 0
    assert (
        worst(opened(tmp_path / "same" / row["path"]), opened(f"{keys['output']}/{row['path']}"))
        == 0
    )
    command(
        "again",
        keys["output"],
        row["id"],
        "--output",
        tmp_path / "large",
        "--size",
        "original",
        "--quality",
        "exact",
    )
    (large,) = rows_of(tmp_path / "large")
    assert (large["height"], large["quality"], json.loads(large["look"])["preview_size"]) == (
        48,
        "exact",
        32,
    )
    assert command("again", keys["output"], "nothing", "--output", tmp_path / "same").exit_code == 2


def test_a_run_in_which_nearly_everything_fails_stops_early(tmp_path, on_ray):
    keys = quick_job(tmp_path, 0)
    for number in range(600):
        storage.replace(f"{tmp_path}/photos/{number}.jpg", b"<html>")
    result = command("run", spec_file(tmp_path, keys))
    assert result.exit_code == 1
    assert "Stopped early" in result.output and "not an image" in result.output
    assert len(open_root(keys["output"]).failures()) < 200


def test_moved_inputs_are_not_rendered_twice(tmp_path):
    stylegrid.run(quick_job(tmp_path / "here"))
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert stylegrid.run(quick_job(tmp_path / "there")).already_done == 2


def test_a_content_that_left_its_folder_leaves_the_mirror_but_an_excluded_one_stays(tmp_path):
    keys = quick_job(tmp_path, 3, layout="mirror")
    stylegrid.run(keys)
    assert not (tmp_path / "out/gallery").exists()
    command("gallery", keys["output"])
    assert stylegrid.run(keys | {"exclude": "p0.*"}).already_done == 2
    (tmp_path / "photos/p0.png").unlink()
    with pytest.raises(Refused, match=r"images/p0\.png"):
        stylegrid.run(keys)
    page = tmp_path / "out/gallery/index.html"
    assert "p0.png" in page.read_text()
    stylegrid.run(keys, replace=True)
    assert_whole(keys["output"], 2)
    assert "p0.png" not in page.read_text()
    assert len(list(page.parent.glob("thumbnails/*"))) == 2 + 2 + 1


def test_a_failure_is_forgotten_once_other_settings_mend_it(tmp_path):
    keys = quick_job(tmp_path, 0)
    storage.replace(f"{keys['content']}/strip.png", file_of(photo(0, (4000, 8))))
    assert stylegrid.run(keys | {"size": 2000}).failed == 1
    assert stylegrid.run(keys).made == 1
    assert not open_root(keys["output"]).failures()


def test_a_rerun_records_a_corrected_label_and_a_new_column(tmp_path):
    output, pairs = quick_job(tmp_path)["output"], tmp_path / "pairs.csv"
    for header, labels in (("label", "dog"), ("label,split", "cat,train")):
        pairs.write_text(f"content,style,{header}\nphotos/p0.png,paintings/s0.png,{labels}")
        result = stylegrid.run({"pairs": str(pairs), "output": output})
    (row,) = assert_whole(output, 1)
    assert (result.made, row["label"], row["split"]) == (0, "cat", "train")


def test_a_style_that_failed_for_a_passing_reason_leaves_the_draw_as_it_is(tmp_path):
    keys = quick_job(tmp_path, 6, 1, styles_per_image=1)
    storage.replace(f"{keys['style']}/strip.png", file_of(photo(0, (1200, 8))))
    limited = stylegrid.run(keys | {"style_size": 2048})
    assert limited.failed > 0 and "over the limit" in limited.causes[f"{keys['style']}/strip.png"]
    assert stylegrid.run(keys).made == 6
    stylegrid.run(keys | {"output": f"{tmp_path}/fresh"})
    assert {row["id"] for row in rows_of(tmp_path / "fresh")} < {
        row["id"] for row in rows_of(keys["output"])
    }


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_the_counts_add_up_when_styles_and_contents_are_bad(tmp_path, copies):
    keys = quick_job(tmp_path, 12, 3, styles_per_image=copies, layout="mirror")
    for name in ("paintings/s0", "paintings/s1"):
        (tmp_path / f"{name}.png").write_bytes(name.encode())
    # It fails only once its style is found to be sound, so under a second id after a new draw.
    storage.replace(f"{keys['content']}/p3.png", b"junk")
    result = stylegrid.run(keys)
    assert (result.planned, result.made, result.failed) == (12 * copies, 11 * copies, copies)
    assert len(open_root(keys["output"]).failures()["id"].drop_null()) == copies


def test_a_name_that_grows_too_long_fails_alone(place):
    keys, name = quick_job(place, 1, layout="mirror", format="webp"), "n" * 251 + ".png"
    if storage.is_remote(place):
        name = "/".join(["n" * 240] * 3) + f"/{name[9:]}"
        keys["output"] += "/" + "o" * 100
    storage.replace(f"{keys['content']}/{name}", file_of(photo(1)))
    result = stylegrid.run(keys)
    assert (result.made, list(result.causes)) == (1, [f"{keys['content']}/{name}"])


def test_odd_files_among_the_inputs_and_in_the_root_stop_nothing(tmp_path):
    keys = quick_job(tmp_path)
    stylegrid.run(keys)
    os.symlink("loop.png", tmp_path / "photos/loop.png")
    (tmp_path / "photos/README").write_text("notes")
    (tmp_path / "photos/p9.mpo").write_bytes(file_of(photo(2), "JPEG"))
    (tmp_path / "out/images" / os.fsdecode(b"caf\xe9")).write_text("stray")
    next((tmp_path / "out/digests").iterdir()).write_bytes(b"damaged")
    result = command("run", spec_file(tmp_path, keys))
    assert "1 made, 2 already done, 1 failed" in result.output
    assert "1 without a suffix" in result.output and "loop.png" in result.output
    assert "stray: 1 file" in command("verify", keys["output"], "--repair").output


def test_a_damaged_manifest_page_is_mended_as_its_message_says(tmp_path):
    keys, page = quick_job(tmp_path), tmp_path / "out/manifest/00000001.parquet"
    stylegrid.run(keys)
    page.write_bytes(b"damaged")
    with pytest.raises(Refused, match=f"{page} is damaged.*Move it away and run"):
        stylegrid.run(keys)
    page.unlink()
    stylegrid.run(keys)
    assert_whole(keys["output"], 2)


def test_the_same_bytes_under_another_etag_are_the_same_input(bucket):
    keys, filesystem = quick_job(bucket, layout="mirror"), storage.store_of(bucket).filesystem
    stylegrid.run(keys)
    uri = f"{keys['content']}/p0.png"
    place, before = {"Bucket": "tests", "Key": uri.removeprefix("s3://tests/")}, storage.find(uri)
    place["UploadId"] = filesystem.call_s3("create_multipart_upload", **place)["UploadId"]
    part = filesystem.call_s3("upload_part", PartNumber=1, Body=storage.read(uri), **place)
    parts = {"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
    filesystem.call_s3("complete_multipart_upload", MultipartUpload=parts, **place)
    assert storage.find(uri).stamp != before.stamp
    assert stylegrid.run(keys).already_done == 2
    assert command("verify", keys["output"]).exit_code == 0


def test_full_is_refused_of_a_distilled_model(tmp_path):
    distilled = editions.shipped(draft=True, edition=editions.ON_VGG)
    with pytest.raises(Refused, match="only drafts"):
        stylegrid.run(job(tmp_path, model=distilled))


def test_a_cropped_mask_needs_its_contents_proportions(tmp_path):
    output = job(tmp_path)["output"]
    Image.new("L", (20, 90), 255).save(tmp_path / "mask.png")
    pair = {"content": "photos/p0.png", "style": "paintings/s0.png", "mask": "mask.png"}
    keys = {"pairs": [pair], "size": 40, "crop": 32, "output": output}
    assert "other proportions" in command("run", spec_file(tmp_path, keys)).output


def test_a_pilot_estimates_and_writes_nothing_and_status_shows_each_run(tmp_path):
    spec = spec_file(tmp_path, quick_job(tmp_path, 3))
    assert re.search(r"of 3 pictures: [\d.e-]+ core-hours", command("plan", spec, "--time").output)
    assert not (tmp_path / "out").exists()
    command("run", spec)
    assert re.search(
        r"3 made, 0 failed, in .* on .*plan", command("status", tmp_path / "out").output
    )


def test_contents_and_styles_are_read_from_archives_and_other_stores(tmp_path):
    keys = quick_job(tmp_path, layout="mirror")
    zipped = shutil.make_archive(tmp_path / "photos", "zip", keys["content"])
    tarred = shutil.make_archive(tmp_path / "paintings", "tar", keys["style"])
    assert stylegrid.run(keys | {"content": zipped, "style": tarred}).made == 2
    assert command("verify", keys["output"]).exit_code == 0
    fsspec.filesystem("memory").pipe("/inputs/p0.png", file_of(photo(0)))
    for source in (keys["content"], "memory://inputs"):
        assert stylegrid.run(keys | {"content": source, "limit": 1}).already_done == 1
