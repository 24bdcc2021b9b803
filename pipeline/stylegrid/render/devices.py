"""What differs between a CPU and a CUDA device."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from styleops.kernels import int8

Batch = tuple[Tensor, ...]


class Precision(NamedTuple):
    encoder: torch.dtype
    decoder: torch.dtype

    @classmethod
    def fastest(cls, quality: str, device: torch.device) -> "Precision":
        if quality == "exact":
            return cls(torch.float32, torch.float32)
        if device.type != "cuda" and not _has_native_bfloat16():
            return cls(torch.float32, torch.int8 if int8.is_native() else torch.float32)
        half = torch.float16 if device.type == "cuda" else torch.bfloat16
        # Every method magnifies the encoder's rounding: in float16, a plain sky falls under 40 dB.
        return cls(half if quality == "draft" else torch.float32, half)

    def __str__(self) -> str:
        return str(self.decoder).removeprefix("torch.")


def _has_native_bfloat16() -> bool:
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


class Budget(NamedTuple):
    """Pixels at once."""

    batch: int
    tile: int

    @classmethod
    def of(cls, device: torch.device, share: float = 1.0) -> "Budget":
        if device.type != "cuda":
            # A core is fastest on what fits its cache, so only thumbnails are batched.
            return cls(2**18, 1_500_000)
        # The encoder's first layers need about 1 kB a pixel, and two units are in flight.
        pixels = int(share * torch.cuda.get_device_properties(device).total_memory) // 4096
        return cls(min(pixels, 2**23), min(pixels, 2**23))

    def halved(self) -> "Budget":
        return Budget(self.batch // 2, self.tile // 2)


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and "allocate memory" in str(error)
    )


def upload(values: Tensor, device: torch.device) -> Tensor:
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def downloads(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each batch in host memory. On CUDA, the next is queued before this one is waited for."""
    waiting: list[tuple[Batch, torch.cuda.Event]] = []
    for batch in batches:
        if not batch[0].is_cuda:
            yield batch
            continue
        # A copy that does not block lands in pinned memory.
        copy = tuple(part.to("cpu", non_blocking=True) for part in batch)
        copied = torch.cuda.Event()
        copied.record(torch.cuda.current_stream(batch[0].device))
        yield from (_arrived(*earlier) for earlier in waiting)
        waiting = [(copy, copied)]
    yield from (_arrived(*earlier) for earlier in waiting)


def _arrived(copy: Batch, copied: torch.cuda.Event) -> Batch:
    copied.synchronize()
    return copy


@cache
def _stream_of(device: torch.device, thread: int) -> torch.cuda.Stream:
    # Kept, because torch's allocator holds its freed memory by stream.
    return torch.cuda.Stream(device)


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """So that one thread's copies and decompositions do not stall another's convolutions."""
    if device.type != "cuda":
        yield
        return
    stream = _stream_of(device, threading.get_ident())
    stream.wait_stream(torch.cuda.default_stream(device))  # which prepared the weights
    with torch.cuda.stream(stream):
        yield
    stream.synchronize()
