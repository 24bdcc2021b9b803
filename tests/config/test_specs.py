import json

import jsonschema
import pytest
import yaml

from stylegrid.config import load as specs
from stylegrid.errors import Refused
from tests.servers import REPOSITORY

START = "content: a\nstyle: b\noutput: c\n"
SHIPPED = sorted((REPOSITORY / "jobs").rglob("*.yaml"))


def load(tmp_path, text):
    (tmp_path / "job.yaml").write_bytes(text.encode())
    return specs.load(str(tmp_path / "job.yaml"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sise: 5", "line 4: sise: unknown key. Did you mean size"),
        ("alpha: 1", "line 4: alpha: this key does not belong here"),
        ("style: c", "line 4: style repeats line 2"),
        (
            "grid:\n  alpha: [0.5, 1.5]",
            "line 5: grid.alpha: must be less than or equal to 1, not '1.5'",
        ),
        ("grid:\n  beta:\n    upper: -1", "line 6: grid.beta.upper: must be greater"),
        ("grid: {alpha: nan}", "grid.alpha: must be"),
        ("grid: {alpha: []}", "grid.alpha"),
        ("grid: {beta: {uper: 1}}", "line 4: grid.beta.uper: no such band; use upper, lower, mean"),
        (
            "method: projection\ngrid: {beta: 0.5}",
            "line 5: grid.beta: projection has no components",
        ),
        ("grid: {mix: [1, 1]}", "needs a blend"),
        ("pairs: [{content: a, style: [b, c]}]\ngrid: {mix: [0, 0.5, 1]}", "needs 2 weights"),
        ("bands: {top: [8, 2]}", "bands.top: give one rising range"),
        ("crop: 224", "needs a size"),
        ("method: wct", "must be 'cwft', 'projection' or 'adain'"),
        ("model: https://example.com/a", "only paths, s3://"),
        ("\tsize: 1", "line 4: .*Indent with spaces"),
        ("grid:\N{NO-BREAK SPACE}\n  alpha: 1", "no-break spaces"),
        ("kind: trian", "kind: 'trian' is unknown"),
        ("hung_after: 600", "hung_after: must be greater"),
        ("exclude: '[z-a]*'", "is no pattern"),
        ("copy: annotations", "needs layout: mirror"),
        ("? [&a [x, x], [*a, *a]]\n: 1", "line 4: a key must be a plain word"),
        (f"include: [&a {'x' * 10**5}, {'*a, ' * 20_000}]", "over the limit"),
        (f"include: '{'**/' * 3000}'", "over the limit of 8 wildcards"),
        ("include: &a [*a]", "over the limit"),
        ("#" * 2**21, "over the limit of 2 MiB"),
        (
            f"grid: {{alpha: &a {[i / 50 for i in range(50)]}, beta: {{upper: *a, lower: *a}}}}",
            "125,000 points",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_spec_names_the_place_and_the_mend(tmp_path, lines, message):
    with pytest.raises(Refused, match=message):
        load(tmp_path, START + lines)


def test_a_spec_means_what_it_says(tmp_path):
    text = "\ufeffcontent: 000000000025\r\nstyle: no\r\noutput: ../1.10\r\n"
    text += "size:\r\ngrid: {alpha: 1e-4}\r\n"
    spec = load(tmp_path, text)
    assert (spec.content, spec.style) == ((f"{tmp_path}/000000000025",), (f"{tmp_path}/no",))
    assert (spec.output, spec.size, spec.grid[0].alpha) == (
        f"{tmp_path.parent}/1.10",
        None,
        (0.0001,),
    )


def test_an_override_reaches_into_a_section(tmp_path):
    load(tmp_path, START + "size: 9\ngrid: {alpha: 0, stroke: 2}")
    overrides = dict(map(specs.setting, ["grid.alpha=[0.5, 1]", "size="]))
    spec = specs.load(str(tmp_path / "job.yaml"), overrides)
    assert (spec.grid[0].alpha, spec.grid[0].stroke, spec.size) == ((0.5, 1), (2,), None)


def test_credentials_in_a_uri_are_refused_and_not_repeated(tmp_path):
    with pytest.raises(Refused, match="AWS_") as refusal:
        load(tmp_path, START + "model: s3://key:hun/ter2@bucket/a")
    assert "ter2" not in str(refusal.value)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_spec_loads_fits_the_schema_and_is_executable(path):
    specs.load(str(path))
    jsonschema.validate(yaml.safe_load(path.read_text()), specs.json_schema())
    assert path.read_text().startswith("#!/usr/bin/env -S stylegrid run\n")
    assert path.stat().st_mode & 0o100


def test_the_published_schema_is_current():
    assert json.loads((REPOSITORY / "docs/spec.schema.json").read_text()) == specs.json_schema()
