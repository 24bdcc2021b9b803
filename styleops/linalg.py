"""Second-order statistics. A *sample* is (B, C, N): C channels seen at N positions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from styleops.products import pointwise

Batched = TypeVar("Batched")

GRAM_BLOCK = 64


def constant(values: tuple[Any, ...], like: Tensor) -> Tensor:
    """Made once for each device, since a copy to a GPU waits for its queue."""
    return _made(values, like.device, like.dtype)


@cache
def _made(values: tuple[Any, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):  # training may use it later
        return torch.tensor(values, device=device, dtype=dtype)


def upload(values: Tensor, device: torch.device) -> Tensor:
    """Without waiting for a GPU's queue."""
    if device.type == "cuda" and values.is_cpu:
        values = values.pin_memory()
    return values.to(device, non_blocking=device.type != "cpu")


def widened(values: Tensor) -> Tensor:
    """The values in float32 at least: statistics are never taken in half precision."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def mean_and_covariance(sample: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C) and (B, C, C). Divides by N, so that one position is a valid sample."""
    with torch.autocast(sample.device.type, enabled=False):
        return _MeanAndCovariance.apply(widened(sample))


class _MeanAndCovariance(torch.autograd.Function):
    """Autograd's own gradient takes two products, and loses the channels-last layout."""

    @staticmethod
    def forward(context: Any, sample: Tensor) -> tuple[Tensor, Tensor]:
        mean = sample.mean(2)
        centred = sample - mean[..., None]
        context.save_for_backward(centred)
        return mean, _gram(centred) / sample.shape[2]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        (centred,) = context.saved_tensors
        of_mean, of_covariance = (gradient / centred.shape[2] for gradient in gradients)
        return torch.baddbmm(of_mean[:, None], centred.mT, of_covariance + of_covariance.mT).mT


def _gram(sample: Tensor) -> Tensor:
    """`sample @ sample.mT`. A CPU is spared the blocks above the diagonal."""
    channels = sample.shape[1]
    if not sample.is_cpu or channels <= GRAM_BLOCK:
        return sample @ sample.mT
    lower = sample.new_zeros(len(sample), channels, channels)
    for start in range(0, channels, GRAM_BLOCK):
        stop = start + GRAM_BLOCK
        lower[:, start:stop, :stop] = sample[:, start:stop] @ sample[:, :stop].mT
    return lower.tril() + lower.tril(-1).mT


def mix_channels(matrix: Tensor, maps: Tensor, offset: Tensor | None = None) -> Tensor:
    """A (B, K, C) matrix times every position of (B, C, H, W) maps, plus a (B, K) offset.

    The result has the layout of the maps.
    """
    with torch.autocast(maps.device.type, enabled=False):
        count, matrix = max(len(matrix), len(maps)), matrix.to(maps.dtype)
        offset = matrix.new_zeros(matrix.shape[:2]) if offset is None else offset.to(maps.dtype)
        if count == 1 and maps.is_cpu and not maps.is_contiguous():
            return pointwise(maps, matrix[0], offset[0])
        columns, matrix = maps.flatten(2).expand(count, -1, -1), matrix.expand(count, -1, -1)
        if maps.is_contiguous():
            return torch.baddbmm(offset[..., None], matrix, columns).unflatten(2, maps.shape[2:])
        mixed = torch.baddbmm(offset[:, None], columns.mT, matrix.mT)
    return mixed.unflatten(1, maps.shape[2:]).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Components:
    """A sample's covariance as U diag(scales)^2 U^T, largest component first."""

    mean: Tensor  # (B, C)
    directions: Tensor  # (B, C, C), one component per column
    scales: Tensor  # (B, C), roots of the eigenvalues

    @classmethod
    @torch.no_grad()
    def of(cls, sample: Tensor) -> "Components":
        return cls.of_covariance(*mean_and_covariance(sample))

    @classmethod
    def of_covariance(cls, mean: Tensor, covariance: Tensor) -> "Components":
        variances, directions = torch.linalg.eigh(covariance.double())
        scales = variances.flip(-1).clamp_min(0).sqrt()
        return cls(mean, directions.flip(-1).to(mean.dtype), scales.to(mean.dtype))

    def matrix(self, gains: Tensor) -> Tensor:
        """U diag(gains) U^T, for (B, C) gains."""
        with torch.autocast(gains.device.type, enabled=False):
            return self.directions * gains[:, None] @ self.directions.mT

    @cached_property
    def variance_shares(self) -> Tensor:
        """(B, C), summing to 1. With no variance at all, the shares are equal."""
        variances = self.scales.square() + 1e-20
        return variances / variances.sum(1, keepdim=True)


def concatenate(parts: Sequence[Batched]) -> Batched:
    """Tensors, or dataclasses or tuples of them, as one batch."""
    first: Any = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Tensor):
        return torch.cat(list(parts))  # type: ignore[arg-type, return-value]
    if isinstance(first, tuple):
        return tuple(map(concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]
    return type(first)(*(concatenate([getattr(p, f.name) for p in parts]) for f in fields(first)))
