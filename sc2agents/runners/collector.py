"""Plays games with a policy and writes down what happened."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sc2agents.envs.environments import EnvSource, episode_loops, game_settings
from sc2agents.envs.interface import Interface
from sc2agents.envs.masks import after_reset
from sc2agents.envs.normalisers import Normalisers
from sc2agents.envs.wrappers import OWN_REWARD
from sc2agents.networks.network import Network
from sc2agents.rollout import ON_DETOUR, Inputs, Rollout, send_together
from sc2agents.runners.detours import Detours
from sc2gym.batch import Array


class Decision(NamedTuple):
    """One step of N games."""

    actions: Tensor  # [N, heads]
    log_probs: Tensor  # [N]
    values: Tensor  # [N]
    state: Tensor  # [N, state_size]


Decide = Callable[[Inputs, Tensor, Tensor], Decision]  # from inputs, state and first [N]


class Decider:
    """Chooses actions with a network. On a GPU a step is one upload and one download."""

    def __init__(self, network: Network, seed: int) -> None:
        self.network, self.device = network, network.device
        self.generator = torch.Generator(self.device).manual_seed(seed)
        self.epsilon: float | None = None  # None samples from the policy
        self.sent: list[Inputs] | None = None  # given a list, it keeps there what it uploads

    @torch.inference_mode()
    def __call__(self, inputs: Inputs, state: Tensor, first: Tensor) -> Decision:
        """The decision is on the CPU, but for its `state`."""
        if self.device.type == "cpu":
            return self._decide(inputs, state, first)
        *arrays, state, first = send_together([*inputs.values(), state, first], self.device)
        inputs = dict(zip(inputs, arrays, strict=True))
        if self.sent is not None:
            self.sent.append(inputs)
        actions, log_probs, values, state = self._decide(inputs, state, first)
        # float32 holds any index exactly: no head has 2**24 choices.
        table = torch.column_stack([actions, log_probs, values]).cpu()
        return Decision(table[:, :-2].long(), table[:, -2], table[:, -1], state)

    def _decide(self, inputs: Inputs, state: Tensor, first: Tensor) -> Decision:
        policy, values, state = self.network(inputs, state, first[None])
        if self.epsilon is None:
            actions, log_probs = policy.sample(self.generator)
        else:
            actions = policy.epsilon_greedy(self.epsilon, self.generator)
            log_probs = torch.zeros_like(values)
        return Decision(actions, log_probs, values, state)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What one actor is to play."""

    source: EnvSource
    interface: Interface
    games: int
    unroll: int
    state_size: int
    seed: int
    phase: float = 0.0  # 0 to 1: sets these games' staggered starts between another learner's
    detours: float = 0.0  # the chance of starting one at each decision
    later_maps: tuple[EnvSource, ...] = ()  # if the run has several; `source` is then the first

    def for_actor(self, index: int, life: int) -> "Plan":
        """The same, with games that no other actor or earlier life of this one has played."""
        seeds = np.random.SeedSequence([self.seed, index, life])
        return dataclasses.replace(self, seed=int(seeds.generate_state(1)[0]) // 2)

    def empty_rollout(self) -> Rollout:
        sizes = self.unroll, self.games, self.state_size, len(self.source.moments)
        return Rollout.empty(self.interface, *sizes)


class Collector:
    def __init__(self, plan: Plan, on_step: Callable[[], None] = lambda: None) -> None:
        self.interface, self.on_step = plan.interface, on_step
        self.envs = plan.source.make_vec(plan.games, plan.seed)
        self.normalisers = Normalisers(self.envs)
        try:
            self.observations, info = self.envs.reset(seed=plan.seed)
            self.mask = self.interface.mask_beside(self.envs, info)
        except BaseException:
            self.envs.close()
            raise
        self.state = torch.zeros(plan.games, plan.state_size)
        self.first = np.ones(plan.games, bool)
        self.ended = np.zeros(plan.games, bool)  # the next step only resets these games
        self.returns, self.scores = np.zeros((2, plan.games))  # after the wrappers, and before
        # An agent that sees the clock can know that nothing follows the deadline.
        self.deadline_is_terminal = bool(plan.interface.inputs_of("clock"))
        self.steps = np.zeros(plan.games, np.int64)  # of game time
        self.loops = np.zeros(plan.games, np.int64)  # into each episode
        self.step_mul = getattr(game_settings(self.envs), "step_mul", 1)
        self.detours = Detours(plan.detours, plan.games, plan.seed)
        self.cut_at = self._staggered_cuts(plan)

    def _staggered_cuts(self, plan: Plan) -> Array:
        """[N]: the step at which to cut each game's first episode short, or -1.

        Minigames run to a fixed length. Left alone, every game would be at the same point of its
        episode for the whole of training.
        """
        settings, loops = game_settings(self.envs), episode_loops(self.envs)
        if settings is None or loops is None:
            return np.full(plan.games, -1)
        places = np.arange(plan.games) + plan.phase
        cuts = (places * (loops // settings.step_mul) // plan.games).astype(int)
        return np.where(cuts > 0, cuts, -1)

    def fill(self, rollout: Rollout, decide: Decide) -> Rollout:
        """Play T more steps into `rollout`, which is on the CPU."""
        # NumPy writes a row several times faster than torch does, and into the same memory.
        arrays: Any = rollout.map(Tensor.numpy)  # type: ignore[arg-type]
        rollout.state[0] = self.state
        for t in range(len(rollout.actions)):
            self._write_observations(arrays, t)
            inputs = {name: stacked[t] for name, stacked in rollout.inputs.items()}
            if (on_detour := self.detours.step()).any():
                inputs[ON_DETOUR] = torch.from_numpy(on_detour)
            actions, log_probs, values, self.state = decide(inputs, self.state, rollout.first[t])
            arrays.actions[t] = actions.numpy()
            arrays.log_probs[t], arrays.values[t] = log_probs.numpy(), values.numpy()
            self._step(arrays, t)
            arrays.live[t] &= ~on_detour
            self.on_step()
        for returns in (arrays.scores, arrays.shaped_returns):
            returns[:, self.detours.games] = np.nan
        self._write_observations(arrays, -1)
        rollout.state[1] = self.state
        if rollout.moments.numel():
            arrays.moments[:] = self.normalisers.moments()
        return rollout

    def _write_observations(self, arrays: Any, t: int) -> None:
        row = {name: stacked[t] for name, stacked in arrays.inputs.items()}
        for name, values in self.interface.pack(self.observations, True, self.mask, row).items():
            row[name][:] = values  # NumPy skips what is there already
        arrays.first[t] = self.first

    def _step(self, arrays: Any, t: int) -> None:
        actions = self.interface.to_env(arrays.actions[t])
        self.observations, rewards, terminated, truncated, info = self.envs.step(actions)
        self.mask = self.interface.mask_beside(self.envs, info)
        ended, faults = terminated | truncated, faults_in(info, len(rewards))
        self.first, self.ended = self.ended, ended
        if self.interface.functions and "rejection" in info:
            arrays.refused[t] = info["rejection"].astype(bool)
        arrays.waits[t] = waits = self._waited(arrays.actions[t], info)
        if self.cut_at.max() > 0:
            self._cut_short(waits)
        live = ~(self.first | faults)
        rewards = np.where(live, rewards, 0.0)
        self.returns = np.where(live, self.returns + rewards, 0.0)

        arrays.rewards[t], arrays.live[t], arrays.faults[t] = rewards, live, faults
        arrays.terminated[t] = live & (ended if self.deadline_is_terminal else terminated)
        returns = np.where(live & ended, self.returns, np.nan)
        if OWN_REWARD in info:
            self.scores = np.where(live, self.scores + info[OWN_REWARD], 0.0)
            arrays.scores[t] = np.where(live & ended, self.scores, np.nan)
            arrays.shaped_returns[t] = returns
        else:  # no wrapper, or every game has only been reset
            self.scores = self.returns
            arrays.scores[t], arrays.shaped_returns[t] = returns, np.nan

    def _waited(self, actions: Array, info: dict[str, Any]) -> Array:
        """[N] steps. An episode's end cuts a wait short."""
        waits = self.interface.waits_in(actions)
        if not self.interface.has_waits or "game_loop" not in info:
            return waits
        before, self.loops = self.loops, np.array(info["game_loop"])
        return np.clip(-((before - self.loops) // self.step_mul), 1, waits)

    def _cut_short(self, waits: Array) -> None:
        self.cut_at[self.first] = -1  # their first episode has ended by itself
        cut = (self.cut_at > 0) & (self.cut_at <= self.steps)
        self.steps += waits
        if cut.any():
            self.cut_at[cut], self.loops[cut] = -1, 0
            self.observations, info = self.envs.reset(options={"reset_mask": cut})
            self.mask = after_reset(self.mask, self.interface.mask_beside(self.envs, info), cut)
            self.first, self.ended = self.first | cut, self.ended & ~cut

    def close(self) -> None:
        self.envs.close()


def faults_in(info: dict[str, Any], games: int) -> Array:
    """[N] bool: the games that broke down in this step, according to a vector env's info."""
    return np.asarray(info["fault"], bool) if "fault" in info else np.zeros(games, bool)
