"""Masks and draws for a whole data set, with the examples of the manual's page."""

import io
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

import stylegrid
from stylegrid import Refused
from stylegrid.io import images, readers
from stylegrid.io.loading import Loader, load_content
from stylegrid.plan.pictures.rows import inputs_of
from stylegrid.plan.pictures.spec_plan import SpecPlan
from stylegrid.worker.reader import loader_of
from tests.datasets import members_of, put, snapshot, tar_of
from tests.helpers import command, file_of, opened, painting, parsed, photo, rows_of, tiny_model
from tests.servers import REPOSITORY

PAGE = (REPOSITORY / "docs/datasets.md").read_text()
SPECS = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
EXAMPLES = {spec["output"]: spec for spec in SPECS if "output" in spec}
LABELS = np.zeros((48, 64), np.uint8)
LABELS[4:24, 8:40], LABELS[30:, :20], LABELS[30:, 40:] = 3, 7, 24


def label_map(values=LABELS, mode="L", kind="PNG"):
    image = Image.fromarray(values.astype(np.uint16 if mode == "I;16" else np.uint8))
    if mode == "P":
        image.putpalette([37 * value % 256 for value in range(768)])
    return file_of(image.convert(mode), kind)


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Gives the page's spec with that output, beside inputs for it."""
    monkeypatch.chdir(tmp_path)
    put("paintings/s.png", file_of(painting()))
    for number, name in enumerate(["cat/a", "cat/b", "dog/a", "dog/b"]):
        put(f"classes/{name}.png", file_of(photo(number)))
    for number, name in enumerate(["a", "sub/b"]):
        put(f"photos/{name}.png", file_of(photo(number)))
    put("labels/a.png", label_map(mode="P"))
    put("labels/sub/b.tif", label_map(mode="I;16", kind="TIFF"))
    put("cityscapes/leftImg8bit/train/ulm/ulm_01_leftImg8bit.png", file_of(photo()))
    put("cityscapes/gtFine/train/ulm/ulm_01_gtFine_labelIds.png", label_map())
    put("cityscapes/gtFine/train/ulm/ulm_01_gtFine_color.png", file_of(photo(1)))
    put("yolo/images/a.png", file_of(photo()))
    put("yolo/labels/a.txt", "0 0.5 0.5 0.25 0.25")
    put("yolo/data.yaml", "train: images")
    return lambda name, **keys: EXAMPLES[name] | {"model": tiny_model()} | keys


def assert_painted_only(output, wanted, count):
    rows = rows_of(output)
    assert len(rows) == count
    for row in rows:
        uris = (row["content"], f"{output}/{row['path']}")
        before, after = (np.asarray(Image.open(io.BytesIO(readers.read(uri)))) for uri in uris)
        changed = (before != after).any(2)
        assert not changed[~wanted].any() and changed[wanted].mean() > 0.9


def test_only_the_named_classes_are_stylized_and_others_can_make_the_same(example, tmp_path):
    stylegrid.run(example("objects"))
    assert_painted_only(tmp_path / "objects", np.isin(LABELS, [3, 7]), 2)
    before = snapshot("objects/images")
    shutil.rmtree("objects/images")
    (line,) = re.findall(r"^stylegrid (again .*)", PAGE, re.MULTILINE)
    assert command(*line.split()).exit_code == 0
    assert command("verify", "objects", "--repair").exit_code == 0
    assert snapshot("remade/images") == snapshot("objects/images") == before

    with pytest.raises(Refused, match="2 finished pictures"):
        stylegrid.run(example("objects", mask={"folder": "labels", "labels": 3}))
    put("labels/a.png", label_map(LABELS[::-1]))
    assert "outdated: 1 file" in command("verify", "objects").output


def test_a_pattern_finds_the_maps_of_cityscapes(example, tmp_path):
    stylegrid.run(example("backgrounds"))
    assert_painted_only(tmp_path / "backgrounds", LABELS != 24, 1)


def test_the_example_with_boxes_that_are_shares_is_resized(example):
    result = stylegrid.run(example("small"))
    assert (result.made, result.copied, opened(f"{result.output}/images/images/a.png").height) == (
        1,
        2,
        32,
    )


def test_a_missing_map_is_a_failure_that_names_its_path(example, tmp_path):
    (tmp_path / "labels/a.png").unlink()
    result = stylegrid.run(example("objects"))
    assert (result.made, result.causes) == (1, {f"{tmp_path}/labels/a.*": "the file is not there"})
    assert "labels/a.*" in command("status", "objects").output
    put("labels/a.bmp", label_map(kind="BMP"))
    assert stylegrid.run(example("objects")).made == 1
    assert command("verify", "objects").exit_code == 0


