"""Speed against the fastest published model for arbitrary styles: Magenta's mobile release."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
import torch
from PIL import Image
from torch import nn

from stylegrid.choices import MethodName
from stylegrid.io.textures import texture
from stylegrid.render.devices import has_bfloat16
from stylegrid.stylizer import Stylizer
from styleops.networks.layers import Residual

SIZES = ((224, 224), (500, 375), (512, 512), (640, 427), (1024, 768))
ROUNDS = 9


class Peer:
    """A network of that model's shape (Ghiasi et al., 2017). Its weights are random."""

    def __init__(self) -> None:
        def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
            return nn.Conv2d(inputs, outputs, size, stride, size // 2)

        def normed(inputs: int, outputs: int, size: int = 3) -> list[nn.Module]:
            return [conv(inputs, outputs, size), nn.GroupNorm(outputs, outputs)]

        relu, up = nn.ReLU(inplace=True), nn.Upsample(scale_factor=2)
        down = [conv(3, 8, 9), relu, conv(8, 16, stride=2), relu, conv(16, 32, stride=2), relu]
        middle = [Residual(*normed(32, 32), relu, *normed(32, 32)) for _ in range(5)]
        back = [up, *normed(32, 16), relu, up, *normed(16, 8), relu, *normed(8, 3, 9), nn.Sigmoid()]
        self.dtype = torch.bfloat16 if has_bfloat16(torch.device("cpu")) else torch.float32
        network = nn.Sequential(*down, *middle, *back)
        self.network = network.to(self.dtype).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> Image.Image:
        pixels = torch.from_numpy(np.array(image)).div(255)[None].permute(0, 3, 1, 2)
        picture = self.network(pixels.to(self.dtype)).float()
        return Image.fromarray(picture.mul(255).byte()[0].permute(1, 2, 0).numpy())


def in_turns(*calls: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """Each call's median seconds of processor time. Taking turns cancels a machine's drift."""

    def timed(call: Callable[[], object]) -> float:
        started = time.process_time()
        call()
        return time.process_time() - started

    times = [[timed(call) for call in calls] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*times[1:], strict=True)]


def on_one_core(method: MethodName) -> Iterator[dict[str, str]]:
    torch.set_num_threads(1)
    peer, draft, full = (
        Peer(),
        *(Stylizer(method, quality=q, device="cpu") for q in ("draft", "full")),
    )
    for size in SIZES:
        photo, painting = (texture(512, seed).resize(size) for seed in (0, 1))
        yield {"size": "{} x {}".format(*size), **_ratios(peer, draft, full, photo, painting)}


def _ratios(
    peer: Peer, draft: Stylizer, full: Stylizer, photo: Image.Image, painting: Image.Image
) -> dict[str, str]:
    known, known_in_full = draft.style(painting), full.style(painting)
    calls = {
        "draft": lambda: draft.stylize(photo, known),
        "full": lambda: full.stylize(photo, known_in_full),
        "draft at 0": lambda: draft.stylize(photo, known, abstraction=0),
        "draft at 0, new style": lambda: draft.stylize(photo, painting, abstraction=0),
        "full at 0": lambda: full.stylize(photo, known_in_full, abstraction=0),
    }
    baseline, *ours = in_turns(lambda: peer(photo), *calls.values())
    ratios = {name: f"{baseline / time:.2f}x" for name, time in zip(calls, ours, strict=True)}
    return {"peer, ms": f"{1000 * baseline:.0f}", **ratios}


def seconds_a_picture(size: tuple[int, int], count: int) -> float:
    """The peer in a bare loop on one thread, with no files."""
    torch.set_num_threads(1)
    peer, photo = Peer(), texture(512, 0).resize(size)
    peer(photo)
    started = time.perf_counter()
    for _ in range(count):
        peer(photo)
    return (time.perf_counter() - started) / count
