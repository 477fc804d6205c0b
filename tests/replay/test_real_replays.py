"""The real game's .SC2Replay files: ten public ones, and made-up events for what those lack."""

import bz2
import collections
import contextlib
import functools
import gzip
import json
import subprocess
import sys
import tracemalloc

import hypothesis
import mpyq
import numpy as np
import pytest
from hypothesis import strategies
from PIL import Image

import sc2agents
from sc2agents import UsageError
from sc2agents.replay.real import archive
from sc2agents.replay.real.history import Replay
from sc2agents.replay.real.inputs import Order, inputs_of
from sc2agents.replay.real.reconstruction import Reconstruction
from sc2agents.replay.real.showing import footage_of_replay
from sc2gym import spec
from sc2gym.spec import UnitColumn

KEYS = "40eced fcb997 346e31 640916 e73026 8b6083 b275ec d2c578 2f9fff 0fd4d5".split()  # noqa: SIM905
VERBS = {"smart": "Right click", "hold": "Hold position", "return_cargo": "Return cargo"}


@pytest.fixture(scope="module")
def file_of(shared):
    return lambda key: next(shared.glob(f"recordings/replays/*{key}.SC2Replay"))


@pytest.fixture(scope="module")
def opened(shared, file_of):
    """Returns a replay, and the independent decoding of its episodes."""

    @functools.cache
    def open_both(key):
        decoding = next(shared.glob(f"recordings/episodes/*{key}.json.gz"))
        return Replay(file_of(key)), json.loads(gzip.decompress(decoding.read_bytes()))["episodes"]

    return open_both


@pytest.mark.parametrize("key", KEYS)
def test_every_episode_has_its_recorded_length_and_score(opened, key):
    replay, decoded = opened(key)
    assert [(e.start, e.loops, e.score) for e in replay.episodes] == [
        (e["start_loop"], e["length"], e["score"]) for e in decoded
    ]


@pytest.mark.parametrize(
    ("key", "index"), [("8b6083", 30), ("b275ec", 1), ("640916", 0), ("2f9fff", 0), ("40eced", 0)]
)
def test_orders_reach_the_units_that_were_selected(opened, key, index):
    replay, decoded = opened(key)
    episode, recorded = replay.episodes[index], decoded[index]
    births = {
        row[1]: (row[0], *row[4:]) for row in recorded["spawns"] + recorded["building_started"]
    }
    orders = [given for given in inputs_of(replay.archive, episode) if isinstance(given, Order)]
    for order, (loop, ability, queued, *_, ids) in zip(orders, recorded["commands"], strict=True):
        lives = [episode.lives[tag] for tag in order.tags if tag in episode.lives]
        assert sorted((life.born, *life.cell) for life in lives) == sorted(
            births[number] for number in ids if number in births
        )
        assert (order.loop, order.is_queued) == (loop, queued)
        if ":" not in ability:  # which the decoding could not name
            assert order.verb.startswith(VERBS.get(ability, ability.partition("_")[0].title()))


@pytest.mark.parametrize(
    ("key", "index", "error"),
    [("b275ec", 1, 0.5), ("d2c578", 1, 1.5), ("346e31", 1, 1), ("fcb997", 0, 2.5)],
)
def test_the_file_decides_who_lives_and_the_motion_stays_near_it(opened, key, index, error):
    replay, _ = opened(key)
    episode = replay.episodes[index]
    reconstruction = Reconstruction(episode, inputs_of(replay.archive, episode))
    for scene in reconstruction.scenes():
        living = [
            spec.UNIT_TYPES[life.type]
            for life in episode.lives.values()
            if life.born <= scene.game_loop < (life.died or np.inf)
        ]
        assert sorted(scene.units[:, UnitColumn.TYPE]) == sorted(living)
    assert scene.game_loop == episode.loops and np.median(reconstruction.errors) < error


def calls_of(replay, index=0):
    return [moment.calls for moment in footage_of_replay(replay, index).moments()]


@pytest.mark.parametrize("index", [0, 1])
def test_what_the_game_did_is_not_put_down_to_the_player(opened, index):
    """This agent never selects or moves the camera. The map does, and Marines die selected."""
    names = {call.name for calls in calls_of(opened("8b6083")[0], index) for call in calls}
    assert "Attack" in names and not names & {"Select", "Move the camera"}


