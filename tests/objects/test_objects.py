"""The adapter that reads objects off the feature layers."""

import collections
import gzip

import gymnasium as gym
import numpy as np
import pytest
from google.protobuf import text_format
from gymnasium.utils.env_checker import check_env, data_equivalence

from sc2gym import UsageError, pysc2_compat, scripted, spec
from sc2gym.batch import Settings
from sc2gym.objects import DOT, REGION, ObjectColumn, Objects, VectorObjects
from sc2gym.objects.reader import NEEDED_LAYERS, Reader
from sc2gym.objects.records import OBJECT
from sc2gym.spaces import FeatureLayers, FunctionCalls
from sc2gym.spec import UNIT_TYPES, UnitColumn

LAYERS = {
    "screen_layers": (*NEEDED_LAYERS, "selected", "unit_hit_points"),
    "minimap_layers": ("player_relative", "selected", "camera", "visibility_map", "pathable"),
}
MARINE, ROACH = UNIT_TYPES["Marine"], UNIT_TYPES["Roach"]


def game(name="DefeatRoaches", rows=64, **options):
    return Objects(gym.make("SC2Game-v0", map_name=name, **LAYERS | options), rows)


def objects_in(observation, kind=None):
    objects = observation["objects"].view(OBJECT)[:, 0]
    return objects[objects["type"] == kind] if kind else objects[objects["type"] > 0]


def step(env, function="no_op", **arguments):
    return env.step(env.unwrapped.action(function, **arguments))[0]


def pixel_of(thing, size=64):
    return int(thing["screen_x"] * size), int(thing["screen_y"] * size)


def reader_of(**layers):
    size = len(layers["unit_type"])
    space = FeatureLayers([spec.SCREEN_LAYERS[name] for name in layers], size, "NCHW")
    calls = FunctionCalls(Settings(screen_size=size))
    return Reader(gym.spaces.Dict(screen=space), calls, 256, 1, 8)


def read_screen(reader=None, **layers):
    reader, screen = reader or reader_of(**layers), np.stack(list(layers.values()))
    seen = {"screen": screen[None], "available": np.ones((1, len(spec.FUNCTIONS)))}
    return objects_in({"objects": reader.read(seen, np.ones(1, bool))["objects"][0]})


def test_it_is_a_gymnasium_environment():
    check_env(game(), skip_render_check=True)


@pytest.mark.parametrize("size", [48, 64, 85])
@pytest.mark.parametrize("name", ["CollectMineralShards", "DefeatRoaches", "BuildMarines"])
def test_every_unit_is_found_within_a_pixel(name, size):
    env = game(name, screen_size=size, unit_list=40)
    for seed in range(5):
        observation, _ = env.reset(seed=seed)
        units = observation["units"][observation["units"][:, UnitColumn.TYPE] > 0]
        assert len(objects_in(observation)) == len(units)
        for unit in units:
            alike = objects_in(observation, unit[UnitColumn.TYPE])
            misses = alike["screen_x"] - unit[4], alike["screen_y"] - unit[5]
            assert np.abs(misses).max(0).min() * size <= 1.01


def test_units_that_lie_three_deep_are_counted():
    types, density = np.zeros((2, 64, 64), np.int16)
    for y, x in ((10, 10), (10, 10), (10, 10), (11, 11)):
        types[y : y + 2, x : x + 2] = UNIT_TYPES["SCV"]
        density[y : y + 2, x : x + 2] += 1
    found = read_screen(unit_type=types, unit_density=density, player_relative=types > 0)
    assert sorted(found["x"]) == [21 + 0.375 * x for x in (11, 11, 11, 12)]


def test_units_under_a_building_are_found():
    y, x = np.mgrid[:48, :48] + 0.5
    barracks = np.hypot(x - 20.5, y - 20.5) < 3.5
    density = barracks.astype(np.int16)
    for top, left in ((19, 19), (20, 20), (20, 23)):  # the last shows one column
        density[top : top + 2, left : left + 2] += 1
    types = np.where(barracks, UNIT_TYPES["Barracks"], MARINE * (density > 0))
    found = read_screen(unit_type=types, unit_density=density, player_relative=density > 0)
    assert found[found["type"] == MARINE]["x"].tolist() == [31, 31.5, 33] and len(found) == 4


