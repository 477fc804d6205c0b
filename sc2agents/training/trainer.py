"""`train`: from a few options to a finished run folder and its agent."""

import contextlib
import functools
import itertools
import logging
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sc2agents.agents import Agent, TrainedAgent, find_checkpoint
from sc2agents.envs.environments import EnvFunction, EnvSource, backend_of, game_settings
from sc2agents.envs.interface import Interface
from sc2agents.evaluation import evaluate
from sc2agents.machine import devices
from sc2agents.methods import METHODS
from sc2agents.networks import build_network, default_network
from sc2agents.optimiser import Optimiser
from sc2agents.runners.collector import Plan
from sc2agents.runners.runner import Runner
from sc2agents.runs import recipes
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config, GameOptions, InterfaceOptions, MachineOptions
from sc2agents.runs.config_file import read_options
from sc2agents.runs.folder import RunFolder
from sc2agents.training import teaching
from sc2agents.training.clips import Clips
from sc2agents.training.loop import Run, run_to_end
from sc2agents.training.topology import Topology, cluster_of
from sc2gym.batch import Settings
from sc2gym.errors import UsageError

_log = logging.getLogger(__name__)


def train(
    env: str | EnvFunction | None = None,
    algo: str | None = None,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    resume: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent into the folder `out`, or go on with the run in `resume`.

    `env` is a map, a Gymnasium id, or a function that makes an environment. `options` are those of
    docs/options.md, such as steps, seed, network and device. They override the `config` file, which
    overrides the recipe.
    """
    function = env if callable(env) else None
    options |= {"env": None if function else env, "algo": algo}
    given = given_options(config, options, out, resume)
    if given.get("data") is not None:
        raise UsageError("train learns by playing. To learn from data, use: sc2agents offline")
    if resume is not None:
        return _resume(RunFolder(resume), given, function, progress)

    init = given.get("init")
    start = find_checkpoint(init, function or given.get("env")) if init else None
    resolved = recipes.resolve(
        (_inherited(start, given, function) if start else {}) | given, function
    )
    resolved = teaching.with_teacher(resolved, function)
    folder = RunFolder(out if out is not None else new_folder(resolved))
    folder.check_unused()
    with cluster_of(resolved):
        trainer = Trainer(resolved, folder, function)
        if start:
            trainer.take_weights(start, f"The agent {init}")
        with folder.locked():
            folder.check_unused()  # again, now that no other trainer can be starting
            return trainer.finish(progress)


def given_options(
    config: str | Path | None,
    options: dict[str, Any],
    out: str | Path | None,
    resume: str | Path | None,
) -> dict[str, Any]:
    """The options that have a value, over those of the `config` file."""
    if resume is not None and out is not None and Path(out).resolve() != Path(resume).resolve():
        raise UsageError("A resumed run stays in its own folder. Leave out --out.")
    given = read_options(Path(config).expanduser()) if config is not None else {}
    return given | {
        name: str(value) if isinstance(value, Path) else value
        for name, value in options.items()
        if value is not None
    }


def check_resumable(before: Config, config: Config) -> None:
    for name, value in config.flat().items():
        free = name in ("steps", "eval_episodes", *MachineOptions.model_fields)
        if not free and value != before.flat()[name]:
            raise UsageError(
                f"This run has {name}={before.flat()[name]}, and resuming cannot change that. "
                "To go on from its weights with other options, start a new run with --init."
            )


def _resume(
    folder: RunFolder, given: dict[str, Any], function: EnvFunction | None, progress: bool
) -> Agent:
    folder.check_is_run()
    with folder.locked(), contextlib.ExitStack() as cleanup:
        checkpoint = folder.latest(skip_damaged=True)
        before = checkpoint.config if checkpoint else folder.read_config()
        if before.run.data is not None:
            raise UsageError(f"This run is offline. Go on with: {folder.resume_command(before)}")
        config = before.changed(**given)
        check_resumable(before, config)
        cleanup.enter_context(cluster_of(config))
        trainer = Trainer(config, folder, function, checkpoint.counters.steps if checkpoint else 0)
        if checkpoint:
            trainer.restore(checkpoint)
        elif config.run.init:
            start = find_checkpoint(config.run.init, function or config.run.env)
            trainer.take_weights(start, f"The agent {config.run.init}")
        return trainer.finish(progress)


class Trainer:
    """Builds a run, refusing whatever is wrong with it before anything is written."""

    def __init__(
        self, config: Config, folder: RunFolder, function: EnvFunction | None, steps_done: int = 0
    ) -> None:
        self.topology, self.function = Topology.of(config), function
        source = config.source(function)
        interface, settings, backend = probe(config, source)
        config = config.with_settings(settings if source.is_game else None)
        if config.network.network == "auto":
            config = config.changed(network=default_network(interface))

        # A resumed run goes on to new games.
        seed = int(np.random.SeedSequence([config.run.seed, steps_done]).generate_state(1)[0])
        torch.manual_seed(seed)
        with devices.computing_with(1):  # so that the first weights do not depend on the machine
            network = build_network(interface, config.network)
            self.topology.check_memory(network, config.learner.unroll)
        network.to(self.topology.device)
        optimiser = Optimiser(network, config.learner)
        learner = METHODS[config.run.algo].learner(network, optimiser, config.learner)
        self.run = Run(
            config, folder, learner, backend, step_mul=settings.step_mul if settings else 0
        )
        games, unroll = self.topology.games_per_actor, config.learner.unroll
        self.plan = Plan(source, interface, games, unroll, network.state_size, seed)

    def take_weights(self, checkpoint: Checkpoint, whose: str) -> None:
        learner, config = self.run.learner, self.run.config
        difference = checkpoint.interface.difference(learner.network.interface)
        for name, value in checkpoint.config.network:
            if value != getattr(config.network, name):
                difference = f"its {name} is {value}, not {getattr(config.network, name)}"
        if difference:
            raise UsageError(f"{whose} does not fit this run on {config.run.env}: {difference}.")
        learner.start_from(checkpoint.network().state_dict())

    def restore(self, checkpoint: Checkpoint) -> None:
        self.take_weights(checkpoint, "The checkpoint")
        if checkpoint.backend != self.run.backend:
            raise UsageError(
                f"This run played on {checkpoint.backend}, but would now play on "
                f"{self.run.backend}. Start a new run with --init, so that scores are not mixed."
            )
        self.run.learner.load_state_dict(checkpoint.learner)
        self.run.counters, self.run.metrics_bytes = checkpoint.counters, checkpoint.metrics_bytes

    def finish(self, progress: bool) -> Agent:
        run, machine = self.run, self.run.config.machine
        _log.info("%s", _introduction(run))
        devices.tune(run.learner.network, machine.bf16, machine.compile)
        with devices.computing_with(self.topology.threads):
            run_to_end(run, self._start_runner, progress, [Clips(self.plan.source, run)])
            agent = TrainedAgent(str(run.folder.path), run.checkpoint(), function=self.function)
            agent.move_to(self.function or run.config.run.env, None)
            run.set_status("finished", evaluation=None)
            if episodes := self._final_episodes():
                score = functools.partial(evaluate, agent, episodes, progress=progress)
                needs_game = run.config.run.backend == "sc2"
                result = self.topology.beside_the_game(score) if needs_game else score()
                run.set_status("finished", evaluation=result.to_dict())
        return agent

    def _start_runner(self) -> Runner:
        config, learner, topology = self.run.config, self.run.learner, self.topology
        return teaching.after_lessons(
            lambda: topology.start(learner, self.plan, config.machine.inference),
            config,
            learner,
            self.plan,
            games=topology.games_per_actor * topology.rollouts_per_update,
        )

    def _final_episodes(self) -> int:
        run = self.run
        if run.config.run.eval_episodes is not None:
            return run.config.run.eval_episodes
        if run.backend == "gymnasium" and not run.counters.episodes:
            return 0  # its episodes may never end
        return 100 if run.backend in ("sim", "gymnasium") else 10


def probe(config: Config, source: EnvSource) -> tuple[Interface, Settings | None, str]:
    """The interface, settings and backend, as found on every machine that will play."""
    if config.machine.ray is None:
        return _probe_here(config, source)
    from sc2agents.cluster import tasks

    question = functools.partial(_probe_here, config, source)
    return tasks.agreed(question, f"what {source.name} is")


def _probe_here(config: Config, source: EnvSource) -> tuple[Interface, Settings | None, str]:
    with contextlib.closing(source.make_vec(1)) as envs:
        return config.describe(envs), game_settings(envs), backend_of(envs)


def _inherited(
    start: Checkpoint, given: dict[str, Any], function: EnvFunction | None
) -> dict[str, Any]:
    """What a run takes over from the agent that it starts from, so that the weights fit."""
    before = start.config
    options = before.network.model_dump() | {"teacher": before.run.teacher}
    if before.run.teacher and not given.get("teacher"):
        options["teacher_steps"] = 0  # its results still name the teacher
    env = given.get("env", before.run.env.rpartition(":")[2])
    names = [name for name in InterfaceOptions.model_fields if name != "env_options"]
    if env == before.run.env and not function:
        names.append("env_options")
    if not function:
        names += GameOptions.model_fields
        options["env"] = env
    return options | {name: before.flat()[name] for name in names}


def new_folder(config: Config) -> Path:
    env = re.sub(r"[^\w.-]+", "-", config.run.env).strip("-.")
    path = stem = Path("runs", f"{env}-{config.run.algo}-{time.strftime('%Y%m%d-%H%M%S')}")
    for number in itertools.count(2):
        if not path.exists():
            break
        path = stem.with_name(f"{stem.name}-{number}")
    return path


def _introduction(run: Run) -> str:
    config, network = run.config, run.learner.network
    lines = [
        f"Training {config.run.algo} on {config.run.env} ({run.backend}) for {config.run.steps:,} "
        f"steps: {config.network.network} network, {network.device}, {run.folder.path}"
    ]
    if config.run.teacher_steps:
        lines.append(f"The first {config.run.teacher_steps:,} steps imitate the scripted teacher")
    if config.interface.functions and network.interface.functions:
        lines.append(f"Functions: {', '.join(network.interface.functions)}; the rest are masked")
    if config.interface.fixed_arguments and network.interface.functions:
        lines.append(f"Arguments fixed at 0: {', '.join(config.interface.fixed_arguments)}")
    return "\n".join(lines)
