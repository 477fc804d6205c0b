import pytest
from sim_games import Arena

from sc2gym.sim import refusals

ALWAYS = [0, 1, 2, 3, 4]
ORDERS = [12, 13, 274, 331, 332, 333, 334, 451, 452, 453]
PLACES = {1: (24, 30), 2: (26, 30), 3: (28, 30), 4: (24, 24), 5: (26, 24), 6: (33, 28), 7: (42, 22)}
NAMES = ["SCV", "SCV", "SCV", "Marine", "Marine", "SupplyDepot", "Roach"]


@pytest.fixture
def game():
    return Arena(*[(name, *place) for name, place in zip(NAMES, PLACES.values(), strict=True)])


def click(game, tag, mode=0):
    game.use("select_point", at=PLACES[tag], select_point_act=mode)
    return game.selection()


def test_select_point(game):
    assert click(game, 1) == [1]
    assert click(game, 4, mode=1) == [4, 1]
    assert click(game, 1, mode=1) == [4]
    assert click(game, 2, mode=3) == [4, 1, 2, 3]
    assert click(game, 5, mode=2) == [4, 5]
    game.use("select_point", at=(38, 34))
    assert game.selection() == [4, 5]


def test_an_enemy_is_selected_alone_and_takes_no_orders(game):
    click(game, 4)
    assert click(game, 7, mode=1) == [7]
    assert game.use("Move_screen", at=(30, 30)) == "NotSupported"
    assert game.order("Move_screen", [7], (30, 30)) == "YouCantControlThatUnit"
    assert click(game, 4, mode=1) == [4]


def test_a_rectangle_prefers_units_to_buildings(game):
    game.use("select_rect", at=(43, 21), screen2=game.pixel(27, 35))
    assert game.selection() == [3]
    game.use("select_rect", at=(30, 35), screen2=game.pixel(43, 21), select_add=1)
    assert game.selection() == [3, 6]


@pytest.mark.parametrize(
    ("mode", "left"), [(0, [1]), (1, [4, 5, 2, 3]), (2, [1, 2, 3]), (3, [4, 5])]
)
def test_the_selection_panel(game, mode, left):
    game.use("select_rect", screen2=(83, 83))
    game.use("select_unit", select_unit_act=mode, select_unit_id=499)
    assert game.selection() == [4, 5, 1, 2, 3]
    game.use("select_unit", select_unit_act=mode, select_unit_id=2)
    assert game.selection() == left


def test_control_groups(game):
    def group(mode, number):
        game.use("select_control_group", control_group_act=mode, control_group_id=number)
        return game.control_groups()[:2]

    game.use("select_army")
    assert group(1, 0) == [[4, 5], []]
    click(game, 1)
    assert group(2, 0) == [[4, 5, 1], []]
    assert group(3, 1) == [[4, 5], [1]]
    click(game, 4)
    assert group(4, 1) == [[5], [4, 1]]
    assert group(1, 0) == [[4], [4, 1]]
    group(0, 1)
    group(0, 9)
    assert game.selection() == [4, 1]


def test_idle_workers_are_selected_in_turn(game):
    game.order("Patrol_screen", [2], (26, 34))
    for expected in ([1], [3], [1]):
        game.use("select_idle_worker")
        assert game.selection() == expected
    game.use("select_idle_worker", select_worker=2)
    assert (game.selection(), game.player("idle_worker_count")) == ([1, 3], 2)


def test_the_first_observations_are_as_the_real_game_prints_them():
    game = Arena(map_name="FindAndDefeatZerglings")
    assert game.available() == sorted([*ALWAYS, 5, 7, *ORDERS])
    game.reset(0)
    assert game.available() == [*ALWAYS, 7]
    assert game.observe().player[0].tolist() == [1, 0, 0, 3, 0, 3, 0, 0, 3, 0, 0]
    game = Arena(map_name="CollectMineralsAndGas")
    assert game.observe().player[0].tolist() == [1, 50, 0, 12, 15, 0, 12, 12, 0, 0, 0]
    game.reset(0)
    assert (game.available(), game.player("idle_worker_count")) == (ALWAYS, 0)


@pytest.mark.parametrize(
    ("map_name", "name", "minerals", "offered"),
    [
        ("CollectMineralsAndGas", "SCV", 50, [6, 264, *ORDERS]),
        ("CollectMineralsAndGas", "SCV", 400, [6, 264, 42, 44, 79, 91, *ORDERS]),
        ("CollectMineralsAndGas", "CommandCenter", 50, [490, 343, 344, 451, 452]),
        ("CollectMineralsAndGas", "Barracks", 49, [335, 336, 451, 452]),
        ("BuildMarines", "SCV", 400, [6, 264, 42, 91]),
        ("BuildMarines", "Barracks", 50, [477, 451, 452]),
        ("BuildMarines", "SupplyDepot", 50, []),
    ],
)
def test_what_a_selection_is_offered(map_name, name, minerals, offered):
    game = Arena((name, 33.5, 28.5), ("SupplyDepot", 40, 22), map_name=map_name, minerals=minerals)
    game.use("select_point", at=(33.5, 28.5))
    assert game.available() == sorted([*ALWAYS, *offered])


def test_a_specific_function_works_like_the_general_one(game):
    click(game, 4)
    assert game.use("Attack_Attack_screen", at=PLACES[7]) == "Success"
    assert game.orders()[4] == [(23, None, 7, 0)]
    assert game.use("Effect_Stim_quick") == "NotSupported"


def test_bad_remote_input_is_refused(game):
    assert game.call([573] + [0] * 16) == game.call([0]) == refusals.ERROR
    assert game.order("Move_screen", [4], (float("nan"), 3)) == "Error"
    assert game.order("Move_screen", [4]) == "Error"
    assert game.order("Move_screen", [4], target=99) == "MustTargetVisibleUnit"
    assert game.orders()[4] == []


def test_refusals_have_the_protocols_names_and_numbers():
    from s2clientprotocol.error_pb2 import ActionResult

    assert all(ActionResult.Name(code) == name for code, name in refusals.NAMES.items() if code)
