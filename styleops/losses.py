"""Distances between (B, C, N) samples of features. Each gives (B,) values."""

from collections.abc import Callable
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops import newton_schulz
from styleops.linalg import mean_and_covariance
from styleops.pixels import lightness
from styleops.transforms import cwft

EPSILON = 1e-8
# Singular values under this share of a product's size add too little to be worth more steps.
LEAST_SINGULAR_VALUE = 1e-6


class Gaussian:
    """The mean and covariance of a sample, which is all that a style loss sees of it."""

    def __init__(self, sample: Tensor) -> None:
        self.mean, self.covariance = mean_and_covariance(sample)
        self.rank = min(sample.shape[1:])

    @classmethod
    def of_moments(cls, mean: Tensor, covariance: Tensor) -> "Gaussian":
        made = cls(mean[..., None])
        made.covariance, made.rank = covariance.to(made.covariance.dtype), mean.shape[1]
        return made

    @property
    def variances(self) -> Tensor:
        return self.covariance.diagonal(dim1=1, dim2=2)

    @property
    def gram(self) -> Tensor:
        return self.covariance + self.mean[:, :, None] * self.mean[:, None]

    @cached_property
    def factor(self) -> Tensor:
        """The narrowest F with F F^T = covariance."""
        variances, directions = torch.linalg.eigh(self.covariance.double())
        factor = directions * variances.clamp_min(0).sqrt()[:, None]
        return factor[..., -self.rank :].to(self.covariance.dtype)

    @cached_property
    def root(self) -> Tensor:
        """Of the covariance with the small ridge that float32 needs."""
        return cwft.root_and_inverse(self.covariance, cwft.ABSOLUTE_FLOOR)[0]


def mean_covariance(ours: Gaussian, style: Gaussian) -> Tensor:
    """|mean - mean_s|^2 + |covariance - covariance_s|_F: Choi's equation 4."""
    shift = (ours.mean - style.mean).square().sum(1)
    return shift + torch.linalg.matrix_norm(ours.covariance - style.covariance)


def mean_deviation(ours: Gaussian, style: Gaussian) -> Tensor:
    """|mean - mean_s| + |deviation - deviation_s|."""
    spread = (ours.variances + EPSILON).sqrt() - (style.variances + EPSILON).sqrt()
    return (ours.mean - style.mean).norm(dim=1) + spread.norm(dim=1)


def gram(ours: Gaussian, style: Gaussian) -> Tensor:
    """|G - G_s|_F: Choi's equation 1."""
    return torch.linalg.matrix_norm(ours.gram - style.gram)


def wasserstein(ours: Gaussian, style: Gaussian) -> Tensor:
    """The 2-Wasserstein (Frechet) distance between the two Gaussians."""
    spread = spread_by_products if ours.mean.is_cuda else spread_by_eigenvalues
    return (
        ((ours.mean - style.mean).square().sum(1) + spread(ours, style)).clamp_min(EPSILON).sqrt()
    )


def spread_by_eigenvalues(ours: Gaussian, style: Gaussian) -> Tensor:
    """The covariances' part of the squared distance."""
    squares = torch.linalg.eigvalsh((style.factor.mT @ ours.covariance @ style.factor).double())
    # The root's slope is unbounded near 0, where the eigenvalues are only rounding.
    overlap = squares.clamp_min(EPSILON * squares[:, -1:].detach() + 1e-20).sqrt().sum(1)
    return (ours.variances + style.variances).sum(1) - 2 * overlap.to(ours.mean.dtype)


def spread_by_products(ours: Gaussian, style: Gaussian) -> Tensor:
    """The same in float32: the distance between the roots, once one is turned to fit."""
    with torch.autocast(ours.mean.device.type, enabled=False):
        turn = newton_schulz.sign((style.root @ ours.root).detach(), LEAST_SINGULAR_VALUE)
        return (ours.root - style.root @ turn).square().sum((1, 2))


def correlation(sample: Tensor, content: Tensor) -> Tensor:
    """The mean over channels of the correlation over positions."""
    ours, theirs = (x - x.mean(2, keepdim=True) for x in (sample, content))
    spreads = ours.square().mean(2) * theirs.square().mean(2)
    # The floor keeps a channel that barely fires from dominating the gradient.
    return ((ours * theirs).mean(2) / (spreads + 1e-4).sqrt()).mean(1)


def relative_error(sample: Tensor, content: Tensor) -> Tensor:
    """The squared distance, as a share of the content's mean square."""
    return (sample - content).square().mean((1, 2)) / (content.square().mean((1, 2)) + EPSILON)


def kl_divergence(sample: Tensor, content: Tensor) -> Tensor:
    """KL(content || sample) of the softmax over channels, averaged over positions."""
    ours, theirs = sample.log_softmax(1), content.log_softmax(1)
    return F.kl_div(ours, theirs, reduction="none", log_target=True).sum(1).mean(1)


def pixel_error(picture: Tensor, target: Tensor) -> Tensor:
    """The root mean square difference of (B, 3, H, W) pictures."""
    return ((picture - target).square().mean((1, 2, 3)) + EPSILON).sqrt()


def roughness(picture: Tensor, content: Tensor) -> Tensor:
    """Pixel-to-pixel change in (B, 3, H, W) pictures, where their content is flat."""
    total = picture.new_zeros(len(picture))
    for axis in (2, 3):
        busy = F.avg_pool2d(
            content.diff(dim=axis).abs().mean(1, keepdim=True), 7, 1, 3, count_include_pad=False
        )
        total = total + (picture.diff(dim=axis).abs() * torch.exp(-50 * busy)).mean((1, 2, 3))
    return total


def lattice(picture: Tensor) -> Tensor:
    """The strength of any pattern that repeats every 4 pixels, which upsampling layers draw.

    Averaging each phase over a patch keeps such a pattern, while brush strokes cancel out.
    """
    detail = picture - F.avg_pool2d(picture, 5, 1, 2, count_include_pad=False)
    phases = F.avg_pool2d(F.pixel_unshuffle(detail, 4), 8, 4)
    return (phases.square().mean(1) + EPSILON).sqrt().mean((1, 2))


STYLE_LOSSES: dict[str, Callable[[Gaussian, Gaussian], Tensor]] = {
    "mean_covariance": mean_covariance,
    "mean_deviation": mean_deviation,
    "gram": gram,
    "wasserstein": wasserstein,
}


def structure(pixels: Tensor, photo: Tensor, side: int, focus: Tensor | None = None) -> Tensor:
    """1 less the local correlation of the two lightnesses, at this short side.

    Places count by the photo's contrast there, so flat areas are free to be painted. They
    also count by the (B, 1, h, w) map `focus`.
    """
    height, width = (max(5, min(n, n * side // min(photo.shape[2:]))) for n in photo.shape[2:])
    a, b = (F.adaptive_avg_pool2d(lightness(one), (height, width)) for one in (pixels, photo))
    b = b.expand_as(a)
    moments = torch.cat([a, b, a * a, b * b, a * b], 1)
    a, b, aa, bb, ab = F.avg_pool2d(moments, 5, 2, 2, count_include_pad=False).unbind(1)
    own, photos = (aa - a * a).clamp_min(0) + 1e-4, (bb - b * b).clamp_min(0) + 1e-6
    weight = photos / (photos + 2e-3)
    apart = weight * (1 - (ab - a * b) / (own * photos).sqrt())
    if focus is not None:
        apart = apart * F.adaptive_avg_pool2d(focus, (apart.shape[1], apart.shape[2]))[:, 0]
    return apart.sum((1, 2)) / (weight.sum((1, 2)) + 1)
