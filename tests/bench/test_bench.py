"""The benchmarks run and count right. How fast they are is no business of a test."""

import sys

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from stylegrid.bench import calls, cuda, peer, scale, speed, workloads
from tests.helpers import command, photo, shell, shorten_best


def tables(*arguments):
    """Each table's rows, as mappings."""
    result, found = command("bench", *arguments), []
    assert result.exit_code == 0
    lines = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in result.output.splitlines()
    ]
    for cells, following in zip(lines, [*lines[1:], []], strict=True):
        if following and following[0].startswith("--"):
            header, rows = cells, []
            found.append(rows)
        elif cells and not cells[0].startswith("--"):
            rows.append(dict(zip(header, cells, strict=True)))
    return found


def number(cell):
    return float(cell.rstrip("x").replace(",", ""))


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(workloads, "SIDE", 32)
    monkeypatch.setattr(workloads, "MIRROR_SIZE", (40, 32))
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def test_the_scale_suite_commits_every_picture(on_ray, monkeypatch):
    monkeypatch.setattr(scale, "STYLES", 100)
    ((row,),) = tables("--suite", "scale", "--pictures", 1000)
    assert row["pictures"] == "1,000" and 1 <= number(row["descriptions a style, at most"]) < 2


def test_the_shards_suite_commits_every_picture(on_ray, monkeypatch):
    monkeypatch.setattr(scale, "STYLES", 100)
    ((row,),) = tables("--suite", "shards", "--pictures", 20_000)
    assert row["pictures"] == "20,000"


def test_the_speed_suite_counts_its_pictures_and_divides_right(monkeypatch):
    monkeypatch.setattr(speed, "_quickest", lambda call: call() and 0.5)
    (rows,) = tables("--quality", "full", "--rounds", 1)
    assert [number(row["pictures"]) for row in rows] == [50, 50, 50]
    for row in rows:
        assert number(row["speed-up"]) == pytest.approx(500 / number(row["ms a picture"]), rel=0.06)


def test_the_peer_suite_times_one_core_and_a_mirror(on_ray, monkeypatch):
    monkeypatch.setattr(peer, "SIZES", [(40, 32)])
    (one_core,), (mirror,) = tables("--suite", "peer", "--rounds", 1)
    assert one_core["size"] == "40 x 32" and number(one_core["draft at 0, new style"]) > 0
    assert number(mirror["pictures"]) == 128


def test_the_peer_does_the_published_networks_work():
    with FlopCounterMode(display=False) as counter:
        assert peer.Peer()(photo(0, (64, 64))).size == (64, 64)
    assert counter.get_total_flops() / 2 / 64**2 == 12_528


def test_the_calls_suite_times_each_call(monkeypatch):
    for name, value in {"BATCH": 1, "SIDES": [32], "PHONE": (40, 30), "ROOT_CONTENTS": [1]}.items():
        monkeypatch.setattr(calls, name, value)
    monkeypatch.setattr(calls, "CROPS", [32])
    monkeypatch.setattr(calls, "COLD_QUALITIES", ["draft"])
    (rows,) = tables("--suite", "calls")
    assert len(rows) == 21 and all(number(row["ms a picture"]) >= 0 for row in rows)


def test_the_cuda_check_runs_on_a_cpu_too(monkeypatch):
    for name, value in {
        "SECONDS_EACH": 0,
        "GRID_SIDE": 32,
        "DRAFT_SIDE": 32,
        "BATCH": 2,
        "PAINTED_BATCH": 2,
    }.items():
        monkeypatch.setattr(cuda, name, value)
    shorten_best(monkeypatch, (1, 1, 1), side=32)
    lines = list(cuda.report(torch.device("cpu")))
    assert [line.endswith("a second") for line in lines] == [False] * 6 + [True] * 5


def test_the_cuda_check_needs_only_torch_and_its_kit():
    absent = ["ray", "pyarrow", "s3fs", "rich", "click", "torchvision", "huggingface_hub"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); import stylegrid.bench.cuda"
    )
    assert shell(sys.executable, "-c", program).stdout == ""
