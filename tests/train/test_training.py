import json
import os
import re
import signal
import subprocess
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
import yaml

from stylegrid import Stylizer
from stylegrid.errors import Stopped
from stylegrid.models import files as models
from stylegrid.models import networks
from stylegrid.render.devices import Precision, has_bfloat16
from stylegrid.train import checkpoints, loop
from stylegrid.train.inputs import gather
from stylegrid.train.objective import full_strength
from stylegrid.train.trainer import Trainer, batches_of
from stylegrid_manifests import storage
from styleops.painting.brush import Brush
from styleops.transforms.methods import WHOLE
from tests.helpers import command, distance, file_of, job, painting, parsed, photo, spec_file
from tests.servers import REPOSITORY, process

CPU = torch.device("cpu")
SHALLOW = {"style_layers": {"relu1_2": 1, "relu2_2": 1}, "content_layers": {"relu3_3": 1}}


def recipe(folder, **keys):
    tiny = {"kind": "train", "steps": 4, "batch": 2, "size": 32, "crop": 32, "held_out": 1}
    return job(folder, 6, 6, **{**tiny, "network": "draft", "loss": SHALLOW, **keys})


def weights_of(keys):
    return models.read_model(f"{keys['output']}/decoder.safetensors").weights


@pytest.mark.parametrize(
    "style", ["wasserstein", "mean_covariance", "mean_deviation", "gram", "reconstruction"]
)
def test_every_transform_trains_with_every_style_loss(tmp_path, style):
    keys = recipe(
        tmp_path,
        method=["cwft", "projection", "adain"],
        loss={**SHALLOW, "style": style, "kl_weight": 1},
    )
    trainer = Trainer(gather(parsed(keys)), CPU)
    for _ in range(3):
        before = trainer.model.decoder.entry.weight.clone()
        assert np.isfinite(trainer.advance()["total"])
        assert not before.equal(trainer.model.decoder.entry.weight)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"network": "standalone", "width": 12},
        {"optimiser": "adam", "skips": False, "learning_rate": 0.0005},
        {
            "method": "projection",
            "skips": "features",
            "loss": SHALLOW | {"normalised": True, "identity_weight": 4},
        },
        {"method": "projection"},
    ],
    ids=str,
)
def test_the_loss_falls(tmp_path, keys):
    keys = recipe(tmp_path, steps=30, schedule="constant", **{"learning_rate": 0.003} | keys)
    one_pair = {"content": f"{keys['content']}/p0.png", "style": f"{keys['style']}/s0.png"}
    trainer = Trainer(gather(parsed(keys | one_pair)), CPU)
    totals = [trainer.advance()["total"] for _ in range(30)]
    trainer.step = 0  # the same crops and uses again, since uses differ in their terms
    assert np.mean([trainer.advance()["total"] for _ in range(5)]) < 0.95 * np.mean(totals[:5])


def test_a_teacher_keeps_a_standalone_model_near_its_pictures(tmp_path):
    keys = recipe(tmp_path, steps=30, network="standalone", schedule="constant")
    keys |= {"start_from": "shipped", "teacher": "shipped", "learning_rate": 0.003}

    def final_distance(weight):
        trainer = Trainer(
            gather(parsed(keys | {"loss": SHALLOW | {"teacher_weight": weight}})), CPU
        )
        return sum([trainer.advance().get("teacher", 0) / weight for _ in range(30)][15:])

    assert 0 < final_distance(400) < 0.85 * final_distance(0.01)


def test_mixed_precision_follows_float32(tmp_path, monkeypatch):
    def first_loss(mixed):
        monkeypatch.setattr("stylegrid.train.trainer.has_bfloat16", lambda device: mixed)
        return Trainer(gather(parsed(recipe(tmp_path))), CPU).advance()["total"]

    single, mixed = first_loss(False), first_loss(True)
    assert mixed != single and mixed == pytest.approx(single, rel=0.05)


def test_a_reused_crop_meets_a_new_partner_each_time():
    steps = [batches_of(step, 4) for step in range(128)]
    assert len(set(steps)) == 128
    assert {content for content, _ in steps} == {style for _, style in steps} == set(range(32))


