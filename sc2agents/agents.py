"""Agents: anything that turns an environment's observations into its actions."""

import abc
import contextlib
import dataclasses
import logging
import math
import reprlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from sc2agents import pretrained
from sc2agents.envs.environments import (
    EnvFunction,
    EnvSource,
    VectorEnv,
    bare_id,
    function_name,
    game_settings,
    import_typed,
)
from sc2agents.envs.interface import Interface
from sc2agents.envs.masks import mask_in
from sc2agents.envs.spaces import describe_actions
from sc2agents.envs.wrappers import stacked
from sc2agents.machine import devices
from sc2agents.networks.network import Output
from sc2agents.networks.support import Support
from sc2agents.registry import suggesting
from sc2agents.rollout import Inputs
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config, GameOptions
from sc2agents.runs.folder import RunFolder
from sc2gym import scripted
from sc2gym.batch import Array, Settings
from sc2gym.errors import UsageError, unknown
from sc2gym.games import SC2_OPTIONS
from sc2gym.spaces import FunctionCalls
from sc2gym.spec import MINIGAMES, Column

Player = Callable[[Any], Any]  # from one observation to one action
_log = logging.getLogger(__name__)


class Agent(abc.ABC):
    """Plays one game, or a batch of them."""

    train_steps = 0
    plays_batches = True  # whether it can keep several games apart

    def __init__(self, name: str, config: Config, function: EnvFunction | None = None) -> None:
        self.name, self.config, self._function = name, config, function

    @abc.abstractmethod
    def act(self, observation: Any, greedy: bool = False) -> Any:
        """An action for `env.step`. A batch of observations gives a batch of actions."""

    def mask_for(self, envs: VectorEnv, info: dict[str, Any]) -> Array | None:
        """The action mask that `envs` gave beside its observations, if this agent obeys one."""
        return None

    def act_within(self, mask: Array | None, observations: Any, greedy: bool) -> Any:
        """`act`, with what `mask_for` gave. Only an agent that obeys masks takes one."""
        given: dict[str, Any] = {} if mask is None else {"action_mask": mask}
        return self.act(observations, greedy, **given)

    def reset(self, games: Array | None = None) -> None:  # noqa: B027
        """Call this when an episode begins. `games` ([N] bool) picks some games of a batch."""

    def seed(self, seed: int) -> None:  # noqa: B027
        """Make the agent's random choices repeatable."""

    def make_env(self, **options: Any) -> gym.Env[Any, Any]:
        """The environment that this agent plays. `options`, such as render_mode, go to it."""
        return self.source().make(**options)

    def source(self) -> EnvSource:
        """The way to make what it plays, singly or in batches."""
        return self.config.source(self._function)

    def check_fits(self, envs: VectorEnv) -> None:  # noqa: B027
        """Refuse an environment that this agent cannot play."""

    def move_to(self, env: str | EnvFunction | None, backend: str | None) -> None:
        """Play `env` on `backend` from now on, with the same settings where they apply."""
        changes: dict[str, Any] = {"backend": backend} if backend else {}
        if env is not None:
            with suggesting(self.config.run.modules):
                source = EnvSource.find(env, backend or self.config.run.backend)
            self._function = env if callable(env) else None
            changes["env"] = source.name
            if bare_id(source.name) != bare_id(self.config.run.env):
                changes["env_options"] = {}
            if not source.is_game:
                changes = dict.fromkeys(GameOptions.model_fields) | {"backend": "sim"} | changes
        if backend == "sim" and self.config.run.backend == "sc2":
            kept = changes.get("env_options", self.config.interface.env_options)
            changes["env_options"] = {k: v for k, v in kept.items() if k not in SC2_OPTIONS}
        self.config = self.config.changed(**changes)


