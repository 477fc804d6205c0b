"""Runs a trainer's parts without a run folder, so that they can be timed."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from sc2agents.machine import devices
from sc2agents.runners.runner import Runner
from sc2agents.runs import recipes
from sc2agents.runs.folder import RunFolder
from sc2agents.training.trainer import Trainer


def built(**options: Any) -> Trainer:
    """The recipe under `options`, built as `train` would build it."""
    trainer = Trainer(recipes.resolve(options), RunFolder("unused"), None)
    machine = trainer.run.config.machine
    devices.tune(trainer.run.learner.network, machine.bf16)
    return trainer


@contextlib.contextmanager
def started(**options: Any) -> Iterator[tuple[Trainer, Runner]]:
    trainer = built(**options)
    learner, machine = trainer.run.learner, trainer.run.config.machine
    with devices.computing_with(trainer.topology.threads):
        topology = trainer.topology
        runner = topology.start_learners(learner, trainer.plan, topology.start, machine)
        with contextlib.closing(runner):
            yield trainer, runner


def steps_per_second(runner: Runner, seconds: float, warm_up: float = 2.0) -> float:
    while not runner.advance(0.0):  # actors take a while to start
        pass
    for duration in (warm_up, seconds):
        steps, began = 0, time.perf_counter()
        while time.perf_counter() - began < duration:
            steps += sum(report.steps for report in runner.advance(0.0))
    return steps / (time.perf_counter() - began)


def rate_of(seconds: float = 5.0, **options: Any) -> float:
    with started(**options) as (_, runner):
        return steps_per_second(runner, seconds)
