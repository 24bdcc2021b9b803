"""What differs between a CPU and a CUDA device."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stylegrid.errors import Refused

Batch = tuple[Tensor, ...]

PRODUCTS = {"matmul", "mm", "bmm", "baddbmm", "linear"}


def chosen(wanted: torch.device | str | None) -> torch.device:
    """Omitted: a GPU if torch sees one."""
    try:
        device = torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise Refused(f"device: {wanted} is no device. Use cpu or cuda.") from None
    if device.type not in ("cpu", "cuda"):
        raise Refused(f"device: {device.type} is not supported. Use cpu or cuda.")
    if device.type == "cuda" and (problem := gpu_problem(device)):
        raise Refused(f"The GPU cannot be used: {problem}. `stylegrid doctor` says more.")
    return device


def name_of(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name", "CPU"))


def gpu_problem(device: torch.device) -> str | None:
    """Found by computing, since torch also reports cards that it has no kernels for."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


class Precision(NamedTuple):
    encoder: torch.dtype
    decoder: torch.dtype

    @classmethod
    def fastest(cls, quality: str, device: torch.device) -> "Precision":
        if quality == "exact" or (device.type == "cpu" and not has_bfloat16(device)):
            return cls(torch.float32, torch.float32)
        half = torch.float16 if device.type == "cuda" else torch.bfloat16
        # Every method magnifies the encoder's rounding: in float16, a plain sky falls under 40 dB.
        return cls(half if quality == "draft" else torch.float32, half)

    def __str__(self) -> str:
        return str(self.decoder).removeprefix("torch.")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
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
        # The encoder's first layers need about 1 kB a pixel, and two chunks are in flight.
        pixels = int(share * torch.cuda.get_device_properties(device).total_memory) // 4096
        return cls(min(pixels, 2**23), min(pixels, 2**23))

    def halved(self) -> "Budget":
        return Budget(self.batch // 2, self.tile // 2)


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU's allocator, CUDA's driver and its libraries raise plain RuntimeErrors.
    words = ("allocate memory", "out of memory", "_ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(word in str(error) for word in words)
    )


class _ProductsInFloat64(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "").strip("_")
        if name not in PRODUCTS or args[0].dtype != torch.float32 or "out" in (kwargs or {}):
            return function(*args, **(kwargs or {}))
        wide = (x.double() if isinstance(x, Tensor) else x for x in args)
        return function(*wide, **(kwargs or {})).float()


@contextmanager
def own_modes(device: torch.device) -> Iterator[None]:
    """So that pictures do not depend on a caller's settings. Other threads keep theirs."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    # The switch for TF32 holds for the whole process, so it is not ours to turn.
    rounds = backend.matmul.fp32_precision in ("tf32", "bf16")
    with (
        torch.autocast(device.type, enabled=False),
        torch.inference_mode(False),  # `best` needs gradients
        _ProductsInFloat64() if rounds else nullcontext(),
    ):
        yield


class Rendered(NamedTuple):
    """Pictures on the device, with a flag to check later, so that nothing waits for it now."""

    uint8: Tensor  # (B, H, W, 3)
    finite: Tensor  # whether every value was a number before it was rounded

    def checked(self) -> Tensor:
        if not self.finite:
            raise FloatingPointError("the model gave values that are not numbers")
        return self.uint8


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
