"""What a GPU computes by matrix products equals what a CPU computes from eigenvalues."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleops import losses
from styleops.linalg import mean_and_covariance
from styleops.transforms import cwft

seeds, positions = st.integers(0, 1000), st.sampled_from([1, 5, 40, 400])


def sample(seed, count, decades=2, channels=24):
    """Two samples whose scales spread over `decades`, with one dead channel."""
    torch.manual_seed(seed)
    turn = torch.linalg.qr(torch.randn(2, channels, channels)).Q
    values = turn * torch.logspace(0, -decades, channels) @ torch.randn(2, channels, count) + 1
    values[:, 0] = 0
    return values


@given(seeds, positions, st.integers(0, 6), st.sampled_from([0, 1e-6, 1, 1e4]))
def test_whitening_by_products_drops_and_scales_the_same_directions(seed, count, decades, gain):
    mean, covariance = mean_and_covariance(gain * sample(seed, count, decades))
    expected = cwft.whitening_by_components(mean, covariance)
    error = cwft.whitening_by_products(mean, covariance) - expected
    assert error.abs().max() <= 1e-4 * expected.abs().max() + 1e-3


@given(seeds, positions, positions)
def test_the_spread_by_products_has_the_same_value(seed, count, style_count):
    ours = losses.Gaussian(sample(seed, count))
    style = losses.Gaussian(sample(-seed, style_count))
    expected = losses.spread_by_eigenvalues(ours, style)
    assert losses.spread_by_products(ours, style) == pytest.approx(expected, rel=0.01, abs=0.01)


@given(seeds)
def test_the_spread_by_products_has_the_same_gradient(seed):
    ours = sample(seed, 400, 1).requires_grad_()
    style = losses.Gaussian(sample(seed + 1, 400, 1))
    expected, found = (
        torch.autograd.grad(spread(losses.Gaussian(ours), style).sum(), ours)[0][:, 1:]
        for spread in (losses.spread_by_eigenvalues, losses.spread_by_products)
    )
    assert (found - expected).norm() < 1e-2 * expected.norm()


@given(seeds, st.integers(1, 3), st.integers(1, 3))
def test_flat_colours_give_a_finite_spread_and_gradient(seed, colours, style_colours):
    ours = sample(seed, colours).repeat_interleave(4000, 2).requires_grad_()
    style = losses.Gaussian(sample(-seed, style_colours).repeat_interleave(4000, 2))
    spread = losses.spread_by_products(losses.Gaussian(ours), style).sum()
    assert spread.isfinite() and torch.autograd.grad(spread, ours)[0].isfinite().all()
