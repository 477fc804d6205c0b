import pytest
from sim_games import Arena

ECONOMY = "CollectMineralsAndGas"
BASE = ("CommandCenter", 30.5, 27.5), ("SCV", 26.5, 27.5), ("MineralField", 23, 27.5)
CENTER, SCV, FIELD, EXTRA = 1, 2, 3, 4


def base(*more, minerals=1000):
    return Arena(*BASE, *more, map_name=ECONOMY, minerals=minerals)


def test_a_trip_moves_five_minerals_from_the_field_to_the_bank():
    game = base(minerals=0)
    game.order("Smart_screen", [SCV], target=FIELD)
    game.wait(lambda: game.get(SCV, "carrying") == 1)
    assert (game.get(FIELD, "resources"), game.player("minerals")) == (1795, 0)
    game.wait(lambda: game.player("minerals") == 5)
    assert 110 < game.wait(lambda: game.player("minerals") == 10) < 140
    assert (game.score().score, game.get(CENTER, "harvesters")) == (10, 1)


def test_a_field_serves_one_worker_at_a_time():
    game = base(*[("SCV", 26, 27)] * 7, minerals=0)
    game.order("Harvest_Gather_screen", game.tags("SCV"), target=FIELD)
    game.advance(4700)
    assert game.player("minerals") == pytest.approx(500, abs=15)


def test_twelve_workers_spread_out_and_earn_the_recorded_rate():
    game = Arena(map_name="BuildMarines")
    game.advance(5118)
    assert game.player("minerals") == pytest.approx(2605, rel=0.03)
    assert game.player("idle_worker_count") == 0


def test_a_worker_moves_on_from_an_empty_field():
    game = base(("MineralField", 23, 30.5), minerals=0)
    game._units["resources"][FIELD - 1] = 3
    game.order("Harvest_Gather_screen", [SCV], target=FIELD)
    game.wait(lambda: game.player("minerals") == 3)
    assert game.tags("MineralField") == [EXTRA]
    game.wait(lambda: game.player("minerals") == 8)


def test_gas_needs_a_refinery_whose_builder_then_works_out_of_sight():
    game = base(("VespeneGeyser", 26.5, 34.5))
    assert game.order("Harvest_Gather_screen", [SCV], target=EXTRA) == "MustBuildRefineryFirst"
    assert game.order("Build_Refinery_screen", [SCV], (38, 28)) == "CantBuildOnThat"
    assert game.order("Build_Refinery_screen", [SCV], target=EXTRA) == "Success"
    game.wait(lambda: game.tags("SCV") == [])
    game.wait(lambda: game.player("vespene") == 4)
    assert game.get(game.tags("Refinery")[0], "resources") == 2246
    assert game.score().score == 4


def test_a_depot_is_paid_for_when_ordered_and_takes_its_build_time():
    game = base()
    game.order("Build_SupplyDepot_screen", [SCV], (38.3, 30.6))
    assert game.player("minerals") == 900
    game.wait(lambda: game.tags("SupplyDepot"))
    assert (game.place(EXTRA), game.get(EXTRA, "hp")) == ((38, 31), 40)
    game.order("Move_screen", [SCV], (40, 22))
    assert game.wait(lambda: game.player("food_cap") == 23) == 480
    assert game.get(EXTRA, "hp") == 400
    game.wait(lambda: game.place(SCV) == pytest.approx((40, 22), abs=0.01))


def test_cancelling_refunds_all_before_the_start_and_three_quarters_after():
    game = base()
    game.order("Build_SupplyDepot_screen", [SCV], (38, 31))
    game.order("Stop_quick", [SCV])
    assert game.player("minerals") == 1000
    game.order("Build_SupplyDepot_screen", [SCV], (38, 31))
    game.wait(lambda: game.tags("SupplyDepot"))
    game.order("Cancel_quick", [EXTRA])
    assert (game.player("minerals"), game.tags("SupplyDepot"), game.orders()[SCV]) == (975, [], [])