def test_a_type_that_no_minigame_has_is_one_object_of_its_size():
    y, x = np.mgrid[:64, :64] + 0.5
    disc = np.hypot(x - 20, y - 30) < 8
    [thing] = read_screen(unit_type=disc * 1970, unit_density=disc, player_relative=disc * 4)
    assert (thing["type"], thing["owner"]) == (1970, spec.Owner.ENEMY)
    assert (thing["x"], thing["y"], thing["radius"]) == pytest.approx((28.5, 25.75, 3), abs=0.1)


def test_any_noise_is_read_without_harm():
    rng = np.random.default_rng(0)
    for size in rng.integers(16, 129, 20):
        types = rng.choice([0, -5, 30_000, *UNIT_TYPES.values()], (size, size))
        density, owners = rng.integers(-1, 4, (2, size, size))
        found = read_screen(unit_type=types, unit_density=density, player_relative=owners)
        assert len(found) and np.isfinite(found.view(np.float32)).all()


def test_a_unit_that_walks_under_another_keeps_its_type_and_health():
    reader = None
    for left in (6, 8, 10):
        types, density, health = np.zeros((3, 48, 48), np.int16)
        for x, kind, hit_points in ((left, UNIT_TYPES["Zergling"], 7), (10, MARINE, 45)):
            types[10:12, x : x + 2], health[10:12, x : x + 2] = kind, hit_points
            density[10:12, x : x + 2] += 1
        owners = np.select([types == MARINE, types > 0], [spec.Owner.SELF, spec.Owner.ENEMY])
        layers = {"unit_type": types, "unit_density": density, "unit_hit_points": health}
        reader = reader or reader_of(player_relative=owners, **layers)
        found = np.sort(read_screen(reader, player_relative=owners, **layers), order="id")
    assert found[["id", "type", "hp", "x"]].tolist() == [(1, 105, 7, 26.5), (2, MARINE, 45, 26.5)]


def test_a_click_on_an_objects_pixel_selects_it():
    env = game()
    env.reset(seed=0)
    for marine in objects_in(step(env), MARINE):
        after = objects_in(step(env, "select_point", screen=pixel_of(marine)))
        assert after["id"][after["selected"] > 0].tolist() == [marine["id"]]


def test_it_follows_a_unit_and_its_order_until_it_arrives():
    env = game("CollectMineralShards")
    env.reset(seed=0, options={"units": [("Marine", 25.0, 25.0), ("MineralShard", 40.0, 34.0)]})
    [before] = objects_in(step(env, "select_army"), MARINE)
    [marine] = objects_in(step(env, "Move_screen", screen=(10, 18)), MARINE)
    assert (marine["id"], marine["order"]) == (before["id"], 16)
    assert (marine["order_x"], marine["order_y"]) == (21 + 10.5 * 0.375, 37 - 18.5 * 0.375)
    assert (marine["velocity_x"], marine["velocity_y"]) == pytest.approx((0, 1.125), abs=0.38)
    assert [objects_in(step(env), MARINE)["order"][0] for _ in range(8)][::7] == [16, 0]


def test_speeds_and_ages_go_by_game_time():
    env = game("FindAndDefeatZerglings", waits=True, clock=True)
    env.reset(seed=0, options={"units": [("Marine", 32.0, 28.0), ("Zergling", 16.0, 28.0)]})
    [before] = objects_in(step(env, "select_army"), MARINE)
    [marine] = objects_in(step(env, "Move_minimap", minimap=(50, 35), wait=8), MARINE)
    assert (marine["id"], marine["order"], marine["order_age"]) == (before["id"], 16, 8)
    assert marine["velocity_x"] == pytest.approx(1.125, abs=0.1)
    for _ in range(22):  # the episode lasts 360 steps, so the last wait is cut to 15
        observation = step(env, wait=16)
    assert objects_in(observation, MARINE)["order_age"] == 359
    assert objects_in(observation, REGION)["unseen"].max() == 461


