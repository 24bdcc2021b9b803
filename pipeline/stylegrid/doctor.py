"""`stylegrid doctor`: whether this machine, its devices and a spec's stores can do the work."""

import contextlib
import importlib.util
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from stylegrid import cluster
from stylegrid.config.load import AnySpec
from stylegrid.config.stylize import Spec
from stylegrid.errors import BadInput, Refused
from stylegrid.io import readers
from stylegrid.io.locations import refusing
from stylegrid.io.sources import expand
from stylegrid.io.textures import psnr, texture
from stylegrid.models import files
from stylegrid.render import devices
from stylegrid.render.devices import Precision
from stylegrid.stylizer import Stylizer
from stylegrid_manifests import storage

# Its name, and a call that says what it found or raises.
Check = tuple[str, Callable[[], str]]

LEAST_DECIBELS = 40
SIDE = 96
REQUIREMENTS = (
    "CUDA needs an NVIDIA card of compute capability 7.5 or later, and driver 580 or later"
)


class Finding(NamedTuple):
    sound: bool
    text: str


def examine(spec: AnySpec | None) -> Iterator[Finding]:
    checks = [("system", _system), ("Ray", _ray), ("shipped weights", _weights), *_device_checks()]
    checks += _spec_checks(spec) if spec else ()
    for name, check in checks:
        try:
            yield Finding(True, f"{name}: {check()}")
        except (Refused, BadInput, OSError, RuntimeError, FloatingPointError) as error:
            yield Finding(False, f"{name}: {str(error).removeprefix(f'{name}: ')}")


def _system() -> str:
    cluster.require_supported_system()
    return f"{sys.platform}, Python {sys.version.split()[0]}, torch {torch.__version__}"


def _ray() -> str:
    if importlib.util.find_spec("ray"):
        return "installed"
    return "not installed, so only small jobs and the Python API work"


def _weights() -> str:
    for path in files.WEIGHTS.rglob("*.safetensors"):
        files.unpack(str(path))
    return "all can be read"


def _device_checks() -> Iterator[Check]:
    cards = (torch.device("cuda", index) for index in range(torch.cuda.device_count()))
    # One card of each kind.
    present = {devices.name_of(device): device for device in (torch.device("cpu"), *cards)}
    if len(present) == 1 and shutil.which("nvidia-smi"):
        yield "GPU", _unseen_gpu
    for name, device in present.items():
        precisions = (Precision.fastest(quality, device) for quality in ("exact", "full", "draft"))
        for precision in dict.fromkeys(precisions):
            label = f"{name}, {precision.encoder} encoder, {precision.decoder} decoder"
            yield label.replace("torch.", ""), partial(_render_check, device, precision)


def _unseen_gpu() -> str:
    problem = devices.gpu_problem(torch.device("cuda"))
    raise Refused(
        f"NVIDIA's driver is installed, but torch cannot use it ({problem}). {REQUIREMENTS}. "
        "To work on the CPU, set gpus_per_worker: 0."
    )


def _pictures(device: torch.device, precision: Precision) -> list[Image.Image]:
    stylizer = Stylizer(device=device)
    stylizer.renderer.load(precision)
    content, style = texture(SIDE, 0), texture(SIDE, 1)
    pictures = [p for _, p in stylizer.sweep(content, style, abstraction=0, alpha=[0, 1])]
    # The picture must have the style's colours, and at alpha 0 be the content itself.
    colours = [np.asarray(image).mean((0, 1)) for image in (pictures[1], style)]
    if pictures[0] != content or np.abs(colours[0] - colours[1]).max() > 255 / 16:
        raise Refused("it draws a wrong picture. Install torch and stylegrid again.")
    return pictures


def _render_check(device: torch.device, precision: Precision) -> str:
    try:
        picture = _pictures(device, precision)[1]
    except Refused as refusal:
        raise Refused(f"{refusal} {REQUIREMENTS}." if device.type == "cuda" else refusal) from None
    exact = _pictures(torch.device("cpu"), Precision(torch.float32, torch.float32))[1]
    # A draft also rounds its encoder, and promises only to be a fair preview.
    least = LEAST_DECIBELS - 10 * (precision.encoder != torch.float32)
    if (decibels := psnr(picture, exact)) < least:
        raise Refused(f"only {decibels:.0f} dB from float32 on the CPU. Set quality: exact.")
    return "equal to float32 on the CPU" if picture == exact else f"{decibels:.0f} dB from float32"


def _spec_checks(spec: AnySpec) -> Iterator[Check]:
    for key in ("content", "style", "root", "pairs", "encoder"):
        value = getattr(spec, key, None) or ()
        for uri in [value] if isinstance(value, str) else value:
            place = uri if isinstance(uri, str) else uri.content
            yield key, partial(_can_read, key, place)
    if isinstance(spec, Spec):
        yield "model", partial(_model_loads, spec)
    yield "output", partial(_can_write, spec.output)


def _can_read(key: str, uri: str) -> str:
    with refusing(key, uri):
        if not (first := readers.find(uri) or next(storage.walk(uri), None)):
            listing = expand(key, uri, open_shards=False)
            first = (listing.images or listing.shards)[0]
        if not readers.is_archive(first.uri):
            readers.read(first.uri)
    return f"{uri} can be read"


def _model_loads(spec: Spec) -> str:
    from stylegrid.plan import roots  # needs Arrow, which the CUDA check does without

    config, model = roots.as_begun(roots.open_root(spec.output), spec.config)
    files.with_encoder(model, config.encoder)
    return f"edition {config.edition}, digest {model.digest[:8]}"


def _can_write(output: str) -> str:
    from stylegrid_manifests.root import Root, unique_name

    cluster.refuse_upload_cache(output)
    probe = Root(f"{output}/.staging/{unique_name()}")
    with refusing("output", output), contextlib.ExitStack() as stack:
        if not storage.is_remote(output):
            stack.callback(shutil.rmtree, probe.uri, ignore_errors=True)
        probe.require_safe_writes()
        for path in probe.paths(".staging"):
            probe.remove(path)
    return f"{output} takes conditional writes, listings and deletions"
