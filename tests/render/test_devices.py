"""The order of CUDA's copies and waits, against a recording of the calls. No GPU is needed."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

from stylegrid.render import devices
from stylegrid.render.devices import Budget

CUDA = torch.device("cuda")


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(torch, "cuda", MagicMock())
    yield torch.cuda
    devices._stream_of.cache_clear()


def test_a_batch_is_waited_for_after_the_next_is_queued_and_before_it_is_used(cuda):
    log, numbers = [], iter(range(3))

    def new_event():
        number = next(numbers)
        return MagicMock(synchronize=lambda: log.append(f"wait {number}"))

    def batch(number):
        def to(place, non_blocking):
            log.append(f"copy {number}")
            assert place == "cpu" and non_blocking
            return number

        return (SimpleNamespace(is_cuda=True, device=CUDA, to=to),)

    cuda.Event = new_event
    for (number,) in devices.downloads(map(batch, range(3))):
        log.append(f"use {number}")
    assert ", ".join(log) == "copy 0, copy 1, wait 0, use 0, copy 2, wait 1, use 1, wait 2, use 2"


def test_each_thread_keeps_a_stream_of_its_own_and_leaves_it_empty(cuda):
    cuda.Stream = lambda device: MagicMock()

    def stream_used():
        with devices.own_stream(CUDA):
            (stream,) = cuda.stream.call_args.args
            stream.synchronize.reset_mock()
        stream.synchronize.assert_called_once()
        return stream

    with ThreadPoolExecutor(1) as other:
        assert stream_used() is stream_used() is not other.submit(stream_used).result()


@pytest.mark.parametrize("gigabytes", [4, 24, 80])
def test_workers_that_share_a_card_stay_within_its_memory(cuda, gigabytes):
    cuda.get_device_properties.return_value.total_memory = memory = gigabytes * 2**30
    # Each has two units in flight, and float32's first layer holds three maps of 64 channels.
    assert 0 < 4 * 2 * max(Budget.of(CUDA, 0.25)) * 3 * 64 * 4 < memory
