"""What earlier releases stored still opens. `stored/` holds files that each of them wrote."""

import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

import stylegrid
from stylegrid import read_manifest
from stylegrid.models import editions, files
from stylegrid_manifests.schema import MANIFEST
from tests.helpers import (
    PAINTINGS,
    PHOTOS,
    assert_whole,
    command,
    distance,
    job,
    opened,
    rows_of,
    tiny_model,
)
from tests.servers import REPOSITORY

STORED = REPOSITORY / "tests/stored"
# Pictures differ by this much between processors, whose precisions differ.
ROUNDING = 1.5


@pytest.fixture
def release(tmp_path):
    """0.3.0's roots and specs, beside their inputs as they were then."""
    shutil.copytree(
        REPOSITORY / "jobs/samples", tmp_path / "samples", ignore=lambda *_: ["contrasting"]
    )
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
    assert "4 made, 0 already" in command("run", spec, "--set", "edition=latest").output
    assert "0 made, 4 already" in command("run", spec).output
    found = duckdb.sql(query.format(release / "grid/manifest/*.parquet")).fetchall()
    assert sorted(found) == [(0, 0, 4), (0, 2, 4), (editions.EDITIONS[3].axes["abstraction"], 0, 4)]


def test_a_root_goes_on_after_its_models_file_has_gone(tmp_path):
    model = shutil.copy(tiny_model(), tmp_path / "mine.safetensors")
    keys = job(tmp_path, model=str(model))
    stylegrid.run(keys | {"limit": 1})
    model.unlink()
    result = stylegrid.run(keys)
    assert (result.already_done, result.made) == (1, 1)
    row = rows_of(keys["output"])[0]
    (tmp_path / "out" / row["path"]).unlink()
    assert command("verify", keys["output"], "--repair").exit_code == 0
    command("again", keys["output"], row["id"], "--output", tmp_path / "again")
    assert [row["id"] for row in rows_of(tmp_path / "again")] == [row["id"]]
