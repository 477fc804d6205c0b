"""Decides which processes play how many games on which device, and starts the runner for that.

A2C and PPO share their games out among learners. Actors, which only play, are for IMPALA and for
the real game. A3C's workers also go by that name.
"""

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
from sc2agents.networks.network import Network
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
    if config.method.runner == "hogwild":
        raise UsageError("A3C's workers share one machine's memory. With --ray, use --algo=impala.")
    if not (takes_actors(config) or takes_learners(config)):
        raise UsageError(f"{config.run.algo} uses a cluster only on the real game. Use --ray=none.")
    if takes_actors(config) and machine.actors == 0 and (machine.learners or 1) == 1:
        raise UsageError("--ray needs --actors=1 or more. For one process, use --ray=none.")
    if not takes_actors(config) and machine.learners == 1:
        raise UsageError("--ray needs --learners=2 or more. For one process, use --ray=none.")
    if config.run.teacher_steps and config.run.backend == "sc2" and machine.ray != "local":
        raise UsageError(
            "A teacher's lessons would play real games on the driver, not on the cluster. Take "
            "them in a run without --ray, and start this one from it with --init."
        )
    with connected(machine.ray):
        yield


def takes_learners(config: Config) -> bool:
    return config.method.runner == "in_step" and not config.method.learner.learns_action_values


def takes_actors(config: Config) -> bool:
    """Actors in step stand idle during each update, which only a slow game makes up for."""
    return config.method.runner != "in_step" or config.run.backend == "sc2"


@dataclasses.dataclass(frozen=True)
class Topology:
    runner: str
    device: torch.device
    learners: int  # processes that share out the games, the trainer's own among them
    actors: int  # processes; with 0, the learners play
    games_per_actor: int  # with no actors, all the games
    rollouts_per_update: int
    threads: int  # each learner's
    timeout: float
    ray: str | None

    @classmethod
    def of(cls, config: Config, network: Network | None = None) -> "Topology":
        """`auto` stands for the CPU here; see `fitting.fitted`. The network refines the rest."""
        machine, runner = config.machine, config.method.runner
        is_real, cores = config.run.backend == "sc2", devices.usable_cores()
        if runner == "hogwild" and machine.device.startswith("cuda"):
            raise UsageError(
                "A3C runs on the CPU, where its workers share one set of weights without locks. "
                "For a GPU, use --algo=a2c or --algo=impala."
            )
        device = devices.find_device("cpu" if machine.device == "auto" else machine.device)
        learners = _learners(config, device, network)
        actors = _actors(config) if learners == 1 else 0

        games = config.learner.games
        games_per_actor = machine.games_per_actor or (1 if is_real and learners == 1 else games)
        rollouts = {
            "in_step": max(actors, 1),
            "hogwild": 1,
            "asynchronous": min(math.ceil(games / games_per_actor), max(actors, 1)),
        }[runner]
        has_all_cores = runner == "in_step" or machine.ray not in (None, "local")
        free_cores = cores // learners if has_all_cores else cores - actors
        # Beside other learners, threads that wait for small operations only get in the way.
        if learners > 1 and (machine.ray or not (network and network.body.is_convolution_heavy)):
            free_cores = 1
        threads = machine.threads or min(max(free_cores, 1), torch.get_num_threads())
        timeout = machine.actor_timeout or (600 if is_real else 30)
        counts = learners, actors, games_per_actor, rollouts, threads
        return cls(runner, device, *counts, timeout, machine.ray)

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
    def games_per_learner(self) -> int:
        """In one update, at most."""
        return math.ceil(self.games_per_actor * self.rollouts_per_update / self.learners)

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

    def start(self, learner: Learner[Any], plan: Plan) -> Runner:
        """The runner of one learner, with its actors if it has any."""
        if self.actors == 0:
            return SerialRunner(learner, plan)
        if self.runner == "hogwild":
            return HogwildRunner(learner, plan, self.actors, self.timeout)
        network, in_step = learner.network, self.runner == "in_step"
        actors: Actors
        per_call = 1  # rollouts that an actor plays before it reports
        if self.ray is None:
            actors = ProcessActors(network, plan, self.actors, self.timeout, in_step)
        else:
            from sc2agents.cluster.actors import RayActors

            if not in_step:
                per_call = math.ceil(self.rollouts_per_update / _MOST_CALLS_PER_UPDATE)
            actors = RayActors(network, plan, self.actors, self.timeout, in_step, per_call)
        if in_step:
            return InStepRunner(learner, actors)
        return AsynchronousRunner(learner, actors, self.games_per_learner, backlog=per_call)


