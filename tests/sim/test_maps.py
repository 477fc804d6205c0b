import math
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sim_games import Arena

from sc2gym import spec
from sc2gym.errors import UsageError
from sc2gym.sim import kinds, maps, register_map
from sc2gym.sim.scripting import Map


@pytest.mark.parametrize(
    ("map_name", "units"),
    [
        ("MoveToBeacon", {"Marine": 1, "Beacon": 1}),
        ("CollectMineralShards", {"Marine": 2, "MineralShard": 20}),
        ("DefeatRoaches", {"Marine": 9, "Roach": 4}),
        ("DefeatZerglingsAndBanelings", {"Marine": 9, "Zergling": 6, "Baneling": 4}),
        ("CollectMineralsAndGas", {"SCV": 12, "MineralField": 16, "VespeneGeyser": 4}),
        ("BuildMarines", {"SCV": 12, "MineralField": 8, "CommandCenter": 1}),
    ],
)
def test_a_map_starts_with_its_units_and_ends_on_time(map_name, units):
    game = Arena(map_name=map_name)
    assert {name: len(game.tags(name)) for name in units} == units
    game.advance(10**6)
    assert (game.game_loop, game.defeated) == (spec.MINIGAMES[map_name].loops, False)


def test_the_beacon_scores_within_reach_and_jumps_away():
    game = Arena(("Marine", 25, 25), ("Beacon", 30, 25))
    for score in range(1, 11):
        beacon = game.place(2)
        game.order("Move_screen", [1], beacon)
        game.wait(lambda score=score: game.score().score == score)
        assert 1.1 < math.dist(game.place(1), beacon) <= 1.25
        assert math.dist(game.place(1), game.place(2)) >= 5
        assert math.dist((33, 28), game.place(2)) >= 4


def test_a_shard_is_taken_within_reach_and_the_last_brings_twenty_more():
    spawn = ("Marine", 30, 28), ("MineralShard", 31.85, 28), ("MineralShard", 28.1, 28)
    game = Arena(*spawn, map_name="CollectMineralShards")
    game.advance(10)
    assert (game.tags("MineralShard"), game.score().score, game.player("minerals")) == ([3], 1, 100)
    game.order("Move_screen", [1], target=3)
    game.wait(lambda: len(game.tags("MineralShard")) == 20)
    assert min(math.dist(game.place(1), game.place(tag)) for tag in game.tags("MineralShard")) >= 2
    game.wait(lambda: game.get(1, "x") == pytest.approx(28.1))


def test_zerglings_start_apart_and_come_back_far_from_the_marines():
    game = Arena(map_name="FindAndDefeatZerglings")
    places = game._units[["x", "y"]][3:].tolist()
    assert len(places) == 25
    assert min(math.dist(a, b) for i, a in enumerate(places) for b in places[:i]) >= 5
    game.reset(0, [("Marine", 30, 28), ("Marine", 30, 29), ("Zergling", 35, 28)])
    game.wait(lambda: game.score().score == 1)
    places = game._units[["x", "y"]][2:].tolist()
    assert len(places) == 25
    assert min(math.dist(game.place(1), place) for place in places) >= 9


@pytest.mark.parametrize(
    ("map_name", "foe", "score", "recruits"),
    [("DefeatRoaches", "Roach", 10, 5), ("DefeatZerglingsAndBanelings", "Zergling", 5, 4)],
)
def test_a_won_wave_renews_the_survivors_and_adds_recruits(map_name, foe, score, recruits):
    game = Arena(("Marine", 30, 28), (foe, 38, 28), map_name=map_name)
    game._units["hp"] = 20, 1
    game.use("select_control_group", control_group_act=1)
    game.order("Attack_screen", [1], target=2)
    game.wait(lambda: game.score().score == score)
    marines = game.tags("Marine")
    assert [game.get(tag, "hp") for tag in marines] == [20] + [45] * recruits
    assert (game.selection(), game.control_groups()[0], game.dead_tags()) == (marines, [], [1, 2])
    heights = [game.get(tag, "y") - game.get(marines[0], "y") for tag in marines[:5]]
    assert heights == pytest.approx([0, 1, -1, 2, -2], abs=1e-4)


def test_losing_the_army_ends_the_episode():
    game = Arena(("Marine", 30, 28), ("Roach", 33, 28), map_name="DefeatRoaches")
    game.advance(500)
    assert (game.defeated, game.score().score) == (True, -1)
    game.advance(8)
    assert game.game_loop == 501  # the clock ran to the end of that step, and no further


def test_an_army_keeps_growing_through_every_wave_that_it_can_win():
    game = Arena(*[("Marine", 30, 28)] * 150, ("Roach", 38, 28), map_name="DefeatRoaches")
    while not game.ended:
        roach = game.tags("Roach")[0]
        game.order("Attack_screen", game.tags("Marine"), game.place(roach))
        game.advance(16)
    kills = game._state["tally"]["deaths"][kinds.ROACH]
    waves, lost = 2 + (kills - 1) // 4, 10 * kills - game.score().score  # the first has one Roach
    assert waves > 12
    assert len(game.tags("Marine")) == 150 + 5 * (waves - 1) - lost


