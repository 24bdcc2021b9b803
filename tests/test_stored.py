"""What earlier releases stored still opens. `stored/` holds files that each of them wrote."""

import gzip
import shutil

import pytest

from stylegrid import read_manifest
from stylegrid.models import files as models
from stylegrid.train.driver import train
from tests.helpers import PAINTINGS, PHOTOS, assert_whole, command, parsed
from tests.servers import REPOSITORY

RELEASES = sorted((REPOSITORY / "tests/stored").glob("0.1.0"))
pytestmark = pytest.mark.parametrize("stored", RELEASES, ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    monkeypatch.setattr("stylegrid.cluster.is_given", lambda: False)


def test_a_root_keeps_its_pictures_and_takes_more(stored, tmp_path):
    root = shutil.copytree(stored / "root", tmp_path / "root")
    assert read_manifest(root)["alpha"].to_pylist() == [0.5, 1]
    result = command(
        *("run", "--content", PHOTOS[1], "--style", PAINTINGS[3], "--output", root),
        *("--size", 32, "--set", "style_size=64", "--set", "grid.alpha=[0.2,0.5,1]"),
    )
    assert "1 made, 2 already done" in result.output
    assert_whole(root, 3)


def test_a_checkpoint_resumes(stored, tmp_path, capsys):
    # All but its decoder's biases are zeroed, so that the file is small.
    (packed,) = stored.glob("step-*.gz")
    checkpoint = tmp_path / "checkpoints" / packed.stem
    checkpoint.parent.mkdir()
    checkpoint.write_bytes(gzip.decompress(packed.read_bytes()))
    before = models.unpack(str(checkpoint))[0]["weights.decoder.entry_bias"]
    keys = {
        "kind": "train",
        "content": str(PHOTOS[0].parent),
        "style": str(PAINTINGS[0].parent),
        "steps": 4,
        "batch": 1,
        "size": 32,
        "crop": 32,
        "held_out": 0,
        "network": "draft",
        "start_from": "shipped",
        "teacher": "shipped",
        "output": str(tmp_path),
    }
    after = models.read_decoder(train(parsed(keys))).weights["decoder.entry_bias"]
    assert "Resuming from step 2" in capsys.readouterr().out
    assert after == pytest.approx(before, abs=1e-3)
