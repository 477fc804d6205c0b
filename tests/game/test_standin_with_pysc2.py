"""Unmodified pysc2 as the stand-in's client."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from absl import flags
from pysc2.agents import random_agent, scripted_agent
from pysc2.env import sc2_env
from pysc2.lib import actions, features, protocol, remote_controller, units
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec

CALL, RAW_CALL = actions.FUNCTIONS, actions.RAW_FUNCTIONS
TERRAN = sc2_env.Race.terran
FEATURE_UNITS = {"use_feature_units": True}
RAW = {"use_raw_units": True, "action_space": actions.ActionSpace.RAW}


@pytest.fixture
def make_env(serve_standin, monkeypatch):
    def make_env(map_name, interface=None, size=64, minimap=64, players=(), **options):
        monkeypatch.setattr(flags.FLAGS["sc2_port"], "value", serve_standin())
        dimensions = size and features.Dimensions(size, minimap)
        env = sc2_env.SC2Env(
            map_name=map_name,
            players=[sc2_env.Agent(TERRAN), *players],
            agent_interface_format=features.AgentInterfaceFormat(dimensions, **interface or {}),
            **{"random_seed": 1, "step_mul": 8} | options,
        )
        return stack.enter_context(env)

    with contextlib.ExitStack() as stack:
        yield make_env


def play(env, agent):
    """The time steps of one episode, after the reset's."""
    agent.setup(env.observation_spec()[0], env.action_spec()[0])
    agent.reset()
    (step,), steps = env.reset(), []
    while not step.last():
        (step,) = env.step([agent.step(step)])
        steps.append(step)
    return steps


def act(env, *calls, step_mul=None):
    for call in calls:
        (step,) = env.step([call], step_mul)
    return step.observation


def of_type(rows, unit_type):
    return [row for row in rows if row.unit_type == unit_type]