@pytest.mark.parametrize("kind", ["inside", "member", "column", "packed"])
def test_masks_among_the_contents_and_in_shards(example, tmp_path, kind):
    image, keys, mask = file_of(photo()), {"content": "set"}, {"folder": "set/maps"}
    if kind == "member":
        put("set/0.tar", tar_of({"0.png": image, "0.seg.png": label_map()}))
        mask = {"member": "seg.png"}
    elif kind == "column":
        (tmp_path / "set").mkdir()
        pq.write_table(pa.table({"image": [image], "seg": [label_map()]}), "set/0.parquet")
        mask = {"column": "seg"}
    else:
        put("set/a.png", image)
        put("set/maps/a.png", label_map())
        put("set/maps/unused.png", label_map())
        keys["shard_size"] = 2 if kind == "packed" else None
    stylegrid.run(keys := example("objects", mask=mask | {"labels": 3}, **keys))
    assert_painted_only(tmp_path / "objects", LABELS == 3, 1)
    if kind == "member":
        assert members_of("objects/images/0.tar")["0.seg.png"] == label_map()
    before = snapshot("objects/images")
    shutil.rmtree("objects/images")
    assert command("verify", "objects", "--repair").exit_code == 0
    assert snapshot("objects/images") == before
    with pytest.raises(Refused, match="--replace"):
        stylegrid.run(keys | {"mask": mask | {"labels": 7}})


def test_a_style_is_taken_from_its_mask_and_an_empty_one_is_passed_over(example, tmp_path):
    put("photos/c.png", file_of(photo(2)))
    put("labels/c.png", label_map(LABELS * 0))
    result = stylegrid.run(example("textures"))
    assert (result.made, result.failed) == (3, 0)
    for row in rows_of(tmp_path / "textures"):
        assert row["styles"][0] not in (row["content"], f"{tmp_path}/photos/c.png")
        style = loader_of(inputs_of(row).styles[0]).load(images.Resize(), 10**6).image
        assert (np.asarray(style)[..., 3] == 255 * (LABELS == 3)).all()
    assert stylegrid.run(example("textures")).already_done == 3


def mask_of(data):
    loaders = (
        Loader("x", lambda *limits, x=x: images.decode("x", x, *limits))
        for x in (file_of(photo()), data)
    )
    return np.asarray(load_content(*loaders, images.Resize())[1])


@pytest.mark.parametrize("mode", ["L", "P", "I;16", "RGB"])
def test_a_map_of_zeros_and_ones_is_a_mask_and_one_of_more_classes_is_not(mode):
    assert (mask_of(label_map(LABELS == 3, mode)) == 255 * (LABELS == 3)).all()
    with pytest.raises(stylegrid.BadInput, match="class numbers"):
        mask_of(label_map(mode=mode))


def test_a_palette_of_greys_is_an_ordinary_mask():
    image = Image.fromarray((LABELS == 3).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    assert (mask_of(file_of(image)) == 255 * (LABELS != 3)).all()


def test_the_manifest_has_both_classes_of_a_conflict(example, tmp_path):
    stylegrid.run(example("conflicts"))
    for _ in range(2):
        pairs = [
            (x["content_name"][:3], x["content_class"], x["style_class"])
            for x in rows_of(tmp_path / "conflicts")
        ]
        assert sorted(pairs) == [("cat", "cat", "dog")] * 2 + [("dog", "dog", "cat")] * 2
        (tmp_path / "conflicts/images/cat/a.png").unlink()
        assert command("verify", "conflicts", "--repair").exit_code == 0


@pytest.mark.parametrize(
    ("draw", "each", "partners"),
    [("any", 3, 3), ("any", 1, 3), ("same_class", 1, 1), ("other_class", 1, 2)],
)
def test_over_many_seeds_an_image_draws_all_that_it_may_and_never_itself(
    example, tmp_path, draw, each, partners
):
    met = set()
    for seed in range(20):
        keys = example("conflicts", draw=draw, styles_per_image=each, seed=seed)
        keys |= {key: f"{tmp_path}/{keys[key]}" for key in ("content", "style", "output")}
        pairs = [
            (x.inputs.content.name, x.inputs.styles[0].name)
            for x in SpecPlan(parsed(keys)).tasks(())
        ]
        assert len(set(pairs)) == 4 * each
        met.update(pairs)
    assert len(met) == 4 * partners and all(content != style for content, style in met)
    assert draw == "any" or {a[:3] == b[:3] for a, b in met} == {draw == "same_class"}


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("conflicts", {"draw": "same_class", "styles_per_image": 2}, "can draw only 1"),
        ("conflicts", {"draw": "same_class", "styles_per_image": 2, "shard_size": 2}, "only 1"),
        ("conflicts", {"draw": "any", "styles_per_image": 4}, "can draw only 3"),
        ("conflicts", {"style": "paintings"}, "s.png does not lie in a class folder"),
        ("conflicts", {"styles_per_image": None}, "draw: needs styles_per_image"),
        ("objects", {"mask": {"folder": "paintings"}}, r"would be .*paintings/a\.\*"),
        ("objects", {"mask": {"labels": 3}}, "one of folder, member and column"),
        ("objects", {"mask": "labels"}, "must hold keys"),
        ("objects", {"mask": {"folder": "labels", "pattern": {"mask": "x"}}}, r"exactly one \*"),
    ],
)
def test_refusals_come_before_any_work(example, tmp_path, name, keys, message):
    with pytest.raises(Refused, match=message):
        stylegrid.run(example(name, **keys))
    assert not (tmp_path / name).exists()
