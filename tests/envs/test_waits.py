"""An action that says how long to wait."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from sc2gym import UsageError, spec

OPTIONS = {"map_name": "DefeatRoaches", "clock": True, "screen_size": 16, "unit_list": 16}


def test_each_game_s_wait_is_its_call_and_then_so_many_no_ops():
    envs = gym.make_vec("SC2Game-v0", 4, waits=True, threads=2, **OPTIONS)
    singles = [gym.make("SC2Game-v0", **OPTIONS) for _ in range(4)]
    assert envs.single_action_space.waits and not singles[0].action_space.waits
    envs.reset(seed=0)
    for seed, env in enumerate(singles):
        env.reset(seed=seed)
    rng, over, cut_short = np.random.default_rng(0), np.zeros(4, bool), 0
    for _ in range(60):
        actions = rng.integers(envs.single_action_space.nvec, size=(4, 18))
        actions[:, 0] = rng.choice([7, 12, 477], 4)  # nothing here can train a Marine
        seen, rewards, terminated, truncated, _ = envs.step(actions)
        for game, env in enumerate(singles):
            call, total, steps = actions[game, : spec.WAIT], 0, spec.WAITS[actions[game, spec.WAIT]]
            if over[game]:
                alone, ends, steps = env.reset()[0], [False, False], 0
            while steps:
                alone, reward, *ends, _ = env.step(call)
                call, total, steps = call * 0, total + reward, steps - 1
                if any(ends):
                    cut_short += steps > 0
                    break
            if ends[0]:  # as in the game, a defeat stops the action, and the clock runs on
                alone["game_loop"] = np.minimum(alone["game_loop"] + 8 * steps, 1920)
            assert data_equivalence({key: seen[key][game] for key in alone}, alone, exact=True)
            assert [rewards[game], terminated[game], truncated[game]] == [total, *ends]
        over = terminated | truncated
    assert cut_short


def test_an_action_takes_its_wait_in_steps():
    env = gym.make("SC2Game-v0", waits=True, step_mul=3)
    env.reset(seed=0)
    assert env.step(env.unwrapped.action("no_op", wait=4))[4]["game_loop"] == 12
    assert env.step(env.unwrapped.action("select_army"))[4]["game_loop"] == 15
    with pytest.raises(UsageError, match=r"Entry 17 of the action \(wait\) is 8"):
        env.step([0] * 17 + [8])
    with pytest.raises(UsageError, match="wait must be one of"):
        env.unwrapped.action("no_op", wait=3)
    with pytest.raises(UsageError, match="waits=True"):
        gym.make("SC2Game-v0").unwrapped.action("no_op", wait=2)
    with pytest.raises(UsageError, match="For waits, use SC2Game-v0"):
        gym.make("SC2MoveToBeacon-v0", waits=True)