@pytest.mark.parametrize("name", spec.MINIGAMES)
def test_the_random_agent_plays_to_the_end_and_again(make_env, name):
    np.random.seed(0)
    loops = spec.MINIGAMES[name].loops
    env = make_env(name, FEATURE_UNITS, step_mul=loops // 40)
    for _ in range(2):
        last = play(env, random_agent.RandomAgent())[-1]
        assert last.observation.game_loop == loops or last.observation.player.army_count == 0


@pytest.mark.parametrize(
    ("agent", "name", "interface", "least"),
    [
        ("MoveToBeacon", "MoveToBeacon", {}, 18),
        ("CollectMineralShards", "CollectMineralShards", {}, 60),
        ("CollectMineralShardsFeatureUnits", "CollectMineralShards", FEATURE_UNITS, 60),
        ("CollectMineralShardsRaw", "CollectMineralShards", RAW, 60),
        ("DefeatRoaches", "DefeatRoaches", {}, 20),
        ("DefeatRoachesRaw", "DefeatRoaches", RAW, 20),
    ],
)
def test_the_scripted_agents_score(make_env, agent, name, interface, least):
    env = make_env(name, interface, size=None if interface is RAW else 84)
    steps = play(env, getattr(scripted_agent, agent)())
    first, last = (steps[index].observation.score_cumulative.score for index in (0, -1))
    assert sum(step.reward for step in steps) == last - first >= least  # pysc2 zeroes the first


def test_panels_groups_and_score_follow_the_clicks(make_env):
    env = make_env("BuildMarines", FEATURE_UNITS)
    env.reset()
    seen = act(env, CALL.select_rect("select", (0, 0), (64, 64)))
    assert seen.last_actions.tolist() == [CALL.select_rect.id]
    assert np.array(seen.multi_select).tolist() == [[45, 1, 45, 0, 0, 0, 0]] * 12
    seen = act(env, CALL.select_control_group("set", 3), CALL.select_unit("select", 2))
    assert seen.control_groups[3].tolist() == [45, 12] and len(seen.single_select) == 1

    (base,) = of_type(seen.feature_units, units.Terran.CommandCenter)
    assert (base.assigned_harvesters, base.ideal_harvesters) == (12, 16)
    act(env, CALL.select_point("select", (base.x, base.y)))
    seen = act(env, CALL.Train_SCV_quick("now"), step_mul=136)
    assert seen.production_queue.tolist() == [[524, 50]]
    assert (seen.build_queue[0].unit_type, seen.single_select[0].health) == (45, 1500)
    assert seen.score_cumulative.spent_minerals == 50
    minerals = seen.player.minerals
    seen = act(env, CALL.build_queue(0), step_mul=1)
    assert len(seen.build_queue) == 0 and seen.player.minerals >= minerals + 50


def test_raw_orders_select_queue_and_build(make_env):
    env = make_env("CollectMineralsAndGas", RAW, size=None)
    seen = env.reset()[0].observation
    workers = [worker.tag for worker in of_type(seen.raw_units, units.Terran.SCV)]
    field = of_type(seen.raw_units, units.Neutral.MineralField)[0]
    geyser = of_type(seen.raw_units, units.Neutral.VespeneGeyser)[0]
    assert (field.mineral_contents, geyser.vespene_contents) == (1800, 2250)

    seen = act(
        env,
        RAW_CALL.Move_pt("now", workers[0], (40, 36)),
        RAW_CALL.Patrol_pt("queued", workers[0], (38, 38)),
    )
    (selected,) = [unit for unit in seen.raw_units if unit.is_selected]
    assert (selected.tag, selected.order_length) == (workers[0], 2)
    act(env, RAW_CALL.Harvest_Gather_unit("now", workers, field.tag), step_mul=500)
    seen = act(env, RAW_CALL.Build_Refinery_pt("now", workers[0], geyser.tag), step_mul=800)
    (refinery,) = of_type(seen.raw_units, units.Terran.Refinery)
    assert (refinery.x, refinery.build_progress, refinery.ideal_harvesters) == (geyser.x, 100, 3)


def test_game_data_and_map(make_env):
    env = make_env("BuildMarines")
    data, start = env.static_data(), env.game_info[0].start_raw
    assert data.units == spec.UNIT_NAMES
    marine = data.unit_stats[48]
    assert (marine.mineral_cost, marine.build_time, marine.movement_speed) == (50, 400, 2.25)
    assert (marine.ability_id, marine.weapons[0].range) == (560, 5)
    assert data.abilities[23].remaps_to_ability_id == 3674
    assert data.abilities[321].footprint_radius == 1.5
    pathable = features.Feature.unpack_layer(start.pathing_grid)
    assert pathable[27, 27:34].tolist() == [1, 0, 0, 0, 0, 0, 1]  # across the Command Center


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            {"interface": {"rgb_dimensions": features.Dimensions(64, 64)}, "size": None},
            "RGB rendering",
        ),
        ({"map_name": "Simple64", "players": [sc2_env.Bot(TERRAN, 1)]}, "the map 'Simple64'"),
        ({"size": 4096}, "layers of 4096 x 4096"),
        ({"interface": {"camera_width_world_units": 30}}, "a camera width of 30"),
        ({"realtime": True}, "real-time"),
    ],
)
def test_what_is_not_supported_is_a_protocol_error_that_says_so(make_env, arguments, words):
    with pytest.raises(protocol.ProtocolError, match=f"stand-in does not support {words}"):
        make_env(**{"map_name": "MoveToBeacon"} | arguments)


def test_no_map_and_second_players_are_refused_and_the_game_goes_on(make_env):
    env = make_env("MoveToBeacon")
    env.reset()
    with pytest.raises(remote_controller.RequestError, match="MissingMap"):
        env._controllers[0].create_game(api.RequestCreateGame())
    two = api.RequestCreateGame(
        local_map={"map_path": "mini_games/MoveToBeacon.SC2Map"}, player_setup=[{}, {}]
    )
    with pytest.raises(protocol.ProtocolError, match="does not support two players"):
        env._controllers[0].create_game(two)
    assert act(env, CALL.no_op()).game_loop == 8


def test_a_program_that_saves_replays_finishes_with_one_warning(make_env, tmp_path, capsys):
    env = make_env("MoveToBeacon", step_mul=960, save_replay_episodes=1, replay_dir=str(tmp_path))
    for _ in range(2):
        play(env, random_agent.RandomAgent())
    assert Path(env.save_replay(str(tmp_path))).read_bytes() == b""
    assert capsys.readouterr().err.count("cannot make replays") == 1


def test_a_computer_player_is_ignored(make_env):
    env = make_env("MoveToBeacon", players=[sc2_env.Bot(TERRAN, 1)], step_mul=96)
    for _ in range(2):
        assert sum(step.reward for step in play(env, scripted_agent.MoveToBeacon())) >= 10


def test_units_come_in_a_new_order_at_each_step_which_the_seed_decides(make_env):
    def orders(seed):
        env = make_env("CollectMineralsAndGas", RAW, size=None, random_seed=seed)
        seen = [env.reset()[0].observation, act(env, []), act(env, []), env.reset()[0].observation]
        return [tuple(unit.tag for unit in observation.raw_units) for observation in seen]

    first = orders(1)
    assert len(set(first)) == 4 and len({frozenset(tags) for tags in first}) == 1
    assert first == orders(1) and not set(first) & set(orders(2))


