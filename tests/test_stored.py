"""What earlier releases stored still opens. `stored/` holds files that each of them wrote."""

import io
import shutil

import duckdb
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from PIL import Image

import stylegrid
from stylegrid import read_manifest
from stylegrid.io import readers
from stylegrid.models import editions, files
from stylegrid.plan.pictures.again import plans_again
from stylegrid.worker.reader import load_start
from stylegrid_manifests.schema import MANIFEST
from tests.datasets import members_of, put, snapshot, tar_of
from tests.helpers import (
    PAINTINGS,
    PHOTOS,
    assert_whole,
    command,
    distance,
    job,
    opened,
    parsed,
    rows_of,
    tiny_model,
)
from tests.servers import REPOSITORY

STORED = REPOSITORY / "tests/stored"
# Pictures differ by this much between processors, whose precisions differ.
ROUNDING = 1.5


def copy_samples(folder):
    """As they were when the roots before 0.5.0 were made."""
    shutil.copytree(
        REPOSITORY / "jobs/samples", folder / "samples", ignore=lambda *_: ["contrasting"]
    )


@pytest.fixture
def release(tmp_path):
    """0.3.0's roots and specs, beside their inputs."""
    copy_samples(tmp_path)
    return shutil.copytree(STORED / "0.3.0", tmp_path, dirs_exist_ok=True)


def test_the_manifests_columns_keep_their_names_and_types():
    assert pq.read_schema(STORED / "0.3.0/grid/manifest/00000000.parquet").names == MANIFEST.names


def test_the_weights_of_an_edition_never_change():
    digests = [
        files.read_model(editions.shipped(method, draft, 1)).digest[:8]
        for method in ("cwft", "adain")
        for draft in (False, True)
    ]
    assert digests == ["69b32b19", "25095c30", "4da89f73", "90a83022"]
    assert files.read_model(editions.shipped(edition=2)).digest[:8] == "d8eff8d1"
    assert files.read_model(editions.shipped(edition=3)).digest[:8] == "d82e5887"


def test_a_root_of_0_1_0_keeps_its_pictures_and_takes_more(tmp_path):
    root = shutil.copytree(STORED / "0.1.0/root", tmp_path / "root")
    assert read_manifest(root)["alpha"].to_pylist() == [0.5, 1]
    result = command(
        *("run", "--content", PHOTOS[1], "--style", PAINTINGS[3], "--output", root),
        *("--size", 32, "--set", "style_size=64", "--set", "grid.alpha=[0.2,0.5,1]"),
    )
    assert "1 made, 2 already done" in result.output
    assert_whole(root, 3)


@pytest.mark.parametrize("name", ["grid", "mirror"])
def test_a_root_of_0_3_0_renders_nothing_twice_and_is_repaired_as_it_was(
    release, name, monkeypatch
):
    # The stored pictures were drawn in float32.
    monkeypatch.setattr("stylegrid.render.devices.has_bfloat16", lambda device: False)
    root, spec = release / name, release / f"{name}.yaml"
    first, second = (command("run", spec).output for _ in range(2))
    assert "0 made, 4 already done" in first
    assert "edition: latest" in first and "edition" not in second
    rows = rows_of(root)
    for row in rows:
        (root / row["path"]).unlink()
    assert command("verify", root, "--repair").exit_code == 0
    for row in assert_whole(root, 4):
        assert (
            distance(opened(root / row["path"]), opened(STORED / "0.3.0" / name / row["path"]))
            < ROUNDING
        )
    assert command("again", root, rows[0]["id"], "--output", release / "again").exit_code == 0
    (again,) = rows_of(release / "again")
    assert distance(opened(release / "again" / again["path"]), opened(root / rows[0]["path"])) < 3


def test_an_old_root_records_new_axes_and_gives_the_new_look_on_request(release):
    spec, query = (
        release / "grid.yaml",
        "select abstraction, variant, count(*) from '{}' group by all",
    )
    assert "4 made, 4 already" in command("run", spec, "--set", "grid.variant=[0,2]").output
    latest = ("--set", "edition=latest", "--set", "bands=null")
    assert "4 made, 0 already" in command("run", spec, *latest).output
    assert "0 made, 4 already" in command("run", spec).output
    found = duckdb.sql(query.format(release / "grid/manifest/*.parquet")).fetchall()
    default = editions.EDITIONS[editions.LATEST].axes["abstraction"]
    assert sorted(found) == [(0, 0, 4), (0, 2, 4), (default, 0, 4)]


