"""Any agent as a teacher: it looks at its student's games through its own inputs."""

import contextlib
import copy
import dataclasses
from typing import Any

import numpy as np

from sc2agents.agents import Agent, TrainedAgent, load
from sc2agents.agents.untrained import ScriptedAgent
from sc2agents.envs.environments import EnvFunction, EnvSource
from sc2agents.runners.collector import Collector
from sc2agents.runs.config import Config
from sc2gym import scripted, spec
from sc2gym.adapters import FullView
from sc2gym.batch import Array, Settings
from sc2gym.errors import UsageError
from sc2gym.objects.reader import Reader


@dataclasses.dataclass
class Teacher:
    """An agent that is fit to teach on one environment. It can be sent to another process."""

    agent: Agent
    view: FullView | None  # its own; None if it sees just what the student does
    functions: tuple[str, ...]  # all that it may call
    greedy: bool = False

    @classmethod
    def on(cls, config: Config, function: EnvFunction | None) -> "Teacher":
        """The teacher of a run on one environment."""
        name, source = str(config.teacher_on(config.run.env)), config.source(function)
        agent = load(name, env=function or config.run.env, backend=config.run.backend)
        is_full_game = source.is_game and not source.is_move_only
        if isinstance(agent, ScriptedAgent) and is_full_game:
            blind = {"screen_layers": (), "minimap_layers": (), "last_action": False}
            needs = blind | scripted.needs(str(source.map_name))
            agent.config = agent.config.changed(**config.game.model_dump() | needs)
            view = agent.source().full_view()
            agent.adapt(view.settings, view.action_space)
            return cls(agent, view, scripted.player_for(view.settings).functions)
        if not isinstance(agent, TrainedAgent):
            raise UsageError(
                f"{name} cannot teach on {config.run.env}. A teacher is a trained agent, or "
                "`scripted` on a minigame's full interface."
            )
        own, functions = agent.source(), agent.network.interface.functions
        shares_inputs = not is_full_game or bool(own.wraps)
        if shares_inputs:
            _check_alike(name, own, source)
        with contextlib.closing((source if shares_inputs else own).make_vec(1)) as envs:
            agent.check_fits(envs)
        if shares_inputs:
            return cls(agent, None, functions, config.run.teacher_greedy)
        view, step_mul = own.full_view(), source.full_view().settings.step_mul
        if view.settings.step_mul != step_mul:
            raise UsageError(
                f"The teacher {name} has step_mul={view.settings.step_mul}, not {step_mul}. "
                "Give the run the same."
            )
        return cls(agent, view, functions, config.run.teacher_greedy)

    def __call__(self, collector: Collector, seed: int) -> "Tutor":
        return Tutor(self, collector, seed)


def _check_alike(name: str, own: EnvSource, source: EnvSource) -> None:
    if own.wraps != source.wraps or own.moments or own.objects != source.objects:
        raise UsageError(
            f"The teacher {name} sees {source.name} through wrappers or running statistics of its "
            "own, which cannot be applied to another agent's games. Give the run the same `wrap`, "
            "or record the teacher and use: sc2agents offline"
        )


class Tutor:
    """A teacher at work on one batch of games."""

    def __init__(self, teacher: Teacher, collector: Collector, seed: int) -> None:
        self.agent, self.view, self.collector = copy.copy(teacher.agent), teacher.view, collector
        self.agent.seed(seed)
        self.greedy, self.reader, envs = teacher.greedy, None, collector.envs
        self.games: Any = envs.unwrapped
        if self.view and (rows := self.agent.source().objects):
            spaces = self.view.observation_space, self.view.action_space
            self.reader = Reader(*spaces, rows, envs.num_envs, self.view.settings.step_mul)

    def advise(self, first: Array) -> Any:
        """The actions that it would take now, for the student's environment. `first` is [N]."""
        self.agent.reset(first)
        if self.view is None:
            mask, seen = self.collector.mask, self.collector.observations
            return self.agent.act_within(mask, seen, self.greedy)
        seen = self.games.observe_as(self.view)
        if self.reader:
            self.reader.forget(first)
            seen = self.reader.read(seen, np.ones_like(first))
        return _converted(
            self.agent.act(seen, self.greedy), self.view.settings, self.games.settings
        )

    def pixel_width(self, surface: str) -> float:
        """Of the teacher's pixels, in the student's."""
        size = self.games.settings.size(surface)
        return float(size / self.view.settings.size(surface) if self.view else 1)

    def note(self, actions: Any) -> None:
        """Tell it what was really done."""
        if self.reader and self.view:
            self.reader.note(_converted(actions, self.games.settings, self.view.settings))


def _converted(actions: Array, source: Settings, target: Settings) -> Array:
    """[N, entries], with each click on the target's own pixels, and with a wait if it has them."""
    converted = np.zeros((len(actions), len(target.action_sizes())), np.int64)
    shared = min(actions.shape[1], converted.shape[1])
    converted[:, :shared] = actions[:, :shared]
    for argument in spec.ARGUMENTS.values():
        if argument.surface:
            point = converted[:, argument.column : argument.column + 2]
            point[:] = (point + 0.5) * target.size(argument.surface) / source.size(argument.surface)
    return converted
