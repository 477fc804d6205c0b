"""The GPU path: on CUDA where there is one, and everywhere on torch's stand-ins for a device."""

import contextlib
import sys

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import QUIET, collect, shake, trainer

import sc2agents
from sc2agents.machine import devices
from sc2agents.optimiser import Optimiser
from sc2agents.training.topology import gpu_bytes

SMALL = {"games": 2, "unroll": 3, "screen_size": 20}
NETWORKS = [
    {"network": "compact", "recurrent": True},
    {"network": "units", "unit_list": 16},
    {"network": "relations", "ignored_units": ["Roach"], "optimiser": "muon"},
    {"network": "atari"},
    {"network": "fullyconv_lstm"},
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


class OneDevice(TorchDispatchMode):
    """Fails any operation that mixes devices. CUDA would; the meta device often lets it pass."""

    checked = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        places = {tensor.device.type for tensor in tensors if tensor.ndim}
        assert len(places) <= 1, f"{func} mixes {places}"
        self.checked += places == {"meta"}
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("algo", "options"),
    [("a2c", options) for options in NETWORKS]
    + [("ppo", NETWORKS[0]), ("impala", NETWORKS[1]), ("dqn", {"network": "fullyconv"})],
)
def test_no_tensor_is_left_on_the_wrong_device(algo, options):
    built = trainer("DefeatRoaches", algo=algo, **SMALL | options)
    rollout, meta, config = collect(built), torch.device("meta"), built.run.config
    network = built.run.learner.network.to(meta)
    learner = type(built.run.learner)(network, Optimiser(network, config.learner), config.learner)
    moved = rollout.to(meta)
    with OneDevice() as mode:
        inputs = {name: values[0] for name, values in moved.inputs.items()}
        policy = network(inputs, moved.state[0], moved.first[:1]).policy
        results = list(policy.sample())
        if algo == "dqn":  # its replay stays on the CPU, and sends samples
            learner.replay.add(rollout, 0.9, 2)
            results += [
                policy.epsilon_greedy(0.5),
                *learner.learn(learner.replay.sample(4), 0).values(),
            ]
        else:
            results += learner.update(moved, 0).values()
    assert mode.checked > 100
    assert all(result.is_meta for result in results)


@pytest.mark.parametrize("options", NETWORKS)
def test_bf16_stays_close_to_float32(options):
    built = trainer("DefeatRoaches", **SMALL | options, bf16=False)
    network, rollout = built.run.learner.network, collect(built)
    devices.tune(network, bf16=True, compiled=False)
    assert_close(network.replay(rollout).log_probs, rollout.log_probs, atol=0.1, rtol=0.02)
    assert built.run.learner.update(rollout, 0)["gradient_norm"].isfinite()


def test_without_a_compiler_training_goes_on(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))
    agent = sc2agents.train("CartPole-v1", steps=200, compile=True, out=tmp_path / "run", **QUIET)
    assert agent.train_steps >= 200
    assert "C++ compiler" in caplog.text


@pytest.mark.parametrize(
    ("platform", "found", "device", "missing"),
    [
        ("win32", "g++", "cpu", "compiler cl"),  # MinGW
        ("linux", "clang++", "cpu", "compiler g++"),
        ("darwin", "clang++", "cpu", None),
        ("win32", "cl", "cuda", "Triton"),
    ],
)
def test_compile_asks_for_the_tools_that_torch_would(monkeypatch, platform, found, device, missing):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr("shutil.which", lambda name: name == found)
        patch.setitem(sys.modules, "triton", None)
        patch.delenv("CXX", raising=False)
        answer = devices._missing_for_compile(torch.device(device))
    assert missing in answer if missing else answer is None


def test_pythons_own_file_is_not_opened_where_there_is_no_glibc(monkeypatch):
    """That of the Microsoft Store's Python is an alias, which cannot be."""
    network = trainer("CartPole-v1").run.learner.network
    with monkeypatch.context() as patch:
        patch.delattr("os.confstr", raising=False)
        patch.setattr(sys, "executable", "/an alias")
        devices.tune(network, bf16=None, compiled=False)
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


def test_auto_takes_a_gpu_for_large_work_alone(listed_gpu, monkeypatch):
    monkeypatch.setattr(devices, "gpu_problem", lambda name="cuda": None)

    def needs(env, **options):
        run = trainer(env, **options).run
        return gpu_bytes(run.config.changed(device="auto"), run.learner.network)

    large = {"network": "fullyconv", "screen_size": 16}
    assert needs("CartPole-v1") == needs("MoveToBeacon", algo="a3c", **large) == 0
    assert 0 < needs("MoveToBeacon", **large) < needs("MoveToBeacon", games=256, **large)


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


@needs_cuda
@pytest.mark.cuda
@pytest.mark.parametrize("options", NETWORKS)
def test_cuda_computes_what_the_cpu_does(options):
    built = trainer("DefeatRoaches", **SMALL | options)
    network = shake(built.run.learner.network)
    rollout = collect(built)
    now = network.cuda().replay(rollout.to(torch.device("cuda")))
    assert_close(now.log_probs.cpu(), rollout.log_probs, atol=0.02, rtol=0.02)  # TF32 convolutions


@needs_cuda
@pytest.mark.cuda
@pytest.mark.parametrize(
    "options",
    [
        {"algo": "a2c"},
        {"algo": "dqn", "warm_up": 10},
        {"algo": "ppo", "actors": 2, "network": "fullyconv_lstm"},
        {"algo": "impala", "actors": 2, "inference": "actor"},
    ],
)
def test_a_run_moves_between_gpu_and_cpu(tmp_path, options):
    assert devices.find_device("auto").type == "cuda"
    sc2agents.train(steps=100, out=tmp_path, eval_episodes=0, progress=False, **SMALL | options)
    for steps, device in ((200, "cpu"), (300, "cuda")):
        sc2agents.train(resume=tmp_path, steps=steps, device=device, progress=False)
    agent = sc2agents.load(tmp_path)
    assert agent.train_steps >= 300 and agent.network.device.type == "cpu"
    assert len(sc2agents.evaluate(sc2agents.load(tmp_path, device="cuda"), 2).scores) == 2
