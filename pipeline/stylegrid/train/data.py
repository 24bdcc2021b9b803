"""Training crops. Draw number n is the same crop on any worker and after any restart."""

import threading
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from stylegrid.errors import BadInput, Stopped
from stylegrid.io import images
from stylegrid_manifests import storage

TRIES_PER_DRAW = 50
_archive_lock = threading.Lock()


class Member(NamedTuple):
    uri: str
    inside: str = ""  # its name within the zip file at `uri`

    def __str__(self) -> str:
        return f"{self.uri}/{self.inside}" if self.inside else self.uri

    def read(self) -> bytes:
        if not self.inside:
            return storage.with_retries(storage.read, self.uri)
        with _archive_lock:
            return archive(self.uri).read(self.inside)


@cache
def archive(uri: str) -> zipfile.ZipFile:
    return zipfile.ZipFile(storage.open_seekable(uri))


@lru_cache(8)
def _epoch_order(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


class Crops:
    def __init__(
        self, members: Sequence[Member], size: int, crop: int, seed: tuple[int, ...]
    ) -> None:
        self.members, self.size, self.crop, self.seed = members, size, crop, seed
        self.skipped: dict[str, str] = {}

    def draw(self, number: int) -> Image.Image:
        """Every member comes once per epoch. A random other stands in for an unreadable one."""
        epoch, place = divmod(number, len(self.members))
        index = _epoch_order(len(self.members), (*self.seed, 0, epoch))[place]
        random = np.random.default_rng((*self.seed, 1, number))
        for _ in range(TRIES_PER_DRAW if len(self.members) > 1 else 1):
            member = self.members[index]
            try:
                return self._cropped(member, random)
            except BadInput as error:
                self.skipped[str(member)] = error.reason
            except (FileNotFoundError, zipfile.BadZipFile, zlib.error) as error:
                self.skipped[str(member)] = str(error)
            index = random.integers(len(self.members))
        raise Stopped(f"No image can be read. One is {member}: {self.skipped[str(member)]}.")

    def _cropped(self, member: Member, random: np.random.Generator) -> Image.Image:
        picture = images.decode(str(member), member.read(), images.Resize(self.size))
        image = images.on_white(picture.image)
        left, top = (int(random.integers(side - self.crop + 1)) for side in image.size)
        image = image.crop((left, top, left + self.crop, top + self.crop))
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else image
