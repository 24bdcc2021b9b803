import contextlib
import os
import sys
import tempfile
from types import SimpleNamespace

import psutil
import pytest
import safetensors.numpy
import torch

import stylegrid
from stylegrid import cluster
from stylegrid.errors import Refused
from stylegrid.models import editions, vgg
from stylegrid.models import files as models
from stylegrid.render.devices import Precision
from stylegrid_manifests import storage
from tests.helpers import (
    assert_whole,
    command,
    file_of,
    job,
    opened,
    painting,
    photo,
    quick_job,
    shell,
    spec_file,
)
from tests.servers import process, wait_for

# brush_left, subject_kept and VGG style_left of the shipped weights on the test's two pairs.
SHIPPED_SCORES = {
    "cwft": (0.628, 0.779, 0.508),
    "projection": (0.648, 0.783, 0.515),
    "adain": (0.652, 0.79, 0.518),
}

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


def test_a_small_job_needs_no_spec_or_ray_and_light_commands_need_no_torch(tmp_path):
    keys = job(tmp_path, 2)
    options = [part for key, value in keys.items() for part in (f"--{key}", value)]
    assert heavy_imports("plan", *options) == []
    assert not (tmp_path / "out").exists()
    assert heavy_imports("run", *options) == ["torch"]
    assert_whole(keys["output"], 2)
    for arguments in (("run", *options), ("status", keys["output"]), ("--help",)):
        assert heavy_imports(*arguments) == []


def test_pick_and_score_report_only_what_is_so(tmp_path):
    stylegrid.run(keys := quick_job(tmp_path, 1))
    picked = command("pick", keys["output"], "--spec", tmp_path / "print.yaml")
    assert "Picked 1 of 1 picture.\n" in picked.output
    assert "Nothing new to score" in command("score", keys["output"]).stderr


def test_a_job_submitted_to_a_head_reads_and_writes_s3_and_leaks_no_secret(head, bucket, tmp_path):
    keys = job(bucket, grid={"beta": {"upper": [0.5, 1]}}, workers=1)
    result = shell("ray", "job", "submit", spec_file(tmp_path, keys), env=head)
    assert result.returncode == 0, result.stdout
    rows = assert_whole(keys["output"], 4)
    stored = b"".join(storage.read(file.uri) for file in storage.walk(keys["output"]))
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "RAY_AUTH_TOKEN"):
        assert os.environ[name] not in stored.decode("latin-1") + result.stdout + repr(rows)


def test_an_uploaded_folder_works_but_is_refused_as_the_output(head, tmp_path):
    upload = tmp_path / "upload"
    job(upload)
    spec_file(upload, {"content": "photos", "style": "paintings", "output": "out", "workers": 1})
    submit = ("ray", "job", "submit", "--working-dir", ".", "--", "./job.yaml")
    refused = shell(*submit, env=head, cwd=upload)
    assert refused.returncode != 0 and "Ray's cache" in refused.stdout
    assert shell(*submit, "--output", tmp_path / "out", env=head, cwd=upload).returncode == 0
    assert_whole(tmp_path / "out", 2)


def test_a_machine_that_cannot_see_the_output_refuses_it(tmp_path):
    with pytest.raises(Refused, match="s3://"):
        cluster.require_shared(f"{tmp_path}/runs/written-elsewhere.json")


RUN_AS_A_LIBRARY = """
import os, pathlib, sys, tempfile
from PIL import Image
limit, environment = Image.MAX_IMAGE_PIXELS, dict(os.environ)
import stylegrid
assert "torch" not in sys.modules
stylegrid.run("job.yaml")
assert (Image.MAX_IMAGE_PIXELS, dict(os.environ)) == (limit, environment)
assert not list(pathlib.Path(tempfile.gettempdir()).iterdir())
assert not sys.modules["ray"].is_initialized()
"""


def test_the_private_cluster_stays_on_loopback_and_leaves_its_host_alone(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # Only the product's own settings are under test, but a guard against Ray's probes remains.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    kept = {k: v for k, v in os.environ.items() if not k.startswith("RAY_") or "USAGE" in k}
    keys, addresses = quick_job(tmp_path, 4, layout="mirror", workers=1), set()
    spec_file(tmp_path, keys)
    # A user's own modules, with names that our folders have.
    for name in ("pipeline", "manifests"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user module was run')")
    with (
        tempfile.TemporaryDirectory(prefix="", dir="/tmp") as scratch,
        process(
            [sys.executable, "-c", RUN_AS_A_LIBRARY],
            env={**kept, "HOME": str(home), "TMPDIR": scratch},
            cwd=tmp_path,
        ) as driver,
    ):

        def finished():
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(driver.pid).children(recursive=True):
                    for socket in child.net_connections("tcp"):
                        addresses.update(end.ip for end in (socket.laddr, socket.raddr) if end)
            return driver.poll() is not None

        wait_for(finished, pause=0.5)
    assert driver.returncode == 0
    assert_whole(keys["output"], 4)
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert [path.name for path in home.iterdir()] == ["ray_bootstrap_config.yaml"]


def test_a_ray_that_does_not_start_and_a_cut_download_are_plain_messages(tmp_path, monkeypatch):
    def fail(*arguments, **keys):
        raise Exception("timed out")

    for name in ("ray.init", "huggingface_hub.hf_hub_download"):
        monkeypatch.setattr(name, fail)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *names: None)
    spec = spec_file(tmp_path, job(tmp_path))
    assert "Ray did not start (timed out)" in command("run", spec, "--workers", 1).output
    assert "Could not download" in command("run", spec, "--set", "edition=1").output


def test_windows_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "sys", SimpleNamespace(platform="win32"))
    result = command("run", spec_file(tmp_path, job(tmp_path)))
    assert result.exit_code == 2 and "WSL" in result.output


