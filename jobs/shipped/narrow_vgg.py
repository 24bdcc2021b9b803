"""Fits narrow-vgg.safetensors: python jobs/shipped/narrow_vgg.py PHOTOS PAINTINGS OUTPUT"""

import sys
from pathlib import Path

from stylegrid.models import files, networks, vgg
from stylegrid.train.data import Crops
from styleops.networks.pruning import fit_student
from styleops.networks.vgg import Vgg

WIDTHS = (32, 32, 64, 64, 96, 96, 96, 192, 192)
CROPS_PER_FOLDER = 96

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
