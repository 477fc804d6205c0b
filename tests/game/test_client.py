"""The client against a game that misbehaves to order."""

import contextlib
import threading
import time
from unittest import mock

import fake_game
import gymnasium as gym
import numpy as np
import pytest
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.batch import Observations, Outcomes, Settings
from sc2gym.errors import UsageError
from sc2gym.game import GameBatch, default_game_count


class Driver:
    def __init__(self, games=1, options=None, **settings):
        settings = Settings(**settings)
        self.batch = GameBatch(settings, games, **options or {})
        self.out, self.outcomes = Observations.allocate(settings, games), Outcomes.allocate(games)
        self.all = np.ones(games, bool)

    def reset(self, seed=-1, mask=None):
        mask = self.all if mask is None else mask
        self.batch.reset(mask, np.full(len(mask), seed), self.out)

    def step(self, function="no_op"):
        actions = np.zeros((len(self.all), len(spec.Column)), np.int32)
        actions[:, 0] = spec.FUNCTION_IDS[function]
        self.batch.step(self.all, actions, self.out, self.outcomes)
        return self.outcomes


@pytest.fixture
def drive(fake):
    with contextlib.ExitStack() as stack:

        def drive(*arguments, **settings):
            driver = Driver(*arguments, **settings)
            stack.callback(driver.batch.close)
            driver.reset(seed=7)
            return driver

        yield drive


def creations(fake):
    return [r for launch in fake.launches for r in launch.requests if r.HasField("create_game")]


def end_with(result, game_loop=None):
    def tamper(launch, kind, response):
        if kind == "observation" and launch.loop:
            response.observation.player_result.add(player_id=1, result=result)
            if game_loop is not None:
                response.observation.observation.game_loop = game_loop

    return tamper


def test_a_seed_loads_the_map_and_no_seed_restarts_it(fake, drive):
    driver = drive()
    driver.step("select_army")
    assert driver.step().reward == [1] and driver.out.game_loop == [[16]]
    driver.reset()
    driver.reset(seed=2**32 - 1)
    (launch,) = fake.launches
    load = ["create_game", "join_game", "observation"]
    assert [kind for kind in launch.kinds() if kind != "ping"] == [
        *load,
        *["action", "step", "observation", "step", "observation"],
        *["restart_game", "observation"],
        *load,
    ]
    creates = [r.create_game for r in launch.requests if r.HasField("create_game")]
    assert [create.random_seed for create in creates] == [7, 2**32 - 1]
    assert creates[0].local_map.map_path == "mini_games/MoveToBeacon.SC2Map"
    assert driver.batch.label == "sc2"


def test_games_step_at_the_same_time(fake, drive):
    driver, all_stepping = drive(3), threading.Barrier(3)

    def tamper(launch, kind, response):
        if kind == "step":
            all_stepping.wait(10)

    fake.tamper = tamper
    assert driver.step().reward.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("result", "game_loop", "ending"),
    [
        (api.Victory, 1920, "truncated"),
        (api.Victory, 1919, "truncated"),
        (api.Defeat, 1920, "terminated"),
        (api.Defeat, 500, "terminated"),
        (api.Tie, 500, "terminated"),
    ],
)
def test_a_time_out_is_told_from_a_defeat(fake, drive, result, game_loop, ending):
    fake.tamper = end_with(result, game_loop)
    outcomes = drive().step()
    assert (outcomes.terminated[0], outcomes.truncated[0], outcomes.fault[0]) == (
        ending == "terminated",
        ending == "truncated",
        False,
    )


def test_a_result_without_an_observation_repeats_the_last_one(fake, drive):
    driver = drive(step_mul=960)
    driver.step()
    fake.tamper = end_with(api.Victory, 2**32 - 1)
    driver.out.player[:] = 0
    outcomes = driver.step()
    assert outcomes.truncated[0] and outcomes.reward[0] == 0
    assert driver.out.player[0, spec.Player.MINERALS] == 1060


