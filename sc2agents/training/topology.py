"""Decides which processes play how many games on which device, and starts the runner for that."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from sc2agents.cluster.connection import connected
from sc2agents.learner import Learner
from sc2agents.machine import devices
from sc2agents.machine.followers import LocalFollowers
from sc2agents.methods import METHODS
from sc2agents.networks.network import Network
from sc2agents.rollout import Rollout
from sc2agents.runners.actors import Actors, AsynchronousRunner, InStepRunner
from sc2agents.runners.collector import Plan
from sc2agents.runners.hogwild import HogwildRunner
from sc2agents.runners.learners import Followers, LearnersRunner, StartRunner
from sc2agents.runners.processes import ProcessActors
from sc2agents.runners.runner import Runner
from sc2agents.runners.serial import SerialRunner
from sc2agents.runs.config import Config
from sc2agents.runs.groups import MAX_ACTORS, MachineOptions
from sc2gym.errors import UsageError
from sc2gym.games import check_memory

_ACTOR_BYTES = 300 * 2**20  # a process that has imported torch
_CUDA_BYTES = 600 * 2**20  # that a process holds on a GPU before its first tensor
_COPIES_OF_WEIGHTS = 6  # with gradients, two moments, and Muon's products or DQN's target
_MOST_DEFAULT_ACTORS = 8
_MOST_CALLS_PER_UPDATE = 16  # each costs Ray's driver more than learning from a short rollout does
_LEAST_DEFAULT_SHARE = 16  # games for a learner; fewer take hardly less time
_LEAST_STEPS_TO_SHARE = 150_000  # a shorter run would not win back the start of a process
T = TypeVar("T")


@contextlib.contextmanager
def cluster_of(config: Config) -> Iterator[None]:
    """Stay connected to the run's Ray cluster, if it has one. Its `Topology` is used inside."""
    machine = config.machine
    if machine.ray is None:
        yield
        return
    if METHODS[config.run.algo].runner == "hogwild":
        raise UsageError("A3C's workers share one machine's memory. With --ray, use --algo=impala.")
    if (machine.actors == 0 and not _can_share(config)) or machine.learners == 1:
        raise UsageError(
            "--ray needs --actors=1 or --learners=2, or more. For one process, use --ray=none."
        )
    if machine.inference == "learner":
        raise UsageError("Ray's actors run the network themselves. Leave out inference=learner.")
    if config.run.teacher_steps and config.run.backend == "sc2" and machine.ray != "local":
        raise UsageError(
            "A teacher's lessons would play real games on the driver, not on the cluster. Take "
            "them in a run without --ray, and start this one from it with --init."
        )
    with connected(machine.ray):
        yield


