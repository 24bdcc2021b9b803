"""The checkpoints and decoders that earlier releases stored still load."""

import gzip
import shutil

import pytest

from stylegrid import Stylizer
from stylegrid.config import load as specs
from stylegrid.models import files
from stylegrid.train.driver import train
from tests.helpers import (
    PAINTINGS,
    PHOTOS,
    distance,
    opened,
    parsed,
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


def test_a_checkpoint_of_0_4_0_resumes_to_the_decoder_that_it_gave(release, capsys):
    shutil.copytree(STORED / "0.4.0", release, dirs_exist_ok=True)
    after = files.read_model(train(specs.load(str(release / "train.yaml"))))
    assert "Resuming from step 2" in capsys.readouterr().out
    for name, weight in files.read_model(str(release / "decoder.safetensors")).weights.items():
        assert after.weights[name] == pytest.approx(weight, abs=1e-3)


def test_a_decoder_of_0_3_0_draws_what_it_drew():
    stylizer = Stylizer(model=STORED / "0.3.0/decoder.safetensors")
    picture = stylizer.stylize(PHOTOS[2], PAINTINGS[3], size=32, abstraction=0)
    assert distance(picture, opened(STORED / "0.3.0/decoder.png")) < ROUNDING


def test_a_checkpoint_resumes(tmp_path, capsys):
    # All but its decoder's biases are zeroed, so that the file is small.
    (packed,) = (STORED / "0.1.0").glob("step-*.gz")
    checkpoint = tmp_path / "checkpoints" / packed.stem
    checkpoint.parent.mkdir()
    checkpoint.write_bytes(gzip.decompress(packed.read_bytes()))
    before = files.unpack(str(checkpoint))[0]["weights.decoder.entry_bias"]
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
    after = files.read_model(train(parsed(keys))).weights["decoder.entry_bias"]
    assert "Resuming from step 2" in capsys.readouterr().out
    assert after == pytest.approx(before, abs=1e-3)
