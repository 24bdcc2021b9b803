import collections
import shutil

import duckdb
import pytest
from PIL import Image, ImageFilter

import stylegrid
from stylegrid.choose import scores
from stylegrid.config import load as specs
from stylegrid.io.drawing import Cell, sheet
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.helpers import PHOTOS, command, file_of, job, opened, painting, quick_job, rows_of


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    keys = job(tmp_path_factory.mktemp("picks"), 2, 3, size=96, layout="mirror")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stylegrid.cluster.is_given", lambda: False)
        stylegrid.run(keys | {"grid": {"alpha": [0, 0.98, 0.99, 1]}})
    return keys["output"]


def picked(output, spec, *options):
    assert command("pick", output, "--spec", spec, *options).exit_code == 0
    ids = specs.load(str(spec)).ids
    return [row for row in rows_of(output) if row["id"] in ids]


def test_scores_join_the_manifest_and_follow_alpha(output):
    command("score", output)
    query = f"""
        select alpha, avg(style_reached), avg(subject_kept), count(*)
        from '{output}/manifest/*.parquet' join '{output}/scores/*.parquet' using (id)
        where alpha in (0, 1) group by alpha order by alpha"""
    (_, style_0, subject_0, count), (_, style_1, subject_1, _) = duckdb.sql(query).fetchall()
    assert count == 6 and style_0 < 0.1 < 0.3 < style_1 and subject_0 > 0.9 > subject_1 > 0.3


def test_picks_are_stylized_and_never_twins(output, tmp_path):
    rows = picked(output, tmp_path / "picks.yaml", "-n", 6)
    assert len({(row["content"], *row["styles"]) for row in rows}) == 6
    assert all(row["alpha"] > 0.9 for row in rows)
    assert opened(tmp_path / "picks.jpg").width > 1000
    # Six pairs, and the two photos themselves.
    assert len(picked(output, tmp_path / "picks.yaml", "-n", 20)) == 8
    each = picked(output, tmp_path / "picks.yaml", "-n", 2, "--per-content")
    assert list(collections.Counter(row["content"] for row in each).values()) == [2, 2]


def test_pick_overwrites_no_spec_that_was_edited(output, tmp_path):
    spec = tmp_path / "picks.yaml"
    picked(output, spec)
    spec.write_text(edited := spec.read_text().replace("best", "full"))
    assert command("pick", output, "--spec", spec).exit_code == 2
    assert spec.read_text() == edited


def test_scoring_resumes_on_a_cluster_and_lists_ruined_subjects(tmp_path, monkeypatch, on_ray):
    keys = quick_job(tmp_path, 3, layout="mirror", grid={"alpha": 0.2})
    with monkeypatch.context() as patch:
        patch.setattr("stylegrid.cluster.is_given", lambda: False)
        stylegrid.run(keys | {"limit": 1})
        assert scores.score_root(open_root(keys["output"])) == 1
        stylegrid.run(keys)
    storage.replace(f"{keys['output']}/images/p2.png", file_of(painting(1, (64, 48))))
    monkeypatch.setattr(scores, "MOST_SCORED_HERE", 0)
    result = command("score", keys["output"], "--ruined")
    assert "2 pictures scored" in result.stderr
    assert result.stdout.split() == [f"{keys['output']}/images/p2.png"]


def test_a_picture_that_lacks_only_its_face_is_ruined(tmp_path):
    keys = job(tmp_path, content=str(PHOTOS[0]), size=256, format="png", quality="draft")
    stylegrid.run(keys | {"grid": {"variant": [0, 1]}})
    spoilt = max(rows_of(keys["output"]), key=lambda row: row["variant"])
    uri, face = f"{keys['output']}/{spoilt['path']}", (85, 35, 140, 92)
    picture = opened(uri)
    picture.paste(picture.crop(face).rotate(90).filter(ImageFilter.GaussianBlur(2)), face)
    storage.replace(uri, file_of(picture))
    shutil.rmtree(f"{keys['output']}/scores")
    assert command("score", keys["output"], "--ruined").stdout.split() == [uri]


def test_a_sheet_keeps_the_accents_of_its_captions():
    def drawn(caption):
        return sheet([], [[Cell(Image.new("RGB", (8, 8)), caption)]])

    assert drawn("Léger") == drawn("Le\u0301ger") != drawn("Leger")
    assert drawn("é") != drawn("ñ")