@pytest.mark.parametrize("size", [(84, 64), (40, 96), (200, 150), (12, 12)])
def test_layers_of_any_shape_agree_with_pysc2_s_positions_and_with_clicks(make_env, size):
    env = make_env("MoveToBeacon", FEATURE_UNITS, size, minimap=1)
    seen = env.reset()[0].observation
    assert seen.feature_screen.shape[1:] == size[::-1] and seen.feature_minimap.shape[1:] == (1, 1)
    (beacon,) = of_type(seen.feature_units, spec.UNIT_TYPES["Beacon"])
    y, x = np.argwhere(seen.feature_screen.player_relative == spec.Owner.NEUTRAL).mean(0)
    assert abs(x - beacon.x) <= 1.5 and abs(y - beacon.y) <= 1.5
    if min(size) >= 40:  # a Marine can fall between the pixels of a smaller screen
        y, x = np.argwhere(seen.feature_screen.player_relative == spec.Owner.SELF)[0]
        assert len(act(env, CALL.select_point("select", (x, y))).single_select) == 1
    act(env, CALL.select_army("select"))
    seen = act(env, CALL.Move_screen("now", (beacon.x, beacon.y)), step_mul=200)
    assert seen.score_cumulative.score == 1


@pytest.mark.parametrize("name", spec.MINIGAMES)
@pytest.mark.parametrize(("crop", "minimap"), [(True, (64, 64)), (False, (64, 20))])
def test_the_minimap_shows_each_unit_where_pysc2_lists_it(make_env, name, crop, minimap):
    cropping = {"crop_to_playable_area": crop, "raw_crop_to_playable_area": crop}
    interface = {"use_raw_units": True, "raw_resolution": minimap} | cropping
    seen = make_env(name, interface, minimap=minimap).reset()[0].observation
    owners = seen.feature_minimap.player_relative
    assert owners.shape == minimap[::-1]
    for unit in seen.raw_units:
        assert owners[max(unit.y - 1, 0) : unit.y + 2, max(unit.x - 1, 0) : unit.x + 2].any()


def test_cropped_positions_count_from_the_playable_area_s_corner(make_env):
    cropping = {"crop_to_playable_area": True, "raw_crop_to_playable_area": True}
    env = make_env("MoveToBeacon", {"use_raw_units": True} | cropping, minimap=44)
    start = env.game_info[0].start_raw
    assert (start.map_size.x, start.map_size.y) == (22, 16)
    assert (start.playable_area.p0.x, start.playable_area.p1.y) == (0, 16)
    assert features.Feature.unpack_layer(start.pathing_grid).tolist() == [[1] * 22] * 16

    def marine_at():
        (marine,) = of_type(env._obs[0].observation.raw_data.units, units.Terran.Marine)
        return pytest.approx((marine.pos.x, marine.pos.y), abs=0.3), marine.tag

    env.reset()
    act(env, CALL.select_army("select"), CALL.Move_minimap("now", (6, 4)), step_mul=200)
    position, tag = marine_at()
    assert position == (3.25, 13.75)
    order = {"ability_id": 16, "unit_tags": [tag], "target_world_space_pos": {"x": 18, "y": 3}}
    act(env, api.Action(action_raw={"unit_command": order}), step_mul=200)
    assert marine_at()[0] == (18, 3)


def test_the_fog_is_lifted_for_a_game_or_for_one_look(make_env):
    def zerglings(rows):
        return len(of_type(rows, units.Zerg.Zergling))

    clear = make_env("FindAndDefeatZerglings", {"use_raw_units": True}, disable_fog=True)
    for _ in range(2):
        for seen in (clear.reset()[0].observation, act(clear, CALL.no_op())):
            assert zerglings(seen.raw_units) == 25
            assert (seen.feature_minimap.visibility_map == 2).sum() == 44 * 32

    controller = make_env("FindAndDefeatZerglings", {"use_raw_units": True})._controllers[0]
    before, look, after = (controller.observe(disable_fog=off) for off in (False, True, False))
    assert zerglings(look.observation.raw_data.units) == 25 and before == after
    assert zerglings(after.observation.raw_data.units) < 5


@pytest.mark.parametrize(("cheating", "types"), [(False, [0]), (True, [0, 48, 317])])
def test_the_minimap_shows_types_to_those_who_cheat(make_env, cheating, types):
    env = make_env("MoveToBeacon", {"allow_cheating_layers": cheating})
    assert sorted(set(env.reset()[0].observation.feature_minimap.unit_type.flat)) == types
