"""Real workers with one fault each. Ray's processes import this module by name."""

import errno
import itertools
import os
import signal
from pathlib import Path

from stylegrid.execute.actor import Actor


class Faulty(Actor):
    """A file named `poison` kills the worker that reads it, and `hang` freezes one worker."""

    def start(self, job, *settings):
        super().start(job, *settings)
        from stylegrid.worker import reader

        read = reader.read_unchanged
        scratch = Path(os.environ["HOME"])

        def read_with_faults(file):
            witness = scratch / f"{job.run}-{file.name}"
            with witness.open("a") as visits:
                visits.write(".")
            once = witness.stat().st_size == 1
            if "poison" in file.name or ("kill" in file.name and once):
                os.kill(os.getpid(), signal.SIGKILL)
            if "hang" in file.name and once:
                os.kill(os.getpid(), signal.SIGSTOP)
            return read(file)

        reader.read_unchanged = read_with_faults


class ShortOfMemory(Actor):
    """Can encode only so many pixels at once, and nothing 37 pixels high."""

    def start(self, *settings):
        super().start(*settings)
        import torch

        encode = self.worker.renderer._features

        def allocate_and_encode(encoder, pixels):
            if pixels.numel() > 3 * 310**2 or pixels.shape[2] == 40:
                torch.empty(2**60, dtype=torch.uint8)
            return encode(encoder, pixels)

        self.worker.renderer._features = allocate_and_encode


class FullDisk(Actor):
    def start(self, *settings):
        super().start(*settings)
        sync, calls = os.fsync, itertools.count()

        def sync_until_full(descriptor):
            if next(calls) >= 2:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        os.fsync = sync_until_full
