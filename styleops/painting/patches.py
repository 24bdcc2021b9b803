"""A painting's patches, which carry the painter's marks, and their descriptors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.linalg import Components, concatenate, upload
from styleops.painting.look import LOOK, Search
from styleops.pixels import halve, sample_windows, spread_places
from styleops.products import convolve_without_tf32
from styleops.transforms import projection

MEANS = 3  # the first descriptors
QUANTILES = 64


@cache
@torch.inference_mode(False)
def basis(search: Search, device: torch.device) -> Tensor:
    """(D, 3, side, side) windowed cosines of lightness and two hues, for half a patch's side."""
    side = search.patch // 2
    middles = (torch.arange(side) + 0.5) * math.pi / side
    window = middles.sin().sqrt().outer(middles.sin().sqrt())
    axes = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)
    filters = [search.mean_weight * axis[:, None, None] * window / window.norm() for axis in axes]
    counts = (search.frequencies, LOOK.hue_frequencies, LOOK.hue_frequencies)
    for axis, count in zip(axes, counts, strict=True):
        for down, across in product(range(count), repeat=2):
            if 0 < down + across < count:
                wave = window * (down * middles).cos().outer((across * middles).cos())
                wave -= window * wave.sum() / window.sum()
                filters.append(axis[:, None, None] * wave / wave.norm())
    return torch.stack(filters).to(device)


def describe(half: Tensor, search: Search) -> Tensor:
    """(B, D, rows, columns), for patches that overlap by half and cover the picture twice over."""
    (height, width), step = half.shape[2:], search.patch // 4
    padded = F.pad(
        half - 0.5, (step, step + -width % step, step, step + -height % step), "replicate"
    )
    return convolve_without_tf32(padded, basis(search, half.device), None, (step, step))


def describe_sample(uint8: Tensor, search: Search, visible: Tensor | None = None) -> Tensor:
    """(B, D, N), for patches from all over (B, H, W, 3) bytes that may be a whole print."""
    patches = sample_windows(uint8, search.patch, LOOK.sampled, visible).contiguous() / 255
    return basis(search, uint8.device).flatten(1) @ (halve(patches) - 0.5).flatten(2).mT


@dataclass(frozen=True)
class Keys:
    """The descriptors of B paintings' patches, with what each method needs of them."""

    descriptors: Tensor  # (B, K, D)
    means: Tensor  # (B, K, 3), each patch's mean colour
    starts: Tensor  # (B, K), the place of each patch's first byte
    components: Components  # of the descriptors, without the means
    quantiles: Tensor  # (B, D - 3, QUANTILES)


class Patches(NamedTuple):
    """Those of B paintings and of their mirror images."""

    keys: Keys
    pixels: Tensor  # the bytes of all the paintings, end to end
    offsets: Tensor  # (B, 1), of each painting's first byte
    strides: Tensor  # (B, 1), the bytes in a row of each

    @classmethod
    def of(cls, painting: Tensor, search: Search, visible: Tensor | None = None) -> "Patches":
        """From (1, 3, H, W) pixels. Only patches within the mask `visible`, of any size, count."""
        short = [max(0, search.patch - n) for n in painting.shape[2:]]
        painting = F.pad(painting, (0, short[1], 0, short[0]), "replicate")
        painting = painting[..., : painting.shape[2] // 2 * 2, : painting.shape[3] // 2 * 2]
        both, side = torch.cat([painting, painting.flip(3)]), search.patch // 2
        windows = halve(both).unfold(2, side, 1).unfold(3, side, 1)
        clear = None
        if visible is not None:
            hidden = F.adaptive_max_pool2d((~visible)[None].float(), both.shape[2:])
            hidden = F.max_pool2d(torch.cat([hidden, hidden.flip(2)]), search.patch, 2)
            clear = hidden.flatten(0, 1) == 0
        rows, columns = windows.shape[2:4]
        places = spread_places((2 * rows, columns), search.keys, both.device, clear)
        mirrored, top, left = places // (rows * columns), places // columns % rows, places % columns
        chosen = windows[mirrored, :, top, left]
        descriptors = (chosen - 0.5).flatten(1) @ basis(search, both.device).flatten(1).T
        detail, (height, width) = descriptors.T[None, MEANS:], both.shape[2:]
        keys = Keys(
            descriptors[None],
            mean_colours(descriptors[None], search),
            3 * ((mirrored * height + 2 * top) * width + 2 * left)[None],
            Components.of(detail),
            projection.quantiles(projection.in_order(detail), QUANTILES),
        )
        uint8 = (255 * both).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).flatten()
        offsets, strides = upload(torch.tensor([[[0]], [[3 * width]]]), both.device)
        return cls(keys, uint8, offsets, strides)

    @classmethod
    def stack(cls, each: Sequence["Patches"]) -> "Patches":
        """One batch of single paintings. A painting that recurs is held once."""
        if len(each) == 1:
            return each[0]
        distinct = {id(one): one.pixels for one in each}
        places = dict(
            zip(distinct, accumulate(map(len, distinct.values()), initial=0), strict=False)
        )
        offsets = torch.tensor([[places[id(one)]] for one in each])
        return cls(
            concatenate([one.keys for one in each]),
            torch.cat(list(distinct.values())),
            upload(offsets, each[0].pixels.device),
            torch.cat([one.strides for one in each]),
        )

    def cut(self, found: Tensor, side: int) -> Tensor:
        """(B, N, side, 3 * side) bytes, from (B, N) indices of keys."""
        starts = self.keys.starts.gather(1, found) + self.offsets
        rows = starts[..., None] + (self.strides * torch.arange(side, device=found.device))[:, None]
        return (
            self.pixels.unfold(0, 3 * side, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)
        )


def mean_colours(descriptors: Tensor, search: Search) -> Tensor:
    """(B, N, 3), from (B, N, D). The means' filters are orthogonal colours times one window."""
    colours = basis(search, descriptors.device)[:MEANS].sum((2, 3))
    return descriptors[..., :MEANS] @ (colours / colours.square().sum(1, keepdim=True))