def test_a_step_refused_because_the_game_has_just_ended_is_no_fault(fake, drive):
    def tamper(launch, kind, response):
        if kind == "step":
            response.error.append("Game has already ended")
        end_with(api.Defeat)(launch, kind, response)

    fake.tamper = tamper
    outcomes = drive().step()
    assert outcomes.terminated[0] and not outcomes.fault[0]


def test_the_50_minerals_in_the_first_score_are_not_a_loss(fake, drive):
    def tamper(launch, kind, response):
        if kind == "observation":
            response.observation.observation.score.score = 0 if launch.loop else 50

    fake.tamper = tamper
    assert drive(map_name="CollectMineralsAndGas").step().reward[0] == 0


def test_a_refused_order_is_reported(fake, drive):
    fake.tamper = lambda _, kind, reply: reply.action.result.append(9) if kind == "action" else None
    driver = drive()
    code = driver.step("Train_SCV_quick").rejection[0]
    assert driver.batch.describe_rejection(code) == "NotEnoughMinerals"
    assert driver.step().rejection[0] == 0


def wrong_size(response):
    image = response.observation.observation.feature_layer_data.renders.selected
    image.bits_per_pixel, image.size.x, image.size.y, image.data = 8, 2, 2, bytes(4)


FAULTS = {
    "crash": lambda response: "crash",
    "hang": lambda response: "silence",
    "late": lambda response: time.sleep(1.5),
    "corrupt": lambda response: b"\xff\xff\xff",
    "error": lambda response: response.error.append("out of memory"),
    "no status": lambda response: response.ClearField("status"),
    "wrong id": lambda response: setattr(response, "id", 1),
    "no progress": lambda response: setattr(response.observation.observation, "game_loop", 0),
    "wrong size": wrong_size,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_cuts_one_episode_and_the_next_reset_relaunches(fake, drive, fault):
    driver = drive(2, {"timeout": 1} if fault in ("hang", "late") else {})
    driver.step()
    fake.tamper = lambda launch, kind, response: (
        FAULTS[fault](response) if (launch.number, kind) == (0, "observation") else None
    )
    outcomes = driver.step()
    assert outcomes.fault.tolist() == [True, False] and outcomes.reward.tolist() == [0, 1]
    assert not outcomes.terminated.any() and not outcomes.truncated.any()
    assert driver.out.player[:, spec.Player.MINERALS].tolist() == [108, 116]

    driver.reset(mask=outcomes.fault.copy())
    assert not driver.step().fault.any() and driver.out.game_loop.tolist() == [[8], [24]]
    (seed,) = [
        r.create_game.random_seed for r in fake.launches[2].requests if r.create_game.ByteSize()
    ]
    assert seed != 7, "the relaunched game would repeat its episodes"


@pytest.mark.parametrize("cause", ["mined out", "hard reset", "crash"])
def test_a_restart_that_goes_wrong_relaunches(fake, drive, cause):
    def tamper(launch, kind, response):
        if (launch.number, kind) == (0, "restart_game"):
            launch.fields -= cause == "mined out"
            response.restart_game.need_hard_reset = cause == "hard reset"
            return "crash" if cause == "crash" else None

    fake.tamper = tamper
    driver = drive(map_name="BuildMarines", unit_list=8)
    driver.reset()
    assert len(fake.launches) == 2 and driver.out.units[0, :, 0].tolist() == [341] * 8
    driver.reset()
    assert len(fake.launches) == 2


def test_a_step_interrupted_by_ctrl_c_is_not_mistaken_for_the_next(fake, drive, monkeypatch):
    driver = drive()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("websocket.WebSocket.recv_data", mock.Mock(side_effect=KeyboardInterrupt))
        driver.step()
    assert driver.step().fault[0]
    driver.reset()
    assert driver.step().reward[0] == 1


def test_a_game_that_fails_at_every_step_is_given_up_on(fake, drive):
    fake.tamper = lambda launch, kind, response: "crash" if kind == "step" else None
    driver = drive()
    with pytest.raises(UsageError, match="fails after every relaunch"):
        for _ in range(10):
            driver.step()
            driver.reset()


def test_a_failed_launch_closes_the_games_already_started(fake):
    fake.tamper = lambda launch, kind, response: "crash" if launch.number else None
    with pytest.raises(UsageError, match="could not be started") as failure:
        Driver(2)
    assert not fake_game.games_under(fake.folder) and "sc2agents doctor" in str(failure.value)


def test_a_map_that_the_game_refuses_is_reported_in_its_words(fake, drive):
    def tamper(launch, kind, response):
        if kind == "create_game":
            response.create_game.error = api.ResponseCreateGame.InvalidMapData
            response.create_game.error_details = "not an archive"

    fake.tamper = tamper
    with pytest.raises(UsageError, match="InvalidMapData: not an archive"):
        drive()


def test_replays_saved_in_the_same_second_are_all_kept(fake, drive, tmp_path):
    fake.tamper = end_with(api.Defeat)
    driver = drive(2, {"replay_dir": tmp_path / "new/replays"})
    driver.step()
    extra = driver.batch.save_replay(1)
    files = list((tmp_path / "new/replays").glob("MoveToBeacon_*.SC2Replay"))
    assert sorted(f.read_text() for f in files) == ["replay 0 8", "replay 1 8", "replay 1 8"]
    assert extra in files


def test_a_replay_holds_one_episode_because_each_loads_the_map(fake, drive, tmp_path):
    fake.tamper = end_with(api.Defeat)
    driver = drive(1, {"replay_dir": tmp_path})
    for _ in range(2):
        driver.step()
        driver.reset()
    (launch,) = fake.launches
    marks = [
        kind for kind in launch.kinds() if kind in ("create_game", "restart_game", "save_replay")
    ]
    assert marks == ["create_game", "save_replay"] * 2 + ["create_game"]
    assert len({request.create_game.random_seed for request in creations(fake)}) == 3


def test_a_crash_while_saving_a_replay_does_not_lose_the_episode(fake, drive, tmp_path, caplog):
    fake.tamper = lambda launch, kind, response: (
        "crash" if kind == "save_replay" else end_with(api.Defeat)(launch, kind, response)
    )
    driver = drive(1, {"replay_dir": tmp_path})
    assert driver.step().terminated[0] and "saved no replay" in caplog.text
    driver.reset()
    assert driver.step().reward[0] == 1


def test_a_map_of_the_user_s_own_is_found_by_name(fake, drive):
    (fake.folder / "Maps/mini_games/Maze.SC2Map").write_bytes(b"maze")
    driver = drive(map_name="Maze", step_mul=24)
    assert driver.step().reward[0] == driver.step().reward[0] == 3
    driver.reset()
    fake.tamper = end_with(api.Victory)  # a quick win is no sign of a missing opponent
    assert driver.step().terminated[0] and not driver.outcomes.fault[0]
    (create,) = [r.create_game for r in fake.launches[0].requests if r.HasField("create_game")]
    assert (create.local_map.map_data, len(create.player_setup)) == (b"maze", 1)


def test_our_limit_cuts_a_wait_before_the_game_ends_itself(fake, drive):
    (fake.folder / "Maps/mini_games/Maze.SC2Map").write_bytes(b"maze")
    driver = drive(map_name="Maze", step_mul=4000, waits=True)
    waits = np.array([[0] * spec.WAIT + [4]], np.int32)
    for _ in range(9):
        assert not driver.outcomes.truncated[0]
        driver.batch.step(driver.all, waits, driver.out, driver.outcomes)
    assert driver.outcomes.truncated[0] and driver.out.game_loop[0, 0] == 524_000


def test_a_melee_map_has_an_opponent_and_rewards_the_result(fake, drive):
    (fake.folder / "Maps/Melee").mkdir()
    (fake.folder / "Maps/Melee/(2)Simple64.SC2Map").touch()
    driver = drive(map_name="Simple64")
    assert driver.step().reward[0] == 0
    fake.tamper = end_with(api.Defeat)
    assert driver.step().reward[0] == -1 and driver.outcomes.terminated[0]
    driver.reset()
    creates = [r.create_game for r in fake.launches[0].requests if r.HasField("create_game")]
    assert [len(create.player_setup) for create in creates] == [2, 2]


@pytest.mark.parametrize("last_loop", [None, 2**32 - 1])
def test_an_unknown_map_that_ends_at_once_gets_an_opponent(fake, drive, caplog, last_loop):
    def tamper(launch, kind, response):
        if kind == "observation" and len(creations(fake)[-1].create_game.player_setup) == 1:
            end_with(api.Victory, last_loop)(launch, kind, response)

    (fake.folder / "Maps/NewLadderLE.SC2Map").touch()
    fake.tamper = tamper
    driver = drive(map_name="NewLadderLE")
    assert driver.step().fault[0] and "gets an opponent" in caplog.text
    driver.reset()
    assert not any(outcome[0] for outcome in driver.step())
    fake.tamper = end_with(api.Victory)
    assert driver.step().reward[0] == 1 and driver.outcomes.terminated[0]


def test_on_windows_no_game_writes_the_one_temporary_map(fake, drive, monkeypatch):
    def tamper(launch, kind, response):
        if kind == "create_game":
            local_map = launch.requests[-1].create_game.local_map
            if local_map.HasField("map_data"):
                response.create_game.error = api.ResponseCreateGame.InvalidMapData
            elif not (fake.folder / "Maps" / local_map.map_path).is_file():
                response.create_game.error = api.ResponseCreateGame.InvalidMapPath

    fake.tamper = tamper
    monkeypatch.setattr("sc2gym.game.encode.sys", mock.Mock(platform="win32"))
    assert drive(2).step().reward.tolist() == [1, 1] and len(fake.launches) == 2


@pytest.mark.parametrize(("version", "warnings"), [("4.10.0.75689", 0), ("5.0.14.93333", 1)])
def test_the_build_is_named_and_one_that_is_not_simulated_warns(fake, caplog, version, warnings):
    def tamper(launch, kind, response):
        if kind == "ping":
            response.ping.game_version, response.ping.base_build = version, int(version[-5:])

    fake.tamper = tamper
    for _ in range(2):
        with gym.make("SC2Game-v0", backend="sc2") as env:
            assert env.unwrapped.game_version == version
    assert caplog.text.count(f"is build {version[-5:]}, but the simulator follows 4.10") == warnings


def test_a_broken_game_shows_its_last_observation_whatever_the_caller_did_to_it(fake):
    with gym.make("SC2Game-v0", backend="sc2") as env:
        env.reset()[0]["player"][:] = 0
        fake.tamper = lambda launch, kind, response: "crash"
        seen, *_, info = env.step(env.unwrapped.action("no_op"))
    assert info["fault"] and seen["player"][spec.Player.MINERALS] == 100
    assert not seen["screen"].any()


def test_a_proxy_in_the_environment_is_not_used(fake, drive, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:not-a-port")
    monkeypatch.delenv("no_proxy", raising=False)
    assert drive().step().reward[0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 0}, "positive number of seconds"),
        ({"timeout": float("nan")}, "positive number of seconds"),
        ({"launch_timeout": "5"}, "positive number of seconds"),
        ({"replay_dir": 3}, "folder's path"),
        ({"replay_dir": __file__}, "Choose another folder"),
    ],
)
def test_bad_options_are_refused(fake, options, message):
    with pytest.raises(UsageError, match=message):
        Driver(1, options)


def test_a_custom_spawn_and_use_after_closing_are_refused(drive):
    driver = drive()
    with pytest.raises(UsageError, match="backend='sim'"):
        driver.batch.reset(driver.all, np.zeros(1), driver.out, [("Marine", 30, 30)])
    driver.batch.close()
    with pytest.raises(UsageError, match="closed"):
        driver.reset()


@pytest.mark.parametrize(("cores", "free_gib", "games"), [(4, 64, 4), (32, 8, 7), (8, 0, 1)])
def test_the_default_count_follows_cores_and_memory(monkeypatch, cores, free_gib, games):
    memory = type("Memory", (), {"available": free_gib * 2**30})
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(cores), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    assert default_game_count() == games
