"""What people's own environments and Gymnasium's wrappers do, and must not make wrong."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from toys import QUIET, Counter, Match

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


class FarOut(Match):
    """A cue that only standardised observations show well."""

    def __init__(self):
        super().__init__(gym.spaces.Discrete(2))
        self.observation_space = gym.spaces.Box(0, 2000, (1,))

    def reset(self, **arguments):
        return np.float32([1000 + super().reset(**arguments)[0]]), {}

    def step(self, action):
        return np.float32([1000 + self.wanted]), *super().step(action)[1:]


def normalised():
    return wrappers.NormalizeObservation(FarOut())


@pytest.mark.parametrize(
    "setup",
    [
        {"env": normalised},
        {"env": normalised, "learners": 2},
        {"env": FarOut, "wrap": [wrappers.vector.NormalizeObservation]},
    ],
    ids=["alone", "learners", "batch"],
)
def test_a_normalisers_statistics_are_stored_and_frozen_for_a_score(
    tmp_path, forget_own_code, setup
):
    options = {"steps": 2000, "learning_rate": 0.01, "eval_episodes": 0, **QUIET}
    sc2agents.train(out=tmp_path / "run", **setup, **options)
    agent = sc2agents.load(tmp_path / "run", env=setup["env"])
    count, mean, square = agent.moments
    assert mean == pytest.approx(1000.5, abs=0.1) and 0.2 < square - mean**2 < 1
    assert [sc2agents.evaluate(agent, 1, seed, greedy=True).mean for seed in range(8)] == [1] * 8
    with agent.make_env() as env:
        assert len({env.reset(seed=seed)[0].item() for seed in range(12)}) == 2
    more = sc2agents.train(setup["env"], resume=tmp_path / "run", steps=2100, **QUIET)
    assert more.moments[0] > count
    if "wrap" not in setup:
        with pytest.raises(sc2agents.UsageError, match="learned inside NormalizeObservation"):
            sc2agents.evaluate(agent, env=FarOut)
