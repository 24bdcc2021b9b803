"""How far one picture is from its styles, as the narrow VGG sees it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render.batch import Batch
from styleops import losses
from styleops.kernels.optimize import optimize_for_inference
from styleops.linalg import Components
from styleops.losses import Gaussian
from styleops.networks.vgg import Vgg
from styleops.painting.look import LOOK
from styleops.pixels import level_lightness, sample, sample_windows
from styleops.transforms import cwft

Samples = dict[str, Tensor]
Targets = dict[str, Gaussian]

# A large image's statistics come from a square of this many pieces a side, each this wide.
PIECES, PIECE = 5, 112


@cache
@torch.inference_mode(False)  # `best` takes gradients through it
def narrow_vgg(device: torch.device, dtype: torch.dtype) -> Vgg:
    return optimize_for_inference(networks.narrow_vgg(), device, dtype)


def pieces_of(uint8: Tensor) -> Tensor:
    """The pixels of a (1, H, W, 3) image, or of pieces from all over it if it is large."""
    if uint8[..., 0].numel() <= (PIECES * PIECE) ** 2 or min(uint8.shape[1:3]) < PIECE:
        return networks.to_pixels(uint8)
    pieces = sample_windows(uint8, PIECE, PIECES**2).unflatten(1, (PIECES, PIECES))
    return pieces.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


class Observer(NamedTuple):
    """With `in_grey` the VGG sees the levelled lightness, so only strokes and shapes count."""

    layers: Mapping[str, float]  # with their weights. "half" sees the picture at half its size.
    in_grey: bool
    dtype: torch.dtype

    def see(self, pixels: Tensor, visible: Tensor | None = None, shift: int = 0) -> Samples:
        """`shift` moves the grid of the VGG's pooling, which would otherwise show."""
        down, across, (height, width) = shift % 4, shift // 4 % 4, pixels.shape[2:]
        vgg = narrow_vgg(pixels.device, self.dtype)
        shown = (level_lightness(pixels) if self.in_grey else pixels).to(self.dtype)
        shown = shown.contiguous(memory_format=torch.channels_last)
        views = {
            "": F.pad(shown, (across, 0, down, 0), "reflect")[..., :height, :width],
            "half ": F.avg_pool2d(shown, 2),
        }
        maps = {"pixels": pixels}
        for prefix, view in views.items():
            if names := [name for name in vgg.layers if prefix + name in self.layers]:
                maps |= {
                    prefix + name: x.relu().float() for name, x in vgg.taps(view, names).items()
                }
        if visible is None:
            return {name: x.flatten(2) for name, x in maps.items()}
        return {name: sample(x, x[0, 0].numel(), visible) for name, x in maps.items()}

    def targets(self, paintings: Sequence[Samples], batch: Batch) -> Targets:
        """At each layer, the mean and covariance that the transform would give."""
        targets, brush = {"pixels": Gaussian(batch.palette())}, batch.brush._replace(variation=None)
        even = brush._replace(strengths=brush.strengths._replace(beta=0 * brush.strengths.beta + 1))
        for name in self.layers.keys() - targets.keys():
            own = brush if name in LOOK.best.band_layers else even
            styles = [Components.of(samples[name]) for samples in paintings]
            root = own.strength[0] * sum(own.colouring(x, n) for n, x in enumerate(styles))
            mean = torch.stack([style.mean for style in styles], 1) * own.strengths.mix[..., :1]
            targets[name] = Gaussian.of_moments(mean.sum(1), root @ root.mT)
        return targets

    def scales(self, photo: Samples, targets: Targets) -> dict[str, Tensor]:
        """So that each layer's distance counts as a share of the photo's."""
        total = sum(self.layers.values())
        return {
            name: weight / total / (losses.wasserstein(Gaussian(photo[name]), targets[name]) + 1e-3)
            for name, weight in self.layers.items()
        }


def style_distance(seen: Samples, targets: Targets, scales: Mapping[str, Tensor]) -> Tensor:
    each = (
        x * losses.wasserstein(Gaussian(seen[name]), targets[name]) for name, x in scales.items()
    )
    return torch.stack(list(each)).sum()


def transport(own: Gaussian, target: Gaussian) -> Tensor:
    """The (1, C, C) matrix of the papers' transform."""
    return target.root @ cwft.root_and_inverse(own.covariance, LOOK.best.ridge)[1]
