"""Values that the real game has been seen to report. docs/fidelity.md credits the sources."""

import math

import numpy as np
import pytest
from sim_games import Arena, Column

from sc2gym import spec

ECONOMY, MARINES = "CollectMineralsAndGas", "BuildMarines"
CENTER = ("CommandCenter", 30.5, 27.5)


@pytest.mark.parametrize(
    ("name", "facing"),
    [
        ("CommandCenter", 3.9253),
        ("Barracks", 3.9253),
        ("SupplyDepot", 3.9253),
        ("MineralField", 4.7124),
        ("VespeneGeyser", 4.7124),
    ],
)
def test_buildings_and_resources_have_a_facing(name, facing):
    assert Arena((name, 33, 28)).get(1, "facing") == pytest.approx(facing, abs=1e-4)


def test_shards_face_every_way():
    games = [Arena(map_name="CollectMineralShards", seed=seed) for seed in range(20)]
    facings = [game.get(tag, "facing") for game in games for tag in game.tags("MineralShard")]
    quarters, _ = np.histogram(facings, 4, (0, math.tau))
    assert quarters.sum() == 400
    assert quarters.min() > 70


@pytest.mark.parametrize(
    ("producer", "function"),
    [(CENTER, "Train_SCV_quick"), (("Barracks", 38.5, 28.5), "Train_Marine_quick")],
)
def test_training_is_not_offered_at_full_supply(producer, function):
    spawn = dict.fromkeys([CENTER, producer])
    game = Arena(*spawn, *[("SCV", 25, 22)] * 14, map_name=ECONOMY, minerals=1000)
    game.use("select_point", at=producer[1:])
    assert spec.FUNCTION_IDS[function] in game.available()
    game.use(function)
    game.advance(1)
    assert (game.player("food_used"), game.player("food_cap")) == (15, 15)
    assert spec.FUNCTION_IDS[function] not in game.available()


def test_a_trainee_counts_in_the_armys_supply_but_not_in_the_workers():
    spawn = CENTER, ("Barracks", 38.5, 28.5), ("SupplyDepot", 38, 22), *[("SCV", 25, 22)] * 14
    game = Arena(*spawn, map_name=ECONOMY, minerals=1000)
    game.order("Train_SCV_quick", [1])
    game.advance(98)
    entries = ("food_used", "food_cap", "food_army", "food_workers", "army_count")
    assert [game.player(entry) for entry in entries] == [15, 23, 0, 14, 0]
    assert game.get(1, "order_progress") == pytest.approx(0.360294)
    game.order("Train_Marine_quick", [2])
    game.advance(1)
    assert [game.player(entry) for entry in entries] == [16, 23, 1, 14, 0]


def test_an_scv_of_build_marines_is_not_offered_smart():
    game = Arena(("SCV", 27, 21), ("Marine", 38, 28), map_name=MARINES, minerals=35)
    game.use("select_point", at=(27, 21))
    assert game.available() == [0, 1, 2, 3, 4, 6, 7, 264]
    assert game.order("Smart_screen", [1], (30, 30)) == "Success"  # older builds offer it


@pytest.mark.parametrize(("workers", "minerals"), [(16, 672), (24, 816)])
def test_eight_fields_yield_the_measured_income(workers, minerals):
    start = Arena(map_name=MARINES)
    fields = [("MineralField", *start.place(tag)) for tag in start.tags("MineralField")]
    game = Arena(*fields, CENTER, *[("SCV", 26.5, 27.5)] * workers, map_name=MARINES)
    game.advance(1920)
    before = game.player("minerals")
    game.advance(5 * 960)
    assert (game.player("minerals") - before) / 5 == pytest.approx(minerals, rel=0.03)


def test_a_restart_refills_less_than_a_fresh_load_holds():
    game = Arena(map_name=ECONOMY)
    assert set(game.scene().units[:, Column.RESOURCES]) == {0, 1800, 2250}
    game.reset()
    assert set(game.scene().units[:, Column.RESOURCES]) == {0, 1500, 2000}


def test_the_first_scvs_stand_in_a_grid():
    grids = set()
    for seed in range(6):
        units = Arena(map_name=ECONOMY, seed=seed).scene().units
        workers = units[units[:, Column.TYPE] == spec.UNIT_TYPES["SCV"]]
        pixels = (32 * workers[:, [Column.SCREEN_X, Column.SCREEN_Y]]).astype(int)
        grids.add(frozenset(map(tuple, pixels.tolist())))
    rows = (8, 9, 11, 12, 13, 15)
    assert grids == {frozenset((x, y) for x in side for y in rows) for side in ((5, 7), (16, 17))}


@pytest.mark.parametrize(("map_name", "left"), [(MARINES, 20), ("CollectMineralShards", 21)])
def test_the_minimaps_camera(map_name, left):
    expected = np.zeros((64, 64))
    expected[27:51, left : left + 24] = 1
    assert np.array_equal(Arena(map_name=map_name).layer("camera", "minimap"), expected)


@pytest.mark.parametrize(
    ("unit", "left", "top", "width"),
    [
        (CENTER, 28, 34, 5),
        (("Barracks", 38.5, 33.5), 37, 29, 4),
        (("SupplyDepot", 26, 35), 25, 28, 3),
        (("MineralField", 25, 32.5), 24, 31, 2),
    ],
)
def test_structures_on_the_minimap(unit, left, top, width):
    expected = np.zeros((64, 64), bool)
    expected[top : top + width, left : left + width] = True
    drawn = Arena(unit, map_name=MARINES).layer("player_relative", "minimap")
    assert np.array_equal(drawn > 0, expected)


@pytest.mark.parametrize(("corner", "camera"), [((0, 63), (17, 16)), ((63, 0), (47, 40))])
def test_the_cameras_limits(corner, camera):
    game = Arena(map_name="FindAndDefeatZerglings")
    game.use("move_camera", minimap=corner)
    assert game.scene().camera == camera


@pytest.mark.parametrize(
    ("producer", "name", "size", "pixels"),
    [
        (CENTER, "SCV", 32, [(12, 16), (13, 16), (11, 16)]),
        (("Barracks", 38.5, 33.5), "Marine", 84, [(61, 18), (64, 18), (58, 18)]),
    ],
)
def test_new_units_line_the_buildings_south_wall(producer, name, size, pixels):
    spawn = producer, ("SupplyDepot", 26, 22)
    game = Arena(*spawn, map_name=ECONOMY, minerals=150, screen_size=size)
    for _ in pixels:
        game.order(f"Train_{name}_quick", [1])
    game.advance(1200)
    assert [game.pixel(*game.place(tag)) for tag in game.tags(name)] == pixels