def test_doctor_passes_a_sound_spec_and_names_what_is_wrong_with_another(place, tmp_path):
    keys = job(place)
    sound = command("doctor", spec_file(tmp_path, keys))
    assert sound.exit_code == 0 and "float32" in sound.output and "conditional" in sound.output
    assert not list(storage.uris(keys["output"]))
    wrong = command("doctor", spec_file(tmp_path, keys | {"style": f"{place}/absent"}))
    assert wrong.exit_code == 1 and "WRONG style" in wrong.output


def test_doctor_knows_that_paper_names_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("stylegrid.doctor._device_checks", list)
    keys = job(tmp_path)
    assert command("doctor", spec_file(tmp_path, keys | {"model": "paper"})).exit_code == 0
    wrong = command("doctor", spec_file(tmp_path, keys | {"model": "absent.safetensors"}))
    assert wrong.exit_code == 1 and "WRONG model" in wrong.output


def test_doctor_finds_a_precision_that_draws_wrongly(monkeypatch):
    halved = Precision(torch.float32, torch.bfloat16)
    monkeypatch.setattr(Precision, "fastest", lambda *_: halved)
    monkeypatch.setattr("stylegrid.doctor.LEAST_DECIBELS", 90)
    result = command("doctor")
    assert result.exit_code == 1 and "Set quality: exact" in result.output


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
    keys = vgg.layers("vgg16")
    weights = {
        keys[name[:7]] + name[7:]: array
        for name, array in models.read_encoder("vgg16", "relu3_3").items()
    }
    decoder, path = (
        models.read_model(editions.shipped(edition=editions.ON_VGG)),
        str(tmp_path / "vgg.safetensors"),
    )
    safetensors.numpy.save_file(weights, path)
    assert models.with_encoder(decoder, path).vgg.keys() == models.with_encoder(decoder).vgg.keys()
    safetensors.numpy.save_file({name: 2 * array for name, array in weights.items()}, path)
    with pytest.raises(Refused, match="other vgg16 weights"):
        models.with_encoder(decoder, path)


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    result = command("run", "--content", "[red]\x1b[2J.png", "--style", "b", "--output", tmp_path)
    assert result.exit_code == 2 and "\x1b" not in result.output


def test_components_draws_a_sheet_and_overwrites_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setattr("stylegrid.choose.components.SIZE", 64)
    job(tmp_path)
    pair = (tmp_path / "photos/p0.png", tmp_path / "paintings/s0.png")
    assert command("components", *pair, "--output", tmp_path / "sheet.png").exit_code == 0
    assert opened(tmp_path / "sheet.png").width > 5 * 300
    assert command("components", *pair, "--output", pair[0]).exit_code == 2


def test_eval_holds_the_shipped_model_to_its_scores(tmp_path):
    keys = job(tmp_path, 0, 0)
    for number in range(2):
        storage.replace(f"{keys['content']}/{number}.png", file_of(photo(number, (192, 160))))
    storage.replace(f"{keys['style']}/0.png", file_of(painting(3, (192, 160))))
    table = command(
        "eval", "shipped", "--content", keys["content"], "--style", keys["style"]
    ).output
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    scores = {row[2]: dict(zip(header, row, strict=True)) for row in rows}
    for method, expected in SHIPPED_SCORES.items():
        found = [
            float(scores[method][name]) for name in ("brush_left", "subject_kept", "VGG style_left")
        ]
        assert found == pytest.approx(expected, abs=0.02)


def test_the_flat_manifest_groups_in_pandas_and_its_export_opens_in_datasets(tmp_path):
    import datasets

    keys = quick_job(tmp_path, 1, 2, layout="mirror", grid={"beta": {"upper": [0.5, 1]}})
    stylegrid.run(keys)
    frame = stylegrid.read_manifest(keys["output"], flat=True).to_pandas()
    assert frame.groupby("beta_upper").size().to_dict() == {0.5: 2, 1: 2}
    assert frame.groupby("style").size().tolist() == [2, 2]
    file = tmp_path / "pictures.parquet"
    assert [command("export", keys["output"], file).exit_code for _ in range(2)] == [0, 2]
    opened = datasets.Dataset.from_parquet(str(file), cache_dir=str(tmp_path / "cache"))
    assert list(opened["id"]) == frame["id"].tolist()
