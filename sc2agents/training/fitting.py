"""Fits a run to the machine: refuses a batch too large for it, and times the devices for `auto`."""

import contextlib
import copy
import dataclasses
import logging

import torch

from sc2agents.machine import devices
from sc2agents.networks.network import Network
from sc2agents.optimiser import Optimiser
from sc2agents.rollout import Rollout
from sc2agents.runners.collector import Plan
from sc2agents.runners.runner import learn_from
from sc2agents.runners.serial import SerialRunner
from sc2agents.runs.config import Config
from sc2agents.training.topology import Topology
from sc2gym.errors import UsageError
from sc2gym.games import check_memory

_PROCESS_BYTES = 300 * 2**20  # of one that has imported torch
_CUDA_BYTES = 600 * 2**20  # that a process holds on a GPU before its first tensor
_COPIES_OF_WEIGHTS = 6  # with gradients, two moments, and Muon's products or DQN's target
_ADVICE = "Lower games, unroll, learners, actors or screen_size."
_log = logging.getLogger(__name__)


def fitted(config: Config, network: Network, plan: Plan) -> Topology:
    """The run's topology, with `auto` settled. The plan's number of games is not used."""
    topology = Topology.of(config, network)
    if config.machine.device == "auto" and topology.runner != "hogwild" and devices.has_gpu():
        # Ray would look for a GPU for every learner.
        is_ours_alone = config.machine.ray is None or topology.learners == 1
        on_gpu = Topology.of(config.changed(device="cuda"), network) if is_ours_alone else None
        if on_gpu and _suits_the_gpu(config, network, plan, on_gpu, topology):
            topology = on_gpu
    elif topology.device.type == "cuda" and (lack := _lack_of_room(config, network, topology)):
        raise UsageError(f"{lack} {_ADVICE}")
    _check_memory(config, network, topology)
    return topology


def gpu_bytes(config: Config, network: Network, topology: Topology) -> int:
    """Roughly what a run will hold on each of its GPUs, or 0 if it takes none."""
    if topology.device.type == "cpu":
        return 0
    options = config.learner
    steps = topology.games_per_learner * (options.unroll + 1)
    learned = getattr(options, "batch_size", steps // getattr(options, "minibatches", 1))
    weights = sum(tensor.nbytes for tensor in network.weights())
    rollouts = 2 * steps * _step_bytes(network)  # as they were uploaded, and joined
    activations = learned * devices.activation_bytes(network)
    gpus = torch.cuda.device_count() if topology.device.index is None else 1
    sharers = 1 if topology.ray else -(-topology.learners // gpus)
    return sharers * (_CUDA_BYTES + _COPIES_OF_WEIGHTS * weights + rollouts + activations)


def _lack_of_room(config: Config, network: Network, topology: Topology) -> str | None:
    """The estimate may be twice too high, so what is nearer than that is left to be tried."""
    needed, free = gpu_bytes(config, network, topology), torch.cuda.mem_get_info(topology.device)[0]
    if needed <= 2 * free:
        return None
    return (
        f"The GPU would run out of memory: this batch needs about {needed / 2**30:,.1f} GiB, and "
        f"{free / 2**30:,.1f} are free."
    )


def _check_memory(config: Config, network: Network, topology: Topology) -> None:
    """Judging by one step through the network."""
    players, unroll = max(topology.actors, 1), config.learner.unroll
    updating = topology.actors if topology.runner == "hogwild" else topology.rollouts_per_update
    learned = devices.activation_bytes(network) if topology.device.type == "cpu" else 0
    games, processes = topology.games_per_actor, topology.actors + topology.learners - 1
    if topology.ray not in (None, "local"):
        games, processes = -(-games // topology.learners), 0
    check_memory(
        games * unroll * (players * _step_bytes(network) + updating * learned)
        + processes * _PROCESS_BYTES,
        f"Training on {players * topology.games_per_actor:,} games, {unroll:,} steps at a time,",
        _ADVICE,
    )


def _step_bytes(network: Network) -> int:
    step = Rollout.empty(network.interface, 1, 1, network.state_size)
    return sum(tensor.nbytes for tensor in step.tensors())


def _suits_the_gpu(
    config: Config, network: Network, plan: Plan, on_gpu: Topology, on_cpu: Topology
) -> bool:
    if lack := _lack_of_room(config, network, on_gpu):
        _log.warning("Using the CPU. %s", lack)
        return False
    if config.run.backend == "sc2":
        return True  # games are too slow to start for a trial, and they need the cores

    def seconds(device: torch.device, games: int) -> float:
        """Of one learner's update, on a copy of the network."""
        topology = on_gpu if device.type == "cuda" else on_cpu
        twin, options = copy.deepcopy(network).to(device), config.learner
        if hasattr(options, "warm_up"):
            options = options.model_copy(update={"warm_up": 1})
        devices.tune(twin, config.machine.bf16)
        learner = config.method.learner(twin, Optimiser(twin, options), options)
        runner = SerialRunner(learner, dataclasses.replace(plan, games=games))
        with contextlib.closing(runner), devices.computing_with(topology.threads):
            if not topology.actors:
                return devices.seconds_for(lambda: runner.advance(0.0), device)
            runner.advance(0.0)  # actors play on the CPU whatever the learner's device
            return devices.seconds_for(lambda: learn_from(learner, runner.rollout, 0.0), device)

    return devices.gpu_is_faster(seconds, on_gpu.games_per_learner, on_cpu.games_per_learner)
