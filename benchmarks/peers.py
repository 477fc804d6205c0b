"""PufferLib on our simulator, as a yardstick for speed.py.

It is no dependency, and pins older libraries than ours, so install it with --no-deps:

    pip install --no-deps gym gym-notices rich rich-argparse markdown-it-py mdurl pygments \\
        pyro-ppl pyro-api opt-einsum
    NO_OCEAN=1 pip install --no-deps --no-build-isolation ./pufferlib-3.0.0

The last is its source, with `c_extension_paths = []` put at the top of setup.py, and built with no
nvcc on the path.
"""

import configparser
import contextlib
import signal
import tempfile
import warnings
from ast import literal_eval
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from sc2agents.envs.unit_features import Described
from sc2agents.runners.collector import Plan
from sc2gym.batch import Array
from sc2gym.spec import WAITS, Owner

ENV, SIZE, INPUTS, MINIBATCHES = "SC2MoveToBeacon-v1", 16, 2 * 16 * 16, 4
_SHOWN = np.array([Owner.SELF, Owner.NEUTRAL], np.uint8)[:, None]
_ROWS, _ROLES, _CALLS = (
    24,
    np.eye(5, dtype=np.float32),
    ("select_army", "select_point", "Move_screen"),
)


def one_hot(screens: Array) -> Array:
    """[N, INPUTS] uint8"""
    return (screens.reshape(len(screens), 1, -1) == _SHOWN).reshape(-1, INPUTS).view(np.uint8)


class Beacon:
    """MoveToBeacon from two one-hot planes."""

    observation_space = gym.spaces.Box(0, 1, (INPUTS,), np.uint8)
    action_space = gym.spaces.MultiDiscrete([SIZE, SIZE])

    def __init__(self, games: int) -> None:
        self.envs = gym.make_vec(ENV, games, screen_size=SIZE, autoreset_mode="SameStep")

    def reset(self, seed: int) -> Array:
        return one_hot(self.envs.reset(seed=seed)[0])

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        screens, rewards, _, truncated, _ = self.envs.step(actions)
        return one_hot(screens), rewards, truncated


class MLP(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(INPUTS, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        )
        self.actor, self.critic = nn.Linear(128, 2 * SIZE), nn.Linear(128, 1)

    def forward(self, planes: Tensor, state: Any = None) -> tuple[tuple[Tensor, ...], Tensor]:
        hidden = self.layers(planes.float())
        return self.actor(hidden).chunk(2, 1), self.critic(hidden)

    forward_eval = forward


class Shards:
    """Our default's games, with the features that our network gets of each object.

    The task is easier than ours: an action is one of the three useful calls, and an object to aim
    it at. The wait is fixed, since a discount for each decision would favour the longest.
    """

    action_space = gym.spaces.MultiDiscrete([len(_CALLS), _ROWS])

    def __init__(self, plan: Plan, games: int, wait: int) -> None:
        self.envs, self.interface = plan.source.make_vec(games), plan.interface
        self.calls = np.array([self.interface.functions.index(name) for name in _CALLS])
        self.totals, self.scores, self.wait = np.zeros(games), [], WAITS.index(wait)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.reset(0).shape[1:])

    def reset(self, seed: int) -> Array:
        return self._seen(self.envs.reset(seed=seed)[0])

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        games, heads = np.arange(len(actions)), [head.name for head in self.interface.heads]
        calls, choices = self.calls[actions[:, 0]], np.zeros((len(games), len(heads)), np.int64)
        choices[:, 0], choices[:, -1] = calls * self.available[games, calls], self.wait
        choices[:, heads.index("screen")] = self.pixels[games, actions[:, 1]]
        observations, rewards, *ends, _ = self.envs.step(self.interface.to_env(choices))
        self.totals += rewards
        self.scores += self.totals[ended := np.logical_or(*ends)].tolist()
        self.totals[ended] = 0
        return self._seen(observations), rewards, ended

    def _seen(self, observations: Any) -> Array:
        """[N, rows, features]"""
        packed, [source] = self.interface.pack(observations), self.interface.inputs_of("units")
        units = Described(*map(packed.get, Described.names(source.name)))
        self.available, self.pixels = packed["available"], units.targets[:, 0, 1]
        return np.concatenate([units.features[:, :_ROWS], _ROLES[units.roles[:, :_ROWS]]], 2)


