"""Choi's component-wise feature transform (Sensors 2022, equations 6 to 10)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from styleops import newton_schulz
from styleops.linalg import Components, mean_and_covariance, mix_channels, upload, widened

# A content direction weaker than any of these floors holds rounding noise and nothing else.
FLOOR_UNDER_LARGEST = 1e-3
FLOOR_UNDER_MEAN = 1e-4
ABSOLUTE_FLOOR = 1e-5
# On a GPU, a variance within this share of the floor may be kept in part.
FLOOR_SHARPNESS = 1e-2
TIE_TOLERANCE = 1e-5
# The share of a float32 covariance that outweighs its rounding errors.
LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class Band:
    """Components from `start` up to `stop`, as shares of their count or of their variance."""

    start: float
    stop: float
    by_variance: bool = False


def whitening(mean: Tensor, covariance: Tensor, ridge: float = 0.0) -> Tensor:
    """The (B, C, C) matrix of equation 6. Directions weaker than `ridge` are amplified less."""
    if ridge and (covariance.requires_grad or not covariance.is_cpu):
        return root_and_inverse(covariance, ridge)[1]
    if ridge:
        variances, directions = torch.linalg.eigh(_with_ridge(covariance, ridge))
        return directions * variances.rsqrt()[:, None] @ directions.mT
    whiten = whitening_by_components if covariance.is_cpu else whitening_by_products
    return whiten(mean, covariance)


def root_and_inverse(covariance: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Of covariance + ridge^2. The ridge lets float32 products do it, with gradients."""
    with torch.autocast(covariance.device.type, enabled=False):
        return newton_schulz.root_and_inverse(_with_ridge(covariance, ridge), LEAST_SHARE / 2)


def _with_ridge(covariance: Tensor, ridge: float) -> Tensor:
    floor = ridge**2 + LEAST_SHARE * newton_schulz.size(covariance).detach()
    return covariance.addcmul(floor, newton_schulz.identity_like(covariance))


def _floor(largest_scale: Tensor, mean: Tensor) -> Tensor:
    under_mean = FLOOR_UNDER_MEAN * mean.norm(dim=1, keepdim=True)
    return (FLOOR_UNDER_LARGEST * largest_scale).maximum(under_mean).clamp_min(ABSOLUTE_FLOOR)


def whitening_by_components(mean: Tensor, covariance: Tensor) -> Tensor:
    content = Components.of_covariance(mean, covariance)
    floor = _floor(content.scales[:, :1], mean)
    return content.matrix(torch.where(content.scales > floor, 1 / content.scales, 0))


def whitening_by_products(mean: Tensor, covariance: Tensor) -> Tensor:
    matrix = covariance.double()
    identity = newton_schulz.identity_like(matrix)
    floor = _floor(newton_schulz.largest_eigenvalue(matrix)[:, 0].abs().sqrt(), mean)[
        ..., None
    ].square()
    # The floor's least share of the matrix's size, halved because the largest is an estimate.
    least = FLOOR_UNDER_LARGEST**2 / math.sqrt(len(identity)) / 2
    kept = (newton_schulz.sign(matrix - floor * identity, FLOOR_SHARPNESS * least) + identity) / 2
    # The dropped directions are lifted to the floor, where their inverse is harmless.
    _, inverse = newton_schulz.root_and_inverse(kept.bmm(matrix) + floor * (identity - kept), least)
    return kept.bmm(inverse).to(covariance.dtype)


def share_across_ties(style: Components, beta: Tensor) -> Tensor:
    """Average (B, K, C) betas over equal eigenvalues, whose directions are arbitrary."""
    scales = style.scales
    gaps = -scales.diff(dim=1, prepend=scales[:, :1])
    group = (gaps > TIE_TOLERANCE * scales).cumsum(1)[:, None].expand_as(beta)
    return beta.scatter_reduce(2, group, beta, "mean", include_self=False).gather(2, group)


def membership(style: Components, bands: Sequence[Band]) -> Tensor:
    """(B, bands, C): 1 for the components whose middle lies in a band. All are cut one way."""
    widths = style.variance_shares.double()
    if not bands[0].by_variance:
        widths = torch.full_like(widths, 1 / widths.shape[1])
    middles = (widths.cumsum(1) - widths / 2).clamp_max(1 - 1e-12)[:, None]
    edges = torch.tensor([(band.start, band.stop) for band in bands], dtype=torch.float64)
    start, stop = upload(edges, middles.device).split(1, 1)
    return share_across_ties(style, ((start <= middles) & (middles < stop)).to(style.scales.dtype))


def colouring(style: Components, beta: Tensor) -> Tensor:
    """The (B, C, C) matrix of equations 9 and 10."""
    return style.matrix(beta * style.scales)


def component_transform(
    content: Tensor, style: Tensor, beta: float | Sequence[float] | Tensor = 1.0, mean: float = 1.0
) -> Tensor:
    """U_s diag(beta * lambda_s) U_s^T whiten(content) + mean * mean_s, on (B, C, H, W) features.

    `beta` is one number, or one per component with the largest eigenvalue first.
    """
    return transform_to(content, Components.of(style.flatten(2)), beta, mean)


def transform_to(
    content: Tensor, style: Components, beta: float | Sequence[float] | Tensor, mean: float = 1.0
) -> Tensor:
    """`component_transform`, for a style that is already decomposed."""
    betas = torch.as_tensor(beta, dtype=style.scales.dtype, device=content.device)
    if betas.numel() not in (1, content.shape[1]):
        raise ValueError(f"beta needs 1 or {content.shape[1]} values, not {betas.numel()}")
    centre, covariance = mean_and_covariance(content.detach().flatten(2))
    white = mix_channels(whitening(centre, covariance), widened(content) - centre[..., None, None])
    gains = share_across_ties(style, betas.expand_as(style.scales)[:, None])[:, 0]
    coloured = mix_channels(colouring(style, gains), white)
    return (coloured + mean * style.mean[..., None, None]).to(content.dtype)


def differentiable_transform(content: Tensor, style: Tensor, ridge: float) -> Tensor:
    """`component_transform` with every beta at 1, whose gradients reach both covariances."""
    (centre, own), (mean, target) = (mean_and_covariance(x.flatten(2)) for x in (content, style))
    with torch.autocast(content.device.type, enabled=False):
        matrix = root_and_inverse(target, ABSOLUTE_FLOOR)[0] @ whitening(centre, own, ridge)
    return mix_channels(matrix, content - centre[..., None, None]) + mean[..., None, None]


def rescale(features: Tensor, style: Components, beta: Tensor) -> Tensor:
    """Features that have the style's statistics, with a (B, C) beta on each of its components."""
    centre = style.mean[..., None, None]
    return mix_channels(style.matrix(beta), features - centre) + centre
