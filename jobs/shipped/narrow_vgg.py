"""Fits narrow-vgg.safetensors: python jobs/shipped/narrow_vgg.py PHOTOS PAINTINGS OUTPUT

Layer by layer, the student keeps the channels that best explain the rest, and refits its
convolution by ridge regression, so each layer also makes up for the errors of those before it.
"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models import files, networks, vgg
from stylegrid.train.data import Crops
from styleops.networks.vgg import Vgg, starts_block
from styleops.pixels import normalised

WIDTHS = (32, 32, 64, 64, 96, 96, 96, 192, 192)
CROPS_PER_FOLDER, POSITIONS_PER_CROP, RIDGE = 96, 1024, 1e-4


def telling_channels(covariance: Tensor, count: int) -> Tensor:
    """Greedily, the channels from which a linear map best predicts all channels."""
    unexplained = covariance.double()
    chosen: list[int] = []
    floor = 1e-9 * unexplained.trace()
    for _ in range(count):
        gains = unexplained.square().sum(0) / (unexplained.diagonal() + floor)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        column = unexplained[:, best]
        unexplained = unexplained - column.outer(column) / (column[best] + floor)
    return torch.tensor(sorted(chosen), device=covariance.device)


def _positions(maps: Tensor) -> Tensor:
    """An even sample of (B, C, N) maps, one position to a row."""
    step = maps.shape[2] // POSITIONS_PER_CROP | 1  # odd, to meet every column of the map
    return maps[..., ::step].mT.flatten(0, 1)


@torch.no_grad()
def fit_student(student: Vgg, teacher: Vgg, batches: list[Tensor]) -> None:
    """Fill in the student's weights, from batches of pixels."""
    ours = theirs = [normalised(pixels) for pixels in batches]
    for name, conv in student.layers.items():
        weight, bias = conv.get_parameter("weight"), conv.get_parameter("bias")
        if starts_block(name):
            ours, theirs = ([F.max_pool2d(maps, 2) for maps in side] for side in (ours, theirs))
        theirs = [teacher.layers[name](maps) for maps in theirs]
        wanted = [_positions(maps.flatten(2)) for maps in theirs]
        kept = telling_channels(torch.cat(wanted).relu().T.cov(), len(weight))

        gram = cross = weight.new_zeros((), dtype=torch.float64)
        for maps, target in zip(ours, wanted, strict=True):
            patches = _positions(F.unfold(F.pad(maps, (1, 1, 1, 1), "reflect"), 3))
            patches = F.pad(patches, (0, 1), value=1)
            gram = gram + (patches.T @ patches).double()
            cross = cross + (patches.T @ target[:, kept]).double()
        solution = torch.linalg.solve(gram + RIDGE * (gram.diagonal() + 1).diag(), cross)
        weight.copy_(solution[:-1].T.view(weight.shape))
        bias.copy_(solution[-1])
        ours, theirs = [conv(maps).relu_() for maps in ours], [maps.relu_() for maps in theirs]


*folders, output = sys.argv[1:]
batches = []
for folder in folders:
    members = [str(path) for path in sorted(Path(folder).iterdir())]
    crops = Crops(members, size=256, crop=128, seed=(0,))
    uint8 = networks.uint8_of([crops.draw(number) for number in range(CROPS_PER_FOLDER)])
    batches += networks.to_pixels(uint8).split(8)
student = Vgg.narrow(list(vgg.layers("vgg16")), WIDTHS)
fit_student(student, networks.vgg_of(files.read_encoder("vgg16", "relu4_2")), batches)
Path(output).write_bytes(networks.packed(student.layers, {}))
