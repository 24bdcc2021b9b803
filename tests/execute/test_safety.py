"""Nothing that stylegrid did not write is deleted, and nothing wrong passes as whole."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

import stylegrid
from stylegrid import Refused
from stylegrid.execute import driver
from stylegrid.io import encoding
from stylegrid.io.images import Picture
from stylegrid_manifests import storage
from tests.helpers import assert_whole, command, file_of, opened, photo, quick_job, rows_of


def all_bytes(folder):
    return {storage.read(uri) for uri in storage.uris(str(folder))}


@pytest.mark.parametrize("layout", ["grid", "mirror"])
@pytest.mark.parametrize("keeps_recipe", [False, True])
def test_replace_deletes_no_file_that_the_user_has_changed(place, layout, keeps_recipe):
    keys = quick_job(place, 1, layout=layout)
    stylegrid.run(keys)
    uri = f"{keys['output']}/{rows_of(keys['output'])[0]['path']}"
    recipe = encoding.description_of(storage.read(uri)) if keeps_recipe else ""
    storage.replace(uri, mine := encoding.encode(Picture(photo(2)), "PNG", description=recipe))
    storage.replace(f"{keys['content']}/p0.png", file_of(photo(3)))
    stylegrid.run(keys, replace=True)
    assert mine in all_bytes(keys["output"])


def test_an_edited_sheet_is_neither_redrawn_nor_removed(tmp_path):
    keys = quick_job(tmp_path, 1, grid={"alpha": [0.5, 1]})
    stylegrid.run(keys)
    (sheet,) = (tmp_path / "out/sheets").iterdir()
    opened(sheet).save(sheet)
    edited = sheet.read_bytes()
    stylegrid.run(keys | {"grid": {"alpha": 0.2, "abstraction": 0}})
    storage.replace(f"{keys['content']}/p0.png", file_of(photo(3)))
    stylegrid.run(keys, replace=True)
    assert sheet.read_bytes() == edited


@pytest.mark.parametrize("link", ["images/elsewhere", "images"])
def test_repair_touches_nothing_beyond_a_link(tmp_path, link):
    keys, outside = quick_job(tmp_path), tmp_path / "outside"
    storage.replace(f"{outside}/thesis.txt", b"mine")
    (tmp_path / "out" / link).parent.mkdir(parents=True)
    os.symlink(outside, tmp_path / "out" / link)
    stylegrid.run(keys)
    assert command("verify", keys["output"], "--repair").exit_code == 0
    assert (outside / "thesis.txt").read_bytes() == b"mine"


def test_repair_keeps_a_row_that_it_cannot_restore_until_a_rerun_finds_its_inputs(tmp_path):
    keys = quick_job(tmp_path / "here", output=f"{tmp_path}/out")
    stylegrid.run(keys)
    row = rows_of(keys["output"])[0]
    shutil.move(tmp_path / "here", tmp_path / "there")
    (tmp_path / "out" / row["path"]).unlink()
    for _ in range(2):
        result = command("verify", keys["output"], "--repair")
        assert result.exit_code == 1 and "cannot be restored" in result.output
    assert len(rows_of(keys["output"])) == 2
    ids = [row["id"] for row in rows_of(keys["output"])]
    again = ("again", keys["output"], *ids, "--output", tmp_path / "again")
    assert command(*again).exit_code == 2
    assert stylegrid.run(quick_job(tmp_path / "there", output=keys["output"])).made == 1
    assert all("/there/" in row["content"] for row in assert_whole(keys["output"], 2))
    assert command(*again).exit_code == 0


def test_a_root_that_moved_with_its_inputs_is_repaired_and_rendered_again(tmp_path):
    stylegrid.run(quick_job(tmp_path / "here", size=40, crop=32))
    root = shutil.move(tmp_path / "here", tmp_path / "there") / "out"
    row = rows_of(root)[0]
    (root / row["path"]).unlink()
    assert command("verify", root, "--repair").exit_code == 0
    command("again", root, row["id"], "--size", "original", "--output", tmp_path / "print")
    assert rows_of(tmp_path / "print")[0]["width"] == round(48 * 32 / 40)


def test_verify_tells_an_unfinished_run_from_a_finished_one(tmp_path, monkeypatch):
    keys = quick_job(tmp_path, 3, layout="mirror")
    stylegrid.run(keys | {"include": "p0.*"})

    def stop(*arguments, **keywords):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver, "_render", stop)
        stylegrid.run(keys | {"include": "p1.*"})
    stylegrid.run(keys | {"include": "p2.*"})
    result = command("verify", keys["output"])
    assert result.exit_code == 1 and "has not finished" in result.output


def test_a_gallery_keeps_no_copy_of_a_photo_that_was_removed(tmp_path):
    keys = quick_job(tmp_path)
    assert "includes copies of the photos" in command("run", *flags(keys)).output
    before = set((tmp_path / "out/gallery/thumbnails").iterdir())
    (tmp_path / "photos/p0.png").unlink()
    command("run", *flags(keys))
    assert len(before - set((tmp_path / "out/gallery/thumbnails").iterdir())) == 1


def flags(keys):
    return [part for key in ("content", "style", "output") for part in (f"--{key}", keys[key])]


def label_map(mode):
    labels = np.zeros((48, 64), np.uint8)
    labels[10:30, 20:50], labels[35:] = 7, 12
    image = Image.fromarray(labels)
    if mode == "P":
        image.putpalette(bytes(range(256)) * 3)
    return image.convert(mode)


LABEL_MAPS = {
    "VOC": ("SegmentationClass/p0.png", "P"),
    "Cityscapes ids": ("gtFine/aachen/aachen_000000_gtFine_labelIds.png", "L"),
    "Cityscapes colours": ("gtFine/aachen/aachen_000000_gtFine_color.png", "RGBA"),
    "a twin in a folder with no telling name": ("b/p1.png", "RGB"),
    "16 bits": ("b/other.png", "I;16"),
}


@pytest.mark.parametrize("kind", LABEL_MAPS)
def test_a_mirror_paints_no_label_map_unasked(tmp_path, kind):
    keys, (name, mode) = quick_job(tmp_path, layout="mirror"), LABEL_MAPS[kind]
    storage.replace(f"{keys['content']}/{name}", data := file_of(label_map(mode)))
    with pytest.raises(Refused, match=f"{name} looks like a label map.*copy.*exclude"):
        stylegrid.run(keys)
    assert not (tmp_path / "out").exists()
    result = stylegrid.run(keys | {"copy": name.partition("/")[0]})
    assert (result.made, result.copied) == (2, 1)
    assert (tmp_path / "out/images" / name).read_bytes() == data
    asked = keys | {"paint_label_maps": True, "output": f"{tmp_path}/painted"}
    assert stylegrid.run(asked).made == 3


def test_a_logo_in_a_mirror_is_painted(tmp_path):
    keys = quick_job(tmp_path, layout="mirror")
    storage.replace(f"{keys['content']}/logo.png", file_of(label_map("RGB")))
    assert stylegrid.run(keys).made == 3


def test_copies_follow_their_sources_and_are_verified_and_repaired(place):
    keys = quick_job(place, layout="mirror", copy="*.json")
    source, copy = (
        f"{keys['content']}/notes/boxes.json",
        f"{keys['output']}/images/notes/boxes.json",
    )
    storage.replace(f"{keys['content']}/left.xml", b"left")
    for text in (b"first", b"second"):
        storage.replace(source, text)
        assert stylegrid.run(keys).passed_over == {"xml": 1}
        assert storage.read(copy) == text
    assert command("verify", keys["output"]).exit_code == 0
    storage.replace(copy, b"mine")
    assert stylegrid.run(keys | {"limit": 1}).uncopied == 0 and storage.read(copy) == b"mine"
    assert "altered: 1 file" in command("verify", keys["output"], "--repair").output
    assert storage.read(copy) == b"second" and b"mine" in all_bytes(keys["output"])
    with pytest.raises(Refused, match=r"boxes\.json .* would no longer fit"):
        stylegrid.run(keys | {"size": 32})


def test_each_tree_gets_the_copies_and_loses_those_whose_source_has_left(tmp_path):
    keys = quick_job(tmp_path, 1, 2, layout="mirror", copy="*.txt")
    for name in ("a", "b"):
        storage.replace(f"{keys['content']}/{name}.txt", b"label")
    stylegrid.run(keys)
    (tmp_path / "photos/a.txt").write_text("corrected")
    assert "outdated: 2 files" in command("verify", keys["output"]).output
    (tmp_path / "photos/b.txt").unlink()
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(keys)
    stylegrid.run(keys, replace=True)
    copies = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("out/images/**/*.txt")}
    assert copies == {"out/images/s0/a.txt", "out/images/s1/a.txt"}
    assert command("verify", keys["output"]).exit_code == 0
    storage.replace(f"{tmp_path}/more/a.txt", b"other")
    storage.replace(f"{tmp_path}/more/q.png", file_of(photo(1)))
    with pytest.raises(Refused, match="would both be saved"):
        stylegrid.run(keys | {"content": [keys["content"], f"{tmp_path}/more"]})


def test_a_mistyped_model_is_not_taken_for_the_roots_own(tmp_path):
    keys = quick_job(tmp_path)
    stylegrid.run(keys)
    with pytest.raises(Refused, match="is not a file"):
        stylegrid.run(keys | {"model": f"{tmp_path}/typo/tiny.safetensors"})