def test_zip_files_with_bad_members_train_and_are_counted(place, tmp_path):
    with zipfile.ZipFile(tmp_path / "coco.zip", "w") as archive:
        archive.writestr("train/grey.jpg", file_of(photo().convert("L"), "JPEG"))
        archive.writestr("train/cut.jpg", file_of(photo(1), "JPEG")[:700])
        archive.writestr("__MACOSX/train/._grey.jpg", b"junk")
        archive.writestr("train/notes.txt", b"junk")
    storage.replace(f"{place}/coco.zip", (tmp_path / "coco.zip").read_bytes())
    keys = recipe(place, held_out=2) | {"content": f"{place}/coco.zip"}
    loop.train(gather(parsed(keys)), CPU)
    skipped = json.loads(storage.read(f"{keys['output']}/skipped.json"))
    assert skipped == {f"{place}/coco.zip/train/cut.jpg": "the file is truncated"}
    written = " ".join(file.uri for file in storage.walk(keys["output"]))
    assert "tensorboard/events.out.tfevents" in written and "previews/step-000000004.png" in written


def test_fine_tuning_starts_from_the_shipped_decoder_and_a_changed_recipe_is_refused(
    tmp_path, stylizer
):
    keys = recipe(tmp_path, start_from="shipped", learning_rate=1e-5)
    del keys["network"]
    assert command("run", spec_file(tmp_path, keys)).exit_code == 0
    tuned = Stylizer(model=f"{keys['output']}/decoder.safetensors", style_size=96)
    assert (
        distance(
            tuned.stylize(photo(), painting()),
            stylizer.stylize(photo(), painting()),
        )
        < 2
    )
    assert command("run", tmp_path / "job.yaml").exit_code == 0
    assert (tmp_path / "out/previews/step-000000000.png").exists()
    refused = command("run", spec_file(tmp_path, keys | {"seed": 1}))
    assert refused.exit_code == 2 and "differs in seed" in refused.output
    storage.replace(f"{keys['content']}/new.png", file_of(photo(9)))
    assert "differs in content" in command("run", spec_file(tmp_path, keys)).output


def test_a_loss_that_is_not_finite_reaches_no_checkpoint(tmp_path):
    keys = recipe(tmp_path, learning_rate=1e30, checkpoint_every=1)
    with pytest.raises(Stopped, match="Lower learning_rate"):
        loop.train(gather(parsed(keys)), CPU)
    assert not list(storage.walk(f"{keys['output']}/checkpoints"))


def test_vgg19_trains_from_a_named_file(tmp_path):
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"])[:20]
    path = str(tmp_path / "vgg19.safetensors")
    safetensors.torch.save_file(
        {f"features.{name}": x for name, x in layers.state_dict().items()}, path
    )
    keys = recipe(tmp_path, vgg="vgg19", encoder=path, method="projection", steps=1)
    loop.train(gather(parsed(keys)), CPU)
    stylizer = Stylizer("projection", model=f"{keys['output']}/decoder.safetensors", encoder=path)
    assert "relu3_4" in stylizer.renderer.style_encoder.layers
    assert stylizer.stylize(photo(), painting()).size == photo().size


