"""PufferLib and Sample Factory on our native batch, as yardsticks for speed.py.

Neither is a dependency. Both pin older libraries than ours, so install them with --no-deps:

    pip install --no-deps sample-factory==2.1.1 signal-slot-mp faster-fifo tensorboardX colorlog \\
        threadpoolctl opencv-python-headless
    pip install --no-deps gym gym-notices rich rich-argparse markdown-it-py mdurl pygments \\
        pyro-ppl pyro-api opt-einsum
    NO_OCEAN=1 pip install --no-deps --no-build-isolation ./pufferlib-3.0.0

The last is PufferLib's source, with `c_extension_paths = []` put at the top of its setup.py, and
built with no nvcc on the path.
They play SC2MoveToBeacon-v1 at 16 px, from two one-hot planes, with one epoch of 4 minibatches.
"""

import configparser
import contextlib
import logging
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

from sc2gym.batch import Array
from sc2gym.spec import Owner

ENV, SIZE, INPUTS = "SC2MoveToBeacon-v1", 16, 2 * 16 * 16
GAMMA, LAMBDA, MINIBATCHES = 0.9, 0.8, 4
RACE_GAMES, RACE_STEPS = 256, 3_000_000
_SHOWN = np.array([Owner.SELF, Owner.NEUTRAL], np.uint8)[:, None]

Logits = Callable[[Array], Tensor]  # from [N, INPUTS] to [N, (x, y), SIZE]
Watch = Callable[[int, Logits], bool]  # told of the steps and policy after each update; True stops


def native_batch(games: int) -> Any:
    return gym.make_vec(ENV, games, screen_size=SIZE, autoreset_mode="SameStep")


def one_hot(screens: Array) -> Array:
    """[N, INPUTS] uint8"""
    return (screens.reshape(len(screens), 1, -1) == _SHOWN).reshape(-1, INPUTS).view(np.uint8)


class _PufferPolicy(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in zip((INPUTS, *widths), widths, strict=False):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU()])
        self.actor, self.critic = nn.Linear(widths[-1], 2 * SIZE), nn.Linear(widths[-1], 1)
        nn.init.orthogonal_(self.actor.weight, 0.01)

    def forward(self, planes: Tensor, state: Any = None) -> tuple[tuple[Tensor, ...], Tensor]:
        hidden = self.layers(planes.float())
        return self.actor(hidden).chunk(2, 1), self.critic(hidden)

    forward_eval = forward


@contextlib.contextmanager
def pufferlib_trainer(
    games: int, unroll: int, widths: tuple[int, ...], seed: int = 0
) -> Iterator[Any]:
    """Its `evaluate` plays one rollout, and `train` learns from it."""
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
                self.envs, self.num_agents = native_batch(games), games
                self.single_observation_space = gym.spaces.Box(0, 1, (INPUTS,), np.uint8)
                self.single_action_space = gym.spaces.MultiDiscrete([SIZE, SIZE])
                super().__init__()

            def reset(self, seed: int) -> tuple[Array, list[Any]]:
                self.observations = one_hot(self.envs.reset(seed=seed)[0])
                return self.observations, []

            def step(self, actions: Array) -> tuple[Any, ...]:
                screens, self.rewards[:], _, self.terminals[:], _ = self.envs.step(actions)
                self.observations = one_hot(screens)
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
        config |= {"gamma": GAMMA, "gae_lambda": LAMBDA, "ent_coef": 0.02, "learning_rate": 0.015}
        config |= {"bptt_horizon": unroll, "minibatch_size": games * unroll // MINIBATCHES}
        config |= {"total_timesteps": RACE_STEPS, "checkpoint_interval": 10**9}
        torch.manual_seed(seed)
        trainer = Quiet(config, Games(), _PufferPolicy(widths))
        trainer.utilization.stop()
        yield trainer


def race_pufferlib(seed: int, watch: Watch) -> None:
    with pufferlib_trainer(RACE_GAMES, 32, (64,), seed) as trainer:

        def logits(planes: Array) -> Tensor:
            return torch.stack(trainer.policy(torch.from_numpy(planes))[0], 1)

        while trainer.global_step < RACE_STEPS and not watch(trainer.global_step, logits):
            trainer.evaluate()
            trainer.train()


class _FactoryGames(gym.Env[Any, Any]):
    num_agents, is_multiagent = RACE_GAMES, True
    observation_space = gym.spaces.Dict(obs=gym.spaces.Box(0, 1, (INPUTS,)))
    action_space = gym.spaces.Tuple([gym.spaces.Discrete(SIZE)] * 2)

    def __init__(self, *_: Any, **__: Any) -> None:
        from sample_factory.algo.utils.make_env import BatchedListToDictWrapper

        BatchedListToDictWrapper.num_agents = RACE_GAMES  # Gymnasium 1 no longer forwards it
        self.envs = native_batch(RACE_GAMES)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        return {"obs": one_hot(self.envs.reset(seed=seed)[0]).astype(np.float32)}, {}

    def step(self, actions: Array) -> Any:
        screens, rewards, terminated, truncated, _ = self.envs.step(actions)
        observations = {"obs": one_hot(screens).astype(np.float32)}
        return observations, rewards.astype(np.float32), terminated, truncated, {}


def race_sample_factory(seed: int, watch: Watch) -> None:
    from sample_factory.algo.runners.runner import AlgoObserver
    from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
    from sample_factory.envs.env_utils import register_env
    from sample_factory.train import make_runner

    class Watcher(AlgoObserver):
        def on_training_step(self, runner: Any, iteration: int) -> None:
            learner = runner.learners[0].learner

            def logits(planes: Array) -> Tensor:
                outputs = learner.actor_critic({"obs": torch.from_numpy(planes).float()}, None)
                return outputs["action_logits"].unflatten(1, (2, SIZE))  # type: ignore[no-any-return]

            if not runner.stopped and watch(learner.env_steps, logits):
                runner._stop_training()

    logging.getLogger("rl").setLevel(logging.ERROR)
    register_env("beacon", _FactoryGames)
    with tempfile.TemporaryDirectory() as folder:
        flags = f"""--env=beacon --seed={seed} --device=cpu --serial_mode=True --async_rl=False
            --batched_sampling=True --num_workers=1 --num_envs_per_worker=1 --worker_num_splits=1
            --use_rnn=False --encoder_mlp_layers=64 --nonlinearity=relu --normalize_input=False
            --rollout=16 --batch_size={RACE_GAMES * 16 // MINIBATCHES} --num_epochs=1
            --num_batches_per_epoch={MINIBATCHES} --gamma={GAMMA} --gae_lambda={LAMBDA}
            --learning_rate=0.02 --exploration_loss_coeff=0.01 --train_for_env_steps={RACE_STEPS}
            --set_workers_cpu_affinity=False --with_wandb=False""".split()
        flags.append(f"--train_dir={folder}")
        _, runner = make_runner(parse_full_cfg(parse_sf_args(flags)[0], flags))
        runner.register_observer(Watcher())
        runner.init()
        runner.run()


@torch.no_grad()
def score(logits: Logits, greedy: bool) -> float:
    """The mean of 100 fresh episodes."""
    envs = gym.make_vec(ENV, 100, screen_size=SIZE)
    screens, truncated = envs.reset(seed=1000)[0], np.zeros(1, bool)
    while not truncated.any():
        choices = torch.distributions.Categorical(logits=logits(one_hot(screens)))
        actions = choices.mode if greedy else choices.sample()
        screens, _, _, truncated, info = envs.step(actions.numpy())
    return float(info["score"].mean())
