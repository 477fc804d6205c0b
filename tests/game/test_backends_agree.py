"""The same seed and actions give the same game on `sim`, and on `sc2` through the stand-in."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from sc2gym import UsageError, spec
from sc2gym.drawing import draw

SCREEN_POSITION = [spec.UnitColumn.SCREEN_X, spec.UnitColumn.SCREEN_Y]
EVERYTHING = {
    "screen_layers": tuple(spec.SCREEN_LAYERS),
    "minimap_layers": tuple(spec.MINIMAP_LAYERS),
    "unit_list": 64,
    "clock": True,
}


@pytest.fixture
def both(serve_standin):
    with contextlib.ExitStack() as stack:
        yield lambda make, *arguments, **options: [
            stack.enter_context(contextlib.closing(make(*arguments, backend=backend, **options)))
            for backend in ("sim", "sc2")
        ]


def agreed(results):
    on_sim, on_standin = results
    if isinstance(on_sim[0], dict):
        for key, value in on_sim[0].items():
            np.testing.assert_array_equal(on_standin[0][key], value, err_msg=key, strict=True)
    assert data_equivalence(on_sim, on_standin, exact=True), (on_sim[1:], on_standin[1:])
    return on_sim


def random_action(env, seen, rng):
    """Half of the clicks are on a unit, or else workers would seldom mine and buildings train."""
    action = rng.integers(env.action_space.nvec)
    action[0] = rng.choice(np.flatnonzero(seen["available"]))
    units = seen["units"][seen["units"][:, spec.UnitColumn.TYPE] > 0]
    if len(units) and rng.random() < 0.5:
        action[1:3] = (
            np.clip(rng.choice(units)[SCREEN_POSITION], 0, 0.999) * env.action_space.nvec[1]
        )
    return action


@pytest.mark.parametrize("name", spec.MINIGAMES)
def test_random_play_agrees(both, name):
    waits = list(spec.MINIGAMES).index(name) % 2 == 1
    step_mul = spec.MINIGAMES[name].loops // (480 if waits else 120)
    envs = both(
        gym.make,
        "SC2Game-v0",
        map_name=name,
        screen_size=36,
        minimap_size=32,
        step_mul=step_mul,
        waits=waits,
        **EVERYTHING,
    )
    assert [env.unwrapped.backend for env in envs] == ["sim", "standin"]
    assert envs[0].observation_space == envs[1].observation_space
    rng, episodes = np.random.default_rng(0), 0
    seen, _ = agreed([env.reset(seed=5) for env in envs])
    for step in range(150):
        action = random_action(envs[0], seen, rng)
        seen, _, terminated, truncated, _ = agreed([env.step(action) for env in envs])
        if step == 20:
            pictures = (draw(env.unwrapped.scene()) for env in envs)
            np.testing.assert_array_equal(*pictures)
        if terminated or truncated:
            episodes += 1
            seen, _ = agreed([env.reset() for env in envs])
    assert episodes


def test_a_batch_with_two_functions_a_step_agrees(both):
    envs = both(gym.make_vec, "SC2CollectMineralShards-v2", num_envs=2, step_mul=96)
    envs[0].action_space.seed(0)
    agreed([env.reset(seed=3) for env in envs])
    actions = [envs[0].action_space.sample() for _ in range(30)]
    assert sum(agreed([env.step(action) for env in envs])[1].sum() for action in actions) > 10


def test_the_stand_in_s_limits_are_usage_errors(serve_standin, tmp_path):
    with pytest.raises(UsageError, match=r"stand-in cannot make \.SC2Replay"):
        gym.make("SC2Game-v0", backend="sc2", replay_dir=tmp_path / "replays")
    assert not (tmp_path / "replays").exists()
    with pytest.raises(UsageError, match="stand-in does not support the map 'Simple64'"):
        gym.make("SC2Game-v0", backend="sc2", map_name="Simple64").reset()
