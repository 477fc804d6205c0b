"""Properties that hold under any play."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sim_games import RandomPlay, every_layer

from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.errors import UsageError
from sc2gym.sim import abilities, harvest, kinds
from sc2gym.sim.remote import RemoteGame

seeds = st.integers(0, 2**32 - 9)
every_map = pytest.mark.parametrize("map_name", spec.MINIGAMES)
few_examples = settings(max_examples=3)


def check_ground(batch, game):
    units = batch.units_of(game)
    left, bottom, right, top = batch.map.playable
    walkers = units[units["mobile"]]
    assert ((left <= walkers["x"]) & (walkers["x"] < right)).all()
    assert ((bottom <= walkers["y"]) & (walkers["y"] < top)).all()
    shapes = units["shape"][units["alive"] & (kinds.TABLE["width"][units["kind"]] > 0)]
    beside = abs(walkers["x"][:, None] - shapes["x"]) - shapes["half_width"]
    above = abs(walkers["y"][:, None] - shapes["y"]) - shapes["half_height"]
    past_corner = (beside + above + shapes["corner_cut"]) / np.sqrt(2)
    assert (np.maximum(np.maximum(beside, above), past_corner) > 0.35).all()


@every_map
@few_examples
@given(seed=seeds)
def test_units_stay_on_open_ground_and_rewards_sum_to_the_score(map_name, seed):
    play = RandomPlay(Settings(map_name, 32, 32, 16, (), ()), range(seed, seed + 3))
    if play.batch.map.minerals:
        play.batch.games["minerals"] = 3000  # enough to build in the way
    for _ in range(120):
        play.step()
        for game in range(3):
            check_ground(play.batch, game)
    assert play.scores.tolist() == play.batch.games["score"].tolist()


@pytest.mark.parametrize("map_name", ["CollectMineralsAndGas", "BuildMarines"])
@few_examples
@given(seed=seeds)
def test_resources_are_conserved(map_name, seed):
    play = RandomPlay(Settings(map_name, 32, 32, 64, (), ()), [seed])
    state, bank = play.batch.games[0], 2000
    state["minerals"] = bank
    prices = np.where(
        abilities.TABLE["product"] < 0, 0, kinds.TABLE["minerals"][abilities.TABLE["product"]]
    )

    def stock():
        units = play.batch.units_of(0)
        minerals = (units["kind"] == kinds.MINERAL_FIELD) | (units["carrying"] == harvest.MINERALS)
        gas = (units["kind"] == kinds.VESPENE_GEYSER) | (units["carrying"] == harvest.GAS)
        held = sum(
            prices[order["ability"]]
            for unit in units
            for order in unit["orders"][: unit["order_count"]]
            if order["target"] < 0
        )
        owned = kinds.TABLE["minerals"][units["kind"]].sum()
        total = state["minerals"] + units["resources"][minerals].sum() + held + owned
        return total, state["gas"] + units["resources"][gas].sum()

    start = stock()
    # These are the ways to lose something for good.
    wasteful = [spec.FUNCTION_IDS[name] for name in ("Attack_screen", "Cancel_quick")]
    while play.playing[0] and state["loop"] < 6400:
        actions = play.draw_actions()
        play.step(actions * (actions[0, 0] not in wasteful))
        assert stock() == start
        assert state["minerals"] >= 0


def same(first, second, rows=slice(None)):
    return all(np.array_equal(a[rows], b) for a, b in zip(first, second, strict=True))


@every_map
@few_examples
@given(seed=seeds)
def test_a_game_is_the_same_in_any_batch_and_after_any_past(map_name, seed):
    together = RandomPlay(every_layer(map_name), [seed + 1, seed + 2, seed])
    alone = RandomPlay(every_layer(map_name), [seed + 3], [("SCV", 30, 30), ("Roach", 33, 30)])
    for _ in range(30):
        alone.step()
    alone.restart([seed])
    for _ in range(60):
        assert same(together.seen, alone.seen, slice(2, 3))
        together.step()
        alone.step()


@every_map
def test_a_step_is_a_call_then_loops_then_an_observation(map_name):
    play, remote = RandomPlay(every_layer(map_name), [5]), RemoteGame(every_layer(map_name))
    remote.reset(5)
    while play.playing[0] and remote.game_loop < 640:
        actions = play.draw_actions()
        play.step(actions)
        assert remote.call(actions[0]) == play.outcomes.rejection[0]
        remote.advance(8)
        assert same(play.seen, remote.observe())


def test_a_game_outside_the_mask_is_left_alone():
    play = RandomPlay(every_layer("DefeatRoaches"), [0, 1])
    before = copy.deepcopy(play.seen), play.batch.scene(0)
    play.playing[0] = False
    play.step()
    play.batch.reset(play.playing, np.array([7, 7]), play.seen, [("Marine", 30, 30)] * 200)
    assert same(play.seen, [array[:1] for array in before[0]], slice(1))
    assert all(map(np.array_equal, play.batch.scene(0), before[1]))


def test_a_reset_without_a_seed_goes_on_with_the_games_own_stream():
    def second_start():
        play = RandomPlay(every_layer("MoveToBeacon"), [3])
        first = play.seen.units.copy()
        play.batch.reset(play.playing, np.array([-1]), play.seen)
        assert not np.array_equal(first, play.seen.units)
        return play.seen.units

    assert np.array_equal(second_start(), second_start())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda play: pickle.loads(pickle.dumps(play))])
def test_a_copy_plays_on_by_itself(clone):
    play = RandomPlay(every_layer("BuildMarines"), [0])
    play.step()
    twin = clone(play)
    for game in (play, twin):
        for _ in range(20):
            game.step()
    assert same(play.seen, twin.seen)


def test_arrays_of_the_wrong_shape_never_reach_compiled_code():
    play = RandomPlay(Settings(), [0, 1])
    with pytest.raises(ValueError, match="Expected 2 rows"):
        play.step(np.zeros((1, 17), np.int32))
    with pytest.raises(ValueError, match="other settings"):
        play.batch.observe(play.playing, RandomPlay(Settings(screen_size=32), [0, 1]).seen)


@pytest.mark.parametrize("map_name", ["BuildMarines", "FindAndDefeatZerglings", "DefeatRoaches"])
def test_any_number_of_threads_plays_the_same_games(map_name):
    alone, *shared = (RandomPlay(every_layer(map_name), range(7), threads=n) for n in (1, 2, 3, 9))
    for step in range(100):
        actions = alone.draw_actions()
        for play in (alone, *shared):
            if step == 50:
                play.batch.reset(np.arange(7) % 3 == 2, np.full(7, -1), play.seen)
            play.step(actions)
        for play in shared:
            assert same(play.seen, alone.seen)
            assert same(play.outcomes, alone.outcomes)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True, 10**6])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(UsageError, match="threads"):
        RandomPlay(Settings(), [0], threads=threads)
