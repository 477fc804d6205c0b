"""Agents with no network: the user's own function, the random policy and the scripted players."""

import contextlib
import dataclasses
import math
import reprlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from sc2agents.agents.base import Agent, batch_shape, row_of
from sc2agents.envs.environments import (
    EnvFunction,
    VectorEnv,
    function_name,
    game_settings,
)
from sc2agents.envs.interface import Interface
from sc2agents.envs.masks import mask_in
from sc2agents.envs.spaces import describe_actions
from sc2agents.envs.wrappers import stacked
from sc2agents.runs.config import Config
from sc2gym import scripted
from sc2gym.batch import Array, Settings
from sc2gym.errors import UsageError
from sc2gym.spaces import FunctionCalls
from sc2gym.spec import MINIGAMES, Column

Player = Callable[[Any], Any]  # from one observation to one action


class _Untrained(Agent):
    """Plays whichever environment it is given, and learns its spaces from it."""

    def __init__(self, name: str) -> None:
        super().__init__(name, Config.of({}))
        self._known: tuple[gym.Space[Any], gym.Space[Any]] | None = None

    def check_fits(self, envs: VectorEnv) -> None:
        self._known = envs.single_observation_space, envs.single_action_space

    def _spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        """Of one game's observations and actions."""
        if self._known is None:
            with self.make_env() as env:
                self._known = env.observation_space, env.action_space
        assert self._known is not None
        return self._known


class FunctionAgent(_Untrained):
    """The user's own player. It gets one game at a time, so it may remember what it saw."""

    plays_batches = False

    def __init__(self, player: Player) -> None:
        super().__init__(function_name(player))
        self._player = player

    def act(self, observation: Any, greedy: bool = False) -> Any:
        seen, space = self._spaces()
        if not (batch := batch_shape(seen, observation)):
            return self._player(observation)
        actions = [self._player(row_of(observation, game)) for game in range(*batch)]
        try:
            return stacked(space, actions)
        except (TypeError, ValueError, LookupError):
            raise UsageError(
                f"{self.name} must return one action, as env.action_space.sample() does: here of "
                f"shape {space.shape} and type {space.dtype}, not {reprlib.repr(actions[0])}."
            ) from None


class RandomAgent(_Untrained):
    """The paper's baseline: any available function, with any arguments, all equally likely."""

    def __init__(self) -> None:
        super().__init__("random")
        self._random = np.random.default_rng()

    def mask_for(self, envs: VectorEnv, info: dict[str, Any]) -> Array | None:
        return interface.mask_beside(envs, info) if (interface := self._discrete()) else None

    def choices(self, observations: Any, mask: Any) -> list[Array] | None:
        """For each entry of a discrete action, [B, its values] bool: those that it picks among."""
        if (interface := self._discrete()) is None:
            return None
        batch = batch_shape(self._spaces()[0], observations)
        mask = mask_in(observations) if mask is None else mask
        legal = interface.legal(mask, math.prod(batch), batched=bool(batch))
        return np.split(legal, np.cumsum([head.size for head in interface.heads])[:-1], 1)

    def _discrete(self) -> Interface | None:
        space = self._spaces()[1]
        if not isinstance(space, FunctionCalls):
            with contextlib.suppress(UsageError):  # it plays continuous actions too
                return dataclasses.replace(describe_actions(space), is_masked=True)
        return None

    def act(self, observation: Any, greedy: bool = False, action_mask: Any = None) -> Any:
        seen, space = self._spaces()
        batch = batch_shape(seen, observation)

        def uniform(count: int) -> Array:
            """[*batch, count] in [0, 1)."""
            if self._streams:
                return self._roll(count).reshape(*batch, count).astype(float)
            return self._random.random((*batch, count))

        if isinstance(space, FunctionCalls):
            rolls = uniform(len(space.nvec))
            actions = (rolls * space.nvec).astype(np.int64)
            available = np.reshape(observation["available"], (*batch, -1, space.nvec[0]))
            available = available[..., -1, :].cumsum(-1)  # the newest, if frames are stacked
            rank = rolls[..., Column.FUNCTION, None] * available[..., -1:]
            actions[..., Column.FUNCTION] = (available > rank).argmax(-1)
            return actions
        is_masked = action_mask is not None or mask_in(observation) is not None
        if is_masked and (interface := self._discrete()):
            entries = self.choices(observation, action_mask) or []
            picks = [(flags * (1 + uniform(flags.shape[1]))).argmax(1) for flags in entries]
            actions = interface.to_env(np.stack(picks, 1))
            return actions if batch else row_of(actions, 0)
        samples = []
        for roll in uniform(1).flat:
            space.seed(int(roll * 2**32))
            samples.append(space.sample())
        return stacked(space, samples) if batch else samples[0]

    def seed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)


class ScriptedAgent(Agent):
    """The map's hand-written player. It aims for the screen of the environment it last made."""

    def __init__(self) -> None:
        super().__init__("scripted", Config.of({}))
        self._player: scripted.Player | scripted.MoveOnlyPlayer | None = None

    def act(self, observation: Any, greedy: bool = False) -> Any:
        if self._player is None:
            self.make_env().close()
        player: Any = self._player
        if isinstance(observation, dict) and np.ndim(observation.get("player", ())) == 1:
            return player.act({key: part[None] for key, part in observation.items()})[0]
        if isinstance(observation, np.ndarray) and observation.ndim == 3:
            return player.act(observation[None])[0]
        return player.act(observation)

    def make_env(self, **options: Any) -> gym.Env[Any, Any]:
        with contextlib.ExitStack() as on_refusal:
            env = on_refusal.enter_context(super().make_env(**options))
            self.adapt(getattr(env.unwrapped, "settings", None), env.action_space)
            on_refusal.pop_all()
        return env

    def check_fits(self, envs: VectorEnv) -> None:
        self.adapt(game_settings(envs), envs.single_action_space)

    def adapt(self, settings: object, actions: gym.Space[Any]) -> None:
        """Aim for an environment with these settings and actions."""
        if not isinstance(settings, Settings):
            raise UsageError(
                f"The scripted players play the minigames, not {self.config.run.env}. "
                f"Choose from: {', '.join(MINIGAMES)}."
            )
        if isinstance(actions, FunctionCalls):
            self._player = scripted.player_for(settings)
        else:
            self._player = scripted.MoveOnlyPlayer(settings, actions)

    def move_to(self, env: str | EnvFunction | None, backend: str | None) -> None:
        super().move_to(env, backend)
        self._player = None
        self.config = self.config.changed(unit_list=None, clock=None)
        source = self.source()
        if source.map_name and not source.is_move_only:
            self.config = self.config.changed(**scripted.needs(source.map_name))
