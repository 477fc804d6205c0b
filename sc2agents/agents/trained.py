"""Agents that play with a network."""

import logging
import secrets
from typing import Any

import numpy as np
import torch

from sc2agents.agents import pretrained
from sc2agents.agents.base import Agent, row_of
from sc2agents.distributions import Dice
from sc2agents.envs.environments import (
    EnvFunction,
    EnvSource,
    VectorEnv,
)
from sc2agents.envs.masks import mask_in
from sc2agents.machine import devices
from sc2agents.networks.network import Output
from sc2agents.networks.support import Support
from sc2agents.registry import suggesting
from sc2agents.rollout import Inputs
from sc2agents.runs.checkpoint import Checkpoint
from sc2gym.batch import Array
from sc2gym.errors import UsageError

_DRAWS_A_HEAD = 4  # at most: a click takes one for its target, and two for the ground
_log = logging.getLogger(__name__)


class TrainedAgent(Agent):
    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        device: str = "cpu",
        function: EnvFunction | None = None,
    ) -> None:
        super().__init__(name, checkpoint.config.by_map()[0], function)
        self.maps = checkpoint.interface.maps
        self.train_steps, self.moments = checkpoint.counters.steps, checkpoint.moments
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

    @property
    def map_index(self) -> int:
        """Which of its critics speaks for the map that it plays."""
        return self.maps.index(self.config.run.env) if self.config.run.env in self.maps else 0

    def source(self) -> EnvSource:
        return super().source().normalised_by(self.moments, frozen=True)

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
        inputs = {
            name: torch.from_numpy(np.require(part, requirements=["C", "W"])).to(network.device)
            for name, part in packed.items()
        }
        games = len(next(iter(inputs.values())))
        if len(self._state) != games:
            if network.state_size and len(self._state):
                raise UsageError(
                    f"This agent remembers {len(self._state)} games, but got {games} observations. "
                    "Call agent.reset() first."
                )
            self._state = network.initial_state(games)
        never = torch.zeros(1, games, dtype=torch.bool, device=network.device)
        output = self.supported(network(inputs, self._state, never, self.map_index), inputs)
        self._state, policy = output.state, output.policy
        if greedy or self._always_greedy:
            choices = policy.mode()
        elif self._streams:
            rolls = self._roll(_DRAWS_A_HEAD * len(interface.heads))
            choices = policy.sample(Dice(torch.from_numpy(rolls).to(network.device)))[0]
        else:
            choices = policy.sample(self._generator)[0]
        actions = interface.to_env(choices.cpu().numpy())
        return actions if batched else row_of(actions, 0), choices, output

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
    """The shipped agent for whichever map it is asked to play."""

    def __init__(self, name: str, env: str | EnvFunction | None, device: str) -> None:
        self._file = pretrained.file_for(env, name)
        super().__init__(name, Checkpoint.load(self._file), device)

    def move_to(self, env: str | EnvFunction | None, backend: str | None) -> None:
        backend = backend or self.config.run.backend
        if isinstance(env, str) and pretrained.file_for(env, self.name) != self._file:
            PretrainedAgent.__init__(self, self.name, env, str(self.network.device))
        super().move_to(env, backend)
