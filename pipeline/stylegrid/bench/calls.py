"""The time of each thing that users call, on a small input and on a large one."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from PIL import Image

from stylegrid import api
from stylegrid.augment import RandomStyle
from stylegrid.bench import workloads
from stylegrid.choose.gallery import write_gallery
from stylegrid.choose.scores import score_root
from stylegrid.config.train import Recipe
from stylegrid.execute.verify import verify
from stylegrid.io import encoding
from stylegrid.io.images import Picture
from stylegrid.io.textures import texture
from stylegrid.plan.roots import open_root
from stylegrid.render import devices
from stylegrid.stylizer import Stylizer
from stylegrid.train.inputs import gather
from stylegrid.train.trainer import Trainer

# Each gives the name of a call, its input, the call, and the number of pictures that it handles.
Case = tuple[str, str, Callable[[], object], int]
BATCH = 32
SIDES = (256, 1024)
PHONE = (4000, 3000)
ROOT_CONTENTS = (2, 25)
CROPS = (64, 192)
COLD_QUALITIES = ("draft", "full")


def measure_calls(folder: str) -> list[dict[str, str]]:
    rows = []
    for cases in (_in_memory(), _on_roots(folder), _training(folder)):
        for name, size, call, pictures in cases:
            started = time.perf_counter()
            call()
            each = (time.perf_counter() - started) / pictures
            rows.append({"call": name, "input": size, "ms a picture": f"{1000 * each:,.1f}"})
    return rows


def _warm(call: Callable[[], object]) -> Callable[[], object]:
    call()
    return call


def _in_memory() -> Iterator[Case]:
    draft, full, paintings = (
        Stylizer(quality="draft"),
        Stylizer(),
        [texture(512, n) for n in (1, 2)],
    )
    one, styles = draft.style(paintings[0]), [full.style(painting) for painting in paintings]
    augment = RandomStyle(draft, paintings, p=1)
    for side in (32, 224):
        pixels, size = torch.rand(BATCH, 3, side, side), f"{BATCH} of {side} px"
        yield "batch, draft", size, _warm(partial(draft.batch, pixels, one)), BATCH
        yield "RandomStyle, draft", size, _warm(partial(augment.forward, pixels)), BATCH
    for side in SIDES:
        photo, size, mask = texture(side, 0), f"{side} px", Image.linear_gradient("L")
        options: dict[str, dict[str, Any]] = {
            "stylize": {"style": styles[0]},
            "stylize, a blend": {"style": styles},
            "stylize, a mask and two styles": {
                "style": styles[0],
                "mask": mask,
                "outside": styles[1],
            },
        }
        for name, keys in options.items():
            yield name, size, _warm(partial(full.stylize, photo, **keys)), 1
        picture = Picture(full.stylize(photo, styles[0]))
        for kind in ("JPEG", "PNG", "WEBP"):
            yield f"encoding {kind}", size, _warm(partial(encoding.encode, picture, kind)), 1
    photo, size = texture(1024, 0).resize(PHONE), "{} x {}".format(*PHONE)
    yield "stylize", size, partial(full.stylize, photo, styles[0]), 1
    yield (
        "stylize, draft, abstraction 0",
        size,
        partial(draft.stylize, photo, one, abstraction=0),
        1,
    )


def _on_roots(folder: str) -> Iterator[Case]:
    style = workloads.write_textures(f"{folder}/style", 1, 256, 1)
    for contents in ROOT_CONTENTS:
        content = workloads.write_textures(f"{folder}/{contents}/content", contents, 256, 0)
        root, count = open_root(f"{folder}/{contents}/out"), 4 * contents
        keys = {"content": content, "style": style, "output": root.uri, "quality": "draft"}
        # A mirror, because a grid would get its scores and its gallery in the same call.
        spec = keys | {"layout": "mirror", "grid": {"variant": [1, 2, 3, 4]}}
        size = f"{count} of 256 px"
        yield "run, draft", size, partial(api.run, spec), count
        yield "score", size, partial(score_root, root), count
        yield "gallery", size, partial(write_gallery, root), count
        yield "verify", size, partial(verify, root), count
        packed = spec | {"shard_size": 10, "output": f"{root.uri}-packed"}
        yield "run, files to shards", size, partial(api.run, packed), count
        shards = {
            "content": f"{root.uri}-packed/images",
            "output": f"{root.uri}-shards",
            "grid": {},
        }
        yield "run, shards to shards", size, partial(api.run, spec | shards), count
        ids = root.manifest.read(["id"])["id"].to_pylist()
        again = {"kind": "again", "root": root.uri, "ids": ids, "output": f"{root.uri}-again"}
        yield "again, with its gallery", size, partial(api.run, again), count
    for quality in COLD_QUALITIES:
        photo = f"{workloads.write_textures(f'{folder}/cold', 1, 512, 0)}/0.jpg"
        command = [sys.executable, "-m", "stylegrid", "run", "--content", photo, "--style", style]
        command += ["--quality", quality, "--output", f"{folder}/cold-{quality}"]
        cold = partial(subprocess.run, command, check=True, capture_output=True)
        yield f"a cold command, {quality}", "512 px", cold, 1


def _training(folder: str) -> Iterator[Case]:
    images = workloads.write_textures(f"{folder}/training", 8, 256, 0)
    for crop in CROPS:
        keys = {"kind": "train", "content": images, "style": images, "output": f"{folder}/model"}
        recipe = Recipe.model_validate(keys | {"network": "standalone", "steps": 9, "crop": crop})
        trainer = Trainer(gather(recipe), devices.chosen(None))
        yield "a training step", f"4 crops of {crop} px", _warm(trainer.advance), recipe.batch
