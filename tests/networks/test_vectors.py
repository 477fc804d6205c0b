"""Plain vectors are learned from wherever they lie, and whatever their size."""

import functools
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from toys import QUIET, Counter, collect, trainer

import sc2agents
from sc2agents.envs.interface import Input
from sc2agents.networks.vectors import Standardised
from sc2agents.runners.runner import learn_from


class Cue(gym.Env):
    """Shows `low` or `high` for eight steps, and pays 1 each time the action says which."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, low, high):
        self.shown = np.array([[low], [high]], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.cue = 0, self.np_random.integers(2)
        return self.shown[self.cue], {}

    def step(self, action):
        reward = float(action == self.cue)
        self.steps, self.cue = self.steps + 1, self.np_random.integers(2)
        return self.shown[self.cue], reward, self.steps == 8, False, {}


def statistics_of(agent):
    return agent.network.body.vectors.standardised[0]


@pytest.mark.parametrize(
    ("low", "high", "options"),
    [
        (10_000, 11_000, {"algo": "a2c"}),
        (-1e6, -1e6 + 1, {"algo": "ppo", "unroll": 8}),
        (0, 1e-6, {"algo": "impala", "actors": 0}),
        (10_000, 11_000, {"algo": "dqn", "warm_up": 200, "replay_ratio": 2}),
        (10_000, 11_000, {"algo": "a3c", "actors": 1}),
    ],
)
def test_a_cue_is_learned_wherever_it_lies(low, high, options, tmp_path):
    env = functools.partial(Cue, low, high)
    sc2agents.train(env, out=tmp_path, steps=3000, gamma=0, eval_episodes=0, **QUIET | options)
    agent = sc2agents.load(tmp_path, env=env)
    mean = statistics_of(agent).mean.item()
    assert mean == pytest.approx((low + high) / 2, abs=(high - low) / 4)
    assert sc2agents.evaluate(agent, 16, greedy=True).mean == 8
    assert statistics_of(agent).mean.item() == mean  # evaluation leaves them alone


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.sampled_from([0, 1e4, -1e20]))
def test_batches_pool_to_the_moments_of_the_whole(sizes, centre):
    values = (centre + (1 + abs(centre) / 10) * torch.arange(sum(sizes)).sin())[:, None]
    module = Standardised(Input("x", "vector", (2,), "float32"))
    for batch in torch.cat([values, torch.full_like(values, 0.1)], 1).split(sizes):
        module.track(batch)
    assert_close(module.mean, torch.tensor([values.mean(), 0.1]))
    spread = values.double().std(correction=0).item() or 1
    assert module.spread.tolist() == pytest.approx([spread, 1], rel=1e-4)


def test_a_rollout_is_learned_from_with_the_statistics_that_played_it():
    built = trainer(Counter, algo="ppo", epochs=1, minibatches=1)
    learner = built.run.learner
    learner.network.choosers["action_0"].weight.data *= 100
    learn_from(learner, collect(built), 0)
    before = statistics_of(learner).mean.clone()
    assert learn_from(learner, collect(built, rollouts=2), 0).statistics["kl"] < 1e-9
    assert any(statistics_of(learner).mean is sent for sent in learner.network.weights())
    assert statistics_of(learner).mean[0] > before[0] + 1  # later episodes


def test_a_run_from_before_there_were_statistics_resumes_with_its_inputs_unmoved(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "format_1" / "mlp"
    run = shutil.copytree(stored, tmp_path / "run")
    agent = sc2agents.train(resume=run, steps=300, eval_episodes=0, progress=False)
    values = torch.randn(5, 4)
    assert_close(statistics_of(agent)(values), values)
