import math

import numpy as np
import pytest
from sim_games import Arena


def hits_on(game, tag, loops):
    """The loop and the size of each blow that a unit takes."""
    hits, hp = [], game.get(tag, "hp")
    for _ in range(loops):
        game.advance(1)
        before, hp = hp, game.get(tag, "hp")
        if hp < before:
            hits.append((game.game_loop, before - hp))
    return hits


def test_a_marine_fires_at_its_period_and_armour_counts():
    game = Arena(("Marine", 25, 28), ("CommandCenter", 30.5, 28.5))
    game.order("Attack_screen", [1], target=2)
    loops, sizes = zip(*hits_on(game, 2, 1500), strict=True)
    assert set(sizes) == {5}
    assert set(np.diff(loops)) == {13, 14, 15, 16}
    assert np.diff(loops).mean() == pytest.approx(13.77 + 0.5, abs=0.25)


def test_repeating_an_attack_order_changes_no_rate_of_fire():
    game = Arena(("Marine", 25, 28), ("CommandCenter", 30.5, 28.5))
    for _ in range(1427):
        game.order("Attack_screen", [1], target=2)
        game.advance(1)
    assert (1500 - game.get(2, "hp")) / 5 == pytest.approx(100, abs=2)


@pytest.mark.parametrize(("apart", "fights"), [(6, True), (6.1, False)])
def test_an_idle_marine_attacks_only_what_it_scans(apart, fights):
    game = Arena(("Marine", 25, 28), ("Zergling", 25 + apart, 28))
    game.advance(16)
    assert (game.get(2, "hp") < 35) == fights


@pytest.mark.parametrize(
    ("function", "fires"),
    [("Move_screen", False), ("Attack_screen", True), ("Patrol_screen", True)],
)
def test_only_a_plain_move_holds_its_fire(function, fires):
    game = Arena(("Marine", 23, 24), ("Roach", 32, 29.6))
    game.order(function, [1], (42, 24))
    game.advance(90)
    assert (game.get(2, "hp") < 145) == fires


def test_a_marine_that_holds_does_not_chase():
    game = Arena()
    game.reset(0, [("Marine", 25, 28), ("Zergling", 30.8, 28)])
    game.order("HoldPosition_quick", [1])
    game.advance(40)
    assert (game.place(1), game.get(2, "hp")) == ((25, 28), 35)


def test_focus_fire_passes_over_a_nearer_enemy():
    game = Arena()
    game.reset(0, [("Marine", 25, 28), ("Roach", 28, 28), ("Roach", 25, 33)])
    game.order("Attack_screen", [1], target=3)
    game.advance(20)
    assert game.get(2, "hp") == 145 > game.get(3, "hp")


def test_a_roach_keeps_a_target_in_range_though_another_is_nearer():
    game = Arena(("Roach", 30, 28), ("Marine", 34.5, 28), ("Marine", 30, 35))
    game.order("Move_screen", [3], (30, 30))
    game.wait(lambda: game.tags("Marine") != [2, 3])
    assert (game.tags("Marine"), game.get(3, "hp")) == ([3], 45)
    assert game.place(3) == pytest.approx((30, 30))


@pytest.mark.parametrize("ordered_again", [False, True])
def test_a_new_attack_move_has_a_marine_choose_its_target_again(ordered_again):
    game = Arena()
    game.reset(0, [("Marine", 25, 28), ("Roach", 29.5, 28), ("Roach", 25, 35)])
    game.order("Attack_screen", [1], (40, 28))
    game.advance(4)
    game._units["y"][2] = 31  # now the nearer
    if ordered_again:
        game.order("Attack_screen", [1], (40, 28))
    game.advance(24)
    assert (game.get(3, "hp") < 145) == ordered_again


@pytest.mark.parametrize("ordered", [False, True])
def test_a_marine_that_kills_its_target_stands_for_its_backswing(ordered):
    game = Arena()
    game.reset(0, [("Marine", 25, 28), ("Zergling", 30.6, 28), ("Zergling", 25, 33.9)])
    game._units["hp"][1] = 1
    if ordered:
        game.order("Attack_screen", [1], target=2)
    game.wait(lambda: game.tags("Zergling") == [3])
    assert game.wait(lambda: game.orders()[1]) == 12