class TrainedAgent(Agent):
    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        device: str = "cpu",
        function: EnvFunction | None = None,
    ) -> None:
        super().__init__(name, checkpoint.config, function)
        self.train_steps = checkpoint.counters.steps
        with suggesting(checkpoint.config.run.modules):
            network = checkpoint.network()
        self.network = network.to(devices.find_device(device))
        self._always_greedy = self.config.method.learner.learns_action_values
        self._support = Support.restored(self.network, checkpoint.support)
        self._generator = torch.Generator(self.network.device).manual_seed(secrets.randbits(63))
        self._state = self.network.initial_state(0)
        self._expects_mask = self.network.interface.is_masked

    def act(self, observation: Any, greedy: bool = False, action_mask: Any = None) -> Any:
        """Samples from the policy, unless `greedy`. An agent that learned action values always
        takes the best. `action_mask` is for a mask that is not part of the observation."""
        return self.decide(observation, greedy, action_mask)[0]

    def mask_for(self, envs: VectorEnv, info: dict[str, Any]) -> Array | None:
        return self.network.interface.mask_beside(envs, info)

    def reset(self, games: Array | None = None) -> None:
        if games is None or not self.network.state_size or not len(self._state):
            self._state = self.network.initial_state(0)
        else:
            wiped = torch.as_tensor(games, dtype=torch.bool, device=self.network.device)
            self._state = self._state.masked_fill(wiped[:, None], 0)

    def seed(self, seed: int) -> None:
        self._generator = torch.Generator(self.network.device).manual_seed(seed)

    @torch.inference_mode()
    def decide(
        self, observation: Any, greedy: bool, mask: Any = None
    ) -> tuple[Any, torch.Tensor, Output]:
        """The environment's action, the [B, heads] choices behind it, and the network's output."""
        network, interface = self.network, self.network.interface
        if self._expects_mask and mask is None and mask_in(observation) is None:
            _log.warning("This agent learned with a mask. Pass it: act(obs, action_mask=...).")
            self._expects_mask = False
        elif mask is not None and not interface.is_masked:
            raise UsageError("This agent learned without an action mask. Leave out action_mask.")
        batched = interface.is_batch(observation)
        packed = interface.pack(observation, batched, mask)
        inputs = {name: torch.tensor(part, device=network.device) for name, part in packed.items()}
        games = len(next(iter(inputs.values())))
        if len(self._state) != games:
            if network.state_size and len(self._state):
                raise UsageError(
                    f"This agent remembers {len(self._state)} games, but got {games} observations. "
                    "Call agent.reset() first."
                )
            self._state = network.initial_state(games)
        never = torch.zeros(1, games, dtype=torch.bool, device=network.device)
        output = self.supported(network(inputs, self._state, never), inputs)
        self._state, policy = output.state, output.policy
        choices = (
            policy.mode() if greedy or self._always_greedy else policy.sample(self._generator)[0]
        )
        actions = interface.to_env(choices.cpu().numpy())
        return actions if batched else _row(actions, 0), choices, output

    def supported(self, output: Output, inputs: Inputs) -> Output:
        """An agent that learned from a log keeps to the actions that the log supports."""
        if self._support is None:
            return output
        return output._replace(policy=self._support(output.policy, inputs))

    def check_fits(self, envs: VectorEnv) -> None:
        interface = self.network.interface
        # Where the agent has learned its layout and functions, the environment need not imply them.
        known: dict[str, Any] = {"functions": interface.functions or None}
        if images := interface.inputs_of("image"):
            known["layout"] = images[0].layout
        if difference := interface.difference(self.config.changed(**known).describe(envs)):
            raise UsageError(
                f"{self.name} cannot play {self.config.run.env}: {difference}. "
                "Choose an environment like the one that it was trained on."
            )