def test_a_marine_scores_once_it_is_trained():
    game = Arena(
        ("Barracks", 38.5, 28.5),
        ("SupplyDepot", 30, 30),
        ("Marine", 25, 25),
        map_name="BuildMarines",
    )
    game.order("Train_Marine_quick", [1])
    assert game.wait(lambda: game.score().score == 1) == 400


def test_a_custom_spawn_keeps_its_order_and_parts_units_on_one_spot():
    spawn = [("Zergling", 40.5, 28.5)] * 3 + [("Marine", 25.5, 28.5), ("MineralField", 30.5, 22.5)]
    env = gym.make("SC2Game-v0", map_name="DefeatRoaches")
    env.reset(seed=0, options={"units": spawn})
    assert [(unit.type, unit.x, unit.y) for unit in env.unwrapped.units()] == [
        ("Zergling", 40.5, 28.5),
        ("Zergling", 40.5, 27.75),
        ("Zergling", 41.25, 28.5),
        ("Marine", 25.5, 28.5),
        ("MineralField", 30, 22.5),
    ]


@pytest.mark.parametrize(
    ("spawn", "message"),
    [
        ([("Marine", 45, 28)], "off the map.*x runs from 22 to 44"),
        ([("Marine", math.nan, 28)], "off the map"),
        ([("Marine", 10**400, 28)], "off the map"),
        ([("CommandCenter", 23, 28)], "off the map"),
        ([("Marnie", 30, 28)], "Did you mean 'Marine'"),
        ([(48, 30, 28)], "Unknown unit type"),
        ([("Marine", "30", 28)], "must be numbers"),
        ([("Marine", 30)], r"must be \(type, x, y\)"),
        ("Marine", "must be a list"),
        ([], "must be a list"),
        ([("Marine", 30, 28)] * 201, "at most 200"),
        ([("SupplyDepot", 30, 28)] * 65, "at most 64"),
        ([("SupplyDepot", 30, 28), ("Barracks", 31.5, 28.5)], "overlaps a SupplyDepot"),
    ],
)
def test_a_bad_spawn_is_refused_and_the_game_goes_on(spawn, message):
    game = Arena()
    before = game.scene().units
    with pytest.raises(UsageError, match=message):
        game.reset(1, spawn)
    assert np.array_equal(game.scene().units, before)


def test_an_unknown_map_is_refused_with_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'DefeatRoaches'"):
        Arena(map_name="DefeatRoach")


@pytest.fixture(scope="module")
def documented_map():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(maps, "_MAPS", dict(maps._MAPS))
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "map.py"))
        yield maps.map_named("Hunt")


def test_the_map_in_the_docs_can_be_played(documented_map):
    env = gym.make("SC2Game-v0", map_name=documented_map.name).unwrapped
    env.reset(seed=0)
    total, ended = 0, False
    while not ended:
        prey = next(unit for unit in env.units() if unit.type == "Zergling")
        action = env.action("Attack_minimap", minimap=(int(prey.x), int(64 - prey.y)))
        _, reward, *ends, info = env.step(action)
        total, ended = total + reward, any(ends)
    assert total == info["score"] > 3


def test_a_map_that_outgrows_its_capacity_says_so(documented_map):
    register_map(Map("Cramped", 100, documented_map.spawn, documented_map.each_loop, capacity=2))
    with pytest.raises(UsageError, match="needs room for more than 2 units"):
        Arena(map_name="Cramped")


def test_a_bad_map_is_refused(documented_map):
    rules = documented_map.spawn, documented_map.each_loop
    with pytest.raises(UsageError, match="its own name"):
        register_map(Map("MoveToBeacon", 100, *rules, capacity=9))
    with pytest.raises(UsageError, match="from 0 to 64"):
        Map("Vast", 100, *rules, capacity=9, playable=(0, 0, 100, 100))
    with pytest.raises(UsageError, match="@rule"):
        Map("Plain", 100, lambda game: None, rules[1], capacity=9)


def test_a_long_column_stands_outside_the_playable_area_and_walks_in():
    game = Arena(*[("Marine", 25, 28)] * 18, ("Roach", 43, 28), map_name="DefeatRoaches")
    game._units["hp"][-1] = 1
    game.order("Attack_screen", [1], target=19)
    game.wait(lambda: len(game.tags("Marine")) == 23)
    heights = sorted(game.place(tag)[1] for tag in game.tags("Marine"))
    assert np.diff(heights) == pytest.approx(1, abs=1e-4)  # so it spans 22, and the area 16
    outermost = max(game.tags("Marine"), key=lambda tag: abs(game.place(tag)[1] - 28))
    before = game.place(outermost)
    game.order("Move_screen", [outermost], (33, 28))
    game.advance(6)
    assert 0 < math.dist(before, game.place(outermost)) < 1