@dataclasses.dataclass(frozen=True)
class Topology:
    runner: str
    device: torch.device
    actors: int  # processes; 0 plays in the trainer's own
    games_per_actor: int
    rollouts_per_update: int
    threads: int  # the learner's
    timeout: float
    ray: str | None
    learners: int = 1  # processes that share out the games, the trainer's own among them

    @classmethod
    def of(cls, config: Config) -> "Topology":
        machine, runner = config.machine, METHODS[config.run.algo].runner
        is_real, cores = config.run.backend == "sc2", devices.usable_cores()
        if runner == "hogwild" and machine.device.startswith("cuda"):
            raise UsageError(
                "A3C runs on the CPU, where its workers share one set of weights without locks. "
                "For a GPU learner with parallel actors, use --algo=impala or --algo=a2c."
            )
        device = devices.find_device("cpu" if machine.device == "auto" else machine.device)

        actors, learners = machine.actors, _learners(config, device)
        if learners > 1:
            actors = 0
        elif machine.ray is not None:
            actors = _ray_actors(actors, is_real, machine.ray)
        elif actors is None and is_real:
            from sc2gym.game import default_game_count

            actors = default_game_count()
        elif actors is None:
            # Actors in step would wait for every update, which is slower than having none.
            by_runner = {"in_step": 0, "hogwild": cores, "asynchronous": cores // 2}
            actors = min(by_runner[runner], _MOST_DEFAULT_ACTORS)
        if actors == 0 and runner == "hogwild":
            raise UsageError("A3C needs --actors=1 or more. In a single process, it is A2C.")

        games = config.learner.games
        shared_out = math.ceil(games / actors) if actors and runner == "in_step" else games
        games_per_actor = machine.games_per_actor or (
            1 if is_real and learners == 1 else shared_out
        )
        rollouts = {
            "in_step": max(actors, 1),
            "hogwild": 1,
            "asynchronous": min(math.ceil(games / games_per_actor), max(actors, 1)),
        }[runner]
        has_all_cores = runner == "in_step" or machine.ray not in (None, "local")
        free_cores = cores if has_all_cores else max(cores - actors, 1)
        threads = machine.threads or min(max(free_cores // learners, 1), torch.get_num_threads())
        timeout = machine.actor_timeout or (600 if is_real else 30)
        return cls(
            runner,
            device,
            actors,
            games_per_actor,
            rollouts,
            threads,
            timeout,
            machine.ray,
            learners,
        )

    def beside_the_game(self, function: Callable[[], T]) -> T:
        """Call `function` on one machine that plays. The driver of a cluster may have no game."""
        if self.ray in (None, "local"):
            return function()
        from sc2agents.cluster import tasks

        return tasks.on_any_node(function)

    def __str__(self) -> str:
        if self.actors:
            return f"Actors: {self.actors:,}, each with {self.games_per_actor:,} of the games"
        return f"Learners: {self.learners:,}, for {self.games_per_actor:,} games"

    @property
    def games_per_update(self) -> int:
        return self.games_per_actor * self.rollouts_per_update

    def for_network(self, network: Network, config: Config) -> "Topology":
        """With `auto` settled, which until the network is known stands for the CPU."""
        topology = self
        if config.machine.device == "auto" and self.runner != "hogwild":
            device = devices.device_for("auto", network, self.games_per_update)
            topology = dataclasses.replace(self, device=device)
        if config.machine.learners is None and self.ray is None and _mixes_rows(network):
            topology = Topology.of(config.changed(learners=1))
            return topology.for_network(network, config.changed(learners=1))
        if self.learners > 1 and not (config.machine.threads or network.body.is_convolution_heavy):
            topology = dataclasses.replace(topology, threads=1)
        topology._check_memory(network, config.learner.unroll)
        return topology

    def _check_memory(self, network: Network, unroll: int) -> None:
        """Refuse a batch that would not fit, judging by one step through the network."""
        stored = _step_bytes(network)
        learners = self.actors if self.runner == "hogwild" else 1
        learned = devices.activation_bytes(network) if self.device.type == "cpu" else 0
        steps = self.games_per_actor * unroll
        check_memory(
            steps * (max(self.actors, 1) * stored + learners * self.rollouts_per_update * learned)
            + (self.actors + self.learners - 1) * _ACTOR_BYTES * (self.ray in (None, "local")),
            f"Training on {max(self.actors, 1):,} x {self.games_per_actor:,} games, "
            f"{unroll:,} steps at a time,",
            "Lower games, unroll, learners, actors or screen_size.",
        )

    def start_learners(
        self, learner: Learner[Any], plan: Plan, start_one: StartRunner, machine: MachineOptions
    ) -> Runner:
        """The run's runner, given how to start that of one learner."""
        if self.learners == 1:
            return start_one(learner, plan)
        followers: Followers = LocalFollowers()
        if self.ray is not None:
            from sc2agents.cluster.followers import RayFollowers

            followers = RayFollowers(self.threads, gpus=int(self.device.type == "cuda"))
        settle = functools.partial(_settle, self.device, machine)
        return LearnersRunner(
            learner, plan, start_one, followers, self.learners, self.timeout, settle
        )

    def start(self, learner: Learner[Any], plan: Plan, inference: str) -> Runner:
        if self.actors == 0:
            return SerialRunner(learner, plan)
        if self.runner == "hogwild":
            return HogwildRunner(learner, plan, self.actors, self.timeout)
        network, in_step = learner.network, self.runner == "in_step"
        # A small network acts faster on an actor's own core than it can be sent for.
        suits_gpu = self.device.type == "cuda" and network.body.is_convolution_heavy
        learner_decides = inference == "learner" or (inference == "auto" and suits_gpu)
        actors: Actors
        per_call = 1  # rollouts that an actor plays before it reports
        if self.ray is None:
            actors = ProcessActors(
                network, plan, self.actors, self.timeout, learner_decides, in_step
            )
        else:
            from sc2agents.cluster.actors import RayActors

            if not in_step:
                per_call = math.ceil(self.rollouts_per_update / _MOST_CALLS_PER_UPDATE)
            actors = RayActors(network, plan, self.actors, self.timeout, in_step, per_call)
        if in_step:
            return InStepRunner(learner, actors)
        return AsynchronousRunner(learner, actors, self.games_per_update, backlog=per_call)


def _can_share(config: Config) -> bool:
    """Whether several learners can make one update of this algorithm."""
    return config.method.runner == "in_step" and not config.method.learner.learns_action_values


def _learners(config: Config, device: torch.device) -> int:
    machine, asked = config.machine, config.machine.learners
    # Each takes as many steps on a rollout as the others, and so needs a game for each.
    most = config.learner.games // getattr(config.learner, "minibatches", 1)
    if asked is None:
        return max(min(_default_learners(config, device), most), 1)
    if asked == 1:
        return 1
    if not _can_share(config):
        raise UsageError(f"--learners is for a2c and ppo, not {config.run.algo}. Leave it out.")
    if machine.actors or machine.games_per_actor:
        raise UsageError("Learners play their own games. Leave out actors and games_per_actor.")
    if asked > most:
        raise UsageError(
            f"{config.learner.games:,} games are enough for {max(most, 1):,} learners, not "
            f"{asked:,}. Lower --learners, or raise games."
        )
    if machine.ray is not None and asked - 1 > (cpus := _ray_cpus()):
        raise UsageError(
            f"Besides the driver, {asked - 1:,} learners need a CPU each, but the Ray cluster has "
            f"{cpus:,}. Lower --learners, or add nodes first."
        )
    return asked


def _default_learners(config: Config, device: torch.device) -> int:
    """As many as are faster, where they are known to learn the same. A user's own algorithm or
    environment may keep things in its process that others would not see."""
    machine, run = config.machine, config.run
    if not _can_share(config) or machine.actors or machine.games_per_actor or run.backend == "sc2":
        return 1
    most = config.learner.games // _LEAST_DEFAULT_SHARE
    if machine.ray is not None:
        return max(min(_ray_cpus(), most), 2)
    is_ours = config.method.like is None and not run.wrap and not run.env.startswith("<")
    if not is_ours or run.steps < _LEAST_STEPS_TO_SHARE or not config.source().is_game:
        return 1
    if device.type == "cuda":
        return min(torch.cuda.device_count() if device.index is None else 1, most)
    return min(devices.usable_cores() // (machine.threads or 1), most)


def _mixes_rows(network: Network) -> bool:
    """BatchNorm would see only its own learner's share of the batch."""
    return any(
        isinstance(part, torch.nn.modules.batchnorm._BatchNorm) for part in network.modules()
    )


def _settle(device: torch.device, machine: MachineOptions, network: Network, rank: int) -> None:
    """Unless a GPU was named, learners take the machine's in turn. Ray shows each only its own."""
    if device.type == "cuda" and (device.index is None or machine.ray is not None):
        device = torch.device("cuda", rank % torch.cuda.device_count())
    devices.tune(network.to(device), machine.bf16, machine.compile)


def _ray_cpus() -> int:
    from sc2agents.cluster import tasks

    tasks.check_nodes()
    return tasks.cpus()


def _ray_actors(asked: int | None, is_real: bool, address: str) -> int:
    """Each takes one CPU. By default real games take them all, and simulated ones half."""
    cpus = _ray_cpus()
    if asked is not None and asked > cpus:
        raise UsageError(
            f"{asked:,} actors need a CPU each, but the Ray cluster has {cpus:,}. "
            "Lower --actors, or add nodes first."
        )
    if asked is None and is_real and address == "local":
        from sc2gym.game import default_game_count

        return default_game_count()
    return asked or (
        min(cpus, MAX_ACTORS) if is_real else min(max(cpus // 2, 1), _MOST_DEFAULT_ACTORS)
    )


def gpu_bytes(config: Config, network: Network) -> int:
    """Roughly what a run will hold on its GPU, or 0 if it will not take one."""
    topology = Topology.of(config).for_network(network, config)
    if topology.device.type == "cpu":
        return 0
    options = config.learner
    steps = topology.games_per_update * (options.unroll + 1)
    learned = getattr(options, "batch_size", steps // getattr(options, "minibatches", 1))
    weights = sum(tensor.nbytes for tensor in network.weights())
    rollouts = 2 * steps * _step_bytes(network)  # as they were uploaded, and joined
    activations = learned * devices.activation_bytes(network)
    return _CUDA_BYTES + _COPIES_OF_WEIGHTS * weights + rollouts + activations


def _step_bytes(network: Network) -> int:
    step = Rollout.empty(network.interface, 1, 1, network.state_size)
    return sum(tensor.nbytes for tensor in step.tensors())
