"""Choosing a device and a precision. What runs on a GPU is in test_gpu.py."""

import contextlib
import sys

import pytest
import torch
from torch.testing import assert_close
from toys import collect, trainer

import sc2agents
from sc2agents.machine import devices

SMALL = {"games": 2, "unroll": 3, "screen_size": 20}
NETWORKS = [
    {"network": "compact", "recurrent": True},
    {"network": "units", "unit_list": 16},
    {"network": "relations", "ignored_units": ["Roach"], "optimiser": "muon"},
    {"network": "atari"},
    {"network": "fullyconv_lstm"},
]


@pytest.mark.parametrize("options", NETWORKS)
def test_bf16_stays_close_to_float32(options):
    built = trainer("DefeatRoaches", **SMALL | options, bf16=False)
    network, rollout = built.run.learner.network, collect(built)
    devices.tune(network, bf16=True)
    assert_close(network.replay(rollout).log_probs, rollout.log_probs, atol=0.1, rtol=0.02)
    assert built.run.learner.update(rollout, 0)["gradient_norm"].isfinite()


def test_pythons_own_file_is_not_opened_where_there_is_no_glibc(monkeypatch):
    """That of the Microsoft Store's Python is an alias, which cannot be."""
    network = trainer("CartPole-v1").run.learner.network
    with monkeypatch.context() as patch:
        patch.delattr("os.confstr", raising=False)
        patch.setattr(sys, "executable", "/an alias")
        devices.tune(network, bf16=None)
    assert network.bf16 is False


@pytest.fixture
def listed_gpu(monkeypatch):
    """torch lists a GPU, and its first operation there fails, as with one that is too old."""
    ones = torch.ones

    def ones_on_the_cpu(*shape, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available\nSearch for it online")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones_on_the_cpu)


def test_a_gpu_that_torch_cannot_drive_is_passed_over_with_one_line(listed_gpu, caplog):
    built = trainer("MoveToBeacon", network="fullyconv", screen_size=16, device="auto")
    assert built.run.learner.network.device.type == "cpu"
    [line] = caplog.messages
    assert line.startswith("Using the CPU") and line.endswith("no kernel image is available")
    with pytest.raises(sc2agents.UsageError, match=r"--device=cpu.*no kernel image"):
        devices.find_device("cuda")


def test_bf16_is_asked_of_the_gpu_in_use(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def using(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", using)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    assert [devices.has_fast_bf16(torch.device("cuda", index)) for index in (0, 1)] == [False, True]


def test_a_missing_gpu_is_refused():
    with pytest.raises(sc2agents.UsageError, match="--device=cpu"):
        devices.find_device("cuda:63")
