import torch
from hypothesis import given
from hypothesis import strategies as st

from styleops import adain, style_projection
from styleops.transforms import projection

sides = st.integers(1, 9)


def row(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, 1, 1, -1)


def noise(seed, *shape):
    return torch.randn(2, 3, *shape, generator=torch.Generator().manual_seed(seed))


def test_a_three_cycle_is_scattered_and_not_gathered():
    assert style_projection(row(2, 3, 1), row(30, 10, 20)).equal(row(20, 30, 10))


def test_tied_values_take_the_mean_of_their_style_values():
    assert style_projection(row(0, 5, 0, 0), row(1, 2, 6, 9)).equal(row(3, 9, 3, 3))


def test_unequal_sizes_meet_at_mid_point_quantiles():
    assert style_projection(row(1, 0), row(0, 10, 20, 30)).equal(row(25, 5))


@given(st.integers(0, 999), sides, sides)
def test_equal_sizes_keep_the_styles_histogram(seed, height, width):
    style = noise(seed + 1, width, height)
    result = style_projection(noise(seed, height, width), style)
    torch.testing.assert_close(result.flatten(2).sort().values, style.flatten(2).sort().values)


@given(st.integers(0, 999), sides, sides, sides, sides)
def test_any_two_sizes_keep_the_contents_order(seed, a, b, c, d):
    content = noise(seed, a, b)
    result = style_projection(content, noise(seed + 1, c, d)).flatten(2)
    assert (result.gather(2, content.flatten(2).argsort()).diff() >= -1e-6).all()


@given(st.integers(0, 999))
def test_adain_gives_each_channel_the_styles_mean_and_deviation(seed):
    style = 3 * noise(seed + 1, 5, 7) + 1
    ours, theirs = (
        torch.std_mean(x, (2, 3), correction=0) for x in (adain(noise(seed, 6, 4), style), style)
    )
    torch.testing.assert_close(ours, theirs)


def test_adain_leaves_a_flat_channel_flat():
    assert adain(row(4, 4, 4), row(1, 3)).equal(row(2, 2, 2))


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.0, 0.3]))
def test_the_cpus_search_finds_what_torchs_does(known, asked, tolerance):
    torch.manual_seed(known)
    ordered, values = (torch.randn(2, 3, count).round(decimals=1) for count in (known, asked))
    arguments = (projection.in_order(ordered), values, tolerance)
    torch.testing.assert_close(
        projection._search_in_order(*arguments), projection._search(*arguments)
    )