def test_every_building_has_one_order_and_the_other_orders_came_to_nothing(opened):
    replay, _ = opened("40eced")
    builds = [call for calls in calls_of(replay) for call in calls if call.name.startswith("Build")]
    sites = [life.type for life in replay.episodes[0].lives.values() if life.is_built]
    begun = [call.name.removeprefix("Build ") for call in builds if not call.failure]
    assert sorted(begun) == sorted(sites) and (len(builds), len(sites)) == (21, 11)


def test_the_command_lists_scores_and_films(cli, file_of, tmp_path):
    status, output = cli("replay", file_of("fcb997"))
    rows = [line.split() for line in output.splitlines()]
    assert status == 0 and "BuildMarines on sc2 (StarCraft II 3.16.1.55958)" in output
    assert rows[3:5] == [["0", "14400", "11", "time", "up"], ["1", "5144", "0", "cut", "short"]]
    assert "score not recorded" in cli("replay", file_of("0fd4d5"), "--episode=2")[1]
    out = tmp_path / "clip.gif"
    for flags, message in (([], "Choose the episode"), (["--episode=32"], "from 0 to 31")):
        status, output = cli("replay", file_of("8b6083"), f"--out={out}", *flags)
        assert status == 2 and message in output and not out.exists()
    status, output = cli("replay", file_of("8b6083"), "--episode=1", f"--out={out}", "--size=64")
    with Image.open(out) as gif:
        assert "score 11 in 520 loops" in output and gif.n_frames == 520 // 8 + 1


def test_listing_needs_neither_imp_nor_torch_nor_the_simulator(file_of):
    script = "import sys; sys.modules.update(imp=None, torch=None, numba=None)\n"
    script += "from sc2agents.cli import main; main()"
    command = [sys.executable, "-c", script, "replay", file_of("e73026")]
    assert "151" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@hypothesis.settings(max_examples=100)
@hypothesis.given(
    strategies.integers(0, 130) | strategies.integers(1024, 9829), strategies.integers(0, 255)
)
def test_a_damaged_file_is_refused_or_has_its_score(file_of, tmp_path_factory, place, flip):
    data = bytearray(file_of("e73026").read_bytes())
    data[place] ^= flip
    path = tmp_path_factory.getbasetemp() / "damaged.SC2Replay"
    path.write_bytes(damaged := data if flip else data[:place])
    with contextlib.suppress(UsageError):
        assert Replay(path).episode(0).score == 151
    assert path.read_bytes() == damaged


@hypothesis.given(strategies.sampled_from(["tracker", "game"]), strategies.randoms())
def test_damaged_events_give_no_traceback(file_of, tmp_path_factory, stream, random):
    def unpack_badly(self, name, unpack=archive.Archive._unpack):
        data = bytearray(unpack(self, name))
        for _ in range(2 * (stream in name)):
            data[random.randrange(len(data))] ^= 1 << random.randrange(8)
        return bytes(data)

    out = tmp_path_factory.mktemp("damaged") / "page.html"
    out.write_text("before")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive.Archive, "_unpack", unpack_badly)
        try:
            sc2agents.export(file_of("e73026"), out)
        except UsageError:
            assert out.read_text() == "before"


