import contextlib
import os
import sys

import psutil
import pytest
import safetensors.numpy
import torch

from stylegrid import cluster
from stylegrid.errors import Refused
from stylegrid.models import files as models
from stylegrid_manifests import storage
from tests.helpers import assert_whole, command, job, opened, shell, spec_file
from tests.servers import process, wait_for

REPORT_IMPORTS = """
import atexit, sys
atexit.register(lambda: print("imported:", *sorted({"ray", "torch"} & set(sys.modules))))
from stylegrid.cli.main import main
main()
"""


def heavy_imports(*arguments):
    result = shell(sys.executable, "-c", REPORT_IMPORTS, *arguments)
    assert result.returncode == 0, result.stdout
    return result.stdout.rpartition("imported:")[2].split()


def test_one_picture_needs_no_spec_or_ray_and_light_commands_need_no_torch(tmp_path):
    keys = job(tmp_path, 1)
    options = [part for key, value in keys.items() for part in (f"--{key}", value)]
    assert heavy_imports("plan", *options) == []
    assert not (tmp_path / "out").exists()
    assert heavy_imports("run", *options) == ["torch"]
    assert_whole(keys["output"], 1)
    for arguments in (("run", *options), ("status", keys["output"]), ("--help",)):
        assert heavy_imports(*arguments) == []


def test_a_job_submitted_to_a_head_reads_and_writes_s3_and_leaks_no_secret(head, bucket, tmp_path):
    keys = job(bucket, grid={"beta": {"upper": [0.5, 1]}})
    result = shell("ray", "job", "submit", spec_file(tmp_path, keys), env=head)
    assert result.returncode == 0, result.stdout
    rows = assert_whole(keys["output"], 4)
    stored = b"".join(storage.read(file.uri) for file in storage.walk(keys["output"]))
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "RAY_AUTH_TOKEN"):
        assert os.environ[name] not in stored.decode("latin-1") + result.stdout + repr(rows)


def test_an_uploaded_folder_works_but_is_refused_as_the_output(head, tmp_path):
    upload = tmp_path / "upload"
    job(upload)
    spec_file(upload, {"content": "photos", "style": "paintings", "output": "out"})
    submit = ("ray", "job", "submit", "--working-dir", ".", "--", "./job.yaml")
    refused = shell(*submit, env=head, cwd=upload)
    assert refused.returncode != 0 and "Ray's cache" in refused.stdout
    assert shell(*submit, "--output", tmp_path / "out", env=head, cwd=upload).returncode == 0
    assert_whole(tmp_path / "out", 2)


def test_a_machine_that_cannot_see_the_output_refuses_it(tmp_path):
    with pytest.raises(Refused, match="s3://"):
        cluster.require_shared(f"{tmp_path}/runs/written-elsewhere.json")


def test_the_embedded_cluster_stays_on_loopback_and_out_of_home(tmp_path):

    home = tmp_path / "home"
    home.mkdir()
    # Only the product's own settings are under test, but a guard against Ray's probes remains.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    kept = {k: v for k, v in os.environ.items() if not k.startswith("RAY_") or "USAGE" in k}
    keys, addresses = job(tmp_path, 4, grid={"alpha": [0.5, 1]}), set()
    with process(
        ["stylegrid", "run", spec_file(tmp_path, keys)], env={**kept, "HOME": str(home)}
    ) as driver:

        def finished():
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(driver.pid).children(recursive=True):
                    for socket in child.net_connections("tcp"):
                        addresses.update(end.ip for end in (socket.laddr, socket.raddr) if end)
            return driver.poll() is not None

        wait_for(finished)
    assert driver.returncode == 0
    assert_whole(keys["output"], 8)
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert [path.name for path in home.iterdir()] == ["ray_bootstrap_config.yaml"]


@pytest.mark.parametrize("key", ["content", "output"])
@pytest.mark.parametrize(
    ("environment", "name", "message"),
    [
        ({}, "absent", "the bucket absent does not exist"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "tests", "was refused"),
    ],
)
def test_a_missing_bucket_or_refused_credentials_exit_2(
    bucket, tmp_path, key, environment, name, message
):
    result = shell(
        "stylegrid",
        "run",
        spec_file(tmp_path, job(tmp_path) | {key: f"s3://{name}/a"}),
        env=environment,
    )
    assert result.returncode == 2
    assert result.stdout.startswith(f"{key}: ") and message in result.stdout
    assert len(result.stdout.splitlines()) == 1


def test_a_pickle_is_never_loaded(tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / "weights.pth")
    for key in ("model", "encoder"):
        result = command("run", spec_file(tmp_path, job(tmp_path) | {key: "weights.pth"}))
        assert result.exit_code == 2 and "never loaded" in result.output


def test_the_encoder_may_come_from_a_file_but_must_be_the_right_one(tmp_path):
    keys = models.vgg_layers("vgg16")
    weights = {
        keys[name[:7]] + name[7:]: array
        for name, array in models.read_encoder("vgg16", "relu3_3").items()
    }
    decoder, path = models.read_decoder(models.shipped("cwft")), str(tmp_path / "vgg.safetensors")
    safetensors.numpy.save_file(weights, path)
    assert (
        models.with_encoder(decoder, path).encoder.keys()
        == models.with_encoder(decoder).encoder.keys()
    )
    safetensors.numpy.save_file({name: 2 * array for name, array in weights.items()}, path)
    with pytest.raises(Refused, match="other vgg16 weights"):
        models.with_encoder(decoder, path)


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    result = command("run", "--content", "[red]\x1b[2J.png", "--style", "b", "--output", tmp_path)
    assert result.exit_code == 2 and "\x1b" not in result.output


def test_components_draws_a_sheet_and_overwrites_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setattr("stylegrid.report.components.SIZE", 64)
    job(tmp_path)
    pair = (tmp_path / "photos/p0.png", tmp_path / "paintings/s0.png")
    assert command("components", *pair, "--output", tmp_path / "sheet.png").exit_code == 0
    assert opened(tmp_path / "sheet.png").width > 5 * 300
    assert command("components", *pair, "--output", pair[0]).exit_code == 2


def test_eval_scores_the_shipped_decoders(tmp_path):
    keys = job(tmp_path, 1, 1)
    table = command("eval", "--content", keys["content"], "--style", keys["style"]).output
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    scores = [dict(zip(header, row, strict=True)) for row in rows]
    assert [row["method"] for row in scores] == ["cwft", "projection", "adain"]
    assert all(
        0 < float(row[f"VGG {name}"]) < 0.9
        for row in scores
        for name in ("style_left", "content_kept")
    )