def test_a_missile_takes_time_and_lands_after_its_roach_has_died():
    def first_hit(apart, kill):
        game = Arena(("Marine", 25, 28), ("Roach", 25 + apart, 28))
        game.order("HoldPosition_quick", [1])
        game.wait(lambda: game.get(1, "hp") < 45 or game._units["missile_target"][1] == 0)
        if kill:
            game._units["hp"][1], game._units["cooldown"][0] = 1, 0
        loops = game.wait(lambda: game.get(1, "hp") < 45)
        assert game.get(1, "hp") == 45 - 16
        assert (game.tags("Roach") == []) == kill
        return loops

    assert first_hit(2, kill=False) == 2
    assert first_hit(4.8, kill=False) == first_hit(4.8, kill=True) == 5


def test_a_baneling_that_is_shot_still_explodes_on_marines_alone():
    spawn = [("Marine", 30, 28), ("Marine", 29.3, 27), ("Marine", 27, 28)]
    game = Arena()
    game.reset(0, [*spawn, ("Baneling", 31.5, 28), ("Roach", 32.5, 28)])
    game._units["hp"][3] = 1
    game.order("Attack_screen", [3], target=4)
    game.wait(lambda: not game.tags("Baneling"), limit=3)
    assert [game.get(tag, "hp") for tag in (1, 2, 3)] == [10, 10, 45]
    assert game.get(5, "hp") > 130


def test_zerg_regenerate_and_marines_do_not():
    game = Arena(("Marine", 23, 28), ("Roach", 43, 28))
    game._units["hp"] = 10
    game.advance(160)
    assert (game.get(1, "hp"), game.get(2, "hp")) == pytest.approx((10, 12.734), abs=0.01)


def test_a_call_for_help_reaches_only_near_allies():
    game = Arena(("Marine", 23, 28), ("Roach", 33, 28), ("Roach", 36.5, 28), ("Roach", 39, 28))
    game.order("Attack_screen", [1], target=2)
    game.wait(lambda: game.get(2, "hp") < 145)
    game.advance(12)
    assert game.get(3, "x") < 36
    assert game.place(4) == (39, 28)


@pytest.mark.parametrize(("apart", "helps"), [(4.75, True), (4.8, False)])
def test_marines_hear_a_call_for_help_at_four_from_edge_to_edge(apart, helps):
    game = Arena(("Marine", 30, 28), ("Marine", 30 - apart, 28), ("Roach", 34.5, 28))
    game.wait(lambda: game.get(1, "hp") < 45)
    assert bool(game.orders()[2]) == helps


def test_zerglings_surround_their_target_without_stacking():
    game = Arena(("SupplyDepot", 30, 28), *[("Zergling", 34, 28)] * 6)
    game.advance(70)
    places = [game.place(tag) for tag in game.tags("Zergling")]
    assert min(math.dist(a, b) for i, a in enumerate(places) for b in places[:i]) > 0.6
    assert sum(size for _, size in hits_on(game, 1, 23)) >= 4 * 2 * 4


def test_a_zergling_that_is_led_too_far_goes_home():
    game = Arena(("Marine", 16, 28), ("Zergling", 13, 28), map_name="FindAndDefeatZerglings")
    game.order("Move_screen", [1], (53, 28))
    furthest = 0
    for _ in range(80):
        game._units["hp"] = 35
        game.advance(8)
        furthest = max(furthest, game._units["x"][1])
    assert furthest == pytest.approx(13 + 21, abs=1.5)
    assert game._units["x"][1] == pytest.approx(13)


def test_a_click_attacks_a_friend_but_passes_through_a_shard():
    game = Arena(("Marine", 25, 28), ("Marine", 28, 28), ("MineralShard", 40, 28))
    game.use("select_point", at=(25, 28))
    assert game.use("Attack_screen", at=(25, 28)) == "CantTargetCaster"
    game.use("Attack_screen", at=(40, 28))
    assert game.orders()[1][0].target is None
    game.use("Attack_screen", at=(28, 28))
    game.wait(lambda: game.tags("Marine") == [1], limit=130)
    assert game.dead_tags() == [2]