def test_two_that_cross_during_a_wait_keep_their_identities_and_orders():
    env = game("CollectMineralShards", waits=True, screen_size=48)
    units = [("Marine", 24.0, 30.0), ("Marine", 41.0, 28.0), ("MineralShard", 23.0, 21.0)]
    env.reset(seed=0, options={"units": units})
    left, right = np.sort(objects_in(step(env), MARINE), order="x")
    step(env, "select_point", screen=pixel_of(left, 48))
    step(env, "Move_screen", screen=(44, 14))
    step(env, "select_point", screen=pixel_of(right, 48))
    step(env, "Move_screen", screen=(3, 18))
    after = np.sort(objects_in(step(env, "select_army", wait=8), MARINE), order="x")
    assert after["id"].tolist() == [right["id"], left["id"]]
    assert after["order_x"].tolist() == [22.75, 43.25]


def test_a_call_that_was_not_offered_is_no_order():
    env = game("MoveToBeacon")
    env.reset(seed=0)
    assert not objects_in(step(env, "Move_screen", screen=(5, 5)))["order"].any()


def test_it_sees_damage_and_keeps_the_target_of_an_attack():
    env = game(unit_list=2)
    env.reset(seed=0, options={"units": [("Marine", 28.0, 28.0), ("Roach", 32.0, 28.0)]})
    [roach] = objects_in(step(env, "select_army"), ROACH)
    observation = step(env, "Attack_screen", screen=pixel_of(roach))
    assert objects_in(observation, MARINE)["order_target"] == roach["id"]
    assert max(objects_in(step(env), MARINE)["damage"][0] for _ in range(4)) == 16


def test_the_minimap_shows_who_is_off_screen_and_where_nobody_has_looked():
    env = game("FindAndDefeatZerglings")
    env.reset(seed=0, options={"units": [("Marine", 32.0, 28.0), ("Zergling", 25.0, 28.0)]})
    step(env, "select_army")
    for _ in range(20):
        observation = step(env, "Move_minimap", minimap=(50, 35))
    [marine], regions = objects_in(observation, MARINE), objects_in(observation, REGION)
    assert marine["screen_x"] > 1 and marine["x"] == pytest.approx(50.5, abs=1)
    [zergling] = objects_in(observation, UNIT_TYPES["Zergling"])
    assert zergling["unseen"] > 10 and zergling["x"] == pytest.approx(25, abs=1)
    assert regions["unexplored"][regions["x"] < 20].all()
    assert np.hypot(regions["x"] - marine["x"], regions["y"] - marine["y"]).min() > 6
    away = step(env, "move_camera", minimap=(45, 35))
    assert objects_in(away, MARINE)["id"] == marine["id"] and not len(objects_in(away, DOT))


def test_a_short_list_keeps_the_enemies_and_then_the_rare_types():
    found = objects_in(game("DefeatZerglingsAndBanelings", rows=11).reset(seed=0)[0])
    assert collections.Counter(found["owner"].tolist()) == {spec.Owner.ENEMY: 10, 1: 1}
    found = objects_in(game("BuildMarines", rows=6).reset(seed=0)[0])
    assert sorted(collections.Counter(found["type"].tolist()).values()) == [1, 2, 3]


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_batch_in_either_layout_is_so_many_single_games(mode):
    options = {"map_name": "DefeatRoaches", "step_mul": 64, **LAYERS}
    batches = [
        VectorObjects(gym.make_vec("SC2Game-v0", 3, autoreset_mode=mode, layout=layout, **options))
        for layout in ("NCHW", "NHWC")
    ]
    singles = [lambda: Objects(gym.make("SC2Game-v0", **options))] * 3
    batches.append(gym.vector.SyncVectorEnv(singles, autoreset_mode=mode))
    rng, ends = np.random.default_rng(0), 0
    results = [envs.reset(seed=0) for envs in batches]
    for _ in range(40):
        assert all(data_equivalence(results[0][0], other[0], exact=True) for other in results)
        actions = rng.integers(batches[0].single_action_space.nvec, size=(3, len(spec.Column)))
        actions[:, 0] = rng.choice([0, 2, 7, 12, 331], 3)
        results = [envs.step(actions) for envs in batches]
        if (ended := results[0][2] | results[0][3]).any():
            ends += 1
            if mode == gym.vector.AutoresetMode.DISABLED:
                results = [envs.reset(options={"reset_mask": ended}) for envs in batches]
            elif mode == gym.vector.AutoresetMode.SAME_STEP:
                finals = [result[4]["final_obs"][ended][0]["objects"] for result in results]
                assert np.array_equal(finals[0], finals[2])
    assert ends


