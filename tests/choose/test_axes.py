import itertools

import pytest

from stylegrid.choose.axes import axes_of
from stylegrid.config.grid import Grid

BANDS = ("upper", "lower")
MIXES = [[1, 0], [1, 1], [0, 1]]


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"alpha": [0.5, 1], "beta": [0.2, 1]}, ["alpha", "beta upper, lower"]),
        ({"mix": {"upper": MIXES, "lower": MIXES}}, ["mix upper", "mix lower"]),
        ({"mix": MIXES, "stroke": [1, 2]}, ["mix upper, lower", "stroke"]),
    ],
)
def test_the_axes_of_a_grid_fill_every_cell(grid, expected):
    labels = [point.labels(BANDS) for point in Grid(**grid).points(BANDS, 2, {})]
    axes, fixed, _ = axes_of(labels)
    assert list(axes) == expected and fixed["keep_colour"] == "0"
    assert set(zip(*axes.values(), strict=True)) == set(itertools.product(*axes.values()))


def test_the_model_and_absent_betas_follow_the_method():
    labels = [
        {"beta upper": "1", "method": "cwft", "model": "a"},
        {"method": "adain", "model": "b"},
    ]
    assert list(axes_of(labels)[0]) == ["method"]