def test_a_large_file_or_one_that_would_swell_is_refused_unread(file_of, tmp_path):
    data, path = bytearray(file_of("e73026").read_bytes()), tmp_path / "large.SC2Replay"
    path.write_bytes(data.ljust(archive.MAX_BYTES + 1))
    with pytest.raises(UsageError, match="limit is 16 MB"):
        Replay(path)

    with file_of("e73026").open("rb") as file:
        mpq = mpyq.MPQArchive(file)
    block = mpq.block_table[mpq.get_hash_table_entry("replay.tracker.events").block_table_index]
    start, swelling = mpq.header["offset"] + block.offset, b"\x10" + bz2.compress(bytes(2**25))
    data[start : start + len(swelling)] = swelling
    path.write_bytes(data)
    Replay(file_of("e73026"))  # loads the protocols
    tracemalloc.start()
    with pytest.raises(UsageError, match="damaged"):
        Replay(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


def test_a_sound_replay_that_cannot_be_shown_is_not_called_damaged(file_of, monkeypatch):
    path, entry = file_of("e73026"), mpyq.MPQArchive.get_hash_table_entry

    def anonymised(mpq, name):
        return None if name in ("replay.details", "replay.tracker.events") else entry(mpq, name)

    newest = archive._protocol(archive._builds()[-1]) | {"decode_replay_details": None}
    for owner, changes, message in (
        (mpyq.MPQArchive, {"get_hash_table_entry": anonymised}, "anonymised"),
        (archive, {"_FIRST_MINIGAME_BUILD": 10**6}, "which came with 3.16"),
        (archive, {"_builds": lambda: [1], "_protocol": lambda _: newest}, "-U s2protocol"),
    ):
        with monkeypatch.context() as patch, pytest.raises(UsageError, match=message):
            for name, value in changes.items():
                patch.setattr(owner, name, value)
            Replay(path)


def born(loop, index, name, owner, x, y, event="UnitBorn"):
    fields = {"m_unitTagIndex": index, "m_unitTagRecycle": 1, "m_unitTypeName": name.encode()}
    return loop, event, fields | {"m_controlPlayerId": owner, "m_x": x, "m_y": y}


def accounts(loop, **amounts):
    stats = {f"m_scoreValue{name}": amount for name, amount in amounts.items()}
    return loop, "PlayerStats", {"m_playerId": 1, "m_stats": stats}


@pytest.fixture
def made_up(monkeypatch, tmp_path):
    """Returns a replay with a map's name and tracker events, in which the player does nothing."""

    def replay_of(map_file, events):
        facts = {"map_file": map_file, "title": "Untitled", "loops": 640, "version": "4.10.0.75689"}
        monkeypatch.setattr(
            archive.Archive, "__init__", lambda self, path: vars(self).update(facts, path=path)
        )
        streams = collections.defaultdict(list, tracker=events)
        monkeypatch.setattr(archive.Archive, "events", lambda self, name: iter(streams[name]))
        return Replay(tmp_path / "made up.SC2Replay")

    return replay_of


def test_a_map_is_known_by_its_name_or_else_by_its_units(made_up):
    beacon = [born(0, 0, "Marine", 1, 30, 30), born(0, 1, "Beacon_Terran", 0, 40, 25)]
    for name in ("C:\\Maps\\mini_games\\movetobeacon.SC2Map", "TempLaunchMap.SC2Map", ""):
        assert made_up(name, beacon).map_name == "MoveToBeacon"
    for name, events in (("Melee/Simple64.SC2Map", beacon), ("", beacon[:1])):
        with pytest.raises(UsageError, match=r"'(Simple64|Untitled)', which is not a minigame"):
            made_up(name, events)


def test_minerals_and_gas_count_whether_spent_or_not_and_any_building_shows(made_up):
    events = [
        born(0, 0, "VespeneGeyser", 0, 26, 34),
        born(0, 1, "CommandCenter", 1, 30, 27),
        born(0, 2, "SCV", 1, 26, 28),
        accounts(160, MineralsCurrent=130, MineralsUsedCurrentEconomy=1000),
        born(200, 3, "Refinery", 1, 26, 34, "UnitInit"),
        accounts(320, MineralsCurrent=5, MineralsUsedCurrentEconomy=1075),  # 125 is on its way
        born(330, 4, "EngineeringBay", 1, 38, 25, "UnitInit"),
        (600, "UnitDone", {"m_unitTagIndex": 3}),
        accounts(
            640,
            MineralsCurrent=100,
            VespeneCurrent=4,
            MineralsUsedCurrentEconomy=1075,
            MineralsUsedInProgressTechnology=125,
        ),
    ]
    footage = footage_of_replay(made_up("CollectMineralsAndGas.SC2Map", events), 0)
    assert footage.score == "about 254" and footage.rewards[footage.rewards != 0].tolist() == [
        80,
        174,
    ]
    scenes = [moment.scene for moment in footage.moments()]
    progress = [scenes[step].units[3, UnitColumn.BUILD_PROGRESS] for step in (25, 50, 80)]
    assert progress == pytest.approx([0, 0.5, 1], abs=0.03)
    assert scenes[-1].units[-1, [UnitColumn.X, UnitColumn.Y]].tolist() == [38.5, 25.5]
