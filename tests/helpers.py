import hashlib
import io
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from click.testing import CliRunner
from PIL import Image

from stylegrid.cli import main as cli
from stylegrid.config import load as specs
from stylegrid.models import editions, files
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.servers import REPOSITORY

PHOTOS = sorted((REPOSITORY / "jobs/samples/photos").iterdir())
PAINTINGS = sorted((REPOSITORY / "jobs/samples/paintings").iterdir())


def photo(number=0, size=(64, 48), paths=PHOTOS):
    """A different view of the samples for each number."""
    image = Image.open(paths[number % len(paths)]).convert("RGB")
    return image.resize(size, Image.Resampling.LANCZOS, (number // len(paths), 0, *image.size))


def painting(number=0, size=(64, 64)):
    return photo(number, size, PAINTINGS)


def file_of(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(uri):
    return Image.open(io.BytesIO(storage.read(str(uri))))


@cache
def tiny_model():
    """An untrained model of the shipped kind, for tests of what surrounds the rendering."""
    import torch

    from stylegrid.models import networks

    shipped = files.read_model(editions.shipped()).card
    torch.manual_seed(0)
    model = networks.StyleModel(shipped.model_copy(update={"width": 6, "channels": 8}))
    path = Path.home() / "tiny.safetensors"
    path.write_bytes(model.to_bytes())
    return str(path)


def quick_job(folder, contents=2, styles=1, **keys):
    """A `job` that renders in one pass of the tiny model."""
    grid = {"abstraction": 0, **keys.pop("grid", {})}
    return job(folder, contents, styles, **{"model": tiny_model(), "grid": grid, **keys})


def job(folder, contents=2, styles=1, **keys):
    """Writes small inputs, and gives the keys of a spec for them."""
    for number in range(contents):
        storage.replace(f"{folder}/photos/p{number}.png", file_of(photo(number)))
    for number in range(styles):
        storage.replace(f"{folder}/paintings/s{number}.png", file_of(painting(number)))
    return {
        "content": f"{folder}/photos",
        "style": f"{folder}/paintings",
        "output": f"{folder}/out",
        **keys,
    }


def parsed(keys):
    return specs.parse(keys, "/", "spec")


def spec_file(folder, keys, name="job.yaml"):
    path = folder / name
    path.write_text("#!/usr/bin/env -S stylegrid run\n" + yaml.safe_dump(keys))
    path.chmod(0o755)
    return path


def command(*arguments):
    """Runs `stylegrid` in this process."""
    return CliRunner().invoke(cli.main, list(map(str, arguments)), catch_exceptions=False)


def shell(*arguments, env=None, **options):
    environment = {**os.environ, **(env or {})}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(
        list(map(str, arguments)), env=environment, timeout=600, **output, **options
    )


def rows_of(output):
    return open_root(str(output)).manifest.read().to_pylist()


def assert_whole(output, count):
    """Exactly one row and one whole file for each of `count` pictures."""
    root, rows = open_root(str(output)), rows_of(output)
    assert len(rows) == len({row["id"] for row in rows}) == count, (
        len(rows),
        root.failures()["reason"][:3],
    )
    assert sorted(root.paths("images")) == sorted(row["path"] for row in rows)
    for row in rows:
        data = root.read(row["path"])
        assert hashlib.sha256(data).hexdigest() == row["sha256"]
        Image.open(io.BytesIO(data)).load()
    return rows


def distance(a, b):
    """The mean difference in levels."""
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def worst(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).max()


def shorten_best(monkeypatch, steps, side=None):
    """With a `side`, pictures are also painted and optimised at that size."""
    from stylegrid.render import batch, refining

    look = refining.LOOK
    look = look._replace(best=look.best._replace(steps=steps, side=side or look.best.side))
    for module in (batch, refining):
        monkeypatch.setattr(module, "LOOK", look._replace(working_side=side or look.working_side))
