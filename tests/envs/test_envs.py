import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from sc2gym import UsageError, spec

IDS = [name for name in gym.registry if name.startswith("SC2")]
# Off the diagonal, so that swapping x and y misses. At 64 px the beacon is at pixel (48, 13).
BEACON = {"units": [("Marine", 34.0, 28.0), ("Beacon", 39.2, 31.9)]}


def test_importing_loads_neither_numba_nor_pysc2_nor_torch():
    code = "import sys, sc2gym; print(*{'numba', 'pysc2', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("env_id", IDS)
def test_every_id_passes_gymnasiums_checks(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=env_id != "SC2Game-v0")


@pytest.mark.parametrize(
    ("env_id", "shape", "action_space"),
    [
        ("SC2MoveToBeacon-v0", (1, 64, 64), gym.spaces.Discrete(4096)),
        ("SC2MoveToBeacon-v1", (1, 64, 64), gym.spaces.MultiDiscrete([64, 64])),
        ("SC2CollectMineralShards-v0", (1, 64, 64), gym.spaces.Discrete(4096)),
        ("SC2CollectMineralShards-v1", (1, 64, 64), gym.spaces.MultiDiscrete([64, 64])),
        ("SC2CollectMineralShards-v2", (2, 64, 64), gym.spaces.MultiDiscrete([3, 64, 64])),
    ],
)
def test_move_only_spaces(env_id, shape, action_space):
    env = gym.make(env_id)
    assert env.observation_space.shape == shape
    assert env.action_space == action_space


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("env_id", ["SC2Game-v0", "SC2MoveToBeacon-v0", "SC2MoveToBeacon-v1"])
def test_clicking_the_beacons_pixel_scores_through_every_view(env_id, layout):
    env = gym.make(env_id, layout=layout, screen_layers=["player_relative"])
    obs, _ = env.reset(seed=0, options=BEACON)
    screen = obs["screen"] if env_id == "SC2Game-v0" else obs
    layer = screen[0] if layout == "NCHW" else screen[..., 0]
    y, x = np.argwhere(layer == spec.Owner.NEUTRAL).mean(0).round().astype(int)
    assert abs(x - 48) <= 1 and abs(y - 13) <= 1
    action = y * 64 + x if env_id == "SC2MoveToBeacon-v0" else np.array([x, y])
    if env_id == "SC2Game-v0":
        env.step(env.unwrapped.action("select_army"))
        action = env.unwrapped.action("Move_screen", screen=(x, y))
    assert sum(env.step(action)[1] for _ in range(6)) == 1


@pytest.mark.parametrize(("who", "moved"), [(0, [1, 1]), (1, [1, 0]), (2, [0, 1])])
def test_v2_moves_the_chosen_marine_in_one_step(who, moved):
    env = gym.make("SC2CollectMineralShards-v2")
    spawn = [("Marine", 25.0, 22.0), ("Marine", 25.0, 33.0), ("MineralShard", 42.0, 22.0)]
    _, before = env.reset(seed=0, options={"units": spawn})
    *_, after = env.step([who, 50, 20])
    assert [unit.x > 25.1 for unit in env.unwrapped.units()[:2]] == moved
    assert after["game_loop"] - before["game_loop"] == 8


def test_an_unavailable_function_is_a_counted_no_op():
    env = gym.make("SC2Game-v0")
    obs, _ = env.reset(seed=0, options=BEACON)
    move = env.unwrapped.action("Move_screen", screen=(5, 5))
    assert not obs["available"][331]
    assert [env.step(move)[4]["unavailable_actions"] for _ in range(2)] == [1, 2]
    assert env.unwrapped.units()[0][1:5] == ("Marine", spec.Owner.SELF, 34.0, 28.0)
    assert env.reset()[1]["unavailable_actions"] == 0


def test_the_clock_truncates_and_the_ended_game_asks_for_a_reset():
    env = gym.make("SC2Game-v0")
    env.reset(seed=0)
    ends = [env.step(env.unwrapped.action("no_op"))[2:4] for _ in range(240)]
    assert ends == [(False, False)] * 239 + [(False, True)]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.unwrapped.action("no_op"))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_extreme_values_survive_and_kept_observations_are_not_overwritten(layout):
    layers = ["unit_type", "unit_hit_points"]
    envs = gym.make_vec(
        "SC2Game-v0", 2, map_name="BuildMarines", screen_layers=layers, layout=layout
    )
    kept, _ = envs.reset(seed=0)
    copy = {key: value.copy() for key, value in kept.items()}
    later = envs.step(np.zeros((2, len(spec.Column)), int))[0]
    assert kept["screen"].max() == 10_000
    assert data_equivalence(kept, copy, exact=True)
    assert not np.array_equal(kept["screen"], later["screen"])
    shards = gym.make("SC2Game-v0", map_name="CollectMineralShards", screen_layers=["unit_type"])
    assert shards.reset(seed=0)[0]["screen"].max() == 1680


def test_a_caller_may_scribble_on_its_observations():
    options = {"map_name": "DefeatRoaches", "unit_list": 16, "clock": True}
    careless, careful = (gym.make_vec("SC2Game-v0", 2, **options) for _ in range(2))
    attack = np.stack([careful.unwrapped.action("Attack_screen", screen=(30, 20))] * 2)
    for call in (
        lambda envs: envs.reset(seed=0),
        lambda envs: envs.step(attack),
        lambda envs: envs.step(attack),
        lambda envs: envs.reset(options={"reset_mask": np.array([True, False])}),
        lambda envs: envs.step(attack),
    ):
        result = call(careless)
        assert data_equivalence(result, call(careful), exact=True)
        for array in result[0].values():
            array[...] = 0


