"""Whole runs on tasks with a known answer."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import QUIET, ClickThePixel, Counter, Match, Recall

import sc2agents

# IMPALA's actors and A3C's workers have tests of their own; here the learners run in one process.
LEARNERS = {
    "a2c": {"learning_rate": 0.01},
    "ppo": {"learning_rate": 0.005, "unroll": 16},
    "impala": {"learning_rate": 0.01, "actors": 0},
    "dqn": {"learning_rate": 0.005, "warm_up": 100, "replay_ratio": 4, "target_period": 5},
}
ACTION_SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([2, 3], dtype=np.int32, start=[5, 0]),
    spaces.MultiBinary(3),
]


@pytest.fixture
def train(tmp_path_factory):
    def train(env, algo="a2c", **options):
        options = QUIET | LEARNERS[algo] | {"eval_episodes": 0} | options
        return sc2agents.train(env, algo, out=tmp_path_factory.mktemp("run"), **options)

    return train


@pytest.mark.parametrize("space", ACTION_SPACES, ids=lambda space: type(space).__name__)
@pytest.mark.parametrize("algo", LEARNERS)
def test_each_algorithm_learns_each_kind_of_action_space(train, algo, space):
    agent = train(functools.partial(Match, space), algo, steps=2500)
    assert sc2agents.evaluate(agent, 50, greedy=True).mean > 0.95


@pytest.mark.parametrize(
    "env", ["DefeatRoaches", "SC2MoveToBeacon-v0", "SC2CollectMineralShards-v2"]
)
@pytest.mark.parametrize("algo", LEARNERS)
def test_each_algorithm_plays_each_view_of_the_game(train, algo, env):
    agent = train(env, algo, steps=200, games=4, unroll=8, screen_size=16)
    game = agent.make_env()
    obs, _ = game.reset(seed=0)
    agent.seed(0)
    agent.reset()
    for _ in range(20):
        obs, _, terminated, truncated, info = game.step(agent.act(obs))
        if terminated or truncated:  # twenty waits may outlast an episode
            break
    assert info["unavailable_actions"] == 0


@pytest.mark.parametrize("algo", LEARNERS)
def test_rewards_times_1000_still_learn(train, algo):
    agent = train(functools.partial(Match, spaces.Discrete(3), reward=1000), algo, steps=2500)
    assert sc2agents.evaluate(agent, 50, greedy=True).mean > 950


@pytest.mark.parametrize("algo", LEARNERS)
def test_a_time_out_is_bootstrapped(train, algo):
    env = functools.partial(Counter, lengths=[5], times_out=True, blind=True)
    agent = train(env, algo, gamma=0.9, steps=12_000, games=8)
    value = agent.network({"observation": torch.ones(1, 2)}).value.item()
    assert value == pytest.approx(10, abs=0.5)  # taken for death, it would be about 2.6


@pytest.mark.parametrize("algo", ["a2c", "ppo", "impala"])
def test_a_cue_is_recalled_with_memory(train, algo):
    assert sc2agents.evaluate(train(Recall, algo, steps=8000, recurrent=True), 100).mean > 0.95


def test_a_cue_is_not_recalled_without_memory(train):
    assert sc2agents.evaluate(train(Recall, steps=8000), 200).mean < 0.65


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_clicking_a_pixel_is_learned_in_both_layouts(train, layout):
    agent = train(functools.partial(ClickThePixel, layout), steps=3000, learning_rate=0.002)
    assert sc2agents.evaluate(agent, 100, greedy=True).mean > 0.9


def test_frame_stacked_cartpole_improves(train):
    def stacked():
        return gym.wrappers.FrameStackObservation(gym.make("CartPole-v1"), 4)

    assert (
        sc2agents.evaluate(train(stacked, "ppo", steps=15_000, learning_rate=0.002), 16).mean > 80
    )


def test_the_default_recipe_learns_to_select_the_marine_and_walk_to_the_beacon(tmp_path):
    agent = sc2agents.train(steps=80_000, out=tmp_path, eval_episodes=0, **QUIET)
    assert sc2agents.evaluate(agent, 20).mean > 15  # random play scores 1


@pytest.mark.parametrize(
    ("env", "algo", "options", "message"),
    [
        ("Pendulum-v1", "a2c", {}, "DiscretizeAction"),
        ("CartPole-v1", "dqn", {"recurrent": True}, "use a2c, a3c, ppo or impala"),
        ("MoveToBeacon", "dqn", {"network": "fullyconv_lstm"}, "without memory"),
        ("MoveToBeacon", "a3c", {"device": "cuda"}, "--algo=a2c or --algo=impala"),
    ],
)
def test_an_unsupported_pairing_is_refused_before_anything_is_written(
    tmp_path, env, algo, options, message
):
    with pytest.raises(sc2agents.UsageError, match=message):
        sc2agents.train(env, algo, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