def test_it_forgets_after_a_fault():
    envs = VectorObjects(gym.make_vec("SC2Game-v0", 2, map_name="DefeatRoaches", **LAYERS))
    backend, idle = envs.unwrapped._games.batch, np.zeros(envs.action_space.shape, int)
    working = backend.step

    def breaking(mask, actions, out, outcomes):
        working(mask, actions, out, outcomes)
        outcomes.fault[0] = True

    envs.reset(seed=0)
    envs.step(idle)
    backend.step = breaking
    assert envs.step(idle)[4]["fault"].tolist() == [True, False]
    backend.step = working
    ages = envs.step(idle)[0]["objects"][..., ObjectColumn.ORDER_AGE]
    assert ages.max(1).tolist() == [0, 3]


@pytest.mark.parametrize("minimap_size", [24, 48])
@pytest.mark.parametrize("name", spec.MINIGAMES)
def test_the_scripted_players_units_are_seldom_miscounted(name, minimap_size):
    options = LAYERS | {"screen_size": 48, "minimap_size": minimap_size, "unit_list": 256}
    options |= {"map_name": name, "clock": True, "waits": True}
    envs = VectorObjects(gym.make_vec("SC2Game-v0", 4, **options), 256)
    player, (seen, _) = scripted.player_for(envs.unwrapped.settings), envs.reset(seed=0)
    errors = []
    for _ in range(150):
        seen = envs.step(np.c_[player.act(seen)[:, : spec.WAIT], range(4)])[0]
        objects, types = seen["objects"].view(OBJECT)[..., 0], seen["units"][..., UnitColumn.TYPE]
        true = (types > 0).sum(1) - (types == UNIT_TYPES["Refinery"]).sum(1)  # and their geysers
        errors.append(((objects["type"] > 0) & (objects["unseen"] == 0)).sum(1) - true)
    assert np.abs(errors).mean() < (0.5 if name == "FindAndDefeatZerglings" else 0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Objects(gym.make("SC2Game-v0")), "add to screen_layers: unit_density"),
        (lambda: Objects(gym.make("CartPole-v1")), "full interface"),
        (lambda: game(rows=257), "number of objects"),
    ],
)
def test_what_it_cannot_read_is_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()


def test_the_real_defeat_roaches(shared):
    recorded = np.load(shared / "recordings/layers.npz")
    found = read_screen(**{n: recorded[f"DefeatRoaches_screen64_{n}"] for n in NEEDED_LAYERS})
    assert collections.Counter(found["type"].tolist()) == {MARINE: 9, ROACH: 4}


def test_the_real_build_marines(shared):
    recorded = np.load(shared / "recordings/buildmarines_observation.npz")
    layers = dict(zip(spec.SCREEN_LAYERS, recorded["feature_screen"], strict=False))
    found = read_screen(**{name: layers[name] for name in LAYERS["screen_layers"]})
    types, xs, ys = recorded["feature_units"][:, [0, 12, 13]].T
    assert collections.Counter(found["type"].tolist()) == collections.Counter(types.tolist())
    for kind, x, y in zip(types, xs, ys, strict=True):
        alike = np.array([pixel_of(thing, 84) for thing in found[found["type"] == kind]])
        assert np.abs(alike - (x, y)).max(1).min() <= 1


def test_a_real_full_game_with_unknown_types(shared):
    pysc2_compat.install()
    from pysc2.lib.features import SCREEN_FEATURES
    from s2clientprotocol import sc2api_pb2

    with gzip.open(shared / "recordings/observation.pbtxt.gz") as file:
        seen = text_format.Parse(file.read(), sc2api_pb2.ResponseObservation()).observation
    layers = {name: getattr(SCREEN_FEATURES, name).unpack(seen) for name in LAYERS["screen_layers"]}
    found = collections.Counter(read_screen(**layers)["type"].tolist())
    true = collections.Counter(unit.unit_type for unit in seen.raw_data.units if unit.is_on_screen)
    assert found == true
