"""Scoring any player, on any environment, in a bounded time."""

import functools
import json
import math
import re

import gymnasium as gym
import numpy as np
import pytest
from toys import QUIET, Counter

import sc2agents
from sc2agents import UsageError, evaluation
from sc2agents.machine import devices
from sc2agents.runs.folder import RunFolder
from sc2gym.spec import MINIGAMES


def test_a_function_plays_the_episodes_that_the_same_agent_plays_in_a_batch():
    def player(observation):
        assert observation["player"].ndim == 1
        return scripted.act(observation)

    scripted = sc2agents.load("scripted", env="MoveToBeacon")
    played = sc2agents.evaluate(player, 3, env=scripted.make_env)
    assert played.scores == sc2agents.evaluate(scripted, 3).scores
    assert (played.agent, played.backend) == ("<function player>", "sim")


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        ("pretrained-layers", "DefeatRoaches"),
        ("random", "DefeatRoaches"),
        ("random", "Pendulum-v1"),
    ],
)
def test_an_episode_is_the_same_however_it_is_played(agent, env, tmp_path, monkeypatch):
    def scores(episodes, **options):
        return sc2agents.evaluate(agent, episodes, 5, env=env, **options).scores

    wanted = scores(5, games=5)
    assert len(set(wanted)) > 1 and scores(4, games=2) == wanted[:4]
    (path,) = sc2agents.record(agent, tmp_path, seed=5, first=3, env=env)
    assert sc2agents.Episode(path).score == pytest.approx(wanted[3])
    monkeypatch.setattr(evaluation, "_GAMES_A_THREAD", 2)
    with devices.computing_with(2):
        assert scores(5) == wanted


def test_seeds_share_no_episode_with_each_other_or_with_training():
    starts = np.sort([evaluation.episode_seed(seed, 0) for seed in range(701)])
    assert np.diff(starts, append=starts[0] + 2**31).min() >= evaluation.MAX_EPISODES
    assert starts[0] >= 2**31 and evaluation.episode_seed(2**63 - 1, 10**6) < 2**32


def test_eval_says_how_to_watch_its_worst_episode(cli, tmp_path):
    flags = "--env=DefeatRoaches", "--episodes=4", f"--json={tmp_path}/a.json"
    command = cli("eval", "random", *flags)[1].split("sc2agents ")[-1].split()
    worst = json.loads((tmp_path / "a.json").read_text())["min"]
    assert f"Score {worst:g} in" in cli(*command, f"--out={tmp_path}/a.html")[1]


def test_eval_on_every_map_prints_one_table(cli, tmp_path):
    flags = "--env=all", "--episodes=2", "--max_steps=3", f"--json={tmp_path}/a.json"
    status, printed = cli("eval", "scripted", *flags)
    results = json.loads((tmp_path / "a.json").read_text())
    assert status == 0 and [result["env"] for result in results] == list(MINIGAMES)
    assert all(re.search(rf"^{r['env']} +{r['mean']:.2f} ", printed, re.M) for r in results)
    assert printed.count("not a StarCraft II score") == 1 and "14 of 14" in printed


class Single(Counter):
    """Like one that owns a port."""

    is_open = False

    def __init__(self):
        super().__init__()
        assert not Single.is_open, "The port is taken."
        Single.is_open = True

    def close(self):
        Single.is_open = False


def test_no_more_environments_are_opened_than_were_asked_for(tmp_path):
    agent = sc2agents.train(Single, games=1, steps=16, eval_episodes=5, out=tmp_path, **QUIET)
    assert RunFolder(tmp_path).read_status()["evaluation"]["episodes"] == 5
    assert sc2agents.evaluate(agent, 3).scores == sc2agents.evaluate("random", 3, env=Single).scores


@pytest.mark.parametrize("reward", [math.nan, -math.inf])
def test_a_reward_that_is_no_number_is_named(reward):
    env = functools.partial(Faulty, lambda o, r, end, *rest: (o, reward if end else r, end, *rest))
    with pytest.raises(UsageError, match=f"reward of {reward} at step 2 of episode 0"):
        sc2agents.evaluate("random", 3, env=env)


def test_a_run_whose_scoring_failed_says_so_and_is_scored_on_resuming(tmp_path, monkeypatch):
    options = {"steps": 8, "eval_episodes": 2} | QUIET
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(evaluation, "episode_seed", lambda *_: 1 / 0)
        sc2agents.train("CartPole-v1", out=tmp_path, **options)
    assert RunFolder(tmp_path).read_status()["status"] == "failed"
    sc2agents.train(resume=tmp_path, **options)
    assert RunFolder(tmp_path).read_status()["evaluation"]["episodes"] == 2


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
    result = sc2agents.evaluate("random", 8, env=Counter, max_steps=3)  # they last 2, 3, 5, 2
    assert (result.scores, result.cut) == ([2, 3, 3, 2, 3, 3, 2, 3], 2)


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
