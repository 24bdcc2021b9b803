"""Small fixed tensors, made once per device: each copy to a GPU would wait for its queue."""

from functools import cache
from typing import Any

import torch
from torch import Tensor


def constant(values: tuple[Any, ...], like: Tensor) -> Tensor:
    return _made(values, like.device, like.dtype)


@cache
def _made(values: tuple[Any, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):  # training may use it later
        return torch.tensor(values, device=device, dtype=dtype)