def test_the_old_flat_order_is_an_option():
    def score(**options):
        env = gym.make("SC2MoveToBeacon-v0", **options)
        env.reset(seed=0, options=BEACON)
        return sum(env.step(48 * 64 + 13)[1] for _ in range(6))

    assert (score(), score(flat_order="xy")) == (0, 1)
    with pytest.raises(UsageError, match="Choose from: yx, xy"):
        score(flat_order="F")


def test_action_masks_hold_every_entry_s_values_end_to_end():
    env, envs = gym.make("SC2Game-v0"), gym.make_vec("SC2Game-v0", 2)
    env.reset(seed=0), envs.reset(seed=0)
    select = env.unwrapped.action("select_army")
    available = env.step(select)[0]["available"]
    envs.step([select, 0 * select])
    mask = env.get_wrapper_attr("action_masks")()
    assert mask.dtype == bool and mask.shape == (env.action_space.nvec.sum(),)
    assert mask[:573].tolist() == available.tolist() and mask[573:].all()
    assert (envs.action_masks()[0] == mask).all()
    assert envs.action_masks()[:, spec.FUNCTION_IDS["Move_screen"]].tolist() == [True, False]
    for env_id, values in (("SC2MoveToBeacon-v0", 4096), ("SC2CollectMineralShards-v2", 131)):
        assert gym.make(env_id).unwrapped.action_masks().tolist() == [True] * values


@pytest.mark.parametrize("limit", [None, 6])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("env_id", ["SC2DefeatRoaches-v0", "SC2CollectMineralShards-v2"])
def test_the_native_batch_equals_sync_vector_env(env_id, mode, limit):
    options = {"step_mul": 128, "screen_size": 16, "minimap_size": 16, "max_episode_steps": limit}
    ours = gym.make_vec(env_id, 3, autoreset_mode=mode, threads=2 if limit else 1, **options)
    theirs = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **options)
    assert data_equivalence(ours.reset(seed=5), theirs.reset(seed=5), exact=True)
    ours.action_space.seed(0)
    endings = 0
    for step in range(40):
        actions = ours.action_space.sample()
        if env_id == "SC2DefeatRoaches-v0":
            actions[:, 0] = 12  # attack, so that games end at different times
        result = ours.step(actions)
        assert data_equivalence(result, theirs.step(actions), exact=True)
        endings += (result[2] | result[3]).sum()
        if step == 4:
            resets = [
                e.reset(options={"reset_mask": np.array([0, 1, 0], bool)}) for e in (ours, theirs)
            ]
            assert data_equivalence(*resets, exact=True)
    assert endings >= 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_name": "MoveToBacon"}, "Did you mean 'MoveToBeacon'"),
        ({"screen_layers": ["player_relativ"]}, "Did you mean 'player_relative'"),
        ({"screen_layers": "selected"}, "must be a list"),
        ({"minimap_layers": ["camera", "camera"]}, "twice"),
        ({"screen_sise": 32}, "Did you mean 'screen_size'"),
        ({"screen_size": 100_000}, "from 16 to 128"),
        ({"screen_size": 32.0}, "whole number"),
        ({"step_mul": 0}, "step_mul"),
        ({"max_episode_steps": 0}, "max_episode_steps must be"),
        ({"flat_order": "xy"}, "Unknown option of this id"),
        ({"threads": 0}, "threads must be"),
        ({"threads": 2, "backend": "sc2"}, "on the sc2 backend 'threads'"),
        ({"layout": "CHW"}, "NCHW, NHWC"),
        ({"backend": "real"}, "sim, sc2"),
        ({"num_envs": 10**9}, "num_envs"),
        (
            {"num_envs": 65_536, "screen_size": 128, "screen_layers": list(spec.SCREEN_LAYERS)},
            "GB of memory",
        ),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(UsageError, match=message):
        gym.make_vec("SC2Game-v0", **options)


@pytest.mark.parametrize(
    ("env_id", "action", "message"),
    [
        ("SC2MoveToBeacon-v0", 4096, "is 4096, but must be from 0 to 4095"),
        ("SC2MoveToBeacon-v0", 1.5, "a float"),
        ("SC2MoveToBeacon-v1", 7, r"shape \(2,\)"),
        ("SC2MoveToBeacon-v1", [3, -1], "Entry 1 of the action is -1"),
        ("SC2Game-v0", [331, 64] + [0] * 15, r"\(screen_x\) is 64"),
        ("SC2Game-v0", (0.5, object()), "a tuple"),
    ],
)
def test_bad_actions_are_refused_and_no_time_passes(env_id, action, message):
    env = gym.make(env_id)
    start = env.reset(seed=0)[1]["game_loop"]
    with pytest.raises(UsageError, match=message):
        env.step(action)
    assert env.step(env.action_space.sample())[4]["game_loop"] == start + 8


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Move_scren", {}, "Did you mean 'Move_screen'"),
        ("Move_screen", {"minimap": (1, 1)}, "queued, screen"),
        ("Move_screen", {"screen": (64, 0)}, "x of screen"),
        ("Move_screen", {"screen": 3}, r"\(x, y\)"),
        ("select_army", {"select_add": 2}, "from 0 to 1"),
    ],
)
def test_bad_function_calls_are_refused(name, arguments, message):
    with pytest.raises(UsageError, match=message):
        gym.make("SC2Game-v0").unwrapped.action(name, **arguments)