def _learners(config: Config, device: torch.device, network: Network | None) -> int:
    machine, asked = config.machine, config.machine.learners
    if (machine.actors or machine.games_per_actor) and not takes_actors(config):
        advice = "Use --learners" if takes_learners(config) else "Leave them out"
        raise UsageError(
            f"{config.run.algo} has actors and games_per_actor only on the real game. {advice}."
        )
    # Each takes as many steps on a rollout as the others, and so needs a game for each step.
    most = max(config.learner.games // getattr(config.learner, "minibatches", 1), 1)
    if asked in (None, 1):
        return asked or min(_default_learners(config, device, network), most)
    assert asked is not None
    if not takes_learners(config):
        raise UsageError(f"--learners is for a2c and ppo, not {config.run.algo}. Leave it out.")
    if machine.actors or machine.games_per_actor:
        raise UsageError("Learners play their own games. Leave out actors and games_per_actor.")
    if asked > most:
        raise UsageError(
            f"{config.learner.games:,} games are enough for {most:,} learners, not {asked:,}. "
            "Lower --learners, or raise games."
        )
    if machine.ray is not None and asked - 1 > (cpus := _ray_cpus()):
        raise UsageError(
            f"Besides the driver, {asked - 1:,} learners need a CPU each, but the Ray cluster has "
            f"{cpus:,}. Lower --learners, or add nodes first."
        )
    return asked


def _default_learners(config: Config, device: torch.device, network: Network | None) -> int:
    """As many as are faster, where they are known to learn what one would."""
    machine, run = config.machine, config.run
    if not takes_learners(config) or takes_actors(config):
        return 1
    most = max(config.learner.games // _LEAST_DEFAULT_SHARE, 1)
    if machine.ray is not None:
        return max(min(_ray_cpus(), most), 2)
    # The user's code may keep things in its process, and BatchNorm would see only one share.
    is_ours = config.method.like is None and not run.wrap and not run.env.startswith("<")
    parts = network.modules() if network else ()
    mixes_rows = any(isinstance(part, torch.nn.modules.batchnorm._BatchNorm) for part in parts)
    is_long = run.steps >= _LEAST_STEPS_TO_SHARE
    if not (is_ours and is_long and config.source().is_game) or mixes_rows or machine.actors == 0:
        return 1
    if device.type == "cuda":
        return min(torch.cuda.device_count() if device.index is None else 1, most)
    return min(max(devices.usable_cores() // (machine.threads or 1), 1), most)


def _settle(device: torch.device, machine: MachineOptions, network: Network, rank: int) -> None:
    """Unless a GPU was named, learners take the machine's in turn. Ray shows each only its own."""
    if device.type == "cuda" and (device.index is None or machine.ray is not None):
        device = torch.device("cuda", rank % torch.cuda.device_count())
    devices.tune(network.to(device), machine.bf16)


def _actors(config: Config) -> int:
    """By default real games take all the CPUs that they may, A3C all, and IMPALA half."""
    asked, address = config.machine.actors, config.machine.ray
    is_real, is_hogwild = config.run.backend == "sc2", config.method.runner == "hogwild"
    if asked == 0 and is_hogwild:
        raise UsageError("A3C needs --actors=1 or more. In a single process, it is A2C.")
    if not takes_actors(config):
        return 0
    cpus = devices.usable_cores() if address is None else _ray_cpus()
    if asked is not None and address is not None and asked > cpus:
        raise UsageError(
            f"{asked:,} actors need a CPU each, but the Ray cluster has {cpus:,}. "
            "Lower --actors, or add nodes first."
        )
    if asked is not None:
        return asked
    if is_real and address in (None, "local"):
        from sc2gym.game import default_game_count

        return default_game_count()
    if is_real:
        return min(cpus, MAX_ACTORS)
    return min(cpus if is_hogwild else max(cpus // 2, address is not None), _MOST_DEFAULT_ACTORS)


def _ray_cpus() -> int:
    from sc2agents.cluster import tasks

    tasks.check_nodes()
    return tasks.cpus()
