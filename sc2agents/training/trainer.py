"""`train`: from a few options to a finished run folder and its agent."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import re
import time
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sc2agents.agents import Agent, TrainedAgent, find_checkpoint
from sc2agents.envs.environments import EnvFunction
from sc2agents.envs.normalisers import check_fit
from sc2agents.evaluation import Result, evaluate
from sc2agents.learner import Learner
from sc2agents.machine import devices
from sc2agents.methods import METHODS
from sc2agents.networks import build_network
from sc2agents.optimiser import Optimiser
from sc2agents.registry import suggesting
from sc2agents.runners.collector import Plan
from sc2agents.runners.runner import Runner
from sc2agents.runs import recipes
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.given import check_resumable, given_options, keeping_its_budget
from sc2agents.training import schedules, starting, teaching
from sc2agents.training.control import Callback, Callbacks, PeriodicEvaluation
from sc2agents.training.fitting import fitted
from sc2agents.training.loop import Observer, Run, run_to_end
from sc2agents.training.probing import probe, probe_here, settled
from sc2agents.training.topology import Topology, cluster_of
from sc2gym.errors import UsageError

_log = logging.getLogger(__name__)


def train(
    env: str | Sequence[str] | EnvFunction | None = None,
    algo: str | type | None = None,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    resume: str | Path | None = None,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    **options: Any,
) -> Agent:
    """Train an agent into the folder `out`, or go on with the run in `resume`.

    `env` is a map, several maps, a Gymnasium id, or a function that makes an environment.
    `options` are those of docs/options.md, such as steps, seed, network and device. They override
    the `config` file, which overrides the recipe. A class or function may stand for the name of an
    algorithm, a network or a wrapper. Each of `callbacks` gets every row of metrics and the live
    agent, and may answer True to save and stop.
    """
    function = env if callable(env) else None
    observer = Callbacks(callbacks or (), function)
    options |= {"env": None if function else env, "algo": algo}
    given = given_options(config, options, out, resume)
    if resume is not None:
        return _resume(RunFolder(resume), given, function, progress, observer)

    resolved, start = _new_run(given, function)
    folder = RunFolder(out if out is not None else new_folder(resolved))
    folder.check_unused()
    with cluster_of(resolved):
        trainer = Trainer(resolved, folder, function)
        if start:
            trainer.start_from(start, given)
        with folder.locked():
            folder.check_unused()  # again, now that no other trainer can be starting
            return trainer.finish(progress, observer)


def planned(
    out: str | None = None, config: str | None = None, resume: str | None = None, **options: Any
) -> Config:
    """The options that `train` would run with. Nothing is written, and no cluster or real game is
    started, so on `sc2` those that only the game can settle are left open."""
    given = given_options(config, options, out, resume)
    if resume is not None:
        return _resumed_run(RunFolder(resume), given)[0]
    resolved = _new_run(given, None)[0]
    source = resolved.source()
    if resolved.run.backend == "sc2":
        return resolved
    found = probe_here(resolved, source)
    resolved = settled(resolved, source, found)
    build_network(found.interface, resolved.network)  # which may refuse the options
    return resolved


def _new_run(
    given: dict[str, Any], function: EnvFunction | None
) -> tuple[Config, Checkpoint | None]:
    """Its config, and the agent that it starts from."""
    if given.get("data") is not None:
        raise UsageError("train learns by playing. To learn from data, use: sc2agents offline")
    init = given.get("init")
    start = find_checkpoint(init, function or given.get("env")) if init else None
    inherited = starting.inherited(start, given, function) if start else {}
    config = teaching.with_lessons(recipes.resolve(inherited | given, function), function)
    if start and not config.run.teacher:
        config = config.changed(**starting.credit(start))
    config = config.with_rules_of_today(config.source(function))
    return teaching.keeping_its_start(config, given), start


def _resumed_run(folder: RunFolder, given: dict[str, Any]) -> tuple[Config, Checkpoint | None]:
    """Its config, and the checkpoint that it goes on from."""
    checkpoint = folder.latest(skip_damaged=True)
    before = checkpoint.config if checkpoint else folder.read_config()
    if before.run.data is not None:
        raise UsageError(f"This run is offline. Go on with: {folder.resume_command(before)}")
    config = before.changed(**given)
    check_resumable(before, config)
    steps_done = checkpoint.counters.steps if checkpoint else 0
    return keeping_its_budget(before, config, steps_done), checkpoint


def _resume(
    folder: RunFolder,
    given: dict[str, Any],
    function: EnvFunction | None,
    progress: bool,
    callbacks: Callbacks,
) -> Agent:
    folder.check_can_resume()
    with folder.locked(), contextlib.ExitStack() as cleanup:
        config, checkpoint = _resumed_run(folder, given)
        cleanup.enter_context(cluster_of(config))
        trainer = Trainer(config, folder, function, checkpoint)
        if checkpoint:
            trainer.restore(checkpoint)
        elif config.run.init:
            trainer.start_from(find_checkpoint(config.run.init, function or config.run.env), given)
        return trainer.finish(progress, callbacks)


class Trainer:
    """Builds a run, refusing whatever is wrong with it before anything is written."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        function: EnvFunction | None,
        resumed: Checkpoint | None = None,
    ) -> None:
        self.topology, self.function = Topology.of(config), function
        source, noted = config.source(function), config.run.modules
        found = probe(config, source)
        config, interface = settled(config, source, found), found.interface
        steps_done = resumed.counters.steps if resumed else 0
        if resumed and not resumed.interface.difference(interface):
            interface = resumed.interface  # with the scales that its weights rely on
        sources = [each.source(function).normalised_by(found.moments) for each in config.by_map()]
        if config.run.vary_rules:  # here alone: no score is taken from these games
            sources = [each.with_options(vary_rules=True) for each in sources]
        # A teacher's file need not outlast its lessons.
        has_lessons = steps_done < (config.run.teacher_steps or 0)
        self.teachers = teaching.teachers_of(config, function) if has_lessons else []

        # A resumed run goes on to new games.
        seed = int(np.random.SeedSequence([config.run.seed, steps_done]).generate_state(1)[0])
        torch.manual_seed(seed)
        # One thread, so that the first weights do not depend on the machine.
        with devices.computing_with(1), suggesting(noted):
            network = build_network(interface, config.network)
            detours = getattr(config.learner, "detours", 0.0) * network.body.chooses_calls
            games, unroll = self.topology.games_per_actor, config.learner.unroll
            self.plan = Plan(
                sources[0],
                interface,
                games,
                unroll,
                network.state_size,
                seed,
                detours=detours,
                later_maps=tuple(sources[1:]),
            )
            self.topology = fitted(config, network, self.plan)
        network.to(self.topology.device)
        optimiser = Optimiser(network, config.learner)
        learner = METHODS[config.run.algo].learner(network, optimiser, config.learner)
        schedules.begin(learner, config)
        self.run = Run(config, folder, learner, found.backend, game_version=found.game_version)
        self.run.step_mul = found.settings.step_mul if found.settings else 0

    def start_from(self, start: Checkpoint, given: Container[str]) -> None:
        learner, config = self.run.learner, self.run.config
        learner.start_from(starting.weights_for(learner.network, config, start))
        self._take_moments(start)
        schedules.go_on_after_init(learner, start, config, given)

    def _take_moments(self, checkpoint: Checkpoint) -> None:
        if moments := checkpoint.moments:
            check_fit(moments, self.plan.source.moments, self.run.config.run.env)
            self.run.moments = moments
            source = self.plan.source.normalised_by(moments)
            self.plan = dataclasses.replace(self.plan, source=source)

    def restore(self, checkpoint: Checkpoint) -> None:
        learner, config = self.run.learner, self.run.config
        if difference := starting.difference(checkpoint, config, learner.network):
            raise UsageError(
                f"The checkpoint does not fit this run on {config.run.env}: {difference}."
            )
        self._take_moments(checkpoint)
        learner.start_from(checkpoint.network().state_dict())
        if checkpoint.backend != self.run.backend:
            raise UsageError(
                f"This run played on {checkpoint.backend}, but would now play on "
                f"{self.run.backend}. Start a new run with --init, so that scores are not mixed."
            )
        with checkpoint.restoring(self.run.learner):
            self.run.learner.load_state_dict(checkpoint.learner)
            schedules.go_on_after_resume(self.run.learner, checkpoint, self.run.config)
        self.run.counters, self.run.metrics_bytes = checkpoint.counters, checkpoint.metrics_bytes
        with contextlib.suppress(UsageError):
            status = self.run.folder.read_status()
            if status.get("steps") == checkpoint.counters.steps >= self.run.config.run.steps:
                self.run.evaluation = status.get("evaluation")  # no step is left to outdate it

    def finish(self, progress: bool, *observers: Observer) -> Agent:
        run, machine = self.run, self.run.config.machine
        _log.info("%s\n%s", _introduction(run), self.topology)
        run.folder.note_played(self.plan.source)
        devices.tune(run.learner.network, machine.bf16)
        judge = PeriodicEvaluation(run, self.function, self._score)
        with devices.computing_with(self.topology.threads):
            run_to_end(run, self._start_runner, progress, observers, judge)
            agent = TrainedAgent(str(run.folder.path), run.checkpoint(), function=self.function)
            run.set_status("finished")
            if self._wants_final_score():
                run.score(lambda: self._score(agent, progress=progress))
        return agent

    def _score(self, agent: Agent, seed: int = 1000, progress: bool = False) -> list[Result]:
        """On each map."""
        options, episodes = self.run.config.run, self.run.eval_episodes
        score = functools.partial(
            evaluate, agent, episodes, seed, progress=progress, max_steps=options.eval_max_steps
        )
        if options.backend == "sc2":
            return [self.topology.beside_the_game(score)]
        return [score(env=name) for name in agent.maps or [None]]

    def _start_runner(self) -> Runner:
        config, topology, teachers = self.run.config, self.topology, self.teachers

        def start_one(learner: Learner[Any], plan: Plan) -> Runner:
            """It is sent to the other learners, so it must not refer to `self`."""
            return teaching.after_lessons(
                lambda: topology.start(learner, plan),
                config,
                teachers,
                learner,
                plan,
                games=plan.games * topology.rollouts_per_update,
            )

        return topology.start_learners(self.run.learner, self.plan, start_one, config.machine)

    def _wants_final_score(self) -> bool:
        run = self.run
        if run.config.run.eval_episodes is not None:
            return run.config.run.eval_episodes > 0
        return run.backend != "gymnasium" or run.counters.episodes > 0  # or they may never end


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
        f"steps: {config.network.network} network, {network.device}, {run.folder.path}",
        f"Recipe: {config.run.recipe or 'none'}",
    ]
    if config.run.wrap:
        lines.append(f"Wrapped in {', '.join(config.run.wrap)}; scores are the environment's own")
    if config.run.teacher_steps:
        teachers = dict.fromkeys(str(config.teacher_on(e.run.env)) for e in config.by_map())
        lines.append(f"The first {config.run.teacher_steps:,} steps imitate {', '.join(teachers)}")
    if config.interface.functions and network.interface.functions:
        lines.append(f"Functions: {', '.join(network.interface.functions)}; the rest are masked")
    if config.interface.fixed_arguments and network.interface.functions:
        lines.append(f"Arguments fixed at 0: {', '.join(config.interface.fixed_arguments)}")
    return "\n".join(lines)
