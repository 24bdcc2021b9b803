import numpy as np
import pytest
import torch

from styleops import losses
from styleops.losses import Gaussian


def sample(seed, positions=50):
    return torch.randn(1, 8, positions, generator=torch.Generator().manual_seed(seed)) + seed


@pytest.mark.parametrize("name", losses.STYLE_LOSSES)
def test_a_style_loss_ignores_order_and_sees_another_style(name):
    loss, style = losses.STYLE_LOSSES[name], sample(0)
    assert loss(Gaussian(style.flip(2)), Gaussian(style)) < 0.01
    assert loss(Gaussian(sample(1)), Gaussian(style)) > 1


def test_mean_covariance_is_equation_4():
    x, y = sample(0)[0].numpy(), sample(1)[0].numpy()
    spread = np.linalg.norm(np.cov(x, bias=True) - np.cov(y, bias=True))
    expected = np.sum((x.mean(1) - y.mean(1)) ** 2) + spread
    assert losses.mean_covariance(Gaussian(sample(0)), Gaussian(sample(1))).item() == pytest.approx(
        expected, 1e-4
    )


def test_gram_is_blind_to_the_sign_that_mean_covariance_sees():
    ours, theirs = Gaussian(sample(2)), Gaussian(-sample(2))
    assert losses.gram(ours, theirs) == 0
    assert losses.mean_covariance(ours, theirs) > 1


@pytest.mark.parametrize("positions", [5, 50])
def test_wasserstein_of_a_stretched_sample_is_how_far_its_points_moved(positions):
    style = sample(0, positions)
    moved = 2 * style + 1
    expected = (moved - style).square().sum(1).mean().sqrt().item()
    assert losses.wasserstein(Gaussian(moved), Gaussian(style)).item() == pytest.approx(
        expected, 1e-3
    )


def test_kl_runs_from_the_content_to_the_picture():
    content, picture = torch.tensor([0.9, 0.1]), torch.tensor([0.5, 0.5])
    result = losses.kl_divergence(picture.log().view(1, 2, 1), content.log().view(1, 2, 1))
    assert result.item() == pytest.approx((content * (content / picture).log()).sum().item())


def test_lattice_tells_a_checkerboard_from_grain_of_the_same_strength():
    checkerboard = torch.tensor([[1.0, -1], [-1, 1]]).repeat(1, 3, 32, 32)
    grain = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    assert losses.lattice(checkerboard) > 5 * losses.lattice(grain)
