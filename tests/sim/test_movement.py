import math

import pytest
from sim_games import Arena

SPEED = 2.25 / 16


def test_a_marine_walks_at_its_speed_and_stops_on_the_point():
    game = Arena(("Marine", 25, 30))
    game.order("Move_screen", [1], (25, 22))
    game.advance(16)
    assert game.place(1) == pytest.approx((25, 30 - 2.25))
    game.advance(64)
    assert game.place(1) == (25, 22)
    assert game.orders()[1] == []


def test_turning_about_costs_a_loop():
    game = Arena(("Marine", 25, 25))
    game.order("Move_screen", [1], (25, 35))
    game.advance(10)
    assert game.get(1, "y") == pytest.approx(25 + 9 * SPEED)
    assert game.get(1, "facing") == pytest.approx(math.pi / 2)


def test_an_scv_has_to_gather_speed():
    game = Arena(("SCV", 25, 35))
    game.order("Move_screen", [1], (25, 21))
    game.advance(16)
    assert 35 - game.get(1, "y") == pytest.approx(2.5 / 2, abs=0.1)


def test_queued_orders_run_in_turn_and_a_plain_one_replaces_them():
    game = Arena(("Marine", 25, 25))
    game.order("Move_screen", [1], (27, 25))
    game.order("Move_screen", [1], (27, 30), queued=True)
    game.wait(lambda: game.place(1) == (27, 25))
    game.wait(lambda: game.place(1) == (27, 30))
    for _ in range(32):
        assert game.order("Move_screen", [1], (40, 30), queued=True) == "Success"
    assert game.order("Move_screen", [1], (40, 30), queued=True) == "OrderQueueIsFull"
    game.order("Stop_quick", [1])
    game.advance(8)
    assert (game.place(1), game.orders()[1]) == ((27, 30), [])


def test_a_patrol_goes_to_and_fro():
    game = Arena(("Marine", 25, 25))
    game.order("Patrol_screen", [1], (28, 25))
    for end in (28, 25, 28, 25):
        game.wait(lambda end=end: game.place(1) == (end, 25), limit=30)


def test_a_point_beyond_the_edge_is_clamped():
    game = Arena(("Marine", 25, 25))
    game.order("Move_screen", [1], (0, 0))
    game.advance(80)
    assert game.place(1) == (22, 20)


@pytest.mark.parametrize(("apart", "ends_apart"), [(2, 2), (6, 6), (6.1, 0.75)])
def test_a_compact_group_keeps_its_shape_and_a_scattered_one_meets(apart, ends_apart):
    game = Arena(("Marine", 24, 24), ("Marine", 24, 24 + apart))
    game.order("Move_screen", [1, 2], (40, 28))
    game.advance(200)
    assert math.dist(game.place(1), game.place(2)) == pytest.approx(ends_apart, abs=0.1)
    assert game.orders() == {1: [], 2: []}


@pytest.mark.parametrize("holds", [False, True])
def test_a_walker_pushes_an_idle_friend_but_not_one_that_holds(holds):
    game = Arena(("Marine", 25, 28), ("Marine", 30, 28.1))
    if holds:
        game.order("HoldPosition_quick", [2])
    start = game.place(2)
    game.order("Move_screen", [1], (35, 28))
    game.advance(120)
    assert game.place(1) == (35, 28)
    assert (game.place(2) == start) == holds


def test_a_follower_keeps_up_with_its_leader():
    game = Arena(("Marine", 25, 28), ("Marine", 30, 28))
    game.order("Move_screen", [1], target=2)
    game.order("Move_screen", [2], (40, 33))
    game.advance(200)
    assert math.dist(game.place(1), game.place(2)) < 1


def test_a_unit_finds_the_way_out_of_a_cup():
    cup = [("SupplyDepot", x, y) for x, y in ((31, 32), (33, 32), (31, 24), (33, 24))]
    cup += [("SupplyDepot", 35, y) for y in range(24, 33, 2)]
    game = Arena(("Marine", 32, 28), *cup)
    game.order("Move_screen", [1], (39, 28))
    loops = game.wait(lambda: game.place(1) == (39, 28))
    assert 18 < loops * SPEED < 22  # the shortest way round is about 19


@pytest.mark.parametrize("point", [(26.25, 36.75), (30.5, 27.5), (23, 28.5), (36, 26)])
def test_a_crowd_comes_to_rest_wherever_it_is_sent(point):
    game = Arena(map_name="CollectMineralsAndGas")
    game.order("Move_screen", game.tags("SCV"), point)
    game.wait(lambda: not any(game.orders().values()), limit=400)


def test_a_patrol_to_a_place_out_of_reach_covers_the_map_only_once():
    game = Arena(map_name="CollectMineralsAndGas")
    game.order("Patrol_screen", game.tags("SCV"), (26.25, 36.75))
    (work,), covered = game._batch._shares[0].workspace, 0
    for _ in range(800):
        before = work["search"]
        game.advance(1)
        covered += (work["reached_in"] > before).sum()
    assert covered < 100_000  # the map has 1,800 nodes, and every search once covered them all


def test_a_unit_gives_up_at_a_wall():
    wall = [("SupplyDepot", 33, y) for y in range(21, 36, 2)]
    game = Arena(("Marine", 25, 28), *wall)
    game.order("Move_screen", [1], (40, 28))
    game.wait(lambda: not game.orders()[1], limit=120)
    assert 31 < game.get(1, "x") < 32.5
