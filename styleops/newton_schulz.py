"""Functions of symmetric matrices by Newton-Schulz steps, which are only products.

On a GPU, `eigh` takes one matrix at a time and makes the host wait. These take a batch, and a
number of steps that is known beforehand.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

TOLERANCE = 1e-9
# More could take the power under the smallest float64.
SQUARINGS = 6


def _steps(least: float) -> Iterator[tuple[float, float]]:
    """(a, b) such that repeating x <- a x + b x^3 brings all of `least` to 1 up to 1."""
    while 1 - least > TOLERANCE:
        # Chen and Chow's scaling (2014): the least value grows 2.6 times a step, and not 1.5.
        scale = math.sqrt(3 / (1 + least + least**2))
        linear, cubic = 1.5 * scale, -0.5 * scale**3
        yield linear, cubic
        least = linear * least + cubic * least**3


def _exact(matrix: Tensor) -> Tensor:
    """The steps diverge in TF32, which a process may have chosen for all its float32 products."""
    return matrix if matrix.is_cpu else matrix.double()


def identity_like(matrix: Tensor) -> Tensor:
    return torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def size(matrix: Tensor) -> Tensor:
    """(B, 1, 1), above 0 and no less than any eigenvalue."""
    return torch.linalg.matrix_norm(matrix, keepdim=True).clamp_min(
        torch.finfo(matrix.dtype).tiny ** 0.5
    )


def sign(matrix: Tensor, least: float) -> Tensor:
    """Turns each eigenvalue to -1 or 1, unless it is within `least` times the `size` of 0.

    Of a matrix that is not symmetric, this is the nearest orthogonal one.
    """
    signs = _exact(matrix / size(matrix))
    for linear, cubic in _steps(least):
        signs = torch.baddbmm(signs, signs.bmm(signs.mT), signs, beta=linear, alpha=cubic)
    return signs.to(matrix.dtype)


def root_and_inverse(matrix: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """The square root and its inverse. No eigenvalue may be under `least` times the `size`."""
    scale = size(matrix)
    root = _exact(matrix / scale)
    inverse = identity = identity_like(root).expand_as(root)
    for linear, cubic in _steps(math.sqrt(least)):
        step = torch.baddbmm(identity, inverse, root, beta=linear, alpha=cubic)
        root, inverse = root.bmm(step), step.bmm(inverse)
    scale = scale.sqrt()
    return root.to(scale.dtype) * scale, inverse.to(scale.dtype) / scale


def largest_eigenvalue(matrix: Tensor) -> Tensor:
    """(B, 1, 1), of a covariance. Near ties make it a few percent too small."""
    power = matrix / size(matrix)
    for _ in range(SQUARINGS):
        power = power.bmm(power)
    power = power / size(power)
    return (power.bmm(matrix) * power).sum((1, 2), keepdim=True)
