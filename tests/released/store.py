"""Stores one small file of each format and kind, and what each agent does on fixed inputs.

When a format gains a version, run this with the release that wrote it, into a new folder:

    python tests/released/store.py tests/fixtures/format_N
"""

import contextlib
import dataclasses
import shutil
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np

import sc2agents
from sc2agents.envs.environments import EnvSource
from sc2agents.runs.folder import RunFolder
from sc2agents.sweep import sweep


class Spot(gym.Env):
    """The smallest pictures that the paper's wide networks take, so that their files are small."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, side):
        self.observation_space = gym.spaces.Box(0, 255, (1, side, side), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], float(action == 1), bool(action == 0), False, {}


for side in (3, 20):
    gym.register(f"Spot{side}-v0", Spot, max_episode_steps=10, kwargs={"side": side})

SHORT = {"games": 4, "unroll": 4, "steps": 200, "eval_episodes": 2, "threads": 1}
NARROW = {"width": 8, "hidden_size": 16}
WIDE = {"optimiser": "rmsprop", "layout": "NCHW"}
TINY = {"width": 4, "hidden_size": 8, "screen_size": 24, "minimap_size": 16}
ONLINE = {
    "compact": {"env": "MoveToBeacon", "layout": "NHWC", "focus": True, **TINY},
    "mlp": {"env": "CartPole-v1", "algo": "a3c", "actors": 1, **NARROW},
    "units": {"env": "MoveToBeacon", "recipe": "units", "teacher": "scripted", **TINY},
    "relations": {"env": "BuildMarines", **TINY},
    "recurrent": {"env": "FindAndDefeatZerglings", "recurrent": True, **TINY},
    "objects": {"env": "DefeatRoaches", "algo": "impala", "actors": 0, **TINY},
    "objects_shaped": {"env": "CollectMineralsAndGas", "algo": "a2c", **TINY},
    "objects_dqn": {"env": "DefeatRoaches", "algo": "dqn", "warm_up": 50, **TINY},
    "unmasked": {"env": "FindAndDefeatZerglings", "recipe": "unmasked", **TINY},
    "continued": {"init": "objects", "algo": "ppo"},
    "atari": {"env": "Spot20-v0", "algo": "impala", "network": "atari", "actors": 0, **WIDE},
    "fullyconv": {"env": "Spot3-v0", "network": "fullyconv", **WIDE},
    "fullyconv_lstm": {"env": "Spot3-v0", "network": "fullyconv_lstm", **WIDE},
    "dqn": {"env": "SC2MoveToBeacon-v1", "algo": "dqn", "screen_size": 16, "warm_up": 50, **NARROW},
}
OFFLINE = {f"offline_{algo}": algo for algo in ("bc", "dqn", "bcq")}
GAMES, STEPS = 3, 4


@dataclasses.dataclass
class Behaviour:
    """An agent's actions on fixed inputs. The inputs are stored, as the simulator may change."""

    arrays: dict

    @classmethod
    def of(cls, agent):
        games = [cls._played(agent, seed) for seed in range(GAMES)]
        arrays = {
            f"seen/{key}": np.array([[game[t][key] for game in games] for t in range(STEPS)])
            for key in games[0][0]
        }
        behaviour = cls(arrays)
        arrays |= {"greedy": behaviour.actions(agent, True), "sampled": behaviour.actions(agent)}
        return behaviour

    @staticmethod
    def _played(agent, seed):
        agent.seed(seed)
        agent.reset()
        seen = []
        with agent.make_env() as env:
            observation, _ = env.reset(seed=seed)
            for _ in range(5 * STEPS):
                observation, _, terminated, truncated, _ = env.step(agent.act(observation))
                seen.append(observation if isinstance(observation, dict) else {"": observation})
                if terminated or truncated:
                    observation, _ = env.reset()
        return seen[4::5]

    def actions(self, agent, greedy=False):
        agent.seed(0)
        agent.reset()
        seen = {k.removeprefix("seen/"): v for k, v in self.arrays.items() if k.startswith("seen/")}
        steps = [{key: part[t] for key, part in seen.items()} for t in range(STEPS)]
        return np.array([agent.act(step.get("", step), greedy) for step in steps])


def write_log(path):
    env, lines = gym.make("CartPole-v1"), []
    env.action_space.seed(0)
    for episode in range(12):
        (observation, _), ended = env.reset(seed=episode), False
        while not ended:
            action = env.action_space.sample()
            cells = [episode, *(f"{value:.3f}" for value in observation), action, 1]
            lines.append(",".join(map(str, cells)))
            observation, _, ended, _, _ = env.step(action)
    features = ",".join(f"state_feature_{index}" for index in range(4))
    path.write_text("\n".join([f"episode_id,{features},action,reward", *lines, ""]))


def store():
    for name, options in ONLINE.items():
        sc2agents.train(out=name, progress=False, **SHORT | options)
    write_log(Path("log.csv"))
    for name, algo in OFFLINE.items():
        options = {"env": "CartPole-v1", "steps": 20, **NARROW}
        with mock.patch.object(Path, "absolute", lambda path: path):  # keep this folder's name out
            sc2agents.train_offline("log.csv", algo, out=name, progress=False, **options)
    for name in (*ONLINE, *OFFLINE):
        np.savez_compressed(f"{name}.npz", **Behaviour.of(sc2agents.load(name)).arrays)
    sweep("CartPole-v1", ["a2c", "ppo"], 2, out="sweep", cores=1, **SHORT | NARROW)
    RunFolder("from_a_function").note_played(
        EnvSource.find(lambda: gym.make("SC2DefeatRoaches-v0"))
    )
    sc2agents.record("mlp", "episodes/cartpole")
    sc2agents.record("objects", "episodes/objects")

    for status in Path("sweep").glob("*/run.json"):
        status.write_text(status.read_text().replace(f"{Path.cwd()}/", ""))
    for folder in list(Path().rglob("checkpoints")):
        for earlier in sorted(folder.iterdir())[:-1]:
            earlier.unlink()
    for clutter in [
        *Path().rglob("tensorboard"),
        *Path().rglob("*.lock"),
        *Path().rglob("events*"),
    ]:
        shutil.rmtree(clutter) if clutter.is_dir() else clutter.unlink(missing_ok=True)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with contextlib.chdir(sys.argv[1]):
        store()
