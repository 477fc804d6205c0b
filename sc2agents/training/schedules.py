"""Has a run's schedules go on from where they stood, under a new budget or after `--init`."""

from collections.abc import Container
from typing import Any

from sc2agents.learner import Learner
from sc2agents.optimiser import Turn
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.training.starting import knows_the_task

_EXPLORATION = ("entropy_weight", "exploration_share")


def go_on_after_resume(learner: Learner[Any], checkpoint: Checkpoint, config: Config) -> None:
    """`learner` has its stored state already."""
    steps = checkpoint.counters.steps
    before, now = _progress(checkpoint.config, steps), _progress(config, steps)
    if before != now and now < 1:
        learner.turn_at(Turn(now, learner.onward(before), learner.optimiser.rate_at(before)))


def go_on_after_init(
    learner: Learner[Any], start: Checkpoint, config: Config, given: Container[str]
) -> None:
    """It explores afresh only on another environment, or if the user says how much."""
    before = start.config
    if knows_the_task(start, config) and not any(name in given for name in _EXPLORATION):
        turn = Turn(*start.learner.get("turn", ()))
        learner.turn_at(Turn(stood=turn.onward(_progress(before, start.counters.steps))))


def _progress(config: Config, steps: int) -> float:
    """Of the learner's own training, which follows any lessons."""
    lessons = config.run.teacher_steps or 0
    return min(max(steps - lessons, 0) / max(config.run.steps - lessons, 1), 1)
