import functools
import itertools
import json

import gymnasium as gym
import numpy as np
import pytest

import sc2agents
from sc2gym import spec


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Returns a barely trained agent for an environment and algorithm, made once."""
    agents = {}

    def agent_for(env="MoveToBeacon", algo="a2c", **options):
        key = (env, algo, repr(options))
        if key not in agents:
            quick = {"steps": 32, "games": 2, "eval_episodes": 0, "progress": False}
            out = tmp_path_factory.mktemp("run")
            agents[key] = sc2agents.train(env, algo, out=out, **quick | options)
        return agents[key]

    return agent_for


@pytest.fixture(scope="session")
def trained_episode(trained, tmp_path_factory):
    return sc2agents.record(trained(recipe="layers"), tmp_path_factory.mktemp("episodes"))[0]


@pytest.fixture(scope="session")
def random_episode(tmp_path_factory):
    """Returns the file of a random episode of an environment, recorded once."""

    @functools.cache
    def episode_of(env):
        return sc2agents.record("random", tmp_path_factory.mktemp("episodes"), env=env, seed=3)[0]

    return episode_of


@pytest.fixture(scope="session")
def waiting_episode(tmp_path_factory):
    """The army is selected. It then attacks a Roach, and waits 16, 1, 4, 16, ... steps."""
    options = {"map_name": "DefeatRoaches", "waits": True, "unit_list": 12, "screen_size": 32}
    waits = itertools.cycle([16, 1, 4])
    with gym.make("SC2Game-v0", **options) as env:

        def attack(seen):
            if not seen["available"][spec.FUNCTION_IDS["Attack_screen"]]:
                return env.unwrapped.action("select_army")
            roaches = np.argwhere(seen["screen"][0] == 4)
            y, x = roaches[0] if len(roaches) else (16, 16)
            return env.unwrapped.action("Attack_screen", screen=(x, y), wait=next(waits))

        out = tmp_path_factory.mktemp("episodes")
        return sc2agents.record(attack, out, env=lambda: gym.make("SC2Game-v0", **options))[0]


@pytest.fixture
def altered(tmp_path):
    """Returns a copy of an episode file with some arrays replaced, or removed by None."""

    def copy_of(path, meta=None, **changes):
        arrays = dict(np.load(path)) | changes
        arrays["meta"] = json.dumps(json.loads(str(arrays["meta"])) | (meta or {}))
        np.savez(tmp_path / "altered.npz", **{k: v for k, v in arrays.items() if v is not None})
        return tmp_path / "altered.npz"

    return copy_of