def test_two_workers_killed_and_resumed_end_where_one_undisturbed_worker_does(
    bucket, head, tmp_path
):
    keys = recipe(
        bucket,
        method="adain",
        layer="relu3_3",
        steps=24,
        batch=3,
        checkpoint_every=4,
        optimiser="adam",
        learning_rate=1e-4,
        workers=2,
    )
    start = ["stylegrid", "run", spec_file(tmp_path, keys)]
    options = {"env": os.environ | head, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    def read_until(driver, words):
        return next(line for line in driver.stdout if words in line)

    with process(start, **options) as driver:
        worker = re.search(r"pid=(\d+)", read_until(driver, "step 4/24"))[1]
        os.kill(int(worker), signal.SIGKILL)
        read_until(driver, "Resuming from step")
        read_until(driver, "held out")
    with process(start, **options) as driver:
        assert "Resuming from step" in driver.communicate()[0]
    assert driver.returncode == 0

    undisturbed = keys | {"output": f"{tmp_path}/alone"}
    inputs = gather(parsed(undisturbed))
    loop.train(inputs, CPU)
    initial = Trainer(inputs, CPU).model.decoder.entry.weight.detach().numpy()
    ours, theirs = (weights_of(run)["decoder.entry.weight"] for run in (keys, undisturbed))
    # Even one rounding error in the first weights grows to some percent over this many steps. In
    # bfloat16, each worker also rounds its part of every gradient, which alone gives 40%.
    drift, last_drift = (0.75, 0.06) if has_bfloat16(CPU) else (0.2, 0.02)
    assert distance(ours, theirs) < drift * distance(initial, theirs)

    # Over the last four it has no time to.
    before, after = (
        models.unpack(f"{keys['output']}/checkpoints/step-{step:09d}.safetensors")[0]
        for step in (20, 24)
    )
    alone = Trainer(inputs, CPU)
    alone.restore(networks.tensors(before), 20)
    for _ in range(4):
        alone.advance()
    name = "weights.decoder.entry.weight"
    moved = distance(before[name], after[name])
    assert distance(networks.arrays(alone.state())[name], after[name]) < last_drift * moved


def test_soap_resumes_exactly(tmp_path):
    inputs = gather(parsed(recipe(tmp_path, steps=8)))
    first, second = Trainer(inputs, CPU), Trainer(inputs, CPU)
    for _ in range(3):
        first.advance()
    checkpoints.save(
        str(tmp_path), checkpoints.Checkpoint(first.step, {}, networks.arrays(first.state()))
    )
    step, _, state = checkpoints.latest(str(tmp_path))
    second.restore(networks.tensors(state), step)
    for _ in range(3):
        assert second.advance() == pytest.approx(first.advance(), rel=1e-4)


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
@pytest.mark.parametrize("draft", [False, True])
def test_training_sees_the_picture_that_the_renderer_draws(tmp_path, method, draft):
    keys = recipe(tmp_path, network="standalone", start_from="shipped", method=method)
    objective = Trainer(gather(parsed(keys)), CPU).objective
    images = photo(0, (96, 96)), painting(0, (96, 96))
    content, style = (networks.to_pixels(networks.uint8_of([image])) for image in images)
    brush = Brush(method, WHOLE, full_strength(content), None, None, None)
    with torch.no_grad():
        (trained,) = networks.images_of(objective.draw(content, style, brush, draft)[0])
    stylizer = Stylizer(method, quality="draft" if draft else "exact", device="cpu")
    stylizer.renderer.load(Precision(torch.float32, torch.float32))
    # The renderer takes colour statistics from every fourth pixel.
    assert distance(trained, stylizer.stylize(*images, abstraction=0)) < 3


def test_a_standalone_model_trains_for_every_method_and_renders_drafts(tmp_path):
    methods = ["cwft", "projection", "adain"]
    keys = recipe(tmp_path, network="standalone", width=6, method=methods, steps=6, loss={})
    loop.train(gather(parsed(keys)), CPU)
    for method in methods:
        stylizer = Stylizer(method, quality="draft", model=f"{keys['output']}/decoder.safetensors")
        assert stylizer.stylize(photo(), painting()).size == photo().size


@pytest.mark.parametrize(
    ("keys", "network"),
    [({}, "standalone"), ({"skips": False}, "compact"), ({"start_from": "paper"}, "mirror")],
)
def test_a_spec_without_a_network_trains_the_shipped_kind_unless_it_needs_a_vgg(
    tmp_path, keys, network
):
    spec = recipe(tmp_path, **keys)
    del spec["network"]
    assert gather(parsed(spec)).recipe.network == network


@pytest.mark.parametrize(
    "path", sorted(REPOSITORY.glob("jobs/shipped/**/*.yaml")), ids=lambda x: x.stem
)
def test_each_shipped_recipe_takes_a_step(tmp_path, path):
    keys = (
        yaml.safe_load(path.read_text())
        | job(tmp_path, 2, 2)
        | {"batch": 1, "crop": 64, "held_out": 0}
    )
    keys.pop("start_from", None)
    keys |= {"teacher": "shipped"} if "teacher" in keys else {}
    assert np.isfinite(Trainer(gather(parsed(keys)), CPU).advance()["total"])
