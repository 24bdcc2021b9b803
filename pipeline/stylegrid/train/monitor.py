"""What a training run shows as it goes: lines of progress, TensorBoard and preview sheets."""

import contextlib
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from PIL import Image
from tensorboardX import SummaryWriter

from stylegrid.errors import Stopped
from stylegrid.io import encoding, images
from stylegrid.models import networks
from stylegrid.train.data import Crops
from stylegrid.train.inputs import TrainInputs
from stylegrid.train.trainer import Trainer
from stylegrid_manifests import storage

REPORT_SECONDS = 20
PREVIEW_SIDE = 256


class Monitor:
    def __init__(self, inputs: TrainInputs, trainer: Trainer, scratch: str) -> None:
        self.recipe, self.trainer, self.scratch = inputs.recipe, trainer, Path(scratch)
        self.board = SummaryWriter(scratch, purge_step=trainer.step + 1)
        side = min(PREVIEW_SIDE, self.recipe.size) // 32 * 32
        self._held_out: list[list[Image.Image]] = [[], []]
        for pair in zip(*inputs.held_out, strict=True):
            with contextlib.suppress(Stopped):  # an unreadable pair is left out
                crops = [Crops([member], side, side, (0,)).draw(0) for member in pair]
                for row, crop in zip(self._held_out, crops, strict=True):
                    row.append(crop)
        self._terms: defaultdict[str, list[float]] = defaultdict(list)
        self._since = (time.monotonic(), trainer.step)

    def note(self, terms: dict[str, float]) -> None:
        for name, value in terms.items():
            self._terms[name].append(value)
        if time.monotonic() - self._since[0] > REPORT_SECONDS:
            self._report_losses()

    def _report_losses(self) -> None:
        now, step = time.monotonic(), self.trainer.step
        if step > self._since[1]:
            left = (now - self._since[0]) / (step - self._since[1]) * (self.recipe.steps - step)
            losses = {name: fmean(values) for name, values in self._terms.items()}
            self._report("loss", losses, f"{left / 60:.0f} min left")
        self._terms.clear()
        self._since = (now, step)

    def _report(self, group: str, figures: dict[str, float], remark: str) -> None:
        if not figures:
            return
        for name, value in figures.items():
            self.board.add_scalar(f"{group}/{name}", value, self.trainer.step)
        listed = "  ".join(f"{name} {value:.3f}" for name, value in figures.items())
        print(f"step {self.trainer.step}/{self.recipe.steps}  {listed}  ({remark})", flush=True)

    def review(self) -> None:
        """At a checkpoint: score the held-out pairs, draw them, and publish the event file."""
        self._report_losses()
        if self._held_out[0]:
            self._preview()
        self.board.close()  # flushes; the next write opens a new file
        for file in self.scratch.iterdir():
            self._write(f"tensorboard/{file.name}-{self.trainer.step}", file.read_bytes())
            file.unlink()

    @torch.no_grad()
    def _preview(self) -> None:
        objective, rows = self.trainer.objective, list(self._held_out)
        photos, paintings = map(self.trainer.pixels_of, self._held_out)
        content = objective.perceptual.encode(photos, as_style=False)
        style = objective.perceptual.encode(paintings, as_style=True)
        for name, pictures in objective.previews(content, style):
            scores = objective.perceptual.scores(pictures, content, style)
            self._report(f"held_out/{name}", scores, f"held out, {name}")
            rows.append(networks.images_of(pictures))
        sheet = np.vstack([np.hstack([np.asarray(image) for image in row]) for row in rows])
        self.board.add_image("preview", sheet, self.trainer.step, dataformats="HWC")
        data = encoding.encode(images.Picture(Image.fromarray(sheet)), "PNG")
        self._write(f"previews/step-{self.trainer.step:09d}.png", data)

    def _write(self, path: str, data: bytes) -> None:
        storage.replace(f"{self.recipe.output}/{path}", data)
