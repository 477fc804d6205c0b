"""What people's own environments and Gymnasium's wrappers do, and must not make wrong."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from toys import QUIET, Counter

import sc2agents


def eight_steps():
    return Counter(lengths=(8,))


class Doubled(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, 2 * reward * self.env.reward, *rest


gym.register("NormalisedEight-v0", lambda: wrappers.NormalizeReward(eight_steps()))
gym.register("DoubledEight-v0", lambda: Doubled(eight_steps()))


@pytest.mark.parametrize(
    ("env", "score"),
    [
        (lambda: wrappers.NormalizeReward(eight_steps()), 8),
        (lambda: wrappers.MaxAndSkipObservation(Doubled(eight_steps()), 2), 8),
        ("NormalisedEight-v0", 8),
        ("DoubledEight-v0", 16),
        (lambda: wrappers.ClipReward(gym.make("DoubledEight-v0"), 0, 1), 16),
    ],
)
def test_a_score_is_the_environments_own_return(env, score):
    assert sc2agents.evaluate("random", 3, env=env).scores == [score] * 3


class Chatty(Counter):
    ENTRIES = (1, None, np.zeros(2), "text", np.zeros(3), {"a": 1}, {"a": [2]}, 2**70, 0.5)

    def step(self, action):
        entry = self.ENTRIES[self.np_random.integers(len(self.ENTRIES))]
        return *super().step(action)[:4], {"entry": entry, "fault": True}


def test_info_may_hold_anything():
    result = sc2agents.evaluate("random", 64, env=lambda: Chatty(lengths=(8,)))
    assert (result.scores, result.faults) == ([8] * 64, 0)


class Unseeded(Counter):
    def __init__(self):
        super().__init__()
        self.bonus, self.action_space = random.random(), gym.spaces.Discrete(2)

    def step(self, action):
        self.reward = self.bonus + np.random.rand() + random.random() + self.action_space.sample()
        return super().step(action)


def test_a_seed_reaches_the_global_generators_and_they_are_given_back(tmp_path):
    def weights(name, **options):
        random.random(), np.random.rand()
        options |= {"steps": 96, "games": 2, "unroll": 8, "eval_episodes": 2, **QUIET}
        agent = sc2agents.train(Unseeded, "a2c", out=tmp_path / name, **options)
        return agent.network.state_dict()

    torch.testing.assert_close(weights("a"), weights("b", eval_every=32), rtol=0, atol=0)
    before = random.getstate()
    sc2agents.evaluate("random", 2, env=Unseeded)
    assert random.getstate() == before
