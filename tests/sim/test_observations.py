import numpy as np
import pytest
from sim_games import Arena, RandomPlay, every_layer

from sc2gym import spec
from sc2gym.batch import Settings

ALL_LAYERS = {
    "screen_layers": tuple(spec.SCREEN_LAYERS),
    "minimap_layers": tuple(spec.MINIMAP_LAYERS),
}
FOGGY = "FindAndDefeatZerglings"


@pytest.mark.parametrize(
    ("name", "size", "pixels"),
    [
        ("Marine", 16, 1),
        ("Marine", 64, 4),
        ("Roach", 64, 9),
        ("CommandCenter", 64, 177),
        ("Beacon", 32, 21),
    ],
)
def test_units_cover_as_many_pixels_as_in_the_game(name, size, pixels):
    game = Arena((name, 37.3, 24.1), screen_size=size)
    rows, columns = np.nonzero(game.layer("unit_type") == spec.UNIT_TYPES[name])
    assert len(rows) == pixels
    assert (columns.mean(), rows.mean()) == pytest.approx(game.pixel(*game.place(1)), abs=1)


def test_each_layer_shows_its_value():
    spawn = ("SCV", 25, 30), ("Roach", 42, 22), ("MineralField", 30, 24.5), ("SCV", 24, 22)
    game = Arena(*spawn, minerals=200, **ALL_LAYERS)
    game._units["hp"][1] = 29
    game.use("select_point", at=(25, 30))
    game.order("Build_SupplyDepot_screen", [4], (34, 34))
    expected = {
        "player_id": [1, 2, 16],
        "player_relative": [1, 4, 3],
        "unit_type": [45, 110, 341],
        "selected": [1, 0, 0],
        "unit_hit_points": [45, 29, 10000],
        "unit_hit_points_ratio": [255, 51, 255],
        "unit_density": [1, 1, 1],
        "unit_density_aa": [16, 16, 16],
        "visibility_map": [2, 2, 2],
        "pathable": [1, 1, 0],
        "buildable": [1, 1, 1],
    }
    columns, rows = zip(*(game.pixel(x, y) for _, x, y in spawn[:3]), strict=True)
    for name in spec.SCREEN_LAYERS:
        assert game.layer(name)[rows, columns].tolist() == expected.get(name, [0, 0, 0]), name
    assert (game.layer("placeholder").sum(), game.layer("active").sum()) == (0, 9)
    game.wait(lambda: game.tags("SupplyDepot"))
    game.advance(240)
    assert game.layer("build_progress").max() == 127


def test_a_unit_that_fights_is_active_whoever_owns_it():
    spawn = ("Marine", 27, 31), ("Roach", 31, 31), ("Roach", 43, 21)
    game = Arena(*spawn, screen_layers=("active",))
    game.advance(12)
    columns, rows = zip(*(game.pixel(x, y) for _, x, y in spawn), strict=True)
    assert game.layer("active")[rows, columns].tolist() == [1, 1, 0]


@pytest.mark.parametrize(("name", "on_top"), [("Marine", 2), ("SCV", 5)])
def test_a_building_is_drawn_over_some_marines_and_no_worker(name, on_top):
    walls = [(28.5 + offset, 26.6) for offset in (-0.75, 0, 0.75)] + [(28.1, 30.4), (28.9, 30.4)]
    game = Arena(("Barracks", 28.5, 28.5), *((name, *at) for at in walls), screen_size=128)
    inward = [game.pixel(x, y + (0.3 if y < 28 else -0.3)) for x, y in walls]
    shown = [game.layer("unit_type")[row, column] for column, row in inward]
    assert shown.count(spec.UNIT_TYPES[name]) == on_top
    assert shown.count(spec.UNIT_TYPES["Barracks"]) == 5 - on_top


@pytest.mark.parametrize("size", [16, 37, 128])
def test_a_layer_is_the_same_whatever_it_is_asked_with(size):
    together = RandomPlay(every_layer("CollectMineralsAndGas", size), [0]).seen
    for surface, table in (("screen", spec.SCREEN_LAYERS), ("minimap", spec.MINIMAP_LAYERS)):
        for plane, name in enumerate(table):
            settings = Settings(
                "CollectMineralsAndGas", size, size, **{f"{surface}_layers": (name,)}
            )
            alone = getattr(RandomPlay(settings, [0]).seen, surface)[0, 0]
            assert np.array_equal(alone, getattr(together, surface)[0, plane]), name


def test_the_unit_list_reports_orders_and_cooldowns_of_own_units_only():
    game = Arena(("Marine", 27, 31), ("Roach", 31, 31), ("Marine", 43, 21), unit_list=4)
    game.order("Move_screen", [3], (43, 35))
    game.advance(20)
    column = spec.UnitColumn
    marine, roach, walker, empty = game.observe().units[0]
    assert marine[: column.FACING].tolist() == [48, 1, 27, 31, 0.25, 0.25, 0.375]
    assert marine[column.ORDER_COUNT : column.ORDER_PROGRESS].tolist() == [1, 23, 31, 31]
    assert walker[column.ORDER_COUNT : column.ORDER_PROGRESS].tolist() == [1, 16, 43, 35]
    assert marine[column.COOLDOWN] > 0 == roach[column.COOLDOWN]
    assert not roach[column.ORDER_COUNT :].any()
    assert not empty.any()


def test_a_short_unit_list_keeps_the_oldest():
    game = Arena(map_name="CollectMineralShards", unit_list=3)
    assert np.array_equal(game.observe().units[0], game.scene().units[:3])


def test_a_hidden_unit_changes_nothing_that_the_player_gets():
    def everything(*hidden):
        game = Arena(("Marine", 22, 28), *hidden, map_name=FOGGY, unit_list=8, **ALL_LAYERS)
        game.use("Smart_screen", at=(40, 28))
        orders = game.orders()
        game.use("select_point", at=(40, 28))
        return [*game.observe(), *game.scene()], orders, game.order("Attack_screen", [1], target=2)

    (with_it, *answers), (without, *same_answers) = everything(("Zergling", 40, 28)), everything()
    assert all(map(np.array_equal, with_it, without))
    assert answers == same_answers


def test_ground_stays_explored_but_units_left_behind_vanish():
    game = Arena(("Marine", 22, 28), ("Zergling", 14, 28), map_name=FOGGY)
    game.use("select_army")
    assert game.tags("Zergling") == [2]
    game.order("Move_screen", [1], (40, 28))
    game.advance(160)
    assert game.layer("visibility_map", "minimap")[35, [12, 14, 40]].tolist() == [0, 1, 2]
    assert (game.tags("Zergling"), game.dead_tags()) == ([], [])
    assert spec.Owner.ENEMY not in game.layer("player_relative", "minimap")


@pytest.mark.parametrize(
    ("map_name", "camera"), [(FOGGY, (40.5, 33.5)), ("DefeatRoaches", (33, 25))]
)
def test_the_camera_moves_only_where_the_map_allows(map_name, camera):
    game = Arena(map_name=map_name)
    game.use("move_camera", minimap=(40, 30))
    assert game.scene().camera == camera
    rows, columns = np.nonzero(game.layer("camera", "minimap"))
    assert (columns.mean(), 63 - rows.mean()) == pytest.approx(np.subtract(camera, 0.5), abs=0.5)
