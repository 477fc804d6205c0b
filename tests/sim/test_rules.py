"""Rules, units and spawns as data."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from sim_games import Arena

from sc2gym import spec
from sc2gym.errors import UsageError
from sc2gym.objects import Objects
from sc2gym.sim import register_unit, rulebook
from sc2gym.sim.mechanics import MECHANICS

ROACHES = {"map_name": "DefeatRoaches", "screen_size": 32}


@pytest.fixture
def stalker(monkeypatch):
    monkeypatch.setattr(rulebook, "_REGISTERED", {})
    monkeypatch.setattr(spec, "UNIT_NAMES", dict(spec.UNIT_NAMES))
    return register_unit("Stalker", like="Roach", hp=80, shields=80, damage=13, range=6)


def health(envs, name, game=0):
    return {unit.hp for unit in envs.unwrapped.units(game) if unit.type == name}


def mechanics(envs):
    return envs.unwrapped._games.batch.games["rules"].copy()


def test_a_changed_stat_holds_in_every_wave_and_episode_and_in_no_other_environment():
    rules = {"Roach": {"hp": 300}, "Marine": {"damage": 500, "range": 20, "scan_range": 20}}
    env, usual = (gym.make("SC2Game-v0", **ROACHES, rules=each) for each in (rules, None))
    for seed in (0, None):
        env.reset(seed=seed), usual.reset(seed=seed)
        assert (health(env, "Roach"), health(usual, "Roach")) == ({300}, {145})
        while env.unwrapped.score() < 40:
            env.step(env.unwrapped.action("no_op"))
        assert health(env, "Roach") == {300}
    versions = [each.unwrapped.game_version for each in (usual, env)]
    changes = "Marine.damage=500, Marine.range=20, Marine.scan_range=20, Roach.hp=300"
    assert versions == ["rules 2", f"rules 2, {changes}"]


def test_each_game_of_a_batch_may_have_its_own_rules_which_a_copy_keeps():
    rules = [{"Roach": {"hp": 50}}, {}, {"Roach": {"hp": 70}}]
    envs = pickle.loads(pickle.dumps(gym.make_vec("SC2Game-v0", 3, **ROACHES, rules=rules)))
    envs.reset(seed=0)
    assert [health(envs, "Roach", game) for game in range(3)] == [{50}, {145}, {70}]


def test_times_are_in_game_seconds_and_prices_are_paid():
    rules = {"SCV": {"build_time": 2, "minerals": 10}, "MineralField": {"resources": 77}}
    game = Arena(map_name="CollectMineralsAndGas", rules=rules)
    game.order("Train_SCV_quick", game.tags("CommandCenter"))
    assert (game.wait(lambda: len(game.tags("SCV")) == 13), game.player("minerals")) == (32, 40)
    game.reset()
    assert game.get(1, "resources") == 77


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": {"Roch": {"hp": 1}}}, "Roch.*Roach"),
        ({"rules": {"Roach": {"health": 1}}}, "stat of Roach.*health"),
        ({"rules": {"Barracks": {"speed": 1}}}, "stat of Barracks"),
        ({"rules": {"Roach": {"hp": 0}}}, "Roach.hp must be a number from 1 to 10000, not 0"),
        ({"rules": {"Roach": {"hp": float("nan")}}}, "Roach.hp must be"),
        ({"rules": {"Roach": {"hp": True}}}, "Roach.hp must be"),
        ({"rules": {"Roach": {"hp": "300"}}}, "Roach.hp must be"),
        ({"rules": {"Game": {"swing_loops": 1.5}}}, "must be a whole number"),
        ({"rules": {"Roach": 300}}, "rules for Roach must be like"),
        ({"rules": "hard"}, "rules must be like"),
        ({"rules": [{}, {}]}, "2 sets of rules for 1 games"),
        ({"vary_rules": "no"}, "True or False"),
        ({"spawn": [("Marine", 30, 28)]}, "must be a function"),
        ({"backend": "sc2", "rules": {"Roach": {"hp": 1}}}, "cannot change the real game"),
        ({"backend": "sc2", "vary_rules": True}, "cannot change the real game"),
    ],
)
def test_bad_rules_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        gym.make("SC2Game-v0", **options)


@pytest.mark.parametrize("end", [0, 1])
def test_the_most_extreme_rules_still_make_a_game(end):
    book = rulebook.Rulebook({})
    rules = {
        book.names[kind]: {stat: limits[end] for stat, limits in stats.items()}
        for kind, stats in rulebook.LIMITS.items()
    } | {"Game": {name: each.limits[end] for name, each in MECHANICS.items()}}
    for name in ("DefeatZerglingsAndBanelings", "FindAndDefeatZerglings", "CollectMineralsAndGas"):
        env = gym.make("SC2Game-v0", map_name=name, rules=rules, unit_list=64, screen_size=16)
        env.reset(seed=0), env.action_space.seed(0)
        for _ in range(100):
            action = env.action_space.sample()
            action[0] = env.action_space.np_random.choice([3, 7, 12, 331, 490])
            seen, _, terminated, truncated, _ = env.step(action)
            assert np.isfinite(seen["units"]).all()
            if terminated or truncated:
                env.reset()


def test_varied_rules_fill_their_ranges_and_follow_the_seed():
    options = ROACHES | {"vary_rules": True, "rules": {"Game": {"berth": 0.5}}}
    envs, one = (gym.make_vec("SC2Game-v0", count, **options) for count in (200, 1))
    envs.reset(seed=0), one.reset(seed=7)
    first = mechanics(envs)
    assert set(first["berth"]) == {0.5}
    for name in MECHANICS.keys() - {"berth"}:
        _, least, most, _ = MECHANICS[name]
        ends = first[name].min(), first[name].max()
        assert ends == pytest.approx((least, most), abs=0.05 * (most - least))
    assert mechanics(one)[0] == first[7]
    envs.reset(), one.reset()
    assert mechanics(one)[0] == mechanics(envs)[7] != first[7]


def test_a_registered_unit_fights_behind_its_shields_and_scores_as_its_like(stalker):
    layers = ("unit_type", "unit_shields", "unit_shields_ratio", "unit_hit_points")
    spawn = ("Marine", 25, 28), ("Stalker", 30, 28)
    game = Arena(*spawn, map_name="DefeatRoaches", screen_layers=layers)
    game.wait(lambda: game.get(1, "hp") < 45)
    column, row = game.pixel(30, 28)
    type_id, *vitals = game.observe().screen[0, :, row, column].tolist()
    assert (spec.UNIT_NAMES[type_id], game.get(1, "hp")) == ("Stalker", 45 - 13)
    assert vitals == [80 - 6, 255 * 74 // 80, 80]  # armour does not help a shield
    game._units["shields"][1], game._units["hp"][1] = 2, 5
    game.wait(lambda: game.get(2, "hp") < 5)
    assert game.get(2, "hp") == pytest.approx(5 - (6 - 2 - 1), abs=0.3)
    game.wait(lambda: game.score().score == 10, limit=20)
    assert game._state["tally"]["deaths"][stalker] == 1


def test_shields_recharge_after_ten_seconds_of_peace():
    game = Arena(("Marine", 25, 28), ("Marine", 28, 28), rules={"Marine": {"shields": 20}})
    game.order("Attack_screen", [1], target=2)
    game.wait(lambda: game._units["shields"][1] == 14)
    game.order("Stop_quick", [1])
    assert game.wait(lambda: game._units["shields"][1] == 20) == 160 + 6 * 8


def test_a_registered_unit_is_among_the_objects(stalker):
    layers = ("player_relative", "unit_type", "unit_density")
    spawn = [("Marine", 23, 28), ("Stalker", 40, 25), ("Stalker", 40, 31)]
    env = gym.make("SC2Game-v0", screen_layers=layers, spawn=lambda rng: spawn)
    types = Objects(env, rows=4).reset(seed=0)[0]["objects"][:, spec.UnitColumn.TYPE]
    names = sorted(spec.UNIT_NAMES[int(number)] for number in types if number)
    assert names == [unit.type for unit in env.unwrapped.units()] == [name for name, *_ in spawn]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Roach", {"like": "Roach"}, "is taken"),
        ("a b", {"like": "Roach"}, "letters and digits"),
        ("Bunker", {"like": "Barracks"}, "unit to be like"),
        ("Ghost", {"like": "Marine", "radius": 9}, "Ghost.radius must be"),
        ("Ghost", {"like": "Marine", "type_id": 48}, "The Marine has type_id 48"),
    ],
)
def test_a_bad_unit_is_refused(stalker, name, options, message):
    with pytest.raises(UsageError, match=message):
        register_unit(name, **options)
    assert [unit.name for unit in rulebook.registered_units()] == ["Stalker"]


def test_a_spawn_is_asked_for_every_episode_of_every_game_by_its_seed():
    def spawn(rng):
        return [("Marine", rng.uniform(23, 43), 28), *[("Roach", 33, 35)] * rng.integers(1, 9)]

    options = ROACHES | {"spawn": spawn, "max_episode_steps": 1}
    envs, one = (
        gym.make_vec("SC2Game-v0", 4, threads=2, **options),
        gym.make_vec("SC2Game-v0", 1, **options),
    )
    envs.reset(seed=0), one.reset(seed=3)
    places = []
    for _ in range(3):
        assert envs.unwrapped.units(3) == one.unwrapped.units()
        places += [envs.unwrapped.units(game)[0].x for game in range(4)]
        for each in (envs, one, envs, one):  # the second step resets
            each.step(np.zeros(each.action_space.shape, int))
    assert len(set(places)) == 12
    envs.reset(options={"units": [("Marine", 30, 28)]})
    assert len(envs.unwrapped.units()) == 1
