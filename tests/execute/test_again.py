"""Prints that start from a stored picture, and one picture's look on other photos."""

import io
import json

import pytest
from PIL import ImageCms

import stylegrid
from stylegrid import Refused
from stylegrid.models import editions
from stylegrid.plan.pictures.spec_plan import SpecPlan
from tests.datasets import put
from tests.helpers import command, file_of, job, opened, parsed, photo, quick_job, rows_of


def again(folder, **keys):
    (row,) = rows_of(folder / "out")
    spec = {"kind": "again", "root": f"{folder}/out", "ids": row["id"], "output": f"{folder}/new"}
    stylegrid.run(spec | keys)
    return row, rows_of(folder / "new")


def test_a_print_records_its_start_and_is_verified_and_repaired_from_it(tmp_path):
    stylegrid.run(job(tmp_path, 1, size=32))
    draft, (row,) = again(tmp_path, size=48)
    start, picture = tmp_path / "out" / draft["path"], tmp_path / "new" / row["path"]
    assert (row["start_picture"], row["height"]) == (str(start), 48)
    before = picture.read_bytes()
    picture.unlink()
    assert command("verify", tmp_path / "new", "--repair").exit_code == 0
    assert picture.read_bytes() == before
    assert len({row["id"] for row in again(tmp_path, size=48, like_preview=False)[1]}) == 2
    start.write_bytes(file_of(photo(3)))
    assert "outdated: 1 file" in command("verify", tmp_path / "new").output


@pytest.mark.parametrize(
    ("width", "kind"), [("2.54 cm", "png"), ("1in", "jpeg"), ("25,4mm", "webp")]
)
def test_a_width_on_paper_gives_the_pixels_the_dpi_and_a_profile(tmp_path, width, kind):
    stylegrid.run(quick_job(tmp_path, 1, size=32))
    _, (row,) = again(tmp_path, width=width, dpi=80, format=kind)
    (tmp_path / "new" / row["path"]).unlink()
    assert command("verify", tmp_path / "new", "--repair").exit_code == 0
    picture = opened(tmp_path / "new" / row["path"])
    assert picture.size == (80, 60) and row["start_picture"] is None
    assert (picture.info.get("dpi") or [picture.getexif()[282]])[0] == pytest.approx(80, abs=0.1)
    assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(picture.info["icc_profile"]))


def test_a_series_has_the_pictures_style_and_settings(tmp_path):
    drawn = {"alpha": {"between": [0.2, 0.8]}, "variant": 4}
    stylegrid.run(quick_job(tmp_path, 1, 3, styles_per_image=1, size=32, grid=drawn))
    (tmp_path / "photos/p0.png").unlink()
    for number in (1, 2):
        put(tmp_path / f"shoot/{number}.jpg", file_of(photo(number), "JPEG"))
    chosen, rows = again(tmp_path, content=f"{tmp_path}/shoot")
    assert sorted(row["content_name"] for row in rows) == ["1.jpg", "2.jpg"]
    for row in rows:
        assert all(row[x] == chosen[x] for x in ("styles", "alpha", "variant", "beta", "height"))
        assert json.loads(row["look"]) == json.loads(chosen["look"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": "60"}, "like 60cm"),
        ({"width": "1,200mm"}, "like 60cm"),
        ({"width": "900in"}, "the limit is 12,000"),
        ({"width": "9in", "size": 9}, "remove one"),
        ({"all": True}, "or else set all"),
        ({"all": True, "ids": []}, "needs content and style"),
    ],
)
def test_refusals(tmp_path, keys, message):
    stylegrid.run(quick_job(tmp_path, 1, size=32))
    with pytest.raises(Refused, match=message):
        again(tmp_path, **keys)


def test_the_look_is_in_the_ids_of_all_but_single_passes(tmp_path, monkeypatch):
    keys, latest = (
        job(tmp_path, 1, grid={"abstraction": [0, 0.5]}),
        editions.EDITIONS[editions.LATEST],
    )

    def ids(**more):
        (task,) = SpecPlan(parsed(keys | more)).tasks(())
        return {output.id for output in task.outputs}

    full, best = ids(), ids(quality="best")
    monkeypatch.setitem(editions.EDITIONS, editions.LATEST, latest._replace(look="another"))
    assert len(full & ids()) == 1 and not best & ids(quality="best")


def test_a_model_without_a_collage_defaults_to_a_single_pass_and_refuses_more(tmp_path):
    keys = job(tmp_path, 1, model=editions.shipped(edition=2), size=32)
    with pytest.raises(Refused, match="takes no collage"):
        stylegrid.run(keys | {"grid": {"abstraction": {"between": [0, 1]}}})
    stylegrid.run(keys)
    assert rows_of(keys["output"])[0]["abstraction"] == 0
