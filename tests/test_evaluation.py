"""Scoring any player, on any environment, in a bounded time."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from toys import QUIET, Counter

import sc2agents
from sc2agents import UsageError, evaluation
from sc2agents.runs.folder import RunFolder


def test_a_function_plays_the_episodes_that_the_same_agent_plays_in_a_batch():
    def player(observation):
        assert observation["player"].ndim == 1
        return scripted.act(observation)

    scripted = sc2agents.load("scripted", env="MoveToBeacon")
    played = sc2agents.evaluate(player, 3, env=scripted.make_env)
    assert played.scores == sc2agents.evaluate(scripted, 3).scores
    assert (played.agent, played.backend) == ("<function player>", "sim")


def test_a_function_sees_one_episode_after_another():
    steps = []
    env = functools.partial(Counter, lengths=(2,))
    assert sc2agents.evaluate(lambda seen: steps.append(seen[1]) or 0, 3, env=env).mean == 2
    assert steps == [0, 1] * 3


@pytest.mark.parametrize("action", [None, 0, [0.5] * 16, (0, 1)])
def test_a_function_that_returns_no_action_is_told_so(action):
    with pytest.raises(UsageError, match="must return one action"):
        sc2agents.evaluate(lambda observation: action, 1, env="MoveToBeacon")


def test_an_episode_that_never_ends_is_cut_and_counted(monkeypatch, caplog):
    monkeypatch.setattr(evaluation, "MAX_STEPS", 20)
    result = sc2agents.evaluate(lambda observation: 0, 2, env="CliffWalking-v1")
    assert (result.scores, result.cut, result.max_steps) == ([-20, -20], 2, 20)
    assert "20 steps are being cut" in caplog.text
    assert sc2agents.evaluate("random", 1, env="MountainCar-v0").scores == [-200]  # its own limit


def test_only_episodes_past_the_limit_are_cut():
    result = sc2agents.evaluate("random", 64, env=Counter, max_steps=3)  # they last 2, 3, 5, 2
    assert (result.scores, result.cut) == ([2, 3, 3, 2] * 16, 16)


def test_the_limit_can_be_set_for_eval_and_for_trains_final_score(cli, tmp_path):
    status, printed = cli("eval", "random", "--episodes=2", "--max_steps=5")
    assert status == 0 and "Cut at 5 steps, with their scores so far: 2 of 2 episodes" in printed
    options = {"steps": 8, "eval_episodes": 2, "eval_max_steps": 5, "out": tmp_path} | QUIET
    sc2agents.train("CliffWalking-v1", **options)
    stored = RunFolder(tmp_path).read_status()["evaluation"]
    assert stored["cut"] == 2
    sc2agents.train(resume=tmp_path, eval_episodes=0)
    assert RunFolder(tmp_path).read_status()["evaluation"] == stored


def test_our_own_ids_take_gymnasiums_step_limit(tmp_path):
    options = {"steps": 40, "games": 2, "eval_episodes": 0, "screen_size": 16} | QUIET
    limit = {"max_episode_steps": 5}
    sc2agents.train("SC2MoveToBeacon-v0", env_options=limit, out=tmp_path, **options)
    assert RunFolder(tmp_path).latest().counters.episodes >= 6


class Faulty(Counter):
    def __init__(self, step=lambda *five: five, reset=lambda *two: two):
        super().__init__()
        self.bend_step, self.bend_reset = step, reset

    def reset(self, **arguments):
        return self.bend_reset(*super().reset(**arguments))

    def step(self, action):
        return self.bend_step(*super().step(action))


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"step": lambda o, r, *rest: (o, np.array([r]), *rest)}, r"reward is of shape \(1,\)"),
        ({"step": lambda o, r, *rest: (o, None, *rest)}, "reward is None"),
        ({"step": lambda o, r, a, b, i: (o, r, np.array([a]), b, i)}, "terminated is of shape"),
        ({"step": lambda o, r, a, b, i: (o, r, a or b, i)}, "old Gym interface"),
        ({"step": lambda o, r, a, b, i: (o, r, a, b, None)}, "None as info"),
        ({"step": lambda o, *rest: (o[None], *rest)}, r"shape \(1, 2\), but .* says \(2,\)"),
        ({"reset": lambda o, info: o}, "old Gym interface"),
        ({"reset": lambda o, info: (o[:1], info)}, r"shape \(1,\), but .* says \(2,\)"),
    ],
)
def test_what_an_environment_gets_wrong_is_named(fault, message, limited):
    def make():
        return gym.wrappers.TimeLimit(Faulty(**fault), 9) if limited else Faulty(**fault)

    with pytest.raises(UsageError, match=message):
        sc2agents.evaluate("random", 1, env=make)


def test_a_missing_part_of_an_observation_is_named(tmp_path):
    def make():
        env = Faulty(reset=lambda observation, info: ({"a": observation}, info))
        env.observation_space = gym.spaces.Dict(a=env.observation_space, b=env.observation_space)
        return env

    with pytest.raises(UsageError, match="without the part 'b'"):
        sc2agents.train(make, out=tmp_path, **QUIET)
