"""Fits a run's schedules to its budget. Under a new one, or after `--init`, they go on from where
they stood."""

from collections.abc import Container
from typing import Any

from sc2agents.learner import Learner
from sc2agents.optimiser import Turn
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.training.starting import knows_the_task

_EXPLORATION = ("entropy_weight", "exploration_share")


def begin(learner: Learner[Any], config: Config) -> None:
    learner.turn_at(Turn(speed_up=_speed_up(config)))


def go_on_after_resume(learner: Learner[Any], checkpoint: Checkpoint, config: Config) -> None:
    """`learner` has its stored state already."""
    steps = checkpoint.counters.steps
    before, now = _progress(checkpoint.config, steps), _progress(config, steps)
    if before != now and now < 1:
        rate = learner.optimiser.rate_at(before)
        learner.turn_at(Turn(now, learner.onward(before), rate, _speed_up(config)))


def go_on_after_init(
    learner: Learner[Any], start: Checkpoint, config: Config, given: Container[str]
) -> None:
    """It explores afresh only on another environment, or if the user says how much."""
    before = start.config
    if knows_the_task(start, config) and not any(name in given for name in _EXPLORATION):
        stood = Turn(*start.learner.get("turn", ())).onward(_progress(before, start.counters.steps))
        learner.turn_at(Turn(stood=stood, speed_up=_speed_up(config)))


def _speed_up(config: Config) -> float:
    """How many times the run's own training is as long as its exploration may be."""
    if (most := config.run.exploration_steps) is None:
        return 0.0
    return (config.run.steps - (config.run.teacher_steps or 0)) / (most * len(config.by_map()))


def _progress(config: Config, steps: int) -> float:
    """Of the learner's own training, which follows any lessons."""
    lessons = config.run.teacher_steps or 0
    return min(max(steps - lessons, 0) / max(config.run.steps - lessons, 1), 1)
