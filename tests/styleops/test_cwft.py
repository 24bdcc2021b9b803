import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleops import component_transform
from styleops.linalg import Components
from styleops.painting.guidance import Content, ImageStats, Terms
from styleops.transforms import cwft
from styleops.transforms.cwft import Band
from styleops.transforms.methods import METHODS
from styleops.transforms.terms import Strengths, weighted_sum

CHANNELS = 6
seeds, shares = st.integers(0, 2**16), st.floats(0, 1)


def features(seed, height=9, width=11):
    random = np.random.default_rng(seed)
    rotation = np.linalg.qr(random.normal(size=(CHANNELS, CHANNELS)))[0]
    values = (
        rotation * np.geomspace(3, 0.3, CHANNELS) @ random.normal(size=(CHANNELS, height * width))
    )
    return torch.tensor(values + 2, dtype=torch.float32).view(1, CHANNELS, height, width)


def flat(maps):
    return maps[0].flatten(1).double().numpy()


def reference(content, style, beta, mean):
    """Equations 6 to 10 in float64, by singular values instead of eigenvalues."""
    x, y = flat(content), flat(style)
    (u_x, l_x, _), (u_y, l_y, _) = (
        np.linalg.svd((z - z.mean(1, keepdims=True)) / np.sqrt(z.shape[1]), False) for z in (x, y)
    )
    white = u_x @ np.diag(1 / l_x) @ u_x.T @ (x - x.mean(1, keepdims=True))
    return u_y @ np.diag(np.multiply(beta, l_y)) @ u_y.T @ white + mean * y.mean(1, keepdims=True)


@given(seeds, st.lists(shares, min_size=CHANNELS, max_size=CHANNELS), shares)
def test_a_beta_per_component_matches_the_float64_reference(seed, beta, mean):
    content, style = features(seed), features(seed + 1, 7, 13)
    result = component_transform(content, style, beta, mean)
    np.testing.assert_allclose(flat(result), reference(content, style, beta, mean), atol=2e-3)


@given(seeds, shares, shares, shares, shares, shares)
def test_weighted_terms_are_equations_11_and_12(seed, alpha, upper, lower, mean, share):
    method, pixels = METHODS["cwft"](0), torch.rand(1, 3, 9, 11)
    content, *styles = (features(seed + i).relu() for i in range(3))
    colours = Components.of(pixels.flatten(2))
    prepared = method.prepare(content, method.measure(content.flatten(2)))
    source = Content(pixels, [content], [prepared], pixels)
    described = [ImageStats((method.describe(style.flatten(2)),), colours) for style in styles]
    terms = Terms.of(method, source, described, [Band(0, 0.5), Band(0.5, 1)])
    mix = [(0.5, share, 1 - share), (0.5, 1 - share, share)]
    at = Strengths(*(torch.tensor([x]).float() for x in (alpha, (mean, upper, lower), mix)))
    result = weighted_sum(
        [content, *(part.features() for part in terms.parts[0])],
        terms.weigh(at, keeps_contrast=False)[0],
    )

    blend = sum(
        reference(content, style, [upper * m[1]] * 3 + [lower * m[2]] * 3, mean * m[0])
        for style, m in zip(styles, mix, strict=True)
    )
    np.testing.assert_allclose(flat(result), alpha * blend + (1 - alpha) * flat(content), atol=2e-3)


@given(seeds)
def test_full_strength_gives_the_styles_mean_and_covariance(seed):
    style = features(seed + 1)
    result = flat(component_transform(features(seed), style))
    np.testing.assert_allclose(np.cov(result), np.cov(flat(style)), atol=1e-3)
    np.testing.assert_allclose(result.mean(1), flat(style).mean(1), atol=1e-4)


def test_each_item_of_a_batch_is_transformed_by_itself():
    contents, styles = (torch.cat([features(seed), features(seed + 1)]) for seed in (0, 2))
    together = component_transform(contents, styles, 0.5)
    torch.testing.assert_close(together[1:], component_transform(contents[1:], styles[1:], 0.5))


def test_a_flat_content_becomes_the_mean_and_not_amplified_noise():
    content, style = 5 + 1e-6 * torch.randn(1, CHANNELS, 8, 8), features(0)
    expected = style.mean((2, 3), keepdim=True).expand_as(content)
    torch.testing.assert_close(component_transform(content, style), expected)


def test_equal_eigenvalues_share_one_beta():
    axes = torch.eye(4)
    style = torch.cat([axes, -axes], 1).view(1, 4, 2, 4)
    content = features(0)[:, :4]
    torch.testing.assert_close(
        component_transform(content, style, [1, 1, 0, 0]), component_transform(content, style, 0.5)
    )


@given(seeds, shares, st.booleans())
def test_adjoining_bands_hold_each_component_once(seed, edge, by_variance):
    style = Components.of(features(seed).flatten(2))
    upper, lower = (
        cwft.membership(style, [Band(*span, by_variance)])[:, 0] for span in ((0, edge), (edge, 1))
    )
    torch.testing.assert_close(upper + lower, torch.ones_like(upper))
    if by_variance:
        held = style.variance_shares
        assert abs((upper * held).sum() - edge) <= held.max() / 2 + 1e-6


def test_statistics_stay_in_float32_under_autocast():
    content, style = features(0), features(1)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = component_transform(content, style)
    torch.testing.assert_close(mixed, component_transform(content, style))


def test_a_wrong_number_of_betas_is_refused():
    with pytest.raises(ValueError, match="1 or 6 values"):
        component_transform(features(0), features(1), [1, 0])