class PretrainedAgent(TrainedAgent):
    """The shipped agent of whichever map it is asked to play."""

    def __init__(self, name: str, env: str | EnvFunction | None, device: str) -> None:
        self._file = pretrained.file_for(env, name)
        super().__init__(name, Checkpoint.load(self._file), device)

    def move_to(self, env: str | EnvFunction | None, backend: str | None) -> None:
        backend = backend or self.config.run.backend
        if isinstance(env, str) and pretrained.file_for(env, self.name) != self._file:
            PretrainedAgent.__init__(self, self.name, env, str(self.network.device))
        super().move_to(env, backend)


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
        if not (batch := _batch_shape(seen, observation)):
            return self._player(observation)
        actions = [self._player(_row(observation, game)) for game in range(*batch)]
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
        batch = _batch_shape(self._spaces()[0], observations)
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
        batch = _batch_shape(seen, observation)
        if isinstance(space, FunctionCalls):
            actions = self._random.integers(space.nvec, size=(*batch, len(Column)))
            available = np.reshape(observation["available"], (*batch, -1, space.nvec[0]))
            available = available[..., -1, :].cumsum(-1)  # the newest, if frames are stacked
            rank = self._random.integers(available[..., -1:])
            actions[..., Column.FUNCTION] = (available > rank).argmax(-1)
            return actions
        is_masked = action_mask is not None or mask_in(observation) is not None
        if is_masked and (interface := self._discrete()):
            entries = self.choices(observation, action_mask) or []
            picks = [
                (flags * (1 + self._random.random(flags.shape))).argmax(1) for flags in entries
            ]
            actions = interface.to_env(np.stack(picks, 1))
            return actions if batch else _row(actions, 0)
        space.seed(int(self._random.integers(2**32)))
        if not batch:
            return space.sample()
        return stacked(space, [space.sample() for _ in range(*batch)])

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
            self._adapt(getattr(env.unwrapped, "settings", None), env.action_space)
            on_refusal.pop_all()
        return env

    def check_fits(self, envs: VectorEnv) -> None:
        self._adapt(game_settings(envs), envs.single_action_space)

    def _adapt(self, settings: object, actions: gym.Space[Any]) -> None:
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


def _batch_shape(space: gym.Space[Any], observation: Any) -> tuple[int, ...]:
    """() for one observation from `space`, and (N,) for a batch."""
    while isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        key: Any = next(iter(space.keys())) if isinstance(space, gym.spaces.Dict) else 0
        space, observation = space[key], observation[key]
    return np.shape(observation)[: np.ndim(observation) - len(space.shape or ())]


def _row(observations: Any, game: int) -> Any:
    if isinstance(observations, dict):
        return {key: _row(part, game) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(_row(part, game) for part in observations)
    return observations[game]


def load(
    agent: str | Path | Player,
    *,
    env: str | EnvFunction | None = None,
    backend: str | None = None,
    device: str = "cpu",
) -> Agent:
    """Open a run folder (at its latest), a checkpoint, "pretrained", "pretrained-layers", "random"
    or "scripted".

    A function from one observation to one action becomes an agent too.
    `env` and `backend` choose what it plays; by default, what it was trained on.
    """
    import_typed(env)
    loaded: Agent
    if callable(agent):
        loaded = FunctionAgent(agent)
    elif agent == "random":
        loaded = RandomAgent()
    elif agent == "scripted":
        loaded = ScriptedAgent()
    elif pretrained.is_meant(agent):
        loaded = PretrainedAgent(str(agent), env, device)
    else:
        loaded = TrainedAgent(str(agent), find_checkpoint(agent), device)
    loaded.move_to(env, backend)
    return loaded


def find_checkpoint(agent: str | Path, env: str | EnvFunction | None = None) -> Checkpoint:
    """`env` says which of the pretrained agents is meant."""
    if not isinstance(agent, str | Path):
        raise UsageError(f"An agent is named by a path or a word, not by {agent!r}.")
    is_shipped = pretrained.is_meant(agent)
    path = pretrained.file_for(env, str(agent)) if is_shipped else Path(agent).expanduser()
    if path.is_file():
        return Checkpoint.load(path)
    if not path.is_dir():
        hint = unknown("agent", str(agent), [*pretrained.NAMES, "random", "scripted"])
        raise UsageError(f"{hint} Or give a run folder or a checkpoint: {path} does not exist.")
    if checkpoint := RunFolder(path).latest():
        return checkpoint
    raise UsageError(f"{path} holds no checkpoint. Give the folder that `train` printed.")