ROOTS = {
    "0.3.0/grid": 4,
    "0.3.0/mirror": 4,
    "0.4.0/grid": 4,
    "0.5.0/grid": 2,
    "0.5.0/mirror": 4,
    "0.5.0/listed": 1,
    "0.5.0/shards": 3,
    "0.5.0/packed": 3,
    "0.5.0/abstract": 2,
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Gives a copy of a released root, beside its spec and its inputs."""
    monkeypatch.setattr("stylegrid.render.devices.has_bfloat16", lambda device: False)

    def copy(name):
        shutil.copytree(STORED / name.partition("/")[0], tmp_path, dirs_exist_ok=True)
        if not name.startswith("0.5.0"):
            copy_samples(tmp_path)
        return tmp_path / name.partition("/")[2]

    return copy


def pictures_in(root):
    return {
        row["id"]: Image.open(io.BytesIO(readers.read(f"{root}/{row['path']}")))
        for row in rows_of(root)
    }


def assert_same_pictures(before, after):
    assert before.keys() == after.keys()
    assert all(distance(before[id_], after[id_]) < ROUNDING for id_ in before)


@pytest.mark.parametrize("name", ROOTS)
def test_a_released_root_opens_whole_and_renders_nothing_twice(stored, name, tmp_path, monkeypatch):
    root, count = stored(name), ROOTS[name]
    monkeypatch.setattr("stylegrid.worker.batching.BatchRunner.render", None)
    before = snapshot(root / "images")
    assert command("status", root).output.startswith(f"{count} picture")
    assert "all whole" in command("verify", root).output
    assert command("export", root, tmp_path / "flat.parquet").exit_code == 0
    assert pq.read_metadata(tmp_path / "flat.parquet").num_rows == count
    assert command("gallery", root).exit_code == 0
    assert command("pick", root, "-n", 1, "--spec", tmp_path / "print.yaml").exit_code == 0
    for _ in range(2):  # the first brings the manifest to the current format
        assert f"0 made, {count} already done" in command("run", f"{root}.yaml").output
    assert "all whole" in command("verify", root).output
    assert snapshot(root / "images") == before


@pytest.mark.parametrize("way", ["resumed", "repaired", "made elsewhere"])
@pytest.mark.parametrize("name", ["mirror", "listed", "shards", "packed"])
def test_a_mirror_of_0_5_0_gets_the_same_pictures_and_labels(stored, name, way, tmp_path):
    root = stored(f"0.5.0/{name}")
    before, labels = pictures_in(root), labels_in(root)
    shutil.rmtree(root / "images")
    folders = ("--content", tmp_path / ("inputs" if name == "shards" else "classes"))
    folders += ("--style", tmp_path / ("classes" if name == "mirror" else "painting.jpg"))
    arguments = {
        "resumed": ("run", f"{root}.yaml"),
        "repaired": ("verify", root, "--repair"),
        "made elsewhere": ("again", root, "--all", *folders, "--output", tmp_path / "new"),
    }
    assert command(*arguments[way]).exit_code == 0
    root = tmp_path / "new" if way == "made elsewhere" else root
    assert_same_pictures(before, pictures_in(root))
    assert labels_in(root) == labels


@pytest.mark.parametrize("name", ["shards", "packed"])
def test_verify_tells_a_copied_input_of_0_5_0_from_a_corrected_one(stored, name, tmp_path):
    root = stored(f"0.5.0/{name}")
    # As if the inputs had been put back where they were, which gives them new stamps.
    for path in root.glob("runs/*.json"):
        path.write_text(path.read_text().replace("/tmp/release-0.5.0", str(tmp_path)))
    for path in root.glob("manifest/*.parquet"):
        table = pq.read_table(path)
        notes = {
            x: y.replace(b"/tmp/release-0.5.0", bytes(tmp_path))
            for x, y in table.schema.metadata.items()
        }
        moved = pc.replace_substring(table["content"], "/tmp/release-0.5.0", str(tmp_path))
        pq.write_table(table.set_column(2, "content", moved).replace_schema_metadata(notes), path)
    assert "all whole" in command("verify", root).output
    put(tmp_path / "classes/cat/a.txt", "corrected")
    put(tmp_path / "inputs/0.tar", tar_of(members_of(tmp_path / "inputs/0.tar") | {"0.cls": b"7"}))
    assert "outdated: 1 file" in command("verify", root).output


def labels_in(root):
    members = [x for path in sorted(root.glob("images/*.tar")) for x in members_of(path).items()]
    return [(name, data) for name, data in members if not name.endswith(".jpg")]


@pytest.mark.parametrize("name", ["0.4.0/grid", "0.5.0/grid"])
def test_a_single_pass_is_repaired_in_a_grid_of_an_earlier_look(stored, name):
    root = stored(name)
    before = pictures_in(root)
    for row in rows_of(root):
        if not row["abstraction"]:
            (root / row["path"]).unlink()
    assert command("verify", root, "--repair").exit_code == 0
    assert_same_pictures(before, pictures_in(root))


@pytest.mark.parametrize("name", ["0.4.0/grid", "0.5.0/grid", "0.5.0/abstract"])
def test_an_earlier_look_that_lacks_pictures_is_refused_before_any_work(stored, name):
    root = stored(name)
    shutil.rmtree(root / "images")
    put(root / "images/stray.txt", "mine")
    before = snapshot(root)
    for arguments in (
        ("run", f"{root}.yaml"),
        ("plan", f"{root}.yaml"),
        ("verify", root, "--repair"),
    ):
        result = command(*arguments)
        assert result.exit_code == 2
        assert "edition: latest" in result.output and "stylegrid 0.5.0" in result.output
    assert snapshot(root) == before
    assert command("run", f"{root}.yaml", "--set", "edition=latest", "--replace").exit_code == 0
    assert command("verify", root, "--repair").exit_code == 0
    assert command("verify", root).exit_code == 0


@pytest.mark.parametrize("name", ["0.3.0/grid", "0.4.0/grid", "0.5.0/grid", "0.5.0/abstract"])
def test_a_print_of_an_earlier_look_starts_from_the_stored_picture(stored, name, tmp_path):
    root = stored(name)
    row = max(rows_of(root), key=lambda row: row["abstraction"])
    keys = {"kind": "again", "root": str(root), "ids": row["id"], "output": f"{tmp_path}/print"}
    (plan,) = plans_again(parsed(keys | {"size": 64, "quality": "best"}))
    (task,) = plan.fixed
    assert plan.config.edition == editions.LATEST and plan.model.card.collage
    assert distance(load_start(task), pictures_in(root)[row["id"]].convert("RGB")) == 0


def test_a_series_in_an_earlier_look_needs_the_latest_edition(stored, tmp_path):
    root = stored("0.5.0/grid")
    row = max(rows_of(root), key=lambda row: row["abstraction"])
    series = (
        "again",
        root,
        row["id"],
        "--content",
        tmp_path / "classes/dog",
        "--output",
        tmp_path / "new",
    )
    assert "edition: latest" in command(*series).output
    assert "1 made" in command(*series, "--edition", "latest").output


def test_a_root_goes_on_after_its_models_file_has_gone(tmp_path):
    model = shutil.copy(tiny_model(), tmp_path / "mine.safetensors")
    keys = job(tmp_path, model=str(model), grid={"abstraction": 0})
    stylegrid.run(keys | {"limit": 1})
    model.unlink()
    result = stylegrid.run(keys)
    assert (result.already_done, result.made) == (1, 1)
    row = rows_of(keys["output"])[0]
    (tmp_path / "out" / row["path"]).unlink()
    assert command("verify", keys["output"], "--repair").exit_code == 0
    command("again", keys["output"], row["id"], "--output", tmp_path / "again")
    assert [row["id"] for row in rows_of(tmp_path / "again")] == [row["id"]]
