"""The benchmarks run and count right. How fast they are is no business of a test."""

import pytest

from stylegrid.bench import scale, speed, workloads
from tests.helpers import command


def test_the_scale_suite_commits_every_picture(on_ray, monkeypatch):
    monkeypatch.setattr(scale, "STYLES", 100)
    result = command("bench", "--suite", "scale", "--pictures", 1000)
    assert result.exit_code == 0 and "| 1,000 " in result.output


@pytest.mark.parametrize("has_ray", [True, False])
def test_the_speed_suite_runs_with_and_without_ray(on_ray, monkeypatch, has_ray):
    texture = workloads.texture
    monkeypatch.setattr(workloads, "texture", lambda side, seed: texture(32, seed))
    monkeypatch.setattr(speed, "HAS_RAY", has_ray)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    result = command("bench", "--quality", "full", "--rounds", 1)
    assert result.exit_code == 0
    assert all(words in result.output for words in ("5 x 5 grid", "one style each", "matrix rate"))
