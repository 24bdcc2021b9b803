"""Real workers with one fault each. Ray's processes import this module by name."""

import errno
import itertools
import os
import signal
from pathlib import Path

from stylegrid.execute.actor import Actor


def is_first(job, name):
    """Whether no worker of this run has come to this point before."""
    witness = Path(os.environ["HOME"]) / f"{job.run}-{os.path.basename(name)}"
    with witness.open("a") as visits:
        visits.write(".")
    return witness.stat().st_size == 1


class Faulty(Actor):
    """Reading `poison` kills every worker, `kill` kills one, and `hang` freezes one."""

    def start(self, job, *settings):
        super().start(job, *settings)
        from stylegrid.worker import batching, reader

        loader_of = reader.loader_of

        def with_faults(file, data=None):
            once = is_first(job, file.name)
            if "poison" in file.name or ("kill" in file.name and once):
                os.kill(os.getpid(), signal.SIGKILL)
            if "hang" in file.name and once:
                (Path(os.environ["HOME"]) / f"{job.run}-frozen").touch()
                os.kill(os.getpid(), signal.SIGSTOP)
            return loader_of(file, data)

        reader.loader_of = batching.loader_of = with_faults


class HangsWhileStarting(Actor):
    def start(self, job, *settings):
        if is_first(job, "start"):
            (Path(os.environ["HOME"]) / f"{job.run}-frozen").touch()
            os.kill(os.getpid(), signal.SIGSTOP)
        super().start(job, *settings)


class OnFakeGpu(Actor):
    """Ray's fake GPUs have no CUDA behind them."""

    def start(self, job, model, threads, gpu_share, environment):
        super().start(job, model, threads, 0, environment)


def limit_memory(monkeypatch):
    """The renderer can then encode only so many pixels at once, and nothing 37 pixels high."""
    import torch

    from stylegrid.render.renderer import Renderer

    encode = Renderer._features

    def allocate_and_encode(self, encoder, pixels):
        if pixels.numel() > 3 * 480**2 or pixels.shape[2] == 40:
            torch.empty(2**60, dtype=torch.uint8)
        return encode(self, encoder, pixels)

    monkeypatch.setattr(Renderer, "_features", allocate_and_encode)


class FullDisk(Actor):
    def start(self, *settings):
        super().start(*settings)
        sync, calls = os.fsync, itertools.count()

        def sync_until_full(descriptor):
            if next(calls) >= 2:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        os.fsync = sync_until_full
