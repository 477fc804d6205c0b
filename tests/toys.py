"""Small environments whose right answers are known, and short ways to build a learner on them."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

from sc2agents.runners.collector import Collector, Decider
from sc2agents.runs import recipes
from sc2agents.runs.folder import RunFolder
from sc2agents.training.trainer import Trainer

QUIET = {"progress": False, "threads": 1, "device": "cpu"}


class Counter(gym.Env):
    """Shows (episode, step) and pays `reward` a step. Episodes last 2, 3 and 5 steps in turn."""

    observation_space = spaces.Box(0, 1e6, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, lengths=(2, 3, 5), reward=1.0, times_out=False, blind=False):
        self.lengths, self.reward, self.times_out, self.blind = lengths, reward, times_out, blind
        self.episode = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.t = self.episode + 1, 0
        return self.observe(), {}

    def observe(self):
        return np.array([1, 1] if self.blind else [self.episode, self.t], np.float32)

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        over = self.t == self.lengths[self.episode % len(self.lengths)]
        return self.observe(), self.reward, over and not self.times_out, over and self.times_out, {}


class Match(gym.Env):
    """One step: pays the share of the action's entries that equal those shown."""

    def __init__(self, action_space, reward=1.0):
        self.action_space = self.observation_space = action_space
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.action_space.seed(int(self.np_random.integers(2**31)))
        self.wanted = self.action_space.sample()
        return self.wanted, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.wanted, self.reward * float(np.mean(action == self.wanted)), True, False, {}


class Recall(gym.Env):
    """A cue, two blank steps, and then a reward for repeating the cue."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.t = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1], np.float32), {}

    def step(self, action):
        self.t += 1
        over = self.t == 3
        return np.zeros(1, np.float32), float(over and action == self.cue), over, False, {}


class ClickThePixel(gym.Env):
    """One pixel of a 10 x 10 x 4 image is lit in channel 2, and a decoy in channel 0."""

    action_space = spaces.MultiDiscrete([10, 10])

    def __init__(self, layout):
        self.layout = layout
        self.observation_space = spaces.Box(0, 1, (10, 10, 4) if layout == "NHWC" else (4, 10, 10))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target, decoy = self.np_random.integers(10, size=(2, 2))
        image = np.zeros((10, 10, 4), np.float32)
        image[self.target[1], self.target[0], 2] = image[decoy[1], decoy[0], 0] = 1
        self.image = image if self.layout == "NHWC" else image.transpose(2, 0, 1)
        return self.image, {}

    def step(self, action):
        return self.image, float(np.mean(action == self.target)), True, False, {}


def trainer(env, **options):
    """A run that is built, but has no folder and has not started."""
    function = env if callable(env) else None
    given = {"device": "cpu"} | options | ({} if function else {"env": env})
    return Trainer(recipes.resolve(given, function), RunFolder("unused"), function)


def collect(built, rollouts=1):
    """The last of some rollouts that a trainer's network plays."""
    rollout, collector = built.plan.empty_rollout(), Collector(built.plan)
    decider = Decider(built.run.learner.network, seed=0)
    for _ in range(rollouts):
        collector.fill(rollout, decider)
    collector.close()
    return rollout


def shake(network, seed=0):
    """Move a new network away from its nearly uniform policy, so that differences show."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn(parameter.shape, generator=generator)
    return network
