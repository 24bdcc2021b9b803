"""The checkpoints and decoders that earlier releases stored still load."""

import gzip
import shutil

import pytest
import torch

from stylegrid import Refused, Stylizer
from stylegrid.config import load as specs
from stylegrid.models import files
from stylegrid.train.driver import train
from stylegrid.train.inputs import gather
from stylegrid.train.trainer import Trainer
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


def test_a_checkpoint_of_0_4_0_resumes(release, capsys):
    shutil.copytree(STORED / "0.4.0", release, dirs_exist_ok=True)
    after = files.read_model(train(specs.load(str(release / "train.yaml"))))
    assert "Resuming from step 2" in capsys.readouterr().out
    # Its last steps were in a cascade, and are now single passes.
    for name, weight in files.read_model(str(release / "decoder.safetensors")).weights.items():
        assert after.weights[name] == pytest.approx(weight, abs=2e-3)


def test_a_decoder_of_0_3_0_draws_what_it_drew():
    stylizer = Stylizer(model=STORED / "0.3.0/decoder.safetensors")
    picture = stylizer.stylize(PHOTOS[2], PAINTINGS[3], size=32, abstraction=0)
    assert distance(picture, opened(STORED / "0.3.0/decoder.png")) < ROUNDING


def tiny_run(folder, **keys):
    inputs = {"content": str(PHOTOS[0].parent), "style": str(PAINTINGS[0].parent)}
    sizes = {"steps": 4, "batch": 1, "size": 32, "crop": 32, "held_out": 0}
    return parsed({"kind": "train", "output": str(folder), **inputs, **sizes, **keys})


@pytest.fixture
def distilling(tmp_path):
    """A checkpoint of 0.1.0. All but its decoder's biases are zeroed, so that the file is small."""
    (packed,) = (STORED / "0.1.0").glob("step-*.gz")
    checkpoint = tmp_path / "run/checkpoints" / packed.stem
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_bytes(gzip.decompress(packed.read_bytes()))
    return checkpoint


def test_a_distilling_run_is_refused_with_the_ways_on(distilling):
    with pytest.raises(Refused, match=r"0\.5\.0.*start_from"):
        train(tiny_run(distilling.parent.parent))


RELEASED = [
    *(
        path
        for path in files.WEIGHTS.rglob("*.safetensors")
        if path.stem not in ("narrow-vgg", "subject", "finisher")
    ),
    *STORED.glob("*/decoder.safetensors"),
    *STORED.glob("*/trained/checkpoints/*"),
]


@pytest.mark.parametrize(
    "path", [*sorted(RELEASED), None], ids=lambda x: "/".join(x.parts[-2:]) if x else "0.1.0"
)
def test_every_released_model_and_checkpoint_can_be_started_from(tmp_path, distilling, path):
    stored, notes = files.unpack(str(path or distilling))
    method = (notes.get("methods") or notes["recipe"]["method"])[0]
    inputs = gather(tiny_run(tmp_path / "new", start_from=str(path or distilling), method=method))
    weights = Trainer(inputs, torch.device("cpu")).model.state_dict()
    assert weights.keys()
    for name, weight in weights.items():
        assert (weight.numpy() == stored.get(name, stored.get(f"weights.{name}"))).all()