class Pointer(nn.Module):
    """The same layer on every object, a pool, and a score for each object."""

    def __init__(self, features: int, width: int = 32, hidden: int = 64) -> None:
        super().__init__()
        self.each, self.summary = nn.Linear(features, width), nn.Linear(2 * width, hidden)
        self.sizes = [len(_CALLS), width]
        self.actor, self.critic = nn.Linear(hidden, sum(self.sizes)), nn.Linear(hidden, 1)
        nn.init.orthogonal_(self.actor.weight, 0.01)

    def forward(self, objects: Tensor, state: Any = None) -> tuple[tuple[Tensor, ...], Tensor]:
        objects = objects.reshape(-1, *objects.shape[-2:])
        is_empty = objects[..., -len(_ROLES), None]
        rows = self.each(objects).relu() * (1 - is_empty)
        hidden = self.summary(torch.cat([rows.amax(1), rows.mean(1)], 1)).relu()
        call, query = self.actor(hidden).split(self.sizes, 1)
        aim = torch.baddbmm(-30 * is_empty, rows, query[..., None])[..., 0]
        return (call, aim), self.critic(hidden)

    forward_eval = forward


@contextlib.contextmanager
def pufferlib_trainer(
    task: Any, make_policy: Callable[[], nn.Module], unroll: int, seed: int = 0, **options: Any
) -> Iterator[Any]:
    """Its `evaluate` plays one rollout, and `train` learns from it."""
    games = task.envs.num_envs
    with contextlib.ExitStack() as undo:
        # Importing it makes a link in the working folder, takes Ctrl-C and sets warnings to raise.
        undo.enter_context(contextlib.chdir(undo.enter_context(tempfile.TemporaryDirectory())))
        undo.enter_context(warnings.catch_warnings())
        undo.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        undo.callback(torch.set_float32_matmul_precision, "highest")
        import pufferlib
        from pufferlib import pufferl

        warnings.simplefilter("ignore")

        class Games(pufferlib.PufferEnv):
            def __init__(self) -> None:
                self.num_agents, self.single_action_space = games, task.action_space
                self.single_observation_space = task.observation_space
                super().__init__()

            def reset(self, seed: int) -> tuple[Array, list[Any]]:
                self.observations = task.reset(seed)
                return self.observations, []

            def step(self, actions: Array) -> tuple[Any, ...]:
                self.observations, self.rewards[:], self.terminals[:] = task.step(actions)
                return self.observations, self.rewards, self.terminals, self.truncations, []

        class Quiet(pufferl.PuffeRL):
            def print_dashboard(self, clear: bool = False) -> None:
                """Drawing it would be counted against PufferLib."""

        defaults = configparser.ConfigParser()
        defaults.read(Path(pufferlib.__file__).parent / "config" / "default.ini")
        config: dict[str, Any] = dict(defaults["train"])
        for name, text in config.items():
            with contextlib.suppress(ValueError, SyntaxError):
                config[name] = literal_eval(text)
        config |= {"device": "cpu", "optimizer": "adam", "use_rnn": False, "seed": seed}
        config |= {"bptt_horizon": unroll, "minibatch_size": games * unroll // MINIBATCHES}
        config |= {"total_timesteps": 3_000_000, "checkpoint_interval": 10**9} | options
        torch.manual_seed(seed)
        trainer = Quiet(config, Games(), make_policy())
        trainer.utilization.stop()
        yield trainer
