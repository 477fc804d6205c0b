"""Sets a run up to begin with lessons from a teacher, and to keep a good start."""

import copy
import dataclasses
from collections.abc import Callable, Container
from typing import Any

from sc2agents.algorithms.bc import BC, BCOptions
from sc2agents.envs.environments import EnvFunction
from sc2agents.learner import Learner
from sc2agents.runners.collector import Plan
from sc2agents.runners.runner import Runner
from sc2agents.runners.teacher import HandoverRunner, LessonRunner
from sc2agents.runs.config import Config
from sc2agents.training.tutor import Teacher
from sc2gym.errors import UsageError, check_choice

_LESSON_UNROLL = 4
_RAMP_SHARE, _LEAST_VALUE_LOSS = 0.1, 0.2


def with_lessons(config: Config, function: EnvFunction | None) -> Config:
    """A new run with its steps of lessons, and with the functions that its teachers call."""
    run = config.run
    if run.teacher_steps and not run.teacher:
        raise UsageError("teacher_steps needs a teacher. Add --teacher=scripted.")
    if not run.teacher or run.teacher_steps == 0:
        return config
    if config.method.learner.learns_action_values:
        raise UsageError(
            f"A teacher shapes a policy, and {run.algo} learns action values instead. "
            "Use a2c, a3c, ppo or impala."
        )
    if isinstance(run.teacher, dict):
        envs = config.maps or [run.env]
        for name in run.teacher:
            check_choice("map in teacher", name, [*envs, "other"])
        if "other" not in run.teacher and (untaught := [e for e in envs if e not in run.teacher]):
            raise UsageError(
                f"{untaught[0]} has no teacher. Set teacher.{untaught[0]} or teacher.other."
            )
    masked = config.interface.functions
    called = [name for teacher in teachers_of(config, function) for name in teacher.functions]
    return config.changed(
        functions=masked and list(dict.fromkeys([*masked, *called])),
        teacher_steps=run.teacher_steps or round(run.teacher_share * run.steps),
    )


def teachers_of(config: Config, function: EnvFunction | None) -> list[Teacher]:
    """One for each of the run's maps."""
    return [Teacher.on(each, function) for each in config.by_map()]


def keeping_its_start(config: Config, given: Container[str]) -> Config:
    """The run with what RL needs so as not to undo lessons or `init`, unless the user chose.

    A trained policy is sharp, so steps that suit a new one leap. And it is only improved by
    advantages that are right, so the critic must keep its share of the network.
    """
    run, options = config.run, config.flat()
    lessons = run.teacher_steps or 0
    if not (run.init or lessons) or lessons >= run.steps:
        return config
    needs = {"ramp_share": _RAMP_SHARE}
    if options.get("standardise_advantages"):
        needs["least_value_loss"] = _LEAST_VALUE_LOSS
    return config.changed(
        **{name: options[name] or value for name, value in needs.items() if name not in given}
    )


def after_lessons(
    start: Callable[[], Runner],
    config: Config,
    teachers: list[Teacher],
    learner: Learner[Any],
    plan: Plan,
    games: int,
) -> Runner:
    """The runner that `start` gives, preceded by the run's lessons, in `games` games at once."""
    if not config.run.teacher_steps:
        return start()
    options = BCOptions(
        gamma=config.learner.gamma,
        learning_rate=config.run.teacher_learning_rate,
        max_grad_norm=config.learner.max_grad_norm,
        least_value_loss=config.flat().get("least_value_loss", 0.0),
    )
    # The moments are the learner's own, so that they are saved and RL goes on with them.
    optimiser = copy.copy(learner.optimiser)
    optimiser.options = options
    student = BC(learner.network, optimiser, options)
    unroll = config.learner.unroll if plan.state_size else _LESSON_UNROLL
    lessons = dataclasses.replace(plan.for_actor(0, 2**31), games=games, unroll=unroll, detours=0)
    share = min(config.run.teacher_steps / config.run.steps, 1)
    return HandoverRunner(lambda: LessonRunner(student, lessons, teachers), start, share)