def test_a_halted_site_waits_for_a_worker_to_take_it_up():
    game = base()
    game.order("Build_SupplyDepot_screen", [SCV], (38, 31))
    game.wait(lambda: game.tags("SupplyDepot"))
    game.advance(120)
    game.order("Halt_quick", [SCV])
    game.order("Move_screen", [SCV], (42, 22))
    game.advance(200)
    assert game.get(EXTRA, "build_progress") == 0.25
    game.order("Smart_screen", [SCV], target=EXTRA)
    assert 360 + 40 < game.wait(lambda: game.get(EXTRA, "build_progress") == 1) < 360 + 90
    assert game.player("minerals") == 900


def test_of_two_workers_sent_to_one_site_the_later_is_refunded():
    game = base(("SCV", 42, 22))
    for worker in (SCV, EXTRA):
        game.order("Build_SupplyDepot_screen", [worker], (38, 31))
    game.advance(200)
    assert (len(game.tags("SupplyDepot")), game.player("minerals")) == (1, 900)


@pytest.mark.parametrize(
    ("building", "site", "minerals", "outcome"),
    [
        ("SupplyDepot", (34, 28), 100, "Success"),
        ("SupplyDepot", (34, 28), 99, "NotEnoughMinerals"),
        ("SupplyDepot", (33, 28), 100, "CantBuildLocationInvalid"),
        ("SupplyDepot", (40, 36), 100, "CantBuildLocationInvalid"),
        ("Barracks", (36.5, 22.5), 500, "BuildTechRequirementsNotMet"),
        ("CommandCenter", (35.5, 27.5), 400, "Success"),
        ("CommandCenter", (36.5, 27.5), 400, "CantBuildTooCloseToResources"),
    ],
)
def test_placement(building, site, minerals, outcome):
    game = Arena(map_name=ECONOMY, minerals=minerals)
    assert game.order(f"Build_{building}_screen", game.tags("SCV"), site) == outcome
    assert game.player("minerals") == (0 if outcome == "Success" else minerals)


def test_a_queue_holds_five_and_turns_out_a_unit_every_build_time():
    game = base(("Barracks", 38.5, 28.5))
    outcomes = [game.order("Train_Marine_quick", [EXTRA]) for _ in range(6)]
    assert outcomes == ["Success"] * 5 + ["QueueIsFull"]
    assert game.wait(lambda: game.player("army_count") == 1) == 400
    assert game.wait(lambda: game.player("army_count") == 2) == 399
    assert (game.player("food_used"), game.player("minerals")) == (4, 750)
    game.use("select_point", at=(38.5, 28.5))
    game.use("build_queue", build_queue_id=1)
    game.use("Cancel_Last_quick")
    assert (len(game.orders()[EXTRA]), game.player("minerals")) == (1, 850)


def test_a_queued_unit_waits_for_supply():
    game = base(*[("SCV", 40, 24)] * 13)
    for _ in range(2):
        game.order("Train_SCV_quick", [CENTER])
    game.advance(700)
    assert (len(game.tags("SCV")), game.orders()[CENTER][0].progress) == (15, 0)
    assert game.order("Train_SCV_quick", [CENTER]) == "NotEnoughFood"
    game.order("Build_SupplyDepot_screen", [EXTRA], (40, 30))
    game.wait(lambda: len(game.tags("SCV")) == 16)


def test_one_order_goes_to_the_shortest_queue():
    game = base(("Barracks", 38.5, 28.5), ("Barracks", 38.5, 22.5))
    for _ in range(4):
        game.order("Train_Marine_quick", [4, 5])
    assert [len(game.orders()[tag]) for tag in (4, 5)] == [2, 2]


def test_new_units_go_to_the_rally_point_or_mine_it():
    game = base(("Barracks", 38.5, 28.5), minerals=100)
    game.order("Rally_Workers_screen", [CENTER], target=FIELD)
    game.order("Smart_screen", [EXTRA], (43, 22))
    game.order("Train_SCV_quick", [CENTER])
    game.order("Train_Marine_quick", [EXTRA])
    game.advance(480)
    assert game.player("minerals") > 0
    assert game.place(game.tags("Marine")[0]) == (43, 22)
